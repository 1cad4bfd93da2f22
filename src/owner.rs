//! Who owns a coroutine: the [`Coroutines`] component, and the commands that reach it.

mod behaviour;
mod by_scene;
mod commands;
mod disabling;
mod group;
mod guards;
mod lifecycle;
mod namesakes;
mod observer;
#[cfg(feature = "scene")]
mod scene;
#[cfg(feature = "state")]
mod states;

#[cfg(feature = "scene")]
pub(crate) use scene::{WasReady, follow_scenes};
#[cfg(feature = "scene")]
pub use scene::{start_coroutine, start_coroutine_with};
#[cfg(feature = "state")]
pub(crate) use states::follow_states;
#[cfg(all(feature = "save", feature = "state"))]
pub(crate) use states::{hook_for_loaded, note_state_type};
pub use {
    behaviour::AddCoroutine,
    commands::{CoroutineCommands, EntityCoroutineCommands},
    disabling::BecameDisabled,
    group::CoroutineGroup,
};
#[cfg(feature = "save")]
pub(crate) use {
    behaviour::{ComponentsWithBodies, SavedBehaviours},
    by_scene::is_by_scene,
    lifecycle::{Unowned, adopt},
};
pub(crate) use {
    disabling::{follow_disabling, is_disabled, query_with_disabled},
    group::Crowd,
    guards::{is_within, turn_guards},
    lifecycle::{Carrier, after_end, begin_on, start_on},
    observer::keep_observer,
};

#[cfg(feature = "save")]
use crate::task::Asked;
use crate::{
    coroutine::IntoCoroutine,
    handle::{CoroutineHandle, checked_speed},
    runtime::Begin,
    task::{Dial, DialKind, Flags, Hub, Mail, Task, TaskSet, Why},
};
use bevy_ecs::{component::ComponentId, prelude::*};
use core::{fmt, mem};
use namesakes::Namesakes;
use std::sync::Arc;

/// Owns an entity's coroutines. When it is removed or overwritten, or the entity is despawned, they
/// stop and their clean-ups run. Overwriting it keeps the bodies that belong to other components: those
/// of [`add_coroutine`](AddCoroutine::add_coroutine), and saved ones.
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
    /// One for each yield stack, oldest first.
    tasks: TaskSet,
    /// Set at the first flush after the component is inserted.
    link: Option<(Arc<Hub>, Entity)>,
    rare: Option<Box<Rare>>,
}

/// What most components never use.
#[derive(Default)]
struct Rare {
    /// The entity's pause and speed, which later coroutines follow too.
    dial: Option<Arc<Dial>>,
    /// Made when a name is first looked for.
    namesakes: Option<Namesakes>,
    /// When its bodies begin, if the command of its insertion is on its way and something may come first.
    inserted_to_begin: Option<Begin>,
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
    ///
    /// Starts from systems that run in parallel have no fixed order. Use `Commands` where that matters.
    #[track_caller]
    pub fn start<B: IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value> {
        let task = Task::new(body.into_coroutine());
        let handle = CoroutineHandle::new(task.clone());
        self.add(task);
        handle
    }

    fn add(&mut self, task: Arc<Task>) {
        let Some((hub, entity)) = self.link.clone() else {
            return self.push(task);
        };
        self.push(task.clone());
        hub.post(Mail::Job(Box::new(move |world| lifecycle::start_later(world, &task, entity))));
    }

    fn push(&mut self, task: Arc<Task>) {
        if let Some(rare) = &mut self.rare {
            if let Some(dial) = &rare.dial {
                task.follow(dial);
            }
            if let Some(namesakes) = &mut rare.namesakes {
                namesakes.add(&task);
            }
        }
        self.tasks.add(task);
    }

    /// Takes in tasks that have started, ahead of its own.
    fn take_over(&mut self, older: Vec<Arc<Task>>) {
        let own = mem::take(&mut self.tasks);
        for task in older.into_iter().filter(|task| !task.has_ended()) {
            task.leave_entity_dial();
            self.push(task);
        }
        for task in own.iter() {
            self.tasks.add(task.clone());
        }
    }

    fn inserted_to_begin(&self) -> Option<Begin> {
        self.rare.as_ref()?.inserted_to_begin
    }

    /// Lets go of a task that has ended and cleaned up.
    fn note_end(&mut self, task: &Task) {
        self.tasks.note_end();
        if let Some(namesakes) = self.rare.as_mut().and_then(|rare| rare.namesakes.as_mut()) {
            namesakes.note_end(task);
        }
    }

