//! Loads that would be quadratic if starting, stopping or subscribing were not O(1).

use bevy_ecs::prelude::*;
use bevy_yield::prelude::*;
use core::time::Duration;

/// A name, the full count, and a function that runs a count and checks the outcome.
pub type Load = (&'static str, usize, fn(usize));

pub const ALL: &[Load] = &[
    ("Despawned at once", 1_000_000, despawned_at_once),
    ("On one entity", 100_000, on_one_entity),
    ("Replacing each other", 100_000, replacing_each_other),
    ("Stopped one by one, by name", 100_000, stopped_by_name),
    ("Arms of one `join_all`, skipped", 9_000, |count| {
        let mut runner = CoroutineRunner::new();
        let arms =
            async move |co: Co| _ = join_all((0..count).map(|index| co.seconds(1.0 + index as f64))).await;
        let handle = runner.start(arms);
        handle.skip();
        runner.tick(Duration::ZERO);
        assert_eq!(handle.status(), CoroutineStatus::Finished);
    }),
    ("A group, skipped", 100_000, |count| {
        let mut runner = CoroutineRunner::new();
        for index in 0..count {
            runner.start(Coroutine::new(move |co: Co| sleep(co, 1.0 + index as f64)).group("all"));
        }
        runner.world_mut().coroutine_group("all").skip();
        runner.tick(Duration::ZERO);
        assert_eq!(ended(&runner), count);
    }),
    ("Waiting on one handle", 100_000, |count| {
        let mut runner = CoroutineRunner::new();
        let awaited = runner.start(|co: Co| co.frames(99));
        let stopper = awaited.clone();
        wake_all(runner, count, move |_| awaited.finished(), |_| stopper.stop());
    }),
    ("Waiting on one event", 100_000, |count| {
        wake_all(CoroutineRunner::new(), count, |co| co.event::<Go>(), |world| world.trigger(Go));
    }),
    ("Waiting on one message", 100_000, |count| {
        wake_all(CoroutineRunner::new(), count, |co| co.message::<Go>(), |world| _ = world.write_message(Go));
    }),
];

#[derive(Event, Message, Clone)]
struct Go;

#[derive(Resource, Default)]
struct Ended(usize);

async fn sleep(co: Co, seconds: f64) {
    co.on_end(|world| world.get_resource_or_init::<Ended>().0 += 1);
    co.seconds(seconds).await;
}

fn ended(runner: &CoroutineRunner) -> usize {
    runner.world().resource::<Ended>().0
}

fn despawned_at_once(count: usize) {
    let mut runner = CoroutineRunner::new();
    let world = runner.world_mut();
    let entities: Vec<_> =
        (0..count).map(|_| world.spawn(Coroutines::new(|co: Co| sleep(co, 9.0))).id()).collect();
    let mut commands = world.commands();
    entities.into_iter().for_each(|entity| commands.entity(entity).despawn());
    world.flush();
    assert_eq!(ended(&runner), count);
}

/// A third is stopped, oldest first, a third finishes, and the rest goes with the entity.
fn on_one_entity(count: usize) {
    let mut runner = CoroutineRunner::new();
    let mut entity = runner.world_mut().spawn_empty();
    let mut start = |index: usize| {
        let body = move |co: Co| sleep(co, [9.0, 0.1, 9.0][index % 3]);
        entity.start_coroutine(Coroutine::new(body).name(index.to_string()).replace())
    };
    let handles: Vec<_> = (0..count).map(&mut start).collect();
    let entity = entity.id();
    handles.iter().step_by(3).for_each(CoroutineHandle::stop);
    runner.tick(Duration::from_millis(100));
    assert_eq!(runner.world().get::<Coroutines>(entity).unwrap().len(), count / 3);
    runner.world_mut().despawn(entity);
    assert_eq!(ended(&runner), count);
}

fn stopped_by_name(count: usize) {
    let mut runner = CoroutineRunner::new();
    let mut entity = runner.world_mut().spawn_empty();
    for index in 0..count {
        entity.start_coroutine(Coroutine::new(|co: Co| sleep(co, 9.0)).name(index.to_string()));
    }
    let mut coroutines = entity.get_mut::<Coroutines>().unwrap();
    (0..count).for_each(|index| coroutines.stop_named(index.to_string()));
    runner.tick(Duration::ZERO);
    assert_eq!(ended(&runner), count);
}

fn replacing_each_other(count: usize) {
    let mut runner = CoroutineRunner::new();
    let mut entity = runner.world_mut().spawn(Coroutines::default());
    let mut coroutines = entity.get_mut::<Coroutines>().unwrap();
    (0..count).for_each(|_| _ = coroutines.start(Coroutine::new(|co: Co| co.frames(9)).replace()));
    runner.tick(Duration::ZERO);
    assert_eq!(runner.world().coroutine_traces().len(), 1);
}

/// Half of the waiters are stopped, and the rest are woken.
fn wake_all<F: Future + Send + 'static>(
    mut runner: CoroutineRunner,
    count: usize,
    wait: impl FnOnce(Co) -> F + Clone + Send + 'static,
    wake: impl FnOnce(&mut World),
) {
    let start = |_| {
        let wait = wait.clone();
        runner.start(|co: Co| async move { _ = wait(co).await })
    };
    let handles: Vec<_> = (0..count).map(start).collect();
    handles.iter().step_by(2).for_each(CoroutineHandle::stop);
    runner.tick(Duration::ZERO);
    wake(runner.world_mut());
    runner.tick(Duration::ZERO);
    assert_eq!(
        handles.iter().filter(|handle| handle.status() == CoroutineStatus::Finished).count(),
        count / 2
    );
}
