//! What coroutines are waiting for, as their slots record it.

use super::{
    Core, StepId, Task, TaskId,
    clock::Axis,
    stack::{FrameId, ROOT},
    state::Slot,
    time::Line,
};
use crate::{CoroutineError, error::Site};
use core::task::Waker;
use std::sync::Arc;

/// A wait within its coroutine: 0 is the slot's own, and the rest are in its extras.
pub(crate) type WaitId = u32;

/// On a ticket that only asks for its coroutine to be looked at.
pub(super) const NO_WAIT: WaitId = WaitId::MAX;

/// What a wait is for, in a trace.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Frames,
    Condition,
    Change,
    Budget,
    #[cfg(feature = "asset")]
    Asset,
    Seconds,
    Tick,
    /// The one deadline that does not keep a skip going.
    Timeout,
    Tween,
    EachFrame,
    Message,
    Event,
    Signal,
    Despawn,
    #[cfg(feature = "state")]
    State,
    Background,
}

/// What ends a wait. Deadlines are on the coroutine's own clock.
pub(crate) enum Until {
    Frame {
        deadline: u64,
        purpose: Purpose,
    },
    Time {
        deadline: u64,
        axis: Axis,
        /// The frame in which the wait began, and so cannot end.
        since: u32,
        purpose: Purpose,
    },
    FixedPass(u64),
    LastPass(u64),
    Step {
        deadline: u64,
        id: StepId,
        purpose: Purpose,
    },
    Ended(Arc<Task>),
    Notified {
        purpose: Purpose,
        subject: fn() -> &'static str,
    },
    Over,
}

pub(super) struct Record {
    pub until: Until,
    pub site: Site,
}

pub(super) struct ExtraWait {
    pub record: Record,
    pub frame: FrameId,
    /// Set when a combinator polls the wait with a waker of its own.
    pub waker: Option<Waker>,
}

impl Slot {
    #[inline]
    pub(super) fn record(&self, wait: WaitId) -> Option<&Record> {
        match wait.checked_sub(1) {
            None => self.wait.as_ref(),
            Some(index) => Some(&self.extras.as_ref()?.waits.get(index as usize)?.record),
        }
    }

    #[inline]
    pub(super) fn record_mut(&mut self, wait: WaitId) -> Option<&mut Record> {
        match wait {
            0 => self.wait.as_mut(),
            _ => Some(&mut self.extra_wait(wait)?.record),
        }
    }

    pub(super) fn extra_wait(&mut self, wait: WaitId) -> Option<&mut ExtraWait> {
        let index = wait.checked_sub(1)? as usize;
        self.extras.as_mut()?.waits.get_mut(index)
    }

    /// Every wait, with the body that awaits it.
    pub(super) fn waits(&self) -> impl Iterator<Item = (WaitId, FrameId, &Record)> {
        let extra = self.extras.iter().flat_map(|extras| &extras.waits);
        let extra = extra.map(|(index, wait)| (index as WaitId + 1, wait.frame, &wait.record));
        self.wait.iter().map(|own| (0, ROOT, own)).chain(extra)
    }

    /// Marks the body that awaits this wait, and gives the combinator's waker if one must be called.
    #[inline(always)]
    pub(super) fn rouse(&mut self, wait: WaitId) -> Option<Waker> {
        if wait == 0 {
            self.root_woken = true;
            return None;
        }
        let extra = self.extra_wait(wait)?;
        let (frame, waker) = (extra.frame, extra.waker.clone());
        self.mark_woken(frame);
        waker
    }

    /// Ends a wait, and rouses its body.
    #[inline(always)]
    pub(super) fn fire(&mut self, wait: WaitId) -> Option<Waker> {
        self.record_mut(wait)?.until = Until::Over;
        self.rouse(wait)
    }
}

impl Core {
    #[inline]
    pub fn after_frames(&self, task: TaskId, frames: u64, purpose: Purpose) -> Until {
        let deadline = self.frame(task).saturating_add(frames);
        Until::Frame { deadline, purpose }
    }

    #[inline]
    pub fn after_nanos(
        &self,
        task: TaskId,
        axis: Axis,
        nanos: u64,
        purpose: Purpose,
    ) -> Result<Until, CoroutineError> {
        Ok(Until::Time {
            deadline: self.deadline(task, axis, nanos)?,
            axis,
            since: self.frame(task) as u32,
            purpose,
        })
    }

    #[inline]
    pub(super) fn deadline(&self, task: TaskId, axis: Axis, nanos: u64) -> Result<u64, CoroutineError> {
        if !self.lines.has_time {
            return Err(CoroutineError::NoTime);
        }
        let now = self.slots[task as usize].now(axis, &self.lines);
        Ok(now.saturating_add(nanos))
    }

    pub fn next_fixed_pass(&self) -> Result<Until, CoroutineError> {
        let next = Until::FixedPass(self.lines[Line::FixedPasses].now + 1);
        (self.lines.has_time.then_some(next)).ok_or(CoroutineError::NoTime)
    }

    pub fn next_last_pass(&self) -> Until {
        Until::LastPass(self.lines[Line::LastPasses].now + 1)
    }

    /// Forgets a wait, whether or not it is over.
    #[inline]
    pub(super) fn release(&mut self, task: TaskId, wait: WaitId) {
        match self.take_record(task, wait).map(|record| record.until) {
            None | Some(Until::Over | Until::Ended(_) | Until::Notified { .. }) => {}
            Some(Until::Step { id, .. }) => self.steps.cancel(id),
            Some(_) => self.stale_tickets += 1,
        }
    }

    #[inline]
    pub(super) fn take_record(&mut self, task: TaskId, wait: WaitId) -> Option<Record> {
        let slot = self.slot(task);
        match wait.checked_sub(1) {
            None => slot.wait.take(),
            Some(index) => Some(slot.extras().waits.try_remove(index as usize)?.record),
        }
    }
}
