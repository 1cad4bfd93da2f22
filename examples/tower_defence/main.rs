//! A whole small game: waves, pooled enemies, status effects that overlap, a boss, a pause menu and an
//! intro that can be skipped. It can be saved at any moment. `game` is its logic and `view` its drawing and input.
//!
//! With `-- --demo` it plays one game by itself.

mod game;
#[path = "../common/stage.rs"]
mod stage;
mod view;

use bevy::prelude::*;
use bevy_yield::prelude::*;

fn main() -> AppExit {
    stage::app(
        "tower defence",
        "1-4: tower   Click: build   Space: skip   F: speed   P: pause   R: restart   S: save   L: load",
    )
    .add_plugins((CoroutinePlugin::default(), game::plugin, view::plugin))
    .add_systems(Startup, begin)
    .run()
}

fn begin(mut commands: Commands) {
    commands.start_coroutine(game::director::new_game());
    if std::env::args().any(|argument| argument == "--demo") {
        commands.start_coroutine(game::player::player(&game::player::PLAN));
    }
}
