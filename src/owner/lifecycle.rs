//! Keeping the component and the runtime in step as entities and coroutines come and go.

use super::{
    Coroutines, by_scene::is_by_scene, guards, is_disabled, is_kept_on_insert, namesakes::Namesakes,
};
use crate::{
    age::Age,
    coroutine::{Coroutine, Overlap},
    error::CoroutineError,
    handle::CoroutineHandle,
    runtime::{Begin, Runtime, enter, report},
    task::{Flags, Pauses, Phase, Task, TaskSet, Why},
};
use bevy_ecs::{lifecycle::HookContext, prelude::*, world::DeferredWorld};
use core::mem;
use std::sync::Arc;

/// On an entity that exists only to hold coroutines that were started with no owner.
#[derive(Component)]
#[component(clone_behavior = Ignore)]
pub(crate) struct Unowned;

/// Those with no owner count as one entity. This is made when one of them first looks for a namesake.
#[derive(Resource)]
struct UnownedNamesakes(Namesakes);

/// Takes a task to its owner, and stops it if it never gets there.
pub(crate) struct Carrier(pub Arc<Task>);

impl Carrier {
    pub fn new<T>(coroutine: Coroutine<T>) -> (Self, CoroutineHandle<T>) {
        let task = Task::new(coroutine);
        (Self(task.clone()), CoroutineHandle::new(task))
    }
}

impl Drop for Carrier {
    fn drop(&mut self) {
        self.0.end_if_unstarted(Phase::Stopped);
    }
}

pub(super) fn on_insert(mut world: DeferredWorld, context: HookContext) {
    let entity = context.entity;
    let begin = if is_by_scene(&context) { Begin::NextPass } else { Begin::Now };
    let has_mail = Runtime::has_mail(&world);
    let Some(mut component) = world.get_mut::<Coroutines>(entity) else { return };
    if component.entity() == Some(entity) {
        return;
    }
    if has_mail || begin != Begin::Now {
        component.bypass_change_detection().rare.get_or_insert_default().inserted_to_begin = Some(begin);
    }
    world.commands().queue(move |world: &mut World| {
        if let Err(error) = enter(world, |runtime, world| attach(runtime, world, entity, Begin::Now))
            && let Some(component) = world.get::<Coroutines>(entity)
        {
            refuse(world, &component.tasks.to_list(), error);
        }
    });
}

pub(super) fn on_discard(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    let Some(mut component) = world.get_mut::<Coroutines>(entity) else { return };
    let mut gone = mem::take(component.bypass_change_detection());
    gone.link = None;
    if gone.tasks.is_empty() {
        return;
    }
    // If this never runs, dropping the component stops them.
    world.commands().queue(move |world: &mut World| {
        _ = enter(world, |runtime, world| {
            let why = if world.get_entity(entity).is_ok() { Why::ComponentWent } else { Why::Despawned };
            let mut successor = world.get_mut::<Coroutines>(entity);
            let mut kept = Vec::new();
            for task in mem::take(&mut gone.tasks).iter() {
                if successor.is_some() && is_kept_on_insert(task) {
                    kept.push(task.clone());
                // Unlike a stop, this lets one that is executing finish with a value.
                } else if !runtime.doom(task, why) {
                    task.stop(why);
                }
            }
            if let Some(successor) = &mut successor {
                successor.bypass_change_detection().take_over(kept);
            }
            runtime.settle(world);
        });
    });
}

fn refuse(world: &World, tasks: &[Arc<Task>], why: CoroutineError) {
    for task in tasks {
        task.end_if_unstarted(Phase::Failed);
    }
    report(world, why.into());
}

/// For a component that was assigned to, which runs no hooks.
pub(super) fn after_assignment(world: &mut World, entity: Entity, kept: Vec<Arc<Task>>) {
    let Some(mut component) = world.get_mut::<Coroutines>(entity) else {
        for task in kept {
            task.stop(Why::ComponentWent);
        }
        return;
    };
    component.bypass_change_detection().take_over(kept);
    // Another may have been inserted since, whose bodies begin with its own command.
    if component.inserted_to_begin().is_none()
        && let Ok(runtime) = Runtime::of(world)
    {
        attach(&runtime, world, entity, Begin::NextPass);
    }
}

/// Links a new component to the runtime, and starts what it came with.
fn attach(runtime: &Runtime, world: &mut World, entity: Entity, begin: Begin) {
    let Some(mut component) = world.get_mut::<Coroutines>(entity) else { return };
    let component = component.bypass_change_detection();
    match &component.link {
        Some((hub, owner)) if *owner == entity && Arc::ptr_eq(hub, runtime.hub()) => return,
        // It was taken out of another entity through `&mut`, and coroutines do not move.
        Some(_) => *component = Coroutines::default(),
        None => {}
    }
    component.link = Some((runtime.hub().clone(), entity));
    let begin = component.inserted_to_begin().unwrap_or(begin);
    for task in component.tasks.to_list() {
        if task.order() == Age::NONE {
            start(runtime, world, &task, entity, begin);
        }
    }
}

/// Starts a coroutine on an entity, which is given a component if it has none.
pub(crate) fn start_on(world: &mut World, entity: Entity, carrier: Carrier) {
    begin_on(world, entity, carrier, Begin::Now);
}

