//! Ending the coroutines that have been stopped, and beginning those that had to wait for that. Both run
//! a user's code, which may stop and start more, so the work is queued and a chain of it does not recurse.

use super::{Runtime, nesting::MAX_NESTED_STARTS};
use crate::{
    age::Age,
    task::{Cleanup, Flags, Phase, State, Task, Why},
    trim::Trim,
};
use bevy_ecs::prelude::*;
use core::mem;
use std::{collections::VecDeque, sync::Arc};

/// Endings are nested up to this deep, and queued beyond.
const MAX_NESTED_ENDINGS: u32 = 32;

#[derive(Default)]
pub(super) struct Chores {
    queue: VecDeque<Chore>,
    /// Stopped coroutines that have a branch which is executing, and must end first.
    parents: Vec<Arc<Task>>,
    /// Starts that wait for the stopped coroutines to clean up.
    starts: VecDeque<Arc<Task>>,
}

pub(super) enum Chore {
    End(Arc<Task>),
    CleanUp(Cleanup),
}

impl Chores {
    pub fn trim_for(&mut self, usual: usize) {
        self.queue.trim_for(usual);
        self.starts.trim_for(usual);
    }

    fn is_empty(&self) -> bool {
        self.queue.is_empty() && self.starts.is_empty()
    }
}

/// Counts the generations of a chain, each of which was started while the one before was at work.
struct Generations {
    count: u32,
    next_begins_at: Age,
}

impl Generations {
    fn new() -> Self {
        Self { count: 0, next_begins_at: Age::upcoming() }
    }

    /// Takes note of a task's turn, and gives whether the chain seems endless.
    fn is_endless_at(&mut self, task: &Task) -> bool {
        if task.order() >= self.next_begins_at {
            self.count += 1;
            self.next_begins_at = Age::upcoming();
        }
        self.count >= MAX_NESTED_STARTS
    }
}

impl Runtime {
    fn with_chores<R>(&self, f: impl FnOnce(&mut Chores) -> R) -> R {
        self.core(|core| {
            let result = f(&mut core.chores);
            self.nesting().has_chores.set(!core.chores.is_empty());
            result
        })
    }

    pub(super) fn add_chore(&self, chore: Chore) {
        self.with_chores(|chores| chores.queue.push_back(chore));
    }

    fn take_chore<R>(&self, take: impl FnOnce(&mut Chores) -> Option<R>) -> Option<R> {
        if self.nesting().has_chores.get() { self.with_chores(take) } else { None }
    }

    /// Has a coroutine ended as soon as it is not executing. If it returns first it keeps its value,
    /// unless it was also asked to stop.
    ///
    /// Gives `false`, and does nothing, for a task that has yet to start or is another app's.
    pub fn doom(&self, task: &Arc<Task>, why: Why) -> bool {
        let old = task.with(|state| {
            let old = self.runs(state).then_some((state.phase, state.flags))?;
            state.flags.insert(Flags::DOOMED);
            state.note_stop(why);
            Some(old)
        });
        let Some((phase, flags)) = old else { return false };
        match phase {
            _ if flags.contains(Flags::DOOMED) => {}
            Phase::Executing => self.nesting().doomed_midway.add(1),
            Phase::Unbegun | Phase::Suspended => self.add_chore(Chore::End(task.clone())),
            Phase::Unstarted | Phase::Finished | Phase::Stopped | Phase::Failed => {}
        }
        true
    }

    /// One that was doomed while it executed has suspended. Its parents can end after it.
    pub(super) fn note_doomed_suspended(&self) {
        self.nesting().doomed_midway.add(-1);
        self.with_chores(|chores| {
            chores.queue.extend(mem::take(&mut chores.parents).into_iter().map(Chore::End))
        });
    }

    /// Has a doomed coroutine's end wait if a branch of it is executing, and gives whether that is so.
    pub(super) fn put_off_for_branch(&self, task: &Arc<Task>) -> bool {
        let can_wait = |state: &mut State| {
            let has_branches = state.control.as_ref().is_some_and(|control| !control.branches.is_empty());
            has_branches && state.phase == Phase::Suspended && state.flags.contains(Flags::DOOMED)
        };
        if !task.with(can_wait) {
            return false;
        }
        let mut executing = task.family();
        executing.retain(|branch| branch.with(|state| state.phase == Phase::Executing));
        for branch in &executing {
            branch.stop(Why::ParentEnded);
            self.doom(branch, Why::ParentEnded);
        }
        if !executing.is_empty() {
            self.with_chores(|chores| chores.parents.push(task.clone()));
        }
        !executing.is_empty()
    }

