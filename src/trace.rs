//! What each coroutine is doing and waiting for. Nothing is gathered until it is asked for.

mod cycles;
mod gather;
#[cfg(feature = "reflect")]
mod inspector;
mod print;
#[cfg(feature = "save")]
mod saved;

#[cfg(feature = "reflect")]
pub use inspector::CoroutineInspector;
#[cfg(feature = "reflect")]
pub(crate) use inspector::refresh_inspector;

use crate::{
    coroutine::{Clock, CoroutineStatus},
    motion::is_stepping,
    owner::Coroutines,
    runtime::Runtime,
    wait::has_background_work,
};
use bevy_ecs::prelude::*;
use core::{ops::Deref, time::Duration};

/// The traces of some coroutines, oldest first. It prints like a backtrace.
///
/// From [`Coroutines::traces`](crate::Coroutines::traces) for an entity, and
/// [`coroutine_traces`](WorldTraces::coroutine_traces) for the whole world.
///
/// ```
/// # use bevy_yield::prelude::*;
/// async fn reload(co: Co) {
///     co.seconds(2.0).await;
/// }
///
/// async fn attack(co: Co) {
///     co.call(reload).await;
/// }
///
/// let mut runner = CoroutineRunner::new();
/// runner.start(attack);
/// let traces = runner.world().coroutine_traces();
/// assert_eq!(traces[0].stack[1].name, "reload");
/// println!("{traces}");
/// ```
///
/// ```text
/// coroutine `attack` on 12v0: running
///    1: reload, called at src/main.rs:6:8
///         waits for time, 2.000 s left, at src/main.rs:2:8
///    0: attack
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
pub struct CoroutineTraces(Vec<CoroutineTrace>);

impl Deref for CoroutineTraces {
    type Target = [CoroutineTrace];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'a> IntoIterator for &'a CoroutineTraces {
    type Item = &'a CoroutineTrace;
    type IntoIter = core::slice::Iter<'a, CoroutineTrace>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// One coroutine at one moment.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub struct CoroutineTrace {
    /// Its explicit or default name.
    pub name: String,
    /// Its owner. A placeholder for a component that is not inserted yet.
    pub entity: Entity,
    /// Its owner's `Name`. [`Coroutines::traces`] has no world to read that from.
    pub entity_name: Option<String>,
    /// Where it is in its life.
    pub status: CoroutineStatus,
    /// Its group, if it has one.
    pub group: Option<String>,
    /// The clock that it follows.
    pub clock: Clock,
    /// What keeps it paused: `handle`, `hold`, `queue`, `entity`, `guard`, `state`, `group`, `gameplay`
    /// or `Disabled`. A branch also has those of its parent.
    pub paused_by: Vec<String>,
    /// The holds behind `hold` and `guard`, oldest first.
    pub held_by: Vec<HoldTrace>,
    /// Whether it awaits a coroutine that, directly or through others, awaits it.
    pub in_cycle: bool,
    /// For a saved coroutine that is only kept as data, why it could not be loaded.
    pub load_error: Option<String>,
    /// Its yield stack, bottom first. Where the stack branches, each body is followed by those it
    /// has called.
    pub stack: Vec<BodyTrace>,
}

/// A guard that keeps a coroutine paused.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub struct HoldTrace {
    /// The name of the coroutine that made it. `None` for a handle's hold that was made elsewhere.
    pub keeper: Option<String>,
    /// That coroutine's entity.
    pub entity: Option<Entity>,
    /// That entity's `Name`.
    pub entity_name: Option<String>,
    /// The file, line and column at which it was made.
    pub location: String,
}

/// How a coroutine ended. From [`WorldTraces::coroutine_endings`].
#[cfg(feature = "diagnostics")]
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub struct EndingTrace {
    /// Its explicit or default name.
    pub name: String,
    /// Its owner.
    pub entity: Entity,
    /// Its owner's `Name`, unless the entity had gone by then.
    pub entity_name: Option<String>,
    /// `Finished`, `Stopped` or `Failed`.
    pub status: CoroutineStatus,
    /// What stopped it, or its error. The wording may change.
    pub reason: String,
    /// The frame in which it ended. `Startup` is frame 0.
    pub frame: u64,
}

