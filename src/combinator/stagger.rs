use super::join_all;
use crate::{
    coroutine::Co,
    error::Site,
    runtime::{Until, Waiting, or_fail, with_current},
    time::{duration, nanos},
};
use core::panic::Location;

impl Co {
    /// A [`join_all`] whose arms begin `seconds` apart, the first at once. The gaps do not drift, so
    /// several arms can begin in one frame. Zero and negative mean no gap, and NaN fails the coroutine.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*, core::time::Duration};
    /// async fn deal(co: Co) -> Result<Duration> {
    ///     co.stagger(0.1, (0..5).map(|_| co.seconds(1.0))).await;
    ///     Ok(co.elapsed())
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let handle = runner.start(deal);
    /// # (0..14).for_each(|_| runner.tick(Duration::from_millis(100)));
    /// # assert_eq!(handle.take(), Some(Duration::from_millis(1400)));
    /// ```
    #[track_caller]
    pub fn stagger<F: IntoFuture>(
        self,
        seconds: impl Into<f64>,
        arms: impl IntoIterator<Item = F>,
    ) -> impl Future<Output = Vec<F::Output>> {
        let mut futures = Vec::new();
        // Not in a closure, which would hide the caller's line from traces.
        for arm in arms {
            futures.push(arm.into_future());
        }
        stagger(seconds.into(), futures, Location::caller())
    }
}

async fn stagger<F: Future>(gap: f64, arms: Vec<F>, site: Site) -> Vec<F::Output> {
    let Some(gap) = or_fail(nanos(gap, site)) else { return core::future::pending().await };
    let origin = with_current(|current| current.start_time());
    let in_turn = move |(arm, index)| async move {
        let turn = Until::time(duration(origin + u128::from(gap) * index));
        Waiting::at(site, turn.described(|| "its turn in a stagger".into())).await;
        F::into_future(arm).await
    };
    join_all(arms.into_iter().zip(0..).map(in_turn)).await
}
