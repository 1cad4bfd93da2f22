//! Iterators written as straight-line code.

mod yields;

pub use yields::Yield;

use crate::{error::Site, sync::Lock};
use core::{
    any::type_name,
    fmt,
    future::poll_fn,
    iter::FusedIterator,
    panic::Location,
    pin::Pin,
    task::{Context, Poll, Waker},
};
use std::sync::Arc;

/// A lazy `Iterator` written as straight-line code, like a C# iterator method. It needs no app.
///
/// Nothing runs before the first `next`, the code between two values runs only when the second is
/// asked for, and `return` is `yield break`.
///
/// ```
/// # use bevy_yield::prelude::*;
/// let fibonacci = Generator::new(async |out: Yielder<u32>| {
///     let (mut a, mut b) = (1, 1);
///     loop {
///         out.give(a).await;
///         (a, b) = (b, a + b);
///     }
/// });
/// assert!(fibonacci.take(5).eq([1, 1, 2, 3, 5]));
/// ```
///
/// # Panics
///
/// `next` panics if the body waits for anything but [`Yielder::give`], as nothing could wake it.
#[must_use = "iterators are lazy"]
pub struct Generator<'a, T> {
    body: Option<Pin<Box<dyn Future<Output = ()> + Send + 'a>>>,
    given: Arc<Lock<Option<T>>>,
    /// The type of the body's future, and the line that made it. A coroutine is known by these.
    origin: (&'static str, Site),
}

/// Hands values out of a [`Generator`].
pub struct Yielder<T>(Arc<Lock<Option<T>>>);

impl<'a, T: Send + 'a> Generator<'a, T> {
    /// Makes a generator, without running any of `body`.
    #[track_caller]
    pub fn new<Fut>(body: impl FnOnce(Yielder<T>) -> Fut + Send + 'a) -> Self
    where
        Fut: Future<Output = ()> + Send + 'a,
    {
        let given = Arc::new(Lock::new(None));
        let out = Yielder(given.clone());
        let body = Box::pin(async move { body(out).await });
        Self { body: Some(body), given, origin: (type_name::<Fut>(), Location::caller()) }
    }
}

impl<T> Yielder<T> {
    /// Gives the iterator's next value, and waits until another is asked for.
    pub async fn give(&self, value: T) {
        let mut value = Some(value);
        poll_fn(|_| {
            if value.is_none() {
                return Poll::Ready(());
            }
            // Under a `join`, another arm may have given this turn's value.
            self.0.with(|given| {
                if given.is_none() {
                    *given = value.take();
                }
            });
            Poll::Pending
        })
        .await;
    }
}

impl<T> Iterator for Generator<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        // Taken out, so that a body that panics is not polled again.
        let mut body = self.body.take()?;
        let polled = body.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let given = self.given.with(Option::take);
        if polled.is_pending() {
            assert!(
                given.is_some(),
                "a `Generator` awaited something other than `give`: \
                 give a `Yield` instruction instead, or write a coroutine",
            );
            self.body = Some(body);
        }
        given
    }
}

impl<T> FusedIterator for Generator<'_, T> {}

impl<T> fmt::Debug for Generator<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generator").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Yielder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Yielder").finish_non_exhaustive()
    }
}
