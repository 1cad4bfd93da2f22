//! Counters that all coroutines share, each coroutine's own clock, and queues of deadlines.

mod counters;
mod own_clock;
mod queue;

pub(crate) use {
    counters::{Counter, Counters, Pass, TimeReader},
    own_clock::{Axis, ClockView, NEVER, OwnClock, TOLERANCE, duration, nanos},
    queue::Queue,
};
