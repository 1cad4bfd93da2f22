use super::arm::{Arm, Both, Together};
use crate::{Co, CoroutineError, Sleep, scheduler::Purpose};
use core::{ops::ControlFlow, panic::Location};

impl Co {
    /// Waits for a future or handle, but no longer than `seconds` on this coroutine's clock.
    ///
    /// If the deadline comes first, the future is dropped and the error is
    /// [`TimedOut`](CoroutineError::TimedOut). If both come in one pass, the future wins.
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
        let deadline = Sleep::seconds(seconds.into(), Purpose::Timeout, Location::caller());
        let arms = Both {
            first: Arm::new(future.into_future(), |output| ControlFlow::<_, ()>::Break(Some(output))),
            rest: Arm::new(deadline, |()| ControlFlow::<_, ()>::Break(None)),
        };
        Together::new(arms, |flow| flow.break_value().flatten().ok_or(CoroutineError::TimedOut))
    }
}
