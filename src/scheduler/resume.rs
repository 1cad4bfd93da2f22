//! Polling a coroutine's bodies, and entering and leaving calls.

use super::{
    Core, Session, TaskId,
    clock::Axis,
    fail,
    report::{Limit, attempt},
    session::outside_coroutine,
    stack::{FrameId, ROOT},
    state::{Life, Runnable, Running, TaskKey},
    try_session,
};
use crate::{
    CoroutineError,
    coroutine::body::{Body, Outcome},
    error::Site,
};
use core::{
    any::Any,
    mem,
    task::{Context, Poll},
};
use std::panic::resume_unwind;

const MAX_SPINS: u32 = 100_000;
const MAX_DEPTH: u32 = 65_536;
/// Calls are polled inside their caller's poll up to this many deep, and by a loop beyond that.
const MAX_INLINE_CALLS: u32 = 32;

type Panic = Box<dyn Any + Send>;

/// Counts a wait that is about to end without having suspended. Past the limit it must suspend
/// instead, and is polled again in the next pass.
#[inline]
pub(crate) fn pace(cx: &Context<'_>, site: Site) -> Poll<()> {
    let over = try_session(|session| {
        let mut core = session.core();
        let task = core.running?.task;
        core.spins = core.spins.saturating_add(1);
        (core.spins > MAX_SPINS).then(|| core.warn(Limit::Spins, task, Some(site)))
    });
    if over.flatten().is_none() {
        return Poll::Ready(());
    }
    cx.waker().wake_by_ref();
    Poll::Pending
}

impl Session {
    /// Runs a woken coroutine to its next suspension, and ends it if it is over.
    #[inline]
    pub(super) fn resume(&self, task: TaskId) {
        let mut guard = self.core();
        let core = &mut **guard;
        core.resumes += 1;
        let outer_spins = mem::take(&mut core.spins);
        let slot = &mut core.slots[task as usize];
        if mem::replace(&mut slot.life, Life::Executing) == Life::Unbegun {
            slot.began = slot.now(Axis::Time, &core.lines);
        }
        #[cfg(feature = "diagnostics")]
        let _span = tracing::trace_span!("coroutine", name = &*slot.task.name()).entered();

        let base = core.to_drive.len();
        let mut outcome = None;
        if let Some(extras) = &mut slot.extras {
            extras.stack.just_returned.clear();
        }
        if let Some(extras) = slot.extras.as_mut().filter(|e| e.stack.has_woken()) {
            (extras.stack).plan(&mut slot.root_woken, &mut core.to_drive, &mut core.plan_heap);
        } else if let Some(entered) = core.enter_frame(task, ROOT) {
            drop(guard);
            outcome = self.poll_entered(entered).ok().flatten();
            guard = self.core();
        }
        let has_calls = guard.to_drive.len() > base;
        drop(guard);
        if has_calls {
            let driven = self.drive(task, base, None);
            outcome = outcome.or(driven.ok().flatten());
        }

        // Read while it still counts as executing, which is how a wake of itself is known.
        self.read_mail();
        let mut core = self.core();
        core.spins = outer_spins;
        let slot = core.slot(task);
        slot.life = Life::Suspended;
        if outcome.is_some() || slot.doomed {
            drop(core);
            self.end(task, outcome);
        } else if !core.has_chores() {
            return;
        } else {
            drop(core);
        }
        self.settle();
    }

    /// Polls the frames in `to_drive` above `base`, and the callers that they return to, but not
    /// the caller of `top`. Gives the bottom body's outcome if that returns.
    fn drive(&self, task: TaskId, base: usize, top: Option<FrameId>) -> Result<Option<Outcome>, Panic> {
        let result = loop {
            let mut core = self.core();
            if core.to_drive.len() <= base || core.slot(task).extras().failure.is_some() {
                break Ok(None);
            }
            let frame = core.to_drive.pop().unwrap_or(ROOT);
            let Some(entered) = core.enter_frame(task, frame) else {
                continue;
            };
            drop(core);
            match self.poll_entered(entered) {
                Ok(None) => {}
                Ok(Some(outcome)) if frame != ROOT => {
                    self.return_from(task, frame, outcome, top != Some(frame));
                }
                ended => break ended,
            }
        };
        self.core().to_drive.truncate(base);
        result
    }

    #[inline]
    fn poll_entered(&self, mut entered: Entered) -> Result<Option<Outcome>, Panic> {
        let Runnable { body, waker } = &mut entered.runnable;
        let polled = attempt(|| body.poll(&mut Context::from_waker(waker)));
        if let Err(panic) = &polled {
            fail(CoroutineError::from_panic(&**panic));
        }
        let orphan = self.core().leave_frame(entered);
        drop(orphan);
        Ok(match polled? {
            Poll::Ready(outcome) => Some(outcome),
            Poll::Pending => None,
        })
    }

    fn return_from(&self, task: TaskId, id: FrameId, outcome: Outcome, resume_caller: bool) {
        let mut core = self.core();
        let slot = core.slot(task);
        let Some(frame) = slot.stack().get_mut(id) else {
            return drop(core);
        };
        frame.output = Some(outcome);
        let (kind, parent, caller) = (frame.kind, frame.parent, frame.caller.take());
        slot.stack().note_return(id, kind, parent);
        if resume_caller {
            match slot.stack().get_mut(parent) {
                Some(parent) => parent.woken = true,
                None => slot.root_woken = true,
            }
            core.to_drive.push(parent);
            drop(core);
            if let Some(caller) = caller {
                caller.wake();
            }
        }
    }

