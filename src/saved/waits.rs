//! The waits that have more to save than when they began. Each wraps the ordinary one.

#![expect(missing_docs, reason = "only the code from the macro sees these")]

use super::{
    body::SavedFn,
    error::SaveError,
    frame::{Frame, WaitState},
    live::{Call, MAX_CALLS},
    machine::Machine,
    record::next_order,
    slot::{ArmOutput, Saveable, Slot},
    subscription::SavedSubscription,
};
use crate::{
    age::Age,
    co::CoEntity,
    coroutine::{Body, BodyKind, Co},
    error::{CoroutineError, Site},
    motion::{EachFrame, EachFrameFor, Step, Test, Tween, run_step},
    runtime::{Readings, Until, Wait, WaitContext, Waiting, fail, with_current},
    time::TOLERANCE,
    wait::{self, SystemTest, Ticker, each_frame_until},
};
use bevy_ecs::{
    component::Mutable,
    prelude::*,
    query::{IterQueryData, QueryItem},
};
use core::{
    fmt,
    future::{pending, poll_fn, ready},
    marker::PhantomData,
    mem,
    ops::ControlFlow,
    panic::Location,
    pin::{Pin, pin},
};
use std::sync::Arc;

type Boxed<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// One wait's hold on its frame, which is back in its call by the time that the wait is polled.
#[derive(Clone)]
pub struct SavedWait {
    call: Arc<Call>,
    index: usize,
    /// As it was when the wait was made.
    state: WaitState,
    began: Readings,
    is_restored: bool,
}

/// The slot for what a step ends with, and that value if it had ended when it was saved.
#[derive(Debug)]
pub struct Ending<T: 'static>(Slot<T>, Option<T>);

impl Machine {
    pub fn wait(&self, index: usize) -> SavedWait {
        let (call, frame) = (self.call.clone(), self.frame());
        SavedWait {
            call,
            index,
            state: frame.waits[index],
            began: frame.began,
            is_restored: self.is_restoring,
        }
    }

    pub fn target(&self, wait: usize) -> CoEntity {
        self.co.on(self.frame().waits[wait].target.unwrap_or(Entity::PLACEHOLDER))
    }

    pub fn ending<T>(&self, slot: Slot<T>) -> Ending<T> {
        Ending(slot, self.frame().copy(slot))
    }

    #[track_caller]
    pub fn listen<M: Message + Clone>(&mut self, slot: Slot<SavedSubscription<M>>) {
        if self.frame().copy(slot).is_none() {
            self.put(slot, SavedSubscription::new(true, Location::caller()));
        }
    }

    #[track_caller]
    pub fn call<F: SavedFn>(&self, wait: usize) -> impl Future<Output = F::Output> + Send + use<F> {
        let (site, is_too_deep) = (Location::caller(), self.depth + 1 >= MAX_CALLS);
        let (_, callee) =
            self.lent().callees.iter().find(|(index, _)| *index == wait).expect("a call has its callee");
        // A load runs none of a body's code, not even of one that was about to begin.
        let must_wait = self.is_restoring && callee.with(|state| state.frame.has_begun()) == Some(false);
        let machine = Self::new(self.co, self.run.clone(), callee.clone(), self.depth + 1);
        let call = wait::Call::new(self.co, Body::called(move |_: Co| F::run(machine)), BodyKind::of::<F>());
        async move {
            if is_too_deep {
                fail(SaveError::TooDeep);
                pending::<()>().await;
            }
            if must_wait {
                Waiting::at(site, NextPass).await;
            }
            call.await
        }
    }

    /// An arm of a `join`, which may have ended or lost a race before the save.
    pub fn joined<F, Marker>(
        &self,
        wait: usize,
        slot: Slot<<F::Output as ArmOutput<Marker>>::Kept>,
        make: impl FnOnce() -> F,
    ) -> Boxed<F::Output>
    where
        F: Future<Output: ArmOutput<Marker> + Send> + Send + 'static,
        Marker: 'static,
    {
        self.arm(wait, slot, make, |output| Some(output.keep()), ArmOutput::from_kept)
    }

    /// A timeout only has an end of its own to keep. If what it limits has ended, that is kept already.
    pub fn joined_timeout<F, T>(
        &self,
        wait: usize,
        slot: Slot<()>,
        make: impl FnOnce() -> F,
    ) -> Boxed<F::Output>
    where
        F: Future<Output = Result<T, CoroutineError>> + Send + 'static,
        T: Send + 'static,
    {
        self.arm(wait, slot, make, |output| output.is_err().then_some(()), |()| Err(CoroutineError::TimedOut))
    }

