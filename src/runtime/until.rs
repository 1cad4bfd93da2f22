use crate::{task::Ends, time::NEVER};
use core::time::Duration;

/// When a [`Wait`](crate::Wait) is to be checked again. Frames and times are on the coroutine's own
/// clock, so they follow its pauses, its speed and a skip.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Until {
    pub(super) ends: Ends,
    /// A count of frames, the bits of a number of seconds, or the low half of a reading of the clock.
    pub(super) amount: u64,
    /// The high half of that reading, or the number of a step.
    pub(super) detail: u64,
    pub(super) describe: fn() -> String,
}

impl Until {
    #[inline]
    fn new(ends: Ends, amount: u128, describe: fn() -> String) -> Self {
        Self { ends, amount: amount as u64, detail: (amount >> 64) as u64, describe }
    }

    /// After this many frames, and at least one.
    #[inline]
    pub fn frames(frames: u32) -> Self {
        Self::new(Ends::Frame, frames.max(1).into(), || "frames".into())
    }

    /// In the next frame, for a wait that looks at something in each. Traces show no count for it.
    #[inline]
    pub fn next_look() -> Self {
        Self::new(Ends::Poll, 1, || "a condition".into())
    }

    /// As [`Co::seconds`](crate::Co::seconds) would end.
    #[inline]
    pub fn seconds(seconds: f64) -> Self {
        Self::new(Ends::Time, seconds.to_bits().into(), || "time".into())
    }

    /// As [`Co::real_seconds`](crate::Co::real_seconds) would end.
    #[inline]
    pub fn real_seconds(seconds: f64) -> Self {
        Self::new(Ends::RealTime, seconds.to_bits().into(), || "real time".into())
    }

    /// Like [`seconds`](Self::seconds) for a time limit, which does not keep a skip going.
    #[inline]
    pub fn timeout(seconds: f64) -> Self {
        Self::new(Ends::Timeout, seconds.to_bits().into(), || "a timeout".into())
    }

    /// When [`WaitContext::now`](crate::WaitContext::now) reaches this. A time that has passed does
    /// not suspend, unless it lies beyond the deadline of a [`timeout`](crate::Co::timeout) around it.
    #[inline]
    pub fn time(time: Duration) -> Self {
        Self::new(Ends::ExactTime, time.as_nanos(), || "time".into())
    }

    /// In the next fixed pass.
    #[inline]
    pub fn fixed_update() -> Self {
        Self::new(Ends::FixedPass, 0, || "the fixed pass".into())
    }

    /// In the next late pass.
    #[cfg(feature = "transform")]
    #[inline]
    pub fn late_update() -> Self {
        Self::new(Ends::LatePass, 0, || "the late pass".into())
    }

    /// In the next last pass.
    #[inline]
    pub fn end_of_frame() -> Self {
        Self::new(Ends::LastPass, 0, || "the end of the frame".into())
    }

    /// When the [`waker`](crate::WaitContext::waker) that this check took is woken. It costs nothing
    /// until then, and is the one kind that also works outside a coroutine.
    #[inline]
    pub fn woken() -> Self {
        Self::new(Ends::Wake, 0, || "a wake".into())
    }

    /// [`woken`](Self::woken) by a step, which ends after `length` from `began` unless that is endless.
    pub(crate) fn step(number: u32, began: u128, length: u64) -> Self {
        let ends = if length < NEVER { Ends::TimedStep } else { Ends::Step };
        Self { ends, amount: (began as u64).wrapping_add(length), detail: number.into(), ..Self::woken() }
    }

    /// Sets the words after "waits for" in a trace. They are only made when a trace is asked for, by a
    /// function that captures nothing, so that a wait stays small.
    #[inline]
    pub fn described(self, describe: fn() -> String) -> Self {
        Self { describe, ..self }
    }
}
