use crate::{
    Co, CoroutineError,
    coroutine::body::{Body, Outcome},
    scheduler::{CallKey, fail, pace},
};
use core::{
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
        Call::new(self, Body::called(body))
    }
}

/// A body on the yield stack. From [`Co::call`]. Dropping it drops that body.
#[must_use = "a call does nothing unless it is awaited"]
pub struct Call<T> {
    co: Co,
    stage: Stage,
    output: PhantomData<fn() -> T>,
}

enum Stage {
    Unpushed(Body),
    Pushed(CallKey),
    Over,
}

impl<T> Call<T> {
    pub(crate) fn new(co: Co, body: Body) -> Self {
        Self { co, stage: Stage::Unpushed(body), output: PhantomData }
    }

    pub(crate) fn poll_outcome(&mut self, cx: &Context<'_>) -> Poll<Outcome> {
        if let Stage::Unpushed(body) = &mut self.stage {
            let site = body.bind(self.co);
            ready!(pace(cx, site));
            if let Stage::Unpushed(body) = core::mem::replace(&mut self.stage, Stage::Over) {
                match CallKey::push(body, site) {
                    Ok(key) => self.stage = Stage::Pushed(key),
                    Err(_) => fail(CoroutineError::TooDeep(site)),
                }
            }
        }
        let Stage::Pushed(key) = &self.stage else {
            return Poll::Pending;
        };
        let outcome = ready!(key.poll(cx));
        self.stage = Stage::Over;
        Poll::Ready(outcome)
    }
}

impl<T: 'static> Future for Call<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let output = ready!(self.poll_outcome(cx)).ok();
        match output.and_then(|output| output.downcast().ok()) {
            Some(output) => Poll::Ready(*output),
            None => unreachable!("a called body's outcome is its output"),
        }
    }
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}
