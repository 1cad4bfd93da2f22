use bevy_yield::prelude::*;

fn main() {
    Coroutines::new(async |co: Co| {
        let held = std::rc::Rc::new(1);
        co.next_frame().await;
        drop(held)
    });
}
