//! The ways to wake a coroutine: a plain waker for each body, and a finer one for each wait.

use super::{CallKey, Extra, Note, Phase, ROOT, State, Task, WaitKey};
use core::{fmt, mem, task::Waker};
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
    pub(super) fn post_wake(self: &Arc<Self>, state: &mut State) {
        if state.phase != Phase::Executing {
            self.post(state);
        }
    }
}

/// The wakers of combinators, which are gathered inside a lock and called outside it. Each is in an
/// `Arc`, since cloning one is a user's code too.
#[derive(Default)]
pub(crate) struct Wakers(Vec<Arc<Waker>>);

impl Wakers {
    pub fn push(&mut self, waker: Option<&Arc<Waker>>) {
        self.0.extend(waker.cloned());
    }

    #[cold]
    pub(super) fn add(&mut self, extra: Option<&Extra>) {
        self.push(extra.and_then(|extra| extra.waker.as_ref()));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn wake_all(&mut self) {
        for waker in self.0.drain(..) {
            waker.wake_by_ref();
        }
    }
}

/// Ends one [`Until::woken`](crate::Until::woken), from any thread. It comes from
/// [`WaitContext::waker`](crate::WaitContext::waker).
///
/// Dropping it wakes a coroutine too, so that none is left behind by what it listens to.
pub struct WaitWaker(Target);

enum Target {
    Wait(Arc<Task>, WaitKey),
    /// The wait is being awaited outside any coroutine.
    Outside(Waker),
    Spent,
}

impl WaitWaker {
    pub(crate) fn new(task: Arc<Task>, key: WaitKey) -> Self {
        Self(Target::Wait(task, key))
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

    /// Its task and its wait, for one who ends that in another way or not at all.
    pub(crate) fn disarm(mut self) -> Option<(Arc<Task>, WaitKey)> {
        match mem::replace(&mut self.0, Target::Spent) {
            Target::Wait(task, key) => Some((task, key)),
            Target::Outside(_) | Target::Spent => None,
        }
    }

    /// Whether the wait may still be there for this to end.
    pub(crate) fn is_live(&self, state: &mut State) -> bool {
        let Target::Wait(_, key) = self.0 else { return false };
        state.phase == Phase::Executing || state.waits.find_for_waker(key).is_some()
    }

    /// Says when a step will end, as a reading of its coroutine's clock.
    #[cfg(feature = "animate")]
    pub(crate) fn set_deadline(&self, deadline: Option<u64>) {
        let Target::Wait(task, key) = &self.0 else { return };
        task.with(|state| {
            if state.note(Note::StepEndsAt(*key, deadline)) {
                task.post_wake(state);
            }
        });
    }
}

impl State {
    /// Ends a wait as its waker does. Gives whether the runtime has to look at the task.
    #[inline]
    pub fn wake_wait(&mut self, key: WaitKey, wakers: &mut Wakers) -> bool {
        let is_live = self.note(Note::Woken(key));
        if is_live && let Some(extra) = self.stack.extra(key.id).filter(|extra| extra.stamp == key.stamp) {
            wakers.push(extra.waker.as_ref());
        }
        is_live
    }
}

impl Drop for WaitWaker {
    fn drop(&mut self) {
        let Target::Wait(task, key) = &self.0 else { return };
        if task.has_ended() {
            return;
        }
        let mut wakers = Wakers::default();
        task.with(|state| {
            if state.wake_wait(*key, &mut wakers) {
                task.post_wake(state);
            }
        });
        wakers.wake_all();
    }
}

impl fmt::Debug for WaitWaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitWaker").finish_non_exhaustive()
    }
}
