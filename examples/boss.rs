//! A boss with three phases, minions that die with their phase, a stun, a hit-flash, and a pause
//! menu that moves while the game is frozen.

use bevy::{input::common_conditions::input_just_pressed as pressed, prelude::*};
use bevy_yield::prelude::*;
use std::f32::consts::TAU;

async fn boss(co: Co) -> Result {
    co.animate(1.5, |at: &mut Transform| &mut at.translation.y).to(130.0).ease(EaseFunction::BackOut).await?;
    phase(co, "1: sweep", 60, Coroutine::new(sweep)).await?;
    phase(co, "2: minions", 30, Coroutine::new(summon)).await?;
    phase(co, "3: spiral", 0, Coroutine::new(spiral)).await?;
    co.animate(1.0, |at: &mut Transform| &mut at.scale).to(Vec3::ZERO).ease(EaseFunction::BackIn).await?;
    co.despawn().await
}

/// Runs an attack until the boss is down to some health. Leaving the function stops the attack.
async fn phase(co: Co, title: &'static str, ends_at: u32, attack: Coroutine) -> Result {
    co.with(|boss: &mut Boss| boss.phase = title)?;
    let _attack = co.start(attack).stop_on_drop();
    co.me().until(move |boss: &Boss| boss.health <= ends_at).await
}

/// Holds the boss's other coroutines, which know nothing of it.
async fn stunned(co: Co) -> Result {
    let _held = co.me().hold();
    co.tween(2.0, |at: &mut Transform, k| at.rotation = Quat::from_rotation_z(k * 2.0 * TAU)).await
}

async fn sweep(co: Co) -> Result {
    let mut side = 1.0;
    loop {
        let volleys = async {
            for _ in 0..3 {
                fan(co)?;
                co.seconds(0.6).await;
            }
            Result::<()>::Ok(())
        };
        try_join((glide(co, 140.0 * side, 2.0), volleys)).await?;
        side = -side;
    }
}

async fn summon(co: Co) -> Result {
    glide(co, 0.0, 0.8).await?;
    let mut minions = Vec::new();
    for index in 0..6 {
        let minion = stage::spawn_sprite(co, "eye", stage::GOLD, 44.0, position(co)?.extend(0.5))?;
        minion.start(move |co: Co| orbit_and_fire(co, index as f32 / 6.0 * TAU));
        minions.push(co.despawn_on_drop(minion.id()));
        co.seconds(0.15).await;
    }
    std::future::pending().await
}

async fn orbit_and_fire(co: Co, mut angle: f32) -> Result {
    let orbit = co.each_frame::<&mut Transform, ()>(move |mut at, dt| {
        angle += dt;
        let on_orbit = vec2(0.0, 130.0) + Vec2::from_angle(angle) * vec2(240.0, 80.0);
        at.translation = at.translation.lerp(on_orbit.extend(0.5), (6.0 * dt).min(1.0));
        ControlFlow::Continue(())
    });
    let fire = async {
        loop {
            co.seconds(0.9).await;
            shoot(co, position(co)?, vec2(0.0, -200.0), stage::GOLD)?;
        }
    };
    race((orbit, fire)).await.into_inner()
}

async fn spiral(co: Co) -> Result {
    let (mut ticker, mut angle) = (co.ticker(0.02), 0.0);
    loop {
        let late = ticker.tick().await;
        let velocity = Vec2::from_angle(angle) * 170.0;
        shoot(co, position(co)? + velocity * late, velocity, stage::ROSE)?;
        angle += TAU / 3.0 + 0.09;
    }
}

async fn hit_flash(co: Co) -> Result {
    co.animate(0.25, |sprite: &mut Sprite| &mut sprite.color).from(Color::WHITE).restore().await
}

/// On the real clock, so it goes on while the game's clock stands still.
async fn pause_menu(co: Co) -> Result {
    loop {
        co.until_next(pressed(KeyCode::KeyP)).await;
        co.resource(|time: &mut Time<Virtual>| time.pause())?;
        let _unpause = co.on_drop(|world| world.resource_mut::<Time<Virtual>>().unpause());
        let sign = (stage::panel(276.0, stage::BUTTON), children![stage::text("Paused: press P", 25.0)]);
        let menu = co.spawn((stage::column(-80.0), children![sign]));
        let _close = co.despawn_on_drop(menu);
        co.on(menu).start(float);
        co.until_next(pressed(KeyCode::KeyP)).await;
    }
}

async fn float(co: Co) -> Result {
    let slide = |seconds, to| co.animate(seconds, |node: &mut Node| &mut node.top).to(px(to));
    slide(0.8, 250).ease(EaseFunction::BounceOut).await?;
    slide(1.0, 235).ease(EaseFunction::SineInOut).yoyo().forever().await
}

