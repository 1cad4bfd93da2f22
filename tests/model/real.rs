//! Runs a case on the plugin.

mod body;
#[cfg(feature = "save")]
pub mod saved;

use crate::program::{
    Block, Case, ClockKind, Control, Crowd, ENTITIES, Extra, FIXED_STEP_MS, Overlap, Source, Start,
};
use bevy_app::prelude::*;
use bevy_ecs::{entity_disabling::Disabled, prelude::*, schedule::SingleThreadedExecutor};
use bevy_time::{TimePlugin, TimeUpdateStrategy, prelude::*};
use bevy_yield::{CoroutineGroup, RunFixedCoroutines, RunLastCoroutines, SignalSender, prelude::*};
use body::{block, bystander};
use core::{cell::RefCell, mem, task::Waker, time::Duration};
use std::collections::BTreeMap;

/// What must make no difference to a trace.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Variant {
    #[default]
    Plain,
    Handles,
    Names,
    IdleGroup,
    Bystanders,
    /// Not every operation can be saved as it is, so this is only compared with itself. The seed chooses
    /// the points at which everything is saved, and then loaded or not.
    #[cfg(feature = "save")]
    Saved {
        seed: u64,
        loads: bool,
    },
}

#[cfg(feature = "save")]
fn is_saved() -> bool {
    matches!(RECORD.with_borrow(|record| record.variant), Variant::Saved { .. })
}

#[derive(Default)]
struct Record {
    variant: Variant,
    spare_handles: Vec<CoroutineHandle>,
    senders: Vec<SignalSender<()>>,
    /// How often the outside futures' source has fired, and their wakers by the order of their making.
    outside: (u32, BTreeMap<u32, Waker>),
    outside_futures: u32,
    trace: Vec<String>,
    frame: usize,
    phase: &'static str,
    entities: Vec<Entity>,
    /// Whether each has been given a coroutine or a setting.
    is_touched: [bool; ENTITIES],
    /// `None` until its start has returned, and for good if it is bare.
    handles: Vec<Option<CoroutineHandle>>,
    in_update: Vec<Control>,
}

thread_local!(static RECORD: RefCell<Record> = RefCell::default());

fn say(what: String) {
    RECORD.with_borrow_mut(|record| record.trace.push(format!("{} {}: {what}", record.frame, record.phase)));
}

/// A point of the frame at which a load may come.
fn reach(world: &mut World, phase: &'static str) {
    set_phase(phase);
    #[cfg(feature = "save")]
    if is_saved() {
        saved::maybe_load(world);
    }
    _ = world;
}

fn set_phase(phase: &'static str) {
    RECORD.with_borrow_mut(|record| record.phase = phase);
}

fn handle(number: usize) -> CoroutineHandle {
    let handles = RECORD.with_borrow(|record| record.handles.clone());
    number.checked_rem(handles.len()).and_then(|index| handles[index].clone()).unwrap_or_default()
}

#[derive(Component)]
struct Canvas;

#[derive(Resource)]
struct Easel(Entity);

#[derive(Message, Event, Clone)]
#[cfg_attr(feature = "save", derive(bevy_reflect::Reflect))]
struct Ping;

#[derive(Component, Clone)]
struct Behaviour(Block);

#[cfg(feature = "state")]
#[derive(bevy_state::prelude::States, Clone, Debug, PartialEq, Eq, Hash)]
struct IsOn(bool);