    pub(super) fn runs(&self, state: &State) -> bool {
        state.group.as_ref().is_some_and(|group| Arc::ptr_eq(&group.hub, self.hub()))
    }

    /// Stops every ordinary coroutine, and lets none start meanwhile.
    pub fn stop_everything(&self, world: &mut World) {
        self.nesting().is_exiting.set(true);
        for task in self.hub().tasks() {
            // A save on exit must still hold the saved ones.
            if !task.has(Flags::SAVED) {
                self.doom(&task, Why::Exit);
            }
        }
        self.settle(world);
        self.nesting().is_exiting.set(false);
    }

    #[inline(never)]
    pub(super) fn do_chores(&self, world: &mut World) {
        self.end_doomed(world);
        self.begin_waiting_starts(world);
    }

    fn end_doomed(&self, world: &mut World) {
        let nesting = self.nesting();
        if nesting.is_ending_doomed.get() {
            return;
        }
        nesting.is_ending_doomed.set(true);
        let was_endless = nesting.is_chain_endless.get();
        let mut generations = Generations::new();
        while let Some(chore) = self.take_chore(|chores| chores.queue.pop_front()) {
            match chore {
                Chore::End(task) => {
                    nesting.is_chain_endless.set(generations.is_endless_at(&task) || was_endless);
                    self.end(world, &task, None);
                }
                Chore::CleanUp(cleanup) => self.clean_up(world, cleanup, None),
            }
            self.read_mail(world);
        }
        nesting.is_chain_endless.set(was_endless);
        nesting.is_ending_doomed.set(false);
    }

    fn begin_waiting_starts(&self, world: &mut World) {
        let nesting = self.nesting();
        if nesting.is_beginning_starts.get() || nesting.is_in_ending() || nesting.doomed_midway.get() > 0 {
            return;
        }
        nesting.is_beginning_starts.set(true);
        let mut generations = Generations::new();
        while nesting.doomed_midway.get() == 0
            && let Some(task) = self.take_chore(|chores| chores.starts.pop_front())
        {
            nesting.is_chain_endless.set(generations.is_endless_at(&task));
            if task.with(|state| state.phase == Phase::Unbegun) {
                self.begin(world, &task, None);
            }
        }
        nesting.is_chain_endless.set(false);
        nesting.is_beginning_starts.set(false);
    }

    /// Ends the stopped coroutines, so that a new one sees the effect of their clean-ups. If some cannot
    /// end yet, it has the new one begin after them, and gives `false`.
    pub(super) fn clear_the_way_for(&self, world: &mut World, task: &Arc<Task>) -> bool {
        let nesting = self.nesting();
        self.read_mail(world);
        if nesting.has_chores.get() && !nesting.is_in_ending() {
            self.end_doomed(world);
        }
        let has_work_ahead = |chores: &mut Chores| {
            let is_done = |chore: &mut Chore| matches!(chore, Chore::End(task) if task.has_ended());
            while chores.queue.pop_front_if(is_done).is_some() {}
            Some(!chores.is_empty())
        };
        let must_wait = nesting.doomed_midway.get() > 0
            || (nesting.is_in_ending() && self.take_chore(has_work_ahead) == Some(true));
        // A branch of one that is about to end would never begin.
        if !must_wait || task.lineage().any(|task| task.with(|state| state.flags.contains(Flags::DOOMED))) {
            return true;
        }
        self.with_chores(|chores| chores.starts.push_back(task.clone()));
        false
    }

    /// Ends a coroutine that has been stopped without waiting for its chore, as this may be inside another.
    pub fn end_now(&self, world: &mut World, task: &Arc<Task>) {
        if self.nesting().endings.get() < MAX_NESTED_ENDINGS {
            self.end(world, task, None);
        }
    }
}
