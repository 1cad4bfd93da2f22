use super::{CHARTED, defer, defer_bump, flurx_each_frame, spawn, start};
use crate::harness::{Contender, FRAME, Position, Work};
use bevy::prelude::*;
use bevy_defer::AsyncWorld;
use bevy_yield::prelude::*;

pub const WORK: Work = Work {
    name: "timers",
    title: "Repeating timers",
    updates: 1,
    sizes: CHARTED,
    forms: &[
        (Contender::Yield, |app, n| {
            spawn(
                app,
                n,
                || (),
                |e, i| start(e, Coroutine::new(move |co| ours(co, period(i))).group("enemies")),
            )
        }),
        (Contender::Defer, |app, n| {
            spawn(app, n, || (), |e, i| defer(e.world(), deferred(e.id(), period(i))))
        }),
        (Contender::Flurx, |app, n| spawn(app, n, || (), flurx)),
        (Contender::System, |app, n| {
            spawn(app.add_systems(Update, tick_all), n, || (), |mut e, i| _ = e.insert(Cooldown::new(i)));
        }),
    ],
};

/// From 0.1 to 1 s, in no order.
fn period(index: usize) -> f32 {
    0.1003 + (index * 7919 % 900) as f32 * 0.001
}

async fn ours(co: Co, period: f32) -> Result {
    co.on_end(|_| {});
    loop {
        co.seconds(period).await;
        co.with(|at: &mut Position| at.0.x += 1.0)?;
    }
}

async fn deferred(entity: Entity, period: f32) {
    // Its task begins an update later than the others do.
    let mut wait = period - FRAME.as_secs_f32();
    loop {
        AsyncWorld.sleep(wait).await;
        defer_bump(entity);
        wait = period;
    }
}

#[derive(Component)]
struct Cooldown(Timer);

impl Cooldown {
    fn new(index: usize) -> Self {
        Self(Timer::from_seconds(period(index), TimerMode::Once))
    }

    fn fires(&mut self, time: &Time) -> bool {
        let fires = self.0.tick(time.delta()).is_finished();
        if fires {
            self.0.reset();
        }
        fires
    }
}

fn flurx(entity: EntityWorldMut, index: usize) {
    let (id, mut cooldown) = (entity.id(), Cooldown::new(index));
    flurx_each_frame(entity, move |time: Res<Time>, mut all: Query<&mut Position>| {
        cooldown.fires(&time) && all.get_mut(id).map(|mut at| at.0.x += 1.0).is_err()
    });
}

fn tick_all(time: Res<Time>, mut all: Query<(&mut Cooldown, &mut Position)>) {
    all.iter_mut().for_each(|(mut cooldown, mut at)| {
        if cooldown.fires(&time) {
            at.0.x += 1.0;
        }
    });
}
