use super::mailbox::{Address, Subscription, Take};
use crate::{coroutine::Co, error::CoroutineError};
use core::{any::type_name, fmt, panic::Location};
use std::sync::Arc;

impl Co {
    /// Makes a channel into this coroutine, for callbacks and other threads.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
    /// async fn ask(co: Co) -> Result<u32> {
    ///     let (sender, mut answers) = co.signal();
    ///     std::thread::spawn(move || sender.send(42));
    ///     answers.next().await
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let handle = runner.start(ask);
    /// # while !handle.status().is_over() { runner.tick(Default::default()) }
    /// # assert_eq!(handle.take(), Some(42));
    /// ```
    #[track_caller]
    pub fn signal<T: Send>(self) -> (SignalSender<T>, Subscription<T>) {
        let describe = || format!("a signal of `{}`", type_name::<T>());
        let (subscription, address) = Subscription::open(describe, Take::All, Location::caller());
        (SignalSender(Arc::new(CloseOnDrop(address))), subscription)
    }
}

/// Sends to one [`Subscription`] from any thread. When the last clone is dropped, the subscription
/// gives what it has and then `Err`. From [`Co::signal`].
pub struct SignalSender<T>(Arc<CloseOnDrop<T>>);

struct CloseOnDrop<T>(Address<T>);

impl<T> Drop for CloseOnDrop<T> {
    fn drop(&mut self) {
        self.0.close(CoroutineError::Closed);
    }
}

impl<T> SignalSender<T> {
    /// Sends a value without blocking. If the subscription is gone, the value comes back as `Err`.
    pub fn send(&self, value: T) -> Result<(), T> {
        let mut unsent = Some(value);
        self.0.0.deliver(core::iter::from_fn(|| unsent.take()));
        unsent.map_or(Ok(()), Err)
    }
}

impl<T> Clone for SignalSender<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for SignalSender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignalSender").finish_non_exhaustive()
    }
}
