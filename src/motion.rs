//! Waits that run a closure in every frame while their body sleeps.

#[cfg(feature = "animate")]
mod animation;
mod kinds;
mod rows;
mod stepping;
mod steps;

#[cfg(all(feature = "animate", feature = "save"))]
pub(crate) use animation::until_delay_ends;
#[cfg(feature = "animate")]
pub use animation::{Animatable, Animation, Linear, Offset, Playback, Playing, Precise, Stable};
#[cfg(feature = "save")]
pub(crate) use stepping::Stepping;
pub(crate) use {
    kinds::{EachFrame, EachFrameFor, Step, Test, Tween},
    stepping::run_step,
    steps::{AllSteps, catch_up_steps, is_stepping, run_steps},
};

use crate::{co::CoEntity, coroutine::Co};
use bevy_ecs::{
    component::Mutable,
    prelude::*,
    query::{IterQueryData, QueryItem},
};
use core::{marker::PhantomData, ops::ControlFlow};

impl CoEntity {
    /// Calls a closure with a component in each frame, as `k` goes from 0 to exactly 1.0.
    ///
    /// Steps run at the start of the pass, beginning in the next frame, and the body resumes in the
    /// pass of the last one. It gives `Err` if the entity or the component goes. For easing, pass `k`
    /// through one of Bevy's curves.
    ///
    /// ```
    /// # use {bevy_curve::prelude::*, bevy_ecs::prelude::*, bevy_yield::prelude::*};
    /// #[derive(Component)]
    /// struct Scale(f32);
    ///
    /// async fn pop_in(co: Co) -> Result {
    ///     let ease = EaseFunction::BackOut;
    ///     co.tween(0.3, move |scale: &mut Scale, k| scale.0 = ease.sample_clamped(k)).await
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let button = runner.world_mut().spawn((Scale(0.0), Coroutines::new(pop_in))).id();
    /// # runner.tick(core::time::Duration::from_millis(300));
    /// # assert_eq!(runner.world().get::<Scale>(button).unwrap().0, 1.0);
    /// ```
    #[track_caller]
    pub fn tween<C: Component<Mutability = Mutable>>(
        self,
        seconds: impl Into<f64>,
        apply: impl FnMut(&mut C, f32) + Send + 'static,
    ) -> impl Future<Output = Result> + Send {
        run_step(self, Tween::new(seconds.into(), apply))
    }

    /// Calls a closure with the entity's query item and the frame's seconds, in each frame from the
    /// next one on, until it breaks. Gives the value that it breaks with, or `Err` if the entity goes
    /// or stops matching.
    ///
    /// This runs at close to the speed of a system, so prefer it to a loop around `next_frame` when
    /// there are thousands.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
    /// #[derive(Component)]
    /// struct Height(f32);
    ///
    /// async fn fall(co: Co) -> Result<f32> {
    ///     let mut speed = 0.0;
    ///     co.each_frame::<&mut Height, _>(move |mut height, dt| {
    ///         speed += 9.8 * dt;
    ///         height.0 -= speed * dt;
    ///         if height.0 <= 0.0 { ControlFlow::Break(speed) } else { ControlFlow::Continue(()) }
    ///     })
    ///     .await
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let handle = runner.world_mut().spawn(Height(1.0)).start_coroutine(fall);
    /// # runner.tick(core::time::Duration::from_secs(1));
    /// # assert_eq!(handle.take(), Some(9.8));
    /// ```
    #[track_caller]
    pub fn each_frame<D: IterQueryData + 'static, T: Send + 'static>(
        self,
        step: impl FnMut(QueryItem<D>, f32) -> ControlFlow<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> + Send {
        run_step(self, EachFrame::<D, T, _>(step, PhantomData))
    }

    /// Like [`each_frame`](Self::each_frame), for a length of time. The last step is cut short, so
    /// that the steps add up to `seconds` at any frame rate.
    #[track_caller]
    pub fn each_frame_for<D: IterQueryData + 'static>(
        self,
        seconds: impl Into<f64>,
        step: impl FnMut(QueryItem<D>, f32) + Send + 'static,
    ) -> impl Future<Output = Result> + Send {
        run_step(self, EachFrameFor::<D, _>::new(seconds.into(), step))
    }

    /// Waits until a test of one component gives `true`, or gives `Err` if the component goes.
    ///
    /// It tests at once, and then at the start of each pass, after the tweens. The body sleeps
    /// meanwhile, so for a crowd this is far cheaper than [`Co::until`].
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
    /// #[derive(Component)]
    /// struct Health(u32);
    ///
    /// async fn die(co: Co) -> Result {
    ///     co.me().until(|health: &Health| health.0 == 0).await?;
    ///     co.despawn().await
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let enemy = runner.world_mut().spawn((Health(0), Coroutines::new(die))).id();
    /// # assert!(runner.world().get_entity(enemy).is_err());
    /// ```
    #[track_caller]
    pub fn until<C: Component>(
        self,
        test: impl FnMut(&C) -> bool + Send + 'static,
    ) -> impl Future<Output = Result> + Send {
        run_step(self, Test(test, PhantomData))
    }
}

impl Co {
    /// [`CoEntity::tween`] on the coroutine's own entity.
    #[track_caller]
    pub fn tween<C: Component<Mutability = Mutable>>(
        self,
        seconds: impl Into<f64>,
        apply: impl FnMut(&mut C, f32) + Send + 'static,
    ) -> impl Future<Output = Result> + Send {
        self.me().tween(seconds, apply)
    }

    /// [`CoEntity::each_frame`] on the coroutine's own entity.
    #[track_caller]
    pub fn each_frame<D: IterQueryData + 'static, T: Send + 'static>(
        self,
        step: impl FnMut(QueryItem<D>, f32) -> ControlFlow<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> + Send {
        self.me().each_frame::<D, T>(step)
    }

    /// [`CoEntity::each_frame_for`] on the coroutine's own entity.
    #[track_caller]
    pub fn each_frame_for<D: IterQueryData + 'static>(
        self,
        seconds: impl Into<f64>,
        step: impl FnMut(QueryItem<D>, f32) + Send + 'static,
    ) -> impl Future<Output = Result> + Send {
        self.me().each_frame_for::<D>(seconds, step)
    }
}
