use bevy_yield::prelude::*;

#[saved]
async fn in_a_closure(co: SavedCo) {
    (0..2).for_each(|_| co.on_end(|_| {}));
}

#[saved]
async fn branch(co: SavedCo) {
    co.branch(|co: Co| co.next_frame());
}

#[saved]
async fn block_for_a_closure(co: SavedCo) {
    co.on_end({
        let then = co.elapsed();
        move |_| println!("{then:?}")
    });
}

#[saved]
async fn under_cfg(co: SavedCo) {
    #[cfg(unix)]
    let _guard = co.on_drop(|_| {});
}

fn main() {}
