use super::{
    mailbox::{Audience, Subscription, Take, never_closed},
    pump::add_pump,
};
use crate::{
    age::Age,
    co::messages_mut,
    coroutine::Co,
    error::Site,
    runtime::{or_fail, try_world, with_current},
    time::Pass,
};
use bevy_ecs::prelude::*;
use core::{any::type_name, panic::Location};
use std::collections::BTreeMap;

impl Co {
    /// Waits for the next message of a type. It listens from this call, sees nothing older, and takes
    /// nothing from other readers. To read several without a gap, use [`messages`](Self::messages).
    #[track_caller]
    pub fn message<M: Message + Clone>(self) -> impl Future<Output = M> + Send {
        never_closed(messages::<M>(Take::One).only())
    }

    /// Subscribes to all messages of a type from now on.
    #[track_caller]
    pub fn messages<M: Message + Clone>(self) -> Subscription<M> {
        messages(Take::All)
    }
}

#[track_caller]
fn messages<M: Message + Clone>(take: Take) -> Subscription<M> {
    listen_for_messages(take, Location::caller())
}

/// This does not register the type, which would keep Bevy from adding a state that has it.
#[cfg(feature = "state")]
#[track_caller]
pub(super) fn subscribe<M: Message + Clone>(
    describe: fn() -> String,
    take: Take,
    site: Site,
) -> Subscription<M> {
    listen(describe, take, site, |_, next| next)
}

#[cfg(not(feature = "save"))]
#[track_caller]
fn listen_for_messages<M: Message + Clone>(take: Take, site: Site) -> Subscription<M> {
    _ = try_world(|world| _ = messages_mut::<M>(world));
    listen(describe::<M>, take, site, |_, next| next)
}

#[cfg(feature = "save")]
#[track_caller]
pub(crate) fn listen_for_messages<M: Message + Clone>(take: Take, site: Site) -> Subscription<M> {
    let id = Age::now();
    listen_as(id, take, site, |feed, next| {
        if next > feed.next {
            feed.latecomers.insert(id, next);
        }
        next
    })
}

/// One that is loaded also gets what has yet to be delivered, as it would have if it had gone on listening.
#[cfg(feature = "save")]
pub(crate) fn listen_again<M: Message + Clone>(
    id: Age,
    _: Option<crate::co::CoEntity>,
    take: Take,
    site: Site,
) -> Subscription<M> {
    listen_as(id, take, site, |feed, _| feed.latecomers.get(&id).copied().unwrap_or(0))
}

#[cfg(feature = "save")]
#[track_caller]
fn listen_as<M: Message + Clone>(
    id: Age,
    take: Take,
    site: Site,
    first: impl FnOnce(&mut Feed<M>, usize) -> usize,
) -> Subscription<M> {
    _ = try_world(|world| _ = messages_mut::<M>(world));
    listen(describe::<M>, take, site, first).with_source(
        id,
        ("messages", type_name::<M>()),
        None,
        listen_again::<M>,
    )
}

fn describe<M>() -> String {
    format!("message `{}`", type_name::<M>())
}

/// `first` is given the number that the next message will have, and gives that of the first one to deliver.
#[track_caller]
fn listen<M: Message + Clone>(
    describe: fn() -> String,
    take: Take,
    site: Site,
    first: impl FnOnce(&mut Feed<M>, usize) -> usize,
) -> Subscription<M> {
    let (mut subscription, address) = Subscription::open(describe, take, site);
    let is_fixed = with_current(|current| Pass::of(current.clock()) != Pass::Main);
    subscription.refresh = Some(if is_fixed { pump::<M, true> } else { pump::<M, false> });
    or_fail(try_world(|world| {
        let next = follow_messages::<M>(world);
        let feed = &mut world.resource_mut::<Feeds<M>>().into_inner().0[usize::from(is_fixed)];
        let first = first(feed, next);
        feed.audience.add(first, address);
    }));
    subscription
}

/// Has the passes deliver these messages from now on. Gives the number that the next one will have.
pub(crate) fn follow_messages<M: Message + Clone>(world: &mut World) -> usize {
    let next = world.get_resource::<Messages<M>>().map_or(0, |all| all.oldest_message_count() + all.len());
    if !world.contains_resource::<Feeds<M>>() {
        world.insert_resource(Feeds::<M>([(); 2].map(|()| Feed {
            next,
            audience: Audience::default(),
            latecomers: BTreeMap::new(),
        })));
        add_pump(world, |world, pass| {
            pump::<M, true>(world);
            // Systems in `Update` may still edit these, whether or not this frame has a fixed step.
            if !matches!(pass, Pass::Fixed | Pass::Manual) {
                pump::<M, false>(world);
            }
        });
    }
    next
}

/// One reader for the coroutines on the frame clocks, and one for those on the fixed and manual ones.
#[derive(Resource)]
struct Feeds<M: Message>([Feed<M>; 2]);

struct Feed<M> {
    /// The number of the first unread message.
    next: usize,
    audience: Audience<M>,
    /// The subscriptions that are newer than some unread message, each with the number of its first. Loads need it.
    latecomers: BTreeMap<Age, usize>,
}

fn pump<M: Message + Clone, const IS_FIXED: bool>(world: &mut World) {
    let (Some(messages), Some(feeds)) =
        (world.get_resource::<Messages<M>>(), world.get_resource::<Feeds<M>>())
    else {
        return;
    };
    let oldest = messages.oldest_message_count();
    let next = feeds.0[usize::from(IS_FIXED)].next;
    let end = oldest + messages.len();
    if next == end {
        return;
    }
    // If the resource has been replaced, its numbers have begun again and all in it is news.
    let (from, number) = if next > end { (oldest, usize::MAX) } else { (next.max(oldest), next.max(oldest)) };
    let feed = &mut world.resource_mut::<Feeds<M>>().into_inner().0[usize::from(IS_FIXED)];
    feed.next = end;
    feed.latecomers.clear();
    let messages = world.resource::<Messages<M>>();
    let fresh = (from..end).filter_map(|id| Some(messages.get_message(id)?.0));
    world.resource::<Feeds<M>>().0[usize::from(IS_FIXED)].audience.broadcast(number, fresh);
}