#[inline(always)]
pub(crate) fn begin_on(world: &mut World, entity: Entity, carrier: Carrier, begin: Begin) {
    let task = &carrier.0;
    let entered = enter(world, |runtime, world| adopt(runtime, world, task, entity, begin));
    entered.unwrap_or_else(|error| refuse(world, core::slice::from_ref(task), error));
}

/// [`begin_on`] for one who has the runtime. The task is left as it is if the entity has gone.
#[inline(always)]
pub(crate) fn adopt(runtime: &Runtime, world: &mut World, task: &Arc<Task>, entity: Entity, begin: Begin) {
    attach(runtime, world, entity, begin);
    if give_to(runtime, world, task, entity) {
        start(runtime, world, task, entity, begin);
    }
}

#[inline(never)]
fn give_to(runtime: &Runtime, world: &mut World, task: &Arc<Task>, entity: Entity) -> bool {
    let Ok(mut owner) = world.get_entity_mut(entity) else { return false };
    match owner.get_mut::<Coroutines>() {
        Some(mut component) => component.bypass_change_detection().push(task.clone()),
        None => _ = owner.insert(linked(runtime, task, entity)),
    }
    true
}

fn linked(runtime: &Runtime, task: &Arc<Task>, entity: Entity) -> Coroutines {
    Coroutines { tasks: TaskSet::One(task.clone()), link: Some((runtime.hub().clone(), entity)), rare: None }
}

pub(super) fn start_unowned(world: &mut World, carrier: Carrier) {
    match Runtime::of(world).map(|_| world.spawn(Unowned).id()) {
        Ok(entity) => start_on(world, entity, carrier),
        Err(error) => refuse(world, core::slice::from_ref(&carrier.0), error),
    }
}

/// For a task that a component was given without the world.
pub(super) fn start_later(world: &mut World, task: &Arc<Task>, entity: Entity) {
    if let Ok(runtime) = Runtime::of(world) {
        start(&runtime, world, task, entity, Begin::NextPass);
    }
}

/// Starts a task that is in the entity's component.
fn start(runtime: &Runtime, world: &mut World, task: &Arc<Task>, entity: Entity, begin: Begin) {
    if !(prepare(runtime, world, task, entity) && runtime.start(world, task, entity, begin)) {
        task.end_if_unstarted(Phase::Stopped);
        after_end(world, task, entity, task.with(|state| state.flags.contains(Flags::UNOWNED)));
    }
}

/// Applies what the entity and the options ask of a task. Gives whether it is to start.
#[inline(never)]
fn prepare(runtime: &Runtime, world: &mut World, task: &Arc<Task>, entity: Entity) -> bool {
    let Ok(owner) = world.get_entity(entity) else { return false };
    let is_unowned = owner.contains::<Unowned>();
    let options = task.with(|state| {
        state.flags.set(Flags::UNOWNED, is_unowned);
        let options = state.control.as_mut().map(|it| (it.options.overlap, mem::take(&mut it.options.hooks)));
        (state.phase == Phase::Unstarted).then(|| options.unwrap_or_default())
    });
    let Some((overlap, hooks)) = options else { return false };
    if is_disabled(world, owner) {
        task.set_pause(Pauses::DISABLED, true);
    }
    for dial in guards::dials_on(world, entity) {
        task.follow(&dial);
    }
    if !admit(runtime, world, task, entity, is_unowned, overlap) {
        return false;
    }
    for hook in hooks {
        hook(world, entity, task);
    }
    true
}

/// Deals with a task's namesakes. Gives whether they let it start.
fn admit(
    runtime: &Runtime,
    world: &mut World,
    task: &Arc<Task>,
    entity: Entity,
    is_unowned: bool,
    overlap: Overlap,
) -> bool {
    if is_unowned && overlap != Overlap::Allow && !world.contains_resource::<UnownedNamesakes>() {
        let mut unowned = runtime.hub().tasks();
        unowned.retain(|task| task.with(|state| state.flags.contains(Flags::UNOWNED)));
        world.insert_resource(UnownedNamesakes(Namesakes::of(&unowned)));
    }
    if is_unowned && let Some(mut unowned) = world.get_resource_mut::<UnownedNamesakes>() {
        unowned.0.add(task);
        return unowned.0.admit(task, overlap);
    }
    let admit =
        |mut component: Mut<Coroutines>| component.bypass_change_detection().namesakes().admit(task, overlap);
    overlap == Overlap::Allow || world.get_mut(entity).is_some_and(admit)
}

/// Takes a task that has ended off its entity, and despawns that if it only existed for its coroutines.
pub(crate) fn after_end(world: &mut World, task: &Task, entity: Entity, is_unowned: bool) {
    if is_unowned && let Some(mut unowned) = world.get_resource_mut::<UnownedNamesakes>() {
        unowned.0.note_end(task);
    }
    let Ok(mut owner) = world.get_entity_mut(entity) else { return };
    // One that is still cleaning up is still in the component, and then that one despawns it.
    let is_empty = owner.get_mut::<Coroutines>().is_none_or(|mut component| {
        let component = component.bypass_change_detection();
        component.note_end(task);
        component.tasks.is_empty()
    });
    if is_empty && owner.contains::<Unowned>() {
        owner.despawn();
    }
}
