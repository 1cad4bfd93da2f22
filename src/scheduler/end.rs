//! Ending a coroutine: its bodies are dropped, its clean-ups run, and those who wait are told.

use super::{
    Core, Hub, Mail, Session, Task, TaskId, attempt,
    bare::Tie,
    enter,
    stack::ROOT,
    start::{MAX_NESTED_STARTS, next_order},
    state::{Life, Running, TaskKey},
    task::{Remains, Waiters},
    try_session,
};
use crate::{
    CoroutineError, CoroutineStatus,
    coroutine::body::Outcome,
    owner::{self, Entry},
};
use bevy_ecs::{entity::Entity, world::World};
use core::{
    sync::atomic::{AtomicU64, Ordering},
    task::Waker,
};
use std::sync::Arc;

/// Endings are nested up to this deep, and queued beyond.
const MAX_NESTED_ENDINGS: usize = 64;

/// Clean-ups that are due together run newest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Age(u64);

impl Age {
    pub fn now() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(COUNT.fetch_add(1, Ordering::Relaxed))
    }
}

pub(crate) struct Cleanup {
    age: Age,
    run: Box<dyn FnOnce(&mut World) + Send>,
}

impl Cleanup {
    pub fn new(run: impl FnOnce(&mut World) + Send + 'static) -> Self {
        Self { age: Age::now(), run: Box::new(run) }
    }

    /// Ends a coroutine that has been stopped, in its turn among the other clean-ups.
    pub fn ending(task: Arc<Task>, age: Age) -> Self {
        let run = move |world: &mut World| _ = enter(world, |session| session.end_now(&task));
        Self { age, run: Box::new(run) }
    }

    /// Runs the clean-up of a guard that is being dropped, as soon as the world allows.
    pub fn run_for_guard(self, hub: &Hub) {
        let mut cleanup = Some(self);
        try_session(|session| {
            let mut core = (session.try_core()).filter(|_| core::ptr::eq(&*session.hub, hub))?;
            let task = session.current(&core)?;
            if core.slot(task).life == Life::Ending || std::thread::panicking() {
                core.add_cleanup(task, cleanup.take()?);
            } else if session.world_is_free() {
                drop(core);
                session.clean_up(cleanup.take()?, Some(task));
            }
            Some(())
        });
        if let Some(cleanup) = cleanup {
            hub.post(Mail::CleanUp(cleanup));
        }
    }
}

/// Work that runs user code. It is queued, so that a chain of it does not recurse.
pub(super) enum Chore {
    End(TaskKey),
    CleanUp(Cleanup),
    Tidy(Entity),
}

impl Core {
    pub fn add_cleanup(&mut self, task: TaskId, cleanup: Cleanup) {
        self.slot(task).extras().cleanups.push(cleanup);
    }

    pub fn doom(&mut self, id: TaskId) {
        if !core::mem::replace(&mut self.slot(id).doomed, true) {
            self.chores.push_back(Chore::End(self.key(id)));
        }
    }

    #[inline]
    pub(super) fn has_chores(&self) -> bool {
        !self.chores.is_empty() || self.steps.has_cancelled()
    }
}

impl Session {
    /// Dooms a coroutine whose component is gone. Unlike a stop, this lets one that is executing
    /// finish with a value. Gives `false` for a bare one that has ended, or is another app's.
    pub fn evict(&self, entry: &Entry) -> bool {
        let id = match entry {
            Entry::Task(task) => task.place_in(&self.hub).map(|(id, _)| id),
            Entry::Bare(bare) => self.core().find_bare(*bare),
        };
        match (id, entry) {
            (Some(id), _) => self.core().doom(id),
            (None, Entry::Task(task)) => task.stop(),
            (None, Entry::Bare(_)) => return false,
        }
        true
    }

    pub fn stop_everything(&self) {
        let mut core = self.core();
        core.exiting = true;
        for key in core.keys() {
            core.doom(key.id);
        }
        drop(core);
        self.settle();
        self.core().exiting = false;
    }

    /// Ends a stopped coroutine without waiting for its chore, since this may be inside another.
    pub(super) fn end_now(&self, task: &Task) {
        if let Some((id, _)) = task.place_in(&self.hub) {
            let mut core = self.core();
            if core.slot(id).life != Life::Executing && core.ending_owners.len() < MAX_NESTED_ENDINGS {
                drop(core);
                self.end(id, None);
            }
        }
    }

    fn tidy(&self, entity: Entity) {
        // One of its coroutines may still be cleaning up, and then that one tidies.
        if !self.core().ending_owners.contains(&entity) {
            self.shielded(None, |world| owner::tidy(world, entity));
        }
    }

    pub(super) fn tidy_later(&self, entity: Entity) {
        self.core().chores.push_back(Chore::Tidy(entity));
    }

