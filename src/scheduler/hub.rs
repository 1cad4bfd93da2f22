//! The way into one app's scheduler, from any thread.

use super::{Bare, Cleanup, Core, Task, state::TaskKey, waits::WaitId, waker::Bell};
use crate::sync::lock;
use bevy_ecs::prelude::*;
use core::sync::atomic::{AtomicBool, Ordering};
use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

/// Keeps an app's scheduler alive. When the world drops it, every coroutine goes too.
#[derive(Resource, Default)]
pub(crate) struct Scheduler(pub Arc<Hub>);

impl Drop for Scheduler {
    fn drop(&mut self) {
        // Waits and guards point back at the hub, so both halves are emptied to break the cycle.
        self.0.is_closed.store(true, Ordering::Relaxed);
        let unread = lock(&self.0.inbox).take();
        drop(unread);
        let core = lock(&self.0.core).take();
        drop(core);
    }
}

/// A request that the scheduler acts on when it next looks.
pub(crate) enum Mail {
    /// The task's flags or speed changed.
    Changed(Arc<Task>),
    /// A body's waker was woken.
    Wake(Arc<Bell>),
    /// What a built-in wait listens for has happened.
    Notify(TaskKey, WaitId),
    /// A bare coroutine has been given this task.
    Share(Bare, Arc<Task>),
    /// The entity's component was given a task without access to the world.
    Start(Arc<Task>, Entity),
    /// The entity's component was assigned to, which runs no hooks.
    Overwritten(Entity),
    /// A guard was dropped where the world was out of reach.
    CleanUp(Cleanup),
}

pub(crate) struct Hub {
    /// Empty while a session has the core.
    core: Mutex<Option<Box<Core>>>,
    is_closed: AtomicBool,
    /// `None` once the world is gone.
    inbox: Mutex<Option<VecDeque<Mail>>>,
    has_mail: AtomicBool,
}

impl Default for Hub {
    fn default() -> Self {
        Self {
            core: Mutex::new(Some(Box::default())),
            inbox: Mutex::new(Some(VecDeque::new())),
            has_mail: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
        }
    }
}

impl Hub {
    pub fn post(&self, mail: Mail) {
        if let Some(inbox) = &mut *lock(&self.inbox) {
            inbox.push_back(mail);
            self.has_mail.store(true, Ordering::Release);
        }
    }

    /// Whether the scheduler is gone, and every coroutine with it.
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn has_mail(&self) -> bool {
        self.has_mail.load(Ordering::Acquire)
    }

    pub(super) fn collect_mail(&self, into: &mut VecDeque<Mail>) {
        let mut inbox = lock(&self.inbox);
        self.has_mail.store(false, Ordering::Release);
        if let Some(inbox) = &mut *inbox {
            into.append(inbox);
        }
    }

    /// The tasks that components have posted and the scheduler has yet to start.
    pub(super) fn unread_starts(&self) -> Vec<(Entity, Arc<Task>)> {
        let inbox = lock(&self.inbox);
        let starts = inbox.iter().flatten().filter_map(|mail| match mail {
            Mail::Start(task, entity) => Some((*entity, task.clone())),
            _ => None,
        });
        starts.collect()
    }

    pub(super) fn check_out(&self) -> Option<Box<Core>> {
        lock(&self.core).take()
    }

    pub(super) fn check_in(&self, core: Box<Core>) {
        // Only the session's own thread can have cleared the world.
        if !self.is_closed() {
            *lock(&self.core) = Some(core);
        }
    }

    /// Reads the core, if no session has it.
    pub(super) fn peek<R>(&self, read: impl FnOnce(&Core) -> R) -> Option<R> {
        lock(&self.core).as_deref().map(read)
    }
}
