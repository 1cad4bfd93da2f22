//! One coroutine from its creation on: its yield stack, its waits, what has been asked of it, and how
//! it ended. Its component, its handles and the runtime's queues all share this.
//!
//! ```text
//!             start             resume               suspend
//! Unstarted ────────▶ Unbegun ─────────▶ Executing ◀─────────▶ Suspended
//!     │                  │ stop              │ return, fail        │ stop
//!     └──────────────────┴─────────▶ Ended ◀─┴─────────────────────┘
//! ```

mod cleanup;
mod control;
mod hub;
mod members;
mod rate;
mod slots;
mod stack;
mod waits;
mod waker;

pub use waker::WaitWaker;
pub(crate) use {
    cleanup::{Age, Cleanup},
    control::{Control, Failure, Skip},
    hub::{Group, Hub, Mail},
    members::Members,
    rate::{Dial, GuardId, Pauses},
    stack::{BodyId, CallKey, Lent, Plan, ROOT, YieldStack},
    waits::{Ends, Progress, WaitId, WaitRecord},
    waker::CallWaker,
};

use crate::{
    coroutine::{BodyKind, Clock, Coroutine, CoroutineStatus},
    sync::Lock,
    time::{ClockView, Counters},
};
use bevy_ecs::entity::Entity;
use std::{borrow::Cow, sync::Arc};

pub(crate) struct Task {
    pub kind: &'static BodyKind,
    state: Lock<State>,
}

/// It is kept small, since it is most of what a sleeping coroutine costs.
pub(crate) struct State {
    /// The place among all starts, which no other coroutine of any app shares.
    pub order: u64,
    pub entity: Entity,
    /// Set at the start. Those that were given no group are in one without a name.
    pub group: Option<Arc<Group>>,
    /// The coroutine's own time when it began.
    pub began: u64,
    pub stack: YieldStack,
    pub control: Option<Box<Control>>,
    /// The value is kept for as long as there are any.
    pub handles: u32,
    pub flags: Flags,
    pub phase: Phase,
    pub clock: Clock,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Unstarted,
    Unbegun,
    Executing,
    Suspended,
    Ended(CoroutineStatus),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Flags: u16 {
        /// It was asked to stop, which its status shows at once.
        const STOPPED = 1;
        /// The runtime is to end it, and will not resume it again.
        const DOOMED = 1 << 1;
        /// The runtime has stopped its clock.
        const PAUSED = 1 << 2;
        /// A reason for its rate has changed since the runtime last looked.
        const RATE_CHANGED = 1 << 3;
        /// It has mail at the hub already, so that requests cannot pile up there.
        const POSTED = 1 << 4;
        /// It is among the woken already.
        const QUEUED = 1 << 5;
        const SKIPPING = 1 << 6;
        const NO_DRIFT = 1 << 7;
        const STOP_ON_DISABLE = 1 << 8;
        /// Its entity exists only to hold coroutines that were started with no owner.
        const UNOWNED = 1 << 9;
        /// A guard will hold it from its first suspension on.
        const HELD_LATER = 1 << 10;
    }
}

impl Task {
    pub fn new<T>(coroutine: Coroutine<T>) -> Arc<Self> {
        let Coroutine { body, kind, options, .. } = coroutine;
        let mut flags = Flags::empty();
        flags.set(Flags::NO_DRIFT, options.no_drift);
        flags.set(Flags::STOP_ON_DISABLE, options.stop_on_disable);
        let state = State {
            order: 0,
            entity: Entity::PLACEHOLDER,
            group: None,
            began: 0,
            stack: YieldStack::new(bevy_platform::cell::SyncCell::to_inner(body)),
            handles: 0,
            flags,
            phase: Phase::Unstarted,
            clock: options.clock.unwrap_or_default(),
            control: Control::for_options(options),
        };
        Arc::new(Self { kind, state: Lock::new(state) })
    }

    #[inline(always)]
    pub fn with<R>(&self, f: impl FnOnce(&mut State) -> R) -> R {
        self.state.with(f)
    }

    pub fn explicit_name(&self) -> Option<Cow<'static, str>> {
        self.with(|state| state.control.as_ref()?.name.clone())
    }

    pub fn name(&self) -> Cow<'static, str> {
        self.explicit_name().unwrap_or_else(|| self.kind.name().into())
    }

    pub fn order(&self) -> u64 {
        self.with(|state| state.order)
    }

    pub fn entity(&self) -> Entity {
        self.with(|state| state.entity)
    }

    /// Whether the runtime has ended it, which for a stop is later than the change of status.
    pub fn has_ended(&self) -> bool {
        self.with(|state| state.has_ended())
    }

    /// Whether it has ended, or has been stopped.
    pub fn is_over(&self) -> bool {
        self.with(|state| state.has_ended() || state.flags.contains(Flags::STOPPED))
    }

    pub fn status(&self) -> CoroutineStatus {
        match self.with(|state| (state.phase, state.flags.contains(Flags::STOPPED))) {
            (Phase::Ended(status), _) => status,
            (_, true) => CoroutineStatus::Stopped,
            _ if self.rate().is_paused() => CoroutineStatus::Paused,
            _ => CoroutineStatus::Running,
        }
    }
}

impl State {
    #[inline]
    pub fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Ended(_))
    }

    /// Whether it may be resumed, if anything wakes it.
    #[inline]
    pub fn can_resume(&self) -> bool {
        matches!(self.phase, Phase::Unbegun | Phase::Suspended)
            && !self.flags.intersects(Flags::PAUSED | Flags::DOOMED)
    }

    pub fn control(&mut self) -> &mut Control {
        self.control.get_or_insert_default()
    }

    #[inline]
    pub fn clock_at<'a>(&'a self, counters: &'a Counters) -> ClockView<'a> {
        let own = self.control.as_ref().and_then(|control| control.own_clock.as_deref());
        ClockView { clock: self.clock, own, counters }
    }

    pub fn group_name(&self) -> Option<Cow<'static, str>> {
        match &self.group {
            Some(group) => group.name.clone(),
            None => self.control.as_ref()?.start.group.clone(),
        }
    }

    /// The entity within which coroutines replace and follow each other. Those with no owner share one.
    pub fn scope(&self) -> Entity {
        if self.flags.contains(Flags::UNOWNED) { Entity::PLACEHOLDER } else { self.entity }
    }
}
