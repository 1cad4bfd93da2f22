//! Putting a value back, also when several guards on it, or on parts of it, overlap.
//!
//! Each guard keeps what was there as it began. So a guard that goes before newer ones takes their work
//! off for a moment, puts its own value back underneath, and puts their work on again.

use super::{CleanupGuard, CoEntity};
use crate::{
    age::Age,
    runtime::{is_discarded, try_world},
    sync::Lent,
    task::Cleanup,
    trim::Trim,
};
use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::prelude::*;
use bevy_platform::cell::SyncCell;
use core::{any::TypeId, mem};
use std::{collections::BTreeMap, sync::Arc};

impl CoEntity {
    /// Keeps a copy of a component, and puts that back when the guard is dropped, if the entity
    /// still exists. Guards that overlap end on the value from before the first, in whatever order
    /// they go. With [`replace`](crate::Coroutine::replace), an effect can never stack.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
    /// #[derive(Component, Clone)]
    /// struct Speed(f32);
    ///
    /// async fn sprint(co: Co) -> Result {
    ///     let _normal = co.me().restore_on_drop::<Speed>()?;
    ///     co.with(|speed: &mut Speed| speed.0 *= 2.0)?;
    ///     co.seconds(3.0).await;
    ///     Ok(())
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let mut runner = runner.world_mut().spawn(Speed(1.0));
    /// # runner.start_coroutine(sprint);
    /// # runner.start_coroutine(Coroutine::new(sprint).replace());
    /// # assert_eq!(runner.get::<Speed>().unwrap().0, 2.0);
    /// ```
    #[track_caller]
    pub fn restore_on_drop<C: Component + Clone>(self) -> Result<CleanupGuard> {
        Arc::new(Lent::new(self.get::<C>()?)).guard(self.id(), Age::now())
    }
}

/// What a guard from `restore_on_drop` is for.
#[cfg_attr(not(feature = "save"), expect(dead_code, reason = "only saves read it"))]
pub(crate) struct Restoring {
    pub entity: Entity,
    pub kept: Arc<dyn KeptComponent>,
}

/// The value that a guard will put back. An older guard that goes first changes it.
pub(crate) trait KeptComponent: Send + Sync {
    fn guard(self: Arc<Self>, entity: Entity, age: Age) -> Result<CleanupGuard>;

    #[cfg(feature = "save")]
    fn type_name(&self) -> &'static str;

    #[cfg(feature = "save")]
    fn copy(&self) -> Option<Arc<dyn KeptComponent>>;

    #[cfg(feature = "save")]
    fn visit_any(&self, f: &mut dyn FnMut(&mut dyn core::any::Any));
}

impl<C: Component + Clone> KeptComponent for Lent<C> {
    fn guard(self: Arc<Self>, entity: Entity, age: Age) -> Result<CleanupGuard> {
        keep(entity, age, Kept::Whole(self.clone()))?;
        let put_back = Cleanup::aged(age, move |world| put_back_whole::<C>(world, entity, age));
        Ok(CleanupGuard::new(Restoring { entity, kept: self }, put_back.internal()))
    }

    #[cfg(feature = "save")]
    fn type_name(&self) -> &'static str {
        core::any::type_name::<C>()
    }

    #[cfg(feature = "save")]
    fn copy(&self) -> Option<Arc<dyn KeptComponent>> {
        Some(Arc::new(Self::new(self.visit(|kept| kept.clone())?)))
    }

    #[cfg(feature = "save")]
    fn visit_any(&self, f: &mut dyn FnMut(&mut dyn core::any::Any)) {
        self.visit(|kept| f(kept));
    }
}

/// Tells the fields of a component apart: by their type, and by where they are.
pub(crate) type FieldId = (TypeId, usize);

type PutBack<C> = Box<dyn FnMut(&mut C) + Send>;

enum Kept<C> {
    Whole(Arc<Lent<C>>),
    /// With what exchanges the field's value for the kept one.
    #[cfg_attr(not(feature = "animate"), expect(dead_code, reason = "only animations restore a field"))]
    Field(FieldId, SyncCell<PutBack<C>>),
}