/// One body on a yield stack.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub struct BodyTrace {
    /// The name of its function.
    pub name: String,
    /// How many calls it is above the bottom body.
    pub depth: u32,
    /// The file, line and column of the call. `None` for the bottom body.
    pub called_at: Option<String>,
    /// For a saved body, the name and the value of each variable that it keeps. The wording may change.
    pub variables: Vec<(String, String)>,
    /// What it waits for, other than calls.
    pub waits: Vec<WaitTrace>,
}

/// One thing that a body waits for. `==` leaves out how long it has lasted.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub struct WaitTrace {
    /// A description for people, whose wording may change.
    pub what: String,
    /// The file, line and column of the wait. `None` if it is not one of this library's.
    pub location: Option<String>,
    /// What is left of it, if it has a deadline.
    pub remaining: Option<Remaining>,
    /// How long ago it began, to the millisecond, on the clock that its coroutine follows. Its coroutine's
    /// own pauses and speeds do not count. It is printed from two seconds on.
    pub lasted: Option<Duration>,
}

impl PartialEq for WaitTrace {
    fn eq(&self, other: &Self) -> bool {
        (&self.what, &self.location, self.remaining) == (&other.what, &other.location, other.remaining)
    }
}

/// What is left of a wait, on its coroutine's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub enum Remaining {
    /// So many frames.
    Frames(u64),
    /// So much time.
    Time(Duration),
}

/// What the coroutines of a whole `World` are doing.
pub trait WorldTraces: sealed::Sealed {
    /// What every coroutine in the world is doing and waiting for.
    fn coroutine_traces(&self) -> CoroutineTraces;

    /// The last 64 coroutines that have ended, oldest first, and why each did. A coroutine that is gone
    /// has no trace.
    ///
    /// ```
    /// # use bevy_yield::prelude::*;
    /// let mut runner = CoroutineRunner::new();
    /// runner.start(Coroutine::new(|co: Co| co.seconds(9.0)).name("song"));
    /// runner.start(Coroutine::new(|co: Co| co.seconds(9.0)).name("song").replace());
    /// assert_eq!(runner.world().coroutine_endings()[0].reason, "a namesake replaced it");
    /// ```
    #[cfg(feature = "diagnostics")]
    fn coroutine_endings(&self) -> Vec<EndingTrace>;

    /// The real time until a coroutine next needs a frame, for an app that only updates on input.
    ///
    /// It is zero if one waits for frames or background work, runs a step or has been woken. It is
    /// `None` if all are paused, or wait for things that have no deadline, such as messages and signals.
    /// For game time it is at most the `max_delta` of `Time<Virtual>`, since Bevy counts no more of a frame.
    fn next_coroutine_due(&self) -> Option<Duration>;
}

impl WorldTraces for World {
    fn coroutine_traces(&self) -> CoroutineTraces {
        let Ok(runtime) = Runtime::of(self) else { return CoroutineTraces::default() };
        let started = runtime
            .hub()
            .tasks()
            .into_iter()
            .filter(|task| !task.is_over())
            .map(|task| (task.entity(), task));
        let traces = gather::traces(started.chain(gather::unstarted(self, &runtime)).collect(), Some(self));
        #[cfg(feature = "save")]
        let traces = CoroutineTraces([traces.0, saved::without_tasks(self)].concat());
        traces
    }

    #[cfg(feature = "diagnostics")]
    fn coroutine_endings(&self) -> Vec<EndingTrace> {
        let endings = Runtime::of(self).map(|runtime| runtime.endings()).unwrap_or_default();
        let traces = endings.into_iter().map(|ending| EndingTrace {
            name: ending.name.into_owned(),
            entity: ending.entity,
            entity_name: ending.entity_name.map(|name| name.to_string()),
            status: ending.status,
            reason: ending.reason.into_owned(),
            frame: ending.frame,
        });
        traces.collect()
    }

    fn next_coroutine_due(&self) -> Option<Duration> {
        // Work that ends between the two looks has posted its wake by the second.
        let runtime = Runtime::of(self).ok()?;
        if has_background_work(self) || is_stepping(&runtime) {
            return Some(Duration::ZERO);
        }
        runtime.next_due(self)
    }
}

impl Coroutines {
    /// What each coroutine is doing and waiting for.
    pub fn traces(&self) -> CoroutineTraces {
        let entity = self.entity().unwrap_or(Entity::PLACEHOLDER);
        gather::traces(self.alive().map(|task| (entity, task.clone())).collect(), None)
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for bevy_ecs::world::World {}
}
