//! Reading traces out of tasks.

use super::{BodyTrace, CoroutineTrace, CoroutineTraces, HoldTrace, Remaining, WaitTrace, cycles::cycles};
use crate::{
    owner::{Coroutines, entities_with},
    runtime::{Runtime, try_current},
    task::{BodyId, Ends, Guard, Phase, Progress, ROOT, State, Task, WaitId, WaitRecord},
    time::{Axis, Counters},
};
use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use core::time::Duration;
use std::sync::Arc;

pub(super) fn traces(tasks: Vec<(Entity, Arc<Task>)>, world: Option<&World>) -> CoroutineTraces {
    let name_of = |entity| Some(world?.get::<Name>(entity)?.to_string());
    let hold = |guard: Guard| {
        let keeper = guard.maker();
        let entity = keeper.as_ref().map(|keeper| keeper.entity());
        HoldTrace {
            keeper: keeper.map(|keeper| keeper.name().into_owned()),
            entity,
            entity_name: entity.and_then(name_of),
            location: guard.site.to_string(),
        }
    };
    let cycles = cycles(tasks.iter().map(|(_, task)| task.clone()));
    let trace = |(entity, task): (Entity, Arc<Task>)| {
        let (group, clock) = task.with(|state| (state.group_name(), state.clock));
        CoroutineTrace {
            name: task.name().into_owned(),
            entity,
            entity_name: name_of(entity),
            status: task.status(),
            group: group.map(Into::into),
            clock,
            paused_by: task.rate().paused_by.into_iter().map(Into::into).collect(),
            held_by: task.holds().into_iter().map(hold).collect(),
            in_cycle: cycles.contains(&task.order()),
            load_error: None,
            stack: stack(&task),
        }
    };
    CoroutineTraces(tasks.into_iter().map(trace).collect())
}

/// The tasks that components were given without the world, and that the runtime has yet to hear of.
pub(super) fn unstarted(world: &World, runtime: &Runtime) -> Vec<(Entity, Arc<Task>)> {
    let Some(id) = world.component_id::<Coroutines>().filter(|_| runtime.hub().has_mail()) else {
        return Vec::new();
    };
    let tasks = entities_with(world, id).into_iter().flat_map(|entity| {
        let tasks = world.get::<Coroutines>(entity).into_iter().flat_map(Coroutines::alive);
        tasks.map(move |task| (entity, task.clone()))
    });
    tasks.filter(|(_, task)| task.with(|state| state.phase == Phase::Unstarted)).collect()
}

fn stack(task: &Task) -> Vec<BodyTrace> {
    #[cfg_attr(not(feature = "save"), expect(unused_mut, reason = "only saved coroutines add to it"))]
    let mut stack = bodies(task);
    #[cfg(feature = "save")]
    super::saved::complete(task, &mut stack);
    stack
}

fn bodies(task: &Task) -> Vec<BodyTrace> {
    let hub = task.with(|state| state.group.as_ref().map(|group| group.hub.clone()));
    let counters = hub.map(|hub| hub.counters.with(|counters| *counters)).unwrap_or_default();
    let now = counters.millis(task.with(|state| state.clock));
    let mut waits = HashMap::<BodyId, Vec<WaitTrace>>::new();
    let own = try_current(|current| {
        let is_own = core::ptr::eq(&**current.task(), task);
        is_own.then(|| {
            current.with_waits(|waits| task.with(|state| open_waits(state, waits.iter(), &counters)))
        })
    });
    let open =
        own.flatten().unwrap_or_else(|| task.with(|state| open_waits(state, state.waits.iter(), &counters)));
    for (record, remaining, awaited) in open {
        let mut what = (record.describe)();
        if let Some(awaited) = awaited {
            let entity = Some(awaited.entity()).filter(|&entity| entity != Entity::PLACEHOLDER);
            what +=
                &format!(" `{}`{}", awaited.name(), entity.map(|it| format!(" on {it}")).unwrap_or_default());
        }
        waits.entry(record.body).or_default().push(WaitTrace {
            what,
            location: Some(record.site.to_string()),
            remaining,
            lasted: Some(Duration::from_millis(now.wrapping_sub(record.since).into())),
        });
    }

    task.with(|state| {
        let mut bodies = Vec::new();
        let mut to_visit = vec![ROOT];
        while let Some(id) = to_visit.pop() {
            let others = to_visit.len();
            to_visit.extend(state.stack.children(id));
            let mut waits = waits.remove(&id).unwrap_or_default();
            if waits.is_empty() && to_visit.len() == others {
                let what = match state.phase {
                    Phase::Unstarted | Phase::Unbegun => Some("its first run"),
                    Phase::Suspended if state.stack.body_is_woken(id) => Some("its turn to resume"),
                    Phase::Suspended => Some("an outside future"),
                    _ => None,
                };
                waits.extend(what.map(|what| WaitTrace {
                    what: what.into(),
                    location: None,
                    remaining: None,
                    lasted: None,
                }));
            }
            let call = state.stack.call(id);
            if call.is_none_or(|call| call.returned.is_none()) {
                bodies.push(BodyTrace {
                    name: call.map_or(task.kind, |call| call.kind).name().to_owned(),
                    depth: call.map_or(0, |call| call.depth),
                    called_at: call.map(|call| call.site.to_string()),
                    variables: Vec::new(),
                    waits,
                });
            }
        }
        bodies
    })
}

/// Each wait that its body has yet to hear the end of, what is left of it, and whom it awaits.
fn open_waits<'a>(
    state: &State,
    records: impl Iterator<Item = (WaitId, &'a WaitRecord)>,
    counters: &Counters,
) -> Vec<(WaitRecord, Option<Remaining>, Option<Arc<Task>>)> {
    let open = records.filter(|(_, record)| record.progress != Progress::Over || record.is_unscheduled);
    let details = open.map(|(id, record)| {
        let is_look = matches!(record.ends, Ends::Frame { is_look: true, .. });
        let remaining = record.ends.deadline().filter(|_| !is_look).map(|(axis, at)| {
            let left = state.clock_at(counters).left(axis, at);
            if axis == Axis::Frames {
                Remaining::Frames(left)
            } else {
                Remaining::Time(Duration::from_nanos(left))
            }
        });
        (*record, remaining, state.stack.extra(id).and_then(|extra| extra.awaited.clone()))
    });
    details.collect()
}
