//! Waits for messages, events and ticks. What has been received and not read is in a slot.

use super::Making;
use crate::{
    co::CoEntity,
    coroutine::Co,
    error::{CoroutineError, Site},
    owner::BecameDisabled,
    saved::{
        machine::{Boxed, next_pass},
        slot::Slot,
        subscription::SavedSubscription,
    },
    wait::{
        Subscription, Take, Ticker, Timer, anywhere, despawned_at, is_there, listen_for_messages,
        never_closed, on_entity,
    },
};
use bevy_ecs::prelude::*;

/// A variable whose `next` can be awaited.
#[diagnostic::on_unimplemented(
    message = "a saved body cannot await the `next` of `{Self}`",
    label = "only that of a subscription from `messages` or `events` can be saved"
)]
pub trait Subscribed: 'static {
    type Item: Send + 'static;

    fn into_subscription(self) -> Subscription<Self::Item>;
}

impl<T: Send + 'static> Subscribed for Subscription<T> {
    type Item = T;

    fn into_subscription(self) -> Self {
        self
    }
}

impl<M: Send + 'static> Subscribed for SavedSubscription<M> {
    type Item = M;

    fn into_subscription(self) -> Subscription<M> {
        self.0
    }
}

/// The poll of a load leaves an item where it is, since the coroutine may be saved again before it resumes.
async fn next<T: Send>(subscription: Subscription<T>, site: Site) -> Result<T, CoroutineError> {
    if subscription.is_ready() {
        next_pass(site).await;
    }
    subscription.into_next(site).await
}

impl<R> Making<'_, R> {
    /// It listens from now, before any arm of the await runs.
    fn inbox<S: 'static>(&mut self, slot: Slot<S>, listen: impl FnOnce(Site) -> S) -> S {
        if self.machine.state().frame.kept(slot).is_none() {
            self.machine.put(slot, listen(self.wait.site));
        }
        self.machine.copy(slot)
    }

    pub fn next<S: Subscribed>(self, slot: Slot<S>) -> Boxed<Result<S::Item>> {
        let next = next(self.machine.copy(slot).into_subscription(), self.wait.site);
        self.wait.run(Box::pin(async { Ok(next.await?) }))
    }

    pub fn next_where<S: Subscribed>(
        self,
        slot: Slot<S>,
        wanted: impl Fn(&S::Item) -> bool + Send + 'static,
    ) -> Boxed<Result<S::Item>> {
        let subscription = self.machine.copy(slot).into_subscription();
        let site = self.wait.site;
        self.wait.run(Box::pin(async move {
            loop {
                let item = next(subscription.clone(), site).await?;
                if wanted(&item) {
                    return Ok(item);
                }
            }
        }))
    }

    pub fn tick(self, slot: Slot<Ticker>) -> Boxed<f32> {
        let mut ticker = self.machine.copy(slot);
        let wait = self.wait.clone();
        self.wait.run(Box::pin(async move {
            let late = ticker.tick_at(wait.site).await;
            wait.put(slot, ticker);
            late
        }))
    }
}

impl Making<'_, Co> {
    pub fn message<M: Message + Clone>(mut self, slot: Slot<SavedSubscription<M>>) -> Boxed<M> {
        let inbox = self.inbox(slot, |site| SavedSubscription(listen_for_messages(Take::One, site)));
        self.wait.run(Box::pin(never_closed(next(inbox.0, self.wait.site))))
    }

    pub fn event<E: EventPattern<Event: Clone>>(
        mut self,
        slot: Slot<Subscription<E::Event>>,
    ) -> Boxed<E::Event> {
        let inbox = self.inbox(slot, |site| anywhere::<E>(Take::One, site));
        self.wait.run(Box::pin(never_closed(next(inbox, self.wait.site))))
    }

    #[cfg(feature = "state")]
    pub fn state<S: bevy_state::state::States>(self, slot: Slot<S>) -> Boxed<()> {
        let state = self.machine.copy(slot);
        let (site, is_restored) = (self.wait.site, self.wait.is_restored);
        self.wait.run(Box::pin(async move {
            // It may have changed again by the time that the coroutine has its turn.
            if is_restored && crate::wait::is_in(&state) {
                crate::saved::machine::next_pass(site).await;
            }
            crate::wait::until_in(state, site).await;
        }))
    }
}

impl Making<'_, CoEntity> {
    pub fn event<E>(mut self, slot: Slot<Subscription<E::Event>>) -> Boxed<Result<E::Event>>
    where
        E: EventPattern<Event: EntityEvent + Clone>,
    {
        let target = self.target;
        let inbox = self.inbox(slot, |site| on_entity::<E>(target, Take::One, site));
        let next = next(inbox, self.wait.site);
        self.wait.run(Box::pin(async { Ok(next.await?) }))
    }

    pub fn despawned(self) -> Boxed<()> {
        self.wait.run(Box::pin(despawned_at(self.target, self.wait.site)))
    }

    /// Its inbox remembers a disabling that has been undone since.
    pub fn gone(self, slot: Slot<Subscription<BecameDisabled>>) -> Boxed<()> {
        let mut loaded = self.machine.frame().copy(slot);
        let target = self.target;
        let wait = self.wait.clone();
        self.wait.run(Box::pin(async move {
            Timer::Frames(0).at(wait.site).await;
            while is_there(target) {
                let inbox = loaded
                    .take()
                    .unwrap_or_else(|| on_entity::<BecameDisabled>(target, Take::One, wait.site));
                wait.put(slot, inbox.clone());
                if next(inbox.described(|| "an entity to go".into()), wait.site).await.is_ok() {
                    return;
                }
            }
        }))
    }
}
