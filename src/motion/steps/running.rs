//! When each step runs, and with how much time.

use super::{CROWDED, LAYERS, Mode, StepKey, StepRecord, Steps};
use crate::{
    coroutine::Clock,
    error::CoroutineError,
    motion::rows::{Run, StepEnd},
    runtime::{Runtime, on_behalf_of},
    sync::attempt,
    task::{BodyId, Flags, ROOT, State, Task},
    time::{Axis, Pass},
};
use bevy_ecs::{change_detection::Tick, prelude::*};
use core::{cell::Cell, mem};
use slab::Slab;
use std::sync::Arc;

impl Steps {
    pub(super) fn run_pass(&mut self, runtime: &Runtime, world: &mut World, pass: Pass) {
        self.take_in_changes(runtime);
        let clocks: &[_] = match pass {
            Pass::Fixed => &[Clock::Fixed],
            Pass::Manual => &[Clock::Manual],
            _ => &[Clock::Virtual, Clock::Real],
        };
        let mut nanos = [0.0; 4];
        for &clock in clocks {
            let time = runtime.counters.get(Axis::Time.counter(clock));
            let last_run = &mut self.last_run[clock as usize];
            nanos[clock as usize] = (time - mem::replace(&mut last_run.time, time)) as f64;
            last_run.frame = runtime.counters.get(Axis::Frames.counter(clock));
        }
        for layer in 0..LAYERS {
            for &clock in clocks {
                self.run_bulk(runtime, world, layer, clock, nanos[clock as usize]);
            }
            let mut alone = mem::take(&mut self.alone[layer]);
            alone.sort_unstable();
            alone.retain(|&key| self.run_listed(runtime, world, key, clocks));
            self.alone[layer] = alone;
            // The next layer's writes must look newer to this one.
            world.increment_change_tick();
        }
        self.finish_ended(runtime);
    }

    /// Removes the steps whose wait has gone, and has the others that have changed run alone.
    fn take_in_changes(&mut self, runtime: &Runtime) {
        let mut changed = mem::take(&mut self.changed);
        runtime.take_changed_steps(&mut changed);
        for number in changed.drain(..) {
            let Some(key) = self.key(number) else { continue };
            let StepRecord { task, waker, .. } = &self.records[number as usize];
            let is_awaited = task.with(|state| match waker {
                Some(waker) => waker.is_live(state),
                None => body_awaiting(state, number).is_some(),
            });
            match is_awaited {
                true => self.leave_bulk(key),
                false => drop_for(runtime, &task.clone(), self.remove(key)),
            }
        }
        self.changed = changed;
    }

    fn leave_bulk(&mut self, key: StepKey) {
        let record = &mut self.records[key.number as usize];
        let Some(row) = record.row else { return };
        let store = &mut self.stores[record.store];
        let (frame, tick, is_listed) = match record.mode {
            Mode::Alone { frame, tick, is_listed } => (frame, tick, is_listed),
            Mode::InBulk { frame_offset } => {
                store.rows.set_rate(row, None);
                store.in_bulk -= 1;
                self.in_bulk -= 1;
                let last_run = self.last_run[store.clock as usize];
                (last_run.frame.wrapping_add(frame_offset), last_run.ticks[store.layer], false)
            }
        };
        record.mode = Mode::Alone { frame, tick, is_listed: true };
        if !is_listed {
            self.alone[store.layer].push(key);
        }
    }

    fn run_bulk(&mut self, runtime: &Runtime, world: &mut World, layer: usize, clock: Clock, nanos: f64) {
        let tick = mem::replace(&mut self.last_run[clock as usize].ticks[layer], world.change_tick());
        let stores = self.stores.iter_mut().take_while(|_| self.in_bulk > 0);
        for store in stores.filter(|store| (store.layer, store.clock) == (layer, clock) && store.in_bulk > 0)
        {
            let run = |world: &mut World, run: &mut Run| store.rows.run_all(world, nanos, run);
            run_rows(runtime, world, &self.records, &mut self.ended, tick, run);
        }
    }

