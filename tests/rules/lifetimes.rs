//! Coroutines that come and go with a component, a pool or their namesakes.

use crate::common::{test, *};
use bevy_ecs::entity_disabling::Disabled;

#[derive(Component, Clone, Default)]
struct Burning;

#[derive(Component)]
#[require(Burning)]
struct Torch;

async fn burn(co: Co) {
    say("lit");
    co.on_end(|_| say("out"));
    pending().await
}

#[test]
fn a_behaviour_starts_however_its_component_comes() {
    let mut game = Game::new();
    let earlier = game.spawn(Burning).id();
    game.0.add_coroutine::<Burning>(burn);
    game.step(1);
    game.spawn(Torch);
    game.step(1);
    game.entity_mut(earlier).clone_and_spawn();
    game.step(1);
    game.spawn_batch([Burning]);
    game.step(1);
    assert_said(["0 lit", "1 lit", "2 lit", "3 lit"]);
}

#[test]
fn it_stops_when_its_component_goes_and_leaves_the_entitys_others() {
    let mut game = Game::new();
    game.0.add_coroutine::<Burning>(burn).add_coroutine_with::<Burning>(|| sleeper("smoke"));
    game.0.add_coroutine_with::<Value>(|| sleeper("value"));
    let entity = game.spawn((Burning, Value(0.0), Coroutines::new(sleeper("own")))).id();
    game.entity_mut(entity).insert(Burning);
    assert_said(["0 lit"]);
    game.entity_mut(entity).remove::<Burning>().insert(Burning);
    assert_said(["0 out", "0 smoke", "0 lit"]);
    assert_eq!(game.coroutines(entity).len(), 4);
    game.despawn(entity);
    assert_eq!(said().len(), 4);
}

#[test]
fn a_behaviour_can_remove_its_own_component() {
    let mut game = Game::new();
    game.0.add_coroutine::<Burning>(async |co: Co| co.remove::<Burning>()).add_coroutine::<Burning>(burn);
    game.spawn(Burning);
    game.step(1);
    assert_eq!(game.coroutine_traces().len(), 0);
    assert_said([]);
}

#[test]
fn disabling_stops_those_that_ask_for_it_and_pauses_the_rest() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(sleeper("effect").stop_on_disable());
    let lasting = game.entity_mut(entity).start_coroutine(sleeper("lasting"));
    game.entity_mut(entity).insert(Disabled);
    assert_eq!(lasting.status(), CoroutineStatus::Paused);
    assert_said(["0 effect"]);
}

#[test]
fn gone_ends_on_a_despawn_or_on_the_briefest_disabling() {
    let mut game = Game::new();
    let targets = [(); 3].map(|()| game.spawn_empty().id());
    game.entity_mut(targets[0]).insert(Disabled);
    for (index, target) in targets.into_iter().enumerate() {
        game.start(async move |co: Co| say((co.on(target).gone().await, index).1));
    }
    game.entity_mut(targets[1]).insert(Disabled).remove::<Disabled>();
    game.entity_mut(targets[2]).clear();
    game.step(2);
    game.despawn(targets[2]);
    game.step(1);
    assert_said(["0 0", "1 1", "3 2"]);
}

#[test]
fn stop_coroutines_cleans_up_when_the_command_applies() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(sleeper("clean-up"));
    let mut commands = game.commands();
    commands.entity(entity).stop_coroutines().queue(|_: EntityWorldMut| say("next command"));
    game.flush();
    assert_said(["0 clean-up", "0 next command"]);
}

#[test]
fn queued_namesakes_run_in_turn_with_no_frame_between() {
    let mut game = Game::new();
    let lines = ["a", "b", "c", "d"].map(|line| game.start(after(0.2, line).name("bark").queue()));
    lines[1].stop();
    game.step(3);
    lines[2].stop();
    game.step(4);
    assert_said(["2 a", "6 d"]);
}

#[test]
fn unless_running_does_not_start_beside_a_namesake() {
    let mut game = Game::new();
    let mut statuses = Vec::new();
    for _ in 0..3 {
        statuses.push(game.start(after(0.2, "dash").unless_running()).status().is_over());
        game.step(1);
    }
    assert_eq!(statuses, [false, true, false]);
    assert_said(["2 dash"]);
}

#[test]
fn a_start_on_a_disabled_entity_waits_even_with_stop_on_disable() {
    let mut game = Game::new();
    let component = |what| Coroutines::new(after(0.1, what).stop_on_disable());
    let together = game.spawn((Disabled, component("together"))).id();
    let later = game.spawn(Disabled).insert(component("later")).id();
    game.step(3);
    for entity in [together, later] {
        game.entity_mut(entity).remove::<Disabled>();
    }
    game.step(2);
    assert_said(["5 together", "5 later"]);
}

#[test]
fn a_behaviour_that_renews_its_component_is_not_its_own_namesake() {
    async fn flicker(co: Co) -> Result {
        say("lit");
        co.seconds(0.2).await;
        co.remove::<Burning>()?;
        co.insert(Burning)
    }
    let mut game =
        Game::with(|app| _ = app.add_coroutine_with::<Burning>(|| Coroutine::new(flicker).unless_running()));
    game.spawn(Burning);
    game.step(5);
    assert_said(["0 lit", "2 lit", "4 lit"]);
}

#[test]
fn one_that_stops_by_disabling_its_own_entity_runs_no_later_branch() {
    let mut game = Game::new();
    let other = game.spawn_empty().id();
    let body = async move |co: Co| {
        co.insert(Disabled)?;
        co.on(other).branch(async |_: Co| say("branch"));
        co.next_frame().await;
        Ok(())
    };
    let (_, handle) = game.start_owned(Coroutine::new(body).stop_on_disable());
    assert_eq!(handle.status(), CoroutineStatus::Stopped);
    assert_said([]);
}
