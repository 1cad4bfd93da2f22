//! The ball as a sprite.

use crate::{Ball, add_ball, despawn_balls, spawn_ball, stage};
use bevy::{input::common_conditions::input_just_pressed, prelude::*};
use bevy_yield::prelude::*;

const PIXELS_PER_METRE: f32 = 72.0;
const DIAMETER: f32 = 76.0;

#[derive(Component)]
struct Status;

pub fn run() -> AppExit {
    stage::app("bouncing entity", "D: despawn    N: new ball")
        .add_plugins(add_ball)
        .add_systems(Startup, set_scene)
        .add_systems(Update, despawn_balls.run_if(input_just_pressed(KeyCode::KeyD)))
        .add_systems(Update, spawn_ball.run_if(input_just_pressed(KeyCode::KeyN)))
        .add_systems(RunCoroutines, (show_balls, show_status).after(CoroutineSystems::Main))
        .add_observer(|ball: On<Add<Ball>>, art: Res<stage::Art>, mut commands: Commands| {
            commands.entity(ball.entity).insert(art.sprite("ball", Color::WHITE, DIAMETER));
        })
        .run()
}

fn set_scene(mut commands: Commands) {
    commands.spawn(stage::ground());
    commands.spawn((Status, stage::text("", 20.0), stage::top_left()));
}

fn show_balls(mut balls: Query<(&Ball, &mut Sprite, &mut Transform)>) {
    let lane = stage::SIZE.x / (balls.count() + 1) as f32;
    for (index, (ball, mut sprite, mut transform)) in balls.iter_mut().enumerate() {
        transform.scale = vec3(1.0 + ball.squash, 1.0 - ball.squash, 1.0);
        transform.translation.x = lane * (index + 1) as f32 - stage::SIZE.x / 2.0;
        transform.translation.y =
            stage::GROUND + ball.height * PIXELS_PER_METRE + transform.scale.y * DIAMETER / 2.0;
        sprite.color = Color::oklch(0.8, 0.15, ball.hue);
    }
}

fn show_status(balls: Query<&Coroutines, With<Ball>>, mut status: Single<&mut Text, With<Status>>) {
    status.0 = format!("{} coroutines running", balls.iter().map(Coroutines::len).sum::<usize>());
}
