//! Doing several things at once within one coroutine. Arms are polled in written order.

mod arm;
mod chain;
mod join;
mod many;
mod race;
mod stagger;
mod timeout;

pub use join::{JoinArms, TryJoinArms, join, join_all, try_join};
pub use race::{RaceArms, TryRaceArms, Won, race, race_all, try_race};
