//! Keeping the component and the scheduler in step as entities come, go and are disabled.

use super::{Coroutines, Entry};
use crate::{
    CoroutineError, CoroutineStatus,
    scheduler::{Begin, Flags, Scheduler, Session, Task, enter, report},
};
use bevy_app::App;
use bevy_ecs::{entity_disabling::Disabled, lifecycle::HookContext, prelude::*, world::DeferredWorld};
use core::mem;
use smallvec::SmallVec;
use std::sync::Arc;

/// Up to this many coroutines on one entity are searched one by one.
pub(crate) const FEW: usize = 8;

/// On an entity that exists only to hold coroutines that were started with no owner.
#[derive(Component)]
#[component(clone_behavior = Ignore)]
struct Unowned;

pub(super) fn on_insert(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    world.commands().queue(move |world: &mut World| {
        start_or_report(world, entity, |session| attach(session, entity, Begin::Now));
    });
}

pub(super) fn on_discard(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    let Some(mut component) = world.get_mut::<Coroutines>(entity) else {
        return;
    };
    let mut gone = mem::take(component.bypass_change_detection());
    // Dropping it stops whatever it still holds, and with a link says that it was assigned over.
    let unlink = move |gone: &mut Coroutines| {
        gone.link.take_if(|(_, owner)| *owner == entity && gone.entries.is_empty());
    };
    if gone.entries.is_empty() {
        return unlink(&mut gone);
    }
    world.commands().queue(move |world: &mut World| {
        _ = enter(world, |session| {
            gone.entries.retain(|entry| !session.evict(entry));
            session.settle();
        });
        unlink(&mut gone);
    });
}

fn start_or_report(world: &mut World, entity: Entity, start: impl FnOnce(&Session)) {
    if let Err(error) = enter(world, start)
        && let Some(component) = world.get::<Coroutines>(entity)
    {
        component.cancel_all(CoroutineStatus::Failed);
        report(world, error.into());
    }
}

/// Links a new component to the scheduler, and starts what it came with.
pub(crate) fn attach(session: &Session, entity: Entity, begin: Begin) {
    let mut tasks = SmallVec::<[Arc<Task>; 1]>::new();
    let adopted = session.world(|world| {
        let mut owner = world.get_entity_mut(entity).ok()?;
        let may_be_bare = !owner.contains::<Unowned>() && !owner.contains::<Disabled>();
        let mut component = owner.get_mut::<Coroutines>()?;
        let component = component.bypass_change_detection();
        match &component.link {
            Some((hub, owner)) if *owner == entity && Arc::ptr_eq(hub, &session.hub) => return None,
            // It was taken out of another entity through `&mut`, and coroutines do not move.
            Some(_) => *component = Coroutines::default(),
            None => {}
        }
        component.link = Some((session.hub.clone(), entity));
        if may_be_bare
            && let [Entry::Task(only)] = &mut *component.entries
            && let Some((bare, adopted)) = session.adopt_bare(only, entity)
        {
            component.entries[0] = Entry::Bare(bare);
            return Some(adopted);
        }
        tasks.extend(component.tasks().cloned());
        None
    });
    match adopted {
        Some(adopted) => session.launch(adopted, &[], begin),
        None => tasks.into_iter().for_each(|task| session.start(task, entity, begin)),
    }
}

/// Starts the one coroutine of `carrier` on an entity, or drops and so stops it if there is none.
pub(crate) fn start_on(world: &mut World, entity: Entity, mut carrier: Coroutines) {
    let Ok(mut owner) = world.get_entity_mut(entity) else {
        return;
    };
    let Some(mut component) = owner.get_mut::<Coroutines>() else {
        owner.insert(carrier);
        return;
    };
    let Some(Entry::Task(task)) = carrier.entries.pop() else {
        return;
    };
    let is_attached = component.link.is_some();
    component.bypass_change_detection().push(task.clone());
    start_or_report(world, entity, |session| match is_attached {
        true => session.start(task, entity, Begin::Now),
        false => attach(session, entity, Begin::Now),
    });
}

pub(crate) fn start_unowned(world: &mut World, carrier: Coroutines) {
    if world.contains_resource::<Scheduler>() {
        world.spawn((Unowned, carrier));
    } else {
        carrier.cancel_all(CoroutineStatus::Failed);
        report(world, CoroutineError::NoPlugin.into());
    }
}

pub(crate) struct Owner {
    pub is_user_entity: bool,
    pub is_disabled: bool,
    pub tasks: usize,
}

pub(crate) fn describe(world: &World, entity: Entity) -> Option<Owner> {
    let entity = world.get_entity(entity).ok()?;
    Some(Owner {
        tasks: entity.get::<Coroutines>()?.entries.len(),
        is_user_entity: !entity.contains::<Unowned>(),
        is_disabled: entity.contains::<Disabled>(),
    })
}

pub(crate) fn first_few(world: &World, entity: Entity) -> Vec<Arc<Task>> {
    let tasks = world.get::<Coroutines>(entity).into_iter();
    tasks.flat_map(|all| &all.entries).take(FEW).filter_map(Entry::task).cloned().collect()
}

/// Forgets an entity's ended coroutines, and despawns it if it only existed for them.
pub(crate) fn tidy(world: &mut World, entity: Entity) {
    let Ok(mut owner) = world.get_entity_mut(entity) else {
        return;
    };
    if let Some(mut component) = owner.get_mut::<Coroutines>() {
        let Coroutines { entries, link, .. } = component.bypass_change_detection();
        let hub = link.as_ref().map(|(hub, _)| &**hub);
        while entries.last().is_some_and(|entry| entry.has_ended(hub)) {
            entries.pop();
        }
        if entries.len() <= FEW {
            entries.retain(|entry| !entry.has_ended(hub));
        }
        if !entries.is_empty() {
            return;
        }
    }
    if owner.contains::<Unowned>() {
        owner.despawn();
    }
}

pub(crate) fn follow_disabled(app: &mut App) {
    type Owners<'w, 's> = Query<'w, 's, &'static mut Coroutines, Allow<Disabled>>;
    fn set(mut owners: Owners, entity: Entity, is_disabled: bool) {
        if let Ok(mut coroutines) = owners.get_mut(entity) {
            coroutines.bypass_change_detection().set_on_all(Flags::PAUSED_BY_DISABLED, is_disabled);
        }
    }
    app.add_observer(|add: On<Add<Disabled>>, owners: Owners| set(owners, add.entity, true))
        .add_observer(|gone: On<Remove<Disabled>>, owners: Owners| set(owners, gone.entity, false));
}
