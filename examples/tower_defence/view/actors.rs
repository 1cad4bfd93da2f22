//! What enemies, towers and shots look like.

use super::*;
use crate::game::{
    effects::{Aura, Hurt},
    enemies::{Enemy, Health},
    towers::{Shot, Tower},
};

pub fn plugin(app: &mut App) {
    app.add_coroutine_with::<Enemy>(|| Coroutine::new(enemy).unscaled())
        .add_coroutine::<Tower>(tower)
        .add_coroutine::<Shot>(shot)
        .add_coroutine::<Aura>(aura);
}

async fn enemy(co: Co) -> Result {
    let Enemy { health: full, .. } = co.get()?;
    let width = 8.0 * full.powf(0.33);
    let body = attach(co, "eye", stage::ROSE, width, vec3(0.0, 0.0, 3.0))?;
    let bar = attach(co, "disc", stage::MINT, 0.0, vec3(0.0, 0.5 * width + 6.0, 4.0))?;
    let _parts = [body, bar].map(|part| co.despawn_on_drop(part.id()));
    // A branch of this would be unscaled too, and it is to slow down with its enemy.
    let _waddle = co.start(move |co: Co| waddle(co.on(body.id()))).stop_on_drop();
    loop {
        let left = co.get::<Health>()?.0.max(0.0) / full;
        bar.insert(Sprite::from_color(stage::MINT, vec2(width * left, 3.0)))?;
        co.me().event::<Hurt>().await?;
        body.start(Coroutine::new(flash).replace());
    }
}

async fn waddle(body: CoEntity) -> Result {
    let (left, right) = (Quat::from_rotation_z(0.3), Quat::from_rotation_z(-0.3));
    let sway = body.animate(0.25, |it: &mut Transform| &mut it.rotation).from(left).to(right);
    sway.ease(EaseFunction::SineInOut).yoyo().forever().await.or_stop()
}

async fn flash(co: Co) -> Result {
    co.animate(0.2, |sprite: &mut Sprite| &mut sprite.color).from(Color::WHITE).restore().await
}

async fn tower(co: Co) -> Result {
    let Tower(kind) = co.get()?;
    let turret = attach(co, "ship", color(kind), 40.0, vec3(0.0, 0.0, 2.0))?;
    turret.with(|it: &mut Transform| it.rotate_z(-std::f32::consts::FRAC_PI_2))?;
    let pop = turret.animate(0.3, |it: &mut Transform| &mut it.scale).from(Vec3::ZERO);
    pop.ease(EaseFunction::BackOut).await
}

async fn shot(co: Co) -> Result {
    attach(co, "ball", color(co.get::<Shot>()?.kind), 10.0, vec3(0.0, 0.0, 5.0)).map(drop)
}

async fn aura(co: Co) -> Result {
    co.insert(Transform::default())?;
    attach(co, "glow", color(co.get::<Aura>()?.0), 90.0, vec3(0.0, 0.0, 1.0)).map(drop)
}
