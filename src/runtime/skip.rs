//! Running some coroutines' clocks forward together, from deadline to deadline.
//!
//! The skip has a time of its own, and each member's clock moves by that times its speed. A clock is
//! only brought up to date when its coroutine has something to do, so a large skip is not quadratic.

use super::{Runtime, report::Limit, schedule::After};
use crate::{
    age::Age,
    task::{ClockChange, Ends, Flags, News, Progress, Skip, State, Task, Timing, WaitId, WaitRecord, Wakers},
    time::{Axis, Pass, TOLERANCE},
};
use bevy_ecs::world::World;
use core::{cmp::Reverse, iter::successors, mem};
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
    family: Age,
    skipped: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Deadline {
    /// The bits of a time of the skip's that is not negative, which sort as it does.
    time: u64,
    member: Age,
    wait: WaitId,
    /// It holds for as long as these are still those of the wait and the member.
    stamp: u32,
    at: u64,
    epoch: u32,
}

#[derive(Clone, Copy)]
enum Kind {
    KeepsSkipGoing,
    Timeout,
}

/// A deadline that still holds.
#[derive(Clone, Copy)]
struct Upcoming {
    deadline: Deadline,
    record: WaitRecord,
    /// How far off it is on its member's clock.
    left: u64,
}

struct Skipping<'a> {
    runtime: &'a Runtime,
    skip: Arc<Skip>,
    time: f64,
    /// By start order.
    members: BTreeMap<Age, Member>,
    woken: BTreeSet<Age>,
    /// By `Kind`.
    deadlines: [BinaryHeap<Reverse<Deadline>>; 2],
    /// By family, the members and waits of steps.
    steps: BTreeMap<Age, BTreeSet<(Age, WaitId)>>,
}

impl Runtime {
    /// Skips these coroutines and their branches now, and not in the next pass.
    pub fn finish(&self, world: &mut World, tasks: &[Arc<Task>]) {
        #[cfg(feature = "save")]
        self.complete_loads(world);
        Task::skip_all(tasks);
        self.read_mail(world);
        self.nesting().nest_start(|| {
            let own = tasks.iter().filter(|task| task.with(|state| self.runs(state)));
            for task in own.flat_map(Task::family) {
                self.skip(world, &task);
            }
        });
    }

    /// Runs the skip that a coroutine has been asked to take part in.
    #[inline(never)]
    pub(super) fn skip(&self, world: &mut World, task: &Arc<Task>) {
        let skip = task.with(|state| state.skip().cloned());
        let Some(skip) = skip.filter(|skip| !skip.is_running()) else { return };
        skip.set_running(true);
        skip.tell(task, News::Changed);
        let mut skipping = Skipping {
            runtime: self,
            skip,
            time: 0.0,
            members: BTreeMap::new(),
            woken: BTreeSet::new(),
            deadlines: Default::default(),
            steps: BTreeMap::new(),
        };
        skipping.run(world);
        skipping.skip.set_running(false);
        while let Some(&order) = skipping.members.keys().next() {
            skipping.release(order);
        }
    }
}

