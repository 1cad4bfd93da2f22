//! Who owns a coroutine: the [`Coroutines`] component.

mod entry;
mod lifecycle;

pub(crate) use {
    entry::Entry,
    lifecycle::{FEW, attach, describe, first_few, follow_disabled, start_on, start_unowned, tidy},
};

use crate::{
    CoroutineHandle, CoroutineStatus, CoroutineTraces, IntoCoroutine,
    scheduler::{Flags, Hub, Mail, Task},
};
use bevy_ecs::prelude::*;
use core::{fmt, panic::Location};
use smallvec::SmallVec;
use std::sync::Arc;

/// Owns an entity's coroutines. When it is removed or overwritten, or the entity is despawned, they
/// stop and their clean-ups run.
///
/// ```
/// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
/// # async fn patrol(co: Co) { co.seconds(9.0).await }
/// # async fn blink(co: Co) { co.seconds(9.0).await }
/// # async fn flee(co: Co) { co.seconds(9.0).await }
/// fn spawn_guard(mut commands: Commands) {
///     commands.spawn(Coroutines::new(patrol).with(blink));
/// }
///
/// fn sound_alarm(mut guards: Query<&mut Coroutines>) {
///     for mut coroutines in &mut guards {
///         coroutines.stop_named("patrol");
///         coroutines.start(flee);
///     }
/// }
/// # let mut runner = CoroutineRunner::new();
/// # runner.world_mut().run_system_cached(spawn_guard).unwrap();
/// # runner.world_mut().run_system_cached(sound_alarm).unwrap();
/// # runner.tick(Default::default());
/// # let traces = runner.world().coroutine_traces();
/// # assert!(traces.iter().map(|trace| &trace.name).eq(["blink", "flee"]));
/// ```
#[derive(Component, Default)]
#[component(
    on_insert = lifecycle::on_insert,
    on_discard = lifecycle::on_discard,
    clone_behavior = Ignore
)]
pub struct Coroutines {
    /// One for each yield stack, oldest first. On a crowded entity some have ended.
    entries: SmallVec<[Entry; 1]>,
    /// Set at the first flush after the component is inserted.
    link: Option<(Arc<Hub>, Entity)>,
    settings: Option<Box<Settings>>,
}

/// What also applies to coroutines that are started later.
#[derive(Default)]
struct Settings {
    paused: bool,
    speed: Option<f64>,
}

impl Coroutines {
    /// A component with one coroutine, which begins at the first flush after it is inserted.
    ///
    /// That is before the entity's `children![]` exist: await [`next_frame`](crate::Co::next_frame)
    /// before looking for them.
    #[track_caller]
    pub fn new(body: impl IntoCoroutine) -> Self {
        Self::default().with(body)
    }

    /// Adds another coroutine, which begins after those before it.
    #[track_caller]
    #[must_use]
    pub fn with(mut self, body: impl IntoCoroutine) -> Self {
        self.add(Task::new(body.into_coroutine()));
        self
    }

    /// Starts a coroutine. There is no world here, so the body begins in the next pass.
    #[track_caller]
    pub fn start<B: IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value> {
        let task = Task::new(body.into_coroutine());
        self.add(task.clone());
        CoroutineHandle::new(task)
    }

    fn add(&mut self, task: Arc<Task>) {
        let Some((hub, entity)) = self.link.clone() else {
            return self.push(task);
        };
        self.push(task.clone());
        hub.post(Mail::Start(task, entity));
    }

    /// A loose component that takes a coroutine to its owner, and stops it if it never gets there.
    #[track_caller]
    pub(crate) fn carrying<B: IntoCoroutine>(body: B) -> (Self, CoroutineHandle<B::Value>) {
        let mut carrier = Self::default();
        let handle = carrier.start(body);
        (carrier, handle)
    }

    fn push(&mut self, task: Arc<Task>) {
        self.share();
        if self.entries.len() > FEW && self.entries.len() == self.entries.capacity() {
            self.entries.retain(|entry| !entry.has_ended(None));
            // Room for as many again keeps the scans amortised.
            self.entries.reserve(self.entries.len());
        }
        if let Some(settings) = &self.settings {
            task.set(Flags::PAUSED_BY_OWNER, settings.paused);
            if let Some(speed) = settings.speed {
                task.set_speed(speed);
            }
        }
        self.entries.push(Entry::Task(task));
    }

