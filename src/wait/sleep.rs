//! Waits for frames, time and passes.

use crate::{
    Co,
    error::Site,
    scheduler::{Axis, Purpose, Wait, nanos, pace},
};
use core::{
    fmt,
    panic::Location,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

/// A wait for frames, time or a pass. It counts from when it is first awaited.
#[must_use = "a wait does nothing unless it is awaited"]
pub struct Sleep {
    span: Span,
    site: Site,
    wait: Wait,
}

#[derive(Clone, Copy)]
enum Span {
    Frames(u32, Purpose),
    Seconds(f64, Axis, Purpose),
    FixedPass,
    LastPass,
}

impl Sleep {
    #[inline]
    fn new(span: Span, site: Site) -> Self {
        let wait = Wait::default();
        Self { span, site, wait }
    }

    /// Names another line in traces and errors.
    pub(crate) fn at(mut self, site: Site) -> Self {
        self.site = site;
        self
    }

    /// One frame, on behalf of a wait that polls.
    pub(crate) fn next_frame(purpose: Purpose, site: Site) -> Self {
        Self::new(Span::Frames(1, purpose), site)
    }

    #[inline]
    pub(crate) fn seconds(seconds: f64, purpose: Purpose, site: Site) -> Self {
        Self::new(Span::Seconds(seconds, Axis::Time, purpose), site)
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let &mut Self { span, site, ref mut wait } = self.get_mut();
        if let Span::Frames(0, _) = span {
            return pace(cx, site);
        }
        wait.poll(cx, site, |core, task| match span {
            Span::Frames(frames, purpose) => Ok(core.after_frames(task, frames.into(), purpose)),
            Span::Seconds(seconds, axis, purpose) => {
                core.after_nanos(task, axis, nanos(seconds, site)?, purpose)
            }
            Span::FixedPass => core.next_fixed_pass(),
            Span::LastPass => Ok(core.next_last_pass()),
        })
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sleep({})", self.site)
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
        Sleep::new(Span::Frames(frames, Purpose::Frames), Location::caller())
    }

    /// Waits for the first later frame in which the coroutine's clock has moved this far.
    ///
    /// Zero and negative mean the next frame, infinity means never, and NaN fails the coroutine.
    /// What a frame overshoots is not made up for; a [`ticker`](Self::ticker) does that.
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
        Sleep::seconds(seconds.into(), Purpose::Seconds, Location::caller())
    }

    /// [`seconds`](Self::seconds), for a `Duration`.
    #[track_caller]
    pub fn wait(self, duration: Duration) -> Sleep {
        self.seconds(duration.as_secs_f64())
    }

    /// [`seconds`](Self::seconds) of wall time, whatever the coroutine's clock and speed. It goes on
    /// while `Time<Virtual>` is paused, but not while the coroutine is.
    #[track_caller]
    pub fn real_seconds(self, seconds: impl Into<f64>) -> Sleep {
        let span = Span::Seconds(seconds.into(), Axis::RealTime, Purpose::Seconds);
        Sleep::new(span, Location::caller())
    }

    /// Waits for the next fixed pass, which ends each fixed step.
    #[track_caller]
    pub fn fixed_update(self) -> Sleep {
        Sleep::new(Span::FixedPass, Location::caller())
    }

    /// Waits for the next last pass, which ends each frame.
    #[track_caller]
    pub fn end_of_frame(self) -> Sleep {
        Sleep::new(Span::LastPass, Location::caller())
    }
}
