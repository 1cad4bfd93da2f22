use super::{Timer, mailbox::Take, message::subscribe};
use crate::{coroutine::Co, error::Site, runtime::try_world};
use bevy_state::state::{State, StateTransitionEvent, States};
use core::{any::type_name, panic::Location};

impl Co {
    /// Waits until the app is in a state. It does not suspend if that is so already, and costs
    /// nothing per frame. A sub-state that does not exist yet is waited for too.
    #[track_caller]
    pub fn state<S: States>(self, state: S) -> impl Future<Output = ()> + Send {
        until_in(state, Location::caller())
    }
}

pub(crate) fn is_in<S: States>(state: &S) -> bool {
    try_world(|world| world.get_resource::<State<S>>().is_some_and(|now| now.get() == state)) == Ok(true)
}

pub(crate) async fn until_in<S: States>(state: S, site: Site) {
    // It may not suspend, and a loop around it must still be counted.
    Timer::Frames(0).at(site).await;
    while !is_in(&state) {
        let next = subscribe::<StateTransitionEvent<S>>(
            || format!("a state of `{}`", type_name::<S>()),
            Take::One,
            site,
        );
        _ = next.only().await;
    }
}
