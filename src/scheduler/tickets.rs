//! From a wait's deadline to a ticket in a queue, and back.

use super::{
    Core, Pass, TOLERANCE, TaskId, Until,
    clock::{Axis, NEVER},
    pass::WARM_BATCH,
    queue::Ticket,
    state::{Slot, TaskKey},
    time::{Line, Lines},
    waits::{NO_WAIT, Record, WaitId},
};
use core::task::Waker;

impl Slot {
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
}

impl Core {
    /// Queues a ticket for a wait that a shared counter ends.
    #[inline(always)]
    pub(super) fn issue_ticket(slot: &Slot, lines: &mut Lines, task: TaskId, wait: WaitId, until: &Until) {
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
    #[inline]
    pub(super) fn sweep_tickets(&mut self) {
        const SLACK: usize = 1024;
        // A rebuild visits every slot, so it also waits until it can drop about that many tickets.
        if self.stale_tickets <= SLACK.max(self.slots.capacity() / 2) {
            return;
        }
        let tickets = self.lines.tickets();
        if self.stale_tickets.min(tickets) > (tickets + self.slots.capacity()) / 2 {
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
            if (index - first).is_multiple_of(WARM_BATCH) {
                self.warm_slots(&due[index..]);
            }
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
}
