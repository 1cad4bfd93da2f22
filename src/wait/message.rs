use super::mailbox::{Address, Audience, Subscription, Take, never_closed};
use crate::{
    Co,
    co::{messages_mut, or_fail},
    error::Site,
    scheduler::{Purpose, attempt, try_world, with_running},
};
use bevy_ecs::{message::MessageCursor, prelude::*};
use core::panic::Location;

impl Co {
    /// Waits for the next message of a type. It listens from this call, sees nothing older, and takes
    /// nothing from other readers. To read several without a gap, use [`messages`](Self::messages).
    #[track_caller]
    pub fn message<M: Message + Clone>(self) -> impl Future<Output = M> + Send {
        never_closed(subscribe::<M, M>(Purpose::Message, Take::One, Location::caller()).only())
    }

    /// Subscribes to all messages of a type from now on.
    #[track_caller]
    pub fn messages<M: Message + Clone>(self) -> Subscription<M> {
        subscribe::<M, M>(Purpose::Message, Take::All, Location::caller())
    }
}

#[track_caller]
pub(super) fn subscribe<M: Message + Clone, Subject>(
    purpose: Purpose,
    take: Take,
    site: Site,
) -> Subscription<M> {
    let (subscription, address) = Subscription::open::<Subject>(purpose, take, site);
    or_fail(try_world(|world| listen(world, address)));
    subscription
}

/// One reader of a message type, shared by all coroutines.
#[derive(Resource)]
struct Feed<M: Message> {
    cursor: MessageCursor<M>,
    audience: Audience<M>,
}

fn listen<M: Message + Clone>(world: &mut World, address: Address<M>) {
    if !world.contains_resource::<Feed<M>>() {
        let cursor = messages_mut::<M>(world).get_cursor_current();
        let audience = Audience::default();
        world.insert_resource(Feed { cursor, audience });
        with_running(|core, _| core.add_pump(pump::<M>));
    }
    // What is written already goes to those who were listening already.
    pump::<M>(world);
    world.resource_mut::<Feed<M>>().audience.add(address);
}

fn pump<M: Message + Clone>(world: &mut World) {
    let (Some(messages), Some(feed)) = (world.get_resource::<Messages<M>>(), world.get_resource::<Feed<M>>())
    else {
        return;
    };
    if feed.cursor.is_empty(messages) {
        return;
    }
    let mut cursor = feed.cursor.clone();
    let mut audience = core::mem::take(&mut world.resource_mut::<Feed<M>>().audience);
    let fresh: Vec<_> = cursor.read(world.resource::<Messages<M>>()).collect();
    let cloned = attempt(|| audience.broadcast(fresh.into_iter()));
    *world.resource_mut::<Feed<M>>() = Feed { cursor, audience };
    cloned.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}
