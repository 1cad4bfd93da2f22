//! The last stage of a load: the dormant tasks get their order, their links, their clocks and their waits.
//!
//! That happens before any clock moves, and before one of them ends or skips.

use super::{
    attach::{cannot_go_on, order_in_load},
    component::SavedCoroutines,
    entry::{Entry, Failure},
    error::SaveError,
    format::Reference,
    leftovers::Leftovers,
    loader::{DormantTask, Loader},
    run::Run,
    start::start_unless_loaded,
    subscription::Backlog,
    types::{Connecting, Link},
    writer::Writer,
};
use crate::{
    age::Age,
    coroutine::{Co, Coroutine},
    runtime::{Begin, Runtime, enter, report},
    task::{Flags, Skip, Task, Why},
    time::Pass,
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
        // Only branches need these, and a rollback should not lock every task for them.
        let has_branches = !loaded.is_empty() || dormant.iter().any(|it| it.ordinary_parent.is_some());
        let mut skips = if has_branches { skips_of(&dormant) } else { Skips::new() };
        dormant.retain(|it| find_parent(world, it, &loaded, &mut skips));
        connect(runtime, world, &dormant);
        rank_steps(&dormant);
        for DormantTask { task, run, .. } in &dormant {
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
    for (entity, shared) in leftovers {
        for leftovers in shared.with(mem::take) {
            clean_up_after(runtime, world, entity, leftovers);
        }
    }
    for (entity, prefix, carrier) in behaviours.into_iter().filter(|(.., carrier)| !carrier.0.has_ended()) {
        start_unless_loaded(world, entity, &prefix, carrier, Begin::NextPass);
    }
    runtime.read_mail(world);
}

fn saved_order(dormant: &DormantTask) -> Age {
    dormant.task.with(|state| state.saved().map_or(Age::NONE, |saved| saved.loaded_order))
}

/// Each has kept the place of the task that it replaces, or has got a new one. They share those places out
/// by their saved order, so that reloading some or all of a world changes no order in it.
fn put_in_order(runtime: &Runtime, dormant: &mut [DormantTask]) {
    dormant.sort_by_cached_key(|it| order_in_load(saved_order(it)));
    let mut places: Vec<_> = dormant.iter().map(|it| it.task.order()).collect();
    places.sort_unstable();
    for (dormant, place) in dormant.iter().zip(places) {
        runtime.reorder(&dormant.task, place);
    }
}

/// Gives whether the coroutine can go on.
fn find_parent(
    world: &mut World,
    dormant: &DormantTask,
    loaded: &BTreeMap<(Entity, u64), Arc<Task>>,
    skips: &mut Skips,
) -> bool {
    let DormantTask { task, run, since, ordinary_parent } = dormant;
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
        Some(parent) if parent.has_ended() || has_restarted(&parent) => task.stop(Why::ParentEnded),
        Some(parent) => {
            task.become_branch_of(parent.clone());
            // A skip from before the load is in the data of all that were still in it.
            let is_skip_new = match Run::of(&parent).filter(|_| parent.has(Flags::DORMANT)) {
                Some(run) => run.has_new_skip(&parent),
                None => parent.with(|state| state.skip().is_some_and(|skip| skip.id > *since)),
            };
            if is_skip_new {
                join_new_skip(task, &parent, skips);
            }
            task.change_rate(|_| {});
        }
        None => {}
    }
    true
}

/// The skips of a load's coroutines, each under its id and its pass.
type Skips = BTreeMap<(Age, Pass), Arc<Skip>>;

fn skip_and_pass(task: &Task) -> (Option<Arc<Skip>>, Pass) {
    task.with(|state| (state.skip().cloned(), Pass::of(state.clock)))
}

fn skips_of(dormant: &[DormantTask]) -> Skips {
    let all = dormant.iter().map(|it| skip_and_pass(&it.task));
    all.filter_map(|(skip, pass)| skip.map(|skip| ((skip.id, pass), skip))).collect()
}

/// Does what the parent's skip would have done, had the two been linked when that was asked for.
fn join_new_skip(branch: &Arc<Task>, parent: &Task, skips: &mut Skips) {
    let (Some(skip), parents_pass) = skip_and_pass(parent) else { return };
    let (own, pass) = skip_and_pass(branch);
    if own.is_none_or(|own| own.id <= skip.id) {
        let id = skip.id;
        skips.insert((id, parents_pass), skip);
        branch.join_skip(skips.entry((id, pass)).or_insert_with(|| Arc::new(Skip::new(id))));
    }
}

/// A parent that has yet to begin had begun when it made its branch, and will make it again.
fn has_restarted(parent: &Task) -> bool {
    let record = Run::of(parent).and_then(|run| run.loaded_from());
    parent.has(Flags::DORMANT) && record.is_some_and(|record| record.head.clock.is_none())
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

fn connect(runtime: &Runtime, world: &mut World, dormant: &[DormantTask]) {
    let mut by_entity = EntityHashMap::<Connecting>::new();
    for DormantTask { task, run, since, .. } in dormant {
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
fn rank_steps(dormant: &[DormantTask]) {
    let for_each_step = |f: &mut dyn FnMut(Entity, &mut (Age, u8))| {
        for DormantTask { run, .. } in dormant {
            run.bottom.for_each(&mut |state| {
                let callees = &state.frame.layout().callees;
                for (wait, callee) in state.frame.waits.iter_mut().zip(callees) {
                    if let Some(order) = wait.order.as_mut().filter(|_| !wait.is_over && callee.is_none()) {
                        f(wait.target.unwrap_or(Entity::PLACEHOLDER), order);
                    }
                }
            });
        }
    };
    let mut orders = EntityHashMap::<Vec<Age>>::new();
    for_each_step(&mut |target, (order, _)| orders.entry(target).or_default().push(*order));
    if orders.is_empty() {
        return;
    }
    for on_target in orders.values_mut() {
        on_target.sort_unstable();
    }
    for_each_step(&mut |target, (order, layer)| {
        *layer = orders[&target].partition_point(|other| other < order).try_into().unwrap_or(u8::MAX);
    });
}

/// Runs the clean-ups of bodies that do not go on, as those of a coroutine that ends at once.
fn clean_up_after(runtime: &Runtime, world: &mut World, entity: Entity, leftovers: Leftovers) {
    let Leftovers { mut guards, mut clean_ups, saved_on } = leftovers;
    let body = move |co: Co| {
        let mut connecting = Connecting { saved_on, ..Connecting::new(entity, Age::now()) };
        for clean_up in &mut clean_ups {
            clean_up.connect(Weak::new(), &mut connecting);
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
