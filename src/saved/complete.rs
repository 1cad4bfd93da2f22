//! The second half of a load: the dormant tasks get their order, their links, their clocks and their waits.
//!
//! That happens before any clock moves, and before one of them ends or skips.

use super::{
    attach::{cannot_go_on, order_in_load},
    component::SavedCoroutines,
    entry::{Entry, Failure},
    error::SaveError,
    fit::Leftovers,
    format::Reference,
    guards::MakeGuard,
    loader::{Dormant, Loader},
    run::Run,
    start::start_unless_loaded,
    subscription::Backlog,
    types::{Connecting, Link},
    writer::Writer,
};
use crate::{
    age::Age,
    co::add_cleanup,
    coroutine::{Co, Coroutine},
    runtime::{Begin, Runtime, enter, report},
    task::{Flags, Task, Why},
};
use bevy_ecs::{entity::EntityHashMap, prelude::*};
use core::mem;
use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

/// Begins a load of many entities. Until [`end_load`], despawning, removing and disabling run no clean-up
/// of a saved coroutine, and no saved body begins.
///
/// A quick-load or a rollback needs it, since what those despawn or remove never happened. It is a system too.
///
/// ```
/// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
/// # #[derive(Resource)]
/// # struct Exploded;
/// #[saved]
/// async fn grenade(co: SavedCo) {
///     co.on_end(|world| world.insert_resource(Exploded));
///     co.seconds(3.0).await;
/// }
///
/// # let mut runner = CoroutineRunner::new();
/// # let world = runner.world_mut();
/// let thrown = world.spawn(SavedCoroutines::new(grenade())).id();
/// bevy_yield::begin_load(world);
/// world.despawn(thrown);
/// bevy_yield::end_load(world);
/// assert!(!world.contains_resource::<Exploded>());
/// ```
pub fn begin_load(world: &mut World) {
    // What was stopped before still cleans up.
    set_open(world, true);
}

/// Ends what [`begin_load`] has begun. Call it when the entities have been mapped.
pub fn end_load(world: &mut World) {
    set_open(world, false);
    _ = enter(world, |runtime, world| runtime.complete_loads(world));
}

fn set_open(world: &mut World, is_open: bool) {
    world.flush();
    let entered = enter(world, |runtime, world| {
        runtime.settle(world);
        runtime.hub().loads.set_open(is_open);
    });
    entered.unwrap_or_else(|error| report(world, error.into()));
}

pub(crate) fn complete_loads(runtime: &Runtime, world: &mut World) {
    let loads = &runtime.hub().loads;
    loads.asked.with(|asked| loads.set_incomplete(!asked.is_empty()));
    let Loader { mut dormant, discarded, leftovers, behaviours } =
        mem::take(&mut *world.resource_mut::<Loader>());
    runtime.without_endings(|| {
        // Their guards lift before those of the load take their place.
        for task in &discarded {
            runtime.end_now(world, task);
        }
        dormant.retain(|it| !it.task.has_ended() && !it.task.has(Flags::DISCARDED));
        put_in_order(runtime, &mut dormant);
        // A parent may have lost its entity since the load, and then only this list has it.
        let mut loaded = BTreeMap::new();
        if dormant
            .iter()
            .any(|it| it.run.loaded_from().is_some_and(|record| record.head.settings.parent.is_some()))
        {
            loaded.extend(dormant.iter().map(|it| ((it.task.entity(), saved_order(it).0), it.task.clone())));
        }
        dormant.retain(|it| find_parent(world, it, &loaded));
        connect(runtime, world, &dormant);
        rank_steps(&dormant);
        for Dormant { task, run, .. } in &dormant {
            task.with(|state| state.saved().map(|saved| saved.loaded_order = Age::NONE));
            match run.loaded_from().and_then(|record| record.head.clock) {
                Some(clock) => runtime.restore(world, task, clock.passed),
                None => runtime.release(task),
            }
        }
    });
    if let Some(mut backlog) = world.get_resource_mut::<Backlog>() {
        backlog.clear();
    }
    for (entity, saved_on, leftovers) in leftovers {
        clean_up_after(runtime, world, entity, saved_on, leftovers);
    }
    for (entity, prefix, carrier) in behaviours.into_iter().filter(|(.., carrier)| !carrier.0.has_ended()) {
        start_unless_loaded(world, entity, &prefix, carrier, Begin::NextPass);
    }
    runtime.read_mail(world);
}

fn saved_order(dormant: &Dormant) -> Age {
    dormant.task.with(|state| state.saved().map_or(Age::NONE, |saved| saved.loaded_order))
}

/// Each has kept the place of the task that it replaces, or has got a new one. They share those places out
/// by their saved order, so that reloading some or all of a world changes no order in it.
fn put_in_order(runtime: &Runtime, dormant: &mut [Dormant]) {
    dormant.sort_by_cached_key(|it| order_in_load(saved_order(it)));
    let mut places: Vec<_> = dormant.iter().map(|it| it.task.order()).collect();
    places.sort_unstable();
    for (dormant, place) in dormant.iter().zip(places) {
        runtime.reorder(&dormant.task, place);
    }
}

