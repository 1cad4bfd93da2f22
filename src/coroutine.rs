//! What a coroutine is before it starts: a body and its options.

pub(crate) mod body;
mod name;
mod output;
mod yields;

pub use output::BodyOutput;
pub use yields::Yield;

use crate::{Clock, Co};
use body::Body;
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
    pub(crate) body: Body,
    pub(crate) options: Options,
    value: PhantomData<fn() -> T>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Options {
    pub name: Option<Cow<'static, str>>,
    pub group: Option<Cow<'static, str>>,
    pub clock: Option<Clock>,
    pub replace: bool,
}

impl<T> Coroutine<T> {
    /// Wraps a body: an `async fn(co: Co)`, or a closure `|co: Co| async move { .. }`.
    #[track_caller]
    pub fn new<F, Fut>(body: F) -> Self
    where
        F: FnOnce(Co) -> Fut + Send + 'static,
        Fut: Future<Output: BodyOutput<Value = T>> + Send + 'static,
    {
        Self { body: Body::root(body), options: Options::default(), value: PhantomData }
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
        self.options.replace = true;
        self
    }
}

impl<T> fmt::Debug for Coroutine<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Coroutine")
            .field("body", &self.body.kind().name())
            .field("options", &self.options)
            .finish()
    }
}

/// Something that can be started: a body, or a [`Coroutine`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a coroutine body",
    label = "not a coroutine body",
    note = "a body takes exactly one argument: write `async fn name(co: Co)` or `|co: Co| async move {{ .. }}`",
    note = "pass the function itself, and give it more arguments through a closure: `move |co: Co| name(co, speed)`",
    note = "a body returns `()`, `!` or Bevy's `Result<T>`, and holds only `Send` values across an `.await`"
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
