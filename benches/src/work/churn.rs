//! One frame spawns and starts all. The next resumes and despawns them. bevy_flurx is left out:
//! its start is quadratic, so this row would say nothing else about it.

use super::{
    defer,
    resume::{bump_all, bump_each_frame, defer_through_world},
};
use crate::harness::{Banked, Contender, Position, Work};
use bevy::prelude::*;
use bevy_yield::prelude::*;

pub const WORK: Work = Work {
    name: "churn",
    title: "Spawn, start, resume, despawn",
    updates: 2,
    forms: &[
        (Contender::Yield, |app, n| {
            churn(app, n, |world| _ = world.spawn((Position::default(), Coroutines::new(bump_each_frame))))
        }),
        (Contender::Defer, |app, n| {
            churn(app, n, |world| {
                let entity = world.spawn(Position::default()).id();
                defer(world, defer_through_world(entity));
            });
        }),
        (Contender::System, |app, n| {
            churn(app.add_systems(Update, bump_all), n, |world| _ = world.spawn(Position::default()))
        }),
    ],
};

fn churn(app: &mut App, count: usize, spawn: fn(&mut World)) {
    let every_other = |first: bool| {
        move |mut flip: Local<bool>| {
            *flip = !*flip;
            *flip == first
        }
    };
    let spawn_all = move |world: &mut World| (0..count).for_each(|_| spawn(world));
    app.add_systems(PreUpdate, spawn_all.run_if(every_other(true)))
        .add_systems(PostUpdate, despawn_all.run_if(every_other(false)));
}

fn despawn_all(all: Query<(Entity, &Position)>, mut banked: ResMut<Banked>, mut commands: Commands) {
    for (entity, at) in &all {
        banked.0 += f64::from(at.0.x);
        commands.entity(entity).despawn();
    }
}
