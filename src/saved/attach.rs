//! The second stage of a load: the coroutines of a component's new value get dormant tasks.
//!
//! That happens when the runtime next looks at anything, so stops, pauses and skips miss none of them. It
//! runs no code of theirs, and does not matter to a mapping of entities that comes later.

use super::{
    bodies::Bodies,
    component::{Address, Jobs, SavedCoroutines},
    entry::{Control, Entry, Failure, Live, name_in},
    error::SaveError,
    fit::Fit,
    leftovers::{Leftovers, SharedLeftovers},
    loader::{DormantTask, Loader, register_late},
    record::Record,
    run::Run,
    start::start_later,
    tasks,
};
use crate::{
    age::Age,
    coroutine::Overlap,
    owner::{Coroutines, Unowned, adopt},
    runtime::{Begin, Runtime, report},
    task::{Asked, Flags, Phase, Skip, Task, Why},
    time::Pass,
};
use bevy_ecs::{
    entity::{EntityHashMap, EntityHashSet},
    prelude::*,
};
use bevy_platform::collections::HashSet;
use core::mem;
use std::{collections::BTreeMap, sync::Arc};

/// Keeps an entity's [`SavedCoroutines`] from running. They stay as data, which can be read, traced and
/// saved, and go on when this is removed. It is for a client that only shows what a server runs.
///
/// ```
/// # use {bevy_app::App, bevy_ecs::prelude::*, bevy_yield::{SavedInert, prelude::*}};
/// # #[derive(Component)]
/// # struct Remote;
/// # let mut client = App::new();
/// // Whatever the network crate marks its entities with.
/// client.register_required_components::<Remote, SavedInert>();
/// ```
#[derive(Component, Clone, Copy, Debug, Default)]
#[component(on_insert = reload, on_remove = reload)]
pub struct SavedInert;

fn reload(world: bevy_ecs::world::DeferredWorld, context: bevy_ecs::lifecycle::HookContext) {
    if let Some(component) = world.get::<SavedCoroutines>(context.entity) {
        component.ask_to_load();
    }
}

pub(super) fn address_of(runtime: &Runtime, entity: Entity) -> Address {
    Address { hub: runtime.hub().clone(), entity, jobs: &Jobs { attach: attach_asked, start: start_later } }
}

/// A coroutine that is about to get a task.
pub(super) struct Due {
    entity: Entity,
    /// Of its entry, unless its component has gone.
    index: Option<usize>,
    record: Arc<Record>,
    since: Age,
}

/// The coroutines of one load.
#[derive(Default)]
pub(super) struct Attaching {
    entities: EntityHashSet,
    due: Vec<Due>,
    /// By their entity and their order.
    replaced: BTreeMap<(Entity, Age), Arc<Task>>,
    errors: Vec<BevyError>,
}

fn attach_asked(world: &mut World) {
    let Ok(runtime) = Runtime::of(world) else { return };
    let mut attaching = Attaching::default();
    // Replacing a parent has its branches on other entities loaded again.
    loop {
        let asked = runtime.hub().loads.asked.with(mem::take);
        if asked.is_empty() {
            break;
        }
        let mut last_loads = EntityHashMap::with_capacity(asked.len());
        for (index, (entity, asked)) in asked.iter().enumerate() {
            if let Asked::Load(_) = asked {
                last_loads.insert(*entity, index);
            }
        }
        // A control that came before the last load was for a value that has gone.
        for (index, (entity, control)) in asked.iter().enumerate() {
            if last_loads.get(entity).is_some_and(|&load| load < index) {
                control_loaded(world, *entity, control);
            }
        }
        for (index, (entity, asked)) in asked.iter().enumerate() {
            if let Asked::Load(since) = asked
                && last_loads[entity] == index
            {
                attaching.add_entity(&runtime, world, *entity, *since);
            }
        }
        attaching.retire_branches(world);
    }
    attaching.start(&runtime, world);
}

fn control_loaded(world: &mut World, entity: Entity, asked: &Asked) {
    let Some(mut component) = world.get_mut::<SavedCoroutines>(entity) else { return };
    let skip = Age::now();
    for entry in component.entries.iter_mut().filter(|entry| entry.is_pending()) {
        match asked {
            Asked::Stop => entry.control(Control::Stop(Why::Entity)),
            Asked::StopNamed(name) if entry.name() == **name => entry.control(Control::Stop(Why::Name)),
            Asked::Skip => entry.control(Control::Skip(skip)),
            Asked::StopNamed(_) | Asked::Load(_) => {}
        }
    }
}

