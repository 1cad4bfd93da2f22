//! The component is marked as changed when its value has.

use crate::harness::{test, *};
use bevy_yield::run_manual_coroutines;

/// Whether `act` changes the one component that there is.
fn changes(game: &mut Game, act: impl FnOnce(&mut Game)) -> bool {
    let changed = game.register_system(|all: Query<(), Changed<SavedCoroutines>>| !all.is_empty());
    game.run_system(changed).unwrap();
    act(game);
    game.run_system(changed).unwrap()
}

#[test]
fn in_each_frame_until_it_is_paused() {
    let mut game = game_with::<nap>();
    let entity = owner(nap(9.0, "up"), &mut game);
    game.step(1);
    assert!(changes(&mut game, |game| game.step(1)));
    saved(&mut game, entity).pause();
    game.step(1);
    assert!(!changes(&mut game, |game| game.step(3)));
}

#[test]
fn by_a_manual_pass_and_not_by_a_frame_without_one() {
    let mut game = game_with::<nap>();
    owner(SavedCoroutine::new(nap(9.0, "up")).clock(Clock::Manual), &mut game);
    game.step(1);
    assert!(changes(&mut game, |game| run_manual_coroutines(game)));
    assert!(!changes(&mut game, |game| game.step(3)));
}

#[test]
fn not_while_it_has_failed_to_load() {
    let mut game = Game::new();
    game.spawn(through_ron(&SavedCoroutines::new(nap(9.0, "up"))));
    game.step(1);
    assert_one(errors(), &["no saved body is called `nap`"]);
    assert!(!changes(&mut game, |game| game.step(3)));
}
