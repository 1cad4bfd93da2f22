use super::{Co, flushed, or_fail};
use crate::{
    CoroutineError, CoroutineHandle, Coroutines, IntoCoroutine, owner,
    scheduler::{try_world, with_running},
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
pub struct CoEntity {
    entity: Entity,
    /// For errors, when this stands for a resource.
    resource: Option<fn() -> &'static str>,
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

    pub(crate) fn gone(self) -> CoroutineError {
        match self.resource {
            Some(name) => CoroutineError::NoResource(name()),
            None => CoroutineError::NoEntity(self.entity),
        }
    }

    /// Why the entity did not give a `C`.
    #[cold]
    pub(crate) fn lacks<C>(self, world: &World) -> CoroutineError {
        if world.get_entity(self.entity).is_err() {
            return self.gone();
        }
        CoroutineError::NoComponent { entity: self.entity, component: type_name::<C>() }
    }

    /// A copy of a component.
    pub fn get<C: Component + Clone>(self) -> Result<C> {
        self.read(C::clone)
    }

    /// Runs a closure with a component.
    #[inline]
    pub fn read<C: Component, R>(self, f: impl FnOnce(&C) -> R) -> Result<R> {
        try_world(|world| match world.get(self.entity) {
            Some(component) => Ok(f(component)),
            None => Err(self.lacks::<C>(world).into()),
        })?
    }

    /// Runs a closure with a component, and marks that as changed.
    #[inline]
    pub fn with<C, R>(self, f: impl FnOnce(&mut C) -> R) -> Result<R>
    where
        C: Component<Mutability = Mutable>,
    {
        try_world(|world| match world.get_mut::<C>(self.entity) {
            Some(mut component) => Ok(f(&mut component)),
            None => Err(self.lacks::<C>(world).into()),
        })?
    }

    /// Inserts a bundle.
    pub fn insert(self, bundle: impl Bundle) -> Result {
        self.edit(|mut entity| _ = entity.insert(bundle))
    }

    /// Removes whichever of a bundle's components the entity has.
    pub fn remove<B: Bundle>(self) -> Result {
        self.edit(|mut entity| _ = entity.remove::<B>())
    }

    /// Despawns the entity. A coroutine that despawns its own runs on to its next suspension.
    pub fn despawn(self) -> Result {
        self.edit(|entity| entity.despawn())
    }

    fn edit(self, f: impl FnOnce(EntityWorldMut)) -> Result {
        let edited = flushed(|world| world.get_entity_mut(self.entity).map(f))?;
        Ok(edited.map_err(|_| self.gone())?)
    }

    /// Starts a coroutine on this entity, and runs it to its first suspension.
    ///
    /// It outlives the coroutine that starts it, and takes that one's clock and group unless it is
    /// given its own. If the entity is gone, the handle is `Stopped`.
    #[track_caller]
    pub fn start<B: IntoCoroutine>(self, body: B) -> CoroutineHandle<B::Value> {
        let mut coroutine = body.into_coroutine();
        let starter = with_running(|core, task| core.tie(task).options());
        let options = &mut coroutine.options;
        options.clock = options.clock.or(starter.clock);
        options.group = options.group.take().or(starter.group);
        let (carrier, handle) = Coroutines::carrying(coroutine);
        or_fail(flushed(|world| owner::start_on(world, self.entity, carrier)));
        handle
    }
}

impl Co {
    /// The entity that owns the coroutine.
    #[inline]
    pub fn me(self) -> CoEntity {
        self.on(self.entity)
    }

    /// Any entity.
    #[inline]
    pub fn on(self, entity: Entity) -> CoEntity {
        let resource = None;
        CoEntity { entity, resource }
    }

    /// The entity that holds a resource, so that the resource can be read, tweened or awaited like
    /// a component. If there is no such resource, what is done with it gives an `Err`.
    #[track_caller]
    pub fn on_resource<R: Resource>(self) -> CoEntity {
        let find = |world: &mut World| world.resource_entities().get(world.component_id::<R>()?);
        CoEntity {
            entity: or_fail(try_world(find)).flatten().unwrap_or(Entity::PLACEHOLDER),
            resource: Some(type_name::<R>),
        }
    }

    /// [`CoEntity::get`] on the coroutine's own entity.
    pub fn get<C: Component + Clone>(self) -> Result<C> {
        self.me().get()
    }

    /// [`CoEntity::read`] on the coroutine's own entity.
    #[inline]
    pub fn read<C: Component, R>(self, f: impl FnOnce(&C) -> R) -> Result<R> {
        self.me().read(f)
    }

    /// [`CoEntity::with`] on the coroutine's own entity.
    #[inline]
    pub fn with<C, R>(self, f: impl FnOnce(&mut C) -> R) -> Result<R>
    where
        C: Component<Mutability = Mutable>,
    {
        self.me().with(f)
    }

    /// [`CoEntity::insert`] on the coroutine's own entity.
    pub fn insert(self, bundle: impl Bundle) -> Result {
        self.me().insert(bundle)
    }

    /// [`CoEntity::remove`] on the coroutine's own entity.
    pub fn remove<B: Bundle>(self) -> Result {
        self.me().remove::<B>()
    }

    /// [`CoEntity::start`] on the coroutine's own entity.
    #[track_caller]
    pub fn start<B: IntoCoroutine>(self, body: B) -> CoroutineHandle<B::Value> {
        self.me().start(body)
    }
}
