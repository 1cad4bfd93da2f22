//! What saved coroutines add to traces.

use super::{BodyTrace, CoroutineTrace, CoroutineTraces, Remaining, WaitTrace, gather};
use crate::{
    coroutine::CoroutineStatus,
    owner::entities_with,
    saved::{BodyView, SavedCoroutines, View, WaitView, bodies_of},
    task::{Flags, Task},
};
use bevy_ecs::prelude::*;

impl SavedCoroutines {
    /// What each coroutine is doing and waiting for, with its variables. Those that have failed to load
    /// are among them.
    pub fn traces(&self) -> CoroutineTraces {
        let entity = self.entity().unwrap_or(Entity::PLACEHOLDER);
        let mut traces = gather::traces(self.tasks().map(|task| (entity, task.clone())).collect(), None);
        traces.0.extend(self.views(None).into_iter().map(|view| trace(view, entity, None)));
        traces
    }
}

/// The coroutines that are only data.
pub(super) fn without_tasks(world: &World) -> Vec<CoroutineTrace> {
    let mut traces = Vec::new();
    for entity in
        world.component_id::<SavedCoroutines>().map(|id| entities_with(world, id)).unwrap_or_default()
    {
        let views = world.get::<SavedCoroutines>(entity).map(|it| it.views(Some(world))).unwrap_or_default();
        let name = world.get::<Name>(entity);
        traces.extend(views.into_iter().map(|view| trace(view, entity, name.map(Name::to_string))));
    }
    traces
}

/// Gives the bodies of a saved coroutine their variables. One that has just been loaded has made no waits
/// yet, so all of its stack comes from its data.
pub(super) fn complete(task: &Task, stack: &mut Vec<BodyTrace>) {
    let mut saved: Vec<_> = bodies_of(task).into_iter().flatten().map(body).collect();
    if task.has(Flags::DORMANT) {
        *stack = saved;
        return;
    }
    for body in stack {
        if let Some(index) =
            saved.iter().position(|it| (it.depth, &it.called_at) == (body.depth, &body.called_at))
        {
            body.variables = saved.remove(index).variables;
        }
    }
}

fn trace(view: View, entity: Entity, entity_name: Option<String>) -> CoroutineTrace {
    let status = match view {
        View { error: Some(_), .. } => CoroutineStatus::Failed,
        View { is_paused: true, .. } => CoroutineStatus::Paused,
        _ => CoroutineStatus::Running,
    };
    CoroutineTrace {
        name: view.name,
        entity,
        entity_name,
        status,
        group: view.group,
        clock: view.clock,
        paused_by: (status == CoroutineStatus::Paused).then(|| "handle".into()).into_iter().collect(),
        held_by: Vec::new(),
        in_cycle: false,
        load_error: view.error,
        stack: view.bodies.into_iter().map(body).collect(),
    }
}

fn body(view: BodyView) -> BodyTrace {
    let wait = |view: WaitView| WaitTrace {
        what: view.what,
        location: view.site.map(ToString::to_string),
        remaining: view.frames_left.map(Remaining::Frames).or(view.time_left.map(Remaining::Time)),
        lasted: None,
    };
    BodyTrace {
        name: view.name,
        depth: view.depth,
        called_at: view.called_at.map(ToString::to_string),
        variables: view.variables,
        waits: view.waits.into_iter().map(wait).collect(),
    }
}
