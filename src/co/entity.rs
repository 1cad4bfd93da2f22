use super::{access, flushed};
use crate::{
    coroutine::Co,
    error::CoroutineError,
    runtime::{or_fail, try_world},
};
use bevy_ecs::{component::Mutable, prelude::*};
use core::any::type_name;

/// One entity, as a coroutine reaches it. From [`Co::me`], [`Co::on`] or [`Co::on_resource`].
///
/// A missing entity or component is an `Err`, never a panic.
///
/// ```
/// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*, core::time::Duration};
/// #[derive(Component)]
/// struct Height(f32);
///
/// async fn open(co: Co, gate: Entity) -> Result {
///     co.on(gate).tween(2.0, |height: &mut Height, k| height.0 = 3.0 * k).await?;
///     co.on(gate).despawn()
/// }
/// # let mut runner = CoroutineRunner::new();
/// # let gate = runner.world_mut().spawn(Height(0.0)).id();
/// # runner.start(move |co: Co| open(co, gate));
/// # runner.tick(Duration::from_secs(2));
/// # assert!(runner.world().get_entity(gate).is_err());
/// ```
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "save", derive(bevy_reflect::Reflect))]
pub struct CoEntity {
    entity: Entity,
    #[cfg_attr(feature = "save", reflect(ignore))]
    resource: Option<&'static ResourceKind>,
}

/// For a `CoEntity` that stands for a resource, whose entity outlives it.
#[derive(Debug)]
struct ResourceKind {
    name: fn() -> &'static str,
    exists: fn(&World) -> bool,
}

impl CoEntity {
    /// The entity's id.
    #[inline]
    pub fn id(self) -> Entity {
        self.entity
    }

    /// A `Co` for this entity, to run another body on it: `walk(co.on(actor).co()).await`.
    /// That body is still part of the coroutine that awaits it.
    pub fn co(self) -> Co {
        Co::new(self.entity)
    }

    pub(crate) fn missing(self) -> CoroutineError {
        match self.resource {
            Some(resource) => CoroutineError::NoResource((resource.name)()),
            None => CoroutineError::NoEntity(self.entity),
        }
    }

    pub(crate) fn exists(self, world: &World) -> bool {
        world.get_entity(self.entity).is_ok() && self.resource.is_none_or(|resource| (resource.exists)(world))
    }

    #[cfg(feature = "save")]
    pub(crate) fn moved_to(self, entity: Entity) -> Self {
        Self { entity, ..self }
    }

    pub(crate) fn is_resource(self) -> bool {
        self.resource.is_some()
    }

    /// Why the entity did not give a `C`.
    #[cold]
    pub(crate) fn lacks<C>(self, world: &World) -> CoroutineError {
        if !self.exists(world) {
            return self.missing();
        }
        CoroutineError::NoComponent { entity: self.entity, component: type_name::<C>() }
    }

    /// A copy of a component.
    #[track_caller]
    pub fn get<C: Component + Clone>(self) -> Result<C> {
        self.read(C::clone)
    }

    /// Runs a closure with a component.
    #[inline]
    #[track_caller]
    pub fn read<C: Component, R>(self, f: impl FnOnce(&C) -> R) -> Result<R> {
        access(|world| world.get(self.entity).map(f), |world| self.lacks::<C>(world))
    }

    /// Runs a closure with a component, and marks that as changed.
    #[inline]
    #[track_caller]
    pub fn with<C, R>(self, f: impl FnOnce(&mut C) -> R) -> Result<R>
    where
        C: Component<Mutability = Mutable>,
    {
        access(|world| Some(f(&mut *world.get_mut(self.entity)?)), |world| self.lacks::<C>(world))
    }

    /// Inserts a bundle.
    #[track_caller]
    pub fn insert(self, bundle: impl Bundle) -> Result {
        self.edit(|mut entity| _ = entity.insert(bundle))
    }

    /// Removes whichever of a bundle's components the entity has.
    #[track_caller]
    pub fn remove<B: Bundle>(self) -> Result {
        self.edit(|mut entity| _ = entity.remove::<B>())
    }

    /// Despawns the entity. A coroutine that despawns its own runs on to its next suspension.
    #[track_caller]
    pub fn despawn(self) -> Result {
        self.edit(|entity| entity.despawn())
    }

    #[track_caller]
    fn edit(self, f: impl FnOnce(EntityWorldMut)) -> Result {
        let edited = flushed(|world| world.get_entity_mut(self.entity).map(f).map_err(|_| self.missing()));
        let site = core::panic::Location::caller();
        edited.flatten().map_err(|error| super::failed_access(error, site))
    }
}

impl Co {
    /// The entity that owns the coroutine.
    #[inline]
    pub fn me(self) -> CoEntity {
        self.on(self.entity())
    }

    /// Any entity.
    #[inline]
    pub fn on(self, entity: Entity) -> CoEntity {
        CoEntity { entity, resource: None }
    }

    /// The entity that holds a resource, so that the resource can be read, tweened or awaited like
    /// a component. If there is no such resource, what is done with it gives an `Err`.
    #[track_caller]
    pub fn on_resource<R: Resource>(self) -> CoEntity {
        let find = |world: &mut World| world.resource_entities().get(world.component_id::<R>()?);
        CoEntity {
            entity: or_fail(try_world(find)).flatten().unwrap_or(Entity::PLACEHOLDER),
            resource: Some(
                const { &ResourceKind { name: type_name::<R>, exists: World::contains_resource::<R> } },
            ),
        }
    }

    /// [`CoEntity::get`] on the coroutine's own entity.
    #[track_caller]
    pub fn get<C: Component + Clone>(self) -> Result<C> {
        self.me().get()
    }

    /// [`CoEntity::read`] on the coroutine's own entity.
    #[inline]
    #[track_caller]
    pub fn read<C: Component, R>(self, f: impl FnOnce(&C) -> R) -> Result<R> {
        self.me().read(f)
    }

    /// [`CoEntity::with`] on the coroutine's own entity.
    #[inline]
    #[track_caller]
    pub fn with<C, R>(self, f: impl FnOnce(&mut C) -> R) -> Result<R>
    where
        C: Component<Mutability = Mutable>,
    {
        self.me().with(f)
    }

    /// [`CoEntity::insert`] on the coroutine's own entity.
    #[track_caller]
    pub fn insert(self, bundle: impl Bundle) -> Result {
        self.me().insert(bundle)
    }

    /// [`CoEntity::remove`] on the coroutine's own entity.
    #[track_caller]
    pub fn remove<B: Bundle>(self) -> Result {
        self.me().remove::<B>()
    }
}
