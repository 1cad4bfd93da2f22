use bevy_yield::prelude::*;

#[derive(bevy_ecs::component::Component)]
struct Height(f32);

#[saved]
async fn closure_that_counts(co: SavedCo) -> bevy_ecs::error::Result {
    let mut speed = 0.0;
    co.each_frame_for::<&mut Height>(1.0, move |mut height, seconds| {
        speed += seconds;
        height.0 -= speed;
    })
    .await
}

fn main() {}