    /// Runs a listed step if its coroutine has had a frame since. Gives whether it stays listed.
    fn run_listed(&mut self, runtime: &Runtime, world: &mut World, key: StepKey, clocks: &[Clock]) -> bool {
        let Some(StepRecord {
            row: Some(row),
            mode: Mode::Alone { frame: last_frame, is_listed, .. },
            task,
            store,
            ..
        }) = self.get(key)
        else {
            return false;
        };
        let row = *row;
        let store = *store;
        let seen = task.with(|state| {
            let view = state.clock_at(&runtime.counters);
            let is_halted = state.flags.intersects(Flags::PAUSED | Flags::DOOMED);
            (!is_halted).then(|| (view.clock, view.read(Axis::Frames) as u64, view.speed()))
        });
        let Some((clock, frame, speed)) = seen else {
            *is_listed = false;
            return false;
        };
        if !clocks.contains(&clock) || frame == *last_frame {
            return true;
        }
        let shared_frame = runtime.counters.get(Axis::Frames.counter(clock));
        self.run_alone(runtime, world, key.number, true);
        let store = &mut self.stores[store];
        // A sum of scaled steps depends on where it began, and a rollback must give the same bits again.
        if store.layer == CROWDED || (store.clock == Clock::Manual && speed != 1.0) {
            world.increment_change_tick();
            return true;
        }
        store.rows.set_rate(row, Some(speed));
        store.in_bulk += 1;
        self.in_bulk += 1;
        self.records[key.number as usize].mode =
            Mode::InBulk { frame_offset: frame.wrapping_sub(shared_frame) };
        false
    }

    /// Runs a step outside its turn: up to its coroutine's clock, or else by no time.
    pub fn run_now(&mut self, runtime: &Runtime, world: &mut World, key: StepKey, catches_up: bool) {
        if self.get(key).is_some() {
            self.leave_bulk(key);
            self.run_alone(runtime, world, key.number, catches_up);
            world.increment_change_tick();
            self.finish_ended(runtime);
        }
    }

    fn run_alone(&mut self, runtime: &Runtime, world: &mut World, number: u32, catches_up: bool) {
        let record = &mut self.records[number as usize];
        let (Some(row), Mode::Alone { frame, tick, .. }) = (record.row, &mut record.mode) else { return };
        let total = catches_up.then(|| {
            record.task.with(|state| {
                let clock = state.clock_at(&runtime.counters);
                *frame = clock.read(Axis::Frames) as u64;
                clock.read(Axis::Time).saturating_sub(record.began) as f64
            })
        });
        let last_tick = mem::replace(tick, world.change_tick());
        let rows = &mut self.stores[record.store].rows;
        let run = |world: &mut World, run: &mut Run| rows.run_one(world, row, total, run);
        run_rows(runtime, world, &self.records, &mut self.ended, last_tick, run);
    }

    fn finish_ended(&mut self, runtime: &Runtime) {
        let mut ended = mem::take(&mut self.ended);
        // The order in which they ran depends on how many there are, and this must not.
        ended.sort_unstable_by_key(|&(number, _)| self.records[number as usize].age);
        for (number, ending) in ended.drain(..) {
            let step = self.remove_row(number);
            let record = &mut self.records[number as usize];
            if let StepEnd::Panicked(panic) = &ending {
                let body = record.task.with(|state| body_awaiting(state, number)).unwrap_or(ROOT);
                runtime.fail(&record.task, body, CoroutineError::from_panic(&**panic).into());
            }
            drop_for(runtime, &record.task, step);
            record.ending = Some(ending);
            if let Some(waker) = record.waker.take() {
                runtime.wake(waker);
            }
        }
        self.ended = ended;
    }
}

fn body_awaiting(state: &State, number: u32) -> Option<BodyId> {
    state.waits.iter().find_map(|(_, wait)| (wait.ends.step() == Some(number)).then_some(wait.body))
}

/// Runs closures of steps. They see the changes since `tick`, and a `Co` in one knows its coroutine.
fn run_rows(
    runtime: &Runtime,
    world: &mut World,
    records: &Slab<StepRecord>,
    ended: &mut Vec<(u32, StepEnd)>,
    tick: Tick,
    f: impl FnOnce(&mut World, &mut Run),
) {
    let stepping = &Cell::new(0);
    let find = || Some(records.get(stepping.get() as usize)?.task.clone());
    on_behalf_of(runtime, &find, || {
        world.last_change_tick_scope(tick, |world| f(world, &mut Run { stepping, ended }))
    });
}

/// Drops a step's closure or result, whose destructor may panic.
fn drop_for<T>(runtime: &Runtime, task: &Arc<Task>, value: T) {
    if let Err(panic) = attempt(|| drop(value)) {
        runtime.fail(task, ROOT, CoroutineError::from_panic(&*panic).into());
    }
}
