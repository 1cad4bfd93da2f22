//! Running one coroutine's clock forward from deadline to deadline.

use super::{
    Core, Purpose, Session, TOLERANCE, TaskId, Until,
    clock::{Axis, NEVER},
    report::Limit,
    state::TaskKey,
    waits::WaitId,
};

const MAX_SKIPPED_WAITS: usize = 10_000;

struct TimedWait {
    wait: WaitId,
    left: u64,
    purpose: Purpose,
    is_step: bool,
}

impl Session {
    pub(super) fn skip(&self, key: TaskKey) {
        let mut skipped = 0;
        let mut just_resumed = false;
        loop {
            let mut core = self.core();
            // A pause keeps the request, and the skip goes on when it lifts.
            let Some(slot) = core.live(key).filter(|slot| !slot.paused && !slot.doomed) else {
                return;
            };
            if slot.is_woken() && !(just_resumed && skipped >= MAX_SKIPPED_WAITS) {
                drop(core);
                skipped += usize::from(just_resumed);
                self.resume(key.id);
                just_resumed = true;
                continue;
            }
            let waits = core.timed_waits(key.id);
            let has_work = waits.iter().any(|wait| wait.purpose != Purpose::Timeout);
            if has_work && skipped >= MAX_SKIPPED_WAITS {
                core.warn(Limit::Skip, key.id, None);
            }
            if !has_work || skipped >= MAX_SKIPPED_WAITS {
                core.slot(key.id).skipping = false;
                return core.reissue_tickets(key.id);
            }
            drop(core);
            skipped += self.jump_to_first(key, &waits);
            just_resumed = false;
        }
    }

    /// Moves the clock to the nearest deadline, and says how many waits that ended.
    fn jump_to_first(&self, key: TaskKey, waits: &[TimedWait]) -> usize {
        let jump = waits.iter().map(|wait| wait.left).min().unwrap_or(0);
        let mut core = self.core();
        core.hold_steps(key.id);
        let slot = core.slot(key.id);
        slot.extras().warp.get_or_insert_default().jump(jump);
        let reached = waits.iter().filter(|wait| wait.left - jump <= TOLERANCE);
        let timers = reached.clone().filter(|wait| !wait.is_step);
        let wakers: Vec<_> = timers.filter_map(|wait| slot.fire(wait.wait)).collect();
        drop(core);
        for waker in wakers {
            waker.wake();
        }
        self.catch_up_steps_of(key.id);
        self.settle();
        reached.count()
    }
}

impl Core {
    fn timed_waits(&self, task: TaskId) -> Vec<TimedWait> {
        let slot = &self.slots[task as usize];
        let timed = slot.waits().filter_map(|(wait, _, record)| {
            let (deadline, axis, purpose) = record.until.time_deadline()?;
            (deadline != NEVER).then(|| TimedWait {
                wait,
                left: deadline.saturating_sub(slot.now(axis, &self.lines)),
                purpose,
                is_step: matches!(record.until, Until::Step { .. }),
            })
        });
        timed.collect()
    }
}

impl Until {
    pub(super) fn time_deadline(&self) -> Option<(u64, Axis, Purpose)> {
        match *self {
            Self::Time { deadline, axis, purpose, .. } => Some((deadline, axis, purpose)),
            Self::Step { deadline, purpose, .. } => Some((deadline, Axis::Time, purpose)),
            _ => None,
        }
    }
}
