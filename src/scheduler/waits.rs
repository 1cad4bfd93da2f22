//! What coroutines are waiting for, and the one type that every built-in wait is made from.

use super::{
    Core, Mail, Pass, StepId, TOLERANCE, Task, TaskId,
    clock::{Axis, NEVER},
    express,
    queue::Ticket,
    session::outside_coroutine,
    stack::{FrameId, ROOT},
    state::{Running, Slot, TaskKey},
    time::{Line, Lines},
    try_session,
};
use crate::{CoroutineError, error::Site};
use core::{
    mem,
    num::NonZeroU64,
    task::{Context, Poll, Waker},
};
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

    fn extra_wait(&mut self, wait: WaitId) -> Option<&mut ExtraWait> {
        let index = wait.checked_sub(1)? as usize;
        self.extras.as_mut()?.waits.get_mut(index)
    }

    /// Every wait, with the body that awaits it.
    pub(super) fn waits(&self) -> impl Iterator<Item = (WaitId, FrameId, &Record)> {
        let extra = self.extras.iter().flat_map(|extras| &extras.waits);
        let extra = extra.map(|(index, wait)| (index as WaitId + 1, wait.frame, &wait.record));
        self.wait.iter().map(|own| (0, ROOT, own)).chain(extra)
    }

    /// The shared counter that a wait ends on, and at which reading.
    #[inline(always)]
    fn due(&self, until: &Until, lines: &Lines) -> Option<(Line, u64)> {
        let frames = self.clock.line(Axis::Frames);
        match *until {
            Until::Frame { deadline, .. } => Some((frames, self.shared_at(Axis::Frames, deadline))),
            Until::Time { deadline, axis, since, .. } if deadline != NEVER => {
                let line = self.clock.line(axis);
                let due = self.shared_at(axis, deadline.saturating_sub(TOLERANCE));
                if due <= lines[line].now && since == self.now(Axis::Frames, lines) as u32 {
                    Some((frames, lines[frames].now + 1))
                } else {
                    Some((line, due))
                }
            }
            Until::FixedPass(count) => Some((Line::FixedPasses, count)),
            Until::LastPass(count) => Some((Line::LastPasses, count)),
            _ => None,
        }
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

    /// Queues a ticket for a wait that a shared counter ends.
    #[inline(always)]
    fn issue_ticket(slot: &Slot, lines: &mut Lines, task: TaskId, wait: WaitId, until: &Until) {
        if !slot.paused
            && let Some((line, due)) = slot.due(until, lines)
            && due != NEVER
        {
            lines[line].queue.push(due, task, wait);
        }
    }

    /// Issues fresh tickets for all of a coroutine's waits, after its clock has changed.
    pub(super) fn reissue_tickets(&mut self, task: TaskId) {
        let slot = &self.slots[task as usize];
        for (wait, _, record) in slot.waits() {
            Self::issue_ticket(slot, &mut self.lines, task, wait, &record.until);
            self.stale_tickets += 1;
        }
    }

    /// Rebuilds the queues once about half of their tickets are stale.
    pub(super) fn sweep_tickets(&mut self) {
        const SLACK: usize = 1024;
        if self.stale_tickets > SLACK
            && self.stale_tickets > (self.lines.tickets() + self.slots.capacity()) / 2
        {
            self.lines.drop_tickets();
            let ids: Vec<_> = self.slots.iter().map(|(id, _)| id as TaskId).collect();
            for id in ids {
                self.reissue_tickets(id);
            }
            self.stale_tickets = 0;
        }
    }

    /// Adds the tickets of the waits that are due in this pass. Stale ones stay out, since a place
    /// in a round can decide who resumes first.
    pub(super) fn collect_due(&mut self, pass: Pass, due: &mut Vec<Ticket>) {
        let first = due.len();
        self.lines.take_due(pass, |task, wait| due.push(Ticket { order: 0, task, wait }));
        let mut kept = first;
        for index in first..due.len() {
            let Ticket { task, wait, .. } = due[index];
            if let Some(slot) = self.slots.get(task as usize)
                && Self::is_due(slot, &mut self.lines, task, wait, pass)
            {
                due[kept] = Ticket { order: slot.order, task, wait };
                kept += 1;
            }
        }
        due.truncate(kept);
    }

    #[inline(always)]
    fn is_due(slot: &Slot, lines: &mut Lines, task: TaskId, wait: WaitId, pass: Pass) -> bool {
        let Some(Record { until, .. }) = slot.record(wait).filter(|_| !slot.paused) else {
            return false;
        };
        let Some((line, due)) = slot.due(until, lines) else {
            return false;
        };
        if due > lines[line].now
            && matches!(until, Until::Time { .. })
            && line == slot.clock.line(Axis::Frames)
        {
            // The time came within the frame in which the wait began.
            lines[line].queue.push(due, task, wait);
        }
        due <= lines[line].now && line.pass() == pass
    }

    /// Ends the ticket's wait, unless it has been paused or dropped since the round began.
    #[inline(always)]
    pub(super) fn redeem(&mut self, key: TaskKey, wait: WaitId, pass: Pass) -> Option<Waker> {
        let slot = self.slots.get_mut(key.id as usize).filter(|slot| slot.order == key.order)?;
        if wait == NO_WAIT {
            slot.queued = false;
        } else if Self::is_due(slot, &mut self.lines, key.id, wait, pass) {
            return slot.fire(wait);
        }
        None
    }

    #[inline(always)]
    fn register(&mut self, by: Running, waker: &Waker, until: Until, site: Site) -> WaitKey {
        let slot = &mut self.slots[by.task as usize];
        let order = NonZeroU64::new(slot.order).unwrap_or(NonZeroU64::MIN);
        let is_own_slot = by.frame == ROOT && by.is_own(waker) && slot.wait.is_none();
        let wait = if is_own_slot { 0 } else { slot.extras().waits.vacant_key() as WaitId + 1 };
        Self::issue_ticket(slot, &mut self.lines, by.task, wait, &until);
        if let Until::Step { id, .. } = until {
            self.steps.set_wait(id, wait);
        }
        if is_own_slot {
            // There is nothing to drop, and saying so lets the record be written in place.
            mem::forget(slot.wait.replace(Record { until, site }));
        } else {
            let waker = (!by.is_own(waker)).then(|| waker.clone());
            slot.extras().waits.insert(ExtraWait { record: Record { until, site }, frame: by.frame, waker });
        }
        WaitKey { order, task: by.task, wait }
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
    fn take_record(&mut self, task: TaskId, wait: WaitId) -> Option<Record> {
        let slot = self.slot(task);
        match wait.checked_sub(1) {
            None => slot.wait.take(),
            Some(index) => Some(slot.extras().waits.try_remove(index as usize)?.record),
        }
    }

    /// Follows a wait that is polled again, since it may have moved to another body or waker.
    fn repoll(&mut self, key: &mut WaitKey, by: Running, waker: &Waker) {
        let is_own_waker = by.is_own(waker);
        if let Some(extra) = self.slot(key.task).extra_wait(key.wait) {
            extra.frame = by.frame;
            extra.waker = (!is_own_waker).then(|| waker.clone());
        } else if (by.frame != ROOT || !is_own_waker)
            && let Some(record) = self.take_record(key.task, key.wait)
        {
            self.stale_tickets += 1;
            *key = self.register(by, waker, record.until, record.site);
        }
    }
}

#[derive(Clone, Copy)]
struct WaitKey {
    order: NonZeroU64,
    task: TaskId,
    wait: WaitId,
}

impl WaitKey {
    #[inline]
    fn task(self) -> TaskKey {
        TaskKey { order: self.order.get(), id: self.task }
    }
}

/// A future's registration with the scheduler. Dropping it cancels the wait.
#[derive(Default)]
pub(crate) struct Wait(Option<WaitKey>);

impl Wait {
    /// Whether the future has suspended, and has not been released since.
    #[inline]
    pub fn has_begun(&self) -> bool {
        self.0.is_some()
    }

    /// Whether it was this coroutine that began the wait.
    pub fn is_of(&self, core: &Core, task: TaskId) -> bool {
        self.0.is_some_and(|key| key.task() == core.key(task))
    }

    /// Begins to wait for what `until` gives. Its error fails the coroutine.
    #[inline(always)]
    pub fn begin(
        cx: &Context<'_>,
        site: Site,
        until: impl FnOnce(&mut Core, TaskId) -> Result<Until, CoroutineError>,
    ) -> Self {
        Self(with_polled(|core, by| match until(core, by.task) {
            Ok(until) => Some(core.register(by, cx.waker(), until, site)),
            Err(error) => {
                core.fail(by.task, by.frame, error.into());
                None
            }
        }))
    }

    /// Begins to wait for the next frame, if the express lane can take that.
    #[inline(always)]
    pub fn try_next_frame(cx: &Context<'_>, site: Site) -> Option<Self> {
        let TaskKey { order, id } = express::await_next_frame(cx.waker(), site)?;
        Some(Self(Some(WaitKey { order: NonZeroU64::new(order)?, task: id, wait: 0 })))
    }

    /// [`poll`](Self::poll), as far as the express lane knows.
    #[inline(always)]
    pub fn try_end(&mut self) -> bool {
        self.0.take_if(|key| key.wait == 0 && express::take_over(key.order.get())).is_some()
    }

    /// Whether a wait that has begun is over. It is only ever ended by the scheduler, so an early
    /// poll changes nothing.
    #[inline(always)]
    pub fn poll(&mut self, cx: &Context<'_>) -> Poll<()> {
        let Some(key) = &mut self.0 else {
            return Poll::Pending;
        };
        let is_over = with_polled(|core, by| {
            let slot = core.live(key.task()).filter(|_| key.task == by.task);
            match slot.and_then(|slot| slot.record(key.wait)).map(|record| &record.until) {
                Some(Until::Over) => {
                    // `Over` holds nothing.
                    mem::forget(core.take_record(key.task, key.wait));
                    return true;
                }
                Some(_) => core.repoll(key, by, cx.waker()),
                None => core.fail(by.task, by.frame, CoroutineError::Moved.into()),
            }
            false
        });
        if !is_over {
            return Poll::Pending;
        }
        self.0 = None;
        Poll::Ready(())
    }

    /// Shows the wait in traces, and gives the means to have it polled again.
    /// Unlike [`poll`](Self::poll), this also works outside a coroutine.
    pub fn listen(&mut self, cx: &Context<'_>, site: Site, what: impl FnOnce() -> Until) -> Waiter {
        let inside = try_session(|session| {
            let mut core = session.core();
            let by = core.running?;
            match &mut self.0 {
                Some(key) if key.task() == core.key(by.task) => core.repoll(key, by, cx.waker()),
                old => {
                    if let Some(key) = old.filter(|key| core.live(key.task()).is_some()) {
                        core.release(key.task, key.wait);
                    }
                    let until = what();
                    *old = Some(core.register(by, cx.waker(), until, site));
                }
            }
            Some(Waiter::Wait(core.task(by.task).clone(), self.0?.wait))
        });
        (inside.flatten()).unwrap_or_else(|| Waiter::Waker(cx.waker().clone()))
    }

    #[inline]
    pub fn release(&mut self) {
        if let Some(key) = self.0.take() {
            release(key);
        }
    }
}

#[inline(always)]
fn with_polled<R>(f: impl FnOnce(&mut Core, Running) -> R) -> R {
    let result = try_session(|session| {
        let mut core = session.core();
        let by = core.running?;
        Some(f(&mut core, by))
    });
    result.flatten().unwrap_or_else(|| outside_coroutine())
}

fn release(key: WaitKey) {
    try_session(|session| {
        let mut core = session.try_core()?;
        core.live(key.task())?;
        core.release(key.task, key.wait);
        Some(())
    });
}

impl Drop for Wait {
    #[inline]
    fn drop(&mut self) {
        self.release();
    }
}

/// Who to tell when something has happened.
pub(crate) enum Waiter {
    /// Resumes in the same pass, even if it is told during its own poll.
    Wait(Arc<Task>, WaitId),
    Waker(Waker),
}

impl Waiter {
    pub fn notify(self) {
        match self {
            Self::Wait(task, wait) => task.post(|task| Mail::Notify(task, wait)),
            Self::Waker(waker) => waker.wake(),
        }
    }
}
