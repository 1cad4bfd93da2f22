//! Giving tasks to the coroutines of components that have been inserted or assigned.
//!
//! That waits until the runtime next looks, so that those of one load start together, in their old order.

use super::{
    body::{Root, Snapshot},
    component::SavedCoroutines,
    entry::Entry,
    error::SaveError,
    fit::Bodies,
    frame::Frame,
    live::{Live, run_clean_up},
    record::{Record, Settings, next_order, note_loaded_order},
};
use crate::{
    age::Age,
    error::CoroutineError,
    owner::{Carrier, begin_on},
    runtime::{Begin, Runtime, enter, report},
    sync::Lock,
    task::{Hub, Mail, Task},
};
use bevy_app::App;
use bevy_ecs::{entity::EntityHashMap, lifecycle::HookContext, prelude::*, world::DeferredWorld};
use core::mem;
use std::sync::Arc;

#[derive(Resource)]
struct Loader {
    requests: Arc<Requests>,
    /// The entities of each load since the last pass.
    loads: Vec<Vec<Entity>>,
}

struct Requests {
    hub: Arc<Hub>,
    entities: Lock<Vec<Entity>>,
}

pub(super) struct Link(Arc<Requests>, Entity);

impl Link {
    pub fn ask_to_load(&self) {
        if self.0.entities.with(|entities| (entities.push(self.1), entities.len()).1) == 1 {
            self.0.hub.post(Mail::Job(Box::new(load_requested)));
        }
    }
}

pub(crate) fn set_up(app: &mut App) {
    let Ok(runtime) = Runtime::of(app.world()) else { return };
    let requests = Arc::new(Requests { hub: runtime.hub().clone(), entities: Lock::default() });
    app.insert_resource(Loader { requests, loads: Vec::new() })
        .init_resource::<Bodies>()
        .init_resource::<AppTypeRegistry>()
        .register_type::<SavedCoroutines>();
}

/// A running coroutine's clock is part of its state, so that changes in every frame.
pub(crate) fn mark_changed(mut all: Query<&mut SavedCoroutines>) {
    all.iter_mut().filter(|it| !it.entries.is_empty()).for_each(|mut it| it.set_changed());
}

pub(super) fn on_insert(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    let Some(link) = world.get_resource::<Loader>().map(|loader| Link(loader.requests.clone(), entity))
    else {
        return world.commands().queue(|world: &mut World| report(world, CoroutineError::NoPlugin.into()));
    };
    let Some(component) = world.get_mut::<SavedCoroutines>(entity).map(Mut::into_inner) else { return };
    let new = component.entries.iter().filter(|entry| matches!(entry, Entry::New(..))).count();
    if new < component.entries.len() {
        link.ask_to_load();
    }
    component.link = Some(link);
    if new > 0 {
        world.commands().queue(move |world: &mut World| start_new(world, entity));
    }
}

pub(super) fn on_discard(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    world.get_mut::<SavedCoroutines>(entity).into_iter().for_each(|mut component| component.link = None);
}

/// Unlike an insert over it, this is the end of the component's coroutines, even of those still to be loaded.
pub(super) fn on_remove(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    let entries =
        world.get_mut::<SavedCoroutines>(entity).map(|mut component| mem::take(&mut component.entries));
    let Some(entries) = entries.filter(|entries| !entries.is_empty()) else { return };
    world.commands().queue(move |world: &mut World| {
        _ = enter(world, |runtime, world| {
            for entry in entries {
                let unloaded = fitted(world, entity, &entry).and_then(Result::ok);
                for clean_up in unloaded.iter().flat_map(|it| it.record.clean_ups.iter().rev()) {
                    runtime.shielded(world, None, |world| run_clean_up(world, entity, &clean_up.frame));
                    runtime.shielded(world, None, World::flush);
                }
                if let Entry::Live(live) = entry {
                    live.stop();
                }
            }
            runtime.settle(world);
        });
    });
}

/// Lets go of the coroutines that have ended, once half of them have.
fn note_end(world: &mut World, entity: Entity) {
    let Some(component) = world.get_mut::<SavedCoroutines>(entity).map(Mut::into_inner) else { return };
    component.ended += 1;
    if component.ended * 2 >= component.entries.len() {
        component.ended = 0;
        component.entries.retain(|entry| !matches!(entry, Entry::Live(live) if live.task.has_ended()));
    }
}

/// A coroutine that is about to get a task.
struct Due {
    entity: Entity,
    /// Of its entry.
    index: usize,
    snapshot: Snapshot,
    /// A copy of the snapshot's, which others may share.
    stack: Vec<Frame>,
}

impl Due {
    fn new(entity: Entity, index: usize, snapshot: Snapshot) -> Self {
        let stack = snapshot.record.stack.iter().map(|frame| frame.snapshot()).collect();
        Self { entity, index, snapshot, stack }
    }
}

pub(super) fn start_new(world: &mut World, entity: Entity) {
    let entries = world
        .get::<SavedCoroutines>(entity)
        .into_iter()
        .flat_map(|component| component.entries.iter().enumerate());
    let new = entries.filter_map(|(index, entry)| {
        let Entry::New(snapshot) = entry else { return None };
        let mut due = Due::new(entity, index, snapshot.clone());
        due.snapshot.settings_mut().order = next_order();
        Some(due)
    });
    start(world, new.collect(), Begin::Now);
}

