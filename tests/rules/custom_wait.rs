//! Waits that a user writes on the `Wait` trait.

use crate::common::{test, *};
use bevy_yield::{Remaining, Until, Wait, WaitContext, WaitWaker};

/// Counts down aloud, one number each fifth of a second.
struct Countdown(u32);

impl Wait for Countdown {
    type Output = &'static str;

    fn check(&mut self, cx: &mut WaitContext) -> ControlFlow<Self::Output, Until> {
        self.0 -= u32::from(cx.has_waited());
        if self.0 == 0 {
            return ControlFlow::Break("lift-off");
        }
        say(self.0);
        ControlFlow::Continue(Until::seconds(0.2).described(|| "the countdown".into()))
    }
}

impl Drop for Countdown {
    fn drop(&mut self) {
        say("dropped");
    }
}

fn counting() -> (Game, CoroutineHandle) {
    let mut game = Game::new();
    let handle = game.start(async |co: Co| {
        let end = co.wait_for(Countdown(3)).await;
        say(end);
    });
    game.step(1);
    assert_said(["0 3"]);
    (game, handle)
}

#[test]
fn it_keeps_its_time_in_a_pause_and_follows_the_speed() {
    let (mut game, handle) = counting();
    handle.pause();
    game.step(4);
    handle.resume();
    game.step(1);
    handle.set_speed(2.0);
    game.step(3);
    assert_said(["6 2", "7 1", "8 dropped", "8 lift-off"]);
}

#[test]
fn it_is_dropped_by_a_stop() {
    let (mut game, handle) = counting();
    handle.stop();
    game.step(9);
    assert_said(["2 dropped"]);
}

#[test]
fn it_is_skipped() {
    let (mut game, handle) = counting();
    handle.skip();
    game.step(1);
    assert_said(["2 2", "2 1", "2 dropped", "2 lift-off"]);
}

#[test]
fn it_shows_in_traces() {
    let (game, _) = counting();
    let traces = game.coroutine_traces();
    assert_eq!(traces[0].stack[0].waits[0].remaining, Some(Remaining::Time(Duration::from_millis(100))));
    assert_one(vec![traces.to_string()], &["waits for the countdown, 0.100 s left", file!()]);
}

/// Wakes one coroutine each time that it is rung.
#[derive(Resource, Default)]
struct Bell(Vec<WaitWaker>);

struct Rung(Co);

impl Wait for Rung {
    type Output = Result;

    fn check(&mut self, cx: &mut WaitContext) -> ControlFlow<Result, Until> {
        if cx.has_waited() {
            return ControlFlow::Break(Ok(()));
        }
        match self.0.resource(|bell: &mut Bell| bell.0.push(cx.waker())) {
            Ok(()) => ControlFlow::Continue(Until::woken()),
            error => ControlFlow::Break(error),
        }
    }
}

#[test]
fn a_wake_ends_its_own_wait_and_no_later_one() {
    let mut game = Game::with(|app| _ = app.init_resource::<Bell>());
    let handle = game.start(async |co: Co| {
        _ = co.timeout(0.1, co.wait_for(Rung(co))).await;
        say(co.wait_for(Rung(co)).await.is_ok());
    });
    for pauses in [false, true] {
        game.step(2);
        game.resource_mut::<Bell>().0.remove(0).wake();
        pauses.then(|| handle.pause());
    }
    game.step(2);
    handle.resume();
    game.step(1);
    assert_said(["7 true"]);
}

#[test]
fn one_whose_time_has_always_passed_does_not_hang_the_pass() {
    struct Past;
    impl Wait for Past {
        type Output = ();

        fn check(&mut self, cx: &mut WaitContext) -> ControlFlow<(), Until> {
            ControlFlow::Continue(Until::time(cx.now()))
        }
    }
    let mut game = Game::new();
    let handle = game.start(|co: Co| co.wait_for(Past));
    game.step(1);
    assert_eq!(handle.status(), CoroutineStatus::Running);
    assert_one(logged(), &["100,000 waits", file!()]);
}

/// Waits for a reading of the clock, a quarter of a second on.
struct Quarter;

impl Wait for Quarter {
    type Output = ();

    fn check(&mut self, cx: &mut WaitContext) -> ControlFlow<(), Until> {
        assert!(format!("{cx:?}").contains("custom_wait.rs"));
        match cx.has_waited() {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(Until::time(cx.now() + Duration::from_millis(250))),
        }
    }
}

#[test]
fn a_deadline_can_be_a_reading_of_the_clock_even_beyond_64_bits() {
    let mut game = Game::new();
    let handle = game.start(async |co: Co| {
        co.frames(10).await;
        let mut wait = co.wait_for(Quarter);
        assert!(format!("{wait:?}").contains("custom_wait.rs"));
        (&mut wait).await;
        say("over");
        race((wait, co.frames(4))).await;
        say("over only once");
    });
    handle.set_speed(1.7e10);
    game.step(9);
    game.set_frame_time(Duration::from_millis(250));
    game.step(1);
    game.set_frame_time(Duration::from_millis(100));
    handle.set_speed(1.0);
    game.step(8);
    assert_said(["13 over", "17 over only once"]);
}
