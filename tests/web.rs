//! What differs on the web: clocks that come from JavaScript, and background work with no threads.
//! The `rules` and `saved` tests run there too.

#![cfg(target_family = "wasm")]

mod common;

use bevy_platform::time::Instant;
use common::{test, *};

/// Gives the browser its turn, as happens between two frames.
async fn leave_frame() {
    bevy_tasks::AsyncComputeTaskPool::get().spawn(async {}).await;
}

#[test]
async fn background_work_runs_between_two_frames() {
    let mut game = Game::new();
    game.start(async |co: Co| say(co.background(|| 6 * 7).await));
    leave_frame().await;
    game.step(1);
    assert_said(["1 42"]);
}

#[test]
async fn background_work_that_has_not_begun_is_cancelled_by_a_stop() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(|co: Co| co.background(|| say("ran")));
    game.despawn(entity);
    leave_frame().await;
    game.step(1);
    assert_said([]);
    assert_eq!(game.next_coroutine_due(), None);
}

#[test]
fn real_time_comes_from_the_browsers_clock() {
    let mut game = Game::with(|app| _ = app.insert_resource(TimeUpdateStrategy::Automatic));
    let began = Instant::now();
    let handle = game.start(|co: Co| co.real_seconds(0.005));
    while !handle.status().is_over() {
        game.step(1);
    }
    assert_eq!(handle.status(), CoroutineStatus::Finished);
    assert!(began.elapsed() >= Duration::from_millis(4));
}

#[test]
fn a_spent_budget_waits_for_the_next_frame() {
    let mut game = Game::new();
    game.start(async |co: Co| {
        let mut budget = co.budget(Duration::ZERO);
        for _ in 0..2 {
            budget.check().await;
            say("slice");
        }
    });
    game.step(3);
    assert_said(["1 slice", "2 slice"]);
}