/// Gives `None` for an entry that needs no task.
fn fitted(world: &World, entity: Entity, entry: &Entry) -> Option<Result<Snapshot, SaveError>> {
    match entry {
        Entry::New(snapshot) | Entry::Held(snapshot) => Some(Ok(snapshot.clone())),
        Entry::Loaded(saved) => {
            Some(world.get_resource::<Bodies>()?.fit(saved).map(|(snapshot, restart)| {
                if let Some(why) = restart {
                    log::warn!(
                        "saved coroutine `{}` on entity {entity} restarts, since {why}.",
                        entry.name()
                    );
                }
                snapshot
            }))
        }
        Entry::Failed { why, is_reported: false, .. } => Some(Err(why.clone())),
        Entry::Failed { .. } | Entry::Live(_) => None,
    }
}

fn load_requested(world: &mut World) {
    let Some(requests) = world.get_resource::<Loader>().map(|loader| loader.requests.clone()) else { return };
    let mut entities = requests.entities.with(mem::take);
    entities.sort_unstable();
    entities.dedup();
    let (mut due, mut failures) = (Vec::new(), Vec::new());
    for &entity in &entities {
        let Some(mut component) = world.get_mut::<SavedCoroutines>(entity) else { continue };
        component.link.get_or_insert_with(|| Link(requests.clone(), entity));
        let mut entries = mem::take(&mut component.entries);
        for (index, entry) in entries.iter_mut().enumerate() {
            match fitted(world, entity, entry) {
                Some(Ok(fitted)) => due.push(Due::new(entity, index, fitted)),
                Some(Err(why)) => {
                    let context =
                        format!("saved coroutine `{}` on entity {entity} cannot go on", entry.name());
                    failures.push((why.clone(), context));
                    if let Some(data) = entry.to_data(true) {
                        *entry = Entry::Failed { data, why, is_reported: true };
                    }
                }
                None => {}
            }
        }
        if let Some(mut component) = world.get_mut::<SavedCoroutines>(entity) {
            component.entries = entries;
        }
    }
    if due.iter().any(|due| due.snapshot.record.clock.is_some()) {
        world.resource_mut::<Loader>().loads.push(entities);
    }
    due.sort_by_key(|due| due.snapshot.record.settings.order);
    rank_steps(&mut due);
    start(world, due, Begin::NextPass);
    for (why, context) in failures {
        Err::<(), _>(why).context(context).unwrap_or_else(|error| report(world, error));
    }
}

/// Has the steps on each entity run in their old order, which is not that of their coroutines.
fn rank_steps(due: &mut [Due]) {
    let waits = due.iter_mut().flat_map(|due| &mut due.stack).flat_map(|frame| &mut frame.waits);
    let mut steps: Vec<_> = waits.filter(|wait| wait.order > 0 && !wait.is_over).collect();
    steps.sort_by_key(|step| step.order);
    let mut counts = EntityHashMap::<usize>::new();
    for step in steps {
        note_loaded_order(step.order);
        let older = counts.entry(step.target.unwrap_or(Entity::PLACEHOLDER)).or_default();
        step.rank = Some((Age::now(), mem::replace(older, *older + 1)));
    }
}

fn start(world: &mut World, due: Vec<Due>, begin: Begin) {
    // All get their entries first, since a body that starts may change any component.
    let mut tasks = Vec::with_capacity(due.len());
    for Due { entity, index, snapshot, stack } in due {
        let Record { settings: Settings { order, is_stopped, is_skipping, .. }, clock, .. } =
            *snapshot.record;
        register_late(world, snapshot.root);
        note_loaded_order(order);
        let (live, passed) = (Live::new(snapshot, stack, note_end), clock.map(|clock| clock.passed));
        tasks.push((entity, live.task.clone(), passed, is_stopped, is_skipping));
        if let Some(mut component) = world.get_mut::<SavedCoroutines>(entity) {
            component.entries[index] = Entry::Live(live);
        }
    }
    let mut skipping = Vec::new();
    _ = enter(world, |runtime, world| {
        for (entity, task, passed, is_stopped, is_skipping) in tasks {
            if is_stopped && passed.is_none() {
                task.stop(crate::task::Why::Load);
            }
            task.with(|state| state.flags.insert(crate::task::Flags::KEPT_ON_INSERT));
            begin_on(world, entity, Carrier(task.clone()), begin);
            passed.into_iter().for_each(|passed| runtime.restore(world, &task, passed));
            if is_stopped {
                task.stop(crate::task::Why::Load);
            }
            skipping.extend(is_skipping.then_some(task));
        }
        Task::skip_all(&skipping);
    });
}

/// A body that nobody has registered would only be missed when a player loads.
fn register_late(world: &mut World, root: Root) {
    if let Some(mut bodies) = world.get_resource_mut::<Bodies>().filter(|bodies| !bodies.has(root)) {
        let name = root.shape.name();
        log::warn!(
            "saved body `{name}` is not registered, so a new run cannot load it. Call `app.register_saved::<{name}>()`."
        );
        _ = bodies.add(root);
    }
}

/// If the runtime has looked in the middle of a load, its parts are out of order, so they start once more.
pub(crate) fn put_in_order(world: &mut World) {
    let loads =
        world.get_resource_mut::<Loader>().map(|mut loader| mem::take(&mut loader.loads)).unwrap_or_default();
    if loads.len() > 1 {
        for entity in loads.into_iter().flatten() {
            world
                .get_mut::<SavedCoroutines>(entity)
                .into_iter()
                .for_each(|mut component| *component = component.clone());
        }
        load_requested(world);
        world.resource_mut::<Loader>().loads.clear();
    }
}
