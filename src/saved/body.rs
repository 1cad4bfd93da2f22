//! A saved coroutine before it starts.

use super::{
    code::SavedFn,
    frame::Frame,
    machine::Machine,
    record::{Record, Settings},
    run::{Call, Run},
    shape::{Root, START},
    slot::Slot,
};
use crate::{
    coroutine::{BodyOutput, Clock, Co, Overlap},
    runtime::with_current,
};
use core::{fmt, marker::PhantomData, pin::Pin};
use std::{borrow::Cow, sync::Arc};

/// A saved body with its arguments, which is what calling a [`#[saved]`](crate::saved) function gives.
///
/// All that starts a coroutine takes one, and it is saved however it was started. Awaiting it in an ordinary
/// body runs it as a part of that one, which is not saved.
///
/// ```
/// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
/// #[saved]
/// async fn nap(co: SavedCo, seconds: f32) {
///     co.seconds(seconds).await;
/// }
///
/// let mut runner = CoroutineRunner::new();
/// let mut cat = runner.world_mut().spawn_empty();
/// cat.start_coroutine(nap(9.0));
/// cat.start_coroutine(async |_: Co| nap(1.0).await);
/// assert_eq!(cat.get::<SavedCoroutines>().unwrap().len(), 1);
/// ```
#[must_use = "a saved body does nothing until it is started or awaited"]
pub struct SavedBody<F>(pub(super) Frame, PhantomData<fn() -> F>);

/// A body whose arguments have yet to be filled in.
pub fn new_body<F: SavedFn>() -> SavedBody<F> {
    SavedBody(Frame::new(F::shape(), START), PhantomData)
}

impl<F> SavedBody<F> {
    #[doc(hidden)]
    pub fn with<T: 'static>(mut self, slot: Slot<T>, argument: T) -> Self {
        *self.0.kept(slot) = Some(argument);
        self
    }
}

impl<F> Clone for SavedBody<F> {
    fn clone(&self) -> Self {
        Self(self.0.duplicate(), PhantomData)
    }
}

impl<F: SavedFn> IntoFuture for SavedBody<F> {
    type Output = F::Output;
    type IntoFuture = Pin<Box<dyn Future<Output = F::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async {
            let co = Co::new(with_current(|current| current.task().entity()));
            F::run(Machine::new(co, None, Call::new(self.0), 0)).await
        })
    }
}

impl<F> fmt::Debug for SavedBody<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SavedBody").field(&self.0.shape.name()).finish()
    }
}

/// A saved body with options, which are saved with it. They mean what those of
/// [`Coroutine`](crate::Coroutine) do.
///
/// ```
/// # use bevy_yield::prelude::*;
/// #[saved]
/// async fn blink(co: SavedCo) {
///     co.seconds(0.5).await;
/// }
///
/// let blink = SavedCoroutine::new(blink()).group("menu").clock(Clock::Real);
/// assert_eq!(SavedCoroutines::new(blink).len(), 1);
/// ```
#[must_use = "a coroutine does nothing until it is started"]
pub struct SavedCoroutine {
    root: Root,
    start: Frame,
    settings: Settings,
    has_clock: bool,
}

impl SavedCoroutine {
    /// Wraps a body that returns `()`, `!` or Bevy's `Result`.
    pub fn new<F: SavedFn<Output: BodyOutput>>(body: SavedBody<F>) -> Self {
        Self { root: Root::of::<F>(), start: body.0, settings: Settings::default(), has_clock: false }
    }

    /// See [`Coroutine::name`](crate::Coroutine::name).
    pub fn name(mut self, name: impl Into<Cow<'static, str>>) -> Self {
        self.settings.name = Some(name.into());
        self
    }

    /// See [`Coroutine::group`](crate::Coroutine::group). The group's own pause and speed are not saved.
    pub fn group(mut self, group: impl Into<Cow<'static, str>>) -> Self {
        self.settings.group = Some(group.into());
        self
    }

    /// See [`Coroutine::clock`](crate::Coroutine::clock). For rollback, use [`Clock::Manual`].
    pub fn clock(mut self, clock: Clock) -> Self {
        self.settings.clock = clock;
        self.has_clock = true;
        self
    }

    /// See [`Coroutine::replace`](crate::Coroutine::replace).
    pub fn replace(mut self) -> Self {
        self.settings.overlap = Overlap::Replace;
        self
    }

    /// See [`Coroutine::queue`](crate::Coroutine::queue).
    pub fn queue(mut self) -> Self {
        self.settings.overlap = Overlap::Queue;
        self
    }

    /// See [`Coroutine::unless_running`](crate::Coroutine::unless_running).
    pub fn unless_running(mut self) -> Self {
        self.settings.overlap = Overlap::Refuse;
        self
    }

    /// See [`Coroutine::no_drift`](crate::Coroutine::no_drift).
    pub fn no_drift(mut self) -> Self {
        self.settings.no_drift = true;
        self
    }

    /// See [`Coroutine::unscaled`](crate::Coroutine::unscaled).
    pub fn unscaled(mut self) -> Self {
        self.settings.unscaled = true;
        self
    }

    /// See [`Coroutine::stop_on_disable`](crate::Coroutine::stop_on_disable).
    pub fn stop_on_disable(mut self) -> Self {
        self.settings.stop_on_disable = true;
        self
    }

    /// See [`Coroutine::stop_on_exit`](crate::Coroutine::stop_on_exit). A new run can only load it after
    /// [`register_saved_state`](crate::RegisterSaved::register_saved_state).
    #[cfg(feature = "state")]
    pub fn stop_on_exit<S: bevy_state::state::States>(mut self, state: S) -> Self {
        self.settings.ties.states.push(crate::coroutine::StateTie::to(&state, true));
        self
    }

    /// See [`Coroutine::run_in_state`](crate::Coroutine::run_in_state), and [`stop_on_exit`](Self::stop_on_exit).
    #[cfg(feature = "state")]
    pub fn run_in_state<S: bevy_state::state::States>(mut self, state: S) -> Self {
        self.settings.ties.states.push(crate::coroutine::StateTie::to(&state, false));
        self
    }

    pub(super) fn into_record(self) -> Record {
        Record::unbegun(self.root, self.settings, Arc::new(self.start.snapshot()))
    }

    /// Its run, its settings, and whether it was given a clock.
    pub(super) fn into_run(self) -> (Arc<Run>, Settings, bool) {
        (Run::new(self.root, Call::new(self.start)), self.settings, self.has_clock)
    }
}

impl<F: SavedFn<Output: BodyOutput>> From<SavedBody<F>> for SavedCoroutine {
    fn from(body: SavedBody<F>) -> Self {
        Self::new(body)
    }
}

impl fmt::Debug for SavedCoroutine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedCoroutine").field("body", &self.root.shape.name()).finish_non_exhaustive()
    }
}
