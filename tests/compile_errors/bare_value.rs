use bevy_yield::prelude::*;

fn main() {
    Coroutines::new(async |_: Co| 5_u32);
}
