use crate::{
    co::CoEntity,
    coroutine::{Body, BodyKind, Co, Outcome},
    runtime::{PushedCall, with_current},
};
use bevy_ecs::error::Result;
use core::{
    any::Any,
    fmt,
    marker::PhantomData,
    pin::Pin,
    task::{Context, Poll, ready},
};

impl Co {
    /// Pushes a body on the coroutine's yield stack, and gives its output, of whatever type.
    ///
    /// Like awaiting `body(co)` directly, this costs no frame on the way in or out. It also shows in
    /// traces and errors, allows recursion up to 65,536 deep, and does not poll the callers while
    /// they wait.
    ///
    /// On the `Co` of another entity, a body that ends in [`despawn`](Self::despawn) gives `()` or
    /// `Ok(())`, and its caller goes on.
    ///
    /// ```
    /// # use {bevy_yield::prelude::*, core::time::Duration};
    /// // A recursive body spells out its future, since an `async fn` cannot infer its own `Send`.
    /// fn countdown(co: Co, from: u32) -> impl Future<Output = u32> + Send {
    ///     async move {
    ///         if from == 0 {
    ///             co.next_frame().await;
    ///             return 0;
    ///         }
    ///         1 + co.call(move |co: Co| countdown(co, from - 1)).await
    ///     }
    /// }
    ///
    /// let mut runner = CoroutineRunner::new();
    /// let depth = runner.start(|co: Co| async move { Ok(countdown(co, 10_000).await) });
    /// runner.tick(Duration::ZERO);
    /// assert_eq!(depth.take(), Some(10_000));
    /// ```
    #[track_caller]
    pub fn call<F, Fut>(self, body: F) -> Call<Fut::Output>
    where
        F: FnOnce(Co) -> Fut + Send + 'static,
        Fut: Future<Output: Send> + Send + 'static,
    {
        Call::new(self, Body::called(body), BodyKind::of::<Fut>())
    }
}

impl CoEntity {
    /// [`Co::call`] on this entity's [`co`](Self::co).
    #[track_caller]
    pub fn call<F, Fut>(self, body: F) -> Call<Fut::Output>
    where
        F: FnOnce(Co) -> Fut + Send + 'static,
        Fut: Future<Output: Send> + Send + 'static,
    {
        self.co().call(body)
    }
}

/// A body on the yield stack. From [`Co::call`]. Dropping it drops that body.
#[must_use = "a call does nothing unless it is awaited"]
pub struct Call<T> {
    co: Co,
    unpushed: Option<(Body, &'static BodyKind)>,
    pushed: Option<PushedCall>,
    output: PhantomData<fn() -> T>,
}

impl<T> Call<T> {
    pub(crate) fn new(co: Co, body: Body, kind: &'static BodyKind) -> Self {
        Self { co, unpushed: Some((body, kind)), pushed: None, output: PhantomData }
    }

    /// Gives no outcome if the body was cut short by the despawn of its entity.
    pub(crate) fn poll_outcome(&mut self, cx: &Context<'_>) -> Poll<Option<Outcome>> {
        if self.unpushed.is_some() {
            self.pushed = PushedCall::push(&mut self.unpushed, self.co, cx.waker());
        }
        let outcome = ready!(self.pushed.as_ref().map_or(Poll::Pending, |call| call.poll(cx.waker())));
        self.pushed = None;
        Poll::Ready(outcome)
    }
}

impl<T: 'static> Future for Call<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let output = match ready!(self.poll_outcome(cx)) {
            Some(outcome) => outcome.ok().and_then(|output| output.downcast().ok()),
            None => nothing(),
        };
        if output.is_none() {
            with_current(|current| current.stop_for_lack_of(self.co.entity()));
        }
        output.map_or(Poll::Pending, |output| Poll::Ready(*output))
    }
}

/// The output that says nothing, if `T` has one.
#[cold]
fn nothing<T: 'static>() -> Option<Box<T>> {
    let outputs: [Box<dyn Any>; 2] = [Box::new(()), Box::new(Result::<()>::Ok(()))];
    outputs.into_iter().find_map(|output| output.downcast().ok())
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}
