use bevy_yield::prelude::*;

fn main() {
    Coroutines::new(async {});
}
