//! The buffer behind every wait that listens: messages, events, signals and despawns.

use crate::{
    CoroutineError,
    error::Site,
    scheduler::{Purpose, Until, Wait, Waiter, pace},
    sync::lock,
};
use bevy_ecs::error::Result;
use core::{
    any::type_name,
    fmt,
    future::poll_fn,
    panic::Location,
    task::{Context, Poll, ready},
};
use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, Weak},
};

const MANY_UNREAD: usize = 65_536;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Take {
    One,
    All,
}

struct Mailbox<T> {
    unread: VecDeque<T>,
    waiter: Option<Waiter>,
    /// Why nothing more will come.
    closed: Option<Box<CoroutineError>>,
    take: Take,
    has_warned: bool,
    site: Site,
}

/// The sending end of a [`Subscription`]. It keeps nothing alive.
pub(super) struct Address<T>(Weak<Mutex<Mailbox<T>>>);

impl<T> Address<T> {
    /// Gives whether the subscriber wants more.
    pub fn deliver(&self, items: impl Iterator<Item = T>) -> bool {
        self.visit(|mailbox| {
            if mailbox.take == Take::One {
                mailbox.unread.reserve_exact(1);
                mailbox.unread.extend(items.take(1));
                return mailbox.unread.is_empty();
            }
            mailbox.unread.extend(items);
            if mailbox.unread.len() >= MANY_UNREAD && !mailbox.has_warned {
                mailbox.has_warned = true;
                log::warn!(
                    "the subscription to `{}` made at {} has 65,536 unread items, and keeps \
                     growing. Read it with `next`, or drop it.",
                    type_name::<T>(),
                    mailbox.site,
                );
            }
            true
        }) == Some(true)
    }

    pub fn close(&self, why: CoroutineError) {
        self.visit(|mailbox| mailbox.closed = Some(Box::new(why)));
    }

    fn visit<R>(&self, f: impl FnOnce(&mut Mailbox<T>) -> R) -> Option<R> {
        let shared = self.0.upgrade()?;
        let mut mailbox = lock(&shared);
        let result = f(&mut mailbox);
        let waiter = mailbox.waiter.take();
        drop(mailbox);
        if let Some(waiter) = waiter {
            waiter.notify();
        }
        Some(result)
    }
}

/// Everyone who listens to one source.
pub(super) struct Audience<T>(Vec<Address<T>>);

impl<T> Default for Audience<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Audience<T> {
    pub fn add(&mut self, address: Address<T>) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|address| address.0.strong_count() > 0);
            // Room for as many again keeps the scans amortised.
            self.0.reserve(self.0.len());
        }
        self.0.push(address);
    }

    pub fn broadcast<'a>(&mut self, items: impl Iterator<Item = &'a T> + Clone)
    where
        T: Clone + 'a,
    {
        self.0.retain(|address| address.deliver(items.clone().cloned()));
    }

    pub fn close(&mut self, why: &CoroutineError) {
        for address in self.0.drain(..) {
            address.close(why.clone());
        }
    }
}

/// A stream of messages, events or signals that loses none.
///
/// It listens from when it is made, and buffers while its coroutine sleeps or is paused. It warns
/// once at 65,536 unread items.
///
/// ```
/// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
/// #[derive(Message, Clone)]
/// struct Collected(u32);
///
/// async fn quest(co: Co) -> Result {
///     let mut coins = co.messages::<Collected>();
///     let mut total = 0;
///     while total < 10 {
///         total += coins.next().await?.0;
///     }
///     Ok(())
/// }
/// # let mut runner = CoroutineRunner::new();
/// # let handle = runner.start(quest);
/// # runner.world_mut().write_message_batch([Collected(4), Collected(6)]);
/// # runner.tick(Default::default());
/// # assert_eq!(handle.status(), CoroutineStatus::Finished);
/// ```
#[must_use = "a subscription stops listening when it is dropped"]
pub struct Subscription<T> {
    mailbox: Arc<Mutex<Mailbox<T>>>,
    purpose: Purpose,
    subject: fn() -> &'static str,
}

impl<T: Send> Subscription<T> {
    /// `Subject` is the type that traces name.
    pub(super) fn open<Subject>(purpose: Purpose, take: Take, site: Site) -> (Self, Address<T>) {
        let mailbox = Arc::new(Mutex::new(Mailbox {
            unread: VecDeque::new(),
            waiter: None,
            closed: None,
            take,
            has_warned: false,
            site,
        }));
        let address = Address(Arc::downgrade(&mailbox));
        let subscription = Self { mailbox, purpose, subject: type_name::<Subject> };
        (subscription, address)
    }

    /// Waits for the next item. Once the entity or the senders are gone and all is read, it gives
    /// `Err`. Dropping this future loses nothing.
    #[track_caller]
    #[expect(clippy::should_implement_trait, reason = "it is a future, as on a stream")]
    pub fn next(&mut self) -> impl Future<Output = Result<T>> + Send {
        self.next_where(|_| true)
    }

    /// Like [`next`](Self::next), but discards the items before the first that `wanted` accepts.
    #[track_caller]
    pub fn next_where(
        &mut self,
        mut wanted: impl FnMut(&T) -> bool + Send,
    ) -> impl Future<Output = Result<T>> + Send {
        let (site, mut wait) = (Location::caller(), Wait::default());
        poll_fn(move |cx| {
            loop {
                let item = ready!(self.poll_next(cx, &mut wait, site))?;
                if wanted(&item) {
                    return Poll::Ready(Ok(item));
                }
            }
        })
    }

    /// The one item of a subscription that was opened for one.
    pub(super) fn only(self) -> impl Future<Output = Result<T, CoroutineError>> + Send {
        let (site, mut wait) = (lock(&self.mailbox).site, Wait::default());
        poll_fn(move |cx| self.poll_next(cx, &mut wait, site))
    }

    fn poll_next(&self, cx: &Context<'_>, wait: &mut Wait, site: Site) -> Poll<Result<T, CoroutineError>> {
        let mut mailbox = lock(&self.mailbox);
        if mailbox.unread.is_empty() && mailbox.closed.is_none() {
            let (purpose, subject) = (self.purpose, self.subject);
            mailbox.waiter = Some(wait.listen(cx, site, || Until::Notified { purpose, subject }));
            return Poll::Pending;
        }
        if !wait.has_begun() {
            ready!(pace(cx, site));
        }
        wait.release();
        let closed = mailbox.closed.as_deref().cloned();
        let item = mailbox.unread.pop_front();
        Poll::Ready(item.ok_or(closed.unwrap_or(CoroutineError::Closed)))
    }
}

/// For the one item of a source that only the end of the world can close.
pub(super) async fn never_closed<T>(item: impl Future<Output = Result<T, CoroutineError>>) -> T {
    if let Ok(item) = item.await {
        return item;
    }
    core::future::pending().await
}

impl<T> fmt::Debug for Subscription<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription")
            .field("unread", &lock(&self.mailbox).unread.len())
            .finish_non_exhaustive()
    }
}
