//! Doing several things at once within one coroutine. Arms are polled in written order.

mod arm;
mod join;
mod race;
mod timeout;

pub use join::{JoinArms, TryJoinArms, join, join_all, try_join};
pub use race::{RaceArms, Won, race, race_all};
