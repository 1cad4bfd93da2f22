//! Rule 7, and speed from rule 26.

use crate::common::{test, *};

fn fixed_step(co: Co) -> u128 {
    co.world(|world| {
        let time = world.resource::<Time<Fixed>>();
        assert_eq!(world.resource::<Time>().delta(), time.timestep(), "this is not a fixed step");
        time.elapsed().as_nanos() / time.timestep().as_nanos()
    })
}

#[test]
fn only_the_virtual_clock_follows_bevys_pause_and_speed() {
    let mut game = Game::new();
    game.start(after(0.4, "virtual"));
    game.start(after(0.4, "real").clock(Clock::Real));
    game.start(|co: Co| async move { say(("real_seconds", co.real_seconds(0.4).await).0) });
    game.time().pause();
    game.step(5);
    game.time().unpause();
    game.time().set_relative_speed(2.0);
    game.step(3);
    assert_said(["4 real", "4 real_seconds", "7 virtual"]);
}

#[test]
fn a_fixed_second_is_step_64_at_any_frame_rate() {
    for fps in [10, 60, 240] {
        let mut game = Game::at_fps(fps);
        let body = |co: Co| async move {
            co.seconds(1.0).await;
            let second = fixed_step(co);
            co.frames(3).await;
            co.next_frame().await;
            Ok((second, fixed_step(co), co.delta_secs()))
        };
        let handle = game.start(Coroutine::new(body).clock(Clock::Fixed));
        game.step(2 * fps);
        assert_eq!(handle.take(), Some((64, 68, 1.0 / 64.0)));
    }
}

#[test]
fn a_fixed_coroutine_resumes_in_the_fixed_pass_whatever_woke_it() {
    let mut game = Game::new();
    let other = game.start(after(0.1, "other"));
    let body = |co: Co| async move {
        other.await?;
        say(fixed_step(co));
        co.end_of_frame().await;
        say(fixed_step(co));
        co.real_seconds(0.1).await;
        say(fixed_step(co));
        co.real_seconds(0.0).await;
        say(fixed_step(co));
        co.message::<Note>().await;
        say(fixed_step(co));
        Ok(())
    };
    game.start(Coroutine::new(body).clock(Clock::Fixed));
    game.step(4);
    game.once(Update, |mut notes: MessageWriter<Note>| _ = notes.write(Note(0)));
    game.step(2);
    assert_said(["1 other", "2 7", "3 13", "4 20", "4 21", "6 33"]);
}

#[test]
fn a_waiter_on_a_fixed_coroutine_resumes_in_the_main_pass_of_that_frame() {
    let mut game = Game::new();
    let fixed = game.start(Coroutine::new(|co: Co| co.frames(3)).clock(Clock::Fixed));
    game.start(|co: Co| async move {
        fixed.finished().await;
        say(co.world(|world| world.resource::<Time>().delta_secs()));
    });
    game.step(1);
    assert_said(["1 0.1"]);
}

#[test]
fn half_speed_after_four_tenths_ends_a_second_1_2_later() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(after(1.0, "end"));
    game.step(4);
    game.coroutines(entity).set_speed(0.5);
    game.step(13);
    assert_said(["16 end"]);
}

#[test]
fn speed_scales_time_but_not_frames_or_real_seconds() {
    let mut game = Game::new();
    let mut coroutines = Coroutines::default();
    coroutines.set_speed(2.0_f32);
    coroutines.start(|co: Co| async move {
        co.seconds(1.0).await;
        say(format!("{} {:?}", co.delta_secs(), co.elapsed()));
        co.frames(2).await;
        co.real_seconds(0.2).await;
        say("end");
    });
    game.spawn(coroutines);
    game.step(10);
    assert_said(["5 0.2 1s", "9 end"]);
}

#[test]
fn speed_zero_freezes_and_a_bad_speed_is_refused() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(after(0.2, "end"));
    game.coroutines(entity).set_speed(-0.0);
    game.step(5);
    game.coroutines(entity).set_speed(1);
    for speed in [f64::NAN, -1.0, f64::INFINITY] {
        game.coroutines(entity).set_speed(speed);
        assert_one(logged(), &["speed", "clocks.rs"]);
    }
    game.step(3);
    assert_said(["7 end"]);
}

#[test]
fn replacing_the_time_resource_neither_turns_the_clock_back_nor_loses_a_frame() {
    let mut game = Game::new();
    game.step(20);
    game.start(after(0.5, "end"));
    game.step(2);
    game.insert_resource(Time::<Virtual>::default());
    game.step(4);
    assert_said(["25 end"]);
}

#[test]
fn at_speed_zero_a_wait_of_zero_still_means_the_next_frame() {
    let mut game = Game::new();
    let entity = game.spawn(Coroutines::default()).id();
    game.step(2);
    game.coroutines(entity).set_speed(0.0);
    game.entity_mut(entity).start_coroutine(after(0.0, "end"));
    game.step(2);
    assert_said(["3 end"]);
}

