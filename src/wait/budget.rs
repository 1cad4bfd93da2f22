use super::Timer;
use crate::{
    coroutine::Co,
    error::Site,
    runtime::{Until, Waiting, with_current},
    time::Axis,
};
use bevy_platform::time::Instant;
use core::{panic::Location, time::Duration};

impl Co {
    /// Makes a budget, to spread long work over frames with this much wall time in each.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*, core::time::Duration};
    /// async fn plant_forest(co: Co) {
    ///     let mut budget = co.budget(Duration::from_millis(2));
    ///     for _ in 0..1000 {
    ///         co.spawn(Name::new("tree"));
    ///         budget.check().await;
    ///     }
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let forest = runner.start(plant_forest);
    /// # while !forest.status().is_over() { runner.tick(Duration::ZERO) }
    /// # assert_eq!(forest.status(), CoroutineStatus::Finished);
    /// ```
    #[track_caller]
    pub fn budget(self, per_frame: Duration) -> Budget {
        Budget { per_frame, slice: Slice::begin() }
    }
}

/// A slice of wall time in each frame. From [`Co::budget`].
#[derive(Debug)]
pub struct Budget {
    per_frame: Duration,
    slice: Slice,
}

#[derive(Debug)]
struct Slice {
    frame: u128,
    began: Instant,
}

impl Slice {
    #[track_caller]
    fn begin() -> Self {
        Self { frame: with_current(|current| current.read(Axis::Frames)), began: Instant::now() }
    }
}

impl Budget {
    /// Waits for the next frame if this frame's slice is spent, and otherwise does not suspend.
    #[track_caller]
    pub fn check(&mut self) -> impl Future<Output = ()> + Send {
        self.check_at(Location::caller())
    }

    async fn check_at(&mut self, site: Site) {
        let now = Slice::begin();
        if now.frame != self.slice.frame {
            self.slice = now;
        }
        if self.slice.began.elapsed() >= self.per_frame {
            Waiting::at(site, Until::next_look().described(|| "the next frame's budget".into())).await;
            self.slice = Slice::begin();
        } else if self.per_frame > Duration::from_secs(1) {
            // Waits that do not suspend are limited, but a short slice ends the pass soon enough by itself.
            Timer::Frames(0).at(site).await;
        }
    }
}
