//! Polling a coroutine's bodies.

use super::{
    Core, Session, TaskId,
    clock::Axis,
    fail,
    report::{Limit, attempt},
    stack::{FrameId, ROOT},
    state::{Life, Running, Slot},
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

const MAX_SPINS: u32 = 100_000;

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
        let _span = tracing::trace_span!("coroutine", name = &*slot.tie.name()).entered();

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
    pub(super) fn drive(&self, task: TaskId, base: usize, top: Option<FrameId>) -> Option<Polled> {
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
        let Lent { body, mut waker, task, frame, stamp, outer, deferred } = lent;
        let mut core = self.core();
        core.running = outer;
        if core.to_drive.len() > deferred {
            // The calls that it left to a loop further out go in written order.
            core.to_drive[deferred..].reverse();
        }
        if waker.is_spare() {
            core.spare_wakers.push(waker);
        } else {
            waker.bind(&self.hub, core.key(task), frame);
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

    fn keep_waker(&mut self, frame: FrameId, stamp: u32, waker: Box<BodyWaker>) {
        if frame == ROOT {
            self.extras().root_waker = Some(waker);
        } else if let Some(frame) = self.stack().get_mut(frame).filter(|frame| frame.stamp == stamp) {
            frame.waker = Some(waker);
        }
    }
}