pub fn run(case: &Case, variant: Variant) -> Vec<String> {
    let mut app = App::new();
    #[cfg(feature = "state")]
    bevy_state::prelude::AppExtStates::insert_state(
        app.add_plugins(bevy_state::app::StatesPlugin),
        IsOn(true),
    );
    app.add_plugins((TimePlugin, CoroutinePlugin::default()))
        .insert_resource(Time::<Fixed>::from_duration(Duration::from_millis(FIXED_STEP_MS)))
        .insert_resource(TimeUpdateStrategy::ManualDuration(Duration::ZERO))
        .add_message::<Ping>()
        .set_error_handler(|_, _| say("error".into()))
        .add_systems(
            RunFixedCoroutines,
            (|world: &mut World| reach(world, "fixed")).before(CoroutineSystems::Fixed),
        )
        .add_systems(RunCoroutines, (|world: &mut World| reach(world, "main")).before(CoroutineSystems::Main))
        .add_systems(
            RunLastCoroutines,
            (|world: &mut World| reach(world, "last")).before(CoroutineSystems::Last),
        )
        .add_systems(Update, |world: &mut World| {
            set_phase("update");
            RECORD
                .with_borrow_mut(|record| mem::take(&mut record.in_update))
                .iter()
                .for_each(|control| apply(world, control, true));
        });
    match variant {
        #[cfg(feature = "save")]
        Variant::Saved { seed, .. } => saved::set_up(&mut app, seed),
        _ => _ = app.add_coroutine::<Behaviour>(|co: Co| block(co, co.get::<Behaviour>().unwrap().0)),
    }
    for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
        schedule.set_executor(SingleThreadedExecutor::new());
    }
    app.update();
    let world = app.world_mut();
    let canvas = world.spawn(Canvas).id();
    world.insert_resource(Easel(canvas));
    let entities = (0..ENTITIES).map(|_| world.spawn(Coroutines::default()).id()).collect();
    for index in 0..if variant == Variant::Bystanders { 2000 } else { 0 } {
        // On the real clock, since a case may pause all gameplay.
        world.spawn((
            Canvas,
            Coroutines::new(Coroutine::new(move |co: Co| bystander(co, index)).clock(Clock::Real)),
        ));
    }
    RECORD.set(Record { variant, entities, ..Record::default() });

    for frame in &case.0 {
        RECORD.with_borrow_mut(|record| {
            (record.frame, record.phase) = (record.frame + 1, "before");
            record.in_update = frame.in_update.clone();
        });
        frame.before.iter().for_each(|control| apply(app.world_mut(), control, true));
        app.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_millis(frame.millis)));
        app.update();
        reach(app.world_mut(), "last");
        say(statuses(app.world()));
    }
    set_phase("after");
    (0..ENTITIES).for_each(|entity| apply(app.world_mut(), &Control::Despawn(entity), true));
    RECORD.take().trace
}

fn statuses(world: &World) -> String {
    #[cfg(feature = "save")]
    if is_saved() {
        let count = |&entity: &Entity| world.get::<SavedCoroutines>(entity).map_or(0, SavedCoroutines::len);
        return format!(
            "{:?}",
            RECORD.with_borrow(|record| record.entities.iter().map(count).collect::<Vec<_>>())
        );
    }
    _ = world;
    format!(
        "{:?}",
        RECORD.with_borrow(|record| record
            .handles
            .iter()
            .flatten()
            .map(|it| it.status())
            .collect::<Vec<_>>())
    )
}

fn coroutine(body: Block) -> Coroutine {
    #[cfg(feature = "save")]
    if is_saved() {
        return saved::coroutine(&body);
    }
    Coroutine::new(move |co: Co| block(co, body))
}

/// Gives the start its number, and keeps its handle under that.
fn launch(start: &Start, is_branch: bool, launch: impl FnOnce(Entity, Coroutine) -> CoroutineHandle) {
    let (number, entity, variant) = RECORD.with_borrow_mut(|record| {
        record.handles.push(None);
        record.is_touched[start.entity] = true;
        (record.handles.len() - 1, record.entities[start.entity], record.variant)
    });
    let mut coroutine = coroutine(start.body.clone()).clock(match start.clock {
        ClockKind::Virtual => Clock::Virtual,
        ClockKind::Real => Clock::Real,
        ClockKind::Fixed => Clock::Fixed,
    });
    if start.grouped {
        coroutine = coroutine.group("group");
    } else if variant == Variant::IdleGroup && !is_branch {
        coroutine = coroutine.group("idle");
    }
    coroutine = match start.name {
        Some((name, Overlap::Replace)) => coroutine.name(name.to_string()).replace(),
        Some((name, Overlap::Queue)) => coroutine.name(name.to_string()).queue(),
        Some((name, Overlap::UnlessRunning)) => coroutine.name(name.to_string()).unless_running(),
        None if variant == Variant::Names => coroutine.name(format!("number {number}")),
        None => coroutine,
    };
    coroutine = match start.extra {
        Some(Extra::Unscaled) => coroutine.unscaled(),
        Some(Extra::NoDrift) => coroutine.no_drift(),
        Some(Extra::StopOnDisable) => coroutine.stop_on_disable(),
        #[cfg(feature = "state")]
        Some(Extra::RunInState) => coroutine.run_in_state(IsOn(true)),
        #[cfg(feature = "state")]
        Some(Extra::StopOnExit) => coroutine.stop_on_exit(IsOn(true)),
        _ => coroutine,
    };
    let handle = launch(entity, coroutine);
    RECORD.with_borrow_mut(|record| record.handles[number] = Some(handle));
}

fn crowd(world: &mut World, crowd: Crowd) -> CoroutineGroup<'_> {
    match crowd {
        Crowd::Group => world.coroutine_group("group"),
        Crowd::Gameplay => world.gameplay_coroutines(),
    }
}

