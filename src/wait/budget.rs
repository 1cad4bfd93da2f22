use crate::{
    coroutine::Co,
    error::Site,
    runtime::{Until, Wait, WaitContext, Waiting, with_current},
    time::Axis,
};
use bevy_platform::time::Instant;
use core::{ops::ControlFlow, panic::Location, time::Duration};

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
        Self {
            frame: with_current(|current| current.clock(|clock| clock.read(Axis::Frames))),
            began: Instant::now(),
        }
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
        let is_spent = self.slice.began.elapsed() >= self.per_frame;
        // Waits that do not suspend are limited, but a short slice ends the pass soon enough by itself.
        if is_spent || self.per_frame > Duration::from_secs(1) {
            Waiting::at(site, NextSlice { is_spent }).await;
        }
        if is_spent {
            self.slice = Slice::begin();
        }
    }
}

struct NextSlice {
    is_spent: bool,
}

impl Wait for NextSlice {
    type Output = ();

    fn check(&mut self, cx: &mut WaitContext) -> ControlFlow<(), Until> {
        match self.is_spent && !cx.has_waited() {
            true => ControlFlow::Continue(Until::next_look().described(|| "the next frame's budget".into())),
            false => ControlFlow::Break(()),
        }
    }
}
