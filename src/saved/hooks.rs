//! What happens as the component comes and goes.

use super::{
    attach::{Attaching, SavedInert, address_of},
    component::SavedCoroutines,
    entry::Entry,
    start::start_new,
};
use crate::{
    error::CoroutineError,
    owner::is_by_scene,
    runtime::{Runtime, enter, report},
    task::Why,
};
use bevy_ecs::{
    component::{ComponentCloneBehavior, Mutable, StorageType},
    entity::MapEntities,
    lifecycle::{ComponentHook, HookContext},
    prelude::*,
    world::DeferredWorld,
};
use core::mem;

impl Component for SavedCoroutines {
    const STORAGE_TYPE: StorageType = StorageType::Table;
    type Mutability = Mutable;

    fn on_insert() -> Option<ComponentHook> {
        Some(on_insert)
    }

    fn on_remove() -> Option<ComponentHook> {
        Some(on_remove)
    }

    fn clone_behavior() -> ComponentCloneBehavior {
        ComponentCloneBehavior::clone::<Self>()
    }

    fn map_entities<E: EntityMapper>(this: &mut Self, mapper: &mut E) {
        MapEntities::map_entities(this, mapper);
    }
}

fn on_insert(mut world: DeferredWorld, context: HookContext) {
    let entity = context.entity;
    let runtime = Runtime::of(&world);
    let is_inert = world.get::<SavedInert>(entity).is_some();
    // The world inside a scene has no schedules, and a client may only hold what it is sent.
    let is_an_apps = world.contains_resource::<Schedules>();
    let Some(component) = world.get_mut::<SavedCoroutines>(entity).map(Mut::into_inner) else { return };
    let is_new = |entry: &Entry| matches!(entry, Entry::New(_));
    let has_new = component.entries.iter().any(is_new);
    let Ok(runtime) = runtime else {
        if has_new && is_an_apps && !is_inert {
            world.commands().queue(|world: &mut World| report(world, CoroutineError::NoPlugin.into()));
        }
        return;
    };
    // What a scene or a load inserts may be only a required default, which the real value is about to replace.
    component.begins_at_flush =
        has_new && !is_inert && !is_by_scene(&context) && !runtime.hub().loads.is_open();
    let has_moved = component.address.replace(address_of(&runtime, entity)).is_some();
    if has_moved
        || component.entries.iter().any(|it| it.is_pending() && !(is_new(it) && component.begins_at_flush))
    {
        component.ask_to_load();
    }
    if component.begins_at_flush {
        world.commands().queue(move |world: &mut World| start_new(world, entity));
    }
}

/// Unlike an insert over it, this is the end of the component's coroutines, even of those still to be loaded.
fn on_remove(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    let is_in_load = Runtime::of(&world).map(|runtime| runtime.hub().loads.is_open());
    let is_inert = world.get::<SavedInert>(entity).is_some();
    let Some(component) = world.get_mut::<SavedCoroutines>(entity).map(Mut::into_inner) else { return };
    component.address = None;
    let Ok(is_in_load) = is_in_load else { return };
    let mut entries = mem::take(&mut mem::take(component).entries);
    if entries.is_empty() || is_in_load || is_inert {
        return;
    }
    for entry in &mut entries {
        if let Entry::Live(live) = entry {
            live.is_released = true;
        }
    }
    world.commands().queue(move |world: &mut World| {
        _ = enter(world, |runtime, world| {
            let why = if world.get_entity(entity).is_ok() { Why::ComponentWent } else { Why::Despawned };
            let mut attaching = None::<Attaching>;
            for entry in entries {
                match &entry {
                    // Unlike a stop, this lets one that is executing finish with a value.
                    Entry::Live(live) if runtime.doom(&live.task, why) => {}
                    Entry::Live(live) => live.task.stop(why),
                    Entry::New(_) | Entry::Ended(_) => {}
                    _ => attaching.get_or_insert_default().add_removed(world, entity, entry),
                }
            }
            if let Some(attaching) = attaching {
                attaching.start(runtime, world);
            }
            runtime.settle(world);
        });
    });
}
