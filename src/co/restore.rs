//! Putting a value back, also when several guards on it overlap.

use super::{CleanupGuard, CoEntity};
use crate::{age::Age, runtime::try_world, trim::Trim};
use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use core::any::TypeId;
use std::collections::BTreeMap;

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
        restore_on_drop::<C, C>(self, 0, self.get()?, |mut entity, saved| _ = entity.insert(saved))
    }
}

/// An entity, a component of it, and a number that tells its fields apart.
type Place = (Entity, TypeId, usize);

/// What each guard on a place is to put back, oldest first.
#[derive(Resource)]
struct Saved<V: Send + Sync + 'static>(HashMap<Place, BTreeMap<Age, V>>);

#[track_caller]
pub(crate) fn restore_on_drop<C: Component, V: Send + Sync + 'static>(
    target: CoEntity,
    field: usize,
    value: V,
    put_back: impl FnOnce(EntityWorldMut, V) + Send + 'static,
) -> Result<CleanupGuard> {
    let place = (target.id(), TypeId::of::<C>(), field);
    let age = Age::now();
    try_world(|world| {
        let mut saved = world.get_resource_or_insert_with(|| Saved::<V>(HashMap::new()));
        saved.0.entry(place).or_default().insert(age, value);
    })?;
    Ok(target.co().on_drop(move |world| {
        if let Some(value) = leave(world, place, age)
            && let Ok(entity) = world.get_entity_mut(target.id())
        {
            put_back(entity, value);
        }
    }))
}

/// Gives a guard's value, unless a newer guard is still there to put it back later.
fn leave<V: Send + Sync + 'static>(world: &mut World, place: Place, age: Age) -> Option<V> {
    let saved = &mut world.get_resource_mut::<Saved<V>>()?.into_inner().0;
    let guards = saved.get_mut(&place)?;
    let value = guards.remove(&age)?;
    if let Some((_, newer)) = guards.range_mut(age..).next() {
        *newer = value;
        return None;
    }
    if guards.is_empty() {
        saved.remove(&place);
    }
    saved.trim();
    Some(value)
}
