use super::{
    mailbox::{Audience, Subscription, Take, never_closed},
    watch::{self, Watched},
};
use crate::{
    co::CoEntity,
    coroutine::Co,
    error::Site,
    owner::keep_observer,
    runtime::{or_fail, try_world},
};
use bevy_ecs::{prelude::*, world::DeferredWorld};
use core::{any::type_name, iter::once, marker::PhantomData, panic::Location};

impl Co {
    /// Waits for the next event of a type, whatever it targets. It listens from this call.
    ///
    /// For only those that target the coroutine's own entity, use [`co.me().event()`](CoEntity::event).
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
        never_closed(anywhere::<E>(Take::One, Location::caller()).only())
    }

    /// Subscribes to all events of a type from now on. As with a global observer, an event that
    /// propagates is seen once for each entity that it reaches.
    #[track_caller]
    pub fn events<E: EventPattern<Event: Clone>>(self) -> Subscription<E::Event> {
        anywhere::<E>(Take::All, Location::caller())
    }
}

impl CoEntity {
    /// Waits for the next event that targets this entity, such as `Add<Stunned>`. It listens from
    /// this call, and gives `Err` if the entity goes first.
    ///
    /// Unlike other methods of `Co`, [`co.event()`](Co::event) is not short for `co.me().event()`: it hears
    /// the events of every entity, and those with no target.
    #[track_caller]
    pub fn event<E>(self) -> impl Future<Output = Result<E::Event>> + Send
    where
        E: EventPattern<Event: EntityEvent + Clone>,
    {
        let event = on_entity::<E>(self, Take::One, Location::caller()).only();
        async { Ok(event.await?) }
    }

    /// Subscribes to all events of a type that target this entity from now on.
    #[track_caller]
    pub fn events<E>(self) -> Subscription<E::Event>
    where
        E: EventPattern<Event: EntityEvent + Clone>,
    {
        on_entity::<E>(self, Take::All, Location::caller())
    }
}

#[track_caller]
pub(crate) fn anywhere<E: EventPattern<Event: Clone>>(take: Take, site: Site) -> Subscription<E::Event> {
    let broadcast =
        |event: On<E>, mut listeners: ResMut<Listeners<E, E::Event>>| listeners.tell(event.event());
    let subscription = listen_anywhere::<E, _>(describe::<E>, take, site, move || Observer::new(broadcast));
    #[cfg(feature = "save")]
    let subscription = subscription.with_source(
        crate::age::Age::now(),
        ("events", type_name::<E>()),
        None,
        |_, _, take, site| anywhere::<E>(take, site),
    );
    subscription
}

/// All who listen for `Key` anywhere. They share one observer.
#[derive(Resource)]
pub(super) struct Listeners<Key: 'static, T: Send + 'static>(Audience<T>, PhantomData<fn() -> Key>);

impl<Key, T: Clone + Send> Listeners<Key, T> {
    pub fn tell(&mut self, news: &T) {
        self.0.broadcast(0, once(news));
    }
}

/// The observer that `make` gives is to [`tell`](Listeners::tell) the listeners.
#[track_caller]
pub(super) fn listen_anywhere<Key: 'static, T: Send + 'static>(
    describe: fn() -> String,
    take: Take,
    site: Site,
    make: impl Fn() -> Observer + Send + Sync + 'static,
) -> Subscription<T> {
    let (subscription, address) = Subscription::open(describe, take, site);
    or_fail(try_world(|world| {
        if !world.contains_resource::<Listeners<Key, T>>() {
            world.insert_resource(Listeners::<Key, T>(Audience::default(), PhantomData));
            keep_observer(world, make);
        }
        world.resource_mut::<Listeners<Key, T>>().0.add(0, address);
    }));
    subscription
}

pub(super) fn describe<E>() -> String {
    format!("event `{}`", type_name::<E>())
}

#[track_caller]
pub(crate) fn on_entity<E: EventPattern<Event: EntityEvent + Clone>>(
    target: CoEntity,
    take: Take,
    site: Site,
) -> Subscription<E::Event> {
    let subscription = listen_on::<E>(target, |event| event.event_target(), describe::<E>, take, site);
    #[cfg(feature = "save")]
    let subscription = subscription.with_source(
        crate::age::Age::now(),
        ("entity events", type_name::<E>()),
        Some(target),
        on_entity_again::<E>,
    );
    subscription
}

#[cfg(feature = "save")]
pub(crate) fn on_entity_again<E: EventPattern<Event: EntityEvent + Clone>>(
    _: crate::age::Age,
    target: Option<CoEntity>,
    take: Take,
    site: Site,
) -> Subscription<E::Event> {
    on_entity::<E>(target.unwrap_or(Co::new(Entity::PLACEHOLDER).me()), take, site)
}

/// The one observer exists that hands `E` to those who listen on its target.
#[derive(Resource)]
struct Routed<E: EventPattern>(PhantomData<E>);

#[track_caller]
pub(super) fn listen_on<E: EventPattern<Event: Clone>>(
    target: CoEntity,
    target_of: fn(&On<E>) -> Entity,
    describe: fn() -> String,
    take: Take,
    site: Site,
) -> Subscription<E::Event> {
    let route = move |event: On<E>, mut world: DeferredWorld| {
        if let Some(mut watched) = world.get_mut::<Watched>(target_of(&event))
            && let Some(audience) = watched.audience::<E, E::Event>()
        {
            audience.broadcast(0, once(event.event()));
        }
    };
    let (subscription, address) = Subscription::open(describe, take, site);
    or_fail(try_world(|world| {
        if !world.contains_resource::<Routed<E>>() {
            world.insert_resource(Routed::<E>(PhantomData));
            keep_observer(world, move || Observer::new(route));
        }
        watch::listen::<E, _>(world, target, address);
    }));
    subscription
}