fn apply(world: &mut World, control: &Control, is_outside: bool) {
    #[cfg(feature = "save")]
    if is_saved() {
        if is_outside {
            saved::maybe_load(world);
        }
        if saved::intercept(world, control, is_outside) {
            return;
        }
    }
    let entities = RECORD.with_borrow(|record| record.entities.clone());
    let was_touched = RECORD.with_borrow_mut(|record| {
        control.touches().is_some_and(|entity| mem::replace(&mut record.is_touched[entity], true))
    });
    let behaves = |entity: usize| world.get::<Behaviour>(entities[entity]).is_some();
    if matches!(*control, Control::Gain(entity, _) if behaves(entity)) {
        return;
    }
    let mut coroutines =
        |entity: usize, f: &dyn Fn(&mut Coroutines)| f(&mut world.get_mut(entities[entity]).unwrap());
    match *control {
        Control::Start(ref start) => {
            launch(start, false, |entity, it| world.entity_mut(entity).start_coroutine(it))
        }
        Control::StartBare(..) if was_touched => {}
        Control::StartBare(entity, ref body) => {
            let (body, mut component) = (body.clone(), Coroutines::default());
            let handle = component.start(move |co: Co| block(co, body));
            RECORD.with_borrow_mut(|record| {
                record.handles.push(None);
                record.spare_handles.extend((record.variant == Variant::Handles).then_some(handle));
            });
            world.entity_mut(entities[entity]).insert(component);
        }
        Control::Gain(entity, ref body) => {
            RECORD.with_borrow_mut(|record| record.handles.push(None));
            world.entity_mut(entities[entity]).insert(Behaviour(body.clone()));
        }
        Control::Lose(entity) => _ = world.entity_mut(entities[entity]).remove::<Behaviour>(),
        Control::Finish(number) if is_outside => world.finish_coroutine(&handle(number)),
        Control::Finish(_) => {}
        Control::HandleSpeed(number, speed) => handle(number).set_speed(speed),
        Control::StopEntity(entity) => _ = world.entity_mut(entities[entity]).stop_coroutines(),
        Control::Adopt(true) => _ = world.entity_mut(entities[1]).insert(ChildOf(entities[0])),
        Control::Adopt(false) => _ = world.entity_mut(entities[1]).remove::<ChildOf>(),
        #[cfg(feature = "state")]
        Control::SetState(is_on) => {
            world
                .resource_mut::<bevy_state::prelude::NextState<IsOn>>()
                .as_mut()
                .set_if_different(IsOn(is_on));
        }
        #[cfg(not(feature = "state"))]
        Control::SetState(_) => {}
        Control::Send(Source::Message) => _ = world.write_message(Ping),
        Control::Send(Source::Event) => world.trigger(Ping),
        Control::Send(Source::Signal) => {
            RECORD
                .with_borrow_mut(|record| mem::take(&mut record.senders))
                .iter()
                .for_each(|it| _ = it.send(()));
        }
        Control::Send(Source::Outside) => {
            let wakers =
                RECORD.with_borrow_mut(|record| (record.outside.0 += 1, mem::take(&mut record.outside.1)).1);
            wakers.into_values().for_each(Waker::wake);
        }
        Control::Stop(number) => handle(number).stop(),
        Control::Pause(number, true) => handle(number).pause(),
        Control::Pause(number, false) => handle(number).resume(),
        Control::Skip(number) => handle(number).skip(),
        Control::PauseEntity(entity, true) => coroutines(entity, &Coroutines::pause),
        Control::PauseEntity(entity, false) => coroutines(entity, &Coroutines::resume),
        Control::Speed(entity, speed) => coroutines(entity, &|all| all.set_speed(speed)),
        Control::Disable(entity, true) => _ = world.entity_mut(entities[entity]).insert(Disabled),
        Control::Disable(entity, false) => _ = world.entity_mut(entities[entity]).remove::<Disabled>(),
        Control::PauseCrowd(which, true) => crowd(world, which).pause(),
        Control::PauseCrowd(which, false) => crowd(world, which).resume(),
        Control::CrowdSpeed(which, speed) => crowd(world, which).set_speed(speed),
        Control::SkipGroup => world.coroutine_group("group").skip(),
        Control::StopGroup => world.coroutine_group("group").stop(),
        Control::Despawn(entity) => {
            if entity == 0 {
                apply(world, &Control::Adopt(false), is_outside);
            }
            world.despawn(entities[entity]);
            let successor = world.spawn(Coroutines::default()).id();
            RECORD.with_borrow_mut(|record| {
                (record.entities[entity], record.is_touched[entity]) = (successor, false);
            });
        }
        Control::PauseTime(true) => world.resource_mut::<Time<Virtual>>().pause(),
        Control::PauseTime(false) => world.resource_mut::<Time<Virtual>>().unpause(),
    }
}
