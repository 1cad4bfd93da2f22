//! One coroutine from its creation on: its yield stack, its waits, what has been asked of it, and how
//! it ended. Its component, its handles and the runtime's queues all share this.
//!
//! ```text
//!             start             resume               suspend
//! Unstarted ────────▶ Unbegun ─────────▶ Executing ◀─────────▶ Suspended
//!     │                  │ stop              │ return, fail        │ stop
//!     └──────────────────┴─────────▶ ended ◀─┴─────────────────────┘
//!                         (Finished, Stopped or Failed)
//! ```
//!
//! Beside its phase, a task has these flags.
//!
//! | Flag | Holds exactly when | Set by | Cleared by |
//! |---|---|---|---|
//! | `STOPPED` | It was asked to stop. If it had started, a `Mail::Stop` was posted. | Any thread | Nothing |
//! | `DOOMED` | Its end is among the runtime's chores, so it will not resume | The runtime | Nothing |
//! | `POSTED` | A `Mail::Changed` for it is unread | Any thread | Reading that |
//! | `RATE_CHANGED` | A reason for its rate has changed since. If it has started, it is `POSTED`. | Any thread | Reading that |
//! | `PAUSED` | Its own clock stands still. No ticket of its waits is live. | The runtime, from its rate | The same |
//! | `HELD_LATER` | A guard holds it, which only counts once it has begun | The runtime, from its rate | The same |
//! | `HAS_NOTES` | It is executing, and others have left `Notes` for its waits. Its hub counts it. | Any thread | Its resume |
//! | `QUEUED` | A ticket for its wakes is out | The runtime | Serving that |
//! | `SKIPPING` | The runtime has seen that `Control::skip` is set | Reading its mail | Leaving the skip |
//! | `NO_DRIFT`, `STOP_ON_DISABLE` | It was given that option | Before its start | Nothing |
//! | `KEPT_ON_INSERT` | The library started it for another component, or it is a branch of such a one | Before its start | Nothing |
//! | `SAVED` | Its options have `saved` | Before its start | Nothing |
//! | `DORMANT` | It is saved, and its load is not complete. It has no waits, and its clock is not set. | Before its start | The end of that load |
//! | `DISCARDED` | A load has taken its place. It is `STOPPED` or `DOOMED`, and will not clean up. | Any thread | Nothing |
//! | `UNOWNED` | Its entity exists only to hold coroutines with no owner | Its start | Nothing |

mod circle;
mod cleanup;
mod control;
mod dial;
mod group;
mod guards;
mod hub;
#[cfg(feature = "save")]
mod loads;
mod prefetch;
mod rate;
mod set;
mod skip;
mod slots;
mod stack;
mod value;
mod waits;
mod waker;
mod why;

#[cfg(feature = "save")]
pub(crate) use loads::Asked;
pub use waker::WaitWaker;
pub(crate) use {
    cleanup::Cleanup,
    control::{Control, Failure, Waiters},
    dial::{Dial, DialKind},
    group::Group,
    guards::{Effect, Guard},
    hub::{Hub, Mail},
    rate::Pauses,
    set::TaskSet,
    skip::{News, Skip},
    stack::{BodyId, CallKey, Extra, Plan, ROOT, Runnable, YieldStack},
    waits::{ClockChange, Ends, Note, Progress, Timing, WaitId, WaitKey, WaitRecord, Waits},
    waker::{CallWaker, Wakers},
    why::Why,
};

use crate::{
    age::Age,
    coroutine::{BodyKind, Clock, Coroutine, CoroutineStatus},
    sync::Lock,
    time::{ClockView, Counters},
};
use bevy_ecs::entity::Entity;
use bevy_platform::cell::SyncCell;
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::{borrow::Cow, sync::Arc};

/// It holds all that most resumes need, but the future of the body that runs.
pub(crate) struct Task {
    /// Its age as of its start, and the [`ENDED`] bit. Lists are sorted and swept by these, with no lock.
    order: AtomicU64,
    /// Where the body at the front is, as a hint for the cache. It is odd for a large one.
    body_address: AtomicUsize,
    state: Lock<State>,
    pub kind: &'static BodyKind,
}

const ENDED: u64 = 1 << 63;

/// It is kept small, since it is most of what a sleeping coroutine costs.
pub(crate) struct State {
    pub entity: Entity,
    /// Set at the start. Those that were given no group are in one without a name.
    pub group: Option<Arc<Group>>,
    /// The coroutine's own time when it began.
    pub began: u64,
    pub stack: YieldStack,
    /// Out of date while the task is executing, since its code has them then.
    pub waits: Waits,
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
    Suspended,
    Executing,
    Finished,
    Stopped,
    Failed,
}

impl Phase {
    /// The status of a task that has ended.
    #[inline]
    pub fn final_status(self) -> Option<CoroutineStatus> {
        match self {
            Self::Finished => Some(CoroutineStatus::Finished),
            Self::Stopped => Some(CoroutineStatus::Stopped),
            Self::Failed => Some(CoroutineStatus::Failed),
            Self::Unstarted | Self::Unbegun | Self::Suspended | Self::Executing => None,
        }
    }
}

