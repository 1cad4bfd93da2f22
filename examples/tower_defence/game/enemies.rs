//! Enemies, their pool, and the boss.

use super::{director::Announce, effects::hit_stop, map::PATH, *};

pub fn plugin(app: &mut App) {
    app.register_saved::<walk>().register_saved::<die>().register_saved::<boss>();
    app.add_coroutine_with::<Enemy>(|| actor(walk()))
        .add_coroutine_with::<Enemy>(|| actor(die()).unscaled())
        .add_coroutine_with::<Boss>(|| actor(boss()).unscaled());
}

#[derive(Component, Clone, Copy, Reflect, Serialize, Deserialize)]
#[require(Piece)]
pub struct Enemy {
    pub health: f32,
    pub speed: f32,
    pub bounty: u32,
}

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
pub struct Health(pub f32);

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
pub struct Boss;

/// The corner of the path that an enemy is walking to.
#[derive(Component, Clone, Copy, Serialize, Deserialize)]
pub struct Heading(usize);

const MINION: Enemy = Enemy { health: 20.0, speed: 110.0, bounty: 2 };

/// Takes an entity from the pool, which is those that are disabled, or else makes one.
pub fn send(co: Co, enemy: Enemy, from: Vec3, corner: usize) -> Result<CoEntity> {
    let spare = co.run(|pool: Query<Entity, (With<Health>, With<Disabled>)>| pool.iter().next())?;
    let entity = co.on(spare.unwrap_or_else(|| co.spawn(())));
    entity.remove::<Disabled>()?;
    entity.insert((enemy, Health(enemy.health), Heading(corner), Transform::from_translation(from)))?;
    Ok(entity)
}

/// Disabling stops its status effects, and losing the components stops its behaviours.
fn retire(co: Co) -> Result {
    co.remove::<(Enemy, Boss)>()?;
    co.insert(Disabled)
}

/// It knows nothing of frost, stuns or pauses.
#[saved]
async fn walk(co: SavedCo) -> Result {
    let (Enemy { speed, .. }, Heading(first)) = (co.get()?, co.get()?);
    for (index, corner) in PATH.into_iter().enumerate().skip(first).collect::<Vec<_>>() {
        co.insert(Heading(index))?;
        let seconds = position(co.me())?.distance(corner) / speed;
        co.animate(seconds, |at: &mut Transform| &mut at.translation).to(corner).await?;
    }
    let cost = if co.read(|_: &Boss| ()).is_ok() { u32::MAX } else { 1 };
    co.resource(|score: &mut Score| score.lives = score.lives.saturating_sub(cost))?;
    retire(*co)
}

/// Unscaled, so that poison can kill one that is stunned.
#[saved]
async fn die(co: SavedCo) -> Result {
    co.me().until(|health: &Health| health.0 <= 0.0).await?;
    let Enemy { bounty, .. } = co.get()?;
    co.resource(|score: &mut Score| (score.gold, score.kills) = (score.gold + bounty, score.kills + 1))?;
    retire(*co)
}

#[saved]
async fn boss(co: SavedCo) -> Result {
    next_phase(0.7, "It calls its brood!").await?;
    let brood = co.start(summon()).stop_on_drop();
    next_phase(0.3, "It charges!").await?;
    drop(brood);
    let _haste = co.me().scale_time(1.8);
    std::future::pending().await
}

/// Waits until the boss is down to a share of its health.
#[saved]
async fn next_phase(co: SavedCo, share: f32, cry: &'static str) -> Result {
    let limit = share * co.get::<Enemy>()?.health;
    co.me().until(move |health: &Health| health.0 <= limit).await?;
    co.trigger(Announce(cry.into()));
    co.call(hit_stop()).await;
    Ok(())
}

/// Not unscaled, so a stunned boss calls none.
#[saved]
async fn summon(co: SavedCo) -> Result {
    loop {
        send(*co, MINION, position(co.me())?, co.get::<Heading>()?.0)?;
        co.seconds(1.5).await;
    }
}
