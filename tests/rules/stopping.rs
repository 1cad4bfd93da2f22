//! Rule 15.

use crate::common::{test, *};

async fn chatter(co: Co) {
    co.on_end(|_| say("clean-up"));
    loop {
        co.next_frame().await;
        say("resume");
    }
}

#[test]
fn losing_the_component_drops_its_coroutines_at_the_flush() {
    let ways: [fn(EntityWorldMut); 5] = [
        |entity| entity.despawn(),
        |mut entity| _ = entity.remove::<Coroutines>(),
        |mut entity| _ = entity.take::<Coroutines>(),
        |mut entity| _ = entity.insert(Coroutines::default()),
        |mut entity| _ = entity.clear(),
    ];
    for way in ways {
        let mut game = Game::new();
        let (entity, handle) = game.start_owned(chatter);
        game.step(1);
        way(game.entity_mut(entity));
        assert_eq!(handle.status(), CoroutineStatus::Stopped);
        game.step(2);
        assert_said(["1 resume", "1 clean-up"]);
    }
}

#[test]
fn assigning_over_the_component_stops_the_old_and_starts_the_new() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(chatter);
    *game.coroutines(entity) = Coroutines::new(after(0.1, "new"));
    game.step(3);
    assert_said(["1 clean-up", "2 new"]);
}

#[test]
fn every_kind_of_stop_is_final_by_the_next_pass() {
    let ways: [fn(&mut Game, Entity, &CoroutineHandle); 4] = [
        |_, _, handle| handle.stop(),
        |game, entity, _| game.coroutines(entity).stop_named("talk"),
        |game, entity, _| game.coroutines(entity).stop_all(),
        |game, _, _| game.commands().coroutine_group("g").stop(),
    ];
    for way in ways {
        let mut game = Game::new();
        let (entity, handle) = game.start_owned(Coroutine::new(chatter).name("talk").group("g"));
        game.start(after(0.2, "bystander").name("talk"));
        way(&mut game, entity, &handle);
        game.step(2);
        assert_eq!(handle.status(), CoroutineStatus::Stopped);
        assert_said(["1 clean-up", "2 bystander"]);
    }
}

#[test]
fn stop_all_spares_what_is_started_after_it() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(chatter);
    let mut coroutines = game.coroutines(entity);
    coroutines.start(after(0.0, "never begun"));
    coroutines.stop_all();
    coroutines.start(after(0.0, "later"));
    assert_eq!(coroutines.len(), 1);
    game.step(2);
    assert_said(["1 clean-up", "2 later"]);
}

#[test]
fn one_that_is_due_later_in_the_pass_does_not_resume_once_stopped() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let victim = co.start(chatter);
        co.frames(2).await;
        victim.stop();
        co.frames(9).await;
    });
    game.step(3);
    assert_said(["1 resume", "2 clean-up"]);
}

#[test]
fn one_that_ends_itself_runs_on_to_its_next_suspension() {
    let ways: [fn(Co) -> Result; 2] = [|co| co.me().despawn(), |co| co.with(Coroutines::stop_all)];
    for way in ways {
        let mut game = Game::new();
        let (entity, handle) = game.start_owned(move |co: Co| async move {
            co.next_frame().await;
            way(co)?;
            co.call(|_: Co| async { say("still here") }).await;
            co.next_frame().await;
            say("resumed");
            Ok(())
        });
        game.entity_mut(entity).start_coroutine(after(0.1, "sibling"));
        game.start(after(0.2, "other"));
        game.step(3);
        assert_eq!(handle.status(), CoroutineStatus::Stopped);
        assert_said(["1 still here", "2 other"]);
    }
}

#[test]
fn a_body_that_despawns_its_entity_and_returns_keeps_its_value() {
    let (_, handle) = Game::new().start_owned(|co: Co| async move { co.me().despawn().map(|()| 5) });
    assert_eq!(handle.take(), Some(5));
}

#[test]
fn a_stop_stands_even_if_the_body_then_returns() {
    let (_, handle) = Game::new().start_owned(|co: Co| async move { co.with(Coroutines::stop_all) });
    assert_eq!((handle.status(), handle.take()), (CoroutineStatus::Stopped, None));
}

#[test]
fn despawn_never_returns_even_through_a_borrowed_co() {
    let mut game = Game::new();
    let other = game.spawn_empty().id();
    let (own, first) = game.start_owned(|co: Co| co.despawn());
    let (kept, second) = game.start_owned(move |co: Co| co.on(other).co().despawn());
    assert_eq!([first.status(), second.status()], [CoroutineStatus::Stopped; 2]);
    assert_eq!([own, other, kept].map(|entity| game.get_entity(entity).is_ok()), [false, false, true]);
}

#[test]
fn the_component_is_neither_cloned_nor_moved() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(chatter);
    let clone = game.entity_mut(entity).clone_and_spawn();
    assert!(game.get::<Coroutines>(clone).is_none());
    game.entity_mut(entity).move_components::<Coroutines>(clone);
    assert!(game.get::<Coroutines>(clone).is_none());
    said();

    let (entity, handle) = game.start_owned(sleeper("taken"));
    let taken = core::mem::take(&mut *game.coroutines(entity));
    game.entity_mut(clone).insert(taken);
    assert_eq!(handle.status(), CoroutineStatus::Stopped);
    assert_said(["0 taken"]);
}

#[test]
fn a_suspended_call_does_not_run_again_in_the_resume_that_despawns_it() {
    let mut game = Game::new();
    game.start_owned(|co: Co| async move {
        let sibling = co.start(sleeper("sibling"));
        // The loser is woken too, and the next call is given its place on the stack.
        race((co.next_frame(), co.call(|co: Co| co.next_frame()))).await;
        let waiter = co.call(|_: Co| async { say(sibling.await.is_ok()) });
        join((waiter, async { co.me().despawn() })).await.1
    });
    game.step(2);
    assert_said(["1 sibling"]);
}
