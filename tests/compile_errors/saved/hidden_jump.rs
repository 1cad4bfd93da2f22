use bevy_yield::prelude::*;

macro_rules! skip {
    () => {
        continue
    };
}

#[saved]
async fn jump_in_a_macro(co: SavedCo) {
    loop {
        co.next_frame().await;
        skip!();
    }
}

#[saved]
async fn past_a_guard(co: SavedCo) {
    for _ in 0..2 {
        let _guard = co.on_drop(|_| {});
        skip!();
    }
}

fn main() {}
