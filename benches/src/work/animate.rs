//! One long, linear motion of a translation for each entity.

use crate::harness::{Contender, Position};
use bevy::{ecs::schedule::ScheduleLabel, prelude::*};
use bevy_yield::prelude::*;
use std::time::Duration;

const LENGTH: Duration = Duration::from_secs(3600);
const GOAL: Vec3 = Vec3::new(3600.0, 1.0, 2.0);

pub type Build = fn(usize) -> App;

pub const FORMS: [(&str, Build); 4] =
    [("`tween`", tween), ("`animate`", animate), ("bevy_tweening", tweening), ("bevy_tween", their_tween)];

/// The last entity reports its progress, so that the apps can be checked against each other.
fn fill(mut app: App, count: usize, begin: impl Fn(EntityWorldMut)) -> App {
    (0..count - 1).for_each(|_| begin(app.world_mut().spawn(Transform::default())));
    begin(app.world_mut().spawn((Transform::default(), Position::default())));
    app.add_systems(Last, |mut last: Single<(&Transform, &mut Position)>| last.1.0 = last.0.translation);
    app
}

fn tween(count: usize) -> App {
    let body = |co: Co| {
        let from = co.get::<Transform>().unwrap().translation;
        let to = std::hint::black_box(GOAL);
        co.tween(LENGTH.as_secs_f64(), move |it: &mut Transform, k| it.translation = from.lerp(to, k))
    };
    fill(Contender::Yield.app(), count, |mut entity| _ = entity.insert(Coroutines::new(body)))
}

fn animate(count: usize) -> App {
    let body = async |co: Co| {
        co.animate(LENGTH.as_secs_f64(), |it: &mut Transform| &mut it.translation).to(GOAL).await
    };
    fill(Contender::Yield.app(), count, |mut entity| _ = entity.insert(Coroutines::new(body)))
}

fn tweening(count: usize) -> App {
    use bevy_tweening::{Tween, TweenAnim, TweeningPlugin, lens::TransformPositionLens};
    let mut app = Contender::System.app();
    app.add_plugins(TweeningPlugin);
    fill(app, count, |mut entity| {
        let lens = TransformPositionLens { start: Vec3::ZERO, end: GOAL };
        entity.insert(TweenAnim::new(Tween::new(EaseFunction::Linear, LENGTH, lens)));
    })
}

fn their_tween(count: usize) -> App {
    use bevy_tween::{interpolate::translation, prelude::*};
    let mut app = Contender::System.app();
    app.add_plugins(DefaultTweenPlugins::<()>::in_schedule(PostUpdate.intern()));
    fill(app, count, |mut entity| {
        let motion = entity.id().into_target().with(translation(Vec3::ZERO, GOAL));
        let id = entity.id();
        entity.world_scope(|world| {
            world.commands().entity(id).animation().insert_tween_here(LENGTH, EaseKind::Linear, motion);
            world.flush();
        });
    })
}
