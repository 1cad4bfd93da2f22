//! `changed` in an app so old that Bevy's change tick starts over.

mod common;

use bevy_ecs::change_detection::CHECK_TICK_THRESHOLD;
use common::*;

async fn watch(co: Co, target: Entity) {
    while co.on(target).changed::<Value>().await.is_ok() {
        say("changed");
    }
    say("gone");
}

#[test]
#[ignore = "counts to four billion: CI runs it in a release build"]
fn changed_does_not_fire_while_the_change_tick_wraps() {
    let mut game = Game::new();
    let target = game.spawn(Value(0.0)).id();
    let handles = [(); 2].map(|()| game.start(move |co: Co| watch(co, target)));
    handles[1].pause();
    for _ in 0..10 {
        for _ in 0..CHECK_TICK_THRESHOLD {
            game.increment_change_tick();
        }
        game.step(1);
    }
    handles[1].resume();
    game.step(1);
    game.get_mut::<Value>(target).unwrap().0 = 1.0;
    game.step(1);
    assert_said(["12 changed", "12 changed"]);
}
