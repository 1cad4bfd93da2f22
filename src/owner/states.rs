//! Coroutines that last, or run, only while the app is in a state.

use crate::{
    coroutine::{Coroutine, StartHook},
    runtime::enter,
    task::{Dial, DialKind, Task, Why},
};
use bevy_ecs::{message::MessageCursor, prelude::*};
use bevy_state::state::{State, StateTransition, StateTransitionEvent, StateTransitionSystems, States};
use std::sync::Arc;

impl<T> Coroutine<T> {
    /// Stops the coroutine when the app leaves a state, as `DespawnOnExit` despawns. Its clean-ups
    /// run before the next state's `OnEnter`.
    ///
    /// ```
    /// # use {bevy_app::App, bevy_state::{app::StatesPlugin, prelude::*}, bevy_yield::prelude::*};
    /// #[derive(States, Clone, Debug, Default, PartialEq, Eq, Hash)]
    /// enum Screen {
    ///     #[default]
    ///     Title,
    ///     Game,
    /// }
    ///
    /// let mut app = App::new();
    /// app.add_plugins((StatesPlugin, CoroutinePlugin::default())).init_state::<Screen>();
    /// let demo = Coroutine::new(|co: Co| co.frames(600)).stop_on_exit(Screen::Title);
    /// let demo = app.world_mut().start_coroutine(demo);
    /// app.world_mut().resource_mut::<NextState<Screen>>().set(Screen::Game);
    /// app.update();
    /// assert_eq!(demo.status(), CoroutineStatus::Stopped);
    /// ```
    pub fn stop_on_exit<S: States>(mut self, state: S) -> Self {
        self.options.hooks.push(hook(state, |dials| &dials.to_stop));
        self
    }

    /// Pauses the coroutine whenever the app is not in a state, as `run_if(in_state(..))` would.
    pub fn run_in_state<S: States>(mut self, state: S) -> Self {
        self.options.hooks.push(hook(state, |dials| &dials.to_pause));
        self
    }
}

/// What the coroutines follow that are tied to one value of a state.
struct Dials {
    /// It is never turned, and only knows who follows it.
    to_stop: Arc<Dial>,
    to_pause: Arc<Dial>,
}

#[derive(Resource)]
struct Followed<S: States> {
    transitions: MessageCursor<StateTransitionEvent<S>>,
    values: Vec<(S, Dials)>,
}

/// One function for each type of state that is followed.
#[derive(Resource, Default)]
struct Updates(Vec<fn(&mut World)>);

fn hook<S: States>(state: S, choose: fn(&Dials) -> &Arc<Dial>) -> StartHook {
    Box::new(move |world, task| {
        let Some(task) = task.downcast_ref::<Arc<Task>>() else { return };
        if !world.contains_resource::<Followed<S>>() {
            let transitions = world.get_resource::<Messages<_>>().map(Messages::get_cursor_current);
            world.insert_resource(Followed::<S> {
                transitions: transitions.unwrap_or_default(),
                values: Vec::new(),
            });
            world.get_resource_or_init::<Updates>().0.push(update::<S>);
        }
        // A start in the middle of a transition must not be taken for one from before it.
        update::<S>(world);
        let is_elsewhere = world.get_resource::<State<S>>().is_none_or(|now| *now != state);
        let values = &mut world.resource_mut::<Followed<S>>().into_inner().values;
        let index = values.iter().position(|(value, _)| *value == state).unwrap_or_else(|| {
            let dials = Dials { to_stop: Dial::new(DialKind::State), to_pause: Dial::new(DialKind::State) };
            dials.to_pause.set_paused(is_elsewhere);
            values.push((state, dials));
            values.len() - 1
        });
        task.follow(choose(&values[index].1));
    })
}

fn update<S: States>(world: &mut World) {
    let Some(mut cursor) = world.get_resource::<Followed<S>>().map(|it| it.transitions.clone()) else {
        return;
    };
    let transitions = world.get_resource::<Messages<_>>().map(|all| cursor.read(all)).into_iter().flatten();
    let is_exit = |it: &&StateTransitionEvent<S>| it.allow_same_state_transitions || it.entered != it.exited;
    let exited: Vec<_> = transitions.filter(is_exit).filter_map(|it| it.exited.clone()).collect();
    let now = world.get_resource::<State<S>>().map(|state| state.get().clone());
    let followed = world.resource_mut::<Followed<S>>().into_inner();
    followed.transitions = cursor;
    for (value, dials) in &followed.values {
        if exited.contains(value) {
            dials.to_stop.stop_followers(Why::State);
        }
        dials.to_pause.set_paused(now.as_ref() != Some(value));
    }
}

fn update_all(world: &mut World) {
    if world.contains_resource::<Updates>() {
        _ = enter(world, |_, world| {
            let update = |world: &World, index| world.get_resource::<Updates>()?.0.get(index).copied();
            for index in 0.. {
                let Some(update): Option<fn(&mut World)> = update(world, index) else { break };
                update(world);
            }
        });
    }
}

#[derive(Resource)]
struct IsFollowing;

/// Joins Bevy's state transitions, once it has any. Doing so first would keep it from setting them up.
pub(crate) fn follow_states(world: &mut World) {
    if !world.contains_resource::<IsFollowing>()
        && let Some(schedule) = world.resource_mut::<Schedules>().get_mut(StateTransition)
    {
        schedule.add_systems(update_all.in_set(StateTransitionSystems::ExitSchedules).ambiguous_with_all());
        world.insert_resource(IsFollowing);
    }
}
