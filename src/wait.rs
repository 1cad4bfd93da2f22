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
#[cfg(all(feature = "save", feature = "state"))]
pub(crate) use state::{is_in, until_in};
pub(crate) use {
    background::has_background_work, condition::until_gives, pump::run_pumps, sleep::Timer,
    system_test::SystemTest,
};
pub use {
    budget::Budget, call::Call, mailbox::Subscription, signal::SignalSender, sleep::Sleep, ticker::Ticker,
};
#[cfg(feature = "save")]
pub(crate) use {
    event::{anywhere, on_entity, on_entity_again},
    gone::is_there,
    look::{each_frame_until, look_for_change},
    mailbox::{Listen, Name as SourceName, Source, Take, never_closed},
    message::{follow_messages, listen_again, listen_for_messages},
    watch::despawned_at,
};
