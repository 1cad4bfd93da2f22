//! The game's logic, which draws nothing. All of it is on the fixed clock, so it plays out the same at
//! any frame rate.

pub mod director;
pub mod effects;
pub mod enemies;
pub mod map;
pub mod player;
pub mod snapshot;
pub mod towers;

use bevy_app::App;
use bevy_ecs::{entity_disabling::Disabled, prelude::*};
use bevy_math::prelude::*;
use bevy_reflect::Reflect;
use bevy_time::{Fixed, Time};
use bevy_transform::components::Transform;
use bevy_yield::{IntoCoroutine, prelude::*};
use serde::{Deserialize, Serialize};

/// The group that a hit-stop freezes.
const ACTORS: &str = "actors";

pub fn plugin(app: &mut App) {
    app.insert_resource(Time::<Fixed>::from_hz(120.0)).init_resource::<Score>().add_plugins((
        director::plugin,
        effects::plugin,
        enemies::plugin,
        player::plugin,
        towers::plugin,
    ));
}

#[derive(Resource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub gold: u32,
    pub lives: u32,
    pub kills: u32,
    pub wave: usize,
}

/// On all that goes when a game is over.
#[derive(Component, Default)]
struct Piece;

fn actor(body: impl IntoCoroutine<Value = ()>) -> Coroutine {
    body.into_coroutine().clock(Clock::Fixed).group(ACTORS).no_drift()
}

fn position(entity: CoEntity) -> Result<Vec3> {
    entity.read(|at: &Transform| at.translation)
}
