//! Starting a saved body in the ways that an ordinary one is started.

use super::{
    body::{SavedBody, SavedCoroutine},
    code::SavedFn,
    component::SavedCoroutines,
    entry::{Control, Entry, Live},
    loader::{Loader, hold_back_in_load, register_late},
    names::without_paths,
    run::Run,
    tasks,
};
use crate::{
    coroutine::{BodyOutput, Coroutine, IntoCoroutine},
    owner::{Carrier, ComponentsWithBodies, adopt, begin_on},
    runtime::{Begin, Runtime},
    task::{Phase, Task, Why},
};
use bevy_ecs::prelude::*;
use core::any::Any;
use std::sync::Arc;

impl SavedCoroutine {
    fn into_any_coroutine<T>(self) -> Coroutine<T> {
        let (run, settings, has_clock) = self.into_run();
        let mut coroutine = tasks::coroutine(&run, &settings);
        coroutine.options.clock.take_if(|_| !has_clock);
        coroutine.options.hooks.push(Box::new(enrol));
        coroutine
    }
}

impl IntoCoroutine for SavedCoroutine {
    type Value = ();

    fn into_coroutine(self) -> Coroutine {
        self.into_any_coroutine()
    }
}

impl<F: SavedFn<Output: BodyOutput>> IntoCoroutine for SavedBody<F> {
    type Value = <F::Output as BodyOutput>::Value;

    fn into_coroutine(self) -> Coroutine<Self::Value> {
        SavedCoroutine::new(self).into_any_coroutine()
    }
}

impl From<SavedCoroutine> for Coroutine {
    fn from(coroutine: SavedCoroutine) -> Self {
        coroutine.into_coroutine()
    }
}

impl<F: SavedFn<Output: BodyOutput>> From<SavedBody<F>> for Coroutine<<F::Output as BodyOutput>::Value> {
    fn from(body: SavedBody<F>) -> Self {
        body.into_coroutine()
    }
}

/// Puts a coroutine that is about to start in its entity's component.
fn enrol(world: &mut World, entity: Entity, task: &dyn Any) {
    let Some(task) = task.downcast_ref::<Arc<Task>>() else { return };
    let Some(run) = Run::of(task) else { return };
    register_late(world, run.root, task);
    hold_back_in_load(world, task, &run);
    let entry = Entry::Live(Live::new(task.clone(), run));
    let Ok(mut owner) = world.get_entity_mut(entity) else { return };
    match owner.get_mut::<SavedCoroutines>() {
        Some(mut component) => component.push(entry),
        None => {
            let mut component = SavedCoroutines::default();
            component.push(entry);
            owner.insert(component);
        }
    }
}

/// For a task that a component was given without the world.
pub(super) fn start_later(world: &mut World, entity: Entity, task: &Arc<Task>) {
    if let Some((runtime, run)) = Runtime::of(world).ok().zip(Run::of(task)).filter(|_| !task.has_ended()) {
        register_late(world, run.root, task);
        hold_back_in_load(world, task, &run);
        adopt(&runtime, world, task, entity, Begin::NextPass);
        task.end_if_unstarted(Phase::Stopped);
    }
}

/// Begins the coroutines that a component was inserted with.
pub(super) fn start_new(world: &mut World, entity: Entity) {
    let Some(mut component) = world.get_mut::<SavedCoroutines>(entity) else { return };
    let component = component.bypass_change_detection();
    if !core::mem::take(&mut component.begins_at_flush) {
        return;
    }
    // All get their tasks first, since a body that starts may change the component.
    let mut new = Vec::new();
    for entry in &mut component.entries {
        let Entry::New(record) = entry else { continue };
        let run = Run::from_record(record.clone());
        let task = tasks::task(&run, &record.head.settings);
        if record.head.settings.stopped_at.is_some() {
            task.stop(Why::Entity);
        }
        new.push((task.clone(), run.root, record.head.settings.skip.is_some()));
        *entry = Entry::Live(Live::new(task, run));
    }
    for (task, root, _) in &new {
        register_late(world, *root, task);
        begin_on(world, entity, Carrier(task.clone()), Begin::Now);
    }
    Task::skip_all(new.iter().filter(|(.., is_skipping)| *is_skipping).map(|(task, ..)| task));
}

/// Starts a component's body, unless a load has brought it or may yet do so.
pub(super) fn start_behaviour(
    world: &mut World,
    entity: Entity,
    component: &str,
    number: usize,
    carrier: Carrier,
    begin: Begin,
) {
    let Ok(runtime) = Runtime::of(world) else { return };
    let component = without_paths(component);
    let name = if number == 1 { format!("{component}/") } else { format!("{component}/{number}/") };
    if begin == Begin::NextPass || runtime.hub().loads.is_open() {
        runtime.hub().loads.set_incomplete(true);
        world.resource_mut::<Loader>().behaviours.push((entity, name, carrier));
    } else {
        start_unless_loaded(world, entity, &name, carrier, Begin::Now);
    }
}

/// Saves know a component's body as `Fuse/burn`, or `Fuse/2/burn` for its second run. `prefix` is all but the body.
pub(super) fn start_unless_loaded(
    world: &mut World,
    entity: Entity,
    prefix: &str,
    carrier: Carrier,
    begin: Begin,
) {
    let Some(shape) = Run::of(&carrier.0).map(|run| run.root.shape) else { return };
    let name = format!("{prefix}{}", shape.name());
    let (component, number) = prefix.split_once('/').unwrap_or_default();
    // The component that an entry names, if it is this run of this body.
    let component_of = |entry: &Entry| {
        let saved = entry.behaviour()?;
        let (component, rest) = saved.split_once('/')?;
        shape.names.contains(&rest.strip_prefix(number)?).then(|| component.to_owned())
    };
    let entries = world.get::<SavedCoroutines>(entity).map_or(&[][..], |it| &it.entries);
    if entries.iter().any(|entry| component_of(entry).is_some_and(|it| it == component)) {
        return;
    }
    let known = &world.resource::<ComponentsWithBodies>().0;
    let was_renamed = |component: String| known.iter().all(|it| without_paths(it) != component);
    if let Some(index) = entries.iter().position(|entry| component_of(entry).is_some_and(was_renamed))
        && let Some(mut saved) = world.get_mut::<SavedCoroutines>(entity)
    {
        return saved.entries[index].set_behaviour(name);
    }
    carrier.0.with(|state| state.saved().map(|saved| saved.ties.behaviour = Some(name.into())));
    begin_on(world, entity, carrier, begin);
}

/// Stops the bodies of a component that has gone, which may have been loaded.
pub(super) fn stop_behaviours(world: &mut World, entity: Entity, component: &str) {
    let component = &*without_paths(component);
    let is_its =
        |entry: &Entry| entry.behaviour().is_some_and(|name| name.split('/').next() == Some(component));
    if let Some(mut saved) =
        world.get_mut::<SavedCoroutines>(entity).filter(|it| it.entries.iter().any(is_its))
    {
        saved.retain(|entry| {
            if !is_its(entry) {
                return true;
            }
            entry.control(Control::Stop(Why::ComponentWent));
            if let Entry::Live(live) = entry {
                live.task.with(|state| state.saved().map(|saved| saved.ties.behaviour = None));
            }
            !matches!(entry, Entry::Ended(_))
        });
    }
}
