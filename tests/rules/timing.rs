//! Rules 5, 6, 8, 10 and 21.

use crate::common::{test, *};
use bevy_ecs::schedule::ScheduleLabel;

async fn one_frame(co: Co) {
    say("begin");
    co.next_frame().await;
    say("end");
}

#[test]
fn a_frame_wait_takes_one_frame_from_any_schedule() {
    let schedules = [
        First.intern(),
        PreUpdate.intern(),
        FixedUpdate.intern(),
        Update.intern(),
        PostUpdate.intern(),
        Last.intern(),
    ];
    for schedule in schedules {
        let mut game = Game::new();
        game.once(schedule, |world: &mut World| _ = world.start_coroutine(one_frame));
        game.step(3);
        assert_said(["1 begin", "2 end"]);
    }
}

#[test]
fn startup_is_frame_zero() {
    let mut game = Game::with(|app| {
        app.add_systems(Startup, |mut commands: Commands| _ = commands.start_coroutine(one_frame));
    });
    assert_said(["0 begin", "0 end"]);
    game.start(one_frame);
    game.step(1);
    assert_said(["0 begin", "1 end"]);
}

#[test]
fn the_passes_stand_where_the_docs_say() {
    let mut game = Game::at_fps(64);
    game.0.add_systems(FixedLast, |_: &mut World| say("FixedLast"));
    game.0.add_systems(Update, |_: &mut World| say("Update"));
    game.0.add_systems(PostUpdate, |_: &mut World| say("PostUpdate"));
    game.0.add_systems(Last, |_: &mut World| say("Last"));
    game.start(|co: Co| async move {
        join((
            async { say(("last pass", co.end_of_frame().await).0) },
            async { say(("main pass", co.next_frame().await).0) },
            async { say(("fixed pass", co.fixed_update().await).0) },
        ))
        .await;
    });
    game.step(1);
    assert_said([
        "1 FixedLast",
        "1 fixed pass",
        "1 Update",
        "1 main pass",
        "1 PostUpdate",
        "1 Last",
        "1 last pass",
    ]);
}

#[test]
fn frames_are_counted_exactly_while_time_is_paused() {
    let mut game = Game::new();
    game.time().pause();
    game.start(|co: Co| async move {
        co.frames(0).await;
        say("zero");
        for _ in 0..5 {
            co.next_frame().await;
        }
        say("five");
        co.frames(300).await;
        say("many");
    });
    game.step(310);
    assert_said(["0 zero", "5 five", "305 many"]);
}

#[test]
fn a_second_is_as_many_frames_as_the_frame_rate() {
    for fps in [10, 30, 60, 100, 144, 240] {
        let mut game = Game::at_fps(fps);
        game.start(after(1.0, "end"));
        game.step(fps + 2);
        assert_said([&format!("{fps} end")]);
    }
}

#[test]
fn a_deadline_counts_as_reached_within_a_microsecond() {
    let mut game = Game::new();
    game.start(after(0.200_001, "within"));
    game.start(after(0.200_001_001, "beyond"));
    game.start(|co: Co| async move { say(("f32", co.seconds(0.3_f32).await).0) });
    game.start(|co: Co| async move { say(("duration", co.wait(Duration::from_millis(400)).await).0) });
    game.step(5);
    assert_said(["2 within", "3 beyond", "3 f32", "4 duration"]);
}

#[test]
fn a_timed_wait_counts_from_its_first_poll() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let wait = co.seconds(0.2);
        co.frames(3).await;
        wait.await;
        say("end");
    });
    game.step(6);
    assert_said(["5 end"]);
}

#[test]
fn zero_and_negative_mean_the_next_frame_and_huge_means_never() {
    let mut game = Game::new();
    game.time().pause();
    game.once(Update, |world: &mut World| {
        world.start_coroutine(after(0.0, "zero"));
        world.start_coroutine(after(-3.0, "negative"));
        world.start_coroutine(after(f64::NEG_INFINITY, "very negative"));
        world.start_coroutine(after(f64::INFINITY, "infinite"));
        world.start_coroutine(after(1e300, "huge"));
        world.start_coroutine(|co: Co| async move { say(("max", co.wait(Duration::MAX).await).0) });
    });
    game.step(3);
    game.time().unpause();
    game.step(3);
    assert_said(["2 zero", "2 negative", "2 very negative"]);
}

#[test]
fn a_wait_begun_before_the_clock_moves_does_not_end_in_that_frame() {
    let mut game = Game::new();
    let start = |world: &mut World| _ = world.start_coroutine(after(0.05, "end"));
    game.0.add_systems(First, start.run_if(run_once).before(bevy_time::TimeSystems));
    game.step(3);
    assert_said(["2 end"]);
}