/// Gives whether the coroutine can go on.
fn find_parent(world: &mut World, dormant: &Dormant, loaded: &BTreeMap<(Entity, u64), Arc<Task>>) -> bool {
    let Dormant { task, run, since, ordinary_parent } = dormant;
    let Some(record) = run.loaded_from() else { return true };
    let entity = task.entity();
    let parent = match record.head.settings.parent {
        Some(saved) => {
            let moved = Reference {
                entity: if Some(saved.entity) == record.head.owner { entity } else { saved.entity },
                ..saved
            };
            let found = loaded.get(&(moved.entity, moved.order)).cloned().or_else(|| moved.find(world));
            let found = found.filter(|parent| !parent.descends_from(task));
            if found.is_none() && !task.is_over() {
                fail(
                    world,
                    entity,
                    task,
                    record.write(Writer::Tree).into_tree(),
                    SaveError::NoParent(saved.entity),
                );
                return false;
            }
            found
        }
        None => ordinary_parent.clone(),
    };
    match parent {
        Some(parent) if parent.has_ended() => task.stop(Why::ParentEnded),
        Some(parent) => {
            task.become_branch_of(parent.clone());
            // A skip from before the load is in the data of all that were still in it.
            let is_skip_new = match Run::of(&parent).filter(|_| parent.has(Flags::DORMANT)) {
                Some(run) => run.has_new_skip(&parent),
                None => parent.with(|state| state.skip().is_some_and(|skip| skip.id > *since)),
            };
            if is_skip_new {
                task.join_skip_of(&parent);
            }
            task.change_rate(|_| {});
        }
        None => {}
    }
    true
}

fn fail(world: &mut World, entity: Entity, task: &Arc<Task>, data: super::data::Data, why: SaveError) {
    let error = cannot_go_on(&task.name(), entity, &why);
    if let Some(mut component) = world.get_mut::<SavedCoroutines>(entity)
        && let Some(entry) = component
            .entries
            .iter_mut()
            .find(|it| matches!(it, Entry::Live(live) if Arc::ptr_eq(&live.task, task)))
    {
        *entry = Entry::Failed(Box::new(Failure { data, why, is_reported: true }));
    }
    task.discard();
    report(world, error);
}

fn connect(runtime: &Runtime, world: &mut World, dormant: &[Dormant]) {
    let mut by_entity = EntityHashMap::<Connecting>::new();
    for Dormant { task, run, since, .. } in dormant {
        let Some(record) = run.loaded_from() else { continue };
        let has_links = record.frames().any(|frame| frame.has_links());
        if !has_links && record.clean_ups.is_empty() {
            continue;
        }
        let entity = task.entity();
        let mut alone = Connecting::new(entity, *since);
        // Clones of one link may be in several of an entity's coroutines.
        let connecting = if has_links { by_entity.entry(entity).or_insert(alone) } else { &mut alone };
        connecting.saved_on = record.head.owner;
        runtime.as_task(world, task, || run.connect(connecting));
    }
}

/// Has the steps on each entity run in their old order, which is not that of their coroutines.
fn rank_steps(dormant: &[Dormant]) {
    let has_steps = |it: &&Dormant| {
        it.run
            .loaded_from()
            .is_some_and(|record| record.stack.iter().flat_map(|it| &it.waits).any(|it| it.order.is_some()))
    };
    let mut orders = EntityHashMap::<Vec<Age>>::new();
    for is_counted in [false, true] {
        for Dormant { run, .. } in dormant.iter().filter(has_steps) {
            run.bottom.for_each(&mut |state| {
                for wait in state.frame.waits.iter_mut().filter(|wait| !wait.is_over) {
                    let Some((order, layer)) = &mut wait.order else { continue };
                    let on_target = orders.entry(wait.target.unwrap_or(Entity::PLACEHOLDER)).or_default();
                    match is_counted {
                        false => on_target.push(*order),
                        true => {
                            *layer =
                                on_target.partition_point(|other| other < order).try_into().unwrap_or(u8::MAX)
                        }
                    }
                }
            });
        }
        for on_target in orders.values_mut() {
            on_target.sort_unstable();
        }
    }
}

/// Runs the clean-ups of bodies that do not go on, as those of a coroutine that ends at once.
fn clean_up_after(
    runtime: &Runtime,
    world: &mut World,
    entity: Entity,
    saved_on: Option<Entity>,
    leftovers: Leftovers,
) {
    let Leftovers { mut guards, clean_ups } = leftovers;
    if guards.is_empty() && clean_ups.is_empty() {
        return;
    }
    let body = move |co: Co| {
        let mut connecting = Connecting { saved_on, ..Connecting::new(entity, Age::now()) };
        for clean_up in clean_ups {
            if clean_up.frame.place().is_guard() {
                let age = clean_up.age;
                let make: MakeGuard = Box::new(move || clean_up.into_guard(Weak::new(), entity));
                connecting.clean_ups.insert(age, Box::new(make));
            } else {
                add_cleanup(clean_up.into_cleanup(Weak::new(), entity));
            }
        }
        for guard in &mut guards {
            guard.connect(&mut connecting);
        }
        // They are dropped as it ends, and so all run newest first.
        crate::runtime::with_current(|current| current.task().stop(Why::Load));
        async move {
            co.next_frame().await;
            drop(guards);
        }
    };
    runtime.start(world, &Task::new(Coroutine::new(body).name("clean-ups of a load")), entity, Begin::Now);
}
