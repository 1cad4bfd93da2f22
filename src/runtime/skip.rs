//! Running some coroutines' clocks forward together, from deadline to deadline.
//!
//! The skip has a time of its own, and each member's clock moves by that times its speed. A clock is
//! only brought up to date when its coroutine has something to do, so a large skip is not quadratic.

use super::{
    Runtime,
    report::Limit,
    schedule::{After, WAKES},
};
use crate::{
    task::{Ends, Flags, Progress, Skip, State, Task, WaitId, WaitRecord},
    time::{Axis, Pass, TOLERANCE},
};
use bevy_ecs::world::World;
use core::{cmp::Reverse, iter::successors, mem, task::Waker};
use std::{
    collections::{BTreeMap, BTreeSet, BinaryHeap},
    sync::Arc,
};

const MAX_SKIPPED_WAITS: usize = 10_000;

struct Member {
    task: Arc<Task>,
    /// The skip's time when the clock was last brought up to date.
    synced_at: f64,
    has_jumped: bool,
    /// A speed of zero counts as one here, since a skip works at any speed.
    speed: f64,
    /// Counts the times that all of its deadlines were entered afresh.
    epoch: u32,
    /// The order of the coroutine that it is a branch of, at any remove, or else its own.
    family: u64,
    skipped: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Deadline {
    /// The bits of a time that is not negative, which sort as it does.
    time: u64,
    member: u64,
    wait: WaitId,
    stamp: u32,
    own: u64,
    epoch: u32,
}

struct Skipping<'a> {
    runtime: &'a Runtime,
    skip: Arc<Skip>,
    time: f64,
    /// By start order.
    members: BTreeMap<u64, Member>,
    woken: BTreeSet<u64>,
    /// Deadlines that keep the skip going, and those of timeouts, which do not.
    deadlines: [BinaryHeap<Reverse<Deadline>>; 2],
    /// By family, the members and waits of steps.
    steps: BTreeSet<(u64, u64, WaitId)>,
}

impl Runtime {
    /// Skips these coroutines and their branches now, and not in the next pass.
    pub fn finish(&self, world: &mut World, tasks: &[Arc<Task>]) {
        Task::skip_all(tasks);
        self.read_mail(world);
        if self.core(|core| core.nesting.nest_start()) {
            tasks
                .iter()
                .filter(|task| self.runs(task))
                .flat_map(Task::family)
                .for_each(|task| self.skip(world, &task));
            self.core(|core| core.nesting.unnest_start());
        }
    }

    /// Runs the skip that a coroutine has been asked to take part in.
    #[inline(never)]
    pub(super) fn skip(&self, world: &mut World, task: &Arc<Task>) {
        let Some(skip) = task.with(|state| state.control.as_ref()?.skip.clone()) else { return };
        if skip.is_running.with(|is_running| mem::replace(is_running, true)) {
            return;
        }
        skip.news.with(|news| news.push((task.clone(), None)));
        let (members, woken, deadlines, steps) = Default::default();
        let mut skipping = Skipping { runtime: self, skip, time: 0.0, members, woken, deadlines, steps };
        skipping.run(world);
        skipping.skip.is_running.with(|is_running| *is_running = false);
        while let Some(&order) = skipping.members.keys().next() {
            skipping.release(order);
        }
    }
}

