//! Small things that a game or its tests would otherwise write themselves.

use crate::common::{test, *};
use std::collections::HashSet;

#[test]
fn or_stop_ends_as_stopped_with_no_report_also_through_a_call() {
    let mut game = Game::new();
    let handle = game.start(async |co: Co| {
        co.on_end(|_| say("clean-up"));
        co.call(async |co: Co| co.get::<Value>().or_stop()).await
    });
    assert_eq!((handle.status(), handle.error()), (CoroutineStatus::Stopped, None));
    assert_said(["0 clean-up"]);
}

#[test]
fn a_failed_access_is_reported_with_its_line_and_kept_for_the_handle() {
    type Access = fn(Co) -> Result;
    let accesses: [(Access, u32); 3] = [
        (|co| co.with(|_: &mut Value| ()), line!()),
        (|co| co.get::<Value>().map(drop), line!()),
        (|co| co.resource(|_: &mut Messages<AppExit>| ()), line!()),
    ];
    for (access, line) in accesses {
        let mut game = Game::new();
        game.remove_resource::<Messages<AppExit>>();
        let handle = game.start(async move |co: Co| access(co));
        assert_one(errors(), &[&format!("{}:{line}:", file!()), &handle.error().unwrap()]);
    }
}

#[test]
fn handles_are_equal_if_their_coroutine_is() {
    let mut game = Game::new();
    let [one, other] = [(); 2].map(|()| game.start(|co: Co| co.frames(1)));
    #[expect(clippy::mutable_key_type, reason = "the hash is of an address")]
    let set = HashSet::from([one.clone(), one, other, CoroutineHandle::default()]);
    assert_eq!(set.len(), 3);
}

#[test]
fn awaiting_a_guard_stops_its_coroutine_if_the_wait_is_dropped() {
    let mut game = Game::new();
    game.start(async |co: Co| {
        say(co.start(async |_: Co| Ok(7)).stop_on_drop().await?);
        _ = co.timeout(0.2, co.start(sleeper("stopped")).stop_on_drop()).await;
        Ok(())
    });
    game.step(3);
    assert_said(["0 7", "2 stopped"]);
}

#[test]
fn a_coroutine_can_be_kept_in_a_component() {
    #[derive(Component)]
    struct OnDeath(Coroutine);
    let mut game = Game::new();
    let OnDeath(kept) = game.spawn(OnDeath(after(0.1, "ran"))).take().unwrap();
    game.start(kept);
    game.step(1);
    assert_said(["1 ran"]);
}

#[test]
fn a_subscription_can_be_read_and_cleared_without_waiting() {
    let mut game = Game::new();
    game.start(async |co: Co| {
        let mut notes = co.messages::<Note>();
        (0..2).for_each(|number| co.write_message(Note(number)));
        say(format!("{:?}", notes.try_next()));
        co.write_message(Note(2));
        notes.clear();
        say(format!("{:?}", notes.try_next()));
    });
    assert_said(["0 Some(Note(0))", "0 None"]);
}

#[test]
fn try_race_gives_the_winners_value_or_error() {
    let mut game = Game::new();
    game.start(async |co: Co| {
        let late = async || -> Result {
            co.frames(2).await;
            Ok(())
        };
        say(format!("{:?}", try_race((late(), co.start(async |_: Co| Ok(3)))).await?));
        say(cause(try_race((late(), co.timeout(0.1, pending::<()>()))).await));
        Ok(())
    });
    game.step(2);
    assert_said(["0 B(3)", "1 timed out"]);
}

#[test]
fn run_private_shares_no_state() {
    let mut game = Game::new();
    let count = async |co: Co| {
        for _ in 0..2 {
            let shared = co.run(|mut runs: Local<u32>| (*runs += 1, *runs).1)?;
            say(format!("{shared} {}", co.run_private(|mut runs: Local<u32>| (*runs += 1, *runs).1)?));
        }
        Ok(())
    };
    game.start(count);
    game.start(count);
    assert_said(["0 1 1", "0 2 2", "0 3 1", "0 4 2"]);
}

#[test]
fn step_until_counts_the_frames() {
    let mut game = Game::new();
    game.start(async |co: Co| (co.frames(4).await, co.resource(|flag: &mut Flag| flag.0 = true)).1);
    assert_eq!([game.0.step_until(flag_is_set, 4), game.0.step_until(flag_is_set, 0)], [4, 0]);
}

#[native_test]
#[should_panic = "waits for frames"]
fn step_until_gives_up_with_the_traces() {
    let mut game = Game::new();
    game.start(|co: Co| co.frames(9));
    game.0.step_until(flag_is_set, 3);
}

#[native_test]
#[should_panic = "has no `rules::common::Value`"]
fn a_test_can_fail_with_its_coroutine() {
    let mut game = Game::new();
    game.0.fail_on_coroutine_error();
    game.start(async |co: Co| (co.next_frame().await, co.get::<Value>()).1);
    game.0.step_frames(1);
}
