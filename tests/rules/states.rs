use crate::common::*;
use bevy_state::{app::StatesPlugin, prelude::*};

#[derive(States, Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Screen {
    #[default]
    Menu,
    Loading,
    Game,
}

#[test]
fn a_state_wait_ends_in_the_frame_of_its_transition_or_at_once() {
    let mut game = Game::with(|app| _ = app.add_plugins(StatesPlugin).init_state::<Screen>());
    game.start(|co: Co| async move {
        co.state(Screen::Menu).await;
        say("menu");
        co.state(Screen::Game).await;
        say("game");
    });
    for screen in [Screen::Loading, Screen::Game] {
        game.step(2);
        game.resource_mut::<NextState<Screen>>().set(screen);
    }
    game.step(2);
    assert_said(["0 menu", "5 game"]);
}

#[test]
fn a_state_that_does_not_exist_yet_is_waited_for() {
    let mut game = Game::with(|app| _ = app.add_plugins(StatesPlugin));
    game.start(|co: Co| async move { say(("game", co.state(Screen::Game).await).0) });
    game.step(2);
    game.0.insert_state(Screen::Game);
    game.step(1);
    assert_said(["3 game"]);
}
