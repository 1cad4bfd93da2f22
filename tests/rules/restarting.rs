//! What has been stopped cleans up before whatever comes next on its entity.

use crate::common::{test, *};
use bevy_ecs::entity_disabling::Disabled;

/// Triples the value for half a second.
async fn boost(co: Co) -> Result {
    let _normal = co.me().restore_on_drop::<Value>()?;
    co.with(|value: &mut Value| value.0 *= 3.0)?;
    co.seconds(0.5).await;
    Ok(())
}

fn boosted() -> (Game, Entity, CoroutineHandle) {
    let mut game = Game::new();
    let mut entity = game.spawn(Value(2.0));
    let (handle, entity) = (entity.start_coroutine(Coroutine::new(boost).group("g")), entity.id());
    game.step(1);
    (game, entity, handle)
}

#[test]
fn no_way_to_stop_and_start_again_stacks_an_effect() {
    let stops: [fn(&mut Game, Entity, CoroutineHandle); 6] = [
        |_, _, handle| handle.stop(),
        |_, _, handle| drop(handle.stop_on_drop()),
        |game, entity, _| game.coroutines(entity).stop_named("boost"),
        |game, entity, _| game.coroutines(entity).stop_all(),
        |game, entity, _| *game.coroutines(entity) = Coroutines::default(),
        |game, _, _| game.coroutine_group("g").stop(),
    ];
    let starts: [fn(&mut Game, Entity); 4] = [
        |game, entity| _ = game.entity_mut(entity).start_coroutine(boost),
        |game, entity| _ = game.coroutines(entity).start(boost),
        |game, entity| _ = game.entity_mut(entity).insert(Coroutines::new(boost)),
        |game, entity| _ = game.start(async move |co: Co| _ = co.on(entity).start(boost)),
    ];
    for (stop, start) in stops.into_iter().flat_map(|stop| starts.map(|start| (stop, start))) {
        let (mut game, entity, handle) = boosted();
        stop(&mut game, entity, handle);
        start(&mut game, entity);
        game.step(1);
        let during = game.value(entity);
        game.step(6);
        assert_eq!((during, game.value(entity)), (6.0, 2.0));
    }
    assert_said([]);
}

#[test]
fn a_body_that_stops_a_child_and_starts_another_sees_the_clean_up_between() {
    let mut game = Game::new();
    game.start_owned(async |co: Co| {
        co.start(sleeper("old")).stop();
        co.start(async |_: Co| say("new"));
    });
    assert_said(["0 old", "0 new"]);
}

#[test]
fn a_stop_cleans_up_as_its_entity_is_disabled_or_enabled() {
    let (mut game, entity, handle) = boosted();
    handle.stop();
    game.entity_mut(entity).insert(Disabled);
    assert_eq!(game.value(entity), 2.0);

    let (mut game, entity, handle) = boosted();
    game.entity_mut(entity).insert(Disabled);
    handle.stop();
    game.entity_mut(entity).remove::<Disabled>().insert(Value(9.0));
    game.step(2);
    assert_eq!(game.value(entity), 9.0);
}

#[test]
fn overlapping_guards_end_on_the_first_value_in_any_order() {
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let (mut game, entity, first) = boosted();
        let [second, third] = [(); 2].map(|()| game.entity_mut(entity).start_coroutine(boost));
        assert_eq!(game.value(entity), 54.0);
        for index in order {
            [&first, &second, &third][index].stop();
            game.step(1);
        }
        assert_eq!(game.value(entity), 2.0, "{order:?}");
    }
}

#[test]
fn a_start_after_an_assignment_begins_when_it_applies() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(sleeper("old"));
    *game.coroutines(entity) = Coroutines::default();
    game.entity_mut(entity).start_coroutine(async |_: Co| say("new"));
    assert_said(["0 old", "0 new"]);
}

#[test]
fn a_component_that_a_clean_up_inserts_begins_at_that_flush() {
    let mut game = Game::new();
    game.spawn(Coroutines::new(|co: Co| {
        co.on_end(move |world| {
            world.entity_mut(co.entity()).insert(Coroutines::new(async |_: Co| say("heir")));
            say("inserted");
        });
        co.frames(2)
    }));
    game.step(3);
    assert_said(["2 heir", "2 inserted"]);
}

#[test]
fn traces_show_a_request_at_once() {
    let mut game = Game::new();
    let entity = game.spawn(Coroutines::new(|co: Co| co.frames(9))).id();
    game.coroutines(entity).pause();
    assert_eq!(game.coroutine_traces()[0].status, CoroutineStatus::Paused);
    game.coroutines(entity).stop_all();
    assert!(game.coroutine_traces().iter().all(|trace| trace.status == CoroutineStatus::Stopped));
}

#[test]
fn a_refused_start_with_no_owner_leaves_no_entity() {
    let mut game = Game::new();
    let start = |game: &mut Game| {
        game.start(after(1.0, "").unless_running());
        game.query::<&Coroutines>().iter(game).count()
    };
    assert_eq!([start(&mut game), start(&mut game)], [1, 1]);
}