    fn arm<F: Future<Output: Send> + Send + 'static, Kept: Saveable>(
        &self,
        wait: usize,
        slot: Slot<Kept>,
        make: impl FnOnce() -> F,
        keep: fn(&F::Output) -> Option<Kept>,
        from_kept: fn(Kept) -> F::Output,
    ) -> Boxed<F::Output> {
        let wait = self.wait(wait);
        match self.frame().copy(slot) {
            Some(kept) => return Box::pin(ready(from_kept(kept))),
            None if wait.state.is_over => return Box::pin(pending()),
            None => {}
        }
        let (future, over) = (make(), OverOnDrop(Some(wait)));
        Box::pin(async move {
            let (output, mut over) = (future.await, over);
            match keep(&output) {
                Some(kept) => over.0.iter().for_each(|wait| wait.put(slot, kept.clone())),
                None => over.0 = None,
            }
            output
        })
    }
}

struct OverOnDrop(Option<SavedWait>);

impl Drop for OverOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(|wait| wait.update(|state| state.is_over = true));
    }
}

/// Ends as a wake does.
struct NextPass;

impl Wait for NextPass {
    type Output = ();

    fn check(&mut self, cx: &mut WaitContext) -> ControlFlow<(), Until> {
        if cx.has_waited() {
            return ControlFlow::Break(());
        }
        cx.waker().wake();
        ControlFlow::Continue(Until::woken())
    }
}

impl SavedWait {
    fn frame<R>(&self, f: impl FnOnce(&mut Frame) -> R) -> Option<R> {
        self.call.with(|state| f(&mut state.frame))
    }

    #[inline]
    fn update(&self, change: impl FnOnce(&mut WaitState)) {
        self.frame(|frame| frame.waits.get_mut(self.index).map(change));
    }

    fn put<T>(&self, slot: Slot<T>, value: T) {
        self.frame(|frame| frame.put(slot, value));
    }

    fn copy<T>(&self, slot: Slot<T>) -> T {
        self.frame(|frame| frame.copy(slot)).flatten().expect("what is awaited is in its slot")
    }

    /// For a wait that was last looked at in this frame of its coroutine, and not in the await's first.
    fn since_frame<F: Future + Send>(
        &self,
        frames: u64,
        future: F,
    ) -> impl Future<Output = F::Output> + Send + use<F> {
        let mut then = self.is_restored.then_some(Readings { frames, ..self.began });
        async move {
            let mut future = pin!(future);
            poll_fn(|cx| match then.take() {
                Some(then) => {
                    with_current(|current| current.with_clock_at(then, || future.as_mut().poll(cx)))
                }
                None => future.as_mut().poll(cx),
            })
            .await
        }
    }

    #[track_caller]
    pub fn tick(self, slot: Slot<Ticker>) -> impl Future<Output = f32> + Send {
        let site = Location::caller();
        async move {
            let mut ticker = self.copy(slot);
            let late = ticker.tick_at(site).await;
            self.put(slot, ticker);
            late
        }
    }

    #[track_caller]
    pub fn next<M: Message + Clone>(
        self,
        slot: Slot<SavedSubscription<M>>,
    ) -> impl Future<Output = Result<M>> + Send {
        let next = self.next_at(slot, Location::caller());
        async { Ok(next.await?) }
    }

    #[track_caller]
    pub fn message<M: Message + Clone>(
        self,
        slot: Slot<SavedSubscription<M>>,
    ) -> impl Future<Output = M> + Send {
        let next = self.next_at(slot, Location::caller());
        async { if let Ok(message) = next.await { message } else { pending().await } }
    }

    async fn next_at<M: Message + Clone>(
        self,
        slot: Slot<SavedSubscription<M>>,
        site: Site,
    ) -> Result<M, CoroutineError> {
        let subscription = self.copy(slot).live.ok_or(CoroutineError::Closed)?;
        if self.is_restored && subscription.with_unread(|unread| !unread.is_empty()) {
            Waiting::at(site, NextPass).await;
        }
        subscription.into_next(site).await
    }

    #[track_caller]
    pub fn until<M>(self, test: impl IntoSystem<(), bool, M>) -> impl Future<Output = ()> + Send {
        self.condition(SystemTest::new(test), true, |holds| holds.then_some(()))
    }

    #[track_caller]
    pub fn until_next<M>(self, test: impl IntoSystem<(), bool, M>) -> impl Future<Output = ()> + Send {
        self.condition(SystemTest::new(test), false, |holds| holds.then_some(()))
    }

    #[track_caller]
    pub fn wait_while<M>(self, test: impl IntoSystem<(), bool, M>) -> impl Future<Output = ()> + Send {
        self.condition(SystemTest::new(test), true, |holds| (!holds).then_some(()))
    }

