use super::{CHARTED, defer, flurx_each_frame, spawn, start};
use crate::harness::{Contender, Position, Work};
use bevy::prelude::*;
use bevy_defer::AsyncWorld;
use bevy_yield::prelude::*;

pub const WORK: Work = Work {
    name: "motion",
    title: "`each_frame` motion",
    updates: 1,
    sizes: CHARTED,
    forms: &[
        (Contender::Yield, |app, n| {
            spawn(app, n, velocity, |e, _| start(e, Coroutine::new(ours).group("enemies")))
        }),
        (Contender::Defer, |app, n| spawn(app, n, velocity, |e, _| defer(e.world(), deferred(e.id())))),
        (Contender::Flurx, |app, n| spawn(app, n, velocity, |entity, _| flurx(entity))),
        (Contender::System, |app, n| spawn(app.add_systems(Update, move_all), n, velocity, |_, _| {})),
    ],
};

#[derive(Component)]
struct Velocity(Vec3);

fn velocity() -> Velocity {
    Velocity(Vec3::new(60.0, 1.0, 2.0))
}

async fn ours(co: Co) -> Result {
    co.each_frame::<(&mut Position, &Velocity), _>(|(mut at, velocity), dt| {
        at.0 += velocity.0 * dt;
        ControlFlow::Continue(())
    })
    .await
}

async fn deferred(entity: Entity) {
    let step = move |world: &mut World, dt: std::time::Duration| {
        let mut entity = world.entity_mut(entity);
        let velocity = entity.get::<Velocity>()?.0;
        entity.get_mut::<Position>()?.0 += velocity * dt.as_secs_f32();
        None::<()>
    };
    AsyncWorld.timed_routine(step, ()).await;
}

fn flurx(entity: EntityWorldMut) {
    let id = entity.id();
    flurx_each_frame(entity, move |time: Res<Time>, mut all: Query<(&mut Position, &Velocity)>| {
        all.get_mut(id).map(|(mut at, velocity)| at.0 += velocity.0 * time.delta_secs()).is_err()
    });
}

fn move_all(time: Res<Time>, mut all: Query<(&mut Position, &Velocity)>) {
    let dt = time.delta_secs();
    all.iter_mut().for_each(|(mut at, velocity)| at.0 += velocity.0 * dt);
}
