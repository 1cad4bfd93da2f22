//! Which pass serves a wake.

use crate::common::{test, *};
use futures_channel::oneshot;

/// `Time` is the fixed one during a fixed step.
fn say_delta(co: Co, what: &str) {
    let delta = co.world(|world| world.resource::<Time>().delta().as_millis());
    say(format!("{what} {delta} {}", (co.delta_secs() * 1e3).round()));
}

fn with_steps_of_20_ms() -> Game {
    Game::with(|app| _ = app.insert_resource(Time::<Fixed>::from_hz(50.0)))
}

#[test]
fn every_wake_from_before_the_fixed_steps_waits_for_the_main_pass() {
    async fn after(co: Co, what: &'static str, wait: impl IntoFuture) {
        wait.await;
        say_delta(co, what);
    }
    let mut game = with_steps_of_20_ms();
    let (other, entity) = (game.start(|co: Co| co.frames(9)), game.spawn_empty().id());
    let (awaited, (sender, receiver)) = (other.clone(), oneshot::channel::<()>());
    game.start(|co: Co| after(co, "message", co.message::<Note>()));
    game.start(|co: Co| after(co, "event", co.event::<Ping>()));
    game.start(move |co: Co| after(co, "handle", awaited));
    game.start(move |co: Co| after(co, "despawn", co.on(entity).despawned()));
    game.start(move |co: Co| after(co, "future", receiver));
    game.write_message(Note(0));
    game.trigger(Ping(0));
    other.stop();
    game.despawn(entity);
    drop(sender);
    game.step(1);
    assert_said([
        "1 message 100 100",
        "1 event 100 100",
        "1 handle 100 100",
        "1 despawn 100 100",
        "1 future 100 100",
    ]);
}

#[test]
fn after_fixed_update_the_delta_is_the_step_times_the_speed() {
    let mut game = with_steps_of_20_ms();
    let handle = game.start(async |co: Co| {
        co.fixed_update().await;
        say_delta(co, "fixed");
        co.end_of_frame().await;
        say_delta(co, "last");
    });
    handle.set_speed(0.5);
    game.step(1);
    assert_said(["1 fixed 20 10", "1 last 100 50"]);
}

#[test]
fn one_arm_in_the_fixed_pass_does_not_bring_anothers_wake_along() {
    let mut game = with_steps_of_20_ms();
    game.start(async |co: Co| {
        let ping = co.event::<Ping>();
        let listen = async { (ping.await, say_delta(co, "event")) };
        join((listen, async { (co.fixed_update().await, say_delta(co, "fixed")) })).await;
    });
    game.trigger(Ping(0));
    game.step(1);
    assert_said(["1 fixed 20 20", "1 event 100 100"]);
}

#[test]
fn a_message_is_seen_as_update_left_it_with_or_without_a_fixed_step() {
    for fps in [10, 500] {
        let mut game = Game::at_fps(fps);
        game.once(PreUpdate, |mut notes: MessageWriter<Note>| _ = notes.write(Note(1)));
        game.once(Update, |mut notes: MessageMutator<Note>| notes.read().for_each(|note| note.0 = 2));
        game.start(async |co: Co| say(co.message::<Note>().await.0));
        game.step(1);
        assert_said(["1 2"]);
    }
}

#[test]
fn a_run_condition_on_the_main_pass_holds_back_wakes_and_loses_no_message() {
    let mut game = Game::new();
    game.0.configure_sets(RunCoroutines, CoroutineSystems::Main.run_if(flag_is_set));
    game.start(async |co: Co| say(co.message::<Note>().await.0));
    game.start(async |co: Co| say(co.event::<Ping>().await.0));
    game.start(async |co: Co| say(("last", co.end_of_frame().await).0));
    game.write_message(Note(1));
    game.trigger(Ping(2));
    game.step(6);
    game.insert_resource(Flag(true));
    game.step(1);
    assert_said(["1 last", "7 1", "7 2"]);
}

#[test]
fn a_wake_after_the_main_pass_is_served_by_the_last() {
    let mut game = Game::new();
    game.once(PostUpdate, |mut commands: Commands| commands.trigger(Ping(4)));
    game.start(async |co: Co| say(co.event::<Ping>().await.0));
    game.step(2);
    assert_said(["1 4"]);
}

#[cfg(feature = "transform")]
#[test]
fn a_late_motion_overrides_an_animation_before_transforms_are_propagated() {
    use bevy_transform::prelude::*;
    let animate = |mut all: Query<&mut Transform>| all.iter_mut().for_each(|mut it| it.translation.x = 5.0);
    let mut game = Game::with(|app| {
        app.add_plugins((TaskPoolPlugin::default(), TransformPlugin))
            .add_systems(PostUpdate, animate.in_set(bevy_app::AnimationSystems));
    });
    let motion = Coroutines::new(async |co: Co| -> Result {
        loop {
            co.late_update().await;
            let x = 10.0 * co.elapsed().as_secs_f32();
            co.with(|it: &mut Transform| it.translation.x = x)?;
        }
    });
    let entity = game.spawn((Transform::default(), motion)).id();
    for expected in [1.0, 2.0] {
        game.step(1);
        assert_eq!(game.get::<GlobalTransform>(entity).unwrap().translation().x, expected);
    }
}

/// A coroutine does something to the next, which is due in the same round, and a third is due too.
fn round_with(meddle: fn(Co, &CoroutineHandle)) {
    let mut game = Game::new();
    let victim = std::sync::Arc::new(std::sync::OnceLock::new());
    let target = victim.clone();
    game.start(async move |co: Co| {
        co.seconds(0.1).await;
        meddle(co, target.get().unwrap());
        co.frames(9).await;
    });
    victim.get_or_init(|| {
        game.start(async |co: Co| {
            co.on_end(|_| say("second ends"));
            co.seconds(0.1).await;
        })
    });
    game.start(after(0.1, "third"));
    game.step(1);
}

#[test]
fn one_that_is_due_keeps_its_turn_at_a_new_speed_and_cleans_up_at_once_if_it_is_stopped() {
    round_with(|_, second| second.set_speed(0.5));
    assert_said(["1 second ends", "1 third"]);
    round_with(|_, second| second.stop());
    assert_said(["1 second ends", "1 third"]);
}

#[test]
fn one_that_is_due_keeps_its_frame_through_the_briefest_pause() {
    round_with(|co, second| {
        second.pause();
        co.start(async |_: Co| {});
        second.resume();
    });
    assert_said(["1 third", "1 second ends"]);
}

#[test]
fn an_arm_that_a_later_one_wakes_resumes_in_the_same_pass() {
    let mut game = Game::with(|app| _ = app.add_systems(PostUpdate, |_: &mut World| say("after the pass")));
    game.start(async |co: Co| {
        let listen = async { say(co.event::<Ping>().await.0) };
        join((co.frames(9), listen, async { (co.next_frame().await, co.trigger(Ping(7))) })).await;
    });
    said();
    game.step(1);
    assert_said(["1 7", "1 after the pass"]);
}
