//! The path, and the pads that build towers.

use super::*;
use crate::game::{
    map::{PADS, PATH},
    towers::{Build, RANGE},
};
use bevy::window::PrimaryWindow;

const PAD_WIDTH: f32 = 52.0;

pub fn plugin(app: &mut App) {
    let build = build.run_if(pressed(MouseButton::Left).and_then(not(any_with_component::<menu::Menu>)));
    app.init_resource::<Pointed>().add_systems(Startup, draw).add_systems(Update, (point, build).chain());
}

/// The pad under the pointer.
#[derive(Resource, Default)]
struct Pointed(Option<usize>);

#[derive(Component)]
struct Reach;

fn draw(art: Res<stage::Art>, mut commands: Commands) {
    let at = |at: Vec3, z| Transform::from_translation(at.with_z(z));
    for leg in PATH.windows(2) {
        let size = (leg[1] - leg[0]).abs().truncate() + 40.0;
        commands.spawn((Sprite::from_color(stage::BUTTON, size), at(leg[0].midpoint(leg[1]), -3.0)));
    }
    for pad in PADS {
        commands.spawn((art.sprite("disc", stage::BUTTON.lighter(0.06), PAD_WIDTH), at(pad, -2.0)));
    }
    commands.spawn((art.sprite("robot", stage::MINT, 48.0), at(PATH[PATH.len() - 1], -1.0)));
    commands.spawn((Reach, art.sprite("disc", stage::PAPER.with_alpha(0.03), 2.0 * RANGE)));
}

fn point(
    window: Single<&Window, With<PrimaryWindow>>,
    camera: Single<(&Camera, &GlobalTransform)>,
    mut reach: Single<(&mut Transform, &mut Visibility), With<Reach>>,
    mut pointed: ResMut<Pointed>,
) {
    let pointer = window.cursor_position().and_then(|at| camera.0.viewport_to_world_2d(camera.1, at).ok());
    pointed.0 =
        pointer.and_then(|at| PADS.iter().position(|pad| pad.truncate().distance(at) < PAD_WIDTH / 2.0));
    *reach.1 = if pointed.0.is_some() { Visibility::Visible } else { Visibility::Hidden };
    reach.0.translation = PADS[pointed.0.unwrap_or(0)];
}

fn build(pointed: Res<Pointed>, chosen: Res<Chosen>, mut commands: Commands) {
    if let Some(pad) = pointed.0 {
        commands.trigger(Build { pad, kind: chosen.0 });
    }
}
