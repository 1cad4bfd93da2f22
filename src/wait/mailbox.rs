//! The buffer behind every wait that listens: messages, events, signals and despawns.

use crate::{
    error::{CoroutineError, Site},
    runtime::{Until, Wait, WaitContext, Waiting, try_world},
    sync::{Lock, attempt},
    task::WaitWaker,
    trim::Trim,
};
use bevy_ecs::prelude::*;
use core::{
    any::type_name, borrow::Borrow, fmt, marker::PhantomData, mem, ops::ControlFlow, panic::Location,
};
use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
};

const MANY_UNREAD: usize = 65_536;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Take {
    One,
    All,
}

struct Mailbox<T> {
    unread: VecDeque<T>,
    waiter: Option<WaitWaker>,
    /// Why nothing more will come.
    closed: Option<Box<CoroutineError>>,
    take: Take,
    has_warned: bool,
    site: Site,
    /// The audience that it is in, to be told when it goes.
    audience: Option<Weak<Lock<Members<T>>>>,
}

impl<T> Drop for Mailbox<T> {
    fn drop(&mut self) {
        if let Some(members) = self.audience.as_ref().and_then(Weak::upgrade) {
            members.with(Members::note_gone);
        }
    }
}

/// The sending end of a [`Subscription`]. It keeps nothing alive.
pub(super) struct Address<T>(Weak<Lock<Mailbox<T>>>);

impl<T> Address<T> {
    /// Gives whether the subscriber wants more. Making the items may run a user's `Clone`.
    pub fn deliver(&self, items: impl Iterator<Item = T>) -> bool {
        let Some(mailbox) = self.0.upgrade() else { return false };
        for item in items {
            let (take, waiter, warns_at) = mailbox.with(|mailbox| {
                if mailbox.take == Take::One {
                    mailbox.unread.reserve_exact(1);
                }
                mailbox.unread.push_back(item);
                let warns =
                    mailbox.unread.len() >= MANY_UNREAD && !mem::replace(&mut mailbox.has_warned, true);
                (mailbox.take, mailbox.waiter.take(), warns.then_some(mailbox.site))
            });
            if let Some(waiter) = waiter {
                waiter.wake();
            }
            if let Some(site) = warns_at {
                log::warn!(
                    "the subscription to `{}` made at {site} has 65,536 unread items, and keeps \
                     growing. Read it with `next`, or drop it.",
                    type_name::<T>(),
                );
            }
            if take == Take::One {
                return false;
            }
        }
        true
    }

    pub fn close(&self, why: CoroutineError) {
        let Some(mailbox) = self.0.upgrade() else { return };
        let waiter = mailbox.with(|mailbox| {
            mailbox.closed = Some(Box::new(why));
            mailbox.waiter.take()
        });
        if let Some(waiter) = waiter {
            waiter.wake();
        }
    }
}

/// Everyone who listens to one source.
pub(super) struct Audience<T>(Arc<Lock<Members<T>>>);

struct Members<T> {
    /// Each with the number of the first item that is for them.
    list: Vec<(usize, Address<T>)>,
    /// How many have gone since the last sweep. Until that, their mailboxes' memory is not freed.
    gone: usize,
}

impl<T> Members<T> {
    fn note_gone(&mut self) {
        self.gone += 1;
        if 2 * self.gone >= self.list.len() {
            self.list.retain(|(_, address)| address.0.strong_count() > 0);
            self.list.trim();
            self.gone = 0;
        }
    }
}

impl<T> Default for Audience<T> {
    fn default() -> Self {
        Self(Arc::new(Lock::new(Members { list: Vec::new(), gone: 0 })))
    }
}

impl<T> Audience<T> {
    /// A source that does not number its items gives zero.
    pub fn add(&self, first: usize, address: Address<T>) {
        if let Some(mailbox) = address.0.upgrade() {
            mailbox.with(|mailbox| mailbox.audience = Some(Arc::downgrade(&self.0)));
        }
        self.0.with(|members| members.list.push((first, address)));
    }

