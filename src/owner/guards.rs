//! The holds and scales that are on entities. They are kept beside the entities, so that they also
//! cover coroutines and children that come later.

use super::{Coroutines, keep_observer};
use crate::{
    task::{Dial, DialKind},
    trim::Trim,
};
use bevy_ecs::{entity::EntityHashMap, prelude::*, world::DeferredWorld};
use core::iter::successors;
use smallvec::SmallVec;
use std::sync::Arc;

#[derive(Resource, Default)]
struct Guards {
    /// Those on an entity alone, and those that cover its descendants too.
    dials: [EntityHashMap<Arc<Dial>>; 2],
    follows_parents: bool,
}

fn with_ancestors(world: &World, entity: Entity) -> impl Iterator<Item = Entity> {
    successors(Some(entity), |&entity| world.get::<ChildOf>(entity).map(ChildOf::parent))
}

/// Whether an entity is `root` or one of its descendants.
pub(crate) fn is_within(world: &World, entity: Entity, root: Entity) -> bool {
    with_ancestors(world, entity).any(|ancestor| ancestor == root)
}

/// The dials that a coroutine on this entity follows.
pub(super) fn dials_on(world: &World, entity: Entity) -> SmallVec<[Arc<Dial>; 2]> {
    let Some(Guards { dials: [alone, deep], .. }) = world.get_resource() else {
        return SmallVec::new();
    };
    let inherited =
        with_ancestors(world, entity).take_while(|_| !deep.is_empty()).filter_map(|it| deep.get(&it));
    alone.get(&entity).into_iter().chain(inherited).cloned().collect()
}

/// Changes the guards on an entity. Its coroutines follow a dial for as long as there are any.
pub(crate) fn turn_guards(world: &mut World, entity: Entity, is_deep: bool, change: impl FnOnce(&Arc<Dial>)) {
    let dial = guard_dial(world, entity, is_deep);
    change(&dial);
    if dial.is_neutral() {
        let dials = &mut world.resource_mut::<Guards>().into_inner().dials[usize::from(is_deep)];
        dials.remove(&entity);
        dials.trim();
        dial.retire();
    }
}

fn guard_dial(world: &mut World, entity: Entity, is_deep: bool) -> Arc<Dial> {
    let mut guards = world.get_resource_or_init::<Guards>();
    let dials = &mut guards.dials[usize::from(is_deep)];
    if let Some(dial) = dials.get(&entity) {
        return dial.clone();
    }
    let dial = Dial::new(DialKind::Guards);
    dials.insert(entity, dial.clone());
    if is_deep && !core::mem::replace(&mut guards.follows_parents, true) {
        keep_observer(world, || {
            Observer::new(|on: On<Insert<ChildOf>>, world: DeferredWorld| moved(world, on.entity))
        });
        keep_observer(world, || {
            Observer::new(|on: On<Remove<ChildOf>>, world: DeferredWorld| moved(world, on.entity))
        });
    }
    refresh(world, entity, is_deep);
    dial
}

fn moved(mut world: DeferredWorld, entity: Entity) {
    if world.get_resource::<Guards>().is_some_and(|guards| !guards.dials[1].is_empty()) {
        world.commands().queue(move |world: &mut World| refresh(world, entity, true));
    }
}

fn refresh(world: &World, root: Entity, is_deep: bool) {
    let mut entities = SmallVec::<[Entity; 8]>::from_slice(&[root]);
    while let Some(entity) = entities.pop() {
        if is_deep && let Some(children) = world.get::<Children>(entity) {
            entities.extend_from_slice(children);
        }
        let Some(component) = world.get::<Coroutines>(entity) else { continue };
        let dials = dials_on(world, entity);
        for task in component.tasks.iter() {
            task.follow_guards(&dials);
        }
    }
}
