//! Reading traces out of the scheduler's data.

use super::{
    Core, Flags, Hub, Purpose, Task, TaskId, Until,
    bare::Tie,
    clock::{Axis, NEVER},
    stack::{FrameId, ROOT},
    state::{Life, Slot},
    waits::Record,
};
use crate::{BodyTrace, CoroutineTrace, CoroutineTraces, Remaining, WaitTrace};
use bevy_ecs::entity::Entity;
use bevy_platform::collections::{HashMap, HashSet};
use core::time::Duration;
use std::sync::Arc;

impl Hub {
    pub fn all_traces(self: &Arc<Self>) -> CoroutineTraces {
        let tasks = self.read(|core| {
            let live = core.keys().into_iter().filter(|&key| core.is_wakeable(key));
            let tasks = live.filter_map(|key| match *core.tie(key.id) {
                Tie::Task(ref task) => Some((task.place_in(self)?.1, task.clone())),
                Tie::Bare(kind, entity) => Some((entity, key.bare(kind).stand_in(self, entity))),
            });
            tasks.collect::<Vec<_>>()
        });
        let tasks = tasks.unwrap_or_default().into_iter();
        self.traces(&tasks.chain(self.unread_starts()).collect::<Vec<_>>())
    }

    /// The traces of those tasks that are running or paused, each given with its owner.
    pub fn traces(&self, tasks: &[(Entity, Arc<Task>)]) -> CoroutineTraces {
        let trace_all = |core: Option<&Core>| {
            let tasks = tasks.iter().filter(|(_, task)| !task.status().is_over());
            // A stand-in is not told if its coroutine has just ended on another thread.
            let has_slot = |&(id, _): &(TaskId, _)| core.is_some_and(|core| core.slots.contains(id as usize));
            let tasks: Vec<_> = tasks.map(|pair| (pair, pair.1.place_in(self).filter(has_slot))).collect();
            let ids = tasks.iter().filter_map(|(_, place)| Some(place.as_ref()?.0));
            let cycles = core.map(|core| core.cycles(self, ids)).unwrap_or_default();
            let traces = tasks.iter().map(|((entity, task), place)| {
                let mut trace = outline(task, *entity);
                if let (Some(core), Some((id, _))) = (core, place) {
                    trace.in_cycle = cycles.contains(id);
                    trace.stack = core.trace_stack(self, *id);
                }
                trace
            });
            CoroutineTraces(traces.collect())
        };
        (self.read(|core| trace_all(Some(core)))).unwrap_or_else(|| trace_all(None))
    }
}

/// What the task alone tells, which is all there is before it has begun.
fn outline(task: &Task, entity: Entity) -> CoroutineTrace {
    let (options, flags) = (task.options(), task.flags());
    let pauses = [
        (Flags::PAUSED_BY_HANDLE, "handle"),
        (Flags::PAUSED_BY_HOLD, "hold"),
        (Flags::PAUSED_BY_OWNER, "entity"),
        (Flags::PAUSED_BY_GROUP, "group"),
        (Flags::PAUSED_BY_DISABLED, "Disabled"),
    ];
    let pauses = pauses.into_iter().filter(|&(flag, _)| flags.contains(flag));
    CoroutineTrace {
        name: task.name().into_owned(),
        entity,
        status: task.status(),
        group: options.group.map(Into::into),
        clock: options.clock.unwrap_or_default(),
        paused_by: pauses.map(|(_, by)| by.to_owned()).collect(),
        in_cycle: false,
        stack: vec![BodyTrace {
            name: task.kind.name().to_owned(),
            depth: 0,
            called_at: None,
            waits: vec![unlocated("its first run")],
        }],
    }
}

fn unlocated(what: &str) -> WaitTrace {
    WaitTrace { what: what.to_owned(), location: None, remaining: None }
}

impl Core {
    fn trace_stack(&self, hub: &Hub, id: TaskId) -> Vec<BodyTrace> {
        let slot = &self.slots[id as usize];
        let stack = slot.extras.as_ref().map(|extras| &extras.stack);
        let mut waits = HashMap::<FrameId, Vec<WaitTrace>>::new();
        for (_, frame, record) in slot.waits() {
            let wait = self.trace_wait(hub, slot, record);
            waits.entry(frame).or_default().push(wait);
        }

        let (mut bodies, mut to_visit) = (Vec::new(), vec![ROOT]);
        while let Some(id) = to_visit.pop() {
            let others = to_visit.len();
            to_visit.extend(stack.iter().flat_map(|stack| stack.children(id)));
            let mut waits = waits.remove(&id).unwrap_or_default();
            if waits.is_empty() && to_visit.len() == others {
                waits.extend(match slot.life {
                    Life::Unbegun => Some(unlocated("its first run")),
                    Life::Suspended => Some(unlocated("an outside future")),
                    Life::Executing | Life::Ending => None,
                });
            }
            let frame = stack.and_then(|stack| stack.get(id));
            if frame.is_none_or(|frame| frame.output.is_none()) {
                bodies.push(BodyTrace {
                    name: frame.map_or(slot.tie.kind(), |frame| frame.kind).name().to_owned(),
                    depth: frame.map_or(0, |frame| frame.depth),
                    called_at: frame.map(|frame| frame.site.to_string()),
                    waits,
                });
            }
        }
        bodies
    }

