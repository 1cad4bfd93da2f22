//! The part of a coroutine that its owner and its handles share.
//!
//! ```text
//! Unstarted ──adopt──▶ Live ──end──▶ Ended: Finished, Stopped or Failed
//!     └────────────stop────────────────▲
//! ```

use super::{Hub, Mail, TaskId, Waiter};
use crate::{
    Coroutine, CoroutineError, CoroutineStatus,
    coroutine::{
        Options,
        body::{Body, BodyKind, Value},
    },
    sync::lock,
};
use bevy_ecs::entity::Entity;
use core::{any::Any, mem};
use slab::Slab;
use std::{
    borrow::Cow,
    sync::{Arc, Mutex},
};

bitflags::bitflags! {
    /// What has been asked of a coroutine.
    #[derive(Clone, Copy, Default, PartialEq)]
    pub(crate) struct Flags: u16 {
        const PAUSED_BY_HANDLE = 1;
        const PAUSED_BY_HOLD = 1 << 1;
        const PAUSED_BY_OWNER = 1 << 2;
        const PAUSED_BY_GROUP = 1 << 3;
        const PAUSED_BY_DISABLED = 1 << 4;
        const PAUSED = (1 << 5) - 1;
        const STOP = 1 << 5;
        const SKIP = 1 << 6;
        /// The task is in the inbox already, so requests cannot pile up there.
        const POSTED = 1 << 7;
    }
}

pub(crate) struct Task {
    pub kind: &'static BodyKind,
    inner: Mutex<Inner>,
}

struct Inner {
    phase: Phase,
    rare: Option<Box<Rare>>,
}

enum Phase {
    Unstarted { body: Body, flags: Flags },
    Live { hub: Arc<Hub>, entity: Entity, id: TaskId, flags: Flags },
    Ended { status: CoroutineStatus, value: Option<Value> },
}

/// What most coroutines never use.
#[derive(Default)]
struct Rare {
    options: Options,
    speed: Option<f64>,
    holds: usize,
    waiters: Slab<Waiter>,
}

/// The requests that the scheduler has yet to act on.
pub(super) struct Requests {
    pub id: TaskId,
    pub flags: Flags,
    pub speed: f64,
}

/// What is left to do about a coroutine that has ended.
pub(super) struct Remains {
    pub entity: Entity,
    /// The value of one that returned after it was stopped.
    pub unused: Option<Value>,
    pub waiters: Waiters,
}

#[derive(Default)]
pub(super) struct Waiters(Slab<Waiter>);

impl Waiters {
    #[inline]
    pub fn notify(self) {
        if !self.0.is_empty() {
            self.0.into_iter().for_each(|(_, waiter)| waiter.notify());
        }
    }
}

impl Inner {
    fn options(&self) -> Options {
        self.rare.as_ref().map(|rare| rare.options.clone()).unwrap_or_default()
    }

    fn take_waiters(&mut self) -> Waiters {
        Waiters(self.rare.as_mut().map(|rare| mem::take(&mut rare.waiters)).unwrap_or_default())
    }

    fn flags_mut(&mut self) -> Option<&mut Flags> {
        match &mut self.phase {
            Phase::Unstarted { flags, .. } | Phase::Live { flags, .. } => Some(flags),
            Phase::Ended { .. } => None,
        }
    }

    fn set(&mut self, flag: Flags, on: bool) {
        if let Some(flags) = self.flags_mut() {
            flags.set(flag, on);
        }
    }

    fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    fn take_requests(&mut self) -> Option<Requests> {
        let Phase::Live { id, flags, .. } = &mut self.phase else {
            return None;
        };
        let speed = self.rare.as_ref().and_then(|rare| rare.speed);
        let requests = Requests { id: *id, flags: *flags, speed: speed.unwrap_or(1.0) };
        flags.remove(Flags::SKIP | Flags::POSTED);
        Some(requests)
    }
}

impl Task {
    pub fn new<T>(coroutine: Coroutine<T>) -> Arc<Self> {
        let Coroutine { body, options, .. } = coroutine;
        let rare = (options != Options::default()).then(|| Rare { options, ..Rare::default() });
        let flags = Flags::empty();
        Arc::new(Self {
            kind: body.kind(),
            inner: Mutex::new(Inner { phase: Phase::Unstarted { body, flags }, rare: rare.map(Box::new) }),
        })
    }

    /// For a coroutine that has been running without one.
    pub(super) fn live(kind: &'static BodyKind, hub: &Arc<Hub>, entity: Entity, id: TaskId) -> Arc<Self> {
        let phase = Phase::Live { hub: hub.clone(), entity, id, flags: Flags::empty() };
        Arc::new(Self { kind, inner: Mutex::new(Inner { phase, rare: None }) })
    }

    /// Takes the body, if it has not started and the task holds nothing else.
    pub(super) fn take_plain_body(&mut self) -> Option<Body> {
        let Inner { phase, rare: None } = self.inner.get_mut().ok()? else {
            return None;
        };
        match mem::replace(phase, Phase::Ended { status: CoroutineStatus::Stopped, value: None }) {
            Phase::Unstarted { body, flags } if flags.is_empty() => Some(body),
            other => {
                *phase = other;
                None
            }
        }
    }

    pub fn options(&self) -> Options {
        lock(&self.inner).options()
    }