    #[inline(never)]
    pub(super) fn do_chores(&self) {
        self.drop_cancelled_steps();
        if core::mem::replace(&mut self.core().doing_chores, true) {
            return;
        }
        // A generation is the coroutines that were started while the one before it was ending.
        let (mut generations, mut next_generation) = (0, next_order());
        loop {
            let mut core = self.core();
            let Some(chore) = core.chores.pop_front() else {
                core.doing_chores = false;
                core.nesting.endless_cleanups = false;
                return;
            };
            match chore {
                Chore::End(key) => {
                    if key.order >= next_generation {
                        (generations, next_generation) = (generations + 1, next_order());
                        core.nesting.endless_cleanups = generations >= MAX_NESTED_STARTS;
                    }
                    // One that is executing is ended by its resume.
                    let life = core.live(key).map(|slot| slot.life);
                    drop(core);
                    if let Some(Life::Unbegun | Life::Suspended) = life {
                        self.end(key.id, None);
                    }
                }
                Chore::CleanUp(cleanup) => {
                    drop(core);
                    self.clean_up(cleanup, None);
                }
                Chore::Tidy(entity) => {
                    drop(core);
                    self.tidy(entity);
                }
            }
            self.read_mail();
            self.drop_cancelled_steps();
        }
    }

    /// Ends a coroutine that is not executing. With no outcome it was stopped, or has failed.
    pub(super) fn end(&self, id: TaskId, outcome: Option<Outcome>) {
        let mut core = self.core();
        let outer = core.running.replace(Running::new(id, ROOT, Waker::noop()));
        let slot = core.slot(id);
        slot.life = Life::Ending;
        let has_extras = slot.extras.is_some();
        let failure = slot.extras.as_mut().and_then(|extras| extras.failure.take());
        let root = slot.root.take();
        let mut outranked = None;
        let (status, value, failure) = match (failure, outcome) {
            (Some(failure), outcome) => {
                outranked = outcome;
                (CoroutineStatus::Failed, None, Some(*failure))
            }
            (None, Some(Err(error))) => {
                let failure = core.failure_by_return(id, error);
                (CoroutineStatus::Failed, None, Some(failure))
            }
            (None, Some(Ok(value))) => (CoroutineStatus::Finished, Some(value), None),
            (None, None) => (CoroutineStatus::Stopped, None, None),
        };
        let Remains { entity, unused, waiters } = match *core.tie(id) {
            Tie::Task(ref task) => task.end(status, value),
            Tie::Bare(_, entity) => Remains { entity, unused: value, waiters: Waiters::default() },
        };
        core.ending_owners.push(entity);
        drop(core);

        if let Some(failure) = failure {
            self.report_failure(id, failure);
        }
        if has_extras {
            self.drop_frames(id, ROOT);
        }
        self.drop_for(id, (root, unused, outranked));
        self.release_leaked_waits(id);
        self.drop_cancelled_steps();
        self.run_cleanups(id);

        let mut core = self.core();
        core.running = outer;
        core.ending_owners.pop();
        core.leave_group(id);
        let mut slot = core.slots.remove(id as usize);
        if let Some(task) = slot.tie.task().filter(|_| slot.indexed) {
            core.namesakes.remove(task, entity, slot.order);
        }
        drop(core);
        if let Some(failure) = slot.extras.as_mut().and_then(|extras| extras.failure.take()) {
            self.report_for(&slot.tie, entity, "failed while it was ending", failure.error);
        }
        waiters.notify();
        self.tidy(entity);
        // This may be the last hold on the value that the body returned.
        if let Err(panic) = attempt(|| drop(slot)) {
            self.report(CoroutineError::from_panic(&*panic).into());
        }
    }

    fn release_leaked_waits(&self, id: TaskId) {
        let mut core = self.core();
        if core.slot(id).waits().next().is_none() {
            return;
        }
        let leaked: Vec<_> = core.slot(id).waits().map(|(wait, ..)| wait).collect();
        for wait in leaked {
            core.release(id, wait);
        }
    }

    fn run_cleanups(&self, id: TaskId) {
        loop {
            let mut core = self.core();
            let extras = core.slot(id).extras.as_mut();
            let cleanups = extras.map(|extras| core::mem::take(&mut extras.cleanups));
            let Some(mut cleanups) = cleanups.filter(|cleanups| !cleanups.is_empty()) else {
                return;
            };
            drop(core);
            cleanups.sort_unstable_by_key(|cleanup| cleanup.age);
            for cleanup in cleanups.into_iter().rev() {
                self.clean_up(cleanup, Some(id));
            }
        }
    }

    fn clean_up(&self, cleanup: Cleanup, of: Option<TaskId>) {
        self.shielded(of, cleanup.run);
        self.shielded(of, World::flush);
    }

    /// Drops a user's value, whose destructor may panic.
    pub(super) fn drop_for<T>(&self, task: TaskId, value: T) {
        if let Err(panic) = attempt(|| drop(value)) {
            let error = CoroutineError::from_panic(&*panic);
            self.core().fail(task, ROOT, error.into());
        }
    }
}
