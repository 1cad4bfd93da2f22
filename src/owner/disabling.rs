//! Pausing the coroutines of an entity that has `Disabled`, or a disabling component of the game's own.

use super::{Coroutines, entities_with, keep_observer};
use crate::{
    runtime::{Runtime, enter},
    sync::attempt,
    task::{Flags, Pauses, Why},
};
use bevy_ecs::{
    component::ComponentId,
    entity_disabling::DefaultQueryFilters,
    prelude::*,
    query::{QueryData, QueryFilter},
    world::DeferredWorld,
};

/// What `gone` listens for.
#[derive(EntityEvent, Clone, Debug)]
#[cfg_attr(feature = "save", derive(bevy_reflect::Reflect))]
pub struct BecameDisabled(Entity);

/// The disabling components that are observed.
#[derive(Resource, Default)]
struct Followed(Vec<ComponentId>);

pub(crate) fn is_disabled(world: &World, entity: EntityRef) -> bool {
    let filters = world.get_resource::<DefaultQueryFilters>();
    filters.is_some_and(|filters| filters.disabling_ids().any(|id| entity.contains_id(id)))
}

/// A query that also has the entities that are disabled, by whichever component.
pub(crate) fn query_with_disabled<D: QueryData, F: QueryFilter>(world: &mut World) -> QueryState<D, F> {
    let swap_filters = |world: &mut World, filters: DefaultQueryFilters| {
        let mut present = world.get_resource_mut::<DefaultQueryFilters>()?;
        Some(core::mem::replace(present.bypass_change_detection(), filters))
    };
    let filters = swap_filters(world, DefaultQueryFilters::empty());
    let query = attempt(|| QueryState::new(world));
    if let Some(filters) = filters {
        swap_filters(world, filters);
    }
    query.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Observes the disabling components that have been registered since this last ran.
pub(crate) fn follow_disabling(world: &mut World) {
    let followed = world.get_resource::<Followed>().map_or(&[][..], |followed| &followed.0);
    let ids = world.get_resource::<DefaultQueryFilters>().into_iter().flat_map(|all| all.disabling_ids());
    for id in ids.filter(|id| !followed.contains(id)).collect::<Vec<_>>() {
        world.get_resource_or_init::<Followed>().0.push(id);
        let on_add = |add: On<Add<()>>, mut world: DeferredWorld| {
            queue_update(&mut world, add.entity);
            world.trigger(BecameDisabled(add.entity));
        };
        let on_remove =
            |remove: On<Remove<()>>, mut world: DeferredWorld| queue_update(&mut world, remove.entity);
        keep_observer(world, move || Observer::new(on_add).with_component(id));
        keep_observer(world, move || Observer::new(on_remove).with_component(id));
        for entity in entities_with(world, id) {
            update(world, entity);
        }
    }
}

fn queue_update(world: &mut DeferredWorld, entity: Entity) {
    let has_tasks = world.get::<Coroutines>(entity).is_some_and(|component| !component.tasks.is_empty());
    if has_tasks || Runtime::is_loading(world) {
        world.commands().queue(move |world: &mut World| update(world, entity));
    }
}

fn update(world: &mut World, entity: Entity) {
    if Runtime::is_loading(world) {
        // That gives the loaded coroutines their tasks.
        _ = enter(world, |_, _| {});
    }
    let Ok(owner) = world.get_entity(entity) else { return };
    let is_disabled = is_disabled(world, owner);
    // Those of a component that came in the same bundle have yet to start, and will do so paused.
    let component = owner.get::<Coroutines>().filter(|component| component.entity().is_some());
    let tasks = component.map(|component| component.tasks.to_list()).unwrap_or_default();
    for task in &tasks {
        if is_disabled && task.with(|state| state.flags.contains(Flags::STOP_ON_DISABLE)) {
            task.stop(Why::Disabled);
        }
        // Also one that is stopped: it may be executing, and the branches that it goes on to start must not run.
        task.set_pause(Pauses::DISABLED, is_disabled);
    }
    // A pooled entity must not meet the clean-ups of its last life in its next.
    _ = enter(world, |runtime, world| {
        runtime.settle(world);
        // This may be inside a clean-up, where that ends none.
        for task in tasks.iter().filter(|task| task.with(|state| state.flags.contains(Flags::DOOMED))) {
            runtime.end_now(world, task);
        }
    });
}