    pub fn name(&self) -> Cow<'static, str> {
        let name = self.options().name;
        name.unwrap_or_else(|| self.kind.name().into())
    }

    pub(super) fn flags(&self) -> Flags {
        lock(&self.inner).flags_mut().copied().unwrap_or_default()
    }

    pub fn status(&self) -> CoroutineStatus {
        match lock(&self.inner).phase {
            Phase::Ended { status, .. } => status,
            Phase::Unstarted { flags, .. } | Phase::Live { flags, .. } => {
                if flags.contains(Flags::STOP) {
                    CoroutineStatus::Stopped
                } else if flags.intersects(Flags::PAUSED) {
                    CoroutineStatus::Paused
                } else {
                    CoroutineStatus::Running
                }
            }
        }
    }

    /// Whether the body is gone, which for a stop is later than the change of status.
    pub fn has_ended(&self) -> bool {
        matches!(lock(&self.inner).phase, Phase::Ended { .. })
    }

    /// Where in `hub`'s core the coroutine is, and who owns it.
    pub(super) fn place_in(&self, hub: &Hub) -> Option<(TaskId, Entity)> {
        match &lock(&self.inner).phase {
            Phase::Live { hub: own, id, entity, .. } if core::ptr::eq(&**own, hub) => Some((*id, *entity)),
            _ => None,
        }
    }

    /// Changes the task, and makes sure that the scheduler will hear of it.
    fn request(self: &Arc<Self>, change: impl FnOnce(&mut Inner)) {
        let mut inner = lock(&self.inner);
        change(&mut inner);
        if let Phase::Live { hub, flags, .. } = &mut inner.phase
            && !flags.contains(Flags::POSTED)
        {
            flags.insert(Flags::POSTED);
            hub.post(Mail::Changed(self.clone()));
        }
    }

    pub fn set(self: &Arc<Self>, flag: Flags, on: bool) {
        self.request(|inner| inner.set(flag, on));
    }

    pub fn set_speed(self: &Arc<Self>, speed: f64) {
        self.request(|inner| inner.rare().speed = Some(speed));
    }

    pub fn add_holds(self: &Arc<Self>, change: isize) {
        self.request(|inner| {
            let holds = inner.rare().holds.saturating_add_signed(change);
            inner.rare().holds = holds;
            inner.set(Flags::PAUSED_BY_HOLD, holds > 0);
        });
    }

    pub fn stop(self: &Arc<Self>) {
        // The flag goes first: a task that is adopted in between is then stopped by its scheduler.
        self.set(Flags::STOP, true);
        self.cancel(CoroutineStatus::Stopped);
    }

    /// Ends the coroutine, if no scheduler has it yet.
    pub fn cancel(&self, status: CoroutineStatus) {
        let mut inner = lock(&self.inner);
        if let Phase::Unstarted { .. } = inner.phase {
            let value = None;
            let body = mem::replace(&mut inner.phase, Phase::Ended { status, value });
            let waiters = inner.take_waiters();
            drop(inner);
            // What the closure captured may hold this task's own handle.
            drop(body);
            waiters.notify();
        }
    }

    /// Hands the body over to a scheduler, unless one has it or it was cancelled.
    pub(super) fn adopt(
        &self,
        hub: &Arc<Hub>,
        entity: Entity,
        id: TaskId,
    ) -> Option<(Body, Options, Requests)> {
        let mut inner = lock(&self.inner);
        let Phase::Unstarted { flags, .. } = inner.phase else {
            return None;
        };
        let live = Phase::Live { hub: hub.clone(), entity, id, flags };
        let Phase::Unstarted { body, .. } = mem::replace(&mut inner.phase, live) else {
            return None;
        };
        Some((body, inner.options(), inner.take_requests()?))
    }

    pub(super) fn take_requests(&self) -> Option<Requests> {
        lock(&self.inner).take_requests()
    }

    /// Records how a live coroutine ended. A stop that a handle may have seen stands.
    pub(super) fn end(&self, mut status: CoroutineStatus, mut value: Option<Value>) -> Remains {
        let mut inner = lock(&self.inner);
        let mut remains =
            Remains { entity: Entity::PLACEHOLDER, unused: None, waiters: inner.take_waiters() };
        if let Phase::Live { flags, entity, .. } = inner.phase {
            remains.entity = entity;
            if flags.contains(Flags::STOP) {
                (status, remains.unused) = (CoroutineStatus::Stopped, value.take());
            }
        }
        inner.phase = Phase::Ended { status, value };
        remains
    }

    /// Notifies `waiter` when the coroutine ends. Gives `false` if it has ended already.
    pub fn add_waiter(&self, key: &mut Option<usize>, waiter: Waiter) -> bool {
        let mut inner = lock(&self.inner);
        if inner.flags_mut().is_none() {
            return false;
        }
        let waiters = &mut inner.rare().waiters;
        let replaced = key.and_then(|key| waiters.try_remove(key));
        *key = Some(waiters.insert(waiter));
        drop(inner);
        drop(replaced);
        true
    }

    pub fn remove_waiter(&self, key: usize) {
        let mut inner = lock(&self.inner);
        let removed = inner.rare().waiters.try_remove(key);
        drop(inner);
        drop(removed);
    }

    pub fn take_value(&self) -> Option<Value> {
        match &mut lock(&self.inner).phase {
            Phase::Ended { value, .. } => value.take(),
            _ => None,
        }
    }

    /// A copy of the value of a coroutine that has ended, or why there is none.
    pub fn result<T: Any + Clone>(&self) -> Result<T, CoroutineError> {
        match &lock(&self.inner).phase {
            Phase::Ended { status: CoroutineStatus::Finished, value } => {
                let value = value.as_ref().and_then(|value| value.downcast_ref());
                value.cloned().ok_or(CoroutineError::Taken)
            }
            Phase::Ended { status: CoroutineStatus::Failed, .. } => Err(CoroutineError::Failed),
            _ => Err(CoroutineError::Stopped),
        }
    }
}
