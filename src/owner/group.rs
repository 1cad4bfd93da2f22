//! Controlling many coroutines at once.

use crate::{
    handle::checked_speed,
    runtime::{enter, report},
    task::{Dial, Hub, Task, Why},
};
use bevy_ecs::prelude::*;
use core::fmt;
use std::{borrow::Cow, sync::Arc};

#[derive(Clone, Debug)]
pub(crate) enum Crowd {
    Group(Cow<'static, str>),
    /// Every coroutine that is not on the real clock.
    Gameplay,
}

impl Crowd {
    /// Runs `f` with the dial that they follow.
    pub fn with_dial(&self, hub: &Arc<Hub>, f: impl FnOnce(&Arc<Dial>)) {
        match self {
            Self::Group(name) => {
                let group = hub.group(Some(name.clone()));
                f(&group.dial);
                group.forget_if_unused();
            }
            Self::Gameplay => f(&hub.gameplay),
        }
    }
}

/// Coroutines that are controlled as one, from [`coroutine_group`](crate::CoroutineCommands::coroutine_group)
/// or [`gameplay_coroutines`](crate::CoroutineCommands::gameplay_coroutines).
pub struct CoroutineGroup<'a> {
    pub(super) crowd: Crowd,
    pub(super) through: Through<'a>,
}

pub(super) enum Through<'a> {
    Commands(Commands<'a, 'a>),
    World(&'a mut World),
}

impl CoroutineGroup<'_> {
    /// Pauses the group's coroutines, and those that join it later, until [`resume`](Self::resume).
    pub fn pause(&mut self) {
        self.command(|dial| dial.set_paused(true));
    }

    /// Lifts [`pause`](Self::pause). Any other kind of pause stays.
    pub fn resume(&mut self) {
        self.command(|dial| dial.set_paused(false));
    }

    /// Scales the clocks of the group's coroutines, and of those that join it later. It multiplies
    /// with their other speeds. One that is negative or not finite is logged and changes nothing.
    #[track_caller]
    pub fn set_speed(&mut self, speed: impl Into<f64>) {
        if let Some(speed) = checked_speed(speed.into()) {
            self.command(move |dial| dial.set_speed(speed));
        }
    }

    /// [`skip`](crate::CoroutineHandle::skip)s the coroutines that are in the group now, together, so
    /// that their effects keep their order.
    pub fn skip(&mut self) {
        self.command(|dial| Task::skip_all(&dial.followers()));
    }

    /// Stops the coroutines that are in the group now.
    pub fn stop(&mut self) {
        self.command(|dial| dial.stop_followers(Why::Group));
    }

    fn command(&mut self, command: impl FnOnce(&Dial) + Send + 'static) {
        let crowd = self.crowd.clone();
        let apply = move |world: &mut World| {
            let entered = enter(world, |runtime, world| {
                crowd.with_dial(runtime.hub(), |dial| command(dial));
                runtime.settle(world);
            });
            entered.unwrap_or_else(|error| report(world, error.into()));
        };
        match &mut self.through {
            Through::Commands(commands) => commands.queue(apply),
            Through::World(world) => apply(world),
        }
    }
}

impl fmt::Debug for CoroutineGroup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.crowd {
            Crowd::Group(name) => f.debug_tuple("CoroutineGroup").field(name).finish(),
            Crowd::Gameplay => f.debug_tuple("CoroutineGroup").field(&self.crowd).finish(),
        }
    }
}
