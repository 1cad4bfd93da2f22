//! Rule 13.

use crate::common::{test, *};

async fn give<T>(co: Co, frames: u32, value: T) -> T {
    co.frames(frames).await;
    value
}

#[test]
fn the_first_to_end_wins_and_the_earlier_arm_wins_a_tie() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        match race((give(co, 2, 1), give(co, 1, "b"))).await {
            Won::A(number) => say(number),
            Won::B(text) => say(text),
        }
        say(format!("{:?}", race((give(co, 3, 1), give(co, 2, 2), give(co, 2, 3))).await));
        say(format!("{:?}", race((pending::<()>(), co.frames(2), co.frames(3), give(co, 1, 4))).await));
        say(format!("{:?}", race_all([3, 1, 1].map(|frames| give(co, frames, frames))).await));
    });
    game.step(6);
    assert_said(["1 b", "3 B(2)", "4 D(4)", "5 (1, 1)"]);
}

#[test]
fn losers_are_gone_before_the_code_after_the_race_even_if_the_race_is_kept() {
    let mut game = Game::new();
    game.start_owned(|co: Co| async move {
        let loser = async {
            let _variable = Variable("loser");
            let _guard = co.on_drop(|_| say("guard"));
            let _child = co.start(after(0.3, "child")).stop_on_drop();
            co.tween(1.0, |_: &mut Value, _| say("step")).await
        };
        let mut kept = core::pin::pin!(race((loser, co.next_frame())));
        (&mut kept).await;
        say("after");
        co.frames(9).await;
    });
    game.step(5);
    assert_said(["1 step", "1 guard", "1 drop loser", "1 after"]);
}

#[test]
fn join_polls_in_written_order_and_keeps_every_output() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        join((say_after(co, 0.2, "a"), say_after(co, 0.1, "b"), say_after(co, 0.15, "c"))).await;
        let g = |frames| give(co, frames, frames);
        say(format!("{:?}", join((g(1), g(0), g(2), g(0), g(1), g(0), g(1), g(2))).await));
        say(format!("{:?}", join_all([2, 0, 1].map(g)).await));
        say(format!("{:?}", join_all([0; 0].map(g)).await));
    });
    game.step(7);
    assert_said(["1 b", "2 a", "2 c", "4 (1, 0, 2, 0, 1, 0, 1, 2)", "6 [2, 0, 1]", "6 []"]);
}

#[test]
fn try_join_mixes_error_types_and_ends_at_the_first_error() {
    let mut game = Game::new();
    game.start_owned(|co: Co| async move {
        let child = co.start(|co: Co| give(co, 1, Ok(7)));
        say(format!("{:?}", try_join((child, co.tween(0.2, |_: &mut Value, _| {}))).await?));
        let slow = async {
            let _variable = Variable("slow");
            give(co, 5, Result::<()>::Ok(())).await
        };
        say(cause(try_join((slow, co.timeout(0.1, pending::<()>()))).await));
        Ok(())
    });
    game.step(9);
    assert_said(["2 (7, ())", "3 drop slow", "3 timed out"]);
}

#[test]
fn the_future_beats_a_timeout_in_the_same_pass() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        say(format!("{:?}", co.timeout(0.2, co.seconds(0.2)).await));
        say(format!("{:?}", co.timeout(0.2, co.call(|co: Co| give(co, 2, 1))).await));
        say(format!("{:?}", co.timeout(0.2, co.seconds(0.21)).await));
    });
    game.step(7);
    assert_said(["2 Ok(())", "4 Ok(1)", "6 Err(TimedOut)"]);
}

#[test]
fn a_race_of_nothing_fails_instead_of_hanging() {
    let mut game = Game::new();
    game.start(|co: Co| async move { _ = race_all([0; 0].map(|frames| co.frames(frames))).await });
    assert_one(errors(), &["no arms", "combinators.rs"]);
}

#[test]
fn guards_tie_a_child_and_an_entity_to_a_scope() {
    let mut game = Game::new();
    let effect = game.spawn_empty().id();
    game.start(move |co: Co| async move {
        {
            let _child = co.start(sleeper("child")).stop_on_drop();
            let _effect = co.despawn_on_drop(effect);
            co.frames(2).await;
        }
        say(co.world(|world| world.get_entity(effect).is_ok()));
        co.frames(9).await;
    });
    game.step(3);
    assert_said(["2 child", "2 false"]);
}
