//! Many step closure types over one crowd.

use super::spawn;
use crate::harness::{Contender, Position};
use bevy::prelude::*;
use bevy_yield::prelude::*;

/// An app in which each entity tweens with one of `kinds` closures, and moves on to another after
/// each tween if `hops`.
pub fn app(entities: usize, kinds: usize, hops: bool) -> App {
    let mut app = Contender::Yield.app();
    spawn(
        &mut app,
        entities,
        || (),
        |mut entity, index| {
            entity.start_coroutine(move |co| tween_on(co, index, kinds, hops));
        },
    );
    app
}

async fn tween_on(co: Co, mut seed: usize, kinds: usize, hops: bool) -> Result {
    loop {
        macro_rules! one_closure_each {
            ($($kind:literal)*) => {
                match seed % kinds {
                    $($kind => co.tween(0.5, |at: &mut Position, k| at.0 += Vec3::new(1.0, k, $kind as f32)).await?,)*
                    _ => unreachable!("there are 50 closures"),
                }
            };
        }
        one_closure_each!(
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24
            25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49
        );
        if hops {
            seed = (seed * 48_271 + 1) % 2_147_483_647;
        }
    }
}
