//! Rule 20.

use crate::{
    common::{test, *},
    nesting::descend,
};
use core::{future::poll_fn, task::Poll};

fn bump(co: Co) {
    co.with(|value: &mut Value| value.0 += 1.0).unwrap();
}

#[test]
fn a_loop_of_waits_that_never_suspend_is_spread_over_passes() {
    macro_rules! check {
        ($co:ident => $wait:expr) => {
            let mut game = Game::new();
            game.time().pause();
            let (entity, _) = game.start_owned(|$co: Co| async move {
                loop {
                    _ = $wait.await;
                    bump($co);
                }
            });
            assert_eq!(game.value(entity), 100_000.0);
            game.step(1);
            assert_eq!(game.value(entity), 300_000.0);
            assert_one(logged(), &["100,000 waits", "limits.rs"]);
        };
    }
    check!(co => co.frames(0));
    check!(co => co.call(|_: Co| async {}));
    check!(co => CoroutineHandle::<()>::default());
    check!(co => co.until(|| true));
    check!(co => async {
 let (_, mut closed) = co.signal::<()>();
 closed.next().await });
    check!(co => co.on(Entity::PLACEHOLDER).despawned());
    check!(co => co.on(Entity::PLACEHOLDER).tween(1.0, |_: &mut Value, _| {}));
    check!(co => co.budget(Duration::MAX).check());
}

#[test]
fn a_ticker_with_a_tiny_period_does_not_hang_the_pass() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let mut ticker = co.ticker(1e-12);
        loop {
            ticker.tick().await;
        }
    });
    game.step(1);
    assert_one(logged(), &["100,000 waits", "limits.rs"]);
}

#[test]
fn each_awaiting_its_predecessor_and_starting_a_successor_lets_the_update_return() {
    fn link(predecessor: CoroutineHandle) -> Coroutine {
        Coroutine::new(|co: Co| async move {
            _ = predecessor.await;
            bump(co);
            // The successor is started before this one's handle is known, so it is sent on.
            let own = co.resource(|last: &mut Last| last.0.clone()).unwrap();
            let successor = co.start(link(own));
            co.resource(|last: &mut Last| last.0 = successor).unwrap();
        })
    }
    #[derive(Resource)]
    struct Last(CoroutineHandle);

    let mut game = Game::new();
    game.time().pause();
    let first = game.start(|co: Co| co.end_of_frame());
    let (entity, handle) = game.start_owned(link(first));
    game.insert_resource(Last(handle));
    game.step(1);
    assert_eq!(game.value(entity), 999.0);
    game.step(1);
    assert_eq!(game.value(entity), 2999.0);
    assert_one(logged(), &["1,000 rounds", "limits.rs"]);
}

fn breed(children: u32) -> Coroutine {
    Coroutine::new(move |co: Co| async move {
        bump(co);
        for _ in 0..children {
            co.start(breed(children));
        }
    })
}

#[test]
fn nested_starts_stop_at_64_and_go_on_in_the_next_pass() {
    let mut game = Game::new();
    game.time().pause();
    let (entity, _) = game.start_owned(breed(1));
    assert_eq!(game.value(entity), 64.0);
    game.step(1);
    assert_eq!(game.value(entity), 64.0 + 2.0 * 65.0);
    assert_one(logged(), &["64 nested starts", "limits.rs"]);
}

#[test]
fn bodies_that_each_start_two_do_not_fill_the_levels() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(breed(2));
    assert_eq!(game.value(entity), 64.0);
    assert_one(logged(), &["64 nested starts"]);
}

#[test]
fn clean_ups_that_start_and_stop_each_other_come_to_an_end() {
    fn phoenix() -> Coroutine {
        Coroutine::new(|co: Co| {
            co.on_end(|world| world.start_coroutine(phoenix()).stop());
            pending::<()>()
        })
    }
    let mut game = Game::new();
    game.start(phoenix()).stop();
    game.step(1);
    assert_one(logged(), &["64 nested starts", "limits.rs"]);
    assert!(game.coroutine_traces().is_empty());
}

