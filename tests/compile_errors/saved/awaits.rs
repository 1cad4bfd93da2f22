use bevy_yield::prelude::*;

#[saved]
async fn foreign_future(co: SavedCo) {
    std::future::ready(()).await;
}

async fn helper(co: Co) {}

#[saved]
async fn ordinary_helper(co: SavedCo) {
    helper(*co).await;
}

#[saved]
async fn all_of_a_list(co: SavedCo) {
    join_all([co.seconds(1.0)]).await;
}

#[saved]
async fn first_of_a_list(co: SavedCo) {
    race_all([co.seconds(1.0)]).await;
}

#[saved]
async fn background(co: SavedCo) {
    co.background(async {}).await;
}

#[saved]
async fn signal(co: SavedCo) {
    let (_sender, mut receiver) = co.signal::<u32>();
    _ = receiver.next().await;
}

#[saved]
async fn async_block(co: SavedCo) {
    race((co.seconds(1.0), async { co.next_frame().await })).await;
}

#[saved]
async fn ordinary_call(co: SavedCo) {
    co.call(|co: Co| co.next_frame()).await;
}

#[saved]
async fn in_a_macro(co: SavedCo) {
    assert!(co.timeout(1.0, co.next_frame()).await.is_ok());
}

#[saved]
async fn in_a_guard(co: SavedCo) {
    match 1 {
        1 if co.timeout(1.0, co.next_frame()).await.is_ok() => {}
        _ => {}
    }
}

#[saved]
async fn late_in_a_let_chain(co: SavedCo) {
    if let Some(_) = Some(1)
        && let Ok(()) = co.timeout(1.0, co.next_frame()).await
    {}
}

#[saved]
async fn left_of_an_assignment(co: SavedCo) {
    [0][co.until_some(|| Some(0)).await] = 1;
}

#[saved]
async fn under_cfg(co: SavedCo) {
    #[cfg(unix)]
    co.next_frame().await;
}

#[saved]
async fn condition_with_effects(co: SavedCo) {
    co.until(later_than(co.elapsed())).await;
}

#[saved]
async fn inner_item(co: SavedCo) {
    loop {
        const PAUSE: f32 = 1.0;
        co.seconds(PAUSE).await;
    }
}

#[saved]
async fn shadowing_ref_mut(co: SavedCo, mut ammo: Option<u32>) {
    if let Some(ref mut ammo) = ammo {
        co.next_frame().await;
    }
}

#[saved]
async fn else_that_goes_on(co: SavedCo) {
    let Some(_) = Some(1) else { co.next_frame().await };
}

fn main() {}