/// The saved tasks that run on an entity.
pub(super) fn running_on(world: &World, entity: Entity) -> impl Iterator<Item = &Arc<Task>> {
    world
        .get::<Coroutines>(entity)
        .into_iter()
        .flat_map(Coroutines::tasks)
        .filter(|task| task.has(Flags::SAVED))
}

/// Whether a task that is in an entity's component cannot go on there.
pub(super) fn is_stale(task: &Task, entity: Entity) -> bool {
    task.with(|state| {
        state.flags.contains(Flags::DISCARDED) || ![entity, Entity::PLACEHOLDER].contains(&state.entity)
    })
}

impl Attaching {
    fn add_entity(&mut self, runtime: &Runtime, world: &mut World, entity: Entity, since: Age) {
        let is_inert = world.get::<SavedInert>(entity).is_some();
        let Some(mut component) = world.get_mut::<SavedCoroutines>(entity) else { return };
        let component = component.bypass_change_detection();
        component.address = Some(address_of(runtime, entity));
        component.begins_at_flush &= !is_inert;
        component.retain(|entry| match entry {
            Entry::Live(live) if is_inert || is_stale(&live.task, entity) => {
                entry.snapshot().map(|held| *entry = held).is_some()
            }
            _ => true,
        });
        let kept: HashSet<_> = component.live().map(|live| Arc::as_ptr(&live.task)).collect();
        let begins_at_flush = component.begins_at_flush;
        let mut entries = mem::take(&mut component.entries);

        for task in running_on(world, entity).filter(|task| !kept.contains(&Arc::as_ptr(task))) {
            retire(task);
            self.replaced.insert((entity, task.order()), task.clone());
        }
        // If it is asked for twice, its entries may have moved.
        if !self.entities.insert(entity) {
            self.due.retain(|due| due.entity != entity);
        }
        if !is_inert {
            entries.retain(|entry| self.prepare(world, entity, entry));
            for (index, entry) in entries.iter().enumerate() {
                match entry {
                    Entry::New(_) if begins_at_flush => {}
                    Entry::New(record) | Entry::Held(record) => {
                        self.due.push(Due { entity, index: Some(index), record: record.clone(), since });
                    }
                    _ => {}
                }
            }
        }
        if let Some(mut component) = world.get_mut::<SavedCoroutines>(entity) {
            component.bypass_change_detection().entries = entries;
        }
    }

    /// For the coroutines of a component that was removed before they had tasks. They have yet to clean up.
    pub fn add_removed(&mut self, world: &mut World, entity: Entity, mut entry: Entry) {
        entry.control(Control::Stop(Why::ComponentWent));
        if self.prepare(world, entity, &mut entry)
            && let Entry::Held(record) = &entry
        {
            self.due.push(Due { entity, index: None, record: record.clone(), since: Age::now() });
        }
    }

    /// Fits an entry to its bodies, or reports why it cannot go on. Gives whether it stays in its component.
    fn prepare(&mut self, world: &mut World, entity: Entity, entry: &mut Entry) -> bool {
        match entry {
            Entry::Unread(data) => {
                let fitted = world.resource::<Bodies>().fit(data);
                *entry = match fitted
                    .and_then(|fit| tasks::check_states(&fit.record.head.settings).map(|()| fit))
                {
                    Ok(Fit { record, leftovers, restarts }) => {
                        for (body, why) in restarts {
                            let name = record.name();
                            let what =
                                if body == name { String::new() } else { format!(" its call of `{body}`") };
                            log::warn!(
                                "saved coroutine `{name}` on entity {entity} restarts{what}, since {why}."
                            );
                        }
                        keep_leftovers(world, entity, leftovers);
                        Entry::Held(Arc::new(record))
                    }
                    Err(why) => {
                        Entry::Failed(Box::new(Failure { data: mem::take(data), why, is_reported: false }))
                    }
                };
            }
            Entry::Forgotten(data) => {
                let leftovers = world.resource::<Bodies>().all_leftovers(data);
                keep_leftovers(world, entity, leftovers);
                return false;
            }
            _ => {}
        }
        let Entry::Failed(failure) = entry else { return true };
        if !mem::replace(&mut failure.is_reported, true) {
            self.errors.push(cannot_go_on(name_in(&failure.data), entity, &failure.why));
        }
        // The copy that a coroutine has made of itself holds nothing.
        failure.why != SaveError::Executing
    }