async fn player(co: Co) -> Result {
    loop {
        co.seconds(0.15).await;
        let shot = shoot(co, position(co)? + vec2(0.0, 24.0), vec2(0.0, 700.0), stage::MINT)?;
        shot.insert(PlayerShot)?;
    }
}

async fn arena(co: Co) -> Result {
    let column = co.spawn(stage::column(14.0));
    let health = stage::spawn_bar(co, column, 420.0, stage::ROSE);
    let title = co.on(co.spawn((stage::text("", 18.0), ChildOf(column))));
    loop {
        let enemy =
            stage::spawn_sprite(co, "eye", Color::srgb(0.7, 0.45, 1.0), 140.0, vec3(0.0, 360.0, 1.0))?;
        enemy.insert(Boss { health: 90, phase: "0: arrival" })?;
        while let Ok(Boss { health: left, phase }) = enemy.get() {
            health.with(|node: &mut Node| node.width = percent(left as f32 / 0.9))?;
            title.insert(Text(format!("Phase {phase}")))?;
            _ = enemy.changed::<Boss>().await;
        }
        title.insert(Text::new("Defeated. Another is on its way."))?;
        co.seconds(3.0).await;
    }
}

async fn glide(co: Co, to: f32, seconds: f32) -> Result {
    co.animate(seconds, |at: &mut Transform| &mut at.translation.x).to(to).ease(EaseFunction::SineInOut).await
}

fn fan(co: Co) -> Result {
    for step in -3..=3 {
        shoot(
            co,
            position(co)?,
            Vec2::from_angle(step as f32 * 0.22).rotate(vec2(0.0, -220.0)),
            stage::ROSE,
        )?;
    }
    Ok(())
}

fn shoot(co: Co, from: Vec2, velocity: Vec2, color: Color) -> Result<CoEntity> {
    let shot = stage::spawn_sprite(co, "ball", color, 13.0, from.extend(0.0))?;
    shot.start(move |co: Co| async move {
        co.animate(4.0, |at: &mut Transform| &mut at.translation).by(4.0 * velocity.extend(0.0)).await?;
        co.me().despawn()
    });
    Ok(shot)
}

fn position(co: Co) -> Result<Vec2> {
    co.read(|at: &Transform| at.translation.truncate())
}

#[derive(Component, Clone)]
struct Boss {
    health: u32,
    phase: &'static str,
}

#[derive(Component)]
struct Player;

#[derive(Component)]
struct PlayerShot;

fn set_up(art: Res<stage::Art>, mut commands: Commands) {
    let ship = art.sprite("ship", stage::MINT, 52.0);
    commands.spawn((Player, ship, Transform::from_xyz(0.0, -200.0, 2.0)));
    commands.start_coroutine(arena);
    commands.start_coroutine(Coroutine::new(pause_menu).clock(Clock::Real));
}

fn steer(keys: Res<ButtonInput<KeyCode>>, time: Res<Time>, mut ship: Single<&mut Transform, With<Player>>) {
    let direction =
        f32::from(keys.pressed(KeyCode::ArrowRight)) - f32::from(keys.pressed(KeyCode::ArrowLeft));
    ship.translation.x = (ship.translation.x + direction * 380.0 * time.delta_secs()).clamp(-440.0, 440.0);
}

fn stun(boss: Single<Entity, With<Boss>>, mut commands: Commands) {
    commands.entity(*boss).start_coroutine(Coroutine::new(stunned).unless_running());
}

fn land_hits(
    shots: Query<(Entity, &Transform), With<PlayerShot>>,
    boss: Single<(Entity, &Transform, &mut Boss)>,
    mut commands: Commands,
) {
    let (entity, target, mut boss) = boss.into_inner();
    // The box reaches above the boss, so that a shot cannot step over it in a slow frame.
    let is_hit = |offset: Vec3| offset.x.abs() < 64.0 && (-60.0..140.0).contains(&offset.y);
    for (shot, _) in shots.iter().filter(|(_, at)| is_hit(at.translation - target.translation)) {
        boss.health = boss.health.saturating_sub(1);
        commands.entity(shot).despawn();
        commands.entity(entity).start_coroutine(Coroutine::new(hit_flash).replace().unscaled());
    }
}

#[path = "common/stage.rs"]
mod stage;

fn main() -> AppExit {
    stage::app("boss", "Left, Right: move    S: stun    P: pause")
        .add_plugins(CoroutinePlugin::default())
        .add_coroutine::<Boss>(boss)
        .add_coroutine::<Player>(player)
        .add_systems(Startup, set_up)
        .add_systems(Update, (steer, land_hits, stun.run_if(pressed(KeyCode::KeyS))))
        .run()
}
