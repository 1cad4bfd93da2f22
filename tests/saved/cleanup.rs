//! Clean-ups are saved, and a load runs none.

use crate::harness::{test, *};

#[saved]
async fn inner(co: SavedCo, label: String) {
    co.on_end(move |_| say(format!("end of {label}")));
    let _guard = co.on_drop(|_| say("inner guard"));
    co.frames(2).await;
}

#[saved]
async fn outer(co: SavedCo) {
    let mut number = 1;
    let _first = co.on_drop(move |_| say(format!("first {number}")));
    number += 1;
    co.call(inner(format!("call {number}"))).await;
    let _last = co.on_drop(move |_| say(format!("last {number}")));
    co.call(inner("call 3".into())).await;
}

#[test]
fn they_run_once_and_newest_first_however_the_coroutine_ends() {
    assert_says(
        outer,
        5,
        ["2 inner guard", "4 inner guard", "4 last 2", "4 first 1", "4 end of call 3", "4 end of call 2"],
    );
    let ends: [fn(&mut Game, Entity); 2] = [
        |game, entity| _ = game.despawn(entity),
        |game, entity| _ = game.entity_mut(entity).remove::<SavedCoroutines>(),
    ];
    for end in ends {
        let expected =
            ["2 inner guard", "3 inner guard", "3 end of call 3", "3 last 2", "3 end of call 2", "3 first 1"];
        assert_plays::<outer, _>(
            5,
            |game| owner(outer(), game),
            |game, entity, frame| {
                if frame == 4 {
                    end(game, entity)
                }
            },
            expected,
        );
    }
}

#[test]
fn a_stop_that_is_saved_before_it_is_carried_out_still_cleans_up() {
    let stop = |game: &mut Game, entity: Entity, frame: u32| {
        if frame == 2 {
            saved(game, entity).stop_named("outer");
            assert!(saved(game, entity).is_empty());
        }
    };
    assert_plays::<outer, _>(
        3,
        |game| owner(outer(), game),
        stop,
        ["2 inner guard", "2 end of call 2", "2 first 1"],
    );
}

#[test]
fn a_despawn_right_after_a_load_runs_the_loaded_ones() {
    let mut game = game_with::<outer>();
    let entity = owner(outer(), &mut game);
    let early = to_ron(&game, entity);
    game.step(3);
    said();
    *saved(&mut game, entity) = from_ron(&early);
    game.despawn(entity);
    game.step(1);
    assert_said(["3 inner guard", "3 end of call 2", "3 first 1"]);
}

#[test]
fn a_guard_runs_where_its_scope_is_left_or_it_is_dropped() {
    #[saved]
    async fn body(co: SavedCo) {
        for round in 0..3 {
            let guard = co.on_drop(move |_| say(format!("guard {round}")));
            co.next_frame().await;
            match round {
                0 => continue,
                1 => drop(guard),
                _ => break,
            }
            say("dropped");
        }
        let prop = co.spawn(());
        {
            let _prop = co.despawn_on_drop(prop);
            co.next_frame().await;
        }
        say(co.world(|world| world.get_entity(prop).is_ok()));
        race((co.call(inner("the loser".into())), co.next_frame())).await;
        say("raced");
    }
    let expected = [
        "1 guard 0",
        "2 guard 1",
        "2 dropped",
        "3 guard 2",
        "4 false",
        "5 inner guard",
        "5 raced",
        "5 end of the loser",
    ];
    assert_says(body, 6, expected);
}