impl Skipping<'_> {
    fn run(&mut self, world: &mut World) {
        loop {
            for (task, news) in self.skip.take_news() {
                self.look_at(&task, news);
            }
            if let Some(order) = self.woken.pop_first() {
                self.resume(world, order);
            } else if !self.jump(world) {
                return;
            }
        }
    }

    fn is_member(&self, state: &State) -> bool {
        state.can_resume() && state.skip().is_some_and(|skip| Arc::ptr_eq(skip, &self.skip))
    }

    fn look_at(&mut self, task: &Arc<Task>, mut news: News) {
        let order = task.order();
        // A task that a load has replaced shares its order with the new one.
        if self.members.get(&order).is_some_and(|member| !Arc::ptr_eq(&member.task, task)) {
            if task.is_over() {
                return;
            }
            self.release(order);
        }
        if !task.with(|state| self.is_member(state)) {
            self.release(order);
            // Its wake went to the skip, and must now reach the pass.
            if self.woken.remove(&order) || news == News::Woken {
                self.runtime.schedule(task, After::Mail);
            }
            return;
        }
        if !self.members.contains_key(&order) {
            self.admit(task);
            news = News::Changed;
        }
        self.sync(order, None);
        let counters = &self.runtime.counters;
        let pass = self.runtime.core(|core| core.pass);
        let Some(member) = self.members.get_mut(&order) else { return };
        let mut wakers = Wakers::default();
        task.with(|state| {
            let records: Vec<_> = match news {
                News::Changed => state.waits.iter().map(|(id, record)| (id, *record)).collect(),
                News::Waits(id) => record_of(state, id).map(|record| (id, record)).into_iter().collect(),
                News::Woken => Vec::new(),
            };
            if news == News::Changed {
                let speed = state.clock_at(counters).speed();
                member.speed = if speed > 0.0 { speed } else { 1.0 };
                member.epoch += 1;
            }
            for (id, record) in records.into_iter().filter(|(_, record)| record.progress != Progress::Over) {
                if record.ends.step().is_some() {
                    self.steps.entry(member.family).or_default().insert((order, id));
                }
                let Some((axis, at)) = record.ends.deadline() else { continue };
                let left = state.clock_at(counters).left(axis, at);
                if axis != Axis::Frames {
                    let time = (self.time + left as f64 / member.speed).to_bits();
                    let deadline = Deadline {
                        time,
                        member: order,
                        wait: id,
                        stamp: record.stamp,
                        at,
                        epoch: member.epoch,
                    };
                    let kind = match record.ends {
                        Ends::Time { timing: Timing::Timeout, .. } => Kind::Timeout,
                        _ => Kind::KeepsSkipGoing,
                    };
                    self.deadlines[kind as usize].push(Reverse(deadline));
                } else if left == 0 && pass == Some(Pass::of(state.clock)) {
                    // Its turn in this round has yet to come.
                    state.end_wait(id, &mut wakers);
                }
            }
            if state.stack.is_woken() && !matches!(news, News::Waits(_)) {
                self.woken.insert(order);
            }
        });
        wakers.wake_all();
    }

    fn admit(&mut self, task: &Arc<Task>) {
        let eldest = successors(Some(task.clone()), |task| task.parent()).last();
        let member = Member {
            task: task.clone(),
            synced_at: self.time,
            has_jumped: false,
            speed: 1.0,
            epoch: 0,
            family: eldest.as_ref().unwrap_or(task).order(),
            skipped: 0,
        };
        self.members.insert(task.order(), member);
    }

    /// Brings a member's clock up to the skip's time. If that is a deadline's, it lands exactly on it.
    fn sync(&mut self, order: Age, exactly: Option<u64>) {
        let Some(member) = self.members.get_mut(&order) else { return };
        let behind = (self.time - mem::replace(&mut member.synced_at, self.time)) * member.speed;
        let jump = exactly.unwrap_or(behind.round() as u64);
        if jump > 0 {
            member.has_jumped = true;
            member.task.with(|state| state.control().own_clock.get_or_insert_default().jump(jump));
        }
    }

    fn resume(&mut self, world: &mut World, order: Age) {
        self.sync(order, None);
        let Some(member) = self.members.get_mut(&order) else { return };
        member.skipped += 1;
        let is_at_limit = member.skipped >= MAX_SKIPPED_WAITS;
        let task = member.task.clone();
        self.runtime.resume(world, &task);
        if is_at_limit && !task.has_ended() {
            self.runtime.warn(Limit::Skip, &task, None);
            self.release(order);
        }
    }

    /// The first deadline of one kind that still holds.
    fn first(&mut self, kind: Kind) -> Option<Upcoming> {
        loop {
            let &Reverse(deadline) = self.deadlines[kind as usize].peek()?;
            if let Some(upcoming) = self.check(deadline) {
                return Some(upcoming);
            }
            self.deadlines[kind as usize].pop();
        }
    }

    fn check(&self, deadline: Deadline) -> Option<Upcoming> {
        let member = self.members.get(&deadline.member).filter(|member| member.epoch == deadline.epoch)?;
        member.task.with(|state| {
            let record = record_of(state, deadline.wait)?;
            let (axis, at) = record.ends.deadline()?;
            let is_open = record.stamp == deadline.stamp && record.progress != Progress::Over;
            let left = state.clock_at(&self.runtime.counters).left(axis, at);
            (is_open && at == deadline.at && self.is_member(state)).then_some(Upcoming {
                deadline,
                record,
                left,
            })
        })
    }

    /// Moves to the nearest deadline and ends the waits that are due there, unless only timeouts are left.
    fn jump(&mut self, world: &mut World) -> bool {
        let Some(work) = self.first(Kind::KeepsSkipGoing) else { return false };
        let timeout = self.first(Kind::Timeout).filter(|timeout| timeout.deadline < work.deadline);
        let nearest = timeout.unwrap_or(work);
        self.time = self.time.max(f64::from_bits(nearest.deadline.time));
        self.sync(nearest.deadline.member, Some(nearest.left));
        let mut families = BTreeSet::new();
        let mut wakers = Wakers::default();
        for kind in [Kind::KeepsSkipGoing, Kind::Timeout] {
            while let Some(Upcoming { deadline, record, .. }) = self.first(kind) {
                self.sync(deadline.member, None);
                if self.first(kind).is_none_or(|upcoming| upcoming.left > TOLERANCE) {
                    break;
                }
                self.deadlines[kind as usize].pop();
                let member = &self.members[&deadline.member];
                families.insert(member.family);
                if record.ends.step().is_none() {
                    member.task.with(|state| state.end_wait(deadline.wait, &mut wakers));
                    self.runtime.outbox.borrow_mut().note_stale(&record);
                    self.woken.insert(deadline.member);
                }
            }
        }
        wakers.wake_all();
        self.catch_up_steps(world, families);
        self.runtime.settle(world);
        true
    }

    /// Has the code that is about to run see the steps of its family where they would be.
    fn catch_up_steps(&mut self, world: &mut World, families: BTreeSet<Age>) {
        let mut numbers = Vec::new();
        for family in families {
            let Some(mut steps) = self.steps.remove(&family) else { continue };
            steps.retain(|&(order, wait)| {
                self.sync(order, None);
                let member = self.members.get(&order);
                let record = member.and_then(|member| member.task.with(|state| record_of(state, wait)));
                let open = record.filter(|record| record.progress != Progress::Over);
                let number = open.and_then(|record| record.ends.step());
                numbers.extend(number);
                number.is_some()
            });
            self.steps.insert(family, steps);
        }
        if !numbers.is_empty() {
            (self.runtime.shared.clients.catch_up_steps)(self.runtime, world, &numbers);
        }
    }

    /// Sends a member back to normal time. One that is paused keeps its request for when it resumes.
    fn release(&mut self, order: Age) {
        self.sync(order, None);
        let Some(Member { task, has_jumped, .. }) = self.members.remove(&order) else { return };
        task.with(|state| {
            if self.is_member(state) {
                state.control().skip = None;
                state.flags.remove(Flags::SKIPPING);
            }
            // If its clock has not moved, a wait that is due keeps its place in the round.
            self.runtime.void_tickets(state, if has_jumped { ClockChange::Jump } else { ClockChange::None });
            self.runtime.schedule_locked(&task, state, After::Poll);
        });
    }
}

fn record_of(state: &mut State, id: WaitId) -> Option<WaitRecord> {
    state.waits.get(id).copied()
}
