//! What the tasks of one app share, and the way to its runtime from any thread.

use super::{Cleanup, Dial, DialKind, Task, group::Groups};
use crate::{sync::Lock, time::Counters, trim::Trim};
use bevy_ecs::world::World;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{collections::VecDeque, sync::Arc};

/// A request that the runtime acts on when it next looks.
pub(crate) enum Mail {
    /// The task was woken, or was asked something.
    Changed(Arc<Task>),
    /// The task was asked to stop. Those that are stopped together end in the order of the requests.
    Stop(Arc<Task>),
    /// Work for a component or a playback, which has no world.
    Job(Box<dyn FnOnce(&mut World) + Send>),
    /// A guard was dropped where the world was out of reach.
    CleanUp(Cleanup),
}

pub(crate) struct Hub {
    /// `None` once the world is gone.
    inbox: Lock<Option<VecDeque<Mail>>>,
    unread: AtomicBool,
    /// That is none as a rule, so no wait need look for any.
    pub tasks_with_notes: AtomicUsize,
    pub counters: Lock<Counters>,
    pub(super) groups: Lock<Groups>,
    /// For every coroutine that is not on the real clock.
    pub gameplay: Arc<Dial>,
    #[cfg(feature = "save")]
    pub loads: super::loads::Loads,
}

impl Hub {
    /// Whether a load of saved coroutines is incomplete.
    #[inline]
    pub fn is_loading(&self) -> bool {
        #[cfg(feature = "save")]
        if self.loads.is_incomplete() {
            return true;
        }
        false
    }

    pub fn new() -> Arc<Self> {
        Arc::new_cyclic(|hub| Self {
            inbox: Lock::new(Some(VecDeque::new())),
            unread: AtomicBool::new(false),
            tasks_with_notes: AtomicUsize::new(0),
            counters: Lock::new(Counters::new()),
            groups: Lock::default(),
            gameplay: Dial::new(DialKind::Gameplay(hub.clone())),
            #[cfg(feature = "save")]
            loads: Default::default(),
        })
    }

    pub fn post(&self, mail: Mail) {
        let undelivered = self.inbox.with(|inbox| {
            let Some(inbox) = inbox else { return Some(mail) };
            inbox.push_back(mail);
            self.unread.store(true, Ordering::Release);
            None
        });
        drop(undelivered);
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.unread.load(Ordering::Acquire)
    }

    /// The oldest mail, and how much there is after it.
    pub fn next_mail(&self) -> Option<(Mail, usize)> {
        self.inbox.with(|inbox| {
            let inbox = inbox.as_mut()?;
            self.unread.store(inbox.len() > 1, Ordering::Release);
            Some((inbox.pop_front()?, inbox.len()))
        })
    }

    pub fn trim_for(&self, expected: usize) {
        self.inbox.with(|inbox| inbox.as_mut().map(|inbox| inbox.trim_for(expected)));
    }

    /// Refuses all further mail, and gives what is unread.
    pub fn close(&self) -> Option<VecDeque<Mail>> {
        self.unread.store(false, Ordering::Release);
        self.inbox.with(Option::take)
    }
}
