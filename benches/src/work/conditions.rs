//! A test of one component in each frame, which never holds.

use super::{defer, fresh, start};
use crate::harness::{Contender::*, Form, Position, Work};
use bevy::prelude::*;
use bevy_defer::AsyncWorld;
use bevy_yield::prelude::*;

const WATCH: Form = (Defer, |app, n| fresh(app, n, watch));

pub const SYSTEM: Work = Work {
    name: "until",
    title: "`until` with a system",
    updates: 1,
    sizes: &[10_000],
    forms: &[(Yield, |app, n| fresh(app, n, |it| start(it, with_system))), WATCH],
};

pub const COMPONENT: Work = Work {
    title: "`until` on a component",
    forms: &[(Yield, |app, n| fresh(app, n, |it| start(it, |co: Co| co.me().until(is_behind)))), WATCH],
    ..SYSTEM
};

fn is_behind(at: &Position) -> bool {
    at.0.x < 0.0
}

async fn with_system(co: Co) {
    co.until(move |all: Query<&Position>| all.get(co.entity()).is_ok_and(is_behind)).await;
}

fn watch(entity: EntityWorldMut) {
    let id = entity.id();
    let test = move |world: &mut World| world.get(id).is_some_and(is_behind).then_some(());
    defer(entity.world(), async move { AsyncWorld.watch(test).await });
}
