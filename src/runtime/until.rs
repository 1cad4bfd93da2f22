use crate::{
    task::Timing,
    time::{Counter, NEVER},
};
use core::time::Duration;

/// When a [`Wait`](crate::Wait) is to be checked again. Frames and times are on the coroutine's own
/// clock, so they follow its pauses, its speed and a skip.
///
/// It is also the simplest `Wait` itself: `co.wait_for(Until::frames(3))` ends when that has come.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Until {
    pub(crate) when: When,
    pub(crate) describe: fn() -> String,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum When {
    Frames {
        count: u32,
        is_look: bool,
    },
    /// So many seconds.
    After(f64, Timing),
    At(Duration),
    /// The next of the passes that this counts.
    Pass(Counter),
    Woken,
    Step {
        number: u32,
    },
    /// It ends at the reading of the clock that has this low half.
    TimedStep {
        number: u32,
        at: u64,
    },
}

impl Until {
    #[inline]
    fn new(when: When, describe: fn() -> String) -> Self {
        Self { when, describe }
    }

    /// After this many frames, and at least one.
    #[inline]
    pub fn frames(frames: u32) -> Self {
        Self::new(When::Frames { count: frames.max(1), is_look: false }, || "frames".into())
    }

    /// In the next frame, for a wait that looks at something in each. Traces show no count for it.
    #[inline]
    pub fn next_look() -> Self {
        Self::new(When::Frames { count: 1, is_look: true }, || "a condition".into())
    }

    /// As [`Co::seconds`](crate::Co::seconds) would end.
    #[inline]
    pub fn seconds(seconds: f64) -> Self {
        Self::new(When::After(seconds, Timing::Plain), || "time".into())
    }

    /// As [`Co::real_seconds`](crate::Co::real_seconds) would end.
    #[inline]
    pub fn real_seconds(seconds: f64) -> Self {
        Self::new(When::After(seconds, Timing::Real), || "real time".into())
    }

    /// Like [`seconds`](Self::seconds) for a time limit, which does not keep a skip going.
    #[inline]
    pub fn timeout(seconds: f64) -> Self {
        Self::new(When::After(seconds, Timing::Timeout), || "a timeout".into())
    }

    /// When [`WaitContext::now`](crate::WaitContext::now) reaches this. A time that has passed does
    /// not suspend, unless it lies beyond the deadline of a [`timeout`](crate::Co::timeout) around it.
    #[inline]
    pub fn time(time: Duration) -> Self {
        Self::new(When::At(time), || "time".into())
    }

    /// In the next fixed pass.
    #[inline]
    pub fn fixed_update() -> Self {
        Self::new(When::Pass(Counter::FixedPasses), || "the fixed pass".into())
    }

    /// In the next late pass.
    #[cfg(feature = "transform")]
    #[inline]
    pub fn late_update() -> Self {
        Self::new(When::Pass(Counter::LatePasses), || "the late pass".into())
    }

    /// In the next last pass.
    #[inline]
    pub fn end_of_frame() -> Self {
        Self::new(When::Pass(Counter::LastPasses), || "the end of the frame".into())
    }

    /// When the [`waker`](crate::WaitContext::waker) that this check took is woken. It costs nothing
    /// until then, and is the one kind that also works outside a coroutine.
    #[inline]
    pub fn woken() -> Self {
        Self::new(When::Woken, || "a wake".into())
    }

    /// [`woken`](Self::woken) by a step, which ends after `length` from `began` unless that is endless.
    pub(crate) fn step(number: u32, began: u128, length: u64) -> Self {
        let at = (began as u64).wrapping_add(length);
        let when = if length < NEVER { When::TimedStep { number, at } } else { When::Step { number } };
        Self { when, ..Self::woken() }
    }

    /// Sets the words after "waits for" in a trace. They are only made when a trace is asked for, by a
    /// function that captures nothing, so that a wait stays small.
    #[inline]
    pub fn described(self, describe: fn() -> String) -> Self {
        Self { describe, ..self }
    }
}
