use crate::{error::CoroutineError, handle::CoroutineHandle, runtime::PanicOnFailure, trace::WorldTraces};
use bevy_app::App;
use bevy_ecs::{prelude::*, system::RunSystemError};
use bevy_time::{Real, Time, TimeUpdateStrategy};
use core::time::Duration;

/// Methods on `App` for testing coroutines with a manual clock.
///
/// Frames last a sixtieth of a second, the app's very first included. For another length, insert
/// `TimeUpdateStrategy::ManualDuration` first.
///
/// ```
/// # use {bevy_app::App, bevy_ecs::prelude::*, bevy_time::TimePlugin, bevy_yield::prelude::*};
/// let mut app = App::new();
/// app.add_plugins((TimePlugin, CoroutinePlugin::default()));
/// let fuse = app.world_mut().start_coroutine(|co: Co| async move {
///     co.seconds(1.0).await;
///     Ok("bang")
/// });
///
/// app.step_frames(59);
/// assert_eq!(fuse.status(), CoroutineStatus::Running);
/// assert_eq!(app.run_until_finished(&fuse, 1), Ok("bang"));
/// ```
pub trait StepFrames: sealed::Sealed {
    /// Updates the app this many times.
    fn step_frames(&mut self, frames: u32) -> &mut Self;

    /// Updates the app until a coroutine has ended, and gives what awaiting its handle would.
    ///
    /// # Panics
    ///
    /// If it has not ended after `max_frames`, with the traces of all coroutines in the message.
    #[track_caller]
    fn run_until_finished<T: Clone + 'static>(
        &mut self,
        handle: &CoroutineHandle<T>,
        max_frames: u32,
    ) -> Result<T, CoroutineError>;

    /// Updates the app until a system gives `true`, and gives how many frames that took. It tests first.
    ///
    /// # Panics
    ///
    /// If the system fails, or has not given `true` after `max_frames`, with the traces of all
    /// coroutines in the message.
    #[track_caller]
    fn step_until<M>(&mut self, test: impl IntoSystem<(), bool, M>, max_frames: u32) -> u32;

    /// Has a coroutine's error or panic fail the test, where it would otherwise only be logged.
    ///
    /// The start or the update that it happens in then panics with the report. With an error handler
    /// that lets the app go on after a panic, this trait's other methods still do.
    fn fail_on_coroutine_error(&mut self) -> &mut Self;
}

impl StepFrames for App {
    fn step_frames(&mut self, frames: u32) -> &mut Self {
        let world = self.world_mut();
        let mut strategy = world.get_resource_or_init::<TimeUpdateStrategy>();
        if let TimeUpdateStrategy::Automatic = *strategy {
            *strategy = TimeUpdateStrategy::ManualDuration(Duration::from_secs_f64(1.0 / 60.0));
        }
        // Otherwise Bevy spends the first update on starting its clock.
        if let Some(mut time) = world.get_resource_mut::<Time<Real>>()
            && time.last_update().is_none()
        {
            time.update_with_duration(Duration::ZERO);
        }
        for _ in 0..frames {
            self.update();
            if let Some(report) =
                self.world_mut().get_resource_mut::<PanicOnFailure>().and_then(|mut it| it.report.take())
            {
                panic!("{report}");
            }
        }
        self
    }

    fn run_until_finished<T: Clone + 'static>(
        &mut self,
        handle: &CoroutineHandle<T>,
        max_frames: u32,
    ) -> Result<T, CoroutineError> {
        let task = handle.task().ok_or(CoroutineError::Stopped)?;
        let mut frames = 0;
        while !task.has_ended() {
            assert!(
                frames < max_frames,
                "coroutine `{}` has not ended after {max_frames} frames\n\n{}",
                task.name(),
                self.world().coroutine_traces(),
            );
            self.step_frames(1);
            frames += 1;
        }
        task.result()
    }

    fn step_until<M>(&mut self, test: impl IntoSystem<(), bool, M>, max_frames: u32) -> u32 {
        let mut test = IntoSystem::into_system(test);
        test.initialize(self.world_mut());
        for frames in 0..=max_frames {
            self.step_frames(frames.min(1));
            match test.run((), self.world_mut()) {
                Ok(true) => return frames,
                Ok(false) | Err(RunSystemError::Skipped(_)) => {}
                Err(RunSystemError::Failed(error)) => {
                    panic!("the test given to `step_until` failed: {error}")
                }
            }
        }
        panic!("the test does not hold after {max_frames} frames\n\n{}", self.world().coroutine_traces());
    }

    fn fail_on_coroutine_error(&mut self) -> &mut Self {
        self.init_resource::<PanicOnFailure>()
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for bevy_app::App {}
}
