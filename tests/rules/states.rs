use crate::common::{test, *};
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

#[derive(SubStates, Clone, Debug, Default, PartialEq, Eq, Hash)]
#[source(Screen = Screen::Game)]
enum Turn {
    #[default]
    Ours,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Busy;

impl ComputedStates for Busy {
    type SourceStates = Screen;

    fn compute(screen: Screen) -> Option<Self> {
        (screen != Screen::Menu).then_some(Self)
    }
}

fn in_the_menu() -> Game {
    Game::with(|app| _ = app.add_plugins(StatesPlugin).init_state::<Screen>())
}

fn go_to(game: &mut Game, screen: Screen) {
    game.resource_mut::<NextState<Screen>>().set(screen);
    game.step(1);
}

#[test]
fn sub_states_and_computed_states_can_be_awaited_before_they_are_added() {
    let mut game = in_the_menu();
    game.start(async |co: Co| say(("sub-state", co.state(Turn::Ours).await).0));
    game.start(async |co: Co| say(("computed", co.state(Busy).await).0));
    game.start(after(0.0, "running").run_in_state(Turn::Ours));
    game.0.add_sub_state::<Turn>().add_computed_state::<Busy>();
    go_to(&mut game, Screen::Loading);
    go_to(&mut game, Screen::Game);
    game.step(1);
    assert_said(["1 computed", "2 sub-state", "3 running"]);
}

#[test]
fn stop_on_exit_cleans_up_before_the_next_state_is_entered() {
    let mut game = in_the_menu();
    game.0.add_systems(OnEnter(Screen::Loading), |_: &mut World| say("entered"));
    game.start(sleeper("menu").stop_on_exit(Screen::Menu));
    game.start(sleeper("loading").stop_on_exit(Screen::Loading));
    go_to(&mut game, Screen::Loading);
    go_to(&mut game, Screen::Game);
    assert_said(["1 menu", "1 entered", "2 loading"]);
}

#[test]
fn run_in_state_pauses_elsewhere() {
    let mut game = in_the_menu();
    let handle = game.start(after(0.3, "end").run_in_state(Screen::Menu));
    game.step(1);
    go_to(&mut game, Screen::Game);
    game.step(4);
    assert_eq!(handle.status(), CoroutineStatus::Paused);
    go_to(&mut game, Screen::Menu);
    game.step(3);
    assert_said(["8 end"]);
}

#[test]
fn a_body_can_set_the_state_and_wait_for_it() {
    let mut game = in_the_menu();
    game.start(async |co: Co| {
        co.set_state(Screen::Game)?;
        co.state(Screen::Game).await;
        say(matches!(cause(co.set_state(Turn::Ours)), CoroutineError::NoResource(_)));
        Ok(())
    });
    game.step(2);
    assert_said(["1 true"]);
}
