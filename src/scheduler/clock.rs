//! Each coroutine's own clock. Waits keep their deadlines on it, so pause, speed and skip are
//! changes to the clock and no wait needs to know of them.

use super::time::{Line, Lines};
use crate::{CoroutineError, error::Site};
use core::time::Duration;

/// The time that a coroutine follows. Choose it with [`Coroutine::clock`](crate::Coroutine::clock).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub enum Clock {
    /// Game time, which follows the pause and speed of `Time<Virtual>`.
    #[default]
    Virtual,
    /// Wall time, which goes on while the game is paused. For menus.
    Real,
    /// `Time<Fixed>`. The coroutine counts fixed steps as frames and only resumes in the fixed
    /// pass, so it runs the same at any frame rate.
    Fixed,
}

impl Clock {
    pub(super) const ALL: [Self; 3] = [Self::Virtual, Self::Real, Self::Fixed];

    #[inline]
    pub(super) fn line(self, axis: Axis) -> Line {
        match (axis, self) {
            (Axis::Frames, Self::Fixed) => Line::FixedSteps,
            (Axis::Frames, _) => Line::Frames,
            (Axis::RealTime, Self::Fixed) => Line::RealInSteps,
            (Axis::RealTime, _) | (Axis::Time, Self::Real) => Line::Real,
            (Axis::Time, Self::Virtual) => Line::Virtual,
            (Axis::Time, Self::Fixed) => Line::Fixed,
        }
    }
}

/// A deadline that never comes.
pub(super) const NEVER: u64 = u64::MAX;

/// How near a deadline counts as there, in nanoseconds. It absorbs the rounding of `f32` seconds.
pub(crate) const TOLERANCE: u64 = 1_000;

/// Seconds as nanoseconds: zero if negative, and [`NEVER`] if too many to count.
#[inline]
pub(crate) fn nanos(seconds: f64, site: Site) -> Result<u64, CoroutineError> {
    if seconds.is_nan() {
        return Err(CoroutineError::NotANumber(site));
    }
    Ok((seconds * 1e9 + 0.5) as u64)
}

pub(super) fn saturating_nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(NEVER)
}

/// What a coroutine's clock counts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Axis {
    Frames,
    Time,
    RealTime,
}

/// A straight line from a shared counter to a coroutine's own.
#[derive(Clone, Copy)]
pub(super) struct Dial {
    shared: u64,
    own: u64,
    rate: f64,
}

impl Dial {
    const IDENTITY: Self = Self { shared: 0, own: 0, rate: 1.0 };

    /// The coroutine's reading when the shared counter shows `shared`.
    pub fn own_at(&self, shared: u64) -> u64 {
        let passed = shared.saturating_sub(self.shared);
        let scaled = match self.rate {
            1.0 => passed,
            rate => (passed as f64 * rate).round() as u64,
        };
        self.own.saturating_add(scaled).min(NEVER - 1)
    }

    /// What the shared counter shows when the coroutine's reading reaches `own`.
    pub fn shared_at(&self, own: u64) -> u64 {
        let left = match (own.saturating_sub(self.own), self.rate) {
            _ if own == NEVER => NEVER,
            (0, _) => 0,
            (left, 1.0) => left,
            (left, rate) => (left as f64 / rate).ceil() as u64,
        };
        self.shared.saturating_add(left)
    }
}

/// How a coroutine's clock differs from the shared one. Most coroutines have none.
#[derive(Clone, Copy)]
pub(super) struct Warp {
    dials: [Dial; 3],
    pub speed: f64,
}

impl Default for Warp {
    fn default() -> Self {
        Self { dials: [Dial::IDENTITY; 3], speed: 1.0 }
    }
}

impl Warp {
    pub fn dial(&self, axis: Axis) -> &Dial {
        &self.dials[axis as usize]
    }

    /// From now on the clock runs at `speed`, or stands still. Its readings do not change.
    pub fn set_pace(&mut self, clock: Clock, lines: &Lines, paused: bool, speed: f64) {
        self.speed = speed;
        for (axis, rate) in [(Axis::Frames, 1.0), (Axis::Time, speed), (Axis::RealTime, 1.0)] {
            let shared = lines[clock.line(axis)].now;
            self.dials[axis as usize] =
                Dial { shared, own: self.dial(axis).own_at(shared), rate: if paused { 0.0 } else { rate } };
        }
    }

    /// Puts both times forward.
    pub fn jump(&mut self, nanos: u64) {
        for axis in [Axis::Time, Axis::RealTime] {
            let dial = &mut self.dials[axis as usize];
            dial.own = dial.own.saturating_add(nanos).min(NEVER - 1);
        }
    }
}