#[test]
fn a_future_that_wakes_itself_resumes_in_the_next_pass() {
    let yielding = |_: Co| {
        poll_fn(|cx| {
            say("poll");
            cx.waker().wake_by_ref();
            Poll::<()>::Pending
        })
    };
    for body in [Coroutine::new(yielding), Coroutine::new(move |co: Co| co.call(yielding))] {
        let mut game = Game::new();
        game.time().pause();
        game.start(body);
        game.step(2);
        assert_said(["0 poll", "1 poll", "1 poll", "2 poll", "2 poll"]);
    }
}

#[test]
fn a_yield_stack_deeper_than_65_536_fails_its_coroutine() {
    let mut game = Game::new();
    let handle = game.start(|co: Co| async move { _ = descend(co, 65_537, 0).await });
    assert_eq!(handle.status(), CoroutineStatus::Failed);
    assert_one(errors(), &["deeper than 65,536", "nesting.rs", "descend > 65521 more > descend"]);
}

#[test]
fn many_clean_ups_that_each_start_one_coroutine_hit_no_limit() {
    let mut game = Game::new();
    for _ in 0..200 {
        let body = |co: Co| {
            co.on_end(|world| _ = world.start_coroutine(|_: Co| async { say("begun") }));
            pending::<()>()
        };
        game.start(Coroutine::new(body).group("all"));
    }
    game.coroutine_group("all").stop();
    assert_said(["0 begun"; 200]);
}

#[native_test]
fn all_the_nesting_that_the_limits_allow_fits_a_1_mb_stack() {
    fn link(left: u32) -> Coroutine {
        Coroutine::new(move |co: Co| {
            co.call(async move |co: Co| match left {
                0 => _ = descend(co, 100, 0).await,
                _ => drop(co.on_drop(move |world| _ = world.start_coroutine(link(left - 1)))),
            })
        })
    }
    let scene = || {
        let mut game = Game::new();
        let mut child = game.start(|co: Co| {
            co.on_end(|world| _ = world.start_coroutine(link(63)));
            co.frames(9)
        });
        for _ in 0..100 {
            let guard = child.stop_on_drop();
            child = game.start(async move |co: Co| drop((co.frames(9).await, guard)));
        }
        child.stop();
        game.step(3);
        assert_eq!((game.coroutine_traces().len(), errors()), (0, Vec::new()));
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(scene).unwrap().join().unwrap();
}

#[test]
fn a_start_begins_at_once_again_after_clean_ups_that_started_each_other_without_end() {
    fn phoenix(world: &mut World) {
        let body = |co: Co| {
            say("risen");
            co.on_end(phoenix);
            co.frames(9)
        };
        let mut entity = world.spawn_empty();
        entity.start_coroutine(body).stop();
    }
    let mut game = Game::new();
    phoenix(&mut game);
    game.step(1);
    assert_one(logged(), &["nested starts"]);
    assert!((64..=66).contains(&said().len()));
    game.start(async |_: Co| say("at once"));
    assert_said(["1 at once"]);
}

#[test]
fn starts_that_nest_too_deep_hold_up_no_later_start_in_their_pass() {
    fn chain(co: Co) -> core::future::Ready<()> {
        co.start(chain);
        core::future::ready(())
    }
    let mut game = Game::new();
    game.start(async |co: Co| {
        co.next_frame().await;
        co.start(chain);
        co.start(async |_: Co| say("started"));
        say("starter");
    });
    game.step(1);
    assert_one(logged(), &["nested starts"]);
    assert_said(["1 started", "1 starter"]);
}

#[test]
fn a_wait_that_the_limit_puts_off_still_lasts_its_time() {
    let mut game = Game::new();
    game.start(async |co: Co| {
        for _ in 0..100_000 {
            co.frames(0).await;
        }
        say_after(co, 0.3, "up").await;
    });
    game.step(5);
    assert_one(logged(), &["100,000"]);
    assert_said(["4 up"]);
}