bitflags::bitflags! {
    /// The table at the top of this file says what each means.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Flags: u16 {
        const STOPPED = 1;
        const DOOMED = 1 << 1;
        const POSTED = 1 << 2;
        const RATE_CHANGED = 1 << 3;
        const PAUSED = 1 << 4;
        const HELD_LATER = 1 << 5;
        const QUEUED = 1 << 6;
        const SKIPPING = 1 << 7;
        const NO_DRIFT = 1 << 8;
        const STOP_ON_DISABLE = 1 << 9;
        const UNOWNED = 1 << 10;
        const HAS_NOTES = 1 << 11;
        const KEPT_ON_INSERT = 1 << 12;
        const SAVED = 1 << 13;
        const DORMANT = 1 << 14;
        const DISCARDED = 1 << 15;
    }
}

impl Task {
    pub fn new<T>(coroutine: Coroutine<T>) -> Arc<Self> {
        let Coroutine { body, kind, options, .. } = coroutine;
        let mut flags = Flags::empty();
        flags.set(Flags::NO_DRIFT, options.no_drift);
        flags.set(Flags::STOP_ON_DISABLE, options.stop_on_disable);
        #[cfg(feature = "save")]
        flags.set(Flags::SAVED | Flags::KEPT_ON_INSERT, options.saved.is_some());
        let state = State {
            entity: Entity::PLACEHOLDER,
            group: None,
            began: 0,
            stack: YieldStack::new(SyncCell::to_inner(body)),
            waits: Waits::default(),
            handles: 0,
            flags,
            phase: Phase::Unstarted,
            clock: options.clock.unwrap_or_default(),
            control: Control::for_options(options),
        };
        Arc::new(Self {
            order: AtomicU64::new(Age::NONE.0),
            body_address: AtomicUsize::new(0),
            state: Lock::new(state),
            kind,
        })
    }

    #[inline(always)]
    pub fn with<R>(&self, f: impl FnOnce(&mut State) -> R) -> R {
        self.state.with(f)
    }

    pub fn explicit_name(&self) -> Option<Cow<'static, str>> {
        self.with(|state| state.control.as_ref()?.options.name.clone())
    }

    pub fn name(&self) -> Cow<'static, str> {
        self.explicit_name().unwrap_or_else(|| self.kind.name().into())
    }

    /// Its place among all starts. It is [`Age::NONE`] until it starts.
    #[inline]
    pub fn order(&self) -> Age {
        Age(self.order.load(Ordering::Relaxed) & !ENDED)
    }

    pub fn entity(&self) -> Entity {
        self.with(|state| state.entity)
    }

    pub fn mark_started(&self, state: &mut State) {
        state.phase = Phase::Unbegun;
        self.set_order(Age::now());
    }

    /// For a task that has not ended, and has no ticket for any wait.
    pub fn set_order(&self, order: Age) {
        self.order.store(order.0, Ordering::Relaxed);
    }

    #[inline]
    pub fn has(&self, flag: Flags) -> bool {
        self.with(|state| state.flags.contains(flag))
    }

    pub fn mark_ended(&self, state: &mut State, phase: Phase) {
        state.phase = phase;
        self.order.store(self.order().0 | ENDED, Ordering::Release);
    }

    /// Whether the runtime has ended it, which for a stop is later than the change of status.
    #[inline]
    pub fn has_ended(&self) -> bool {
        self.order.load(Ordering::Acquire) & ENDED != 0
    }

    /// Whether it has ended, or has been stopped.
    pub fn is_over(&self) -> bool {
        self.has_ended() || self.with(|state| state.flags.contains(Flags::STOPPED))
    }

    pub fn status(&self) -> CoroutineStatus {
        match self.with(|state| (state.phase.final_status(), state.flags.contains(Flags::STOPPED))) {
            (Some(status), _) => status,
            (_, true) => CoroutineStatus::Stopped,
            _ if self.rate().is_paused() => CoroutineStatus::Paused,
            _ => CoroutineStatus::Running,
        }
    }
}

impl State {
    #[inline]
    pub fn has_ended(&self) -> bool {
        self.phase.final_status().is_some()
    }

    /// Whether it may be resumed, if anything wakes it.
    #[inline]
    pub fn can_resume(&self) -> bool {
        matches!(self.phase, Phase::Unbegun | Phase::Suspended)
            && !self.flags.intersects(Flags::PAUSED | Flags::DOOMED | Flags::DORMANT)
    }

    pub fn control(&mut self) -> &mut Control {
        self.control.get_or_insert_default()
    }

    #[inline]
    pub fn clock_at<'a>(&'a self, counters: &'a Counters) -> ClockView<'a> {
        ClockView { clock: self.clock, own: Control::own_clock(&self.control), counters }
    }

    pub fn group_name(&self) -> Option<Cow<'static, str>> {
        match &self.group {
            Some(group) => group.name.clone(),
            None => self.control.as_ref()?.options.group.clone(),
        }
    }
}
