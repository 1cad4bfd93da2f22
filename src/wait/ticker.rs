use crate::{
    coroutine::Co,
    error::Site,
    runtime::{Until, Wait, WaitContext, Waiting, or_fail, with_current},
    time::{duration, nanos},
};
use core::{ops::ControlFlow, panic::Location, time::Duration};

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
            origin: duration(with_current(|current| current.start_time())),
            period: if is_number { period } else { f64::INFINITY },
            ticks: 0,
        }
    }
}

/// Ticks on its coroutine's clock, without drifting or dropping a tick. From [`Co::ticker`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "save", derive(bevy_reflect::Reflect))]
pub struct Ticker {
    origin: Duration,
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

    pub(crate) fn tick_at(&mut self, site: Site) -> impl Future<Output = f32> + Send {
        Waiting::at(site, Tick(self))
    }
}

struct Tick<'a>(&'a mut Ticker);

impl Wait for Tick<'_> {
    type Output = f32;

    fn check(&mut self, cx: &mut WaitContext) -> ControlFlow<f32, Until> {
        let Ticker { origin, period, ticks } = self.0;
        // From the origin each time, so that rounding does not add up.
        let offset = Duration::try_from_secs_f64(*period * (*ticks + 1) as f64);
        let due = origin.saturating_add(offset.unwrap_or(Duration::MAX));
        if !cx.has_waited() {
            let until = if *period > 0.0 { Until::time(due) } else { Until::seconds(0.0) };
            return ControlFlow::Continue(until.described(|| "a tick".into()));
        }
        *ticks += 1;
        ControlFlow::Break(if *period > 0.0 { cx.now().saturating_sub(due).as_secs_f32() } else { 0.0 })
    }
}
