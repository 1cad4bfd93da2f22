use super::{Timer, event::listen_on, mailbox::Take};
use crate::{
    co::CoEntity,
    error::Site,
    owner::{BecameDisabled, is_disabled},
    runtime::try_world,
};
use bevy_ecs::prelude::*;
use core::panic::Location;

impl CoEntity {
    /// Waits until the entity is despawned or disabled, as when it goes back to its pool. It does not
    /// suspend if that is so already, and it ends even if the entity is enabled again in the same frame.
    ///
    /// ```
    /// # use {bevy_ecs::{entity_disabling::Disabled, prelude::*}, bevy_yield::prelude::*};
    /// # async fn fire_at(co: Co, _: Entity) { loop { co.seconds(0.5).await } }
    /// async fn engage(co: Co, target: Entity) {
    ///     race((co.on(target).gone(), fire_at(co, target))).await;
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let target = runner.world_mut().spawn_empty().id();
    /// # let handle = runner.start(move |co: Co| engage(co, target));
    /// # runner.world_mut().entity_mut(target).insert(Disabled).remove::<Disabled>();
    /// # runner.tick(Default::default());
    /// # assert_eq!(handle.status(), CoroutineStatus::Finished);
    /// ```
    #[track_caller]
    pub fn gone(self) -> impl Future<Output = ()> + Send {
        until_gone(self, Location::caller())
    }
}

pub(crate) fn is_there(target: CoEntity) -> bool {
    try_world(|world| target.exists(world) && !is_disabled(world, world.entity(target.id()))) == Ok(true)
}

async fn until_gone(target: CoEntity, site: Site) {
    // It may not suspend, and a loop around it must still be counted.
    Timer::Frames(0).at(site).await;
    // `clear` and `retain` also end the listening, so the entity may turn out to be still there.
    while is_there(target) {
        let describe = || "an entity to go".into();
        let disabling =
            listen_on::<BecameDisabled>(target, |it| it.event_target(), describe, Take::One, site);
        if disabling.only().await.is_ok() {
            return;
        }
    }
}
