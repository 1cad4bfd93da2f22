//! Finding the coroutines of one entity by name or by body, however many it has.

use crate::{
    coroutine::{Identity, Overlap},
    task::{Pauses, Task, TaskSet, Why},
    trim::Trim,
};
use bevy_platform::collections::HashMap;
use std::{borrow::Cow, sync::Arc};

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
pub(super) struct Namesakes(HashMap<Key, TaskSet>);

impl Namesakes {
    pub fn of<'a>(tasks: impl IntoIterator<Item = &'a Arc<Task>>) -> Self {
        let mut namesakes = Self::default();
        for task in tasks.into_iter().filter(|task| !task.is_over()) {
            namesakes.add(task);
        }
        namesakes
    }

    pub fn add(&mut self, task: &Arc<Task>) {
        for key in Key::all_of(task) {
            self.0.entry(key).or_default().add(task.clone());
        }
    }

    /// Lets the next in a queue go on.
    pub fn note_end(&mut self, task: &Task) {
        for key in Key::all_of(task) {
            let Some(tasks) = self.0.get_mut(&key) else { continue };
            tasks.note_end();
            while tasks.pop_oldest_if(|task| task.is_over()).is_some() {}
            let Some(next) = tasks.iter().next().cloned() else {
                self.0.remove(&key);
                continue;
            };
            if is_queued(&next) && Key::of_runs(&next) == key {
                next.set_pause(Pauses::QUEUE, false);
            }
        }
        self.0.trim();
    }

    pub fn take_named(&mut self, name: &str) -> Vec<Arc<Task>> {
        let mut named = Vec::new();
        for key in [Key::ExplicitName(name.to_owned().into()), Key::DefaultName(name.to_owned().into())] {
            named.extend(self.0.remove(&key).unwrap_or_default().iter().cloned());
        }
        named.sort_by_key(|task| task.order());
        named
    }

    /// Deals with the earlier runs of a task that is about to start. Gives whether it is to start.
    pub fn admit(&mut self, task: &Arc<Task>, overlap: Overlap) -> bool {
        let Some(runs) = self.0.get_mut(&Key::of_runs(task)) else { return true };
        let is_earlier = |run: &Arc<Task>| !Arc::ptr_eq(run, task);
        while let Some(run) =
            runs.pop_oldest_if(|run| is_earlier(run) && (overlap == Overlap::Replace || run.is_over()))
        {
            run.stop(Why::Replaced);
        }
        let has_earlier = runs.iter().next().is_some_and(is_earlier);
        if has_earlier && overlap == Overlap::Queue {
            task.set_pause(Pauses::QUEUE, true);
        }
        !(has_earlier && overlap == Overlap::Refuse)
    }
}

fn is_queued(task: &Task) -> bool {
    task.with(|state| state.control.as_ref().is_some_and(|control| control.pauses.contains(Pauses::QUEUE)))
}
