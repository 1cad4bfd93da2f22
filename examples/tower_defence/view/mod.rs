//! Drawing and input. Nothing in `game` knows of this.

mod actors;
mod board;
mod hud;
mod menu;
mod saving;

use crate::{game::effects::Kind, stage};
use bevy::{input::common_conditions::input_just_pressed as pressed, prelude::*};
use bevy_yield::prelude::*;

pub fn plugin(app: &mut App) {
    app.init_resource::<Chosen>().add_plugins((
        actors::plugin,
        board::plugin,
        hud::plugin,
        menu::plugin,
        saving::plugin,
    ));
}

/// The kind of tower that a click builds.
#[derive(Resource, Default)]
struct Chosen(Kind);

fn color(kind: Kind) -> Color {
    match kind {
        Kind::Arrow => stage::PAPER,
        Kind::Frost => Color::srgb(0.4, 0.7, 1.0),
        Kind::Stun => stage::GOLD,
        Kind::Poison => Color::srgb(0.5, 0.95, 0.35),
    }
}

/// Spawns a sprite as a child of the coroutine's entity.
fn attach(co: Co, image: &str, color: Color, width: f32, at: Vec3) -> Result<CoEntity> {
    let sprite = stage::spawn_sprite(co, image, color, width, at)?;
    co.insert(Visibility::default())?;
    sprite.insert(ChildOf(co.entity()))?;
    Ok(sprite)
}
