//! Building towers, and how they aim and fire.

use super::{
    effects::{Kind, hit},
    enemies::Enemy,
    map::PADS,
    *,
};

pub const RANGE: f32 = 130.0;
const SHOT_SPEED: f32 = 600.0;

pub fn plugin(app: &mut App) {
    app.register_saved::<tower>().register_saved::<shot>();
    app.add_observer(build)
        .add_coroutine_with::<Tower>(|| actor(tower()))
        .add_coroutine_with::<Shot>(|| actor(shot()));
}

/// Asks for a tower. Nothing happens if the pad is taken or gold is short.
#[derive(Event, Clone, Copy)]
pub struct Build {
    pub pad: usize,
    pub kind: Kind,
}

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[require(Piece)]
pub struct Tower(pub Kind);

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[require(Piece)]
pub struct Shot {
    pub kind: Kind,
    #[entities]
    target: Entity,
}

fn build(
    order: On<Build>,
    towers: Query<&Transform, With<Tower>>,
    mut score: ResMut<Score>,
    mut commands: Commands,
) {
    let at = PADS[order.pad];
    if score.gold >= order.kind.cost() && towers.iter().all(|tower| tower.translation != at) {
        score.gold -= order.kind.cost();
        commands.spawn((Tower(order.kind), Transform::from_translation(at)));
    }
}

type Enemies<'w, 's, 'a> = Query<'w, 's, (Entity, &'a Transform), With<Enemy>>;

fn nearest(enemies: Enemies, at: Vec3) -> Option<(Entity, f32)> {
    let distances = enemies.iter().map(|(enemy, it)| (enemy, it.translation.distance(at)));
    distances.filter(|&(_, distance)| distance < RANGE).min_by(|a, b| a.1.total_cmp(&b.1))
}

#[saved]
async fn tower(co: SavedCo) -> Result {
    let (Tower(kind), at) = (co.get()?, position(co.me())?);
    loop {
        let (target, _) = co.until_some(move |enemies: Enemies| nearest(enemies, at)).await;
        let aim = Quat::from_rotation_z((position(co.on(target))? - at).truncate().to_angle());
        if let Won::B(turned) =
            race((co.on(target).gone(), co.animate(0.1, |it: &mut Transform| &mut it.rotation).to(aim))).await
        {
            turned?;
            co.spawn((Shot { kind, target }, Transform::from_translation(at)));
            co.seconds(kind.reload()).await;
        }
    }
}

/// It never hits a target's next life, though that may begin in the same step as the last one ends.
#[saved]
async fn shot(co: SavedCo) -> Result {
    let Shot { kind, target } = co.get()?;
    let target = co.on(target);
    if let Won::B(arrived) = race((target.gone(), home_in(target))).await {
        arrived?;
        hit(target, kind)?;
    }
    co.despawn().await
}

#[saved]
async fn home_in(co: SavedCo, target: CoEntity) -> Result {
    loop {
        co.next_frame().await;
        let to = position(target)?;
        let next = position(co.me())?.move_towards(to, SHOT_SPEED * co.delta_secs());
        co.with(|at: &mut Transform| at.translation = next)?;
        if next == to {
            return Ok(());
        }
    }
}
