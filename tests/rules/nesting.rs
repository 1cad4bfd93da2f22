//! Rule 11.

#![expect(clippy::manual_async_fn, reason = "a recursive `async fn` cannot infer that it is `Send`")]

use crate::common::{test, *};
use core::{future::poll_fn, pin::pin};

pub fn descend(co: Co, depth: u32, frames: u32) -> impl Future<Output = u32> + Send {
    async move {
        if depth == 0 {
            co.frames(frames).await;
            return 0;
        }
        1 + co.call(move |co: Co| descend(co, depth - 1, frames)).await
    }
}

#[test]
fn ten_nested_bodies_that_end_at_once_cost_no_frame() {
    let mut game = Game::new();
    game.start(|co: Co| async move { say(descend(co, 10, 0).await) });
    assert_said(["0 10"]);
}

#[test]
fn nesting_costs_no_frame_on_the_way_in_or_out() {
    async fn inner(co: Co) -> &'static str {
        say("in");
        co.frames(3).await;
        "out"
    }
    let mut game = Game::new();
    game.start(|co: Co| async move {
        say(inner(co).await);
        say(co.call(inner).await);
    });
    game.step(7);
    assert_said(["0 in", "3 out", "3 in", "6 out"]);
}

#[native_test]
fn the_deepest_recursion_fits_a_small_native_stack() {
    let deep = || {
        let mut game = Game::new();
        game.start(|co: Co| async move { say(descend(co, 65_536, 1).await) });
        let stopped = game.start(|co: Co| async move { say(descend(co, 65_536, 9).await) });
        game.start(|co: Co| async move { say(descend(co, 65_536, 9).await) });
        stopped.stop();
        game.step(1);
        drop(game);
        assert_said(["1 65536"]);
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(deep).unwrap().join().unwrap();
}

#[test]
fn a_caller_is_not_polled_while_it_waits() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let mut call = pin!(co.call(|co: Co| async move {
            for _ in 0..5 {
                co.next_frame().await;
            }
        }));
        poll_fn(|cx| (say("poll"), call.as_mut().poll(cx)).1).await;
    });
    game.step(6);
    assert_said(["0 poll", "5 poll"]);
}

#[test]
fn a_called_bodys_error_goes_to_its_caller() {
    let mut game = Game::new();
    let handle = game.start(|co: Co| async move {
        let result: Result = co.call(|_: Co| async { Err("no".into()) }).await;
        say(result.is_err());
    });
    assert_eq!(handle.status(), CoroutineStatus::Finished);
    assert_said(["0 true"]);
}

#[test]
fn branches_resume_in_written_order_whenever_they_were_called() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let called_late = async {
            co.next_frame().await;
            co.call(|co: Co| say_after(co, 0.1, "a")).await;
        };
        let deep = co.call(|co: Co| co.call(|co: Co| say_after(co, 0.2, "c")));
        join((called_late, say_after(co, 0.2, "b"), deep, co.call(|co: Co| say_after(co, 0.2, "d")))).await;
    });
    game.step(2);
    assert_said(["2 a", "2 b", "2 c", "2 d"]);
}

#[test]
fn a_called_arm_wins_a_tie_at_any_depth_and_the_loser_never_runs() {
    for (depth, frames) in [(0, 0), (3, 0), (500, 0), (3, 2), (500, 2)] {
        let mut game = Game::new();
        game.start(move |co: Co| async move {
            let loser = co.call(move |co: Co| async move { say(("loser", co.frames(frames).await).0) });
            say(format!("{:?}", race((co.call(move |co: Co| descend(co, depth, frames)), loser)).await));
        });
        game.step(3);
        assert_said([&format!("{frames} A({depth})")]);
    }
}

#[test]
fn a_timeout_drops_the_calls_under_it_innermost_first() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let call = co.call(|co: Co| async move {
            let _outer = Variable("outer");
            co.call(|co: Co| async move {
                let _inner = Variable("inner");
                say_after(co, 0.3, "too late").await;
            })
            .await;
        });
        say(co.timeout(0.2, call).await.is_err());
        co.frames(9).await;
    });
    game.step(5);
    assert_said(["2 drop inner", "2 drop outer", "2 true"]);
}

#[test]
fn a_wait_keeps_its_deadline_when_it_moves_into_a_call() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let mut wait = co.seconds(0.5);
        race((&mut wait, co.frames(2))).await;
        co.call(|_: Co| wait).await;
        say("end");
    });
    game.step(6);
    assert_said(["5 end"]);
}

#[test]
fn a_wait_that_moves_to_another_coroutine_fails_that_one() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let mut wait = co.seconds(0.5);
        race((&mut wait, co.frames(0))).await;
        say(format!("{:?}", co.start(|_: Co| wait).status()));
    });
    assert_one(errors(), &["was moved"]);
    assert_said(["0 Failed"]);
}

#[test]
fn calls_beyond_the_native_limit_keep_their_written_order() {
    fn fork_at(co: Co, depth: u32) -> impl Future<Output = ()> + Send {
        async move {
            if depth > 0 {
                return co.call(move |co: Co| fork_at(co, depth - 1)).await;
            }
            join_all(["a", "b", "c"].map(|name| co.call(move |_: Co| async move { say(name) }))).await;
        }
    }
    for depth in [31, 32, 40] {
        Game::new().start(move |co: Co| fork_at(co, depth));
        assert_said(["0 a", "0 b", "0 c"]);
    }
}

#[test]
fn a_call_that_outlives_its_caller_is_not_taken_for_the_next_call() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let begin_and_hand_over = |co: Co| async move {
            let mut call = co.call(|co: Co| co.frames(2));
            race((&mut call, co.frames(0))).await;
            Some(call)
        };
        let orphan = co.call(begin_and_hand_over).await;
        let next = co.call(|co: Co| co.call(|co: Co| say_after(co, 0.1, "next")));
        join((next, async { drop(orphan) })).await;
    });
    game.step(1);
    assert_said(["1 next"]);
}

#[test]
fn calls_that_have_returned_do_not_count_against_the_native_limit() {
    Game::new().start(|co: Co| async move {
        for _ in 0..100 {
            descend(co, 2, 0).await;
        }
        join((co.call(|_: Co| async { say("a") }), async { say("b") })).await;
    });
    assert_said(["0 a", "0 b"]);
}
