//! What the tasks of one app share, and the way to its runtime from any thread.

use super::{Cleanup, Dial, Members, Task};
use crate::{sync::Lock, time::Counters};
use bevy_ecs::world::World;
use core::sync::atomic::{AtomicBool, Ordering};
use std::{borrow::Cow, collections::VecDeque, sync::Arc};

/// A request that the runtime acts on when it next looks.
pub(crate) enum Mail {
    /// The task was woken, or was asked something.
    Changed(Arc<Task>),
    /// The task was asked to stop. Those that are stopped together end in the order of the requests.
    Stop(Arc<Task>),
    /// Work for a component, which has no world. It resumes no coroutine.
    Job(Box<dyn FnOnce(&mut World) + Send>),
    /// A guard was dropped where the world was out of reach.
    CleanUp(Cleanup),
}

pub(crate) struct Hub {
    /// `None` once the world is gone.
    inbox: Lock<Option<VecDeque<Mail>>>,
    unread: AtomicBool,
    pub counters: Lock<Counters>,
    /// For every coroutine that is not on the real clock.
    pub gameplay: Arc<Dial>,
}

impl Default for Hub {
    fn default() -> Self {
        Self {
            inbox: Lock::new(Some(VecDeque::new())),
            unread: AtomicBool::new(false),
            counters: Lock::new(Counters::new()),
            gameplay: Dial::new("gameplay"),
        }
    }
}

impl Hub {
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

    pub fn unread(&self) -> usize {
        self.inbox.with(|inbox| inbox.as_ref().map_or(0, VecDeque::len))
    }

    pub fn next_mail(&self) -> Option<Mail> {
        self.inbox.with(|inbox| {
            let inbox = inbox.as_mut()?;
            self.unread.store(inbox.len() > 1, Ordering::Release);
            inbox.pop_front()
        })
    }

    pub fn trim(&self) {
        self.inbox.with(|inbox| inbox.iter_mut().for_each(|inbox| inbox.shrink_to(4096)));
    }

    /// Refuses all further mail, and gives what is unread.
    pub fn close(&self) -> Option<VecDeque<Mail>> {
        self.unread.store(false, Ordering::Release);
        self.inbox.with(Option::take)
    }
}

/// Coroutines that are controlled together. Every task that has started is in exactly one.
pub(crate) struct Group {
    pub name: Option<Cow<'static, str>>,
    pub hub: Arc<Hub>,
    pub dial: Arc<Dial>,
    pub members: Lock<Members>,
}