    /// Gives a bare coroutine its task.
    fn share(&mut self) {
        if let (&[Entry::Bare(bare)], Some((hub, entity))) = (&*self.entries, &self.link) {
            self.entries.clear();
            self.entries.extend(bare.share(hub, *entity).map(Entry::Task));
        }
    }

    /// Every coroutine's task, to make a request of it.
    fn tasks(&mut self) -> impl Iterator<Item = &Arc<Task>> {
        self.share();
        self.entries.iter().filter_map(Entry::task)
    }

    /// Stops the coroutines with this name, be it explicit or the default one.
    pub fn stop_named(&mut self, name: impl AsRef<str>) {
        let named = self.tasks().filter(|task| task.name() == name.as_ref());
        named.for_each(Task::stop);
    }

    /// Stops all of the entity's coroutines.
    pub fn stop_all(&mut self) {
        self.tasks().for_each(Task::stop);
    }

    /// Pauses the entity's coroutines, and those started on it later, until [`resume`](Self::resume).
    pub fn pause(&mut self) {
        self.set_paused(true);
    }

    /// Lifts [`pause`](Self::pause). Any other kind of pause stays.
    pub fn resume(&mut self) {
        self.set_paused(false);
    }

    fn set_paused(&mut self, paused: bool) {
        self.settings.get_or_insert_default().paused = paused;
        self.set_on_all(Flags::PAUSED_BY_OWNER, paused);
    }

    fn set_on_all(&mut self, flag: Flags, on: bool) {
        for task in self.tasks() {
            task.set(flag, on);
        }
    }

    /// Scales the clocks of the entity's coroutines, also in the middle of a wait. 1.0 is normal.
    ///
    /// Frames and `real_seconds` are not scaled. A speed that is negative or not finite is logged
    /// as an error and changes nothing.
    #[track_caller]
    pub fn set_speed(&mut self, speed: impl Into<f64>) {
        // Adding zero turns a negative zero into a plain one.
        let (speed, site) = (speed.into() + 0.0, Location::caller());
        if !(0.0..f64::INFINITY).contains(&speed) {
            return log::error!("the speed set at {site} is {speed}: it must be finite and 0 or more");
        }
        self.settings.get_or_insert_default().speed = Some(speed);
        for task in self.tasks() {
            task.set_speed(speed);
        }
    }

    fn alive(&self) -> impl Iterator<Item = &Entry> {
        let hub = self.link.as_ref().map(|(hub, _)| &**hub);
        self.entries.iter().filter(move |entry| !entry.is_over(hub))
    }

    /// How many coroutines are running or paused.
    pub fn len(&self) -> usize {
        self.alive().count()
    }

    /// Whether no coroutine is running or paused.
    pub fn is_empty(&self) -> bool {
        self.alive().next().is_none()
    }

    /// What each coroutine is doing and waiting for.
    pub fn traces(&self) -> CoroutineTraces {
        let unlinked = || (Arc::default(), Entity::PLACEHOLDER);
        let (hub, entity) = self.link.clone().unwrap_or_else(unlinked);
        let tasks = self.alive().map(|entry| match entry {
            Entry::Task(task) => (entity, task.clone()),
            Entry::Bare(bare) => (entity, bare.stand_in(&hub, entity)),
        });
        hub.traces(&tasks.collect::<Vec<_>>())
    }

    fn cancel_all(&self, status: CoroutineStatus) {
        for task in self.entries.iter().filter_map(Entry::task) {
            task.cancel(status);
        }
    }
}

/// Covers the ways to go that run no hook: never being inserted, and being assigned over.
impl Drop for Coroutines {
    fn drop(&mut self) {
        if !self.entries.is_empty() {
            self.stop_all();
        }
        if let Some((hub, entity)) = &self.link {
            hub.post(Mail::Overwritten(*entity));
        }
    }
}

impl fmt::Debug for Coroutines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.alive().map(Entry::name).collect();
        f.debug_tuple("Coroutines").field(&names).finish()
    }
}
