//! When per-frame steps run, and with how much time. Where their closures are kept is up to
//! [`StepRows`].
//!
//! A step is *in gear* when its row needs only the frame's delta and its speed, and those rows run
//! in bulk. A new step, or one whose clock has changed, is *behind*: it is held out of the bulk
//! and given its exact time once, after which it is in gear again.

use super::{
    Clock, Core, Pass, Purpose, Session, TaskId, Until, attempt,
    clock::{Axis, NEVER},
    stack::ROOT,
    waits::WaitId,
};
use crate::CoroutineError;
use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use core::{
    any::{Any, TypeId},
    mem,
};
use slab::Slab;

pub(crate) type StepId = u32;

/// The seconds that each [`Gear`] has moved in this pass. Negative means that it does not step.
pub(crate) type Deltas = [f64; 4];

/// Which clock drives a row.
#[derive(Clone, Copy)]
pub(crate) enum Gear {
    Virtual,
    Real,
    Fixed,
    Held,
}

impl From<Clock> for Gear {
    fn from(clock: Clock) -> Self {
        match clock {
            Clock::Virtual => Self::Virtual,
            Clock::Real => Self::Real,
            Clock::Fixed => Self::Fixed,
        }
    }
}

/// Where in its [`StepRows`] a step is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    List(u32),
    Target,
    /// It is over, and this is the index of its result.
    Done(u32),
}

pub(crate) struct NewStep {
    pub until: Until,
    pub id: StepId,
    pub gear: Gear,
    pub speed: f64,
}

/// All the steps of one closure type.
pub(crate) trait StepRows: Any + Send {
    /// Steps every row that is in gear.
    fn run(&mut self, session: &Session, world: &mut World, deltas: &Deltas);
    fn run_one(&mut self, session: &Session, world: &mut World, id: StepId, seconds: f64);
    fn shift(&mut self, session: &Session, world: &mut World, id: StepId, gear: Gear, speed: f64);
    /// Takes out the step's row or result, and gives it if it has a destructor.
    fn remove(&mut self, session: &Session, world: &mut World, id: StepId) -> Option<Box<dyn Any>>;
    /// Whether `run` has housekeeping to do even when there are no steps.
    fn needs_upkeep(&self) -> bool;
}

struct Step {
    task: TaskId,
    /// `None` before its future has registered, and after that has been dropped.
    wait: Option<WaitId>,
    rows: u32,
    target: Entity,
    place: Place,
    clock: Clock,
    /// For a step that is behind, its coroutine's readings when it last ran.
    last_ran: Option<Moment>,
    is_listed_behind: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Moment {
    time: u64,
    frame: u64,
}

struct Store {
    /// Empty while in use.
    rows: Option<Box<dyn StepRows>>,
    steps_by_clock: [usize; 3],
}

#[derive(Default)]
pub(super) struct Steps {
    steps: Slab<Step>,
    /// In order of first use, which is the order that they run in.
    stores: Vec<Store>,
    store_by_type: HashMap<TypeId, u32>,
    behind: Vec<StepId>,
    cancelled: Vec<StepId>,
    /// By clock, the shared readings at the last bulk run.
    last_ran: [Moment; 3],
}

impl Steps {
    pub fn owner(&self, id: StepId) -> Option<TaskId> {
        let step = self.steps.get(id as usize)?;
        step.wait.map(|_| step.task)
    }

    pub fn set_wait(&mut self, id: StepId, wait: WaitId) {
        self.steps[id as usize].wait = Some(wait);
    }

    pub fn cancel(&mut self, id: StepId) {
        self.steps[id as usize].wait = None;
        self.cancelled.push(id);
    }

    #[inline]
    pub fn has_cancelled(&self) -> bool {
        !self.cancelled.is_empty()
    }

    fn list_behind(&mut self, id: StepId) {
        if !mem::replace(&mut self.steps[id as usize].is_listed_behind, true) {
            self.behind.push(id);
        }
    }

    fn remove(&mut self, id: StepId) {
        let step = self.steps.remove(id as usize);
        self.stores[step.rows as usize].steps_by_clock[step.clock as usize] -= 1;
    }
}

impl Core {
    fn shared_moment(&self, clock: Clock) -> Moment {
        Moment {
            time: self.lines[clock.line(Axis::Time)].now,
            frame: self.lines[clock.line(Axis::Frames)].now,
        }
    }

    fn own_moment(&self, task: TaskId, shared: Moment) -> Moment {
        let slot = &self.slots[task as usize];
        Moment { time: slot.own_at(Axis::Time, shared.time), frame: slot.own_at(Axis::Frames, shared.frame) }
    }

    pub fn step_rows_index<R: StepRows>(&self) -> Option<u32> {
        self.steps.store_by_type.get(&TypeId::of::<R>()).copied()
    }

    /// `make` is given the index that this returns.
    pub fn add_step_rows<R: StepRows>(&mut self, make: impl FnOnce(u32) -> R) -> u32 {
        let index = self.steps.stores.len() as u32;
        self.steps.stores.push(Store { rows: Some(Box::new(make(index))), steps_by_clock: [0; 3] });
        self.steps.store_by_type.insert(TypeId::of::<R>(), index);
        index
    }

