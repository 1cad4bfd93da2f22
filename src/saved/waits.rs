//! The waits of a saved body. Each is **begun** once, which puts its arguments in the frame, and is **made**
//! from the frame: right after that, and again at each load. Most wrap the ordinary one.
#![expect(missing_docs, reason = "only the code from the macro sees these")]

#[cfg(feature = "animate")]
mod animation;
mod by_type;
mod joined;
mod listening;
mod looking;
mod steps;

pub use by_type::{awaited, called};

use super::{
    co::SavedCo,
    frame::{Frame, WaitState},
    machine::{Boxed, Machine, as_before, start_readings},
    run::Call,
    slot::Slot,
};
use crate::{co::CoEntity, coroutine::Co, error::Site};
use bevy_ecs::prelude::*;
use core::{fmt, marker::PhantomData, time::Duration};
use std::sync::Arc;

/// What the methods that make waits can be called on.
#[diagnostic::on_unimplemented(
    message = "a saved body cannot await this method of `{Self}`",
    label = "only that of `co`, or of `co.on(entity)`, can be saved",
    note = "for a wait of your own, implement `Wait` and await `co.wait_for(..)`"
)]
pub trait Receiver: Copy {
    /// [`Co`] or [`CoEntity`], some of whose methods differ.
    type Plain;

    fn of(entity: Entity) -> Self;
    fn target(self) -> CoEntity;
}

impl Receiver for Co {
    type Plain = Self;

    fn of(entity: Entity) -> Self {
        Self::new(entity)
    }

    fn target(self) -> CoEntity {
        self.me()
    }
}

impl Receiver for SavedCo {
    type Plain = Co;

    fn of(entity: Entity) -> Self {
        Self(Co::new(entity))
    }

    fn target(self) -> CoEntity {
        self.me()
    }
}

impl Receiver for CoEntity {
    type Plain = Self;

    fn of(entity: Entity) -> Self {
        Co::new(entity).me()
    }

    fn target(self) -> CoEntity {
        self
    }
}

/// A wait that is being begun.
#[derive(Debug)]
pub struct Beginning<'a>(&'a mut WaitState);

impl Beginning<'_> {
    #[inline]
    pub fn seconds(self, seconds: impl Into<f64>) -> Self {
        self.0.amount = seconds.into();
        self
    }

    #[inline]
    pub fn frames(self, frames: u32) -> Self {
        self.seconds(frames)
    }

    pub fn duration(self, duration: Duration) -> Self {
        self.seconds(duration.as_secs_f64())
    }

    pub fn on<R: Receiver>(self, _: PhantomData<R>, receiver: &R) -> Self {
        self.0.target = Some(receiver.target().id());
        self
    }
}

impl Machine {
    #[inline]
    pub fn begin_wait(&mut self, index: usize) -> Beginning<'_> {
        let wait = WaitState { since: start_readings(), ..WaitState::default() };
        let waits = &mut self.state().frame.waits;
        match waits.get_mut(index) {
            Some(added_by_patch) => *added_by_patch = wait,
            None => waits.push(wait),
        }
        Beginning(&mut waits[index])
    }

    pub fn is_new(&self, index: usize) -> bool {
        self.frame().waits[index].is_new
    }

    #[inline]
    pub fn seconds(&self, index: usize) -> f64 {
        self.frame().waits[index].amount
    }

    #[inline]
    pub fn frames(&self, index: usize) -> u32 {
        self.seconds(index) as u32
    }

    pub fn receiver<R: Receiver>(&self, index: usize, _: PhantomData<R>) -> R {
        R::of(self.frame().waits[index].target.unwrap_or(self.co.entity()))
    }

    /// For an ordinary wait that has nothing to save but its arguments and when it began.
    pub fn plain<F>(&self, place: usize, index: usize, future: F) -> Boxed<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.saved_wait(place, index).run(Box::pin(future))
    }

    pub fn make<R: Receiver>(&mut self, place: usize, index: usize, receiver: R) -> Making<'_, R::Plain> {
        let wait = self.saved_wait(place, index);
        Making { machine: self, wait, target: receiver.target(), receiver: PhantomData }
    }

    fn saved_wait(&self, place: usize, index: usize) -> SavedWait {
        let frame = self.frame();
        SavedWait {
            call: self.call.clone(),
            index,
            state: frame.waits[index],
            site: frame.shape.places[place].waits[index].site,
            is_restored: self.is_restoring,
        }
    }
}

/// A wait that is being made. Its methods are named as those of its receiver.
pub struct Making<'a, R> {
    machine: &'a mut Machine,
    wait: SavedWait,
    target: CoEntity,
    receiver: PhantomData<R>,
}

impl<R> fmt::Debug for Making<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Making").field(&self.wait.state).finish()
    }
}

/// One wait's hold on its frame, which is back in its call by the time that the wait is polled.
#[derive(Clone)]
struct SavedWait {
    call: Arc<Call>,
    index: usize,
    /// As it was when the wait was made.
    state: WaitState,
    site: Site,
    is_restored: bool,
}

impl SavedWait {
    /// After a load, the future begins as it did then.
    fn run<T: Send + 'static>(&self, future: Boxed<T>) -> Boxed<T> {
        if self.is_restored { as_before(Some(self.state.since), self.site, future) } else { future }
    }

    #[inline]
    fn edit(&self, change: impl FnOnce(&mut Frame)) {
        self.call.edit(change);
    }

    #[inline]
    fn update(&self, change: impl FnOnce(&mut WaitState)) {
        self.edit(|frame| {
            if let Some(state) = frame.waits.get_mut(self.index) {
                change(state);
            }
        });
    }

    fn put<T: 'static>(&self, slot: Slot<T>, value: T) {
        // What it replaces is a user's, and is dropped outside the lock.
        drop(self.call.edit(|frame| frame.kept(slot).replace(value)));
    }
}
