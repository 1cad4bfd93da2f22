//! A caller's side of a call: pushing a body, polling it and dropping it.

use super::{
    Core, Session, TaskId, fail,
    session::outside_coroutine,
    stack::{FrameId, ROOT},
    state::TaskKey,
    try_session,
};
use crate::{
    CoroutineError,
    coroutine::body::{Body, Outcome},
    error::Site,
};
use core::task::{Context, Poll};
use std::panic::resume_unwind;

const MAX_DEPTH: u32 = 65_536;
/// Calls are polled inside their caller's poll up to this many deep, and by a loop beyond that.
const MAX_INLINE_CALLS: u32 = 32;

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
            let stack = core.slot(by.task).stack();
            if stack.depth(by.frame) >= MAX_DEPTH {
                return Some(Err(body));
            }
            let (frame, stamp) = stack.push(by.frame, body, site);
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
                if let Some(Err(panic)) = driven {
                    resume_unwind(panic);
                }
                core = session.core();
            }
        }

        let Some(frame) = core.slot(task).stack().get_mut(self.frame) else {
            return Poll::Pending;
        };
        let is_direct = by.frame == frame.parent && by.is_own(cx.waker());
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

impl Session {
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