#[test]
fn nan_fails_the_coroutine_and_names_the_line() {
    let bodies: [(u32, Coroutine); 5] = [
        (line!(), Coroutine::new(|co: Co| co.seconds(f64::NAN))),
        (line!(), Coroutine::new(|co: Co| co.real_seconds(f32::NAN))),
        (line!(), Coroutine::new(|co: Co| co.tween(f64::NAN, |_: &mut Value, _| {}))),
        (line!(), Coroutine::new(|co: Co| async move { _ = co.ticker(f64::NAN).tick().await })),
        (line!(), Coroutine::new(|co: Co| async move { _ = co.timeout(f64::NAN, co.frames(1)).await })),
    ];
    for (line, body) in bodies {
        let (_, handle) = Game::new().start_owned(body);
        assert_eq!(handle.status(), CoroutineStatus::Failed);
        assert_one(errors(), &["NaN", &format!("timing.rs:{line}:")]);
    }
}

#[test]
fn fixed_update_resumes_once_per_step_be_there_none_or_five() {
    let mut game = Game::new();
    game.insert_resource(Time::<Fixed>::from_seconds(0.02));
    game.start(|co: Co| async move {
        loop {
            co.fixed_update().await;
            say("step");
        }
    });
    game.step(1);
    assert_said(["1 step"; 5]);
    game.set_frame_time(Duration::from_millis(5));
    game.step(8);
    assert_said(["5 step", "9 step"]);
}

#[test]
fn end_of_frame_from_the_last_pass_takes_a_frame() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        co.next_frame().await;
        for _ in 0..2 {
            co.end_of_frame().await;
            say("end");
        }
    });
    game.step(3);
    assert_said(["1 end", "2 end"]);
}

async fn count_ticks(co: Co, period: f64) -> Result {
    let mut ticker = co.ticker(period);
    loop {
        ticker.tick().await;
        co.with(|value: &mut Value| value.0 += 1.0)?;
    }
}

#[test]
fn a_typewriter_at_fifty_per_second_writes_five_per_frame() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(|co: Co| count_ticks(co, 0.02));
    for frame in 1..=50 {
        game.step(1);
        assert_eq!(game.value(entity), 5.0 * frame as f32);
    }
}

#[test]
fn a_ticker_does_not_drift_and_tells_how_late_it_is() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(|co: Co| count_ticks(co, 1.0 / 3.0));
    game.start(|co: Co| async move {
        let mut ticker = co.ticker(0.25);
        for _ in 0..3 {
            say(format!("{:.2}", ticker.tick().await));
        }
    });
    game.step(3000);
    assert_eq!(game.value(entity), 900.0);
    assert_said(["3 0.05", "5 0.00", "8 0.05"]);
}

#[test]
fn a_ticker_gains_nothing_in_a_pause_and_ticks_per_frame_with_no_period() {
    let mut game = Game::new();
    let (paused, handle) = game.start_owned(|co: Co| count_ticks(co, 0.1));
    let (zero, _) = game.start_owned(|co: Co| count_ticks(co, 0.0));
    let (negative, _) = game.start_owned(|co: Co| count_ticks(co, -1.0));
    handle.pause();
    game.step(10);
    handle.resume();
    game.step(2);
    assert_eq!([paused, zero, negative].map(|entity| game.value(entity)), [2.0, 12.0, 12.0]);
}

#[test]
fn a_budget_suspends_only_when_it_is_spent() {
    let mut game = Game::new();
    for (slice, what) in [(Duration::from_secs(3600), "ample"), (Duration::ZERO, "none")] {
        game.start(move |co: Co| async move {
            let mut budget = co.budget(slice);
            for _ in 0..3 {
                budget.check().await;
            }
            say(what);
        });
    }
    game.step(4);
    assert_said(["0 ample", "3 none"]);
}

#[test]
fn those_due_together_resume_in_start_order() {
    let mut game = Game::new();
    // Freed slots, so that the order of storage is not the order of starts.
    let early = [(); 4].map(|()| game.start(|co: Co| co.frames(9)));
    early.iter().for_each(CoroutineHandle::stop);
    game.step(1);
    game.start(after(0.3, "a"));
    game.start(|co: Co| async move { say(("b", co.frames(3).await).0) });
    game.start(after(0.21, "c"));
    game.start(|co: Co| async move { say(("d", co.real_seconds(0.25).await).0) });
    game.start(|co: Co| async move {
        for _ in 0..3 {
            co.next_frame().await;
        }
        say("e");
    });
    game.start(after(0.29, "f"));
    game.step(3);
    assert_said(["4 a", "4 b", "4 c", "4 d", "4 e", "4 f"]);
}

#[test]
fn a_plain_time_advanced_by_hand_will_do() {
    let mut app = bare_app();
    app.add_plugins(CoroutinePlugin::default()).init_resource::<Time>();
    let handle = app.world_mut().start_coroutine(|co: Co| co.seconds(1.0));
    for status in [CoroutineStatus::Running, CoroutineStatus::Finished] {
        app.world_mut().resource_mut::<Time>().advance_by(Duration::from_millis(500));
        app.update();
        assert_eq!(handle.status(), status);
    }
}
