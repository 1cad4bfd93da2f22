//! Rule 21: one large scene gives one trace, in any process and with either executor.

mod common;

use bevy_ecs::schedule::{MultiThreadedExecutor, SingleThreadedExecutor};
use common::*;
use std::{
    hash::{DefaultHasher, Hash, Hasher},
    process::Command,
};

const ACTORS: u32 = 1200;
const STEPS: u128 = 128;

#[derive(Resource, Default)]
struct Trace(Vec<(u128, u32, u8, u32)>);

#[derive(Resource, Default)]
struct Cast(Vec<(Entity, CoroutineHandle)>);

#[derive(Message, Clone)]
struct Beat;

async fn actor(co: Co, number: u32) -> Result {
    let mut rng = fastrand::Rng::with_seed(number.into());
    loop {
        let (seconds, action) = (rng.f64() * 0.3, rng.u8(..12));
        let (entity, handle) =
            co.resource(|cast: &mut Cast| cast.0.get(rng.usize(..ACTORS as usize)).cloned())?.unzip();
        let handle = handle.unwrap_or_default();
        let tween = co.tween(seconds, move |value: &mut Value, k| value.0 = value.0 * 0.5 + k);
        match action {
            0 => co.frames(rng.u32(1..4)).await,
            1 => co.call(move |co: Co| co.seconds(seconds)).await,
            2..6 => tween.await?,
            6 => _ = race((co.message::<Beat>(), co.event::<Ping>(), tween)).await,
            7 => _ = co.timeout(seconds, handle).await,
            8 => {
                let _held = handle.hold();
                co.seconds(seconds).await;
            }
            9 if rng.u8(..40) == 0 => _ = entity.map(|other| co.on(other).despawn()),
            10 if rng.u8(..20) == 0 => co.trigger(Ping(number)),
            _ => co.with(|all: &mut Coroutines| all.set_speed(0.5 + seconds * 5.0))?,
        }
        let value = co.get::<Value>().map_or(0, |value| value.0.to_bits());
        co.run(|mut trace: ResMut<Trace>, time: Res<Time>| {
            trace.0.push((time.elapsed().as_nanos(), number, action, value))
        })?;
        if co.get::<Value>().is_err() {
            return Ok(());
        }
    }
}

fn scene_hash(clock: Clock, fps: u32, threaded: bool) -> u64 {
    let mut game = Game::at_fps(fps);
    game.init_resource::<Trace>();
    game.init_resource::<Cast>();
    game.0.add_message::<Beat>().add_systems(
        FixedUpdate,
        |mut beats: MessageWriter<Beat>, mut step: Local<u32>| {
            *step += 1;
            if step.is_multiple_of(9) {
                beats.write(Beat);
            }
        },
    );
    for (_, schedule) in game.resource_mut::<Schedules>().iter_mut() {
        match threaded {
            true => schedule.set_executor(MultiThreadedExecutor::new()),
            false => schedule.set_executor(SingleThreadedExecutor::new()),
        };
    }
    for number in 0..ACTORS {
        let member = game.start_owned(Coroutine::new(move |co: Co| actor(co, number)).clock(clock));
        game.resource_mut::<Cast>().0.push(member);
    }
    game.step(2 * fps + 2);

    let end = STEPS * game.resource::<Time<Fixed>>().timestep().as_nanos();
    let trace: Vec<_> = game.resource::<Trace>().0.iter().filter(|line| line.0 <= end).collect();
    assert!(trace.len() > 10_000, "{} lines", trace.len());
    assert_said([]);
    let mut hasher = DefaultHasher::new();
    trace.hash(&mut hasher);
    hasher.finish()
}

#[test]
fn separate_processes_and_both_executors_agree() {
    const NAME: &str = "separate_processes_and_both_executors_agree";
    if let Ok(threaded) = std::env::var("SCENE_THREADED") {
        return println!("hash {}", scene_hash(Clock::Virtual, 60, threaded == "true"));
    }
    let expected = format!("hash {}\n", scene_hash(Clock::Virtual, 60, false));
    for threaded in ["false", "true"] {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output =
            child.args([NAME, "--exact", "--nocapture"]).env("SCENE_THREADED", threaded).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        assert!(printed.contains(&expected), "expected {expected} in {printed}");
    }
}

#[test]
fn the_fixed_clock_gives_one_trace_at_any_frame_rate() {
    let expected = scene_hash(Clock::Fixed, 60, false);
    for (fps, threaded) in [(10, false), (240, false), (60, true)] {
        assert_eq!(scene_hash(Clock::Fixed, fps, threaded), expected, "at {fps} frames per second");
    }
}
