//! What a saved body's code runs on: it lends out the frame, and awaits what the code has asked for.

#![expect(missing_docs, reason = "only the code from the macro sees these")]

use super::{
    body::SavedBody,
    co::SavedCo,
    data::Data,
    frame::{Frame, WaitState},
    live::{Call, CallState, Run},
    slot::Slot,
};
use crate::{
    coroutine::Co,
    runtime::{Readings, with_current},
    task::Cleanup,
};
use bevy_ecs::prelude::*;
use core::{
    any::Any,
    fmt,
    future::{pending, poll_fn},
    marker::PhantomData,
    mem,
    pin::Pin,
    time::Duration,
};
use std::sync::Arc;

/// In the place of a segment's number: the code goes back to [`Machine::next`].
pub const SUSPEND: usize = usize::MAX;
/// In the place of a segment's number: the code calls [`Machine::read`] for each slot.
pub(super) const READ: usize = usize::MAX - 1;

type Output = Box<dyn Any + Send>;

pub struct Machine {
    pub(super) co: Co,
    /// `None` if the code only runs to read a save or to make a clean-up.
    pub(super) run: Option<Arc<Run>>,
    pub(super) call: Arc<Call>,
    /// It is here while the body's code runs, and in the call while that waits.
    state: Option<Box<CallState>>,
    pub(super) depth: usize,
    stage: Stage,
    /// The waits that are being made had begun before a load.
    pub(super) is_restoring: bool,
    output: Option<Output>,
}

enum Stage {
    /// With the segment to begin at, unless the frame says.
    Unbegun(Option<usize>),
    Running,
    Waiting(Pin<Box<dyn Future<Output = Output> + Send>>),
}

/// Takes the value that a branch has left.
pub fn arrived<T>(temporary: &mut Option<T>) -> T {
    temporary.take().expect("each branch leaves a value")
}

const IS_FULL: &str = "a slot that is read has been filled";
const IS_LENT: &str = "the code of a body has its frame";

impl Machine {
    pub(super) fn new(co: Co, run: Option<Arc<Run>>, call: Arc<Call>, depth: usize) -> Self {
        Self {
            co,
            run,
            call,
            state: None,
            depth,
            stage: Stage::Unbegun(None),
            is_restoring: false,
            output: None,
        }
    }

    /// Runs one segment that has none of the body's effects, and gives what it leaves.
    pub(super) fn run_segment(entity: Entity, frame: Frame, segment: usize) -> Option<Box<CallState>> {
        let (poll_once, call) = (frame.shape.poll_once, Call::new(frame));
        let mut machine = Self::new(Co::new(entity), None, call.clone(), 0);
        machine.stage = Stage::Unbegun(Some(segment));
        poll_once(machine);
        call.take()
    }

    /// Awaits what the code has suspended on, and gives the segment to go on with.
    pub async fn next(&mut self) -> usize {
        if let Stage::Unbegun(segment) = self.stage {
            (self.state, self.stage) = (self.call.take(), Stage::Running);
            return segment.unwrap_or_else(|| self.begin());
        }
        let mut began = mem::take(&mut self.is_restoring).then(|| self.frame().began);
        self.call.put(self.state.take());
        let Stage::Waiting(future) = &mut self.stage else { return pending().await };
        let output = poll_fn(|cx| match began.take() {
            Some(began) => with_current(|current| current.with_clock_at(began, || future.as_mut().poll(cx))),
            None => future.as_mut().poll(cx),
        });
        (self.output, self.stage) = (Some(output.await), Stage::Running);
        self.state = self.call.take();
        let CallState { frame, callees, .. } = self.state();
        for &value in frame.place().values {
            frame.slots[value].iter_mut().for_each(|held| held.clear());
        }
        callees.clear();
        frame.waits.clear();
        frame.place().after
    }

    fn begin(&mut self) -> usize {
        self.is_restoring = self.frame().has_begun();
        let frame = &mut self.state().frame;
        frame.slots.iter_mut().flatten().for_each(|held| held.resume());
        frame.place().segment
    }

    #[inline]
    pub(super) fn state(&mut self) -> &mut CallState {
        self.state.as_mut().expect(IS_LENT)
    }

    #[inline]
    pub(super) fn lent(&self) -> &CallState {
        self.state.as_ref().expect(IS_LENT)
    }

    #[inline]
    pub(super) fn frame(&self) -> &Frame {
        &self.lent().frame
    }

    #[inline]
    pub fn co(&self) -> Co {
        self.co
    }

