//! A real app on a manual clock, and a record of what happens in which frame.
//!
//! Coroutines and commands run on the thread that updates the app, so the record is thread-local.

#![allow(dead_code, unused_imports, reason = "each test crate uses a part of this")]

pub use {
    bevy_app::prelude::*,
    bevy_ecs::prelude::*,
    bevy_time::{TimePlugin, TimeUpdateStrategy, prelude::*},
    bevy_yield::prelude::*,
    core::{future::pending, time::Duration},
};

/// `#[test]` also runs on the web. `#[native_test]` does not: it needs threads, files or a panic that unwinds.
pub use core::prelude::v1::test as native_test;
#[cfg(not(target_family = "wasm"))]
pub use core::prelude::v1::test;
#[cfg(target_family = "wasm")]
pub use wasm_bindgen_test::wasm_bindgen_test as test;

use core::{
    cell::{Cell, RefCell},
    fmt::Display,
    ops::{Deref, DerefMut},
};

thread_local! {
    static FRAME: Cell<u32> = const { Cell::new(0) };
    static SAID: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    static ERRORS: RefCell<Vec<BevyError>> = const { RefCell::new(Vec::new()) };
    static LOGGED: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Records `what` under the present frame's number.
pub fn say(what: impl Display) {
    let line = format!("{} {what}", FRAME.get());
    SAID.with_borrow_mut(|said| said.push(line));
}

pub fn said() -> Vec<String> {
    SAID.take()
}

/// Checks and clears the record, and checks that nothing went wrong unnoticed.
#[track_caller]
pub fn assert_said<const N: usize>(expected: [&str; N]) {
    assert_eq!(errors(), [""; 0]);
    assert_eq!(logged(), [""; 0]);
    assert_eq!(said(), expected);
}

pub fn raw_errors() -> Vec<BevyError> {
    ERRORS.take()
}

/// The first line of each error that has reached Bevy's handler.
pub fn errors() -> Vec<String> {
    raw_errors().iter().map(|error| error.to_string().lines().next().unwrap().to_owned()).collect()
}

/// The library's warnings and logged errors.
pub fn logged() -> Vec<String> {
    LOGGED.take()
}

#[track_caller]
pub fn assert_one(messages: Vec<String>, parts: &[&str]) {
    assert_eq!(messages.len(), 1, "{messages:?}");
    for part in parts {
        assert!(messages[0].contains(part), "no `{part}` in: {}", messages[0]);
    }
}

/// The library's own error inside a Bevy result.
pub fn cause<T>(result: Result<T>) -> CoroutineError {
    result.err().unwrap().downcast_ref::<CoroutineError>().unwrap().clone()
}

/// A panic that prints nothing.
pub fn blow_up() -> ! {
    std::panic::resume_unwind(Box::new("boom"))
}

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("bevy_yield")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            LOGGED.with_borrow_mut(|logged| logged.push(record.args().to_string()));
        }
    }

    fn flush(&self) {}
}

/// Says its name when it is dropped.
pub struct Variable(pub &'static str);

impl Drop for Variable {
    fn drop(&mut self) {
        say(format!("drop {}", self.0));
    }
}

#[derive(Component, Clone, Copy, Debug, Default, PartialEq)]
pub struct Value(pub f32);

#[derive(Resource, Clone, Copy, Debug, Default, PartialEq)]
pub struct Flag(pub bool);

#[derive(Message, Clone, Debug, PartialEq)]
pub struct Note(pub u32);

#[derive(Event, Clone, Debug, PartialEq)]
pub struct Ping(pub u32);

pub fn flag_is_set(flag: Res<Flag>) -> bool {
    flag.0
}

/// Says `what` after `seconds`.
pub fn after(seconds: f64, what: &'static str) -> Coroutine {
    Coroutine::new(move |co: Co| say_after(co, seconds, what))
}

pub async fn say_after(co: Co, seconds: f64, what: &'static str) {
    co.seconds(seconds).await;
    say(what);
}

/// Has a clean-up that says `what`, and never ends by itself.
pub fn sleeper(what: &'static str) -> Coroutine {
    Coroutine::new(move |co: Co| {
        co.on_end(move |_| say(what));
        co.seconds(f64::INFINITY)
    })
}

/// An app that records its errors, without any plugin.
pub fn bare_app() -> App {
    _ = log::set_logger(&Logger);
    log::set_max_level(log::LevelFilter::Warn);
    FRAME.set(0);
    if cfg!(target_family = "wasm") {
        // All tests share one thread there.
        _ = (said(), raw_errors(), logged());
    }
    let mut app = App::new();
    app.set_error_handler(|error, _| ERRORS.with_borrow_mut(|errors| errors.push(error)));
    app
}

/// Frames last 100 ms, and are counted after Bevy's first update.
pub struct Game(pub App);

impl Game {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn at_fps(fps: u32) -> Self {
        let mut game = Self::new();
        game.set_frame_time(Duration::from_secs(1) / fps);
        game
    }

    pub fn with(set_up: impl FnOnce(&mut App)) -> Self {
        let mut game = Self(bare_app());
        game.0
            .add_plugins((TimePlugin, CoroutinePlugin::default()))
            .init_resource::<Flag>()
            .add_message::<Note>();
        game.set_frame_time(Duration::from_millis(100));
        set_up(&mut game.0);
        game.0.update();
        game
    }

    pub fn set_frame_time(&mut self, time: Duration) {
        self.insert_resource(TimeUpdateStrategy::ManualDuration(time));
    }

    pub fn step(&mut self, frames: u32) {
        for _ in 0..frames {
            FRAME.set(FRAME.get() + 1);
            self.0.update();
        }
    }

    pub fn start<B: bevy_yield::IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value> {
        self.start_coroutine(body)
    }

    /// Starts a coroutine on a new entity with a [`Value`].
    pub fn start_owned<B: bevy_yield::IntoCoroutine>(
        &mut self,
        body: B,
    ) -> (Entity, CoroutineHandle<B::Value>) {
        let mut entity = self.spawn(Value(0.0));
        (entity.id(), entity.start_coroutine(body))
    }

    pub fn coroutines(&mut self, entity: Entity) -> Mut<'_, Coroutines> {
        self.get_mut(entity).unwrap()
    }

    pub fn value(&self, entity: Entity) -> f32 {
        self.get::<Value>(entity).unwrap().0
    }

    pub fn time(&mut self) -> Mut<'_, Time<Virtual>> {
        self.resource_mut()
    }

    /// Runs a system in one schedule, the next time that runs.
    pub fn once<M>(
        &mut self,
        schedule: impl bevy_ecs::schedule::ScheduleLabel,
        system: impl IntoSystem<(), (), M>,
    ) {
        self.0.add_systems(schedule, IntoSystem::into_system(system).run_if(run_once));
    }
}

impl Deref for Game {
    type Target = World;

    fn deref(&self) -> &World {
        self.0.world()
    }
}

impl DerefMut for Game {
    fn deref_mut(&mut self) -> &mut World {
        self.0.world_mut()
    }
}
