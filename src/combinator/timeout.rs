use super::arm::{Arm, Both, Together};
use crate::{
    coroutine::Co,
    error::CoroutineError,
    runtime::{enter_timeout, leave_timeout},
    task::Timing,
    time::nanos,
    wait::Timer,
};
use core::{
    ops::ControlFlow,
    panic::Location,
    pin::Pin,
    task::{Context, Poll},
};

impl Co {
    /// Waits for a future or handle, but no longer than `seconds` on this coroutine's clock.
    ///
    /// If the deadline comes first, the future is dropped and the error is
    /// [`TimedOut`](CoroutineError::TimedOut). If both come in one pass, the future wins, but no
    /// tick of a ticker comes that lies beyond the deadline.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*, core::time::Duration};
    /// #[derive(Message, Clone)]
    /// struct Answer(&'static str);
    ///
    /// async fn ask(co: Co) -> Result<&'static str> {
    ///     let answer = co.timeout(5.0, co.message::<Answer>()).await;
    ///     Ok(answer.map_or("...", |answer| answer.0))
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let handle = runner.start(ask);
    /// # runner.tick(Duration::from_secs(5));
    /// # assert_eq!(handle.take(), Some("..."));
    /// ```
    #[track_caller]
    pub fn timeout<F: IntoFuture>(
        self,
        seconds: impl Into<f64>,
        future: F,
    ) -> impl Future<Output = Result<F::Output, CoroutineError>> {
        let seconds = seconds.into();
        let site = Location::caller();
        let deadline = Timer::seconds(seconds, Timing::Timeout).at(site);
        let future =
            Limited { future: future.into_future(), nanos: nanos(seconds, site).unwrap_or(0), horizon: None };
        let arms = Both {
            first: Arm::new(future, |output| ControlFlow::<_, ()>::Break(Some(output))),
            rest: Arm::new(deadline, |()| ControlFlow::<_, ()>::Break(None)),
        };
        Together::new(arms, |flow| flow.break_value().flatten().ok_or(CoroutineError::TimedOut))
    }
}

pin_project_lite::pin_project! {
    /// Tells the waits inside a future of the timeout's deadline.
    struct Limited<F> {
        #[pin]
        future: F,
        nanos: u64,
        horizon: Option<u128>,
    }
}

impl<F: Future> Future for Limited<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let outer = enter_timeout(this.horizon, *this.nanos);
        let polled = this.future.poll(cx);
        leave_timeout(outer);
        polled
    }
}