#[test]
fn an_endless_wait_outlasts_the_highest_speed() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(after(f64::INFINITY, "never"));
    game.entity_mut(entity).start_coroutine(after(1e9, "long"));
    game.coroutines(entity).set_speed(f64::MAX);
    game.step(3);
    assert_said(["1 long"]);
}

#[test]
fn replacing_the_fixed_time_loses_no_step() {
    let mut game = Game::with(|app| _ = app.insert_resource(Time::<Fixed>::from_hz(10.0)));
    game.start(after(0.6, "end").clock(Clock::Fixed));
    for _ in 0..4 {
        game.step(2);
        game.insert_resource(Time::<Fixed>::from_hz(10.0));
    }
    assert_said(["6 end"]);
}

#[test]
fn waits_take_their_normal_time_after_any_speed() {
    for speed in [1e9, 1e20, 1e300, f64::MAX] {
        let mut game = Game::new();
        let (entity, handle) = game.start_owned(async |co: Co| {
            co.frames(4).await;
            co.tween(0.2, |value: &mut Value, k| value.0 = k).await?;
            say_after(co, 0.2, "end").await;
            Ok(())
        });
        game.coroutines(entity).set_speed(speed);
        handle.set_speed(speed);
        game.step(3);
        game.coroutines(entity).set_speed(1.0);
        handle.set_speed(1.0);
        game.step(9);
        assert_said(["8 end"]);
    }
}

#[native_test]
fn real_seconds_do_not_count_the_part_of_the_frame_before_the_call() {
    // Instants arrive as the renderer sends them. The frame of the call began a minute ago.
    let (sender, receiver) = bevy_time::create_time_channels();
    let now = bevy_platform::time::Instant::now();
    let began = now - Duration::from_secs(60);
    sender.0.send(began).unwrap();
    let mut game =
        Game::with(|app| _ = app.insert_resource(receiver).insert_resource(TimeUpdateStrategy::Automatic));
    game.start(async |co: Co| say(("end", co.real_seconds(30.0).await).0));
    for instant in [now, now + Duration::from_secs(29), now + Duration::from_secs(3600)] {
        sender.0.send(instant).unwrap();
        game.step(1);
    }
    assert_said(["3 end"]);
}

#[test]
fn nothing_that_is_due_after_a_timeout_happens_in_its_frame() {
    let mut game = Game::at_fps(5);
    game.start(async |co: Co| {
        let ticks = async {
            let mut ticker = co.ticker(0.05);
            loop {
                say(("tick", ticker.tick().await).0);
            }
        };
        _ = co.timeout(9.0, co.timeout(0.1, ticks)).await;
    });
    let chain = async |co: Co| {
        loop {
            say_after(co, 0.05, "link").await;
        }
    };
    game.start(Coroutine::new(async move |co: Co| _ = co.timeout(0.12, co.call(chain)).await).no_drift());
    game.step(2);
    assert_said(["1 tick", "1 tick", "1 link", "1 link"]);
}

#[test]
fn the_manual_clock_moves_only_with_its_system_and_by_the_time_that_is_set_for_it() {
    let mut game = Game::new();
    let body = async |co: Co| {
        co.frames(2).await;
        say(co.delta_secs());
        co.tween(0.5, |value: &mut Value, k| value.0 = k).await?;
        co.real_seconds(0.5).await;
        say(co.message::<Note>().await.0);
        co.end_of_frame().await;
        say(format!("{:?}", co.elapsed()));
        Ok(())
    };
    let (entity, _) = game.start_owned(Coroutine::new(body).clock(Clock::Manual));
    game.start(Coroutine::new(|co: Co| say_after(co, 0.1, "fixed")).clock(Clock::Fixed));
    let simulate = |game: &mut Game, steps| {
        for _ in 0..steps {
            game.resource_mut::<Time>().advance_by(Duration::from_millis(250));
            bevy_yield::run_manual_coroutines(game);
        }
    };
    simulate(&mut game, 3);
    game.step(9);
    assert_eq!(game.value(entity), 0.5);
    simulate(&mut game, 3);
    game.write_message(Note(7));
    game.step(1);
    simulate(&mut game, 2);
    game.step(1);
    simulate(&mut game, 1);
    assert_said(["0 0.25", "2 fixed", "10 7", "11 2.25s"]);
}

#[test]
fn a_clock_that_is_replaced_just_before_it_moves_loses_no_frame() {
    let mut game = Game::new();
    game.step(5);
    game.start(after(0.2, "on time"));
    let replace = |mut time: ResMut<Time<Virtual>>| *time = Time::default();
    game.0.add_systems(First, replace.run_if(run_once).before(bevy_time::TimeSystems));
    game.step(3);
    assert_said(["7 on time"]);
}

#[test]
fn real_seconds_on_the_manual_clock_know_nothing_of_the_wall() {
    let mut game = Game::with(|app| _ = app.insert_resource(TimeUpdateStrategy::Automatic));
    let handle = game.start(Coroutine::new(|co: Co| co.real_seconds(0.25)).clock(Clock::Manual));
    game.resource_mut::<Time>().advance_by(Duration::from_millis(250));
    bevy_yield::run_manual_coroutines(&mut game);
    assert_eq!(handle.status(), CoroutineStatus::Finished);
}
