//! A resume in each frame, with the things that a game's coroutines have around them.

use super::{CHARTED, CROWD, defer, defer_bump, flurx_each_frame, fresh, start};
use crate::harness::{Contender::*, Form, Position, Work};
use bevy::prelude::*;
use bevy_defer::AsyncWorld;
use bevy_yield::prelude::*;
use futures_lite::future::{or, zip};

const HOUR: f32 = 3600.0;

const THEIR_PLAIN: Form = (Defer, |app, n| fresh(app, n, their_plain));
const THEIR_TIMEOUT: Form = (Defer, |app, n| fresh(app, n, their_timeout));
const BY_HAND: Form = (System, |app, n| fresh(app.add_systems(Update, bump_all), n, |_| {}));

const fn work(name: &'static str, title: &'static str, forms: &'static [Form]) -> Work {
    Work { name, title, updates: 1, sizes: CROWD, forms }
}

pub const FULL: Work = Work {
    sizes: CHARTED,
    ..work("full", "A resume with all four", &[(Yield, |app, n| fresh(app, n, full)), THEIR_TIMEOUT, BY_HAND])
};

pub const PLAIN: Work = Work {
    sizes: CHARTED,
    ..work(
        "plain",
        "A plain resume",
        &[
            (Yield, |app, n| fresh(app, n, plain)),
            THEIR_PLAIN,
            (Flurx, |app, n| fresh(app, n, flurx)),
            BY_HAND,
        ],
    )
};

pub const GROUP: Work = work(
    "group",
    "With a group",
    &[
        (Yield, |app, n| fresh(app, n, |it| start(it, Coroutine::new(bump_each_frame).group("enemies")))),
        THEIR_PLAIN,
    ],
);

pub const CLEANUP: Work = work(
    "cleanup",
    "With a clean-up",
    &[(Yield, |app, n| fresh(app, n, |it| start(it, with_cleanup))), THEIR_PLAIN],
);

pub const TIMEOUT: Work = work(
    "timeout",
    "Under a timeout",
    &[(Yield, |app, n| fresh(app, n, |it| start(it, under_timeout))), THEIR_TIMEOUT],
);

pub const CALL: Work =
    work("call", "In a call", &[(Yield, |app, n| fresh(app, n, |it| start(it, in_call))), THEIR_PLAIN]);

pub const SPEED: Work = work(
    "speed",
    "With a speed",
    &[
        (Yield, |app, n| fresh(app, n, |mut it| it.start_coroutine(bump_each_frame).set_speed(0.5))),
        THEIR_PLAIN,
    ],
);

pub const SUBSCRIPTION: Work = work(
    "subscription",
    "With a subscription",
    &[(Yield, |app, n| fresh(app, n, |it| start(it, subscribed))), THEIR_PLAIN],
);

pub const JOIN: Work = work(
    "join",
    "In a `join`",
    &[(Yield, |app, n| fresh(app, n, |it| start(it, in_join))), (Defer, |app, n| fresh(app, n, their_join))],
);

pub const THREE_CALLS: Work = work(
    "calls",
    "Three calls deep",
    &[
        (Yield, |app, n| fresh(app, n, |it| start(it, |co: Co| co.call(|co: Co| co.call(in_call))))),
        THEIR_PLAIN,
    ],
);

pub const PAIR: Work = work(
    "pair",
    "Two on one entity",
    &[
        (Yield, |app, n| {
            fresh(app, n, |mut it| _ = it.insert(Coroutines::new(bump_each_frame).with(bump_each_frame)))
        }),
        (Defer, |app, n| fresh(app, n, their_pair)),
    ],
);

pub async fn bump_each_frame(co: Co) -> Result {
    loop {
        co.with(|at: &mut Position| at.0.x += 1.0)?;
        co.next_frame().await;
    }
}

pub fn plain(entity: EntityWorldMut) {
    start(entity, bump_each_frame);
}

/// An ordinary enemy: a group, a clean-up, a timeout and a call.
pub fn full(entity: EntityWorldMut) {
    let body = async |co: Co| {
        co.on_end(|_| {});
        co.timeout(HOUR, co.call(bump_each_frame)).await?
    };
    start(entity, Coroutine::new(body).group("enemies"));
}

async fn with_cleanup(co: Co) -> Result {
    co.on_end(|_| {});
    bump_each_frame(co).await
}

async fn under_timeout(co: Co) -> Result {
    co.timeout(HOUR, bump_each_frame(co)).await?
}

async fn in_call(co: Co) -> Result {
    co.call(bump_each_frame).await
}

async fn subscribed(co: Co) -> Result {
    let _exits = co.messages::<AppExit>();
    bump_each_frame(co).await
}

async fn in_join(co: Co) -> Result {
    join((bump_each_frame(co), co.seconds(HOUR))).await.0
}

async fn their_loop(entity: Entity) {
    while defer_bump(entity) {
        AsyncWorld.yield_now().await;
    }
}

pub fn their_plain(entity: EntityWorldMut) {
    defer(entity.world(), their_loop(entity.id()));
}

/// bevy_defer has no groups, clean-ups or calls.
pub fn their_timeout(entity: EntityWorldMut) {
    let id = entity.id();
    defer(entity.world(), async move { or(their_loop(id), AsyncWorld.sleep(HOUR)).await });
}

fn their_pair(entity: EntityWorldMut) {
    for _ in 0..2 {
        defer(entity.world(), their_loop(entity.id()));
    }
}

fn their_join(entity: EntityWorldMut) {
    let id = entity.id();
    defer(entity.world(), async move { zip(their_loop(id), AsyncWorld.sleep(HOUR)).await });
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