    #[track_caller]
    pub fn until_some<T: Send + 'static, M>(
        self,
        find: impl IntoSystem<(), Option<T>, M>,
    ) -> impl Future<Output = T> + Send {
        self.condition(SystemTest::new(find), true, |found| found)
    }

    #[track_caller]
    fn condition<Out, T: Send>(
        self,
        mut test: SystemTest<Out>,
        tests_at_once: bool,
        find: fn(Out) -> Option<T>,
    ) -> impl Future<Output = T> + Send {
        let wait = self.clone();
        let look = move |world: &mut World| {
            if !test.has_begun() {
                return test.begin(world, tests_at_once && !wait.is_restored, find);
            }
            let now = with_current(|current| current.readings().frames);
            wait.frame(|frame| frame.waits[wait.index].progress = (now - frame.began.frames) as f64);
            test.run(world, find)
        };
        let last_test = self.began.frames.saturating_add(self.state.progress as u64).min(now().frames);
        let found =
            self.since_frame(last_test, each_frame_until(Location::caller(), || "a condition".into(), look));
        async {
            match found.await {
                Ok(found) => return found,
                Err(error) => fail(error),
            }
            pending().await
        }
    }

    #[track_caller]
    pub fn tween<C: Component<Mutability = Mutable>>(
        self,
        target: CoEntity,
        ending: Ending<()>,
        apply: impl Fn(&mut C, f32) + Send + 'static,
    ) -> impl Future<Output = Result> + Send {
        let seconds = self.state.amount;
        self.step(target, ending, Tween::new(seconds, apply))
    }

    #[track_caller]
    pub fn each_frame<D: IterQueryData + 'static, T: Send + 'static>(
        self,
        target: CoEntity,
        ending: Ending<T>,
        step: impl Fn(QueryItem<D>, f32) -> ControlFlow<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> + Send {
        self.step(target, ending, EachFrame::<D, T, _>(step, PhantomData))
    }

    #[track_caller]
    pub fn each_frame_for<D: IterQueryData + 'static>(
        self,
        target: CoEntity,
        ending: Ending<()>,
        step: impl Fn(QueryItem<D>, f32) + Send + 'static,
    ) -> impl Future<Output = Result> + Send {
        let seconds = self.state.amount;
        self.step(target, ending, EachFrameFor::<D, _>::new(seconds, step))
    }

    #[track_caller]
    pub fn until_component<C: Component>(
        self,
        target: CoEntity,
        ending: Ending<()>,
        test: impl Fn(&C) -> bool + Send + 'static,
    ) -> impl Future<Output = Result> + Send {
        self.step(target, ending, Test(test, PhantomData))
    }

    #[track_caller]
    fn step<S: Step>(
        self,
        target: CoEntity,
        ending: Ending<S::Output>,
        step: S,
    ) -> impl Future<Output = Result<S::Output>> + Send {
        let now = now();
        let is_up_to_date =
            now.time.saturating_sub(self.began.time) as f64 - self.state.progress < TOLERANCE as f64;
        let last_step =
            if is_up_to_date && self.state.progress > 0.0 { now.frames } else { self.began.frames };
        let step = SavedStep { step, ending, is_first: self.is_restored, wait: self.clone() };
        let stepping = self.since_frame(last_step, run_step(target, step));
        async move {
            if self.state.order == 0 {
                self.update(|state| (state.order, state.target) = (next_order(), Some(target.id())));
            }
            stepping.await
        }
    }
}

fn now() -> Readings {
    with_current(|current| current.readings())
}

/// A step that notes in its frame how far it has come.
struct SavedStep<S: Step> {
    step: S,
    ending: Ending<S::Output>,
    /// The next step is the first since a load, and is given all the time since the await began.
    is_first: bool,
    wait: SavedWait,
}

impl<S: Step> Step for SavedStep<S> {
    type Data = S::Data;
    type Output = S::Output;

    const IS_TEST: bool = S::IS_TEST;
    const SEES_CHANGES: bool = true;

    #[inline]
    fn step(&mut self, item: QueryItem<S::Data>, nanos: f64, total: f64) -> ControlFlow<S::Output> {
        let Ending(slot, ended) = &mut self.ending;
        if let Some(output) = ended.take() {
            return ControlFlow::Break(output);
        }
        let nanos =
            if mem::take(&mut self.is_first) { (total - self.wait.state.progress).max(0.0) } else { nanos };
        self.wait.update(|state| state.progress = total);
        self.step.step(item, nanos, total).map_break(|output| {
            self.wait.put(*slot, (slot.kind.copy)(&output));
            output
        })
    }

    fn end(&self, total: f64) -> f64 {
        self.step.end(total)
    }

    fn describe() -> String {
        S::describe()
    }

    fn rank(&self) -> Option<(Age, usize)> {
        self.wait.state.rank
    }
}

impl fmt::Debug for SavedWait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SavedWait").field(&self.state).finish()
    }
}
