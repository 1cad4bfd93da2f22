//! Finding the coroutines of one entity by name or by body, however many it has.

use super::is_mostly_empty;
use crate::{
    coroutine::{Identity, Overlap},
    task::{Pauses, Task},
};
use bevy_platform::collections::HashMap;
use std::{borrow::Cow, collections::VecDeque, sync::Arc};

#[derive(PartialEq, Eq, Hash)]
enum Key {
    ExplicitName(Cow<'static, str>),
    DefaultName(Cow<'static, str>),
    Body(Identity),
}

impl Key {
    fn all_of(task: &Task) -> [Self; 2] {
        let name = task.explicit_name().map(Self::ExplicitName);
        [name.unwrap_or_else(|| Self::DefaultName(task.kind.name().into())), Self::Body(task.kind.identity)]
    }

    /// What the task finds its earlier runs by.
    fn of_runs(task: &Task) -> Self {
        task.explicit_name().map_or(Self::Body(task.kind.identity), Self::ExplicitName)
    }
}

#[derive(Default)]
pub(super) struct Namesakes(HashMap<Key, List>);

#[derive(Default)]
struct List {
    /// Oldest first. Some may be over.
    tasks: VecDeque<Arc<Task>>,
    ends_since_sweep: usize,
}

impl Namesakes {
    pub fn of(tasks: &[Arc<Task>]) -> Self {
        let mut namesakes = Self::default();
        tasks.iter().filter(|task| !task.is_over()).for_each(|task| namesakes.add(task));
        namesakes
    }

    pub fn add(&mut self, task: &Arc<Task>) {
        for key in Key::all_of(task) {
            self.0.entry(key).or_default().tasks.push_back(task.clone());
        }
    }

    /// Lets the next in a queue go on.
    pub fn note_end(&mut self, task: &Task) {
        for key in Key::all_of(task) {
            let Some(List { tasks, ends_since_sweep }) = self.0.get_mut(&key) else { continue };
            *ends_since_sweep += 1;
            if *ends_since_sweep * 2 > tasks.len() {
                *ends_since_sweep = 0;
                tasks.retain(|task| !task.is_over());
                tasks.shrink_to(2 * tasks.len());
            }
            while tasks.pop_front_if(|task| task.is_over()).is_some() {}
            match tasks.front() {
                None => _ = self.0.remove(&key),
                Some(next) if is_queued(next) && Key::of_runs(next) == key => {
                    next.set_pause(Pauses::QUEUE, false)
                }
                Some(_) => {}
            }
        }
        if is_mostly_empty(self.0.len(), self.0.capacity()) {
            self.0.shrink_to_fit();
        }
    }

    pub fn take_named(&mut self, name: &str) -> Vec<Arc<Task>> {
        let keys = [Key::ExplicitName(name.to_owned().into()), Key::DefaultName(name.to_owned().into())];
        let mut named: Vec<_> =
            keys.iter().filter_map(|key| self.0.remove(key)).flat_map(|list| list.tasks).collect();
        named.sort_by_cached_key(|task| task.order());
        named
    }

    /// Deals with the earlier runs of a task that is about to start. Gives whether it is to start.
    pub fn admit(&mut self, task: &Arc<Task>, overlap: Overlap) -> bool {
        let Some(List { tasks: runs, .. }) = self.0.get_mut(&Key::of_runs(task)) else { return true };
        let is_earlier = |run: &Arc<Task>| !Arc::ptr_eq(run, task);
        while let Some(run) =
            runs.pop_front_if(|run| is_earlier(run) && (overlap == Overlap::Replace || run.is_over()))
        {
            run.stop();
        }
        let has_earlier = runs.front().is_some_and(is_earlier);
        if has_earlier && overlap == Overlap::Queue {
            task.set_pause(Pauses::QUEUE, true);
        }
        !(has_earlier && overlap == Overlap::Refuse)
    }
}

fn is_queued(task: &Task) -> bool {
    task.with(|state| state.control.as_ref().is_some_and(|control| control.pauses.contains(Pauses::QUEUE)))
}
