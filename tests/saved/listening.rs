//! Events, changes, states, and entities that go.

use crate::harness::{test, *};
use bevy_ecs::entity_disabling::Disabled;

#[test]
fn events_that_have_been_received_and_not_read_are_saved() {
    #[saved]
    async fn talk(co: SavedCo) -> Result {
        let mut choices = co.events::<Choice>();
        say(co.event::<Choice>().await.0);
        co.frames(2).await;
        say(choices.next_where(|choice| choice.0 > 1).await?.0);
        co.me().event::<Died>().await?;
        say("dies");
        Ok(())
    }
    let trigger = |game: &mut Game, entity: Entity, frame: u32| match frame {
        1 | 2 => game.trigger(Choice(frame)),
        5 => game.trigger(Died { entity }),
        _ => {}
    };
    assert_plays::<talk, _>(6, |game| owner(talk(), game), trigger, ["1 1", "3 2", "5 dies"]);
}

#[test]
fn a_brief_disabling_and_a_despawn_end_their_waits() {
    #[saved]
    async fn watch(co: SavedCo, prey: Entity) {
        co.on(prey).gone().await;
        say("gone");
        co.on(prey).despawned().await;
        say("despawned");
        pending::<()>().await;
    }
    let set_up = |game: &mut Game| {
        let prey = game.spawn(()).id();
        owner(watch(prey), game);
        prey
    };
    let act = |game: &mut Game, prey: Entity, frame: u32| match frame {
        2 => _ = game.entity_mut(prey).insert(Disabled).remove::<Disabled>(),
        4 => _ = game.despawn(prey),
        _ => {}
    };
    assert_plays::<watch, _>(6, set_up, act, ["2 gone", "4 despawned"]);
}

#[test]
fn a_change_after_a_load_is_seen() {
    #[saved]
    async fn watch(co: SavedCo) -> Result {
        co.me().changed::<Value>().await?;
        say("changed");
        Ok(())
    }
    let mut game = game_with::<watch>();
    let entity = owner(watch(), &mut game);
    game.step(1);
    reload(&mut game, through_ron);
    game.step(1);
    game.entity_mut(entity).insert(Value(1.0));
    game.step(1);
    assert_said(["3 changed"]);
}

#[test]
fn what_comes_right_after_a_load_in_a_new_app_is_received() {
    #[saved]
    async fn quest(co: SavedCo) {
        let (hit, choice) = join((co.message::<Hit>(), co.event::<Choice>())).await;
        say(format!("{hit:?} {choice:?}"));
    }
    let mut game = game_with::<quest>();
    let giver = owner(quest(), &mut game);
    let save = through_ron(&saved(&mut game, giver));
    let mut game = game_with::<quest>();
    game.write_message(Hit(1));
    game.trigger(Choice(1));
    game.step(3);
    game.spawn(save);
    game.write_message(Hit(2));
    game.trigger(Choice(2));
    game.step(1);
    assert_said(["4 Hit(2) Choice(2)"]);
}

#[test]
fn clones_of_a_subscription_still_share_its_messages_after_a_load() {
    #[saved]
    async fn first(_co: SavedCo, mut hits: bevy_yield::SavedSubscription<Hit>) -> Result {
        say(hits.next().await?.0);
        Ok(())
    }
    #[saved]
    async fn both(co: SavedCo) -> Result {
        let mut hits = co.messages::<Hit>();
        first(hits.clone()).await?;
        say(hits.next().await?.0);
        Ok(())
    }
    let write = |game: &mut Game, _, frame| _ = game.write_message(Hit(frame));
    assert_plays::<both, _>(3, |game| owner(both(), game), write, ["1 1", "2 2"]);
}

#[cfg(feature = "state")]
#[test]
fn states_are_awaited_and_followed_after_a_load_in_a_new_app() {
    use bevy_state::{app::StatesPlugin, prelude::*};

    #[derive(States, Reflect, Clone, Debug, Default, PartialEq, Eq, Hash)]
    enum Screen {
        #[default]
        Menu,
        Town,
    }
    #[saved]
    async fn arrives(co: SavedCo) {
        co.state(Screen::Town).await;
        say("arrives");
    }
    let new_game = || {
        Game::with(|app| {
            app.add_plugins(StatesPlugin).init_state::<Screen>().register_saved_state::<Screen>();
            app.register_saved::<arrives>().register_saved::<chant>();
        })
    };
    let mut game = new_game();
    let all = SavedCoroutines::new(arrives())
        .with(SavedCoroutine::new(chant("menu")).stop_on_exit(Screen::Menu))
        .with(SavedCoroutine::new(chant("town")).run_in_state(Screen::Town));
    let entity = game.spawn(all).id();
    let save = through_ron(&saved(&mut game, entity));

    let mut game = new_game();
    game.spawn(save);
    game.step(1);
    game.insert_resource(NextState::Pending(Screen::Town));
    game.step(2);
    assert_said(["1 menu", "2 arrives", "3 town"]);
}

#[test]
fn a_load_brings_no_message_that_is_older_than_the_wait_and_loses_none_that_is_newer() {
    #[saved]
    async fn quest(co: SavedCo) {
        say(co.message::<Hit>().await.0);
    }
    let set_up = |game: &mut Game| {
        game.write_message(Hit(1));
        let giver = owner(quest(), game);
        game.write_message(Hit(2));
        giver
    };
    assert_plays::<quest, _>(2, set_up, |_, _, _| {}, ["1 2"]);
}

#[cfg(feature = "state")]
#[test]
fn a_state_that_comes_and_goes_during_a_pause_is_missed_with_or_without_a_load() {
    use bevy_state::{app::StatesPlugin, prelude::*};

    #[derive(States, Reflect, Clone, Debug, Default, PartialEq, Eq, Hash)]
    enum Light {
        #[default]
        Red,
        Green,
    }
    #[saved]
    async fn cross(co: SavedCo) {
        co.state(Light::Green).await;
        say("crosses");
    }
    let set_up = |game: &mut Game| {
        game.0.add_plugins(StatesPlugin).init_state::<Light>();
        owner(cross(), game)
    };
    let control = |game: &mut Game, entity: Entity, frame: u32| match frame {
        1 => saved(game, entity).pause(),
        2 | 6 => game.insert_resource(NextState::Pending(Light::Green)),
        3 => {
            game.insert_resource(NextState::Pending(Light::Red));
            saved(game, entity).resume();
        }
        _ => {}
    };
    assert_plays::<cross, _>(7, set_up, control, ["6 crosses"]);
}
