//! The keys, and the drawing.

use crate::{
    fight::{self, Boss, Hero, REACH},
    snapshot::{Snapshot, save_file},
    stage::{self, Art, GOLD, GROUND, MINT, ROSE},
};
use bevy::prelude::*;
use bevy_yield::{RunLastCoroutines, prelude::*};
use std::collections::VecDeque;

const REMEMBERED_FRAMES: usize = 1200;

#[derive(Resource, Default)]
struct Notice(String);

#[derive(Component)]
struct Danger;

#[derive(Component)]
struct Status;

pub fn run() -> AppExit {
    stage::app("save and rewind", "Arrows: dodge    S: save    L: load    hold R: rewind")
        .add_plugins(fight::plugin)
        .init_resource::<Notice>()
        .add_systems(PostStartup, set_scene)
        .add_systems(Update, walk)
        // All that this frame has sent to the coroutines has reached them by then, so a save is whole.
        .add_systems(RunLastCoroutines, (save_or_load, rewind).chain().after(CoroutineSystems::Last))
        .add_systems(RunCoroutines, (show_fighters, show_danger, show_status).after(CoroutineSystems::Main))
        .run()
}

fn walk(keys: Res<ButtonInput<KeyCode>>, time: Res<Time>, mut hero: Single<&mut Hero>) {
    let direction =
        f32::from(keys.pressed(KeyCode::ArrowRight)) - f32::from(keys.pressed(KeyCode::ArrowLeft));
    hero.x = (hero.x + 260.0 * direction * time.delta_secs()).clamp(-420.0, 420.0);
}

fn save_or_load(world: &mut World) {
    let keys = world.resource::<ButtonInput<KeyCode>>();
    let (what, result) = if keys.just_pressed(KeyCode::KeyS) {
        ("Saved", Snapshot::take(world).and_then(|now| now.write(&save_file())))
    } else if keys.just_pressed(KeyCode::KeyL) {
        ("Loaded", Snapshot::read(&save_file()).and_then(|saved| saved.restore(world)))
    } else {
        return;
    };
    world.resource_mut::<Notice>().0 = match result {
        Ok(()) => format!("{what} {}", save_file().display()),
        Err(error) => {
            format!("Not {}: {}", what.to_lowercase(), error.to_string().lines().next().unwrap_or_default())
        }
    };
}

fn rewind(world: &mut World, mut past: Local<VecDeque<Snapshot>>) -> Result {
    if !world.resource::<ButtonInput<KeyCode>>().pressed(KeyCode::KeyR) {
        if past.len() == REMEMBERED_FRAMES {
            past.pop_front();
        }
        past.push_back(Snapshot::take(world)?);
        return Ok(());
    }
    // The oldest stays, so that time stands still there.
    let earlier = if past.len() > 1 { past.pop_back() } else { past.back().cloned() };
    earlier.map_or(Ok(()), |earlier| earlier.restore(world))
}

fn set_scene(
    mut commands: Commands,
    art: Res<Art>,
    boss: Single<Entity, With<Boss>>,
    hero: Single<Entity, With<Hero>>,
) {
    commands.spawn(stage::ground());
    commands.spawn((Danger, Sprite::from_color(ROSE, vec2(2.0 * REACH, 14.0))));
    commands.spawn((Status, stage::text("", 20.0), stage::top_left()));
    commands.entity(*boss).insert(art.sprite("eye", GOLD, 130.0));
    commands.entity(*hero).insert(art.sprite("robot", MINT, 48.0));
}

fn show_fighters(
    boss: Single<(&Boss, &mut Transform, &mut Sprite)>,
    hero: Single<(&Hero, &mut Transform), Without<Boss>>,
) {
    let (boss, mut transform, mut sprite) = boss.into_inner();
    transform.translation = vec3(boss.x, GROUND + 65.0 + boss.height, 0.0);
    transform.scale = Vec3::splat(1.0 + 0.2 * boss.charge);
    sprite.color = GOLD.mix(&ROSE, boss.charge);
    let (hero, mut transform) = hero.into_inner();
    transform.translation = vec3(hero.x, GROUND + 32.0, 1.0);
}

fn show_danger(boss: Single<&Boss>, danger: Single<(&mut Transform, &mut Sprite), With<Danger>>) {
    let (mut transform, mut sprite) = danger.into_inner();
    transform.translation = vec3(boss.x, GROUND - 7.0, 0.0);
    sprite.color.set_alpha(boss.charge);
}

fn show_status(hero: Single<&Hero>, notice: Res<Notice>, mut status: Single<&mut Text, With<Status>>) {
    status.0 = format!("Hits taken: {}\n{}", hero.hits, notice.0);
}
