//! The part of a coroutine's context that its waits touch in every poll. It is plain data in a
//! thread-local, so they reach it with no call and no lock.
//!
//! Most resumes end one wait and begin another. So a resume lends out the record of the wait that has
//! ended, a next wait on frames writes itself here, and the record is brought up to date after the poll.

use super::Until;
use crate::{
    error::Site,
    task::{Ends, Progress, State, WaitId},
    time::{Axis, Counters},
};
use core::{cell::Cell, panic::Location, task::Waker};

const MAX_SPINS: u32 = 100_000;

thread_local! {
    static POLLING: Polling = const {
        Polling {
            resume: Cell::new(Resume::NONE),
            lent: Cell::new(LentRecord::None),
            spins: Cell::new(0),
            next: Cell::new((Ends::Never, 0)),
            next_trace: Cell::new((Location::caller(), String::new)),
        }
    };

    /// The deadline of the nearest timeout around the code that is running.
    pub(crate) static HORIZON: Cell<u128> = const { Cell::new(u128::MAX) };
}

struct Polling {
    resume: Cell<Resume>,
    lent: Cell<LentRecord>,
    /// Waits that did not suspend, in this resume.
    spins: Cell<u32>,
    /// The wait that has taken the record.
    next: Cell<(Ends, u32)>,
    next_trace: Cell<(Site, fn() -> String)>,
}

#[derive(Clone, Copy)]
struct Resume {
    task: u32,
    record: WaitId,
    /// The address behind the waker of the record's body.
    waker: usize,
}

impl Resume {
    const NONE: Self = Self { task: 0, record: 0, waker: 0 };
}

#[derive(Clone, Copy, PartialEq)]
enum LentRecord {
    None,
    /// Its future has yet to hear that it is over.
    Over,
    Free,
    Taken,
}

/// Begins a resume that lends out this record, if it has one to lend.
#[inline(always)]
pub(super) fn begin(task: u32, record: Option<WaitId>, waker: usize) {
    POLLING.with(|polling| {
        polling.resume.set(Resume { task, record: record.unwrap_or(0), waker });
        polling.lent.set(if record.is_some() { LentRecord::Over } else { LentRecord::None });
        polling.spins.set(0);
    });
}

/// Runs code that may resume other coroutines, in the middle of a poll.
#[inline(always)]
pub(super) fn set_aside<R>(f: impl FnOnce() -> R) -> R {
    let outer = POLLING.with(|it| {
        (
            it.resume.get(),
            it.lent.replace(LentRecord::None),
            it.spins.get(),
            it.next.get(),
            it.next_trace.get(),
        )
    });
    let horizon = HORIZON.replace(u128::MAX);
    let result = f();
    HORIZON.set(horizon);
    POLLING.with(|it| {
        it.resume.set(outer.0);
        it.lent.set(outer.1);
        it.spins.set(outer.2);
        it.next.set(outer.3);
        it.next_trace.set(outer.4);
    });
    result
}

/// Whether this is the wait that the resume is for. Its record is then free for the next.
#[inline(always)]
pub(super) fn take_if_over(task: u32, id: WaitId) -> bool {
    POLLING.with(|polling| {
        let resume = polling.resume.get();
        let is_over = polling.lent.get() == LentRecord::Over && resume.task == task && resume.record == id;
        if is_over {
            polling.lent.set(LentRecord::Free);
        }
        is_over
    })
}

/// Gives the free record to a wait that counts frames, with the id of its coroutine.
#[inline(always)]
pub(super) fn reuse_record(until: &Until, site: Site, waker: &Waker) -> Option<(u32, WaitId)> {
    POLLING.with(|polling| {
        let resume = polling.resume.get();
        let is_free = polling.lent.get() == LentRecord::Free && resume.waker == waker.data() as usize;
        (is_free && matches!(until.ends, Ends::Frame | Ends::Poll)).then(|| {
            polling.lent.set(LentRecord::Taken);
            polling.next.set((until.ends, until.amount as u32));
            polling.next_trace.set((site, until.describe));
            (resume.task, resume.record)
        })
    })
}

/// Brings the lent record up to date, and ends the loan. Whatever else is to touch it calls this first.
#[inline(always)]
pub(super) fn return_record(state: &mut State, counters: &Counters) {
    POLLING.with(|polling| {
        let resume = polling.resume.get();
        if resume.task != state.order as u32 {
            return;
        }
        match polling.lent.replace(LentRecord::None) {
            LentRecord::None | LentRecord::Over => {}
            LentRecord::Free => state.stack.remove_wait(resume.record),
            LentRecord::Taken => {
                let ((ends, frames), stamp) = (polling.next.get(), state.stack.new_stamp());
                let deadline = state.clock_at(counters).read(Axis::Frames) as u64 + u64::from(frames);
                let Some(record) = state.stack.wait(resume.record) else { return };
                (record.ends, record.deadline, record.stamp, record.progress) =
                    (ends, deadline, stamp, Progress::Waiting);
                (record.site, record.describe) = polling.next_trace.get();
                state.stack.reschedule(resume.record);
            }
        }
    });
}

/// After too many waits that did not suspend, the next must, so that their loop cannot hang a pass.
#[inline(always)]
pub(super) fn has_spun_enough() -> bool {
    POLLING.with(|polling| polling.spins.get() >= MAX_SPINS)
}

#[inline(always)]
pub(super) fn count_spin() {
    POLLING.with(|polling| polling.spins.set(polling.spins.get().saturating_add(1)));
}
