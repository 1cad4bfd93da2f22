use bevy_yield::prelude::*;

fn main() {
    Coroutines::new(|co| async move { co.next_frame().await });
}
