//! Polling a coroutine's bodies, and entering and leaving calls.

use super::{
    Core, Session, TaskId,
    clock::Axis,
    fail,
    report::{Limit, attempt},
    session::outside_coroutine,
    stack::{FrameId, ROOT},
    state::{Life, Running, Slot, TaskKey},
    try_session,
    waker::BodyWaker,
};
use crate::{
    CoroutineError,
    coroutine::body::{Body, Outcome},
    error::Site,
};
use core::{
    any::Any,
    cell::RefMut,
    mem,
    task::{Context, Poll},
};
use std::panic::resume_unwind;

const MAX_SPINS: u32 = 100_000;
const MAX_DEPTH: u32 = 65_536;
/// Calls are polled inside their caller's poll up to this many deep, and by a loop beyond that.
const MAX_INLINE_CALLS: u32 = 32;

/// How a body ended: with an outcome, or with a panic that has failed its coroutine.
pub(super) type Polled = Result<Outcome, Box<dyn Any + Send>>;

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
    #[inline(always)]
    pub(super) fn resume(&self, task: TaskId) {
        let mut guard = self.core();
        let core = &mut **guard;
        core.resumes += 1;
        let outer_spins = mem::take(&mut core.spins);
        let base = core.to_drive.len();
        let slot = &mut core.slots[task as usize];
        if mem::replace(&mut slot.life, Life::Executing) == Life::Unbegun {
            slot.began = slot.now(Axis::Time, &core.lines);
        }
        #[cfg(feature = "diagnostics")]
        let _span = tracing::trace_span!("coroutine", name = &*slot.task.name()).entered();

        let mut outcome = None;
        if let Some(extras) = &mut slot.extras {
            extras.stack.just_returned.clear();
        }
        if let Some(extras) = slot.extras.as_mut().filter(|extras| extras.stack.has_woken()) {
            extras.stack.plan(&mut slot.root_woken, &mut core.to_drive, &mut core.plan_heap);
        } else {
            guard = self.poll_frame(guard, task, ROOT, &mut outcome);
        }
        self.conclude(guard, task, outcome, base, outer_spins);
    }

    /// The rest of a resume: polls the frames in `to_drive` above `base`, and sees how things stand.
    #[inline(always)]
    pub(super) fn conclude<'a>(
        &'a self,
        mut guard: RefMut<'a, Box<Core>>,
        task: TaskId,
        mut outcome: Option<Polled>,
        base: usize,
        outer_spins: u32,
    ) {
        if guard.to_drive.len() > base {
            drop(guard);
            outcome = outcome.or(self.drive(task, base, None));
            guard = self.core();
        }
        if self.hub.has_mail() {
            // Read while it still counts as executing, which is how a wake of itself is known.
            drop(guard);
            self.read_mail();
            guard = self.core();
        }

        guard.spins = outer_spins;
        guard.slot(task).life = Life::Suspended;
        if !guard.held_notices.is_empty() {
            drop(guard);
            self.deliver_held_notices(task);
            guard = self.core();
        }
        if outcome.is_some() || guard.slot(task).doomed {
            drop(guard);
            self.end(task, outcome.and_then(Result::ok));
            self.settle();
        } else if guard.has_chores() {
            drop(guard);
            self.settle();
        }
    }

    /// Polls the frames in `to_drive` above `base`, and the callers that they return to, but not
    /// the caller of `top`. It stops early if the bottom body returns or any panics.
    fn drive(&self, task: TaskId, base: usize, top: Option<FrameId>) -> Option<Polled> {
        let mut core = self.core();
        let mut polled = None;
        while core.to_drive.len() > base && polled.is_none() && core.slot(task).extras().failure.is_none() {
            let frame = core.to_drive.pop().unwrap_or(ROOT);
            core = self.poll_frame(core, task, frame, &mut polled);
            if let Some(Ok(outcome)) = polled.take_if(|polled| frame != ROOT && polled.is_ok()) {
                drop(core);
                self.return_from(task, frame, outcome, top != Some(frame));
                core = self.core();
            }
        }
        core.to_drive.truncate(base);
        polled
    }

    /// Polls a body, if it is woken. The core is given up for that long.
    #[inline(always)]
    fn poll_frame<'a>(
        &'a self,
        mut core: RefMut<'a, Box<Core>>,
        task: TaskId,
        frame: FrameId,
        polled: &mut Option<Polled>,
    ) -> RefMut<'a, Box<Core>> {
        let Some((mut body, waker, stamp)) = core.slot(task).take_woken_body(frame) else {
            return core;
        };
        let waker = waker.or_else(|| core.spare_wakers.pop()).unwrap_or_else(BodyWaker::spare);
        let outer = core.running.replace(Running::new(task, frame, &waker.waker));
        let deferred = core.to_drive.len();
        drop(core);

        poll_body(&mut body, &waker, polled);
        self.take_back(Lent { body, waker, task, frame, stamp, outer, deferred })
    }

    #[inline(always)]
    pub(super) fn take_back(&self, lent: Lent) -> RefMut<'_, Box<Core>> {
        let Lent { body, waker, task, frame, stamp, outer, deferred } = lent;
        let mut core = self.core();
        core.running = outer;
        if core.to_drive.len() > deferred {
            // The calls that it left to a loop further out go in written order.
            core.to_drive[deferred..].reverse();
        }
        if waker.is_spare() {
            core.spare_wakers.push(waker);
        } else {
            core.slot(task).keep_waker(frame, stamp, waker);
        }
        if let Some(orphan) = core.slot(task).put_body_back(frame, stamp, body) {
            drop(core);
            self.drop_for(task, orphan);
            return self.core();
        }
        core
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

