use bevy_yield::prelude::*;

#[saved]
async fn generic<T>(co: SavedCo, value: T) {}

#[saved]
async fn hidden_generic(co: SavedCo, value: impl Clone) {}

#[saved]
fn not_async(co: SavedCo) {}

#[saved]
async fn plain_co(co: Co) {}

#[saved]
async fn pattern(co: SavedCo, (x, y): (f32, f32)) {}

#[saved(restarts)]
async fn unknown_option(co: SavedCo) {}

struct Boss;

impl Boss {
    #[saved]
    async fn method(&self, co: SavedCo) {}
}

#[saved]
async fn one_name_twice(co: SavedCo) {
    #[saved(at = "nap")]
    co.next_frame().await;
    #[saved(at = "nap")]
    co.next_frame().await;
}

#[saved]
async fn name_without_await(co: SavedCo) {
    #[saved(at = "nap")]
    co.entity();
}

#[saved]
async fn former_name_of_two(co: SavedCo) {
    #[saved(was = "at")]
    let (x, y) = (1, 2);
}

const _: Option<SavedCo> = None;

fn main() {}