    /// Drops a frame and all that it has called, innermost first.
    pub(super) fn drop_frames(&self, task: TaskId, top: FrameId) {
        let mut from = top;
        loop {
            let removed = self.core().slot(task).stack().remove_innermost(top, from);
            let Some((frame, next)) = removed else { return };
            let was_top = top != ROOT && self.core().slot(task).stack().get(top).is_none();
            self.drop_for(task, frame);
            if was_top {
                return;
            }
            from = next;
        }
    }
}

/// A body that has left the core to be polled.
struct Entered {
    runnable: Runnable,
    task: TaskId,
    frame: FrameId,
    stamp: u32,
    outer: Option<Running>,
    to_drive: usize,
}

impl Core {
    /// Takes a body out, if it is woken.
    #[inline]
    fn enter_frame(&mut self, task: TaskId, frame: FrameId) -> Option<Entered> {
        let slot = self.slot(task);
        let (woken, runnable, stamp) = if frame == ROOT {
            (&mut slot.root_woken, &mut slot.root, 0)
        } else {
            let frame = slot.stack().get_mut(frame)?;
            if frame.output.is_some() {
                return None;
            }
            (&mut frame.woken, &mut frame.runnable, frame.stamp)
        };
        let runnable = runnable.take_if(|_| mem::take(woken))?;
        let waker = runnable.waker.data() as usize;
        let outer = self.running.replace(Running { task, frame, waker });
        Some(Entered { runnable, task, frame, stamp, outer, to_drive: self.to_drive.len() })
    }

    /// Puts a body back, or hands it over if its frame was dropped meanwhile.
    #[inline]
    fn leave_frame(&mut self, entered: Entered) -> Option<Runnable> {
        self.running = entered.outer;
        // The calls that it left to a loop further out go in written order.
        self.to_drive[entered.to_drive..].reverse();
        let slot = self.slot(entered.task);
        if entered.frame == ROOT {
            return slot.root.replace(entered.runnable);
        }
        match slot.stack().get_mut(entered.frame) {
            Some(frame) if frame.stamp == entered.stamp => frame.runnable.replace(entered.runnable),
            _ => Some(entered.runnable),
        }
    }
}

/// A caller's hold on a frame of the yield stack. Dropping it drops that frame.
pub(crate) struct CallKey {
    task: TaskKey,
    frame: FrameId,
    stamp: u32,
}

impl CallKey {
    /// Pushes a body on the running coroutine's stack, or hands it back if that is full.
    pub fn push(body: Body, site: Site) -> Result<Self, Body> {
        let pushed = try_session(|session| {
            let mut core = session.core();
            let by = core.running?;
            let task = core.key(by.task);
            let slot = core.slot(by.task);
            let extras = slot.extras.get_or_insert_default();
            if extras.stack.depth(by.frame) >= MAX_DEPTH {
                return Some(Err(body));
            }
            let (frame, stamp) = extras.stack.push(&slot.task, by.frame, body, site);
            Some(Ok(Self { task, frame, stamp }))
        });
        pushed.flatten().unwrap_or_else(|| outside_coroutine())
    }

    fn is_on_stack(&self, core: &mut Core) -> bool {
        let frame = (core.live(self.task)).and_then(|slot| slot.stack().get(self.frame));
        frame.is_some_and(|frame| frame.stamp == self.stamp)
    }

    /// Runs the called body if it is woken, and gives its outcome once it has returned.
    pub fn poll(&self, cx: &Context<'_>) -> Poll<Outcome> {
        try_session(|session| self.poll_in(session, cx)).unwrap_or_else(|| outside_coroutine())
    }

    fn poll_in(&self, session: &Session, cx: &Context<'_>) -> Poll<Outcome> {
        let task = self.task.id;
        let mut core = session.core();
        let by = core.running.filter(|by| by.task == task);
        let Some(by) = by.filter(|_| self.is_on_stack(&mut core)) else {
            drop(core);
            fail(CoroutineError::Moved);
            return Poll::Pending;
        };

        let stack = core.slot(task).stack();
        if stack.get(self.frame).is_some_and(|frame| frame.woken) {
            let base = core.to_drive.len();
            core.to_drive.push(self.frame);
            if core.nesting.calls < MAX_INLINE_CALLS {
                core.nesting.calls += 1;
                drop(core);
                let driven = session.drive(task, base, Some(self.frame));
                session.core().nesting.calls -= 1;
                // The panic goes on through the callers, so that none of their other arms runs.
                driven.unwrap_or_else(|panic| resume_unwind(panic));
                core = session.core();
            }
        }

        let Some(frame) = core.slot(task).stack().get_mut(self.frame) else {
            return Poll::Pending;
        };
        let is_direct = by.frame == frame.parent && cx.waker().data() as usize == by.waker;
        frame.caller = (!is_direct).then(|| cx.waker().clone());
        frame.output.take().map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for CallKey {
    fn drop(&mut self) {
        try_session(|session| {
            if (session.try_core()).is_some_and(|mut core| self.is_on_stack(&mut core)) {
                session.drop_frames(self.task.id, self.frame);
            }
        });
    }
}
