//! With no terminal: a line for each bounce, on a manual clock.

use crate::{Ball, Bounced, despawn_balls};
use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_yield::prelude::*;
use std::io::{ErrorKind, Write, stdout};

pub fn run(mut app: App) -> Result {
    app.step_frames(1);
    let log = app.world_mut().start_coroutine(log_bounces);
    let lines = app.run_until_finished(&log, 3600)?;
    match writeln!(stdout(), "{}", lines.join("\n")) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

async fn log_bounces(co: Co) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    let mut log = |line: String| lines.push(format!("{:5.2} s  {line}", co.elapsed().as_secs_f32()));
    let ball = co.on(co.run(|ball: Single<Entity, With<Ball>>| *ball)?);
    let mut bounces = co.messages::<Bounced>();

    for count in 1..=10 {
        let speed = bounces.next().await?.impact_speed;
        log(format!("bounce {count:2} at {speed:4.1} m/s, hue {:3.0}", ball.get::<Ball>()?.hue));
    }

    co.seconds(0.4).await;
    let (height, running) = (ball.get::<Ball>()?.height, ball.read(Coroutines::len)?);
    log(format!("despawning the ball at {height:.1} m, with {running} coroutines running"));
    co.run(despawn_balls)?;

    if co.timeout(3.0, bounces.next()).await.is_ok() {
        return Err("the ball bounced after it was despawned".into());
    }
    let left = co.world(|world| world.coroutine_traces().iter().filter(|it| it.entity == ball.id()).count());
    log(format!("no more bounces, and {left} of its coroutines left"));
    Ok(lines)
}
