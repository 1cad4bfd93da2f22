use super::CoroutineHandle;
use crate::{
    age::Age,
    runtime::{run_guard_cleanup, try_current},
    task::{Cleanup, Dial, Effect, Guard, Task},
};
use core::{fmt, ops::Deref, panic::Location};
use std::sync::Arc;

impl<T> CoroutineHandle<T> {
    /// Ties the coroutine to a scope: it is stopped when the guard is dropped. In a body, its
    /// clean-ups run where an [`on_drop`](crate::Co::on_drop) clean-up would.
    ///
    /// ```
    /// # use {bevy_yield::prelude::*, core::time::Duration};
    /// # async fn blink(co: Co) { loop { co.next_frame().await } }
    /// async fn invulnerable(co: Co) {
    ///     let _blinking = co.start(blink).stop_on_drop();
    ///     co.seconds(2.0).await;
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # runner.start(invulnerable);
    /// # runner.tick(Duration::from_secs(2));
    /// # assert!(runner.world().coroutine_traces().is_empty());
    /// ```
    pub fn stop_on_drop(&self) -> StopOnDrop<T> {
        StopOnDrop(self.clone(), Age::now())
    }

    /// Pauses the coroutine while the guard lives. Holds are counted, so two stuns can overlap.
    ///
    /// That is this one coroutine, from anywhere. The [`TimeGuard`](crate::TimeGuard) that
    /// [`CoEntity::hold`](crate::CoEntity::hold) gives covers all of an entity's, and only a body can make it.
    #[track_caller]
    pub fn hold(&self) -> Hold {
        let Some(task) = self.task() else { return Hold { task: None, held: None } };
        // A hold on the running coroutine, or on its branch, is meant to pause that.
        let maker = try_current(|current| current.task().clone()).filter(|maker| !task.descends_from(maker));
        let guard = Guard::new(Effect::Hold, Location::caller(), maker.as_ref());
        let held = task.dial_of_holds().map(|dial| {
            dial.add_guard(&guard);
            (dial, guard)
        });
        Hold { task: Some(task.clone()), held }
    }
}

/// Stops a coroutine when it is dropped. From [`CoroutineHandle::stop_on_drop`].
///
/// Awaiting it gives what awaiting the handle would, and stops the coroutine if the wait is dropped.
#[must_use = "the coroutine is stopped as soon as this guard is dropped"]
#[derive(Debug)]
pub struct StopOnDrop<T = ()>(CoroutineHandle<T>, Age);

impl<T> Deref for StopOnDrop<T> {
    type Target = CoroutineHandle<T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> Drop for StopOnDrop<T> {
    fn drop(&mut self) {
        self.0.stop();
        if let Some(task) = self.0.task().filter(|task| !task.has_ended()) {
            try_current(|current| {
                run_guard_cleanup(Cleanup::ending(task.clone(), self.1), current.runtime.hub())
            });
        }
    }
}

/// Keeps a coroutine paused until it is dropped. From [`CoroutineHandle::hold`].
#[must_use = "the pause lifts as soon as this guard is dropped"]
pub struct Hold {
    task: Option<Arc<Task>>,
    held: Option<(Arc<Dial>, Guard)>,
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Some((dial, guard)) = &self.held {
            dial.remove_guard(guard);
        }
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.task.as_ref().map(|task| task.name());
        f.debug_tuple("Hold").field(&name).finish()
    }
}
