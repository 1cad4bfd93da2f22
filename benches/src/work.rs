//! The work, as each contender does it best.

pub mod asleep;
mod churn;
pub mod closures;
pub mod depth;
mod motion;
mod resume;
mod timers;
mod tweens;

use crate::harness::{Position, Work};
use bevy::prelude::*;
use bevy_defer::{AsyncExecutor, AsyncWorld};
use bevy_flurx::prelude::{Reactor, wait};

pub const ALL: &[Work] = &[resume::WORK, timers::WORK, asleep::WORK, motion::WORK, tweens::WORK, churn::WORK];

/// Spawns entities, and hands each to `start` with its number.
fn spawn<B: Bundle>(app: &mut App, count: usize, bundle: fn() -> B, start: impl Fn(EntityWorldMut, usize)) {
    for index in 0..count {
        start(app.world_mut().spawn((Position::default(), bundle())), index);
    }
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
