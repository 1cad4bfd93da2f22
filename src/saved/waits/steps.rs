//! Waits that run a closure in each frame. They save how far they have come, and what they have ended with.

use super::{Making, SavedWait};
use crate::{
    age::Age,
    co::CoEntity,
    motion::{EachFrame, EachFrameFor, Step, Stepping, Test, Tween},
    runtime::{Waiting, try_current, try_world},
    saved::{machine::Boxed, slot::Slot},
};
use bevy_ecs::{
    component::Mutable,
    prelude::*,
    query::{IterQueryData, QueryItem},
};
use core::{marker::PhantomData, mem, ops::ControlFlow};

impl<R> Making<'_, R> {
    pub fn tween<C: Component<Mutability = Mutable>>(
        self,
        ending: Slot<()>,
        apply: impl Fn(&mut C, f32) + Send + 'static,
    ) -> Boxed<Result> {
        let seconds = self.wait.state.amount;
        self.step(ending, Tween::new(seconds, apply))
    }

    pub fn each_frame<D: IterQueryData + 'static, T: Send + 'static>(
        self,
        ending: Slot<T>,
        step: impl Fn(QueryItem<D>, f32) -> ControlFlow<T> + Send + 'static,
    ) -> Boxed<Result<T>> {
        self.step(ending, EachFrame::<D, T, _>(step, PhantomData))
    }

    pub fn each_frame_for<D: IterQueryData + 'static>(
        self,
        ending: Slot<()>,
        step: impl Fn(QueryItem<D>, f32) + Send + 'static,
    ) -> Boxed<Result> {
        let seconds = self.wait.state.amount;
        self.step(ending, EachFrameFor::<D, _>::new(seconds, step))
    }

    fn step<S: Step>(self, ending: Slot<S::Output>, step: S) -> Boxed<Result<S::Output>> {
        let ended = self.machine.frame().copy(ending);
        let step = SavedStep::new(self.wait.clone(), step, ending, ended);
        self.wait.run(Box::pin(step.run(self.target, None)))
    }
}

impl Making<'_, CoEntity> {
    pub fn until<C: Component>(
        self,
        ending: Slot<()>,
        test: impl Fn(&C) -> bool + Send + 'static,
    ) -> Boxed<Result> {
        self.step(ending, Test(test, PhantomData))
    }
}

/// A step that notes in its frame how far it has come.
pub(super) struct SavedStep<S: Step> {
    step: S,
    wait: SavedWait,
    ending: Slot<S::Output>,
    /// What it had ended with when it was saved.
    ended: Option<S::Output>,
    /// The next step is the first since a load, and is given all the time since the wait began.
    is_first: bool,
}

impl<S: Step> SavedStep<S> {
    pub fn new(wait: SavedWait, step: S, ending: Slot<S::Output>, ended: Option<S::Output>) -> Self {
        Self { step, ending, ended, is_first: wait.is_restored, wait }
    }

    /// See [`Stepping::at_once_from`].
    pub async fn run(mut self, target: CoEntity, at_once_from: Option<u128>) -> Result<S::Output> {
        if let Some(output) = self.ended.take_if(|_| try_world(|world| target.exists(world)) != Ok(true)) {
            return Ok(output);
        }
        if self.wait.state.order.is_none() {
            self.wait.update(|state| {
                state.order = Some((Age::now(), 0));
                state.target = Some(target.id());
            });
        }
        let site = self.wait.site;
        let mut stepping = Stepping::new(target, self);
        stepping.at_once_from = at_once_from;
        Waiting::at(site, stepping).await
    }
}

impl<S: Step> Step for SavedStep<S> {
    type Data = S::Data;
    type Output = S::Output;

    const IS_TEST: bool = S::IS_TEST;
    const SEES_CHANGES: bool = true;

    #[inline]
    fn step(&mut self, item: QueryItem<S::Data>, mut nanos: f64, total: f64) -> ControlFlow<S::Output> {
        if let Some(output) = self.ended.take() {
            return ControlFlow::Break(output);
        }
        if mem::take(&mut self.is_first) {
            nanos = (total - self.wait.state.progress).max(0.0);
        }
        let frame = try_current(|current| current.frame());
        self.wait.update(|state| {
            state.progress = total;
            state.since.frames = frame.unwrap_or(state.since.frames);
        });
        let flow = self.step.step(item, nanos, total);
        if let ControlFlow::Break(output) = &flow {
            self.wait.edit(|frame| frame.put_copy(self.ending, output));
        }
        flow
    }

    fn end(&self, total: f64) -> f64 {
        self.step.end(total)
    }

    fn describe() -> String {
        S::describe()
    }

    fn had_ended(&self) -> bool {
        self.ended.is_some()
    }

    fn rank(&self) -> Option<(Age, usize)> {
        self.wait.state.order.map(|(order, layer)| (order, layer.into()))
    }
}
