//! Coroutines that last, or run, only while the app is in a state.

#[cfg(feature = "save")]
use crate::coroutine::StateTie;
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
    pub fn stop_on_exit<S: States>(self, state: S) -> Self {
        self.tied_to(state, true)
    }

    /// Pauses the coroutine whenever the app is not in a state, as `run_if(in_state(..))` would.
    pub fn run_in_state<S: States>(self, state: S) -> Self {
        self.tied_to(state, false)
    }

    fn tied_to<S: States>(mut self, state: S, stops: bool) -> Self {
        #[cfg(feature = "save")]
        if let Some(saved) = &mut self.options.saved {
            saved.ties.states.push(StateTie::to(&state, stops));
        }
        self.options.hooks.push(hook(Value::Own(state), stops));
        self
    }
}

/// One value of a state.
#[derive(PartialEq)]
enum Value<S> {
    Own(S),
    /// As `Debug` prints it, which is all that a save can hold of any state.
    #[cfg(feature = "save")]
    Printed(String),
}

impl<S: States> Value<S> {
    fn is(&self, state: &S) -> bool {
        match self {
            Self::Own(own) => own == state,
            #[cfg(feature = "save")]
            Self::Printed(text) => *text == format!("{state:?}"),
        }
    }
}

#[cfg(feature = "save")]
pub(crate) use saved::{hook_for_loaded, note_state_type};

#[cfg(feature = "save")]
mod saved {
    use super::{StartHook, StateTie, States, Value, hook};
    use crate::{coroutine::last_segment, sync::Lock};
    use core::any::type_name;
    use std::collections::BTreeMap;

    type MakeHook = fn(&StateTie) -> StartHook;

    /// The types of state that saves can name.
    static TYPES: Lock<BTreeMap<&str, MakeHook>> = Lock::new(BTreeMap::new());

    pub(crate) fn note_state_type<S: States>() {
        let make: MakeHook = |tie| hook::<S>(Value::Printed(tie.value.clone()), tie.stops);
        TYPES.with(|types| types.insert(type_name::<S>(), make));
    }

    /// A type that has only moved to another module is still found, unless that leaves a choice.
    pub(crate) fn hook_for_loaded(tie: &StateTie) -> Option<StartHook> {
        let make = TYPES.with(|types| {
            let is_namesake = |(name, _): &(&&str, _)| last_segment(name) == last_segment(&tie.type_name);
            let mut namesakes = types.iter().filter(is_namesake).map(|(_, make)| make);
            types
                .get(&*tie.type_name)
                .or_else(|| namesakes.next().filter(|_| namesakes.next().is_none()))
                .copied()
        })?;
        Some(make(tie))
    }

    impl StateTie {
        pub fn to<S: States>(state: &S, stops: bool) -> Self {
            note_state_type::<S>();
            Self { type_name: type_name::<S>().into(), value: format!("{state:?}"), stops }
        }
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
    values: Vec<(Value<S>, Dials)>,
}

/// One function for each type of state that is followed.
#[derive(Resource, Default)]
struct Updates(Vec<fn(&mut World)>);

fn hook<S: States>(state: Value<S>, stops: bool) -> StartHook {
    Box::new(move |world, _, task| {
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
        let is_elsewhere = world.get_resource::<State<S>>().is_none_or(|now| !state.is(now));
        let values = &mut world.resource_mut::<Followed<S>>().into_inner().values;
        let index = values.iter().position(|(value, _)| *value == state).unwrap_or_else(|| {
            let dials = Dials { to_stop: Dial::new(DialKind::State), to_pause: Dial::new(DialKind::State) };
            dials.to_pause.set_paused(is_elsewhere);
            values.push((state, dials));
            values.len() - 1
        });
        let dials = &values[index].1;
        task.follow(if stops { &dials.to_stop } else { &dials.to_pause });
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
        if exited.iter().any(|state| value.is(state)) {
            dials.to_stop.stop_followers(Why::State);
        }
        dials.to_pause.set_paused(!now.as_ref().is_some_and(|now| value.is(now)));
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
