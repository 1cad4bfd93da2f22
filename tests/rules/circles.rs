//! Holds whose makers would pause one another.

use crate::common::{test, *};

fn hit_stop(seconds: f64, what: &'static str) -> Coroutine {
    let body = async move |co: Co| {
        let _frozen = co.group("actors").hold();
        say_after(co, seconds, what).await;
    };
    Coroutine::new(body).group("actors")
}

fn stun(target: Entity, seconds: f64, what: &'static str) -> Coroutine {
    Coroutine::new(async move |co: Co| {
        let _still = co.on(target).hold();
        say_after(co, seconds, what).await;
    })
}

#[test]
fn hit_stops_in_their_own_group_each_run_out() {
    let mut game = Game::new();
    game.start(after(0.1, "actor").group("actors"));
    for (seconds, what) in [(0.2, "a"), (0.4, "b"), (0.3, "c")] {
        game.start(hit_stop(seconds, what));
    }
    game.step(6);
    assert_said(["2 a", "3 c", "4 b", "5 actor"]);
}

#[test]
fn a_ring_of_stuns_runs_until_it_is_broken() {
    let mut game = Game::new();
    let ring = [(); 3].map(|()| game.spawn_empty().id());
    for (index, (seconds, what)) in [(0.2, "a"), (0.5, "b"), (0.4, "c")].into_iter().enumerate() {
        game.entity_mut(ring[index]).start_coroutine(stun(ring[(index + 1) % 3], seconds, what));
    }
    game.step(9);
    // From frame 2 on, `b` is free and holds `c` as any stun does.
    assert_said(["2 a", "5 b", "7 c"]);
}

#[test]
fn a_menu_outside_the_circle_still_pauses_it() {
    let mut game = Game::new();
    game.start(hit_stop(0.2, "a"));
    game.start(hit_stop(0.3, "b"));
    let menu = async |co: Co| {
        let _paused = co.gameplay().hold();
        co.frames(4).await;
    };
    game.start(Coroutine::new(menu).clock(Clock::Real));
    game.step(9);
    assert_said(["6 a", "7 b"]);
}

#[test]
fn a_makers_branch_is_spared_with_it() {
    let mut game = Game::new();
    let waits_for_branch = async |co: Co| {
        let _frozen = co.group("actors").hold();
        _ = co.branch(after(0.2, "branch")).await;
    };
    game.start(Coroutine::new(waits_for_branch).group("actors"));
    game.start(hit_stop(0.3, "other"));
    game.step(4);
    assert_said(["2 branch", "3 other"]);
}

#[test]
fn scales_of_zero_do_not_freeze_each_other() {
    let mut game = Game::new();
    for (seconds, what) in [(0.2, "a"), (0.3, "b")] {
        game.start(async move |co: Co| {
            let _still = co.gameplay().scale_time(0.0);
            say_after(co, seconds, what).await;
        });
    }
    game.step(4);
    assert_said(["2 a", "3 b"]);
}

#[test]
fn holds_through_handles_form_circles_too() {
    #[derive(Resource)]
    struct First(CoroutineHandle);
    let mut game = Game::new();
    let first = game.start(async |co: Co| {
        co.next_frame().await;
        let second = co.start(async |co: Co| {
            let _held = co.world(|world| world.resource::<First>().0.clone()).hold();
            say_after(co, 0.2, "second").await;
        });
        let _held = second.hold();
        say_after(co, 0.1, "first").await;
    });
    game.insert_resource(First(first));
    game.step(5);
    assert_said(["2 first", "3 second"]);
}

#[test]
fn a_circle_follows_an_entity_that_moves_under_a_hold() {
    let mut game = Game::new();
    let [cage, a, b] = [(); 3].map(|()| game.spawn_empty().id());
    game.entity_mut(a).start_coroutine(async move |co: Co| {
        let _still = co.on(cage).hold().with_descendants();
        say_after(co, 0.2, "a").await;
    });
    game.entity_mut(b).start_coroutine(stun(a, 0.9, "b"));
    game.step(2);
    game.entity_mut(b).insert(ChildOf(cage));
    game.step(8);
    assert_said(["4 a", "9 b"]);
}
