use bevy_yield::prelude::*;

fn main() {
    Coroutines::new(async |_: Co| std::io::Result::Ok(()));
}
