//! Entities that come and go.

use super::{
    Begin, CHARTED, CROWD,
    resume::{bump_all, full, plain, their_plain, their_timeout},
};
use crate::harness::{Banked, Contender::*, Position, Work};
use bevy::prelude::*;

pub const CHURNED_PLAIN: Work = Work {
    name: "churned",
    title: "After churn, plain",
    updates: 1,
    sizes: CROWD,
    forms: &[(Yield, |app, n| churned(app, n, plain)), (Defer, |app, n| churned(app, n, their_plain))],
};

pub const CHURNED_FULL: Work = Work {
    title: "After churn, with all four",
    forms: &[(Yield, |app, n| churned(app, n, full)), (Defer, |app, n| churned(app, n, their_timeout))],
    ..CHURNED_PLAIN
};

/// bevy_flurx is left out: its start is quadratic, so this row would say nothing else about it.
pub const BRIEF: Work = Work {
    name: "brief",
    title: "A life of two updates, with all four",
    updates: 2,
    sizes: CHARTED,
    forms: &[
        (Yield, |app, n| brief(app, n, full)),
        (Defer, |app, n| brief(app, n, their_timeout)),
        (System, |app, n| brief(app.add_systems(Update, bump_all), n, |_| {})),
    ],
};

fn spawn(world: &mut World, begin: Begin) -> Entity {
    let entity = world.spawn(Position::default()).id();
    begin(world.entity_mut(entity));
    entity
}

/// Replaces each entity three times on average, so that memory is no longer in the order of the starts.
fn churned(app: &mut App, count: usize, begin: Begin) {
    let mut entities: Vec<_> = (0..count).map(|_| spawn(app.world_mut(), begin)).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for replaced in 1..=3 * count {
        let entity = &mut entities[random.usize(..count)];
        app.world_mut().despawn(*entity);
        *entity = spawn(app.world_mut(), begin);
        if replaced % (count / 10) == 0 {
            app.update();
        }
    }
}

/// One update spawns and starts all. The next resumes and despawns them.
fn brief(app: &mut App, count: usize, begin: Begin) {
    let every_other = |first: bool| {
        move |mut flip: Local<bool>| {
            *flip = !*flip;
            *flip == first
        }
    };
    let spawn_all = move |world: &mut World| (0..count).for_each(|_| _ = spawn(world, begin));
    app.add_systems(PreUpdate, spawn_all.run_if(every_other(true)))
        .add_systems(PostUpdate, despawn_all.run_if(every_other(false)));
}

fn despawn_all(all: Query<(Entity, &Position)>, mut banked: ResMut<Banked>, mut commands: Commands) {
    for (entity, at) in &all {
        banked.0 += f64::from(at.0.x);
        commands.entity(entity).despawn();
    }
}
