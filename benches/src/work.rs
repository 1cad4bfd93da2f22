//! The work, as each contender does it best.

pub mod animate;
pub mod asleep;
pub mod closures;
mod conditions;
pub mod depth;
pub mod guards;
mod lives;
mod motion;
mod resume;
mod timers;
mod tweens;

use crate::harness::{Position, Work};
use bevy::prelude::*;
use bevy_defer::{AsyncExecutor, AsyncWorld};
use bevy_flurx::prelude::{Reactor, wait};
use bevy_yield::{Coroutines, IntoCoroutine};

pub const ALL: &[Work] = &[
    resume::FULL,
    resume::PLAIN,
    resume::GROUP,
    resume::CLEANUP,
    resume::TIMEOUT,
    resume::CALL,
    resume::SPEED,
    resume::SUBSCRIPTION,
    resume::JOIN,
    resume::THREE_CALLS,
    resume::PAIR,
    lives::CHURNED_PLAIN,
    lives::CHURNED_FULL,
    lives::BRIEF,
    timers::WORK,
    conditions::SYSTEM,
    conditions::COMPONENT,
    motion::WORK,
    tweens::WORK,
    asleep::WORK,
];

const CROWD: &[usize] = &[100_000];
/// Work with several sizes is drawn in the chart.
const CHARTED: &[usize] = &[1_000, 10_000, 100_000];

/// Spawns entities, and hands each to `start` with its number.
fn spawn<B: Bundle>(app: &mut App, count: usize, bundle: fn() -> B, start: impl Fn(EntityWorldMut, usize)) {
    for index in 0..count {
        start(app.world_mut().spawn((Position::default(), bundle())), index);
    }
}

/// Gives a new entity its behaviour.
type Begin = fn(EntityWorldMut);

fn fresh(app: &mut App, count: usize, begin: Begin) {
    spawn(app, count, || (), |entity, _| begin(entity));
}

fn start(mut entity: EntityWorldMut, body: impl IntoCoroutine) {
    entity.insert(Coroutines::new(body));
}

fn defer(world: &World, task: impl Future + 'static) {
    world.non_send::<AsyncExecutor>().spawn_any(task);
}

/// bevy_defer's cheapest way to one component.
fn defer_bump(entity: Entity) -> bool {
    AsyncWorld.run(|world| world.get_mut::<Position>(entity).map(|mut at| at.0.x += 1.0).is_some())
}

/// bevy_flurx's cheapest way to run in every frame is one action that never ends.
fn flurx_each_frame<M: 'static>(
    mut entity: EntityWorldMut,
    system: impl IntoSystem<(), bool, M> + Send + Sync + 'static,
) {
    entity.insert(Reactor::schedule(move |task| async move {
        task.will(Update, wait::until(system)).await;
    }));
}
