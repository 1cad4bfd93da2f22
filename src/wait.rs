//! What a coroutine can wait for. Each file adds one kind of wait to [`Co`](crate::Co).

#[cfg(feature = "asset")]
mod asset;
mod background;
mod budget;
mod call;
mod condition;
mod event;
mod mailbox;
mod message;
mod signal;
mod sleep;
#[cfg(feature = "state")]
mod state;
mod ticker;
mod watch;

#[cfg(feature = "asset")]
pub use asset::LoadProgress;
pub(crate) use condition::until_gives;
pub use {
    budget::Budget, call::Call, mailbox::Subscription, signal::SignalSender, sleep::Sleep, ticker::Ticker,
};
