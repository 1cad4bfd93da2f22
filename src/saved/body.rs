//! A saved coroutine before it starts.

use super::{
    frame::Frame,
    machine::Machine,
    record::{Record, Settings, next_order},
    shape::{START, Shape},
    slot::Slot,
};
use crate::coroutine::{BodyKind, BodyOutput, Clock, Co, Coroutine};
use core::{
    fmt,
    marker::PhantomData,
    pin::pin,
    task::{Context, Waker},
};
use std::{borrow::Cow, sync::Arc};

/// A function with [`#[saved]`](crate::saved), named as a type: `app.register_saved::<patrol>()`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a saved body",
    note = "put `#[saved]` on its `async fn`"
)]
pub trait SavedFn: 'static {
    /// What the function returns.
    type Output: Send + 'static;

    #[doc(hidden)]
    fn shape() -> &'static Shape;

    #[doc(hidden)]
    fn run(machine: Machine) -> impl Future<Output = Self::Output> + Send + 'static;
}

/// A saved body with its arguments, which is what calling a [`#[saved]`](crate::saved) function gives.
#[must_use = "a saved body does nothing until it is started or called"]
pub struct SavedBody<F>(pub(super) Frame, PhantomData<fn() -> F>);

/// A body whose arguments have yet to be filled in.
pub fn new_body<F: SavedFn>() -> SavedBody<F> {
    SavedBody(Frame::new(F::shape(), START), PhantomData)
}

/// Runs a body's code until it gives the machine back.
pub fn poll_once<F: SavedFn>(machine: Machine) {
    _ = pin!(F::run(machine)).poll(&mut Context::from_waker(Waker::noop()));
}

impl<F> SavedBody<F> {
    #[doc(hidden)]
    pub fn with<T>(mut self, slot: Slot<T>, argument: T) -> Self {
        self.0.put(slot, argument);
        self
    }
}

impl<F> fmt::Debug for SavedBody<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SavedBody").field(&self.0.shape.name()).finish()
    }
}

/// How to run a body at the bottom of a stack.
#[derive(Clone, Copy)]
pub(super) struct Root {
    pub shape: &'static Shape,
    /// The closure is called at the first poll.
    pub coroutine: fn(Box<dyn FnOnce(Co) -> Machine + Send>) -> Coroutine,
}

/// A coroutine that is not running, with the types of this build. Copies of it share everything.
#[derive(Clone)]
pub(super) struct Snapshot {
    pub root: Root,
    pub record: Arc<Record<Arc<Frame>>>,
}

impl Snapshot {
    pub fn settings_mut(&mut self) -> &mut Settings {
        &mut Arc::make_mut(&mut self.record).settings
    }
}

impl Root {
    pub fn of<F: SavedFn<Output: BodyOutput>>() -> Self {
        let coroutine = |prepare: Box<dyn FnOnce(Co) -> Machine + Send>| {
            let mut coroutine =
                Coroutine::new(|co: Co| async move { F::run(prepare(co)).await.into_result().map(drop) });
            coroutine.kind = BodyKind::of::<F>();
            coroutine
        };
        Self { shape: F::shape(), coroutine }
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
        let settings = Settings {
            order: 0,
            name: None,
            group: None,
            clock: Clock::default(),
            replace: false,
            no_drift: false,
            unscaled: false,
            stop_on_disable: false,
            speed: 1.0,
            is_paused: false,
            is_skipping: false,
            is_stopped: false,
        };
        Self { root: Root::of::<F>(), start: body.0, settings, has_clock: false }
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
        (self.settings.clock, self.has_clock) = (clock, true);
        self
    }

    /// See [`Coroutine::replace`](crate::Coroutine::replace).
    pub fn replace(mut self) -> Self {
        self.settings.replace = true;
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

    /// Takes the clock and the group of the coroutine that starts it, unless it has its own.
    pub(super) fn inheriting(mut self, clock: Clock, group: Option<Cow<'static, str>>) -> Self {
        self.settings.group = self.settings.group.or(group);
        if self.has_clock { self } else { self.clock(clock) }
    }

    pub(super) fn into_snapshot(self) -> Snapshot {
        let (start, settings) =
            (Arc::new(self.start.snapshot()), Settings { order: next_order(), ..self.settings });
        let record = Record {
            settings,
            clock: None,
            stack: vec![start.clone()],
            clean_ups: Vec::new(),
            start: Some(start),
        };
        Snapshot { root: self.root, record: Arc::new(record) }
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
