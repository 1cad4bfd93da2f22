//! A ball that bounces and changes colour, as two coroutines that end when it is despawned.
//!
//! It is animated in a terminal, prints a log when its output is piped, and opens a window with
//! `--features window`.

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_yield::prelude::*;

async fn bounce(co: Co) -> Result {
    let mut launch_speed = 0.0;
    loop {
        let impact_speed = fly(co, launch_speed).await?;
        co.write_message(Bounced { impact_speed });
        co.call(move |co: Co| squash(co, impact_speed)).await?;

        launch_speed = impact_speed * 0.72;
        if launch_speed < 1.5 {
            co.seconds(1.0).await;
            launch_speed = TOP_SPEED;
        }
    }
}

/// Flies until the ball lands, and gives the speed that it lands with.
async fn fly(co: Co, mut speed: f32) -> Result<f32> {
    co.each_frame::<&mut Ball, _>(move |mut ball, dt| {
        ball.height += (speed - 0.5 * GRAVITY * dt) * dt;
        speed -= GRAVITY * dt;
        if ball.height > 0.0 {
            return ControlFlow::Continue(());
        }
        // Without the speed that it gained below the ground.
        let impact_speed = (speed * speed + 2.0 * GRAVITY * ball.height).max(0.0).sqrt();
        ball.height = 0.0;
        ControlFlow::Break(impact_speed)
    })
    .await
}

async fn squash(co: Co, impact_speed: f32) -> Result {
    let depth = 0.45 * impact_speed / TOP_SPEED;
    co.tween(0.05, move |ball: &mut Ball, k| ball.squash = depth * k).await?;
    co.tween(0.07, move |ball: &mut Ball, k| ball.squash = depth * (1.0 - k)).await
}

async fn cycle_colour(co: Co) -> Result {
    loop {
        co.tween(6.0, |ball: &mut Ball, k| ball.hue = 360.0 * k).await?;
    }
}

fn spawn_ball(mut commands: Commands) {
    let ball = Ball { height: TOP_HEIGHT, squash: 0.0, hue: 0.0 };
    commands.spawn((ball, Coroutines::new(bounce).with(cycle_colour)));
}

/// There is nothing to cancel: the coroutines go with their entity.
fn despawn_balls(balls: Query<Entity, With<Ball>>, mut commands: Commands) {
    for ball in &balls {
        commands.entity(ball).despawn();
    }
}

const GRAVITY: f32 = 16.0;
const TOP_SPEED: f32 = 12.0;
const TOP_HEIGHT: f32 = TOP_SPEED * TOP_SPEED / (2.0 * GRAVITY);

#[derive(Component, Clone, Copy)]
struct Ball {
    /// Metres from its underside to the ground.
    height: f32,
    /// The share of its diameter that it is flattened by.
    squash: f32,
    /// In degrees.
    hue: f32,
}

#[derive(Message, Clone)]
#[cfg_attr(feature = "window", expect(dead_code, reason = "only the log reads it"))]
struct Bounced {
    impact_speed: f32,
}

fn add_ball(app: &mut App) {
    app.add_plugins(CoroutinePlugin::default()).add_message::<Bounced>().add_systems(Startup, spawn_ball);
}

#[cfg(not(feature = "window"))]
mod piped;
#[cfg(feature = "window")]
#[path = "../common/stage.rs"]
mod stage;
#[cfg(not(feature = "window"))]
mod terminal;
#[cfg(feature = "window")]
mod window;

#[cfg(not(feature = "window"))]
fn main() -> Result {
    use std::io::{IsTerminal, stdout};

    let mut app = App::new();
    app.add_plugins((bevy_time::TimePlugin, add_ball));
    if stdout().is_terminal() { terminal::run(app) } else { piped::run(app) }
}

#[cfg(feature = "window")]
fn main() -> AppExit {
    window::run()
}
