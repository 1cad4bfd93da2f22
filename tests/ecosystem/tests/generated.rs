//! Each body from `build/bodies.rs` runs as an ordinary coroutine, as a saved one, and as a saved one that is
//! saved and loaded in every frame. All must say the same.

#![allow(warnings, clippy::all, reason = "random code has unused variables and needless brackets")]

use bevy::{
    ecs::schedule::SingleThreadedExecutor,
    prelude::*,
    state::app::StatesPlugin,
    time::{TimePlugin, TimeUpdateStrategy},
};
use bevy_yield::{Until, Wait, WaitContext, prelude::*, run_manual_coroutines};
use core::{
    cell::{Cell, RefCell},
    fmt::Debug,
    time::Duration,
};

include!(concat!(env!("OUT_DIR"), "/bodies.rs"));

#[derive(Component)]
struct Canvas {
    turn: i64,
    number: u8,
}

impl Canvas {
    /// Steps on different entities run in no promised order, so this puts them in one.
    fn say(&self, what: impl Debug) {
        let prefix = format!("step on {}", self.number);
        SAID.with_borrow_mut(|said| {
            let is_later = |line: &&String| line.starts_with("step on") && line[..prefix.len()] > *prefix;
            let later = said.iter().rev().take_while(is_later).count();
            said.insert(said.len() - later, format!("{prefix}: {what:?}"));
        });
    }
}

#[derive(Resource)]
struct Turn(i64);

#[derive(Message, Reflect, Clone, Debug)]
struct Hit(i64);

#[derive(Component, Reflect, Clone, Debug)]
struct Mark(f32);

#[derive(Event, Reflect, Clone, Debug)]
struct Shout(i64);

#[derive(EntityEvent, Reflect, Clone, Debug)]
struct Poke {
    entity: Entity,
}

#[derive(States, Reflect, Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Light {
    #[default]
    Red,
    Green,
}

#[derive(Clone, Reflect)]
struct Countdown(i64);

impl Wait for Countdown {
    type Output = ();

    fn check(&mut self, _: &mut WaitContext) -> ControlFlow<(), Until> {
        self.0 = loud(0, self.0) - 1;
        match self.0 {
            ..0 => ControlFlow::Break(()),
            0 => ControlFlow::Continue(Until::next_look()),
            _ => ControlFlow::Continue(Until::seconds(0.06)),
        }
    }
}

thread_local!(static OTHERS: Cell<[Entity; 2]> = Cell::new([Entity::PLACEHOLDER; 2]));

/// It has the components of the body's own entity, and a bystander that shows how its time passes.
fn friend() -> Entity {
    OTHERS.get()[0]
}

/// It is there to be despawned, and another then takes its place.
fn bubble() -> Entity {
    OTHERS.get()[1]
}

thread_local!(static SAID: RefCell<Vec<String>> = RefCell::default());

fn say(what: impl Debug) {
    // Without the backtraces that errors may have.
    let text = format!("{what:?}")
        .lines()
        .filter(|line| !line.starts_with(' ') && !line.starts_with("note:"))
        .collect();
    SAID.with_borrow_mut(|said| said.push(text));
}

fn loud(label: u32, value: i64) -> i64 {
    say((label, value));
    value
}

fn checked(value: i64) -> Result<i64> {
    if value == 8 { Err("eight".into()) } else { Ok(value) }
}

fn split(value: i64) -> (i64, i64) {
    (value, value % 3)
}

fn unless_seven(value: i64) -> Option<i64> {
    (value != 7).then_some(value)
}

fn bound<F>(body: impl FnOnce(Co, i64) -> F + Send, argument: i64) -> impl FnOnce(Co) -> F + Send {
    move |co| body(co, argument)
}

struct Case {
    ordinary: fn(i64) -> Coroutine<i64>,
    saved: fn(&mut App, i64) -> SavedCoroutine,
}

macro_rules! case {
    ($body:ident) => {
        Case {
            ordinary: |argument| Coroutine::new(bound(ordinary::$body, argument)),
            saved: |app, argument| (app.register_saved::<saved::$body>(), saved::$body(argument).into()).1,
        }
    };
}
use case;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Ordinary,
    Saved,
    /// Through RON or postcard, before each frame.
    Reloaded,
}

fn new_app() -> App {
    let mut app = App::new();
    app.add_plugins((TimePlugin, StatesPlugin, CoroutinePlugin::default()))
        .init_state::<Light>()
        .add_systems(PreUpdate, |turn: Res<Turn>, all: Query<&mut Canvas>| {
            all.into_iter().for_each(|mut it| it.turn = turn.0)
        })
        .add_systems(Update, run_manual_coroutines)
        .add_message::<Hit>()
        .insert_resource(Turn(0))
        .insert_resource(Time::<Fixed>::from_seconds(0.04))
        .insert_resource(TimeUpdateStrategy::ManualDuration(Duration::ZERO))
        .set_error_handler(|error, _| {
            say(error.to_string().split_once("failed").map(|(_, rest)| rest.lines().next()))
        });
    // Handing systems to other threads would take most of this test's time.
    for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
        schedule.set_executor(SingleThreadedExecutor::new());
    }
    app.update();
    app
}

