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

fn main() {}
