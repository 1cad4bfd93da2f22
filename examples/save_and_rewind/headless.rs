//! With no display: saves in the middle of a wind-up, and plays what follows three times.

use crate::{
    fight::{self, Boss, Hero},
    snapshot::{Snapshot, save_file},
};
use bevy_app::App;
use bevy_ecs::error::Result;
use bevy_yield::prelude::*;

fn new_game() -> App {
    let mut app = App::new();
    app.add_plugins((bevy_time::TimePlugin, fight::plugin)).fail_on_coroutine_error().step_frames(1);
    app
}

fn play(app: &mut App) -> Result<Vec<(Boss, Hero)>> {
    (0..600).map(|_| Snapshot::take(app.step_frames(1).world_mut()).map(|it| (it.boss, it.hero))).collect()
}

pub fn run() -> Result {
    let (mut game, path) = (new_game(), save_file().with_extension(format!("{}.ron", std::process::id())));
    let moment = Snapshot::take(game.step_frames(90).world_mut())?;
    moment.write(&path)?;
    println!("saved with the boss {:.0}% wound up", 100.0 * moment.boss.charge);
    let first = play(&mut game)?;
    let blow = first.iter().position(|(_, hero)| hero.hits > 0).ok_or("no blow landed")?;
    println!("the blow lands {} frames later", blow + 1);

    let mut loaded = new_game();
    Snapshot::read(&path)?.restore(loaded.world_mut())?;
    std::fs::remove_file(path)?;
    moment.restore(game.world_mut())?;
    for (name, app) in [("loaded", &mut loaded), ("rewound", &mut game)] {
        if play(app)? != first {
            return Err(format!("the {name} run differs").into());
        }
        println!("the {name} run matched in all {} frames", first.len());
    }
    Ok(())
}
