//! The counters that all coroutines of an app share, and how they follow Bevy's clocks.

use super::Axis;
use crate::coroutine::Clock;
use bevy_ecs::world::World;
use bevy_platform::time::Instant;
use bevy_time::{Real, Time, TimeUpdateStrategy, Virtual};
use core::{mem, time::Duration};

/// One run of a system that resumes what is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pass {
    Fixed,
    Main,
    #[cfg_attr(not(feature = "transform"), expect(dead_code, reason = "only that feature runs it"))]
    Late,
    Last,
    Manual,
}

impl Pass {
    /// The pass that serves a clock's frames and times.
    #[inline]
    pub fn of(clock: Clock) -> Self {
        match clock {
            Clock::Virtual | Clock::Real => Self::Main,
            Clock::Fixed => Self::Fixed,
            Clock::Manual => Self::Manual,
        }
    }
}

/// A number that only grows. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Counter {
    Frames,
    Virtual,
    Real,
    FixedSteps,
    Fixed,
    /// The same readings as `Real`, for waits that the fixed pass ends.
    RealInSteps,
    FixedPasses,
    LatePasses,
    LastPasses,
    ManualSteps,
    Manual,
}

impl Counter {
    pub const ALL: [Self; 11] = [
        Self::Frames,
        Self::Virtual,
        Self::Real,
        Self::FixedSteps,
        Self::Fixed,
        Self::RealInSteps,
        Self::FixedPasses,
        Self::LatePasses,
        Self::LastPasses,
        Self::ManualSteps,
        Self::Manual,
    ];
    pub const COUNT: usize = Self::ALL.len();

    /// The counters whose deadlines a pass serves.
    pub fn served_by(pass: Pass) -> &'static [Self] {
        match pass {
            Pass::Main => &[Self::Frames, Self::Virtual, Self::Real],
            Pass::Fixed => &[Self::FixedSteps, Self::Fixed, Self::RealInSteps, Self::FixedPasses],
            Pass::Late => &[Self::LatePasses],
            Pass::Last => &[Self::LastPasses],
            Pass::Manual => &[Self::ManualSteps, Self::Manual],
        }
    }

    /// The counter of a kind of pass. That of the main pass is the frame count.
    pub fn of_passes(pass: Pass) -> Self {
        match pass {
            Pass::Main => Self::Frames,
            Pass::Fixed => Self::FixedPasses,
            Pass::Late => Self::LatePasses,
            Pass::Last => Self::LastPasses,
            Pass::Manual => Self::ManualSteps,
        }
    }

    /// Whether it grows by one at a time.
    #[inline]
    pub fn counts_by_one(self) -> bool {
        !matches!(self, Self::Virtual | Self::Real | Self::Fixed | Self::RealInSteps | Self::Manual)
    }
}

/// The readings of all counters at one moment.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counters {
    readings: [u64; Counter::COUNT],
    /// By clock, the seconds that Bevy gave as its delta.
    deltas: [f64; 4],
    millis: [u32; 4],
    pub has_time: bool,
    /// When `Real` had its reading, unless time is moved by hand.
    pub real_instant: Option<Instant>,
}

impl Counters {
    pub fn new() -> Self {
        let mut counters = Self::default();
        // Two years, so that a clock which is restored in a new app can have begun before that app.
        counters.add(Counter::Manual, 1 << 56);
        counters
    }

    #[inline]
    pub fn get(&self, counter: Counter) -> u64 {
        self.readings[counter as usize]
    }

    pub fn add(&mut self, counter: Counter, amount: u64) {
        self.readings[counter as usize] = self.get(counter).saturating_add(amount);
        self.millis = Clock::ALL.map(|clock| (self.get(Axis::Time.counter(clock)) / 1_000_000) as u32);
    }

    /// The time of a clock in milliseconds, which wraps after 49 days. Traces tell by it how long a wait
    /// has lasted.
    #[inline]
    pub fn millis(&self, clock: Clock) -> u32 {
        self.millis[clock as usize]
    }

    #[inline]
    pub fn delta_secs(&self, clock: Clock) -> f64 {
        self.deltas[clock as usize]
    }

    /// Every step counts for its length, whatever has become of the resource's total.
    pub fn follow_step<T: Default + Send + Sync + 'static>(&mut self, world: &World, clock: Clock) {
        if let Some(time) = world.get_resource::<Time<T>>() {
            self.add(Axis::Time.counter(clock), saturating_nanos(time.delta()));
            self.deltas[clock as usize] = time.delta_secs_f64();
        }
    }
}

/// Follows Bevy's frame clocks by their growth, so that replacing one never turns a counter back.
#[derive(Clone, Default)]
pub(crate) struct TimeReader {
    last_read: [Duration; 2],
    /// Whether Bevy has moved its clocks in this frame, and they have been read since.
    pub is_current: bool,
}

impl TimeReader {
    /// `has_just_moved` says that the clocks' last step has not been counted.
    pub fn read(&mut self, world: &World, counters: &mut Counters, has_just_moved: bool) {
        let virt = world.get_resource::<Time<Virtual>>();
        let real = world.get_resource::<Time<Real>>();
        let times = match (virt, real, world.get_resource::<Time>()) {
            (Some(virt), Some(real), _) => [virt.as_generic(), real.as_generic()],
            // An app without `TimePlugin` may advance a plain `Time` by hand.
            (.., Some(time)) => [*time; 2],
            _ => return,
        };
        let before = counters.get(Counter::Real);
        for (index, (counter, time)) in [Counter::Virtual, Counter::Real].into_iter().zip(times).enumerate() {
            let last_read = mem::replace(&mut self.last_read[index], time.elapsed());
            let rewound = if has_just_moved { time.delta() } else { Duration::ZERO };
            counters.add(counter, saturating_nanos(time.elapsed().checked_sub(last_read).unwrap_or(rewound)));
            counters.deltas[index] = time.delta_secs_f64();
        }
        counters.readings[Counter::RealInSteps as usize] = counters.get(Counter::Real);
        counters.has_time = true;
        let is_automatic = matches!(world.get_resource(), Some(TimeUpdateStrategy::Automatic));
        counters.real_instant = real.filter(|_| is_automatic).and_then(Time::<Real>::last_update);
        self.is_current |= has_just_moved || (real.is_some() && counters.get(Counter::Real) != before);
    }
}

fn saturating_nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
