//! Pauses, speeds, skips and order are the runtime's own.

use crate::harness::{test, *};
use bevy_ecs::entity_disabling::Disabled;

#[saved]
async fn nap(co: SavedCo, seconds: f64, what: &'static str) {
    co.seconds(seconds).await;
    say(what);
}

#[test]
fn a_pause_and_a_speed_are_saved() {
    let play = |game: &mut Game, entity: Entity, frame: u32| match frame {
        2 => saved(game, entity).pause(),
        5 => saved(game, entity).resume(),
        6 => saved(game, entity).set_speed(0.5),
        _ => {}
    };
    assert_plays::<nap, _>(12, |game| owner(nap(0.5, "up"), game), play, ["11 up"]);
}

#[test]
fn groups_guards_and_the_entitys_own_controls_reach_them() {
    let start = |game: &mut Game| owner(SavedCoroutine::new(nap(1.0, "up")).group("sleepers"), game);
    let play = |game: &mut Game, entity: Entity, frame: u32| match frame {
        1 => game.coroutine_group("sleepers").pause(),
        3 => game.coroutine_group("sleepers").resume(),
        4 => {
            _ = game.start(async move |co: Co| {
                let _stun = co.on(entity).hold();
                co.frames(2).await;
            })
        }
        6 => game.coroutines(entity).set_speed(3.0),
        _ => {}
    };
    assert_plays::<nap, _>(9, start, play, ["8 up"]);
}

#[test]
fn one_that_is_loaded_on_a_disabled_entity_keeps_its_time() {
    let mut game = game_with::<nap>();
    let first = owner(nap(0.3, "up"), &mut game);
    game.step(1);
    let copy = saved(&mut game, first).clone();
    game.despawn(first);
    let second = game.spawn((Disabled, copy)).id();
    game.step(5);
    game.entity_mut(second).remove::<Disabled>();
    game.step(3);
    assert_said(["8 up"]);
}

#[test]
fn a_skip_that_is_saved_before_it_runs_keeps_the_order_of_effects() {
    let start =
        |game: &mut Game| game.spawn(SavedCoroutines::new(nap(9.0, "late")).with(nap(5.0, "early"))).id();
    let skip = |game: &mut Game, entity: Entity, frame: u32| {
        if frame == 2 {
            saved(game, entity).skip()
        }
    };
    assert_plays::<nap, _>(2, start, skip, ["2 early", "2 late"]);
}

#[test]
fn they_resume_in_the_order_of_their_starts_and_not_of_their_entities() {
    let start = |game: &mut Game| {
        let entities = [(); 3].map(|()| game.spawn(SavedCoroutines::default()).id());
        for (index, what) in [(1, "first"), (0, "second"), (2, "third"), (1, "fourth")] {
            saved(game, entities[index]).start(nap(0.2, what));
        }
        entities[0]
    };
    assert_plays::<nap, _>(3, start, |_, _, _| {}, ["3 first", "3 second", "3 third", "3 fourth"]);
}

#[test]
fn one_starts_another_with_its_clock_and_can_replace_it() {
    #[saved]
    async fn body(co: SavedCo) {
        co.start(nap(0.3, "replaced"));
        co.next_frame().await;
        co.start(SavedCoroutine::new(nap(0.3, "real")).replace());
    }
    let start = |game: &mut Game| {
        game.0.register_saved::<nap>();
        game.time().pause();
        owner(SavedCoroutine::new(body()).clock(Clock::Real), game)
    };
    assert_plays::<body, _>(5, start, |_, _, _| {}, ["4 real"]);
}
