//! What runs coroutines. It knows deadlines, wakes and steps, but no particular wait.
//!
//! - [`Task`] is the part of a coroutine that its owner and its handles share across threads.
//!   They change it, and post it to the [`Hub`]. A [`Bare`] coroutine has none yet.
//! - [`Core`] is the rest of every coroutine, as plain data behind no lock.
//! - A [`Session`] lends the core and the world to the code that runs inside it. The core is never
//!   borrowed across user code, so that code can call back in.

mod bare;
mod call;
mod clock;
mod end;
mod express;
mod groups;
mod hub;
mod inspect;
mod mail;
mod pass;
mod queue;
mod registration;
mod report;
mod resume;
mod session;
mod skip;
mod stack;
mod start;
mod state;
mod steps;
mod task;
mod tickets;
mod time;
mod waits;
mod waker;

pub use clock::Clock;
pub(crate) use {
    bare::Bare,
    call::CallKey,
    clock::{Axis, TOLERANCE, nanos},
    end::{Age, Cleanup},
    express::delta_secs_in_lane,
    groups::GroupCommand,
    hub::{Hub, Mail, Scheduler},
    pass::Pass,
    registration::{Wait, Waiter},
    report::{attempt, fail, report},
    resume::pace,
    session::{Session, enter, try_session, try_world, with_running},
    start::Begin,
    state::{Core, TaskId},
    steps::{Deltas, Gear, NewStep, Place, StepId, StepRows},
    task::{Flags, Task},
    waits::{Purpose, Until},
};
