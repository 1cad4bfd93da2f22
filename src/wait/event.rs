use super::{
    mailbox::{Audience, Subscription, Take, never_closed},
    watch::{self, Watched},
};
use crate::{
    Co, CoEntity,
    co::or_fail,
    scheduler::{Purpose, try_world},
};
use bevy_ecs::{entity_disabling::Disabled, prelude::*};
use core::{iter::once, marker::PhantomData, panic::Location};

impl Co {
    /// Waits for the next event of a type, whatever it targets. It listens from this call.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
    /// #[derive(Event, Clone)]
    /// struct Alarm(u32);
    ///
    /// let mut runner = CoroutineRunner::new();
    /// let guard = runner.start(|co: Co| async move { Ok(co.event::<Alarm>().await.0) });
    /// runner.world_mut().trigger(Alarm(7));
    /// runner.tick(Default::default());
    /// assert_eq!(guard.take(), Some(7));
    /// ```
    #[track_caller]
    pub fn event<E: EventPattern<Event: Clone>>(self) -> impl Future<Output = E::Event> + Send {
        never_closed(anywhere::<E>(Take::One).only())
    }

    /// Subscribes to all events of a type from now on. As with a global observer, an event that
    /// propagates is seen once for each entity that it reaches.
    #[track_caller]
    pub fn events<E: EventPattern<Event: Clone>>(self) -> Subscription<E::Event> {
        anywhere::<E>(Take::All)
    }
}

impl CoEntity {
    /// Waits for the next event that targets this entity, such as `Add<Stunned>`. It listens from
    /// this call, and gives `Err` if the entity goes first.
    #[track_caller]
    pub fn event<E>(self) -> impl Future<Output = Result<E::Event>> + Send
    where
        E: EventPattern<Event: EntityEvent + Clone>,
    {
        let event = on_entity::<E>(self, Take::One).only();
        async { Ok(event.await?) }
    }

    /// Subscribes to all events of a type that target this entity from now on.
    #[track_caller]
    pub fn events<E>(self) -> Subscription<E::Event>
    where
        E: EventPattern<Event: EntityEvent + Clone>,
    {
        on_entity::<E>(self, Take::All)
    }
}

/// All who listen for `E` anywhere. They share one observer.
#[derive(Resource)]
struct Listeners<E: EventPattern>(Audience<E::Event>);

#[track_caller]
fn anywhere<E: EventPattern<Event: Clone>>(take: Take) -> Subscription<E::Event> {
    let (subscription, address) = Subscription::open::<E>(Purpose::Event, take, Location::caller());
    or_fail(try_world(|world| {
        if !world.contains_resource::<Listeners<E>>() {
            world.insert_resource(Listeners::<E>(Audience::default()));
            world.add_observer(|event: On<E>, mut listeners: ResMut<Listeners<E>>| {
                listeners.0.broadcast(once(event.event()));
            });
        }
        world.resource_mut::<Listeners<E>>().0.add(address);
    }));
    subscription
}

/// The one observer exists that hands `E` to those who listen on its target.
#[derive(Resource)]
struct Routed<E: EventPattern>(PhantomData<E>);

#[track_caller]
fn on_entity<E>(target: CoEntity, take: Take) -> Subscription<E::Event>
where
    E: EventPattern<Event: EntityEvent + Clone>,
{
    let (subscription, address) = Subscription::open::<E>(Purpose::Event, take, Location::caller());
    or_fail(try_world(|world| {
        if !world.contains_resource::<Routed<E>>() {
            world.insert_resource(Routed::<E>(PhantomData));
            world.add_observer(route::<E>);
        }
        watch::listen::<E, _>(world, target, address);
    }));
    subscription
}

fn route<E>(event: On<E>, mut targets: Query<&mut Watched, Allow<Disabled>>)
where
    E: EventPattern<Event: EntityEvent + Clone>,
{
    if let Ok(mut watched) = targets.get_mut(event.event_target())
        && let Some(audience) = watched.audience::<E, E::Event>()
    {
        audience.broadcast(once(event.event()));
    }
}
