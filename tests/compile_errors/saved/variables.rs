use bevy_yield::prelude::*;

#[saved]
async fn reference(co: SavedCo, names: Vec<String>) {
    let first = &names[0];
    co.next_frame().await;
    println!("{first}");
}

#[saved]
async fn closure(co: SavedCo) {
    let double = |number: u32| 2 * number;
    co.next_frame().await;
    double(1);
}

#[derive(bevy_ecs::message::Message, Clone)]
struct Plain;

#[saved]
async fn message(co: SavedCo) {
    co.message::<Plain>().await;
}

#[saved]
async fn iterator(co: SavedCo) {
    for _ in "text".chars() {
        co.next_frame().await;
    }
}

fn main() {}
