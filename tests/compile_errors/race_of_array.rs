use bevy_yield::prelude::*;

fn main() {
    Coroutines::new(async |co: Co| _ = race([co.next_frame()]).await);
}