    fn namesakes(&mut self) -> &mut Namesakes {
        self.rare.get_or_insert_default().namesakes.get_or_insert_with(|| Namesakes::of(self.tasks.iter()))
    }

    /// Stops the coroutines with this name, be it explicit or the default one.
    pub fn stop_named(&mut self, name: impl AsRef<str>) {
        #[cfg(feature = "save")]
        self.ask_of_loaded(|| Asked::StopNamed(name.as_ref().to_owned()));
        for task in self.namesakes().take_named(name.as_ref()) {
            task.stop(Why::Name);
        }
    }

    /// Stops all of the entity's coroutines.
    pub fn stop_all(&mut self) {
        #[cfg(feature = "save")]
        self.ask_of_loaded(|| Asked::Stop);
        for task in self.tasks.iter() {
            task.stop(Why::Entity);
        }
    }

    /// Pauses the entity's coroutines, and those started on it later, until [`resume`](Self::resume).
    pub fn pause(&mut self) {
        self.dial().set_paused(true);
    }

    /// Lifts [`pause`](Self::pause). Any other kind of pause stays.
    pub fn resume(&mut self) {
        self.dial().set_paused(false);
    }

    /// Scales the clocks of the entity's coroutines, also in the middle of a wait. 1.0 is normal.
    ///
    /// Frames and `real_seconds` are not scaled. A speed that is negative or not finite is logged
    /// as an error and changes nothing.
    #[track_caller]
    pub fn set_speed(&mut self, speed: impl Into<f64>) {
        if let Some(speed) = checked_speed(speed.into()) {
            self.dial().set_speed(speed);
        }
    }

    /// [`skip`](CoroutineHandle::skip)s the entity's coroutines together, so that their effects keep
    /// their order.
    pub fn skip(&mut self) {
        #[cfg(feature = "save")]
        self.ask_of_loaded(|| Asked::Skip);
        Task::skip_all(self.tasks.iter());
    }

    #[cfg(feature = "save")]
    fn ask_of_loaded(&self, control: impl FnOnce() -> Asked) {
        if let Some((hub, entity)) = &self.link {
            hub.ask_of_loaded(*entity, control);
        }
    }

    /// The tasks that have not ended, be they stopped or not.
    #[cfg(feature = "save")]
    pub(crate) fn tasks(&self) -> impl Iterator<Item = &Arc<Task>> {
        self.tasks.iter()
    }

    fn dial(&mut self) -> &Dial {
        self.rare.get_or_insert_default().dial.get_or_insert_with(|| {
            let dial = Dial::new(DialKind::Entity);
            for task in self.tasks.iter() {
                task.follow(&dial);
            }
            dial
        })
    }

    /// The tasks that are running or paused.
    pub(crate) fn alive(&self) -> impl Iterator<Item = &Arc<Task>> {
        self.tasks.iter().filter(|task| !task.is_over())
    }

    /// The entity that the component is on, once it has been inserted.
    pub(crate) fn entity(&self) -> Option<Entity> {
        self.link.as_ref().map(|&(_, entity)| entity)
    }

    /// How many coroutines are running or paused.
    pub fn len(&self) -> usize {
        self.alive().count()
    }

    /// Whether no coroutine is running or paused.
    pub fn is_empty(&self) -> bool {
        self.alive().next().is_none()
    }
}

/// The entities that have a component, be they disabled or not.
pub(crate) fn entities_with(world: &World, component: ComponentId) -> Vec<Entity> {
    let archetypes = world.archetypes().iter().filter(|archetype| archetype.contains(component));
    archetypes.flat_map(|archetype| archetype.entities().iter().map(|entity| entity.id())).collect()
}

/// Covers the ways to go that run no hook: never being inserted, and being assigned over.
impl Drop for Coroutines {
    fn drop(&mut self) {
        let mut kept = Vec::new();
        for task in self.tasks.iter() {
            match self.link.is_some() && is_kept_on_insert(task) {
                true => kept.push(task.clone()),
                false => task.stop(Why::ComponentWent),
            }
        }
        if let Some((hub, entity)) = self.link.take() {
            hub.post(Mail::Job(Box::new(move |world| lifecycle::after_assignment(world, entity, kept))));
        }
    }
}

fn is_kept_on_insert(task: &Task) -> bool {
    task.with(|state| state.flags.contains(Flags::KEPT_ON_INSERT))
}

impl fmt::Debug for Coroutines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.alive().map(|task| task.name()).collect();
        f.debug_tuple("Coroutines").field(&names).finish()
    }
}
