use super::{CHARTED, defer, defer_bump, spawn};
use crate::harness::{Contender, Position, Work};
use bevy::prelude::*;
use bevy_defer::AsyncWorld;
use bevy_flurx::prelude::{Reactor, delay};
use bevy_yield::prelude::*;
use std::time::Duration;

const NAP: Duration = Duration::from_secs(3600);

/// The hand-written form is an app with the same entities and no coroutine plugin at all.
pub const WORK: Work = Work {
    name: "asleep",
    title: "All asleep",
    updates: 1,
    sizes: CHARTED,
    forms: &[
        (Contender::Yield, |app, n| {
            spawn(app, n, || (), |mut e, _| _ = e.start_coroutine(Coroutine::new(ours).group("enemies")))
        }),
        (Contender::Defer, |app, n| spawn(app, n, || (), |e, _| defer(e.world(), deferred(e.id())))),
        (Contender::Flurx, |app, n| spawn(app, n, || (), |entity, _| flurx(entity))),
        (Contender::System, |app, n| spawn(app, n, || (), |_, _| {})),
    ],
};

async fn ours(co: Co) -> Result {
    co.wait(NAP).await;
    co.with(|at: &mut Position| at.0.x += 1.0)
}

async fn deferred(entity: Entity) {
    AsyncWorld.sleep(NAP).await;
    defer_bump(entity);
}

fn flurx(mut entity: EntityWorldMut) {
    entity.insert(Reactor::schedule(|task| async move {
        task.will(Update, delay::time().with(NAP)).await;
    }));
}