    pub fn saved_co(&self) -> SavedCo {
        SavedCo(self.co)
    }

    #[inline]
    pub fn take<T>(&mut self, slot: Slot<T>) -> T {
        self.state().frame.held(slot.index).and_then(Option::take).expect(IS_FULL)
    }

    pub fn copy<T>(&self, slot: Slot<T>) -> T {
        self.frame().copy(slot).expect(IS_FULL)
    }

    #[inline]
    pub fn put<T>(&mut self, slot: Slot<T>, value: T) {
        self.state().frame.put(slot, value);
    }

    pub fn put_copy<T>(&mut self, slot: Slot<T>, value: &T) {
        self.put(slot, (slot.kind.copy)(value));
    }

    /// Gives a slot from a save its type, which only the body's own code knows.
    pub fn read<T>(&mut self, slot: Slot<T>) {
        let state = self.state();
        match state.frame.held::<Data>(slot.index).and_then(Option::take).map(|data| (slot.kind.read)(&data))
        {
            Some(Ok(value)) => state.frame.put(slot, value),
            Some(Err(why)) => state.unreadable = Some((slot.index, why)),
            None => {}
        }
    }

    #[inline]
    pub fn add_wait(&mut self) -> &mut WaitState {
        self.add_seconds(0.0)
    }

    #[inline]
    pub fn add_seconds(&mut self, seconds: impl Into<f64>) -> &mut WaitState {
        let waits = &mut self.state().frame.waits;
        let index = waits.len();
        waits.push(WaitState { amount: seconds.into(), ..WaitState::default() });
        &mut waits[index]
    }

    pub fn add_frames(&mut self, frames: u32) {
        self.add_seconds(frames);
    }

    pub fn add_duration(&mut self, duration: Duration) {
        self.add_seconds(duration.as_secs_f64());
    }

    pub fn add_call<F>(&mut self, body: SavedBody<F>) {
        let state = self.state();
        state.callees.push((state.frame.waits.len(), Call::new(body.0)));
        self.add_wait();
    }

    #[inline]
    pub fn seconds(&self, wait: usize) -> f64 {
        self.frame().waits[wait].amount
    }

    pub fn frames(&self, wait: usize) -> u32 {
        self.seconds(wait) as u32
    }

    #[inline]
    pub fn suspend<F>(&mut self, place: usize, _: PhantomData<F::Output>, future: F) -> usize
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.wait_at(place, Box::pin(async { Box::new(future.await) as Output }))
    }

    fn wait_at(&mut self, place: usize, future: Pin<Box<dyn Future<Output = Output> + Send>>) -> usize {
        self.stage = Stage::Waiting(future);
        if !self.is_restoring {
            let frame = &mut self.state().frame;
            frame.place = place;
            frame.began = with_current(|current| {
                let now = current.readings();
                Readings { time: current.chain.get().map_or(now.time, |time| time as u64), ..now }
            });
            frame.clear_unneeded();
        }
        SUSPEND
    }

    #[inline]
    pub fn output<T: 'static>(&mut self, _: PhantomData<T>) -> T {
        *self.output.take().and_then(|output| output.downcast().ok()).expect("an await has given its output")
    }

    pub fn frame_at(&self, place: usize) -> Frame {
        Frame::new(self.frame().shape, place)
    }

    pub fn on_end(&self, frame: Frame) {
        self.run.iter().for_each(|run| run.on_end(self.co, Arc::new(frame.snapshot())));
    }

    pub fn on_drop(&mut self, frame: Frame) {
        let guard = self.run.as_ref().map(|run| run.on_drop(self.co, Arc::new(frame.snapshot())));
        self.state().guards.extend(guard);
    }

    /// A guard that a patch has added is not there to drop.
    pub fn drop_guard(&mut self, place: usize) {
        let guards = &mut self.state().guards;
        drop(
            guards
                .iter()
                .rposition(|guard| guard.clean_up.frame.place == place)
                .map(|index| guards.remove(index)),
        );
    }

    pub fn clean_up(&mut self, clean_up: impl FnOnce(&mut World) + Send + 'static) -> usize {
        self.state().clean_up = Some(Cleanup::new(clean_up));
        SUSPEND
    }
}

/// As a function drops what it awaits, and then its variables, newest first.
impl Drop for Machine {
    fn drop(&mut self) {
        self.stage = Stage::Running;
        if self.run.is_some()
            && let Some(mut state) = self.state.take().or_else(|| self.call.take())
        {
            while state.guards.pop().is_some() {}
        }
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine").finish_non_exhaustive()
    }
}
