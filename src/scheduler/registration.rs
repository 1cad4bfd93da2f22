//! A future's side of a wait: the one type that every built-in wait is made from.

use super::{
    Core, Hub, Mail, TaskId, Until, express,
    session::outside_coroutine,
    stack::ROOT,
    state::{Running, TaskKey},
    try_session,
    waits::{ExtraWait, Record, WaitId},
};
use crate::{CoroutineError, error::Site};
use core::{
    mem,
    num::NonZeroU64,
    task::{Context, Poll, Waker},
};
use std::sync::Arc;

#[derive(Clone, Copy)]
struct WaitKey {
    order: NonZeroU64,
    task: TaskId,
    wait: WaitId,
}

impl WaitKey {
    #[inline]
    fn task(self) -> TaskKey {
        TaskKey { order: self.order.get(), id: self.task }
    }
}

/// A future's registration with the scheduler. Dropping it cancels the wait.
#[derive(Default)]
pub(crate) struct Wait(Option<WaitKey>);

impl Wait {
    /// Whether the future has suspended, and has not been released since.
    #[inline]
    pub fn has_begun(&self) -> bool {
        self.0.is_some()
    }

    /// Whether it was this coroutine that began the wait.
    pub fn is_of(&self, core: &Core, task: TaskId) -> bool {
        self.0.is_some_and(|key| key.task() == core.key(task))
    }

    /// Begins to wait for what `until` gives. Its error fails the coroutine.
    #[inline(always)]
    pub fn begin(
        cx: &Context<'_>,
        site: Site,
        until: impl FnOnce(&mut Core, TaskId) -> Result<Until, CoroutineError>,
    ) -> Self {
        Self(with_polled(|core, by| match until(core, by.task) {
            Ok(until) => Some(core.register(by, cx.waker(), until, site)),
            Err(error) => {
                core.fail(by.task, by.frame, error.into());
                None
            }
        }))
    }

    /// Begins to wait for the next frame, if the express lane can take that.
    #[inline(always)]
    pub fn try_next_frame(cx: &Context<'_>, site: Site) -> Option<Self> {
        let TaskKey { order, id } = express::await_next_frame(cx.waker(), site)?;
        Some(Self(Some(WaitKey { order: NonZeroU64::new(order)?, task: id, wait: 0 })))
    }

    /// [`poll`](Self::poll), as far as the express lane knows.
    #[inline(always)]
    pub fn try_end(&mut self) -> bool {
        self.0.take_if(|key| key.wait == 0 && express::take_over(key.order.get())).is_some()
    }

    /// Whether a wait that has begun is over. It is only ever ended by the scheduler, so an early
    /// poll changes nothing.
    #[inline(always)]
    pub fn poll(&mut self, cx: &Context<'_>) -> Poll<()> {
        let Some(key) = &mut self.0 else {
            return Poll::Pending;
        };
        let is_over = with_polled(|core, by| {
            let slot = core.live(key.task()).filter(|_| key.task == by.task);
            match slot.and_then(|slot| slot.record(key.wait)).map(|record| &record.until) {
                Some(Until::Over) => {
                    // `Over` holds nothing.
                    mem::forget(core.take_record(key.task, key.wait));
                    return true;
                }
                Some(_) => core.repoll(key, by, cx.waker()),
                None => core.fail(by.task, by.frame, CoroutineError::Moved.into()),
            }
            false
        });
        if !is_over {
            return Poll::Pending;
        }
        self.0 = None;
        Poll::Ready(())
    }

    /// Shows the wait in traces, and gives the means to have it polled again.
    /// Unlike [`poll`](Self::poll), this also works outside a coroutine.
    pub fn listen(&mut self, cx: &Context<'_>, site: Site, what: impl FnOnce() -> Until) -> Waiter {
        let inside = try_session(|session| {
            let mut core = session.core();
            let by = core.running?;
            match &mut self.0 {
                Some(key) if key.task() == core.key(by.task) => core.repoll(key, by, cx.waker()),
                old => {
                    if let Some(key) = old.filter(|key| core.live(key.task()).is_some()) {
                        core.release(key.task, key.wait);
                    }
                    let until = what();
                    *old = Some(core.register(by, cx.waker(), until, site));
                }
            }
            Some(Waiter::Wait(session.hub.clone(), core.key(by.task), self.0?.wait))
        });
        (inside.flatten()).unwrap_or_else(|| Waiter::Waker(cx.waker().clone()))
    }

    #[inline]
    pub fn release(&mut self) {
        if let Some(key) = self.0.take() {
            release(key.task(), key.wait);
        }
    }
}

#[inline(always)]
fn with_polled<R>(f: impl FnOnce(&mut Core, Running) -> R) -> R {
    let result = try_session(|session| {
        let mut core = session.core();
        let by = core.running?;
        Some(f(&mut core, by))
    });
    result.flatten().unwrap_or_else(|| outside_coroutine())
}

/// Takes the key apart: whole, it would be copied out by every drop, even one with nothing to release.
fn release(task: TaskKey, wait: WaitId) {
    try_session(|session| {
        let mut core = session.try_core()?;
        core.live(task)?;
        core.release(task.id, wait);
        if core.steps.has_cancelled() && session.world_is_free() {
            drop(core);
            session.drop_cancelled_steps();
        }
        Some(())
    });
}

impl Drop for Wait {
    #[inline]
    fn drop(&mut self) {
        self.release();
    }
}

/// Who to tell when something has happened.
pub(crate) enum Waiter {
    /// Resumes in the same pass, even if it is told during its own poll.
    Wait(Arc<Hub>, TaskKey, WaitId),
    Waker(Waker),
}

impl Waiter {
    pub fn notify(self) {
        match self {
            Self::Wait(hub, key, wait) => hub.post(Mail::Notify(key, wait)),
            Self::Waker(waker) => waker.wake(),
        }
    }
}

impl Core {
    #[inline(always)]
    fn register(&mut self, by: Running, waker: &Waker, until: Until, site: Site) -> WaitKey {
        let slot = &mut self.slots[by.task as usize];
        let order = NonZeroU64::new(slot.order).unwrap_or(NonZeroU64::MIN);
        let is_own_slot = by.frame == ROOT && by.is_own(waker) && slot.wait.is_none();
        let wait = if is_own_slot { 0 } else { slot.extras().waits.vacant_key() as WaitId + 1 };
        Self::issue_ticket(slot, &mut self.lines, by.task, wait, &until);
        if let Until::Step { id, .. } = until {
            self.steps.set_wait(id, wait);
        }
        if is_own_slot {
            // There is nothing to drop, and saying so lets the record be written in place.
            mem::forget(slot.wait.replace(Record { until, site }));
        } else {
            let waker = (!by.is_own(waker)).then(|| waker.clone());
            slot.extras().waits.insert(ExtraWait { record: Record { until, site }, frame: by.frame, waker });
        }
        WaitKey { order, task: by.task, wait }
    }

    /// Follows a wait that is polled again, since it may have moved to another body or waker.
    fn repoll(&mut self, key: &mut WaitKey, by: Running, waker: &Waker) {
        let is_own_waker = by.is_own(waker);
        if let Some(extra) = self.slot(key.task).extra_wait(key.wait) {
            extra.frame = by.frame;
            extra.waker = (!is_own_waker).then(|| waker.clone());
        } else if (by.frame != ROOT || !is_own_waker)
            && let Some(record) = self.take_record(key.task, key.wait)
        {
            self.stale_tickets += 1;
            *key = self.register(by, waker, record.until, record.site);
        }
    }
}
