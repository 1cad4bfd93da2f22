//! The tickets that say which coroutine is due when, and the queues that they wait in.

use crate::{
    age::Age,
    coroutine::Clock,
    task::{Phase, Plan, Progress, State, Task, WaitId, WaitKey, WaitRecord},
    time::{Counter, Counters, Queue},
    trim::Trim,
};
use core::{cell::Cell, mem};
use std::sync::Arc;

/// On a ticket that stands for all of a coroutine's wakes.
pub(super) const WAKES: WaitKey = WaitKey { id: WaitId::MAX, stamp: 0 };

/// On a ticket that has been served, until it is dropped.
pub(super) const SPENT: WaitKey = WaitKey { id: WaitId::MAX, stamp: 1 };

/// A claim that a wait will be over. Tickets are never taken back: one whose stamp no longer matches
/// its wait is stale, and is ignored.
pub(super) struct Ticket {
    pub task: Arc<Task>,
    pub wait: Cell<WaitKey>,
}

/// Tickets, each with the start order of its coroutine.
pub(super) type Round = Vec<(u64, Ticket)>;

impl Ticket {
    pub fn is_live(&self) -> bool {
        let is_open = |state: &mut State| {
            let record = state.waits.find(self.wait.get());
            record.is_some_and(|record| record.progress != Progress::Over) || state.phase == Phase::Executing
        };
        !self.task.has_ended() && (self.wait.get() == WAKES || self.task.with(is_open))
    }
}

/// Woken coroutines are kept apart by the pass that serves them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WakeList {
    Frame,
    Fixed,
    Manual,
}

impl WakeList {
    #[inline]
    pub fn of(clock: Clock) -> Self {
        match clock {
            Clock::Virtual | Clock::Real => Self::Frame,
            Clock::Fixed => Self::Fixed,
            Clock::Manual => Self::Manual,
        }
    }
}

/// When a ticket is to be served.
#[derive(Clone, Copy)]
pub(super) enum Due {
    At(Counter, u64),
    NextRound(WakeList),
    NextPass,
}

/// What the runtime has for the queues. It is filed in one go, so that no resume locks the core.
#[derive(Default)]
pub(super) struct Outbox {
    tickets: Vec<(Age, Due, Ticket)>,
    changed_steps: Vec<u32>,
    stale: usize,
    #[cfg(feature = "diagnostics")]
    resumes: u64,
}

impl Outbox {
    #[inline(always)]
    pub fn issue(&mut self, task: Arc<Task>, wait: WaitKey, due: Due) {
        self.tickets.push((task.order(), due, Ticket { task, wait: Cell::new(wait) }));
    }

    /// Notes that what was issued for a wait no longer holds.
    #[inline]
    pub fn note_stale(&mut self, record: &WaitRecord) {
        self.stale += usize::from(record.progress == Progress::WaitingLong);
        if let Some(number) = record.ends.step() {
            self.changed_steps.push(number);
        }
    }

    #[cfg(feature = "diagnostics")]
    pub fn count_resume(&mut self) {
        self.resumes += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.tickets.is_empty() && self.changed_steps.is_empty() && self.stale == 0
    }
}

#[derive(Default)]
pub(super) struct Queues {
    pub by_counter: [Queue<Ticket>; Counter::COUNT],
    /// Woken coroutines, for the next round, by `WakeList`.
    pub woken: [Queue<Ticket>; 3],
    /// Coroutines that woke themselves or could not begin, for the next pass.
    pub later: Vec<Arc<Task>>,
    /// Steps whose wait is gone, or whose clock has changed.
    pub changed_steps: Vec<u32>,
    #[cfg(feature = "diagnostics")]
    pub resumes: u64,
    /// How many far tickets have gone stale since the last sweep.
    stale: usize,
    /// These are kept for their capacity.
    pub spare_rounds: [Round; 3],
    pub spare_plan: Plan,
    spare_outboxes: Vec<Outbox>,
}

/// Whether a ticket for this reading waits among the far ones.
#[inline]
pub(super) fn is_far(counter: Counter, at: u64, counters: &Counters) -> bool {
    at > counters.get(counter) + u64::from(counter.counts_by_one())
}

impl Queues {
    pub fn spare_outbox(&mut self) -> Outbox {
        self.spare_outboxes.pop().unwrap_or_default()
    }

    pub fn keep_outbox(&mut self, outbox: Outbox) {
        self.spare_outboxes.push(outbox);
    }

    pub fn file(&mut self, outbox: &mut Outbox, counters: &Counters) {
        for (Age(order), due, ticket) in outbox.tickets.drain(..) {
            match due {
                Due::At(counter, at) => {
                    let queue = &mut self.by_counter[counter as usize];
                    if is_far(counter, at, counters) {
                        queue.push_far(at, ticket);
                    } else if at > counters.get(counter) {
                        queue.push_next(order, ticket);
                    } else {
                        queue.push_due(order, ticket);
                    }
                }
                Due::NextRound(list) => self.woken[list as usize].push_due(order, ticket),
                Due::NextPass => self.later.push(ticket.task),
            }
        }
        if !outbox.changed_steps.is_empty() {
            self.changed_steps.append(&mut outbox.changed_steps);
        }
        self.stale += mem::take(&mut outbox.stale);
        #[cfg(feature = "diagnostics")]
        {
            self.resumes += mem::take(&mut outbox.resumes);
        }
    }

    /// Sweeps in small batches, so that no frame pays for all the sleepers.
    #[inline]
    pub fn sweep_if_worthwhile(&mut self) {
        if self.stale >= 64 {
            let stale = mem::take(&mut self.stale);
            for queue in &mut self.by_counter {
                queue.sweep_far(stale, Ticket::is_live);
            }
        }
    }

    pub fn sweep_near(&mut self) {
        for queue in self.by_counter.iter_mut().chain(&mut self.woken) {
            queue.sweep_near(Ticket::is_live);
        }
    }

    /// Frees the room that has not been needed since this was last called.
    pub fn trim_for(&mut self, usual: usize) {
        let queues = self.by_counter.iter_mut().chain(&mut self.woken);
        let needed = usual + queues.map(|queue| queue.trim_for(usual)).sum::<usize>();
        for round in &mut self.spare_rounds {
            round.trim_for(needed);
        }
        for outbox in &mut self.spare_outboxes {
            outbox.tickets.trim_for(needed);
            outbox.changed_steps.trim_for(needed);
        }
        self.later.trim_for(needed);
        self.changed_steps.trim_for(needed);
    }
}
