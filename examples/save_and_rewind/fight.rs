//! The fight. It knows nothing of saving, but for `#[saved]` and what its components derive.

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_yield::prelude::*;
use serde::{Deserialize, Serialize};

/// How far from the boss its slam hurts.
pub const REACH: f32 = 110.0;

#[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Boss {
    pub x: f32,
    pub height: f32,
    /// From 0 to 1, as it winds up.
    pub charge: f32,
}

#[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hero {
    pub x: f32,
    pub hits: u32,
}

#[saved]
async fn rampage(co: SavedCo, hero: Entity) -> Result {
    loop {
        for wind_up in [1.5, 1.0, 0.6] {
            co.call(slam(hero, wind_up)).await?;
        }
        co.seconds(1.5).await;
    }
}

#[saved]
async fn slam(co: SavedCo, hero: Entity, wind_up: f32) -> Result {
    let (from, to) = (co.get::<Boss>()?.x, co.on(hero).get::<Hero>()?.x);
    co.tween(0.8, move |boss: &mut Boss, k| {
        boss.x = from + (to - from) * k;
        boss.height = 220.0 * k * (2.0 - k);
    })
    .await?;
    co.tween(wind_up, |boss: &mut Boss, k| boss.charge = k).await?;
    co.tween(0.15, |boss: &mut Boss, k| boss.height = 220.0 * (1.0 - k * k)).await?;
    co.on(hero).with(|hero: &mut Hero| hero.hits += u32::from((hero.x - to).abs() < REACH))?;
    co.tween(0.4, |boss: &mut Boss, k| boss.charge = 1.0 - k).await
}

pub fn plugin(app: &mut App) {
    app.add_plugins(CoroutinePlugin::default()).register_saved::<rampage>().add_systems(Startup, spawn);
}

fn spawn(mut commands: Commands) {
    let hero = commands.spawn(Hero { x: -250.0, hits: 0 }).id();
    commands.spawn((Boss { x: 250.0, ..Boss::default() }, SavedCoroutines::new(rampage(hero))));
}
