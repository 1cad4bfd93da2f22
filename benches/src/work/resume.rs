use super::{defer, defer_bump, flurx_each_frame, spawn};
use crate::harness::{Contender, Position, Work};
use bevy::prelude::*;
use bevy_defer::AsyncWorld;
use bevy_yield::prelude::*;

pub const WORK: Work = Work {
    name: "resume",
    title: "Resume every frame",
    updates: 1,
    forms: &[
        (Contender::Yield, |app, n| spawn(app, n, || Coroutines::new(bump_each_frame), |_, _| {})),
        (Contender::Defer, |app, n| {
            spawn(app, n, || (), |e, _| defer(e.world(), defer_through_world(e.id())))
        }),
        (Contender::Defer, |app, n| {
            spawn(app, n, || (), |e, _| defer(e.world(), defer_through_accessor(e.id())))
        }),
        (Contender::Flurx, |app, n| spawn(app, n, || (), |entity, _| flurx(entity))),
        (Contender::System, |app, n| spawn(app.add_systems(Update, bump_all), n, || (), |_, _| {})),
    ],
};

pub async fn bump_each_frame(co: Co) -> Result {
    loop {
        co.with(|at: &mut Position| at.0.x += 1.0)?;
        co.next_frame().await;
    }
}

pub async fn defer_through_world(entity: Entity) {
    while defer_bump(entity) {
        AsyncWorld.yield_now().await;
    }
}

async fn defer_through_accessor(entity: Entity) {
    let position = AsyncWorld.entity(entity).component::<Position>();
    while position.get_mut(|at| at.0.x += 1.0).is_ok() {
        AsyncWorld.yield_now().await;
    }
}

fn flurx(entity: EntityWorldMut) {
    let id = entity.id();
    flurx_each_frame(entity, move |mut all: Query<&mut Position>| {
        all.get_mut(id).map(|mut at| at.0.x += 1.0).is_err()
    });
}

pub fn bump_all(mut all: Query<&mut Position>) {
    all.iter_mut().for_each(|mut at| at.0.x += 1.0);
}
