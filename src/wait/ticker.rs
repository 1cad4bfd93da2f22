use super::Sleep;
use crate::{
    Co,
    co::or_fail,
    error::Site,
    scheduler::{Axis, Purpose, TOLERANCE, Wait, nanos, pace, with_running},
};
use core::{future::poll_fn, panic::Location, task::Poll};

impl Co {
    /// Makes a ticker, whose first tick is one period from now. A period of zero or less ticks once
    /// per frame, and NaN fails the coroutine.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*, core::time::Duration};
    /// #[derive(Component, Default)]
    /// struct Caption(String);
    ///
    /// async fn typewriter(co: Co) -> Result {
    ///     let mut ticker = co.ticker(0.02);
    ///     for letter in "Hello, world".chars() {
    ///         ticker.tick().await;
    ///         co.with(|caption: &mut Caption| caption.0.push(letter))?;
    ///     }
    ///     Ok(())
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let sign = runner.world_mut().spawn((Caption::default(), Coroutines::new(typewriter))).id();
    /// # runner.tick(Duration::from_millis(100));
    /// # assert_eq!(runner.world().get::<Caption>(sign).unwrap().0, "Hello");
    /// ```
    #[track_caller]
    pub fn ticker(self, seconds: impl Into<f64>) -> Ticker {
        let period = seconds.into();
        let is_number = or_fail(nanos(period, Location::caller())).is_some();
        Ticker {
            origin: with_running(|core, task| core.time(task)),
            period: if is_number { period } else { f64::INFINITY },
            ticks: 0,
        }
    }
}

/// Ticks on its coroutine's clock, without drifting or dropping a tick. From [`Co::ticker`].
#[derive(Debug)]
pub struct Ticker {
    origin: u64,
    period: f64,
    ticks: u64,
}

impl Ticker {
    /// Waits for the next tick, and gives how many seconds late it is. A tick that is already due
    /// does not suspend, so several can come in one frame.
    #[track_caller]
    pub fn tick(&mut self) -> impl Future<Output = f32> + Send {
        self.tick_at(Location::caller())
    }

    async fn tick_at(&mut self, site: Site) -> f32 {
        if self.period <= 0.0 {
            Sleep::seconds(0.0, Purpose::Tick, site).await;
            return 0.0;
        }
        // From the origin each time, so that rounding does not add up.
        let offset = self.period * (self.ticks + 1) as f64;
        let due = nanos(offset, site).map_or(u64::MAX, |nanos| nanos.saturating_add(self.origin));
        let now = || with_running(|core, task| core.time(task));
        let mut wait = Wait::default();
        poll_fn(|cx| {
            if wait.has_begun() {
                return wait.poll(cx);
            }
            if due.saturating_sub(now()) <= TOLERANCE && due != u64::MAX {
                return pace(cx, site);
            }
            wait = Wait::begin(cx, site, |core, task| {
                core.after_nanos(task, Axis::Time, due - core.time(task), Purpose::Tick)
            });
            Poll::Pending
        })
        .await;
        self.ticks += 1;
        (now().saturating_sub(due) as f64 * 1e-9) as f32
    }
}