/// A body that has left the core for a poll, and what it takes to put it back.
pub(super) struct Lent {
    pub body: Body,
    pub waker: Box<BodyWaker>,
    pub task: TaskId,
    pub frame: FrameId,
    pub stamp: u32,
    pub outer: Option<Running>,
    /// The length of `to_drive` before the poll.
    pub deferred: usize,
}

/// The result goes through a reference, so that a plain `Pending` moves nothing.
#[inline(always)]
pub(super) fn poll_body(body: &mut Body, waker: &BodyWaker, polled: &mut Option<Polled>) {
    let poll = || {
        if let Poll::Ready(outcome) = body.poll(&mut Context::from_waker(&waker.waker)) {
            *polled = Some(Ok(outcome));
        }
    };
    if let Err(panic) = attempt(poll) {
        fail(CoroutineError::from_panic(&*panic));
        *polled = Some(Err(panic));
    }
}

impl Slot {
    /// Gives the body with its own waker, if it has one, and the stamp of its frame.
    #[inline(always)]
    fn take_woken_body(&mut self, frame: FrameId) -> Option<(Body, Option<Box<BodyWaker>>, u32)> {
        if frame == ROOT {
            let body = self.root.take_if(|_| mem::take(&mut self.root_woken))?;
            return Some((body, self.extras.as_mut().and_then(|extras| extras.root_waker.take()), 0));
        }
        let frame = self.stack().get_mut(frame).filter(|frame| frame.output.is_none())?;
        let body = frame.body.take_if(|_| mem::take(&mut frame.woken))?;
        Some((body, frame.waker.take(), frame.stamp))
    }

    /// Hands the body back instead if its frame was dropped during the poll.
    #[inline(always)]
    fn put_body_back(&mut self, frame: FrameId, stamp: u32, body: Body) -> Option<Body> {
        if frame == ROOT {
            return self.root.replace(body);
        }
        match self.stack().get_mut(frame) {
            Some(frame) if frame.stamp == stamp => frame.body.replace(body),
            _ => Some(body),
        }
    }

    fn keep_waker(&mut self, frame: FrameId, stamp: u32, mut waker: Box<BodyWaker>) {
        waker.bind(&self.task, frame);
        if frame == ROOT {
            self.extras().root_waker = Some(waker);
        } else if let Some(frame) = self.stack().get_mut(frame).filter(|frame| frame.stamp == stamp) {
            frame.waker = Some(waker);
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
