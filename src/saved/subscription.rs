use super::{
    data::Data,
    reflection::{from_data, to_data},
    slot::Saveable,
};
use crate::{
    error::Site,
    wait::{Subscription, listen_for_saved},
};
use bevy_ecs::prelude::*;
use bevy_reflect::{FromReflect, Reflectable};
use core::{fmt, panic::Location};

/// A [`Subscription`] to messages that a saved body can keep in a variable. From
/// [`SavedCo::messages`](crate::SavedCo::messages). Await the next one with `subscription.next().await`.
pub struct SavedSubscription<M> {
    /// `None` in a snapshot, which has the unread messages instead.
    pub(super) live: Option<Subscription<M>>,
    unread: Vec<M>,
    wants_one: bool,
}

impl<M: Message + Clone> SavedSubscription<M> {
    pub(super) fn new(wants_one: bool, site: Site) -> Self {
        Self { live: Some(listen_for_saved(false, wants_one, site)), unread: Vec::new(), wants_one }
    }

    /// The next message, if one has come already.
    pub fn try_next(&mut self) -> Option<M> {
        self.live.as_mut()?.try_next()
    }

    /// Discards all that has come so far.
    pub fn clear(&mut self) {
        self.live.iter_mut().for_each(Subscription::clear);
    }

    fn unread(&self) -> Vec<M> {
        match &self.live {
            Some(live) => live.with_unread(|unread| unread.iter().cloned().collect()),
            None => self.unread.clone(),
        }
    }
}

/// Both read the same messages: each goes to whichever asks first.
impl<M: Message + Clone> Clone for SavedSubscription<M> {
    fn clone(&self) -> Self {
        Self { live: self.live.as_ref().map(Subscription::share), unread: self.unread.clone(), ..*self }
    }
}

impl<M: Message + Clone + FromReflect + Reflectable> Saveable for SavedSubscription<M> {
    fn to_data(&self) -> Data {
        to_data(&(self.unread(), self.wants_one))
    }

    fn from_data(data: &Data) -> Result<Self, String> {
        from_data(data).map(|(unread, wants_one)| Self { live: None, unread, wants_one })
    }

    fn snapshot(&self) -> Self {
        Self { live: None, unread: self.unread(), ..*self }
    }

    fn resume(&mut self) {
        if self.live.is_none() {
            let live = listen_for_saved(true, self.wants_one, Location::caller());
            live.with_unread(|unread| unread.extend(self.unread.drain(..)));
            self.live = Some(live);
        }
    }
}

impl<M> fmt::Debug for SavedSubscription<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SavedSubscription").finish_non_exhaustive()
    }
}
