//! Waits for frames, time and passes.

use crate::{
    coroutine::Co,
    error::Site,
    runtime::{Until, Wait, WaitContext, Waiting},
    task::Timing,
};
use core::{
    fmt,
    ops::ControlFlow,
    panic::Location,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

/// A wait for frames, time or a pass. It counts from when it is first awaited.
#[must_use = "a wait does nothing unless it is awaited"]
pub struct Sleep(Waiting<Timer>);

#[derive(Clone, Copy)]
pub(crate) enum Timer {
    Frames(u32),
    Seconds(Seconds, Timing),
    FixedPass,
    #[cfg(feature = "transform")]
    LatePass,
    LastPass,
}

/// Packed, since a sleeping coroutine's memory is mostly a few things like this.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub(crate) struct Seconds(f64);

impl Wait for Timer {
    type Output = ();

    #[inline(always)]
    fn check(&mut self, cx: &mut WaitContext) -> ControlFlow<(), Until> {
        if cx.has_waited() {
            return ControlFlow::Break(());
        }
        self.until().map_or(ControlFlow::Break(()), ControlFlow::Continue)
    }
}

impl Timer {
    /// Gives `None` if it does not suspend.
    #[inline(always)]
    fn until(self) -> Option<Until> {
        Some(match self {
            Self::Frames(0) => return None,
            Self::Frames(frames) => Until::frames(frames),
            Self::Seconds(seconds, Timing::Real) => Until::real_seconds(seconds.0),
            Self::Seconds(seconds, Timing::Timeout) => Until::timeout(seconds.0),
            Self::Seconds(seconds, _) => Until::seconds(seconds.0),
            Self::FixedPass => Until::fixed_update(),
            #[cfg(feature = "transform")]
            Self::LatePass => Until::late_update(),
            Self::LastPass => Until::end_of_frame(),
        })
    }

    #[inline]
    pub fn seconds(seconds: f64, timing: Timing) -> Self {
        Self::Seconds(Seconds(seconds), timing)
    }

    #[inline]
    pub fn at(self, site: Site) -> Sleep {
        Sleep(Waiting::at(site, self))
    }

    #[inline]
    #[track_caller]
    fn here(self) -> Sleep {
        self.at(Location::caller())
    }
}

#[cfg(feature = "save")]
impl Sleep {
    pub(crate) fn until(&self) -> Option<Until> {
        self.0.copy_of_wait().until()
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll(cx)
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep").finish_non_exhaustive()
    }
}

impl Co {
    /// Waits for the next frame, also while time is paused. Unity's `yield return null`.
    #[inline]
    #[track_caller]
    pub fn next_frame(self) -> Sleep {
        self.frames(1)
    }

    /// Waits for a number of frames. Zero does not suspend.
    #[inline]
    #[track_caller]
    pub fn frames(self, frames: u32) -> Sleep {
        Timer::Frames(frames).here()
    }

    /// Waits for the first later frame in which the coroutine's clock has moved this far.
    ///
    /// Zero and negative mean the next frame, infinity means never, and NaN fails the coroutine.
    /// What a frame overshoots is not made up for; a [`ticker`](Self::ticker) and
    /// [`no_drift`](crate::Coroutine::no_drift) do that.
    ///
    /// ```
    /// # use {bevy_yield::prelude::*, core::time::Duration};
    /// let mut runner = CoroutineRunner::new();
    /// let nap = runner.start(|co: Co| co.seconds(1.0));
    /// runner.tick(Duration::from_millis(999));
    /// assert_eq!(nap.status(), CoroutineStatus::Running);
    /// runner.tick(Duration::from_millis(1));
    /// assert_eq!(nap.status(), CoroutineStatus::Finished);
    /// ```
    #[inline]
    #[track_caller]
    pub fn seconds(self, seconds: impl Into<f64>) -> Sleep {
        Timer::seconds(seconds.into(), Timing::Plain).here()
    }

    /// [`seconds`](Self::seconds), for a `Duration`.
    #[track_caller]
    pub fn wait(self, duration: Duration) -> Sleep {
        self.seconds(duration.as_secs_f64())
    }

    /// [`seconds`](Self::seconds) of wall time, whatever the coroutine's clock and speed. It goes on
    /// while `Time<Virtual>` is paused, but not while the coroutine is. It counts from this moment, and
    /// not from the start of the frame.
    #[track_caller]
    pub fn real_seconds(self, seconds: impl Into<f64>) -> Sleep {
        Timer::seconds(seconds.into(), Timing::Real).here()
    }

    /// Waits for the next fixed pass, which ends each fixed step.
    #[track_caller]
    pub fn fixed_update(self) -> Sleep {
        Timer::FixedPass.here()
    }

    /// Waits for the next late pass, in `PostUpdate` after animation and before transforms are
    /// propagated. Unity's `LateUpdate`.
    #[cfg(feature = "transform")]
    #[track_caller]
    pub fn late_update(self) -> Sleep {
        Timer::LatePass.here()
    }

    /// Waits for the next last pass, which ends each frame.
    #[track_caller]
    pub fn end_of_frame(self) -> Sleep {
        Timer::LastPass.here()
    }
}
