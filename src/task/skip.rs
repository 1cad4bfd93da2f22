//! Asking coroutines to skip. The runtime's `skip` does the skipping.

use super::{Flags, State, Task, WaitId};
use crate::{age::Age, sync::Lock, time::Pass};
use core::sync::atomic::{AtomicBool, Ordering};
use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

/// One request to skip, which several coroutines may share.
pub(crate) struct Skip {
    #[cfg_attr(not(feature = "save"), expect(dead_code, reason = "only saves read it"))]
    pub id: Age,
    /// What the skip has yet to look at. Its members hold it, so it does not hold them.
    news: Lock<Vec<(Weak<Task>, News)>>,
    is_running: AtomicBool,
}

impl Default for Skip {
    fn default() -> Self {
        Self::new(Age::now())
    }
}

/// What has happened to a member of a skip.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum News {
    /// It has joined or left, or its rate has changed.
    Changed,
    Woken,
    Waits(WaitId),
}

impl Skip {
    pub fn new(id: Age) -> Self {
        Self { id, news: Lock::default(), is_running: AtomicBool::new(false) }
    }

    pub fn tell(&self, task: &Arc<Task>, news: News) {
        self.news.with(|all| all.push((Arc::downgrade(task), news)));
    }

    pub fn take_news(&self) -> impl Iterator<Item = (Arc<Task>, News)> + use<> {
        let all = self.news.with(core::mem::take);
        all.into_iter().filter_map(|(task, news)| Some((task.upgrade()?, news)))
    }

    pub fn is_running(&self) -> bool {
        self.is_running.load(Ordering::Relaxed)
    }

    pub fn set_running(&self, is_running: bool) {
        self.is_running.store(is_running, Ordering::Relaxed);
    }
}

impl State {
    /// The skip that the task has been asked to take part in.
    #[inline]
    pub fn skip(&self) -> Option<&Arc<Skip>> {
        self.control.as_ref()?.skip.as_ref()
    }
}

impl Task {
    /// Asks some coroutines and their branches to skip together.
    pub fn skip_all<'a>(tasks: impl IntoIterator<Item = &'a Arc<Task>>) {
        // Those that resume in different passes skip apart.
        let mut skips = BTreeMap::<Pass, Arc<Skip>>::new();
        let id = Age::now();
        for task in tasks.into_iter().flat_map(Self::family) {
            let pass = task.with(|state| Pass::of(state.clock));
            task.join_skip(skips.entry(pass).or_insert_with(|| Arc::new(Skip::new(id))));
        }
    }

    pub fn join_skip(self: &Arc<Self>, skip: &Arc<Skip>) {
        self.request(|state| {
            let is_in_one = state.skip().is_some_and(|skip| skip.is_running());
            if !state.has_ended() && !is_in_one {
                state.control().skip = Some(skip.clone());
                skip.tell(self, News::Changed);
            }
        });
    }

    /// For a new branch. Those that resume in different passes skip apart.
    pub fn join_skip_of(self: &Arc<Self>, parent: &Task) {
        let (skip, parents_pass) = parent.with(|state| (state.skip().cloned(), Pass::of(state.clock)));
        let pass = self.with(|state| Pass::of(state.clock));
        if let Some(skip) = skip {
            self.join_skip(&if pass == parents_pass { skip } else { Arc::default() });
        }
    }

    /// Takes the coroutine and its branches out of any skip.
    pub fn leave_skip(self: &Arc<Self>) {
        for task in self.family() {
            task.with(|state| {
                if let Some(skip) = state.control.as_mut().and_then(|control| control.skip.take()) {
                    state.flags.remove(Flags::SKIPPING);
                    skip.tell(&task, News::Changed);
                }
            });
        }
    }
}
