//! Two actors, a fade and typewriter text. A skip runs the same code, so it ends in the same state.

use bevy::{input::common_conditions::input_just_pressed as pressed, prelude::*};
use bevy_yield::prelude::*;

async fn cutscene(co: Co, set: Set) -> Result {
    let Set { keeper, courier, spark, lamp, dawn, curtain, caption } = set;

    try_join((fade(curtain, 0.0, 2.0), walk(courier, -40.0, 3.0), glide(spark, vec2(10.0, -110.0), 3.0)))
        .await?;
    say(caption, stage::MINT, "Is this the lighthouse? I have brought the spark.").await?;
    try_join((hop(keeper), say(caption, stage::GOLD, "At last! It has been dark for three nights."))).await?;

    walk(keeper, 90.0, 1.2).await?;
    glide(spark, LAMP, 2.0).await?;
    try_join((fade(lamp, 1.0, 0.6), hop(keeper), hop(courier))).await?;

    try_join((fade(dawn, 0.9, 4.0), say(caption, stage::MINT, "Just in time for... sunrise."))).await?;
    say(caption, stage::GOLD, "We will call it early for tonight.").await?;
    info!("the cutscene ended after {:.1} s of its own time", co.elapsed().as_secs_f32());
    Ok(())
}

/// Plays the cutscene, skips it on Space, and plays it again on R.
async fn director(co: Co) -> Result {
    loop {
        let set = build_set(co)?;
        let _strike_the_set = set.all().map(|piece| co.despawn_on_drop(piece.id()));
        let playing = co.start(move |co: Co| cutscene(co, set)).stop_on_drop();
        while let Won::A(()) =
            race((co.until_next(pressed(KeyCode::Space)), co.until_next(pressed(KeyCode::KeyR)))).await
        {
            playing.skip();
        }
    }
}

async fn say(caption: CoEntity, color: Color, line: &str) -> Result {
    caption.insert(TextColor(color))?;
    stage::typewrite(caption, line).await?;
    caption.co().seconds(1.2).await;
    Ok(())
}

async fn walk(actor: CoEntity, to: f32, seconds: f32) -> Result {
    let from = actor.get::<Transform>()?.translation.x;
    let paces = (seconds * 4.0).round();
    let step = move |transform: &mut Transform, k: f32| {
        transform.translation.x = from.lerp(to, k);
        transform.translation.y = STANDING + 7.0 * arc((k * paces).fract());
    };
    actor.tween(seconds, step).await
}

async fn hop(actor: CoEntity) -> Result {
    actor.tween(0.45, |transform: &mut Transform, k| transform.translation.y = STANDING + 50.0 * arc(k)).await
}

async fn glide(prop: CoEntity, to: Vec2, seconds: f32) -> Result {
    let path = prop.animate(seconds, |at: &mut Transform| &mut at.translation).to(to.extend(SPARK_Z));
    path.ease(EaseFunction::SineInOut).await
}

async fn fade(prop: CoEntity, to: f32, seconds: f32) -> Result {
    let to = prop.read(|sprite: &Sprite| sprite.color.with_alpha(to))?;
    prop.animate(seconds, |sprite: &mut Sprite| &mut sprite.color).to(to).await
}

fn arc(k: f32) -> f32 {
    4.0 * k * (1.0 - k)
}

const STANDING: f32 = stage::GROUND + 56.0;
const SPARK_Z: f32 = 2.0;
const LAMP: Vec2 = vec2(330.0, 110.0);

#[derive(Clone, Copy)]
struct Set {
    keeper: CoEntity,
    courier: CoEntity,
    spark: CoEntity,
    lamp: CoEntity,
    dawn: CoEntity,
    curtain: CoEntity,
    caption: CoEntity,
}

impl Set {
    fn all(self) -> [CoEntity; 7] {
        [self.keeper, self.courier, self.spark, self.lamp, self.dawn, self.curtain, self.caption]
    }
}

fn build_set(co: Co) -> Result<Set> {
    let dawn = co.run(|art: Res<stage::Art>| art.haze(Color::srgba(1.0, 0.5, 0.35, 0.0)))?;
    let curtain = Sprite::from_color(Color::BLACK, stage::SIZE * 4.0);
    let under_the_actors =
        Node { position_type: PositionType::Absolute, left: px(170), bottom: px(50), ..default() };
    let keeper = stage::spawn_sprite(co, "robot", stage::GOLD, 84.0, vec3(230.0, STANDING, 1.0))?;
    keeper.with(|sprite: &mut Sprite| sprite.flip_x = true)?;
    Ok(Set {
        keeper,
        courier: stage::spawn_sprite(co, "robot", stage::MINT, 84.0, vec3(-540.0, STANDING, 1.0))?,
        spark: stage::spawn_sprite(co, "glow", stage::GOLD, 70.0, vec3(-500.0, -80.0, SPARK_Z))?,
        lamp: stage::spawn_sprite(co, "glow", stage::GOLD.with_alpha(0.0), 360.0, LAMP.extend(3.0))?,
        dawn: co.on(co.spawn((dawn, Transform::from_xyz(0.0, 0.0, -18.0)))),
        curtain: co.on(co.spawn((curtain, Transform::from_xyz(0.0, 0.0, 9.0)))),
        caption: co.on(co.spawn((stage::text("", 22.0), under_the_actors))),
    })
}

fn build_scenery(art: Res<stage::Art>, mut commands: Commands) {
    commands.spawn(stage::ground());
    for (x, width) in [(-380.0, 700.0), (20.0, 620.0), (420.0, 760.0)] {
        let hill = art.sprite("disc", Color::srgb(0.08, 0.09, 0.19), width);
        commands.spawn((hill, Transform::from_xyz(x, -420.0, -10.0)));
    }
    for band in 0..5 {
        let color = [stage::PAPER, stage::ROSE][band % 2].mix(&stage::NIGHT, 0.4);
        let (width, y) = (84.0 - 7.0 * band as f32, stage::GROUND + 25.0 + 50.0 * band as f32);
        commands.spawn((Sprite::from_color(color, vec2(width, 50.0)), Transform::from_xyz(LAMP.x, y, -2.0)));
    }
    for (size, rise, color) in
        [(vec2(40.0, 60.0), 0.0, stage::PANEL), (vec2(72.0, 10.0), 30.0, stage::BUTTON)]
    {
        commands.spawn((
            Sprite::from_color(color, size),
            Transform::from_xyz(LAMP.x, LAMP.y + rise, rise / 30.0),
        ));
    }
}

#[path = "common/stage.rs"]
mod stage;

fn main() -> AppExit {
    stage::app("cutscene", "Space: skip    R: play again")
        .add_plugins(CoroutinePlugin::default())
        .add_systems(
            Startup,
            (build_scenery, |mut commands: Commands| _ = commands.start_coroutine(director)),
        )
        .run()
}
