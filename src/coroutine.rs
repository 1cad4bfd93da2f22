//! What a coroutine is before it starts: a body and its options.

mod body;
mod co;
mod kind;
mod options;
mod output;
mod status;

#[cfg(any(feature = "save", feature = "state"))]
pub(crate) use options::StartHook;
#[cfg(feature = "save")]
pub(crate) use options::{SavedOptions, StateTie, Ties};
#[cfg(feature = "save")]
pub use output::Never;
pub(crate) use {
    body::{Body, Outcome, Value},
    kind::{BodyKind, Identity, last_segment},
    options::{Options, Overlap},
};
pub use {co::Co, options::Clock, output::BodyOutput, status::CoroutineStatus};

use bevy_platform::cell::SyncCell;
use core::{fmt, marker::PhantomData};
use std::borrow::Cow;

/// A body with options, ready to be started. `T` is the value that it finishes with.
///
/// Everything that starts a coroutine also takes a bare body, so this is only needed for the options.
///
/// ```
/// # use bevy_yield::prelude::*;
/// async fn blink(co: Co) {
///     co.seconds(0.5).await;
/// }
///
/// let mut runner = CoroutineRunner::new();
/// let first = runner.start(Coroutine::new(blink).group("menu").clock(Clock::Real));
/// let second = runner.start(Coroutine::new(blink).replace());
/// assert_eq!(first.status(), CoroutineStatus::Stopped);
/// assert_eq!(second.status(), CoroutineStatus::Running);
/// ```
#[must_use = "a coroutine does nothing until it is started"]
pub struct Coroutine<T = ()> {
    pub(crate) body: SyncCell<Body>,
    pub(crate) kind: &'static BodyKind,
    pub(crate) options: Options,
    value: PhantomData<fn() -> T>,
}

impl<T> Coroutine<T> {
    /// Wraps a body: an `async fn(co: Co)`, or a closure `|co: Co| async move { .. }`.
    #[track_caller]
    pub fn new<F, Fut>(body: F) -> Self
    where
        F: FnOnce(Co) -> Fut + Send + 'static,
        Fut: Future<Output: BodyOutput<Value = T>> + Send + 'static,
    {
        let body = SyncCell::new(Body::root(body));
        let kind = BodyKind::of::<Fut>();
        Self { body, kind, options: Options::default(), value: PhantomData }
    }

    #[cfg(feature = "save")]
    pub(crate) fn of_parts(body: Body, kind: &'static BodyKind, options: Options) -> Self {
        Self { body: SyncCell::new(body), kind, options, value: PhantomData }
    }

    /// Sets the name that errors, traces, `stop_named` and [`replace`](Self::replace) use.
    ///
    /// The default is the name of the `async fn`, or of the function that holds the `async` block.
    pub fn name(mut self, name: impl Into<Cow<'static, str>>) -> Self {
        self.options.name = Some(name.into());
        self
    }

    /// Puts the coroutine in a group, which is paused or stopped as one through
    /// [`coroutine_group`](crate::CoroutineCommands::coroutine_group).
    pub fn group(mut self, group: impl Into<Cow<'static, str>>) -> Self {
        self.options.group = Some(group.into());
        self
    }

    /// Sets the clock that the coroutine's seconds and frames are counted on.
    pub fn clock(mut self, clock: Clock) -> Self {
        self.options.clock = Some(clock);
        self
    }

    /// Stops the coroutine's earlier runs on the same entity, and runs their clean-up, before it begins.
    ///
    /// Earlier runs are those with the same explicit [`name`](Self::name) or, if this coroutine has
    /// none, those whose future has the same type. Coroutines with no owner count as one entity.
    pub fn replace(mut self) -> Self {
        self.options.overlap = Overlap::Replace;
        self
    }

    /// Waits until the earlier runs, as [`replace`](Self::replace) finds them, have ended. Several
    /// that queue run one after the other, in the order of their starts.
    pub fn queue(mut self) -> Self {
        self.options.overlap = Overlap::Queue;
        self
    }

    /// Does not start while there is an earlier run, as [`replace`](Self::replace) finds them. The
    /// handle is then `Stopped`.
    pub fn unless_running(mut self) -> Self {
        self.options.overlap = Overlap::Refuse;
        self
    }

    /// Exempts the coroutine from [`hold`](crate::CoEntity::hold) and
    /// [`scale_time`](crate::CoEntity::scale_time) on its entity, as poison or a hit-flash should be.
    pub fn unscaled(mut self) -> Self {
        self.options.unscaled = true;
        self
    }

    /// Has each timed wait, tween and animation count from the deadline of the one before, and not
    /// from the frame that noticed it. A chain then takes the sum of its parts at any frame rate, and
    /// several parts can end in one frame.
    ///
    /// ```
    /// # use {bevy_yield::prelude::*, core::time::Duration};
    /// async fn four_beats(co: Co) {
    ///     for _ in 0..4 {
    ///         co.seconds(0.25).await;
    ///     }
    /// }
    ///
    /// let mut runner = CoroutineRunner::new();
    /// let bar = runner.start(Coroutine::new(four_beats).no_drift());
    /// (0..10).for_each(|_| runner.tick(Duration::from_millis(100)));
    /// assert_eq!(bar.status(), CoroutineStatus::Finished);
    /// ```
    pub fn no_drift(mut self) -> Self {
        self.options.no_drift = true;
        self
    }

    /// Stops the coroutine when its entity is disabled, where it would otherwise pause. For pools.
    pub fn stop_on_disable(mut self) -> Self {
        self.options.stop_on_disable = true;
        self
    }
}

impl<T> fmt::Debug for Coroutine<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Coroutine")
            .field("body", &self.kind.name())
            .field("name", &self.options.name)
            .field("group", &self.options.group)
            .field("clock", &self.options.clock)
            .finish_non_exhaustive()
    }
}

/// Something that can be started: a body, or a [`Coroutine`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a coroutine body",
    label = "not a coroutine body",
    note = "a body takes exactly one argument: write `async fn name(co: Co)` or `|co: Co| async move {{ .. }}`",
    note = "pass the function itself, and give it more arguments through a closure: `move |co: Co| name(co, speed)`",
    note = "a body returns `()`, `!` or Bevy's `Result<T>`, and holds only `Send` values across an `.await`",
    note = "a `#[saved]` function is called without its `co`, as in `name(speed)`, and must return one of those too"
)]
pub trait IntoCoroutine {
    /// The value that the coroutine finishes with.
    type Value: Send + 'static;

    /// Makes the coroutine, without starting it.
    #[track_caller]
    fn into_coroutine(self) -> Coroutine<Self::Value>;
}

impl<T: Send + 'static> IntoCoroutine for Coroutine<T> {
    type Value = T;

    fn into_coroutine(self) -> Self {
        self
    }
}

impl<F, Fut> IntoCoroutine for F
where
    F: FnOnce(Co) -> Fut + Send + 'static,
    Fut: Future<Output: BodyOutput> + Send + 'static,
{
    type Value = <Fut::Output as BodyOutput>::Value;

    fn into_coroutine(self) -> Coroutine<Self::Value> {
        Coroutine::new(self)
    }
}