    fn trace_wait(&self, hub: &Hub, slot: &Slot, Record { until, site }: &Record) -> WaitTrace {
        let left = |axis, deadline: u64| deadline.saturating_sub(slot.now(axis, &self.lines));
        let what = match until {
            Until::Time { axis: Axis::RealTime, .. } => "real time".into(),
            Until::Frame { purpose, .. } | Until::Time { purpose, .. } | Until::Step { purpose, .. } => {
                purpose.describe().into()
            }
            Until::FixedPass(_) => "the fixed pass".into(),
            Until::LastPass(_) => "the end of the frame".into(),
            Until::Ended(task) => match task.place_in(hub) {
                Some((_, entity)) => format!("coroutine `{}` on {entity}", task.name()),
                None => format!("coroutine `{}`", task.name()),
            },
            Until::Notified { purpose, subject } => match purpose {
                Purpose::Despawn | Purpose::Background => purpose.describe().into(),
                _ => format!("{} `{}`", purpose.describe(), subject()),
            },
            Until::Over => "its turn to resume".into(),
        };
        let remaining = match (until, until.time_deadline()) {
            (&Until::Frame { deadline, purpose: Purpose::Frames }, _) => {
                Some(Remaining::Frames(left(Axis::Frames, deadline)))
            }
            (_, Some((deadline, axis, _))) if deadline != NEVER => {
                Some(Remaining::Time(Duration::from_nanos(left(axis, deadline))))
            }
            _ => None,
        };
        WaitTrace { what, location: Some(site.to_string()), remaining }
    }

    /// The coroutines on cycles of awaited handles that can be reached from `starts`.
    fn cycles(&self, hub: &Hub, starts: impl Iterator<Item = TaskId>) -> HashSet<TaskId> {
        let awaited = |id: TaskId| -> Vec<TaskId> {
            let waits = self.slots[id as usize].waits();
            let awaited = waits.filter_map(|(.., record)| match &record.until {
                Until::Ended(task) => Some(task.place_in(hub)?.0),
                _ => None,
            });
            awaited.collect()
        };
        // Tarjan's components, without recursion: `low` is `None` once a component is closed.
        let mut low = HashMap::<TaskId, Option<usize>>::new();
        let (mut open, mut cycles) = (Vec::new(), HashSet::new());
        let mut path: Vec<(TaskId, usize, Vec<TaskId>)> = Vec::new();
        let mut starts = starts.fuse();
        loop {
            let next = match path.last_mut() {
                Some((.., unvisited)) => unvisited.pop(),
                None => starts.next(),
            };
            let reached = match next {
                Some(id) if !low.contains_key(&id) => {
                    low.insert(id, Some(open.len()));
                    path.push((id, open.len(), awaited(id)));
                    open.push(id);
                    continue;
                }
                Some(id) => id,
                None => {
                    let Some((id, position, _)) = path.pop() else {
                        return cycles;
                    };
                    if low[&id] == Some(position) {
                        let component = open.split_off(position);
                        low.extend(component.iter().map(|&member| (member, None)));
                        cycles.extend(component.iter().filter(|_| component.len() > 1));
                    }
                    id
                }
            };
            if let (Some((from, ..)), Some(reached)) = (path.last(), low[&reached]) {
                low.insert(*from, low[from].min(Some(reached)));
            }
        }
    }
}

impl Purpose {
    fn describe(self) -> &'static str {
        match self {
            Self::Frames => "frames",
            Self::Condition => "a condition",
            Self::Change => "a component to change",
            Self::Budget => "the next frame's budget",
            #[cfg(feature = "asset")]
            Self::Asset => "an asset",
            Self::Seconds => "time",
            Self::Tick => "a tick",
            Self::Timeout => "a timeout",
            Self::Tween => "a tween",
            Self::EachFrame => "a per-frame step",
            Self::Message => "message",
            Self::Event => "event",
            Self::Signal => "a signal of",
            Self::Despawn => "an entity to despawn",
            #[cfg(feature = "state")]
            Self::State => "a state of",
            Self::Background => "background work",
        }
    }
}