impl Skipping<'_> {
    fn run(&mut self, world: &mut World) {
        loop {
            for (task, wait) in self.skip.news.with(mem::take) {
                self.look_at(&task, wait);
            }
            if let Some(order) = self.woken.pop_first() {
                self.resume(world, order);
            } else if !self.jump(world) {
                return;
            }
        }
    }

    fn is_member(&self, state: &State) -> bool {
        let skip = state.control.as_ref().and_then(|control| control.skip.as_ref());
        state.can_resume() && skip.is_some_and(|skip| Arc::ptr_eq(skip, &self.skip))
    }

    /// Takes in one new wait of a coroutine, or with none given all of them.
    fn look_at(&mut self, task: &Arc<Task>, wait: Option<WaitId>) {
        let (order, is_member) = task.with(|state| (state.order, self.is_member(state)));
        if !is_member {
            self.release(order);
            // Its wake went to the skip, and must now reach the pass.
            if self.woken.remove(&order) || wait == Some(WAKES) {
                self.runtime.schedule(task, After::Mail);
            }
            return;
        }
        let wait = wait.filter(|_| self.members.contains_key(&order));
        self.members.entry(order).or_insert_with(|| {
            let family =
                successors(Some(task.clone()), |task| task.parent()).last().map_or(order, |it| it.order());
            let (task, synced_at) = (task.clone(), self.time);
            Member { task, synced_at, has_jumped: false, speed: 1.0, epoch: 0, family, skipped: 0 }
        });
        self.sync(order, None);
        let (counters, pass) = (&self.runtime.counters, self.runtime.core(|core| core.pass));
        let Some(member) = self.members.get_mut(&order) else { return };
        let mut wakers = Vec::new();
        task.with(|state| {
            let records: Vec<_> = match wait {
                Some(id) => state.stack.wait(id).map(|record| (id, *record)).into_iter().collect(),
                None => state.stack.waits().map(|(id, record)| (id, *record)).collect(),
            };
            if wait.is_none() {
                member.speed =
                    Some(state.clock_at(counters).speed()).filter(|&speed| speed > 0.0).unwrap_or(1.0);
                member.epoch += 1;
            }
            for (id, record) in records.into_iter().filter(|(_, record)| record.progress != Progress::Over) {
                self.steps.extend(record.ends.is_step().then_some((member.family, order, id)));
                let Some(axis) = record.ends.axis() else { continue };
                let left = state.clock_at(counters).left(axis, record.deadline);
                if axis != Axis::Frames {
                    let time = (self.time + left as f64 / member.speed).to_bits();
                    let (stamp, own, epoch) = (record.stamp, record.deadline, member.epoch);
                    let deadline = Deadline { time, member: order, wait: id, stamp, own, epoch };
                    self.deadlines[usize::from(record.ends == Ends::Timeout)].push(Reverse(deadline));
                } else if left == 0 && pass == Some(Pass::of(state.clock)) {
                    // Its turn in this round has yet to come.
                    state.stack.end_wait(id, &mut wakers);
                }
            }
            self.woken.extend((state.stack.is_woken() && wait.is_none_or(|id| id == WAKES)).then_some(order));
        });
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Brings a member's clock up to the skip's time. If that is a deadline's, it lands exactly on it.
    fn sync(&mut self, order: u64, exactly: Option<u64>) {
        let Some(member) = self.members.get_mut(&order) else { return };
        let behind = (self.time - mem::replace(&mut member.synced_at, self.time)) * member.speed;
        let jump = exactly.unwrap_or(behind.round() as u64);
        if jump > 0 {
            member.has_jumped = true;
            member.task.with(|state| state.control().own_clock.get_or_insert_default().jump(jump));
        }
    }

    fn resume(&mut self, world: &mut World, order: u64) {
        self.sync(order, None);
        let Some(member) = self.members.get_mut(&order) else { return };
        member.skipped += 1;
        let (task, is_at_limit) = (member.task.clone(), member.skipped >= MAX_SKIPPED_WAITS);
        self.runtime.resume(world, &task);
        if is_at_limit && !task.has_ended() {
            self.runtime.warn(Limit::Skip, &task, None);
            self.release(order);
        }
    }

    /// The first deadline of one kind that still holds, with its wait and how far off it is.
    fn first(&mut self, kind: usize) -> Option<(Deadline, WaitRecord, u64)> {
        loop {
            let &Reverse(deadline) = self.deadlines[kind].peek()?;
            let member = self.members.get(&deadline.member).filter(|member| member.epoch == deadline.epoch);
            let found = member.and_then(|member| {
                member.task.with(|state| {
                    let record = *state.stack.wait(deadline.wait)?;
                    let holds = (record.stamp, record.deadline) == (deadline.stamp, deadline.own)
                        && record.progress != Progress::Over
                        && self.is_member(state);
                    let left =
                        state.clock_at(&self.runtime.counters).left(record.ends.axis()?, record.deadline);
                    holds.then_some((deadline, record, left))
                })
            });
            if found.is_some() {
                return found;
            }
            self.deadlines[kind].pop();
        }
    }

    /// Moves to the nearest deadline and ends the waits that are due there, unless only timeouts are left.
    fn jump(&mut self, world: &mut World) -> bool {
        let Some(work) = self.first(0) else { return false };
        let (first, _, left) = self.first(1).filter(|timeout| timeout.0 < work.0).unwrap_or(work);
        self.time = self.time.max(f64::from_bits(first.time));
        self.sync(first.member, Some(left));
        let (mut families, mut wakers) = (BTreeSet::new(), Vec::new());
        for kind in [0, 1] {
            while let Some((deadline, record, _)) = self.first(kind) {
                self.sync(deadline.member, None);
                if self.first(kind).is_none_or(|(.., left)| left > TOLERANCE) {
                    break;
                }
                self.deadlines[kind].pop();
                let member = &self.members[&deadline.member];
                families.insert(member.family);
                if !record.ends.is_step() {
                    member.task.with(|state| state.stack.end_wait(deadline.wait, &mut wakers));
                    self.runtime.core(|core| core.queues.note_stale(&record));
                    self.woken.insert(deadline.member);
                }
            }
        }
        wakers.into_iter().for_each(Waker::wake);
        self.catch_up_steps(world, families);
        self.runtime.settle(world);
        true
    }

    /// Has the code that is about to run see the steps of its family where they would be.
    fn catch_up_steps(&mut self, world: &mut World, families: BTreeSet<u64>) {
        let of_family = |family| self.steps.range((family, 0, 0)..(family + 1, 0, 0)).copied();
        let mut numbers = Vec::new();
        for key @ (_, order, wait) in families.into_iter().flat_map(of_family).collect::<Vec<_>>() {
            self.sync(order, None);
            let record =
                self.members.get(&order).and_then(|it| it.task.with(|state| state.stack.wait(wait).copied()));
            match record.filter(|record| record.ends.is_step() && record.progress != Progress::Over) {
                Some(record) => numbers.push(record.detail),
                None => _ = self.steps.remove(&key),
            }
        }
        if !numbers.is_empty() {
            (self.runtime.shared.clients.catch_up_steps)(self.runtime, world, &numbers);
        }
    }

    /// Sends a member back to normal time. One that is paused keeps its request for when it resumes.
    fn release(&mut self, order: u64) {
        self.sync(order, None);
        let Some(Member { task, has_jumped, .. }) = self.members.remove(&order) else { return };
        self.runtime.core(|core| {
            task.with(|state| {
                if self.is_member(state) {
                    state.control().skip = None;
                    state.flags.remove(Flags::SKIPPING);
                }
                // If its clock has not moved, a wait that is due keeps its place in the round.
                core.queues.void_tickets(state, |record, _| {
                    has_jumped && record.ends.axis().is_some_and(|axis| axis != Axis::Frames)
                });
                core.queues.schedule(&task, state, &self.runtime.counters, After::Poll);
            });
        });
    }
}