fn play(case: &Case, seed: u64, way: Way) -> Vec<String> {
    let (mut app, mut rng) = (new_app(), fastrand::Rng::with_seed(seed));
    let (argument, no_drift) = (rng.i64(0..9), rng.u8(..3) == 0);
    let clock = [Clock::Virtual, Clock::Virtual, Clock::Real, Clock::Fixed, Clock::Manual][rng.usize(..5)];
    let [entity, other] =
        [0, 1].map(|number| app.world_mut().spawn((Canvas { turn: 0, number }, Mark(0.0))).id());
    OTHERS.set([other, app.world_mut().spawn_empty().id()]);
    let bystander = async |co: Co| {
        loop {
            co.next_frame().await;
            say(("frame of the bystander", co.elapsed()));
        }
    };
    app.world_mut().entity_mut(other).start_coroutine(Coroutine::new(bystander).group("bystanders"));
    let mut handle = CoroutineHandle::default();
    if way == Way::Ordinary {
        let coroutine = (case.ordinary)(argument).clock(clock);
        handle = app.world_mut().entity_mut(entity).start_coroutine(if no_drift {
            coroutine.no_drift()
        } else {
            coroutine
        });
    } else {
        let coroutine = (case.saved)(&mut app, argument).clock(clock);
        app.world_mut().entity_mut(entity).insert(SavedCoroutines::new(if no_drift {
            coroutine.no_drift()
        } else {
            coroutine
        }));
    }
    for frame in 1..=rng.i64(10..50) {
        let world = app.world_mut();
        let (control, speed) = (rng.u8(..40), [0.5, 1.0, 2.0][rng.usize(..3)]);
        match (control, world.get_mut::<SavedCoroutines>(entity)) {
            (0, Some(mut saved)) => saved.pause(),
            (0, None) => handle.pause(),
            (1..10, Some(mut saved)) => saved.resume(),
            (1..10, None) => handle.resume(),
            (10 | 11, Some(mut saved)) => saved.set_speed(speed),
            (10 | 11, None) => handle.set_speed(speed),
            (12, Some(mut saved)) => saved.skip(),
            (12, None) => handle.skip(),
            _ => {}
        }
        if way == Way::Reloaded {
            for mut saved in world.query::<&mut SavedCoroutines>().iter_mut(world) {
                *saved = match frame % 2 {
                    0 => ron::from_str(&ron::to_string(&*saved).unwrap()).unwrap(),
                    _ => postcard::from_bytes(&postcard::to_allocvec(&*saved).unwrap()).unwrap(),
                };
            }
        }
        world.insert_resource(Turn(frame));
        match rng.u8(..6) {
            0 | 1 => world.trigger(Shout(frame)),
            2 => world.trigger(Poke { entity: other }),
            3 => {
                world.insert_resource(NextState::Pending(if rng.bool() { Light::Red } else { Light::Green }))
            }
            _ => {}
        }
        say(("marks of the frame", [entity, other].map(|it| world.get::<Mark>(it).unwrap().0)));
        if world.get_entity(bubble()).is_err() {
            say("popped");
            OTHERS.set([other, world.spawn_empty().id()]);
        }
        world.write_message_batch((0..rng.i64(0..3)).map(|index| Hit((frame + index) % 9)));
        world.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_millis(
            [10, 40, 50, 130][rng.usize(..4)],
        )));
        say(("frame", frame));
        app.update();
    }
    app.world_mut().despawn(entity);
    app.world_mut().despawn(other);
    SAID.take()
}

#[test]
fn a_body_says_the_same_as_an_ordinary_one_a_saved_one_and_one_that_is_loaded_in_every_frame() {
    let (mut runs, mut lines) = (0, 0);
    for (body, case) in cases().iter().enumerate() {
        for seed in (0..12).map(|run| 100 * body as u64 + run) {
            let expected = play(case, seed, Way::Ordinary);
            for way in [Way::Saved, Way::Reloaded] {
                let said = play(case, seed, way);
                let same = expected.iter().zip(&said).take_while(|(expected, said)| expected == said).count();
                let around = |trace: &[String]| {
                    trace.iter().skip(same.saturating_sub(4)).take(9).cloned().collect::<Vec<_>>()
                };
                assert!(
                    said == expected,
                    "body_{body}, run {seed}, {way:?}:\n{:?}\n{:?}",
                    around(&expected),
                    around(&said)
                );
            }
            (runs, lines) =
                (runs + 1, lines + expected.iter().filter(|line| !line.contains("frame")).count());
        }
    }
    println!("{runs} runs, {lines} lines");
    assert!(lines > 10 * runs, "the bodies prove too little");
}
