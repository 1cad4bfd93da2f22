//! Rule 18.

use crate::common::{test, *};

#[test]
fn effects_keep_their_order_and_see_tweens_where_they_would_be() {
    let mut game = Game::new();
    let (entity, handle) = game.start_owned(|co: Co| async move {
        let short = async {
            co.real_seconds(1.0).await;
            say(format!("short {} {}", co.get::<Value>().unwrap().0, co.is_skipping()));
        };
        let long = co.call(|co: Co| say_after(co, 3.0, "long"));
        let (_, (), ()) = join((co.tween(4.0, |value: &mut Value, k| value.0 = k), long, short)).await;
        say(format!("{:?}", co.elapsed()));
    });
    game.step(2);
    handle.skip();
    game.step(1);
    assert_eq!(game.value(entity), 1.0);
    assert_said(["3 short 0.25 true", "3 long", "3 4s"]);
}

#[test]
fn a_skip_ends_at_a_wait_on_something_other_than_time() {
    let mut game = Game::new();
    let handle = game.start(|co: Co| async move {
        say_after(co, 5.0, "skipped").await;
        say_after(co, 0.0, "zero is time too").await;
        co.frames(2).await;
        say(co.is_skipping());
        say_after(co, 0.3, "normal").await;
    });
    handle.skip();
    game.step(7);
    assert_said(["1 skipped", "1 zero is time too", "3 false", "6 normal"]);
}

#[test]
fn a_timeout_around_a_message_is_still_waiting() {
    let mut game = Game::new();
    let handle = game.start(|co: Co| async move { say(co.timeout(5.0, co.message::<Note>()).await.is_ok()) });
    handle.skip();
    game.step(50);
    assert_said(["50 false"]);
}

#[test]
fn a_timeout_still_beats_a_longer_wait() {
    let mut game = Game::new();
    game.start(|co: Co| async move { say(co.timeout(2.0, co.seconds(5.0)).await.is_ok()) }).skip();
    game.start(|co: Co| async move { say(co.timeout(5.0, co.seconds(2.0)).await.is_ok()) }).skip();
    game.start(after(f64::INFINITY, "never")).skip();
    game.step(1);
    assert_said(["1 false", "1 true"]);
}

#[test]
fn an_endless_loop_warns_once_and_goes_on_at_normal_speed() {
    let mut game = Game::new();
    let (entity, handle) = game.start_owned(|co: Co| async move {
        loop {
            co.seconds(1.0).await;
            co.with(|value: &mut Value| value.0 += 1.0).unwrap();
        }
    });
    handle.skip();
    game.step(1);
    assert_one(logged(), &["10,000", "skipping.rs"]);
    assert_eq!(game.value(entity), 10_000.0);
    game.step(20);
    assert_eq!(game.value(entity), 10_002.0);
    assert_said([]);
}

#[test]
fn a_paused_coroutine_skips_once_it_resumes() {
    let mut game = Game::new();
    let handle = game.start(after(60.0, "end"));
    handle.pause();
    handle.skip();
    game.step(3);
    handle.resume();
    game.step(1);
    assert_said(["4 end"]);
}

#[test]
fn a_skip_before_the_first_run_is_kept() {
    let mut game = Game::new();
    let entity = game.spawn(Coroutines::default()).id();
    game.coroutines(entity).set_speed(0.0);
    game.coroutines(entity).start(after(60.0, "end")).skip();
    game.step(1);
    assert_said(["1 end"]);
}

#[test]
fn tickers_and_timed_steps_get_all_of_the_skipped_time() {
    let mut game = Game::new();
    let (entity, handle) = game.start_owned(|co: Co| async move {
        let mut ticker = co.ticker(0.5);
        for _ in 0..4 {
            ticker.tick().await;
        }
        co.each_frame_for::<&mut Value>(3.0, |mut value, dt| value.0 += 2.0 * dt).await?;
        Ok(co.elapsed())
    });
    handle.skip();
    game.step(1);
    assert_eq!((game.value(entity), handle.take()), (6.0, Some(Duration::from_secs(5))));
}

