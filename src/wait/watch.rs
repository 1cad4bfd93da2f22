//! Listening on one entity, and noticing when it goes.

use super::mailbox::{Address, Audience, Subscription, Take};
use crate::{
    CoEntity, CoroutineError,
    co::or_fail,
    error::Site,
    scheduler::{Purpose, try_world},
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
        self.audience.close(&self.target.gone());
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
    if let Ok(mut entity) = world.get_entity_mut(target.id()) {
        entity.insert_if_new(Watched::default());
    }
    let Some(mut watched) = world.get_mut::<Watched>(target.id()) else {
        return address.close(target.gone());
    };
    if let Some(audience) = watched.audience::<Key, T>() {
        return audience.add(address);
    }
    let mut audience = Audience::default();
    audience.add(address);
    let key = PhantomData::<fn() -> Key>;
    watched.0.push(Box::new(Topic { audience, target, key }));
}

impl CoEntity {
    /// Waits until the entity is despawned. It does not suspend if that has happened already.
    #[track_caller]
    pub fn despawned(self) -> impl Future<Output = ()> + Send {
        self.despawned_at(Location::caller())
    }

    async fn despawned_at(self, site: Site) {
        // `clear` and `retain` also drop `Watched`, so the entity may turn out to be still there.
        let exists = |world: &mut World| world.get_entity(self.id()).is_ok();
        loop {
            let (closing, address) = Subscription::open::<Entity>(Purpose::Despawn, Take::One, site);
            or_fail(try_world(|world| listen::<Despawned, ()>(world, self, address)));
            let _: Result<(), CoroutineError> = closing.only().await;
            if try_world(exists) != Ok(true) {
                return;
            }
        }
    }
}

struct Despawned;
