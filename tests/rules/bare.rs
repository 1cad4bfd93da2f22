//! A coroutine that is alone on its entity and has no handle behaves like any other.

use crate::common::{test, *};
use bevy_ecs::entity_disabling::Disabled;
use core::mem;

async fn chatter(co: Co) {
    let me = co.entity();
    co.on_end(move |world| say(format!("clean-up {:?}", world.get::<Coroutines>(me).map(Coroutines::len))));
    for _ in 0..2 {
        co.seconds(0.2).await;
        say("resume");
    }
}

/// Acts on `chatter` after one frame, with and without a handle, and checks that nothing differs.
#[track_caller]
fn assert_both_ways<const N: usize>(act: fn(&mut Game, Entity), expected: [&str; N]) {
    for has_handle in [true, false] {
        let mut game = Game::new();
        let mut entity = game.spawn_empty();
        match has_handle {
            true => _ = entity.start_coroutine(chatter),
            false => _ = entity.insert(Coroutines::new(chatter)),
        }
        let entity = entity.id();
        game.step(1);
        act(&mut game, entity);
        game.step(7);
        assert_eq!(game.coroutine_traces().len(), 0);
        assert_said(expected);
    }
}

#[test]
fn it_is_counted_named_and_traced_until_it_ends() {
    let look = |game: &mut Game, entity: Entity| {
        let all = game.coroutine_traces().to_string();
        let coroutines = game.coroutines(entity);
        assert_eq!(coroutines.traces().to_string(), all);
        assert!(all.contains("chatter") && all.contains("bare.rs"), "{all}");
        say(format!("{} {:?}", coroutines.len(), *coroutines));
    };
    assert_both_ways(look, [r#"1 1 Coroutines(["chatter"])"#, "2 resume", "4 resume", "4 clean-up Some(0)"]);
}

#[test]
fn it_stops_on_request() {
    let stopped = ["2 clean-up Some(0)"];
    assert_both_ways(|game, entity| game.coroutines(entity).stop_all(), stopped);
    assert_both_ways(|game, entity| game.coroutines(entity).stop_named("chatter"), stopped);
    assert_both_ways(|game, entity| *game.coroutines(entity) = Coroutines::default(), stopped);
    assert_both_ways(|game, entity| _ = game.despawn(entity), ["1 clean-up None"]);
    let spared = ["2 resume", "4 resume", "4 clean-up Some(0)"];
    assert_both_ways(|game, entity| game.coroutines(entity).stop_named("another"), spared);
}

#[test]
fn it_pauses_and_changes_speed() {
    let late = ["4 resume", "6 resume", "6 clean-up Some(0)"];
    let pause = |game: &mut Game, entity: Entity| {
        game.coroutines(entity).pause();
        game.step(2);
        game.coroutines(entity).resume();
    };
    let disable = |game: &mut Game, entity: Entity| {
        game.entity_mut(entity).insert(Disabled);
        game.step(2);
        game.entity_mut(entity).remove::<Disabled>();
    };
    assert_both_ways(pause, late);
    assert_both_ways(disable, late);
    let slow = ["3 resume", "7 resume", "7 clean-up Some(0)"];
    assert_both_ways(|game, entity| game.coroutines(entity).set_speed(0.5), slow);
}

#[test]
fn it_is_joined_or_replaced_by_a_later_one() {
    assert_both_ways(
        |game, entity| _ = game.entity_mut(entity).start_coroutine(after(0.5, "second")),
        ["2 resume", "4 resume", "4 clean-up Some(1)", "6 second"],
    );
    assert_both_ways(
        |game, entity| _ = game.entity_mut(entity).start_coroutine(Coroutine::new(chatter).replace()),
        ["1 clean-up Some(1)", "3 resume", "5 resume", "5 clean-up Some(0)"],
    );
}

#[test]
fn its_entity_is_free_for_more_once_it_has_ended() {
    let reuse = |game: &mut Game, entity: Entity| {
        game.step(3);
        let mut coroutines = game.coroutines(entity);
        coroutines.start(after(0.1, "second"));
        assert_eq!(coroutines.len(), 1);
    };
    assert_both_ways(reuse, ["2 resume", "4 resume", "4 clean-up Some(0)", "6 second"]);
    let despawn = |game: &mut Game, entity: Entity| {
        game.step(3);
        game.spawn(Coroutines::new(after(0.2, "successor")));
        game.despawn(entity);
    };
    assert_both_ways(despawn, ["2 resume", "4 resume", "4 clean-up Some(0)", "6 successor"]);
}

#[test]
fn a_component_that_was_taken_out_does_not_mistake_another_coroutine_for_its_own() {
    let outlive = |game: &mut Game, entity: Entity| {
        let taken = mem::take(&mut *game.coroutines(entity));
        game.step(3);
        game.spawn(Coroutines::new(after(0.2, "successor")));
        assert_eq!((taken.len(), taken.traces().len()), (0, 0));
    };
    assert_both_ways(outlive, ["2 resume", "4 resume", "4 clean-up Some(0)", "6 successor"]);
}

#[test]
fn it_ends_with_its_world() {
    let mut game = Game::new();
    let entity = game.spawn(Coroutines::new(chatter)).id();
    let taken = mem::take(&mut *game.coroutines(entity));
    assert_eq!(taken.len(), 1);
    drop(game);
    assert_eq!(taken.len(), 0);
}