#[test]
fn a_timeout_keeps_what_the_skip_left_of_it() {
    let mut game = Game::new();
    let body = |co: Co| async move {
        let wait = async { (co.seconds(2.0).await, co.message::<Note>().await) };
        say(co.timeout(2.5, wait).await.is_ok());
    };
    game.start(body).skip();
    game.step(9);
    assert_said(["6 false"]);
}

#[test]
fn a_pause_in_the_middle_of_a_skip_holds_the_rest_of_it() {
    let mut game = Game::new();
    let (entity, handle) = game.start_owned(|co: Co| async move {
        say_after(co, 5.0, "before").await;
        co.with(Coroutines::pause)?;
        say_after(co, 5.0, "after").await;
        Ok(())
    });
    handle.skip();
    game.step(3);
    game.coroutines(entity).resume();
    game.step(1);
    assert_said(["1 before", "4 after"]);
}

#[test]
fn a_branch_that_is_woken_as_the_skip_ends_resumes_in_that_pass() {
    let mut game = Game::with(|app| _ = app.add_systems(PostUpdate, |_: &mut World| say("after the pass")));
    let parent = game.start(async |co: Co| {
        co.branch(after(1.0, "timer"));
        co.seconds(1.0).await;
        co.branch(async |co: Co| say(co.event::<Ping>().await.0));
        co.trigger(Ping(7));
        co.start(async |_: Co| {});
        co.end_skip();
        co.seconds(9.0).await;
    });
    said();
    parent.skip();
    game.step(1);
    assert_said(["1 timer", "1 7", "1 after the pass"]);
}

#[test]
fn a_member_that_is_paused_does_not_give_the_others_its_turn() {
    let mut game = Game::new();
    let first = game.start(after(5.0, "paused").group("scene"));
    game.start(after(0.1, "bystander"));
    game.start(after(5.0, "member").group("scene"));
    game.coroutine_group("scene").skip();
    first.pause();
    game.step(1);
    assert_said(["1 bystander", "1 member"]);
}

#[test]
fn a_member_whose_clock_a_skip_does_not_move_keeps_its_turn() {
    let mut game = Game::new();
    game.start(Coroutine::new(|co: Co| co.frames(9)).group("scene"));
    let limited = async |co: Co| say(co.timeout(0.1, co.frames(9)).await.is_ok());
    game.start(Coroutine::new(limited).group("scene"));
    game.start(after(0.1, "bystander"));
    game.coroutine_group("scene").skip();
    game.step(1);
    assert_said(["1 false", "1 bystander"]);
}

#[test]
fn members_keep_their_speeds_in_a_skip_and_one_of_zero_counts_as_normal() {
    let mut game = Game::new();
    for (seconds, speed, what) in
        [(3.0, 0.0, "at 3"), (8.0, 4.0, "at 2"), (2.0, 0.5, "at 4"), (1.0, 1.0, "at 1")]
    {
        game.start(after(seconds, what).group("scene")).set_speed(speed);
    }
    game.coroutine_group("scene").skip();
    game.step(1);
    assert_said(["1 at 1", "1 at 2", "1 at 3", "1 at 4"]);
}

#[test]
fn a_change_of_speed_in_a_skip_moves_the_deadline() {
    let mut game = Game::new();
    let fade = async |co: Co| co.tween(2.0, |_: &mut Value, _| {}).await.map(|()| say("slowed"));
    let (_, slowed) = game.start_owned(Coroutine::new(fade).group("scene"));
    let slow = async move |co: Co| {
        co.seconds(1.0).await;
        slowed.set_speed(0.25);
        say_after(co, 2.0, "at 3").await;
    };
    game.start(Coroutine::new(slow).group("scene"));
    game.coroutine_group("scene").skip();
    game.step(1);
    assert_said(["1 at 3", "1 slowed"]);
}
