//! What a coroutine can wait for. Each file adds one kind of wait to [`Co`](crate::Co), but for
//! `mailbox`, `pump` and `system_test`, which several share.

#[cfg(feature = "asset")]
mod asset;
mod background;
mod budget;
mod call;
#[cfg(feature = "clip")]
mod clip;
mod condition;
mod event;
mod gone;
mod look;
mod mailbox;
mod message;
mod pump;
#[cfg(feature = "scene")]
mod scene;
mod signal;
mod sleep;
#[cfg(feature = "state")]
mod state;
mod system_test;
mod ticker;
mod watch;

#[cfg(feature = "asset")]
pub use asset::LoadProgress;
#[cfg(feature = "clip")]
pub use clip::ClipEnd;
pub(crate) use {
    background::has_background_work, condition::until_gives, pump::run_pumps, sleep::Timer,
    system_test::SystemTest,
};
pub use {
    budget::Budget, call::Call, mailbox::Subscription, signal::SignalSender, sleep::Sleep, ticker::Ticker,
};
#[cfg(feature = "save")]
pub(crate) use {look::each_frame_until, message::listen_for_saved};
