//! Waits that run a closure in every frame while their body sleeps.

mod rows;
mod stepping;

use crate::{
    Co, CoEntity,
    scheduler::{Purpose, TOLERANCE},
};
use bevy_ecs::{
    component::Mutable,
    prelude::*,
    query::{IterQueryData, QueryItem},
};
use core::{marker::PhantomData, ops::ControlFlow};
use stepping::run_step;

/// What runs in each frame.
trait Step: Send + 'static {
    type Data: IterQueryData + 'static;
    type Output: Send + 'static;

    fn step(&mut self, item: QueryItem<Self::Data>, seconds: f64) -> ControlFlow<Self::Output>;
}

struct Progress {
    left: f64,
}

impl Progress {
    /// Gives how much of `seconds` fits, and whether that reaches the end.
    #[inline]
    fn advance(&mut self, seconds: f64) -> (f64, ControlFlow<()>) {
        // The half nanosecond makes the rounding of this sum agree with the whole ones of a timer.
        if self.left - seconds <= (TOLERANCE as f64 + 0.5) * 1e-9 {
            return (self.left.max(0.0), ControlFlow::Break(()));
        }
        self.left -= seconds;
        (seconds, ControlFlow::Continue(()))
    }
}

struct Tween<C, F> {
    apply: F,
    progress: Progress,
    seconds: f64,
    component: PhantomData<fn() -> C>,
}

impl<C, F> Step for Tween<C, F>
where
    C: Component<Mutability = Mutable>,
    F: FnMut(&mut C, f32) + Send + 'static,
{
    type Data = &'static mut C;
    type Output = ();

    #[inline]
    fn step(&mut self, mut component: Mut<C>, seconds: f64) -> ControlFlow<()> {
        let (_, flow) = self.progress.advance(seconds);
        let k = match flow {
            ControlFlow::Break(()) => 1.0,
            ControlFlow::Continue(()) => 1.0 - self.progress.left / self.seconds,
        };
        (self.apply)(&mut component, k as f32);
        flow
    }
}

struct EachFrame<D, T, F>(F, PhantomData<fn() -> (D, T)>);

impl<D, T, F> Step for EachFrame<D, T, F>
where
    D: IterQueryData + 'static,
    T: Send + 'static,
    F: FnMut(QueryItem<D>, f32) -> ControlFlow<T> + Send + 'static,
{
    type Data = D;
    type Output = T;

    #[inline]
    fn step(&mut self, item: QueryItem<D>, seconds: f64) -> ControlFlow<T> {
        (self.0)(item, seconds as f32)
    }
}

struct EachFrameFor<D, F>(F, Progress, PhantomData<fn() -> D>);

impl<D, F> Step for EachFrameFor<D, F>
where
    D: IterQueryData + 'static,
    F: FnMut(QueryItem<D>, f32) + Send + 'static,
{
    type Data = D;
    type Output = ();

    #[inline]
    fn step(&mut self, item: QueryItem<D>, seconds: f64) -> ControlFlow<()> {
        let (seconds, flow) = self.1.advance(seconds);
        (self.0)(item, seconds as f32);
        flow
    }
}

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
        let seconds = seconds.into();
        // Infinity would make `k` NaN.
        let left = seconds.min(f64::MAX);
        let tween = Tween { apply, progress: Progress { left }, seconds: left, component: PhantomData };
        run_step(self, tween, seconds, Purpose::Tween)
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
        let step = EachFrame::<D, T, _>(step, PhantomData);
        run_step(self, step, f64::INFINITY, Purpose::EachFrame)
    }

    /// Like [`each_frame`](Self::each_frame), for a length of time. The last step is cut short, so
    /// that the steps add up to `seconds` at any frame rate.
    #[track_caller]
    pub fn each_frame_for<D: IterQueryData + 'static>(
        self,
        seconds: impl Into<f64>,
        step: impl FnMut(QueryItem<D>, f32) + Send + 'static,
    ) -> impl Future<Output = Result> + Send {
        let left = seconds.into();
        let step = EachFrameFor::<D, _>(step, Progress { left }, PhantomData);
        run_step(self, step, left, Purpose::EachFrame)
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
