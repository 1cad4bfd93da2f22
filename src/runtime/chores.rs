//! Ending the coroutines that have been stopped. That runs a user's code, which may stop more, so the
//! work is queued and a chain of it does not recurse.

use super::{Runtime, nesting::MAX_NESTED_STARTS};
use crate::{
    age::Age,
    task::{Cleanup, Flags, State, Task},
    trim::Trim,
};
use bevy_ecs::{entity::EntityHashMap, prelude::*};
use core::mem;
use std::{collections::VecDeque, sync::Arc};

/// Endings are nested up to this deep, and queued beyond.
const MAX_NESTED_ENDINGS: u32 = 32;

#[derive(Default)]
pub(super) struct Chores {
    queue: VecDeque<Chore>,
    /// The doomed coroutines by their scope. Only a start needs that, so it is filled in when one asks.
    doomed_in: EntityHashMap<VecDeque<Arc<Task>>>,
    /// How many at the front of the queue are in `doomed_in`.
    indexed: usize,
}

pub(super) enum Chore {
    End(Arc<Task>),
    CleanUp(Cleanup),
}

impl Chores {
    pub fn trim_for(&mut self, usual: usize) {
        self.queue.trim_for(usual);
    }

    /// The next doomed coroutine in a scope, of those that started before `order`.
    fn next_doomed_in(&mut self, scope: Entity, order: Age) -> Option<Arc<Task>> {
        for chore in self.queue.range(mem::replace(&mut self.indexed, self.queue.len())..) {
            if let Chore::End(task) = chore {
                self.doomed_in.entry(task.with(|state| state.scope())).or_default().push_back(task.clone());
            }
        }
        self.doomed_in.get_mut(&scope)?.pop_front_if(|task| task.order() < order)
    }
}

impl Runtime {
    pub(super) fn add_chore(&self, chore: Chore) {
        self.core(|core| core.chores.queue.push_back(chore));
        self.nesting().has_chores.set(true);
    }

    fn next_chore(&self) -> Option<Chore> {
        let has_chores = &self.nesting().has_chores;
        if !has_chores.get() {
            return None;
        }
        self.core(|core| {
            let chores = &mut core.chores;
            chores.indexed = chores.indexed.saturating_sub(1);
            has_chores.set(chores.queue.len() > 1);
            if chores.queue.len() <= 1 {
                chores.doomed_in = EntityHashMap::new();
            }
            chores.queue.pop_front()
        })
    }

    /// Has a coroutine ended as soon as it is not executing. If it returns first it keeps its value,
    /// unless it was also asked to stop.
    ///
    /// Gives `false`, and does nothing, for a task that has yet to start or is another app's.
    pub fn doom(&self, task: &Arc<Task>) -> bool {
        let is_new = task.with(|state| {
            if !self.runs(state) {
                return None;
            }
            let is_new = !state.has_ended() && !state.flags.contains(Flags::DOOMED);
            state.flags.insert(Flags::DOOMED);
            Some(is_new)
        });
        if is_new == Some(true) {
            self.add_chore(Chore::End(task.clone()));
        }
        is_new.is_some()
    }

    pub(super) fn runs(&self, state: &State) -> bool {
        state.group.as_ref().is_some_and(|group| Arc::ptr_eq(&group.hub, self.hub()))
    }

    /// Stops every coroutine, and lets none start meanwhile.
    pub fn stop_everything(&self, world: &mut World) {
        self.nesting().is_exiting.set(true);
        for task in self.hub().tasks() {
            self.doom(&task);
        }
        self.settle(world);
        self.nesting().is_exiting.set(false);
    }

    #[inline(never)]
    pub(super) fn do_chores(&self, world: &mut World) {
        let nesting = self.nesting();
        if nesting.is_doing_chores.get() {
            return;
        }
        nesting.is_doing_chores.set(true);
        // A generation is the coroutines that were started while the one before it was ending.
        let mut generations = 0;
        let mut next_generation = Age::upcoming();
        while let Some(chore) = self.next_chore() {
            match chore {
                Chore::End(task) => {
                    if task.order() >= next_generation {
                        generations += 1;
                        next_generation = Age::upcoming();
                        nesting.has_endless_cleanups.set(generations >= MAX_NESTED_STARTS);
                    }
                    self.end(world, &task, None);
                }
                Chore::CleanUp(cleanup) => self.clean_up(world, cleanup, None),
            }
            self.read_mail(world);
        }
        nesting.has_endless_cleanups.set(false);
        nesting.is_doing_chores.set(false);
    }

    /// Ends the stopped coroutines in a new one's scope, so that it sees the effect of their clean-ups.
    pub(super) fn end_stopped_before(&self, world: &mut World, task: &Arc<Task>) {
        self.read_mail(world);
        if self.nesting().has_chores.get() {
            self.end_stopped_in(world, task.with(|state| state.scope()), task.order());
        }
    }

    /// Ends the stopped coroutines in a scope that started before `order`, ahead of their chores.
    pub fn end_stopped_in(&self, world: &mut World, scope: Entity, order: Age) {
        while self.can_nest_ending()
            && let Some(task) = self.core(|core| core.chores.next_doomed_in(scope, order))
        {
            self.end(world, &task, None);
            self.read_mail(world);
        }
    }

    fn can_nest_ending(&self) -> bool {
        self.nesting().endings.get() < MAX_NESTED_ENDINGS
    }

    /// Ends a coroutine that has been stopped without waiting for its chore, as this may be inside another.
    pub fn end_now(&self, world: &mut World, task: &Arc<Task>) {
        if self.can_nest_ending() {
            self.end(world, task, None);
        }
    }
}