    /// `number` is that of the first of the items.
    pub fn broadcast<'a>(&self, number: usize, items: impl Iterator<Item = &'a T> + Clone)
    where
        T: Clone + 'a,
    {
        // Out of the lock, since a user's `Clone` runs.
        let mut list = self.0.with(|members| mem::take(&mut members.list));
        let cloned = attempt(|| {
            list.retain_mut(|(first, address)| {
                address.deliver(items.clone().skip(mem::take(first).saturating_sub(number)).cloned())
            });
        });
        list.trim();
        self.0.with(|members| {
            list.append(&mut members.list);
            members.list = list;
        });
        cloned.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }

    pub fn close(&self, why: &CoroutineError) {
        for (_, address) in self.0.with(|members| mem::take(&mut members.list)) {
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
    mailbox: Arc<Lock<Mailbox<T>>>,
    describe: fn() -> String,
    /// Brings in what has been written since the last round, for a source that has to be asked.
    pub(super) refresh: Option<fn(&mut World)>,
    #[cfg(feature = "save")]
    pub(crate) source: Option<Source<T>>,
}

impl<T: Send> Subscription<T> {
    pub(super) fn open(describe: fn() -> String, take: Take, site: Site) -> (Self, Address<T>) {
        let mailbox = Mailbox {
            unread: VecDeque::new(),
            waiter: None,
            closed: None,
            take,
            has_warned: false,
            site,
            audience: None,
        };
        let mailbox = Arc::new(Lock::new(mailbox));
        let address = Address(Arc::downgrade(&mailbox));
        let subscription = Self {
            mailbox,
            describe,
            refresh: None,
            #[cfg(feature = "save")]
            source: None,
        };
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
        let site = Location::caller();
        async move {
            loop {
                let item = Waiting::at(site, Next(&*self, PhantomData)).await?;
                if wanted(&item) {
                    return Ok(item);
                }
            }
        }
    }

    /// The next item, if one has come already.
    pub fn try_next(&mut self) -> Option<T> {
        self.catch_up();
        self.mailbox.with(|mailbox| mailbox.unread.pop_front())
    }

    /// Discards all that has come so far.
    pub fn clear(&mut self) {
        self.catch_up();
        drop(self.mailbox.with(|mailbox| mem::take(&mut mailbox.unread)));
    }

    fn catch_up(&self) {
        if let Some(refresh) = self.refresh {
            _ = try_world(refresh);
        }
    }

    /// The one item of a subscription that was opened for one.
    pub(crate) fn only(self) -> impl Future<Output = Result<T, CoroutineError>> + Send {
        let site = self.mailbox.with(|mailbox| mailbox.site);
        Waiting::at(site, Next(self, PhantomData))
    }
}

/// What a subscription listens to, so that a load can listen again.
#[cfg(feature = "save")]
pub(crate) struct Source<T> {
    /// Tells the subscription from others, but not from its own clones.
    pub id: crate::age::Age,
    pub name: Name,
    pub target: Option<crate::co::CoEntity>,
    /// It is given the id and the target.
    pub listen: Listen<T>,
    /// It is in a snapshot, and listens to nothing.
    pub is_dormant: bool,
}

#[cfg(feature = "save")]
pub(crate) type Listen<T> = fn(crate::age::Age, Option<crate::co::CoEntity>, Take, Site) -> Subscription<T>;

/// The kind of source, and the type name of what it tells of.
#[cfg(feature = "save")]
pub(crate) type Name = (&'static str, &'static str);

#[cfg(feature = "save")]
impl<T> Clone for Source<T> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

/// The clones read the same items: each goes to whichever asks first. Only one of them can wait at a time.
#[cfg(feature = "save")]
impl<T> Clone for Subscription<T> {
    fn clone(&self) -> Self {
        Self { mailbox: self.mailbox.clone(), source: self.source.clone(), ..*self }
    }
}

#[cfg(feature = "save")]
impl<T: Send> Subscription<T> {
    pub(super) fn with_source(
        mut self,
        id: crate::age::Age,
        name: Name,
        target: Option<crate::co::CoEntity>,
        listen: Listen<T>,
    ) -> Self {
        self.source = Some(Source { id, name, target, listen, is_dormant: false });
        self
    }

    /// One that only holds these items.
    pub(crate) fn dormant(source: Option<Source<T>>, take: Take, site: Site, unread: Vec<T>) -> Self {
        let (mut subscription, _) = Self::open(String::new, take, site);
        subscription.source = source.map(|source| Source { is_dormant: true, ..source });
        subscription.put_first(unread);
        subscription
    }

    pub(crate) fn described(mut self, describe: fn() -> String) -> Self {
        self.describe = describe;
        self
    }

    pub(crate) fn take_and_site(&self) -> (Take, Site) {
        self.mailbox.with(|mailbox| (mailbox.take, mailbox.site))
    }

    /// Whether the next read would end at once.
    pub(crate) fn is_ready(&self) -> bool {
        self.mailbox.with(|mailbox| !mailbox.unread.is_empty() || mailbox.closed.is_some())
    }

    pub(crate) fn put_first(&self, items: Vec<T>) {
        self.mailbox.with(|mailbox| {
            for item in items.into_iter().rev() {
                mailbox.unread.push_front(item);
            }
        });
    }

    pub(crate) fn copy_unread(&self) -> Vec<T>
    where
        T: Clone,
    {
        self.with_unread(|unread| unread.iter().cloned().collect())
    }

    pub(crate) fn with_unread<R>(&self, f: impl FnOnce(&VecDeque<T>) -> R) -> R {
        // They leave the lock while a user's code runs, and no other thread may look meanwhile.
        static LOOKING: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _alone = LOOKING.lock();
        let unread = self.mailbox.with(|mailbox| mem::take(&mut mailbox.unread));
        let result = attempt(|| f(&unread));
        self.mailbox.with(|mailbox| {
            let newer = mem::replace(&mut mailbox.unread, unread);
            mailbox.unread.extend(newer);
        });
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    pub(crate) fn into_next(self, site: Site) -> impl Future<Output = Result<T, CoroutineError>> + Send {
        Waiting::at(site, Next(self, PhantomData))
    }
}

struct Next<S, T>(S, PhantomData<fn() -> T>);

impl<T, S: Borrow<Subscription<T>>> Wait for Next<S, T> {
    type Output = Result<T, CoroutineError>;

    fn check(&mut self, cx: &mut WaitContext) -> ControlFlow<Self::Output, Until> {
        let subscription = self.0.borrow();
        // Making a waker may run a user's code, so it takes a second look with that in hand.
        let mut waker = None;
        loop {
            let has_waker = waker.is_some();
            let next = subscription.mailbox.with(|mailbox| {
                let next = mailbox
                    .unread
                    .pop_front()
                    .map(Ok)
                    .or_else(|| mailbox.closed.as_deref().cloned().map(Err));
                if next.is_none() && has_waker {
                    mem::swap(&mut mailbox.waiter, &mut waker);
                }
                next
            });
            match next {
                Some(next) => return ControlFlow::Break(next),
                None if has_waker => {
                    return ControlFlow::Continue(Until::woken().described(subscription.describe));
                }
                None => waker = Some(cx.waker()),
            }
        }
    }
}

/// For the one item of a source that only the end of the world can close.
pub(crate) async fn never_closed<T>(item: impl Future<Output = Result<T, CoroutineError>>) -> T {
    if let Ok(item) = item.await {
        return item;
    }
    core::future::pending().await
}

impl<T> fmt::Debug for Subscription<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription")
            .field("unread", &self.mailbox.with(|mailbox| mailbox.unread.len()))
            .finish_non_exhaustive()
    }
}
