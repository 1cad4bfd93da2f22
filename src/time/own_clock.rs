//! Each coroutine's own clock. Deadlines are readings of it, so a pause, a speed and a skip only
//! change the clock, and no wait needs to know of them.

use super::{Counter, Counters};
use crate::{
    coroutine::Clock,
    error::{CoroutineError, Site},
};
use core::time::Duration;

/// So long a wait, about 146 years in nanoseconds, never ends.
pub(crate) const NEVER: u64 = 1 << 62;

/// How near a deadline counts as there, in nanoseconds. It absorbs the rounding of `f32` seconds.
pub(crate) const TOLERANCE: u64 = 1_000;

/// At this speed a quarter of a second ends any wait, so a higher one would change nothing.
const TOP_SPEED: f64 = (1_u64 << 34) as f64;

/// Seconds as nanoseconds, from zero to [`NEVER`].
#[inline]
pub(crate) fn nanos(seconds: f64, site: Site) -> Result<u64, CoroutineError> {
    if seconds.is_nan() {
        return Err(CoroutineError::NotANumber(site));
    }
    Ok(((seconds * 1e9 + 0.5) as u64).min(NEVER))
}

pub(crate) fn duration(nanos: u128) -> Duration {
    Duration::from_nanos_u128(nanos.min(Duration::MAX.as_nanos()))
}

/// What a coroutine's clock counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Axis {
    Frames,
    Time,
    RealTime,
}

impl Axis {
    /// The shared counter that this axis of a clock follows.
    #[inline]
    pub fn counter(self, clock: Clock) -> Counter {
        use Counter::*;
        // A table, since every wait looks here. The rows are in the order of `Clock`.
        const BY_CLOCK: [[Counter; 3]; 4] = [
            [Frames, Virtual, Real],
            [Frames, Real, Real],
            [FixedSteps, Fixed, RealInSteps],
            [ManualSteps, Manual, Manual],
        ];
        BY_CLOCK[clock as usize][self as usize]
    }
}

/// A straight line from a shared counter to a coroutine's own reading.
#[derive(Clone, Copy)]
struct Line {
    shared: u64,
    own: u128,
    rate: f64,
}

impl Line {
    #[inline]
    fn own_at(&self, shared: u64) -> u128 {
        let passed = shared.saturating_sub(self.shared);
        let scaled = passed as f64 * self.rate + 0.5;
        self.own
            + match self.rate {
                1.0 => passed.into(),
                // Converting to 128 bits is a slow call.
                _ if scaled < NEVER as f64 => (scaled as u64).into(),
                _ => scaled as u128,
            }
    }
}

/// How a coroutine's clock differs from the shared counters, once it has been paused, scaled or skipped.
#[derive(Clone, Copy)]
pub(crate) struct OwnClock {
    lines: [Line; 3],
    speed: f64,
}

impl Default for OwnClock {
    fn default() -> Self {
        Self { lines: [Line { shared: 0, own: 0, rate: 1.0 }; 3], speed: 1.0 }
    }
}

impl OwnClock {
    /// From now on the clock runs at `speed`, or stands still. Its readings do not change.
    pub fn set_rate(&mut self, clock: Clock, counters: &Counters, is_paused: bool, speed: f64) {
        self.speed = speed.min(TOP_SPEED);
        for (axis, rate) in [(Axis::Frames, 1.0), (Axis::Time, self.speed), (Axis::RealTime, 1.0)] {
            let line = &mut self.lines[axis as usize];
            let shared = counters.get(axis.counter(clock));
            *line = Line { shared, own: line.own_at(shared), rate: if is_paused { 0.0 } else { rate } };
        }
    }

    /// Has the time read the same as its shared counter at this moment.
    pub fn align(&mut self, clock: Clock, counters: &Counters) {
        let line = &mut self.lines[Axis::Time as usize];
        line.shared = counters.get(Axis::Time.counter(clock));
        line.own = line.shared.into();
    }

    /// Puts both times forward.
    pub fn jump(&mut self, nanos: u64) {
        for axis in [Axis::Time, Axis::RealTime] {
            self.lines[axis as usize].own += u128::from(nanos);
        }
    }
}

#[cfg(feature = "save")]
impl OwnClock {
    /// Has the clock show these readings, by [`Axis`], at this moment.
    pub fn set(&mut self, clock: Clock, counters: &Counters, readings: [u64; 3]) {
        for axis in [Axis::Frames, Axis::Time, Axis::RealTime] {
            let line = &mut self.lines[axis as usize];
            line.shared = counters.get(axis.counter(clock));
            line.own = readings[axis as usize].into();
        }
    }

    /// The speed of a clock that is running and scaled, and for how long it has had that. Its time is
    /// rounded from that moment, so a copy needs both to stay equal to the nanosecond.
    pub fn scaling(&self, shared: u64) -> Option<(f64, u64)> {
        let line = self.lines[Axis::Time as usize];
        (line.rate != 0.0 && line.rate != 1.0).then(|| (line.rate, shared.saturating_sub(line.shared)))
    }

    /// Takes over another's [`scaling`](Self::scaling), right after [`set`](Self::set).
    pub fn set_scaling(&mut self, (speed, since): (f64, u64)) {
        self.speed = speed.min(TOP_SPEED);
        let line = &mut self.lines[Axis::Time as usize];
        let from_zero = Line { shared: line.shared.saturating_sub(since), own: 0, rate: self.speed };
        *line = Line { own: line.own.saturating_sub(from_zero.own_at(line.shared)), ..from_zero };
    }
}

/// A coroutine's clock at one moment.
#[derive(Clone, Copy)]
pub(crate) struct ClockView<'a> {
    pub clock: Clock,
    pub own: Option<&'a OwnClock>,
    pub counters: &'a Counters,
}

impl ClockView<'_> {
    #[inline]
    pub fn shared(self, axis: Axis) -> u64 {
        self.counters.get(axis.counter(self.clock))
    }

    #[inline]
    pub fn read(self, axis: Axis) -> u128 {
        let shared = self.shared(axis);
        self.own.map_or(shared.into(), |own| own.lines[axis as usize].own_at(shared))
    }

    #[inline]
    pub fn speed(self) -> f64 {
        self.own.map_or(1.0, |own| own.speed)
    }

    /// How far off a deadline is. Deadlines keep only the low half of a reading, so that a sleeper is
    /// small. None is set further ahead than [`NEVER`], so one that seems to be has passed.
    #[inline]
    pub fn left(self, axis: Axis, deadline: u64) -> u64 {
        let left = deadline.wrapping_sub(self.read(axis) as u64);
        if left > NEVER { 0 } else { left }
    }

    /// What the shared counter will show once the clock has moved this far, if it ever does.
    #[inline]
    pub fn shared_after(self, axis: Axis, amount: u64) -> Option<u64> {
        let shared_amount = match self.own.map_or(1.0, |own| own.lines[axis as usize].rate) {
            1.0 => amount,
            _ if amount == 0 => 0,
            rate => (amount as f64 / rate).ceil() as u64,
        };
        (shared_amount < NEVER).then(|| self.shared(axis).saturating_add(shared_amount))
    }
}