    pub fn step_rows<R: StepRows>(&mut self, index: u32) -> Option<&mut R> {
        let rows: &mut dyn Any = self.steps.stores[index as usize].rows.as_deref_mut()?;
        rows.downcast_mut()
    }

    /// Begins a step that lasts `nanos`. The caller makes its row and registers its wait.
    pub fn add_step(
        &mut self,
        task: TaskId,
        rows: u32,
        target: Entity,
        nanos: u64,
        purpose: Purpose,
    ) -> Result<NewStep, CoroutineError> {
        let deadline = self.deadline(task, Axis::Time, nanos)?;
        let slot = &self.slots[task as usize];
        let (clock, speed) = (slot.clock, slot.speed());
        let now = self.shared_moment(clock);
        let in_gear = !slot.paused && now == self.steps.last_ran[clock as usize];
        let id = self.steps.steps.insert(Step {
            task,
            wait: None,
            rows,
            target,
            place: Place::Target,
            clock,
            last_ran: (!in_gear).then(|| self.own_moment(task, now)),
            is_listed_behind: false,
        }) as StepId;
        self.steps.stores[rows as usize].steps_by_clock[clock as usize] += 1;
        if !in_gear {
            self.steps.list_behind(id);
        }
        let gear = if in_gear { clock.into() } else { Gear::Held };
        let until = Until::Step { deadline, id, purpose };
        Ok(NewStep { until, id, gear, speed })
    }

    pub fn step_place(&mut self, id: StepId) -> (Entity, &mut Place) {
        let step = &mut self.steps.steps[id as usize];
        (step.target, &mut step.place)
    }

    /// The target of a step that is still in the list of this store.
    pub fn listed_step(&self, rows: u32, id: StepId) -> Option<Entity> {
        let step = self.steps.steps.get(id as usize)?;
        (step.rows == rows && matches!(step.place, Place::List(_))).then_some(step.target)
    }

    /// The steps of one store whose rows are on their targets.
    pub fn steps_on_targets(&self, rows: u32) -> Vec<(StepId, Entity)> {
        let steps = self.steps.steps.iter();
        let steps = steps.filter(|(_, step)| step.rows == rows && step.place == Place::Target);
        steps.map(|(id, step)| (id as StepId, step.target)).collect()
    }

    /// If the step is over, ends its wait, forgets it, and gives the index of its result.
    pub fn take_done_step(&mut self, task: TaskId, id: StepId) -> Option<u32> {
        let step = self.steps.steps.get(id as usize)?;
        let (Place::Done(result), Some(wait)) = (step.place, step.wait) else {
            return None;
        };
        self.slot(task).record_mut(wait)?.until = Until::Over;
        self.steps.remove(id);
        Some(result)
    }

    fn steps_of(&self, task: TaskId) -> Vec<StepId> {
        let waits = self.slots[task as usize].waits();
        let steps = waits.filter_map(|(.., record)| match record.until {
            Until::Step { id, .. } => Some(id),
            _ => None,
        });
        let mut steps: Vec<_> = steps.collect();
        steps.sort_by_key(|&id| self.steps.steps[id as usize].rows);
        steps
    }

    /// Takes a coroutine's steps out of gear. Call it before changing that coroutine's clock.
    pub(super) fn hold_steps(&mut self, task: TaskId) {
        let clock = self.slot(task).clock;
        let last_ran = self.own_moment(task, self.steps.last_ran[clock as usize]);
        for id in self.steps_of(task) {
            self.steps.steps[id as usize].last_ran.get_or_insert(last_ran);
            self.steps.list_behind(id);
        }
    }
}

impl Session {
    /// Records that a step's row has given its result, and wakes the body that awaits it.
    pub fn finish_step(&self, id: StepId, result: u32) {
        let mut core = self.core();
        let step = &mut core.steps.steps[id as usize];
        step.place = Place::Done(result);
        let (task, Some(wait)) = (step.task, step.wait) else {
            return;
        };
        if let Some(record) = core.slot(task).record_mut(wait)
            && let Until::Step { deadline, .. } = &mut record.until
        {
            *deadline = NEVER;
        }
        drop(core);
        self.notify(task, wait);
    }

    /// Fails the coroutine whose step has panicked.
    pub fn fail_step(&self, id: StepId, error: CoroutineError) {
        let mut core = self.core();
        let step = &core.steps.steps[id as usize];
        if let (task, Some(wait)) = (step.task, step.wait) {
            let mut waits = core.slots[task as usize].waits();
            let frame = waits.find_map(|(other, frame, _)| (other == wait).then_some(frame));
            drop(waits);
            core.fail(task, frame.unwrap_or(ROOT), error.into());
        }
    }

    /// Drops a step's closure or result, whose destructor may panic.
    pub fn drop_step<T>(&self, id: StepId, value: T) {
        if let Err(panic) = attempt(|| drop(value)) {
            self.fail_step(id, CoroutineError::from_panic(&*panic));
        }
    }

