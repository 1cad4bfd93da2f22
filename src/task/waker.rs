//! The ways to wake a coroutine: a plain waker for each body, and a finer one for each wait.

use super::{CallKey, Ends, Phase, Progress, ROOT, State, Task, WaitId};
use core::{fmt, task::Waker};
use futures_task::ArcWake;
use std::sync::Arc;

/// The task itself is the waker of its bottom body.
impl ArcWake for Task {
    fn wake_by_ref(task: &Arc<Self>) {
        task.with(|state| {
            if state.stack.wake(ROOT) {
                task.post_wake(state);
            }
        });
    }
}

pub(crate) struct CallWaker {
    pub task: Arc<Task>,
    pub key: CallKey,
}

impl ArcWake for CallWaker {
    fn wake_by_ref(this: &Arc<Self>) {
        this.task.with(|state| {
            if state.stack.find(this.key).is_some() && state.stack.wake(this.key.id) {
                this.task.post_wake(state);
            }
        });
    }
}

impl Task {
    /// A resume looks at its coroutine's wakes when it is over, so one that is executing needs no mail.
    fn post_wake(self: &Arc<Self>, state: &mut State) {
        if state.phase != Phase::Executing {
            self.post(state);
        }
    }
}

/// Ends one [`Until::woken`](crate::Until::woken), from any thread. It comes from
/// [`WaitContext::waker`](crate::WaitContext::waker).
///
/// Dropping it wakes a coroutine too, so that none is left behind by what it listens to.
pub struct WaitWaker(Target);

enum Target {
    Wait {
        task: Arc<Task>,
        id: WaitId,
        stamp: u32,
    },
    /// The wait is being awaited outside any coroutine.
    Outside(Waker),
}

impl WaitWaker {
    pub(crate) fn new(task: Arc<Task>, id: WaitId, stamp: u32) -> Self {
        Self(Target::Wait { task, id, stamp })
    }

    pub(crate) fn outside(waker: Waker) -> Self {
        Self(Target::Outside(waker))
    }

    /// Has the wait checked again: in this pass if one is running, and otherwise in the next.
    pub fn wake(self) {
        // For a coroutine, dropping `self` does the waking.
        if let Target::Outside(waker) = &self.0 {
            waker.wake_by_ref();
        }
    }

    /// Whether the wait is still there for this to end.
    pub(crate) fn is_live(&self, state: &mut State) -> bool {
        let Target::Wait { id, stamp, .. } = self.0 else { return false };
        state.stack.wait(id).is_some_and(|record| record.stamp == stamp && record.ends.needs_waker())
    }

    /// Says when a step will end, as a reading of its coroutine's clock.
    #[cfg_attr(not(feature = "animate"), expect(dead_code, reason = "only a playback moves its deadline"))]
    pub(crate) fn set_deadline(&self, deadline: Option<u64>) {
        let Target::Wait { task, id, .. } = &self.0 else { return };
        task.with(|state| {
            if self.is_live(state)
                && let Some(record) = state.stack.wait(*id)
            {
                record.ends = if deadline.is_some() { Ends::TimedStep } else { Ends::Step };
                record.deadline = deadline.unwrap_or(0);
                state.stack.reschedule(*id);
                task.post_wake(state);
            }
        });
    }
}

impl Drop for WaitWaker {
    fn drop(&mut self) {
        let Target::Wait { task, id, .. } = &self.0 else { return };
        let waker = task.with(|state| {
            self.is_live(state).then_some(())?;
            state.stack.wait(*id)?.progress = Progress::Over;
            state.stack.reschedule(*id);
            task.post_wake(state);
            state.stack.extra(*id)?.waker.clone()
        });
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl fmt::Debug for WaitWaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitWaker").finish_non_exhaustive()
    }
}