    /// A branch cannot outlive its parent's task. A saved one goes on from where it is, under the new parent.
    fn retire_branches(&mut self, world: &World) {
        for parent in self.replaced.values() {
            for branch in
                parent.branches().iter().flat_map(Task::family).filter(|it| !it.has(Flags::DISCARDED))
            {
                if let Some(component) =
                    world.get::<SavedCoroutines>(branch.entity()).filter(|_| branch.has(Flags::SAVED))
                {
                    component.ask_to_load();
                }
                retire(&branch);
            }
        }
    }

    pub fn start(mut self, runtime: &Runtime, world: &mut World) {
        self.due.sort_by_key(|due| order_in_load(due.record.head.settings.order));
        let mut skips = BTreeMap::<(Age, Pass), Arc<Skip>>::new();
        let mut stopped = Vec::new();
        let mut all = Vec::with_capacity(self.due.len());
        for due in &self.due {
            let settings = &due.record.head.settings;
            let replaced = self.replaced.get(&(due.entity, settings.order));
            let dormant = make_dormant(runtime, world, due, replaced);
            if let Some(id) = settings.skip {
                dormant.task.join_skip(
                    skips.entry((id, Pass::of(settings.clock))).or_insert_with(|| Arc::new(Skip::new(id))),
                );
            }
            stopped.extend(settings.stopped_at.map(|age| (age, dormant.task.clone())));
            all.push(dormant);
        }
        stopped.sort_by_key(|&(age, _)| age);
        for (_, task) in stopped {
            task.stop(Why::Load);
        }
        let mut loader = world.resource_mut::<Loader>();
        loader.dormant.append(&mut all);
        loader.discarded.extend(self.replaced.into_values());
        runtime.hub().loads.set_incomplete(true);
        for error in self.errors {
            report(world, error);
        }
    }
}

fn keep_leftovers(world: &mut World, entity: Entity, leftovers: Leftovers) {
    if leftovers.is_empty() {
        return;
    }
    let known = world.get::<SavedCoroutines>(entity).and_then(|component| component.leftovers.upgrade());
    let shared = known.unwrap_or_else(|| {
        let shared = Arc::<SharedLeftovers>::default();
        world.resource_mut::<Loader>().leftovers.push((entity, shared.clone()));
        shared
    });
    shared.with(|all| all.push(leftovers));
    if let Some(mut component) = world.get_mut::<SavedCoroutines>(entity) {
        component.bypass_change_detection().leftovers = Arc::downgrade(&shared);
    }
}

/// Those that have never had a place come last.
pub(super) fn order_in_load(order: Age) -> (bool, Age) {
    (order == Age::NONE, order)
}

pub(super) fn cannot_go_on(name: &str, entity: Entity, why: &SaveError) -> BevyError {
    let context = format!("saved coroutine `{name}` on entity {entity} cannot go on");
    Err::<(), _>(why.clone()).context(context).err().unwrap_or_else(|| why.clone().into())
}

/// Discards a task whose entry may have been kept, as by `mem::replace`.
fn retire(task: &Arc<Task>) {
    if !task.has(Flags::DISCARDED) {
        if let Some(run) = Run::of(task) {
            run.freeze(task);
        }
        task.discard();
    }
}

fn make_dormant(
    runtime: &Runtime,
    world: &mut World,
    due: &Due,
    replaced: Option<&Arc<Task>>,
) -> DormantTask {
    let Due { entity, index, ref record, since } = *due;
    let settings = &record.head.settings;
    let run = Run::from_record(record.clone());
    let task = tasks::task(&run, settings);
    register_late(world, record.root, &task);
    let set_overlap = |overlap| task.with(|state| state.control().options.overlap = overlap);
    task.with(|state| state.flags.insert(Flags::DORMANT));
    if record.head.clock.is_some() && settings.overlap != Overlap::Allow {
        // It has had its turn among its namesakes.
        set_overlap(Overlap::Allow);
    }
    if let Some(index) = index
        && let Ok(mut owner) = world.get_entity_mut(entity)
    {
        if let Some(mut component) = owner.get_mut::<SavedCoroutines>() {
            component.bypass_change_detection().entries[index] =
                Entry::Live(Live::new(task.clone(), run.clone()));
        }
        if settings.is_unowned {
            owner.insert(Unowned);
        }
        adopt(runtime, world, &task, entity, Begin::NextPass);
    } else {
        runtime.start(world, &task, entity, Begin::NextPass);
    }
    task.end_if_unstarted(Phase::Stopped);
    if settings.overlap != Overlap::Allow {
        set_overlap(settings.overlap);
    }
    if replaced.is_some() {
        runtime.reorder(&task, settings.order);
    }
    let ordinary_parent = replaced.and_then(|old| old.parent()).filter(|parent| !parent.has(Flags::SAVED));
    DormantTask { task, run, since, ordinary_parent }
}
