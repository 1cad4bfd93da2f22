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
pub struct Sleep(Stage);

/// One or the other, since a sleeping coroutine's memory is mostly a few things like this.
enum Stage {
    Frames(u32, Purpose, Site),
    Seconds(f64, Axis, Purpose, Site),
    FixedPass(Site),
    LastPass(Site),
    Begun(Wait),
}

impl Sleep {
    /// Names another line in traces and errors.
    pub(crate) fn at(mut self, other: Site) -> Self {
        match &mut self.0 {
            Stage::Frames(.., site) | Stage::Seconds(.., site) => *site = other,
            Stage::FixedPass(site) | Stage::LastPass(site) => *site = other,
            Stage::Begun(_) => {}
        }
        self
    }

    /// One frame, on behalf of a wait that polls.
    pub(crate) fn next_frame(purpose: Purpose, site: Site) -> Self {
        Self(Stage::Frames(1, purpose, site))
    }

    #[inline]
    pub(crate) fn seconds(seconds: f64, purpose: Purpose, site: Site) -> Self {
        Self(Stage::Seconds(seconds, Axis::Time, purpose, site))
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let stage = &mut self.get_mut().0;
        if let Stage::Begun(wait) = stage
            && wait.try_end()
        {
            return Poll::Ready(());
        }
        if let Stage::Frames(1, Purpose::Frames, site) = *stage
            && let Some(wait) = Wait::try_next_frame(cx, site)
        {
            *stage = Stage::Begun(wait);
            return Poll::Pending;
        }
        stage.poll(cx)
    }
}

impl Stage {
    fn poll(&mut self, cx: &Context<'_>) -> Poll<()> {
        *self = Stage::Begun(match *self {
            Stage::Begun(ref mut wait) => return wait.poll(cx),
            Stage::Frames(0, _, site) => return pace(cx, site),
            Stage::Frames(frames, purpose, site) => {
                Wait::begin(cx, site, |core, task| Ok(core.after_frames(task, frames.into(), purpose)))
            }
            Stage::Seconds(seconds, axis, purpose, site) => Wait::begin(cx, site, |core, task| {
                core.after_nanos(task, axis, nanos(seconds, site)?, purpose)
            }),
            Stage::FixedPass(site) => Wait::begin(cx, site, |core, _| core.next_fixed_pass()),
            Stage::LastPass(site) => Wait::begin(cx, site, |core, _| Ok(core.next_last_pass())),
        });
        Poll::Pending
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
        Sleep(Stage::Frames(frames, Purpose::Frames, Location::caller()))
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
        Sleep(Stage::Seconds(seconds.into(), Axis::RealTime, Purpose::Seconds, Location::caller()))
    }

    /// Waits for the next fixed pass, which ends each fixed step.
    #[track_caller]
    pub fn fixed_update(self) -> Sleep {
        Sleep(Stage::FixedPass(Location::caller()))
    }

    /// Waits for the next last pass, which ends each frame.
    #[track_caller]
    pub fn end_of_frame(self) -> Sleep {
        Sleep(Stage::LastPass(Location::caller()))
    }
}
