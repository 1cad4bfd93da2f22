//! The wakers that bodies are polled with.
//!
//! Built-in waits never use a waker, so most bodies need none of their own. They are polled with a
//! spare, and only a body that has kept or woken its spare is given it for good.

use super::{Hub, Mail, stack::FrameId, state::TaskKey};
use crate::sync::lock;
use core::{
    sync::atomic::{AtomicBool, Ordering, fence},
    task::Waker,
};
use std::{
    sync::{Arc, Mutex},
    task::Wake,
};

pub(super) struct BodyWaker {
    pub waker: Waker,
    bell: Arc<Bell>,
    is_bound: bool,
}

#[derive(Default)]
pub(crate) struct Bell {
    target: Mutex<Option<(Arc<Hub>, TaskKey, FrameId)>>,
    /// Stays set until the scheduler has heard it, so wakes cannot pile up in the inbox.
    is_ringing: AtomicBool,
}

impl BodyWaker {
    #[cold]
    pub fn spare() -> Box<Self> {
        let bell = Arc::<Bell>::default();
        Box::new(Self { waker: bell.clone().into(), bell, is_bound: false })
    }

    /// After a poll: whether no one else has had anything to do with this waker.
    #[inline]
    pub fn is_spare(&self) -> bool {
        let is_unshared = Arc::strong_count(&self.bell) == 2;
        // A thread may have woken its clone and dropped it already.
        fence(Ordering::Acquire);
        is_unshared && !self.is_bound && !self.bell.is_ringing.load(Ordering::Acquire)
    }

    pub fn bind(&mut self, hub: &Arc<Hub>, key: TaskKey, frame: FrameId) {
        if !core::mem::replace(&mut self.is_bound, true) {
            let mut target = lock(&self.bell.target);
            *target = Some((hub.clone(), key, frame));
            if self.bell.is_ringing.load(Ordering::Acquire) {
                hub.post(Mail::Wake(self.bell.clone()));
            }
        }
    }
}

/// An outside future may keep its waker for long, and that must not keep the hub, or post to it.
impl Drop for BodyWaker {
    fn drop(&mut self) {
        lock(&self.bell.target).take();
    }
}

impl Bell {
    /// Lets the bell ring again, and tells whom it rang for.
    pub(super) fn answer(&self) -> Option<(TaskKey, FrameId)> {
        let target = lock(&self.target);
        self.is_ringing.store(false, Ordering::Release);
        target.as_ref().map(|&(_, key, frame)| (key, frame))
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let target = lock(&self.target);
        if !self.is_ringing.swap(true, Ordering::AcqRel)
            && let Some((hub, ..)) = &*target
        {
            hub.post(Mail::Wake(self.clone()));
        }
    }
}
