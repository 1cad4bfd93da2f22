//! Listening on one entity, and noticing when it goes.

use super::{
    mailbox::{Address, Audience, Subscription, Take},
    pump::add_pump,
};
use crate::{
    co::CoEntity,
    error::{CoroutineError, Site},
    runtime::{or_fail, try_world},
};
use bevy_ecs::prelude::*;
use core::{any::Any, marker::PhantomData, panic::Location};

/// On an entity that coroutines listen to. It is dropped after the last observer of a despawn has
/// run, which is when its listeners are told.
#[derive(Component, Default)]
#[component(storage = "SparseSet", clone_behavior = Ignore)]
pub(super) struct Watched(Vec<Box<dyn Any + Send + Sync>>);

/// Those who listen on one entity for `Key`.
struct Topic<Key, T> {
    audience: Audience<T>,
    target: CoEntity,
    key: PhantomData<fn() -> Key>,
}

impl<Key, T> Drop for Topic<Key, T> {
    fn drop(&mut self) {
        self.audience.close(&self.target.missing());
    }
}

impl Watched {
    pub fn audience<Key: 'static, T: 'static>(&mut self) -> Option<&mut Audience<T>> {
        let mut topics = self.0.iter_mut();
        let topic = topics.find_map(|topic| topic.downcast_mut::<Topic<Key, T>>())?;
        Some(&mut topic.audience)
    }
}

pub(super) fn listen<Key: 'static, T: Send + 'static>(
    world: &mut World,
    target: CoEntity,
    address: Address<T>,
) {
    if !target.exists(world) {
        return address.close(target.missing());
    }
    if world.get::<Watched>(target.id()).is_none() {
        world.entity_mut(target.id()).insert(Watched::default());
    }
    if target.is_resource() {
        watch_resource(world, target);
    }
    let Some(mut watched) = world.get_mut::<Watched>(target.id()) else {
        return address.close(target.missing());
    };
    if let Some(audience) = watched.audience::<Key, T>() {
        return audience.add(0, address);
    }
    let audience = Audience::default();
    audience.add(0, address);
    let key = PhantomData::<fn() -> Key>;
    watched.0.push(Box::new(Topic { audience, target, key }));
}

/// A resource's entity outlives it, and `resource_scope` removes it for a moment, so neither a drop
/// nor an observer tells that it has gone.
#[derive(Resource)]
struct WatchedResources(Vec<CoEntity>);

fn watch_resource(world: &mut World, resource: CoEntity) {
    if !world.contains_resource::<WatchedResources>() {
        world.insert_resource(WatchedResources(Vec::new()));
        add_pump(world, |world, _| {
            let has_gone = |world: &World| {
                world.get_resource::<WatchedResources>()?.0.iter().position(|it| !it.exists(world))
            };
            while let Some(index) = has_gone(world) {
                let gone = world.resource_mut::<WatchedResources>().0.remove(index);
                _ = world.get_entity_mut(gone.id()).map(|mut entity| _ = entity.remove::<Watched>());
            }
        });
    }
    let watched = &mut world.resource_mut::<WatchedResources>().into_inner().0;
    if !watched.iter().any(|other| other.id() == resource.id()) {
        watched.push(resource);
    }
}

impl CoEntity {
    /// Waits until the entity is despawned. It does not suspend if that has happened already.
    #[track_caller]
    pub fn despawned(self) -> impl Future<Output = ()> + Send {
        despawned_at(self, Location::caller())
    }
}

pub(crate) async fn despawned_at(target: CoEntity, site: Site) {
    // `clear` and `retain` also drop `Watched`, so the entity may turn out to be still there.
    let exists = |world: &mut World| target.exists(world);
    loop {
        let (closing, address) = Subscription::open(|| "an entity to despawn".into(), Take::One, site);
        or_fail(try_world(|world| listen::<Despawned, ()>(world, target, address)));
        let _: Result<(), CoroutineError> = closing.only().await;
        if try_world(exists) != Ok(true) {
            return;
        }
    }
}

struct Despawned;
