use super::{fresh, start};
use crate::harness::{Contender, Position};
use bevy::prelude::*;
use bevy_yield::prelude::*;

pub const PER_UPDATE: u32 = 100;

/// An app in which one of some sleepers is slowed and freed again, many times in each update.
pub fn app(others: usize) -> App {
    let mut app = Contender::Yield.app();
    fresh(&mut app, others, |entity| start(entity, sleep));
    fresh(&mut app, 1, |mut entity| _ = entity.insert(Coroutines::new(sleep).with(flicker)));
    app
}

async fn sleep(co: Co) {
    co.seconds(1e6).await;
}

async fn flicker(co: Co) -> Result {
    loop {
        for _ in 0..PER_UPDATE / 2 {
            let _slow = (co.me().scale_time(0.5), co.me().hold());
            // A start makes the runtime act on the guards.
            co.start(async |_: Co| {});
        }
        co.with(|at: &mut Position| at.0.x += 1.0)?;
        co.next_frame().await;
    }
}