    fn with_rows(&self, index: u32, f: impl FnOnce(&mut dyn StepRows, &mut World)) {
        let Some(mut rows) = self.core().steps.stores[index as usize].rows.take() else {
            return;
        };
        self.world(|world| f(&mut *rows, world));
        self.stepping.set(None);
        self.core().steps.stores[index as usize].rows = Some(rows);
    }

    pub(super) fn run_steps(&self, pass: Pass) {
        let mut deltas: Deltas = [-1.0; 4];
        let in_pass = |clock: Clock| clock.line(Axis::Frames).pass() == pass;
        let mut core = self.core();
        for clock in Clock::ALL.into_iter().filter(|&clock| in_pass(clock)) {
            let now = core.shared_moment(clock);
            let before = mem::replace(&mut core.steps.last_ran[clock as usize], now);
            deltas[clock as usize] = (now.time - before.time) as f64 * 1e-9;
        }
        let stores = core.steps.stores.len();
        if stores == 0 || pass == Pass::Last {
            return;
        }
        let mut behind = mem::take(&mut core.steps.behind);
        drop(core);

        behind.retain(|&id| self.take_out_of_gear(id, in_pass));
        for index in 0..stores {
            let core = self.core();
            let store = &core.steps.stores[index];
            let has_steps = |clock| in_pass(clock) && store.steps_by_clock[clock as usize] > 0;
            let upkeep = pass == Pass::Main && store.rows.as_ref().is_some_and(|r| r.needs_upkeep());
            let has_work = upkeep || Clock::ALL.into_iter().any(has_steps);
            drop(core);
            if has_work {
                self.with_rows(index as u32, |rows, world| rows.run(self, world, &deltas));
            }
        }
        for id in behind.drain(..) {
            self.catch_up(id, false);
        }

        let mut core = self.core();
        behind.append(&mut core.steps.behind);
        core.steps.behind = behind;
        drop(core);
        self.shielded(None, World::flush);
    }

    /// Holds a listed step's row, and says whether it is to catch up in this pass.
    fn take_out_of_gear(&self, id: StepId, in_pass: impl Fn(Clock) -> bool) -> bool {
        let mut core = self.core();
        let step = core.steps.steps.get_mut(id as usize);
        let Some(step) = step.filter(|step| step.is_listed_behind) else {
            return false;
        };
        if !in_pass(step.clock) {
            core.steps.behind.push(id);
            return false;
        }
        step.is_listed_behind = false;
        let index = step.rows;
        drop(core);
        self.with_rows(index, |rows, world| {
            rows.shift(self, world, id, Gear::Held, 0.0);
        });
        true
    }

    /// Gives a step that is behind the time that it is owed. In a pass that is at most once per
    /// frame and puts it back in gear; in a skip it is at every jump.
    fn catch_up(&self, id: StepId, in_skip: bool) {
        let mut core = self.core();
        let step = &core.steps.steps[id as usize];
        let (task, index, clock) = (step.task, step.rows, step.clock);
        let (Some(last_ran), Some(_)) = (step.last_ran, step.wait) else {
            return;
        };
        let slot = &core.slots[task as usize];
        let speed = slot.speed();
        if slot.paused || slot.doomed {
            return;
        }
        let now = core.own_moment(task, core.shared_moment(clock));
        let runs = in_skip || now.frame != last_ran.frame;
        let in_gear = !in_skip && (runs || now.time == last_ran.time);
        if runs || in_gear {
            core.steps.steps[id as usize].last_ran = (!in_gear).then_some(now);
        } else {
            core.steps.list_behind(id);
        }
        drop(core);
        self.with_rows(index, |rows, world| {
            if runs {
                let seconds = now.time.saturating_sub(last_ran.time) as f64 * 1e-9;
                rows.run_one(self, world, id, seconds);
            }
            if in_gear {
                rows.shift(self, world, id, clock.into(), speed);
            }
        });
    }

    pub(super) fn catch_up_steps_of(&self, task: TaskId) {
        let steps = self.core().steps_of(task);
        for id in steps {
            self.catch_up(id, true);
        }
    }

    #[inline]
    pub(super) fn drop_cancelled_steps(&self) {
        if self.core().steps.has_cancelled() {
            self.drop_each_cancelled_step();
        }
    }

    #[inline(never)]
    fn drop_each_cancelled_step(&self) {
        loop {
            let mut core = self.core();
            let Some(id) = core.steps.cancelled.pop() else {
                return;
            };
            let index = core.steps.steps[id as usize].rows;
            drop(core);
            let mut removed = None;
            self.with_rows(index, |rows, world| removed = rows.remove(self, world, id));
            self.core().steps.remove(id);
            // Outside the world closure, so that a guard in it can clean up at once.
            if let Err(panic) = attempt(|| drop(removed)) {
                self.report(CoroutineError::from_panic(&*panic).into());
            }
        }
    }
}