impl<C> Kept<C> {
    fn exchange(&mut self, component: &mut C) {
        match self {
            Self::Whole(kept) => _ = kept.visit(|kept| mem::swap(kept, component)),
            Self::Field(_, exchange) => exchange.get()(component),
        }
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Whole(_), _) => true,
            (Self::Field(own, _), Self::Field(other, _)) => own == other,
            (Self::Field(..), Self::Whole(_)) => false,
        }
    }
}

/// What the guards on each entity's `C` have kept, oldest first.
#[derive(Resource)]
struct Restores<C: Component>(EntityHashMap<BTreeMap<Age, Kept<C>>>);

fn keep<C: Component>(entity: Entity, age: Age, kept: Kept<C>) -> Result {
    try_world(|world| {
        let mut restores = world.get_resource_or_insert_with(|| Restores::<C>(EntityHashMap::new()));
        restores.0.entry(entity).or_default().insert(age, kept);
    })?;
    Ok(())
}

/// Takes the guards on an entity's `C` out of the world while `f` runs, with one of them apart.
fn with_guard_gone<C: Component>(
    world: &mut World,
    entity: Entity,
    age: Age,
    f: impl FnOnce(&mut World, Kept<C>, &mut [&mut Kept<C>]),
) {
    let Some(mut restores) = world.get_resource_mut::<Restores<C>>() else { return };
    let Some(mut guards) = restores.0.remove(&entity) else { return };
    // After a load, the component is as it should be.
    if let Some(kept) = guards.remove(&age).filter(|_| !is_discarded()) {
        // What comes after a guard that covers this one does not depend on it.
        let mut newer = Vec::new();
        for (_, other) in guards.range_mut(age..) {
            let is_last = other.covers(&kept);
            newer.push(other);
            if is_last {
                break;
            }
        }
        f(world, kept, &mut newer);
    }
    let restores = &mut world.resource_mut::<Restores<C>>().into_inner().0;
    if !guards.is_empty() {
        restores.insert(entity, guards);
    }
    restores.trim();
}

fn put_underneath<C>(component: &mut C, mut kept: Kept<C>, newer: &mut [&mut Kept<C>]) {
    for other in newer.iter_mut().rev() {
        other.exchange(component);
    }
    kept.exchange(component);
    for other in newer {
        other.exchange(component);
    }
}

fn put_back_whole<C: Component + Clone>(world: &mut World, entity: Entity, age: Age) {
    let mut restored = None;
    with_guard_gone(world, entity, age, |world, kept: Kept<C>, newer| {
        let Kept::Whole(shared) = &kept else { return };
        let Some(value) = shared.visit(|value| value.clone()) else { return };
        if newer.is_empty() {
            restored = Some(value);
            return;
        }
        let mut component = world.get::<C>(entity).unwrap_or(&value).clone();
        put_underneath(&mut component, kept, newer);
        let is_covered = matches!(newer.last(), Some(Kept::Whole(_)));
        restored = (!is_covered).then_some(component);
    });
    if let Some(component) = restored
        && let Ok(mut entity) = world.get_entity_mut(entity)
    {
        entity.insert(component);
    }
}

/// `exchange` swaps the field's value with the one that is to be put back.
#[cfg(feature = "animate")]
#[track_caller]
pub(crate) fn restore_field_on_drop<C: Component<Mutability = bevy_ecs::component::Mutable>>(
    target: CoEntity,
    field: FieldId,
    age: Age,
    exchange: impl FnMut(&mut C) + Send + 'static,
) -> Result<CleanupGuard> {
    keep(target.id(), age, Kept::<C>::Field(field, SyncCell::new(Box::new(exchange))))?;
    let put_back = Cleanup::aged(age, move |world| {
        with_guard_gone(world, target.id(), age, |world, kept: Kept<C>, newer| {
            if let Some(mut component) = world.get_mut::<C>(target.id()) {
                put_underneath(&mut *component, kept, newer);
            }
        });
    });
    Ok(CleanupGuard::new((), put_back.internal()))
}
