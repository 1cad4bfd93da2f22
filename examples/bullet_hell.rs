//! 50,000 bullets, each a coroutine that flies, halts, aims and flies again. Run it with `--release`.

use bevy::{diagnostic::DiagnosticsStore, prelude::*};
use bevy_yield::{CoroutineDiagnosticsPlugin as Stats, prelude::*};
use std::f32::consts::TAU;

const BULLETS: u32 = 50_000;
const CYCLE: f32 = 6.0;

async fn bullet(co: Co, ship: Entity, delay: f32, halt_at: Vec2, color: Color) -> Result {
    co.seconds(delay).await;
    let mut cycle = co.ticker(CYCLE);
    loop {
        co.with(|sprite: &mut Sprite| sprite.color = color)?;
        fly(co, EMITTER, halt_at, 2.0, EaseFunction::CubicOut).await?;
        co.seconds(2.0).await;

        let target = co.on(ship).get::<Transform>()?.translation.truncate();
        co.with(|sprite: &mut Sprite| sprite.color = stage::GOLD.with_alpha(0.5))?;
        co.seconds(0.3).await;
        let beyond = halt_at + (target - halt_at).normalize_or(Vec2::NEG_Y) * 1200.0;
        fly(co, halt_at, beyond, 1.5, EaseFunction::QuadraticIn).await?;
        cycle.tick().await;
    }
}

async fn fly(co: Co, from: Vec2, to: Vec2, seconds: f32, ease: EaseFunction) -> Result {
    let path = co.animate(seconds, |at: &mut Transform| &mut at.translation);
    path.from(from.extend(0.0)).to(to.extend(0.0)).ease(ease).await
}

async fn show_stats(co: Co) -> Result {
    loop {
        co.real_seconds(0.25).await;
        let [count, resumes, time] = co.run(|store: Res<DiagnosticsStore>| {
            [Stats::COUNT, Stats::RESUMES, Stats::PASS_TIME]
                .map(|path| store.get(&path).and_then(|stat| stat.smoothed()).unwrap_or(0.0))
        })?;
        co.insert(Text(format!(
            "{count:.0} coroutines\n{resumes:.0} resumes a frame\n{time:.2} ms in passes"
        )))?;
    }
}

const EMITTER: Vec2 = vec2(0.0, 50.0);

#[derive(Component)]
struct Ship;

fn set_up(art: Res<stage::Art>, mut commands: Commands) {
    commands.spawn((stage::text("", 18.0), stage::top_left(), Coroutines::new(show_stats)));
    commands.spawn((art.sprite("eye", stage::ROSE, 56.0), Transform::from_translation(EMITTER.extend(2.0))));
    let ship = (Ship, art.sprite("ship", stage::MINT, 40.0), Transform::from_xyz(0.0, -220.0, 2.0));
    let ship = commands.spawn(ship).id();

    for index in 0..BULLETS {
        // Five arms, which turn and breathe as the cycle goes on.
        let (turn, reach) = (index as f32 / BULLETS as f32, (index / 5 % 40) as f32 / 40.0);
        let angle = TAU * ((index % 5) as f32 / 5.0 + turn * 0.2 + reach * 0.3);
        let radius = (40.0 + 180.0 * reach) * (1.0 + 0.12 * (turn * TAU * 3.0).sin());
        let halt_at = EMITTER + Vec2::from_angle(angle) * radius * vec2(1.6, 0.9);
        let color = Color::oklcha(0.75, 0.17, 200.0 + 160.0 * reach, 0.7);
        let body = move |co: Co| bullet(co, ship, turn * CYCLE, halt_at, color);
        commands.spawn((art.sprite("glow", Color::NONE, 5.0), Coroutines::new(body)));
    }
}

fn follow_pointer(
    mut moves: MessageReader<CursorMoved>,
    window: Single<&Window>,
    mut ship: Single<&mut Transform, With<Ship>>,
) {
    if let Some(moved) = moves.read().last() {
        ship.translation.x = (moved.position.x / window.width() - 0.5) * stage::SIZE.x;
    }
}

#[path = "common/stage.rs"]
mod stage;

fn main() -> AppExit {
    stage::app("bullet hell", "Mouse: move")
        .add_plugins((CoroutinePlugin::default(), Stats::default()))
        .add_systems(Startup, set_up)
        .add_systems(Update, follow_pointer)
        .run()
}
