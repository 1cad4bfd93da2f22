//! A short cut for the commonest resume: a plain coroutine that goes from one frame wait to the next.
//!
//! Such a resume is begun without its bookkeeping, and its one wait is kept in a thread-local lane.
//! The first thing that asks for the core makes up for both, in [`Core::leave_lane`]. From there on
//! it is an ordinary resume, so nothing can tell the difference.

use super::{
    Clock, Core, Pass, Purpose, Session, TaskId, Until,
    queue::Ticket,
    resume::{Lent, poll_body},
    stack::ROOT,
    state::{Life, Running, Slot, TaskKey},
    time::Line,
    waits::Record,
    waker::BodyWaker,
};
use crate::error::Site;
use core::{cell::Cell, mem, num::NonZeroUsize, task::Waker};

struct Lane {
    /// The start order of the coroutine in the lane, or zero.
    order: Cell<u64>,
    task: Cell<TaskId>,
    waker: Cell<NonZeroUsize>,
    delta_secs: Cell<f32>,
    /// The wait that was due has yet to be told so.
    is_over: Cell<bool>,
    /// Where `next_frame` has been awaited since.
    next_frame: Cell<Option<Site>>,
}

thread_local! {
    static LANE: Lane = const {
        Lane {
            order: Cell::new(0),
            task: Cell::new(0),
            waker: Cell::new(NonZeroUsize::MAX),
            delta_secs: Cell::new(0.0),
            is_over: Cell::new(false),
            next_frame: Cell::new(None),
        }
    };
}

#[inline]
pub(super) fn is_in_lane() -> bool {
    LANE.with(|lane| lane.order.get() != 0)
}

#[inline]
pub(crate) fn delta_secs_in_lane() -> Option<f32> {
    LANE.with(|lane| (lane.order.get() != 0).then(|| lane.delta_secs.get()))
}

/// Whether this coroutine is in the lane and its own wait is over, which releases that wait.
#[inline]
pub(super) fn take_over(order: u64) -> bool {
    LANE.with(|lane| lane.order.get() == order && lane.is_over.replace(false))
}

/// Makes `next_frame` the own wait of the coroutine in the lane, if that is free.
#[inline]
pub(super) fn await_next_frame(waker: &Waker, site: Site) -> Option<TaskKey> {
    LANE.with(|lane| {
        let is_free = !lane.is_over.get() && lane.next_frame.get().is_none();
        let is_own = waker.data() as usize == lane.waker.get().get();
        (lane.order.get() != 0 && is_free && is_own).then(|| {
            lane.next_frame.set(Some(site));
            TaskKey { order: lane.order.get(), id: lane.task.get() }
        })
    })
}

impl Core {
    /// The first ticket's coroutine, if a frame wait that is due is all there is to it.
    #[inline(always)]
    fn fit_for_lane(&mut self, tickets: &[Ticket]) -> Option<&mut Slot> {
        let (&Ticket { order, task, wait }, rest) = tickets.split_first()?;
        let now = self.lines[Line::Frames].now;
        let slot = self.live(TaskKey { order, id: task })?;
        let fits = matches!(slot.wait, Some(Record { until: Until::Frame { deadline, .. }, .. }) if deadline <= now)
            && wait == 0
            && rest.first().is_none_or(|next| next.order != order)
            // A pause, a call and a second wait all need extras.
            && slot.extras.is_none()
            && !(slot.doomed | slot.skipping | slot.root_woken)
            && slot.clock == Clock::Virtual;
        fits.then_some(slot)
    }

    #[cold]
    pub(super) fn leave_lane(&mut self) {
        LANE.with(|lane| {
            lane.order.set(0);
            let task = lane.task.get();
            self.running = Some(Running { waker: lane.waker.get(), task, frame: ROOT });
            let next = self.lines[Line::Frames].now + 1;
            let slot = &mut self.slots[task as usize];
            slot.life = Life::Executing;
            if let Some(site) = lane.next_frame.take() {
                slot.repeat_frame_wait(next, site);
                self.lines[Line::Frames].queue.push(next, task, 0);
            } else if let Some(record) = slot.wait.as_mut().filter(|_| lane.is_over.get()) {
                record.until = Until::Over;
            } else {
                slot.wait = None;
            }
        });
    }

    /// Moves the tickets of the last frame's lane into the next round.
    pub(super) fn open_lane(&mut self) {
        let now = self.lines[Line::Frames].now;
        if mem::replace(&mut self.lane_frame, now) < now {
            self.lane_tickets.append(&mut self.ready);
            mem::swap(&mut self.lane_tickets, &mut self.ready);
        }
    }
}

impl Slot {
    /// Turns the frame wait that has just ended into one for the next frame.
    #[inline(always)]
    fn repeat_frame_wait(&mut self, next: u64, new_site: Site) {
        if let Some(Record { until: Until::Frame { deadline, purpose }, site }) = &mut self.wait {
            (*deadline, *purpose, *site) = (next, Purpose::Frames, new_site);
        }
    }
}

impl Session {
    /// Serves tickets from the front for as long as they fit the lane, and gives the rest.
    pub(super) fn serve_express<'a>(&self, mut tickets: &'a [Ticket], pass: Pass) -> &'a [Ticket] {
        let mut core = self.core();
        if pass != Pass::Main || core.fit_for_lane(tickets).is_none() {
            return tickets;
        }
        #[cfg(feature = "diagnostics")]
        if tracing::span_enabled!(tracing::Level::TRACE) {
            return tickets;
        }
        let waker = core.spare_wakers.pop().unwrap_or_else(BodyWaker::spare);
        let next = core.lines[Line::Frames].now + 1;
        LANE.with(|lane| {
            lane.waker.set(Running::new(0, ROOT, &waker.waker).waker);
            lane.delta_secs.set(core.lines[Line::Virtual].delta_secs() as f32);
        });

        while let [Ticket { order, task, .. }, rest @ ..] = tickets
            && let Some(slot) = core.fit_for_lane(tickets)
            && let Some(mut body) = slot.root.take()
        {
            tickets = rest;
            LANE.with(|lane| {
                lane.order.set(*order);
                lane.task.set(*task);
                lane.is_over.set(true);
            });
            core.resumes += 1;
            drop(core);

            let mut polled = None;
            poll_body(&mut body, &waker, &mut polled);

            if polled.is_none()
                && waker.is_spare()
                && !self.hub.has_mail()
                && let Some(site) = LANE.with(|lane| lane.next_frame.take())
            {
                LANE.with(|lane| lane.order.set(0));
                core = self.core();
                let slot = core.slot(*task);
                slot.root.get_or_insert(body);
                slot.repeat_frame_wait(next, site);
                core.lane_tickets.push(Ticket { order: *order, task: *task, wait: 0 });
                continue;
            }
            let lent = Lent { body, waker, task: *task, frame: ROOT, stamp: 0, outer: None, deferred: 0 };
            let core = self.take_back(lent);
            self.conclude(core, *task, polled, 0, 0);
            return tickets;
        }
        core.spare_wakers.push(waker);
        tickets
    }
}
