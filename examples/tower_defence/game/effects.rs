//! What a shot does. Any number of effects can overlap on one enemy, and each lifts its own.

use super::{enemies::Health, *};
use bevy_yield::CleanupGuard;

pub fn plugin(app: &mut App) {
    app.register_saved::<frost>().register_saved::<stun>().register_saved::<poison>();
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Reflect, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Arrow,
    Frost,
    Stun,
    Poison,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Arrow, Self::Frost, Self::Stun, Self::Poison];

    pub fn cost(self) -> u32 {
        [40, 30, 50, 40][self as usize]
    }

    pub fn reload(self) -> f32 {
        [0.35, 1.1, 1.9, 1.0][self as usize]
    }
}

/// An enemy has lost health.
#[derive(EntityEvent, Clone)]
pub struct Hurt(Entity);

/// A child of an enemy, for as long as an effect lasts.
#[derive(Component, Clone, Copy, Serialize, Deserialize)]
pub struct Aura(pub Kind);

pub fn hit(enemy: CoEntity, kind: Kind) -> Result {
    let effect = match kind {
        Kind::Arrow => return hurt(enemy, 12.0),
        Kind::Frost => actor(frost()),
        Kind::Stun => actor(stun()),
        Kind::Poison => actor(poison()).unscaled(),
    };
    enemy.start(effect.stop_on_disable());
    Ok(())
}

fn hurt(enemy: CoEntity, damage: f32) -> Result {
    enemy.with(|health: &mut Health| health.0 -= damage)?;
    enemy.co().trigger(Hurt(enemy.id()));
    Ok(())
}

#[saved]
async fn frost(co: SavedCo) {
    let _slow = (co.me().scale_time(0.6), aura(*co, Kind::Frost));
    co.seconds(2.0).await;
}

#[saved]
async fn stun(co: SavedCo) {
    let _still = (co.me().hold(), aura(*co, Kind::Stun));
    co.seconds(0.8).await;
}

#[saved]
async fn poison(co: SavedCo) -> Result {
    let _aura = aura(*co, Kind::Poison);
    for _ in 0..8 {
        co.seconds(0.5).await;
        hurt(co.me(), 4.0)?;
    }
    Ok(())
}

fn aura(co: Co, kind: Kind) -> CleanupGuard {
    co.despawn_on_drop(co.spawn((Aura(kind), ChildOf(co.entity()))))
}

/// Freezes all other actors for a moment, to give a blow weight.
#[saved]
pub async fn hit_stop(co: SavedCo) {
    let _frozen = co.group(ACTORS).hold();
    co.seconds(0.35).await;
}
