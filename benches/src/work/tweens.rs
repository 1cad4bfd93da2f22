use super::{CROWD, defer, flurx_each_frame, spawn};
use crate::harness::{Contender, Position, Work};
use bevy::prelude::*;
use bevy_defer::{AsyncWorld, tween::Playback};
use bevy_yield::prelude::*;
use std::time::Duration;

const SECONDS: f32 = 0.5;

pub const WORK: Work = Work {
    name: "tweens",
    title: "Back-to-back tweens",
    updates: 1,
    sizes: CROWD,
    forms: &[
        (Contender::Yield, |app, n| spawn(app, n, || (ballast(), Coroutines::new(ours)), |_, _| {})),
        (Contender::Defer, |app, n| {
            spawn(app, n, ballast, |e, _| defer(e.world(), defer_interpolate(e.id())))
        }),
        (Contender::Defer, |app, n| spawn(app, n, ballast, |e, _| defer(e.world(), defer_routine(e.id())))),
        (Contender::Flurx, |app, n| spawn(app, n, ballast, |entity, _| flurx(entity))),
        (Contender::System, |app, n| {
            spawn(app.add_systems(Update, tween_all), n, || (ballast(), Progress(0.0)), |_, _| {})
        }),
    ],
};

#[derive(Component, Default)]
struct Ballast<const N: usize>(#[expect(dead_code, reason = "it only takes up room")] [f32; 4]);

/// With `Position`, ten components.
fn ballast() -> impl Bundle {
    type Three<const A: usize, const B: usize, const C: usize> = (Ballast<A>, Ballast<B>, Ballast<C>);
    <(Three<0, 1, 2>, Three<3, 4, 5>, Three<6, 7, 8>)>::default()
}

fn apply(at: &mut Position, k: f32) {
    at.0.x += 1.0;
    at.0.y = k;
}

async fn ours(co: Co) -> Result {
    loop {
        co.tween(SECONDS, apply).await?;
    }
}

async fn defer_interpolate(entity: Entity) {
    loop {
        let position = AsyncWorld.entity(entity).component::<Position>();
        _ = position.interpolate(|k| k, apply, |k| k, SECONDS, Playback::Once, ()).await;
    }
}

async fn defer_routine(entity: Entity) {
    loop {
        let mut progress = Progress(0.0);
        let step = move |world: &mut World, dt: Duration| {
            progress.step(&mut *world.get_mut(entity)?, dt.as_secs_f32()).then_some(())
        };
        AsyncWorld.timed_routine(step, ()).await;
    }
}

#[derive(Component)]
struct Progress(f32);

impl Progress {
    /// Gives whether the tween ended and began again.
    fn step(&mut self, at: &mut Position, dt: f32) -> bool {
        self.0 += dt;
        apply(at, (self.0 / SECONDS).min(1.0));
        let is_over = self.0 >= SECONDS;
        if is_over {
            self.0 = 0.0;
        }
        is_over
    }
}

fn flurx(entity: EntityWorldMut) {
    let (id, mut progress) = (entity.id(), Progress(0.0));
    flurx_each_frame(entity, move |time: Res<Time>, mut all: Query<&mut Position>| {
        all.get_mut(id).map(|mut at| progress.step(&mut at, time.delta_secs())).is_err()
    });
}

fn tween_all(time: Res<Time>, mut all: Query<(&mut Progress, &mut Position)>) {
    let dt = time.delta_secs();
    all.iter_mut().for_each(|(mut progress, mut at)| _ = progress.step(&mut at, dt));
}
