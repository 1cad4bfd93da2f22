//! A save from the released text of a body, `saves/guard-v1.ron`, in each kind of later text.

use crate::harness::{test, *};
use bevy_yield::{BodyOutput, SavedFn};

const SAVE: &str = include_str!("saves/guard-v1.ron");

#[saved]
async fn rest(co: SavedCo, seconds: f32) {
    co.seconds(seconds).await;
}

fn load<F: SavedFn<Output: BodyOutput>>() -> Vec<SaveError> {
    let mut game = game_with::<F>();
    let entity = game.spawn(from_ron(SAVE)).id();
    game.step(4);
    let failures: Vec<_> = saved(&mut game, entity).failures().map(|(_, why)| why.clone()).collect();
    assert_eq!(errors().len(), failures.len());
    assert!(failures.is_empty() || *saved(&mut game, entity) == from_ron(SAVE), "its data is kept");
    failures
}

#[track_caller]
fn assert_loads<F: SavedFn<Output: BodyOutput>, const N: usize>(expected: [&str; N]) {
    assert_eq!(load::<F>(), []);
    assert_said(expected);
}

#[track_caller]
fn assert_fails<F: SavedFn<Output: BodyOutput>>(parts: &[&str]) {
    assert_one(load::<F>().iter().map(ToString::to_string).collect(), parts);
    assert_said([]);
}

#[test]
fn the_released_text() {
    #[saved]
    async fn guard(co: SavedCo, post: u32) {
        let laps = 7_u32;
        co.next_frame().await;
        co.call(rest(0.5)).await;
        say(post + laps);
    }
    let mut game = game_with::<guard>();
    let entity = owner(guard(10), &mut game);
    game.step(3);
    let loaded = game.spawn(from_ron(SAVE)).id();
    game.step(1);
    assert_eq!(game.get::<SavedCoroutines>(entity), game.get::<SavedCoroutines>(loaded));
    assert_loads::<guard, _>(["3 17"]);
}

#[test]
fn changed_constants_and_new_code_with_no_await_and_no_saved_variable() {
    #[saved]
    async fn guard(co: SavedCo, post: u32) {
        let laps = 1_u64;
        if post > 0 {
            co.next_frame().await;
        }
        co.call(rest(9.0)).await;
        let double = 2 * laps;
        say(double);
    }
    assert_loads::<guard, _>(["3 14"]);
}

#[test]
fn a_new_await_is_refused_until_the_old_one_is_named() {
    {
        #[saved]
        async fn guard(co: SavedCo, post: u32) {
            co.next_frame().await;
            co.call(rest(0.1)).await;
            co.call(rest(0.5)).await;
            say(post);
        }
        assert_fails::<guard>(&["`guard` has changed", "#[saved(at = \"await 2 of a7009af81a38c0fc\")]"]);
    }
    #[saved]
    async fn guard(co: SavedCo, post: u32) {
        co.next_frame().await;
        co.call(rest(0.1)).await;
        #[saved(at = "resting", at = "await 2 of a7009af81a38c0fc")]
        co.call(rest(0.5)).await;
        co.next_frame().await;
        say(post);
    }
    assert_loads::<guard, _>(["4 10"]);
}

#[test]
fn a_named_await_outlives_other_changes() {
    #[saved]
    async fn first(co: SavedCo) {
        #[saved(at = "nap")]
        co.frames(2).await;
    }
    #[saved(name = "first")]
    async fn second(co: SavedCo) {
        co.seconds(9.0).await;
        #[saved(at = "nap")]
        let () = co.frames(9).await;
        say("up");
    }
    let mut game = game_with::<first>();
    let entity = owner(first(), &mut game);
    let mut patched = game_with::<second>();
    patched.spawn(from_ron(&to_ron(&game, entity)));
    patched.step(2);
    assert_said(["2 up"]);
}

#[test]
fn renamed_bodies_and_variables_are_given_their_former_names() {
    #[saved(was = "rest")]
    async fn doze(co: SavedCo, seconds: f32) {
        co.seconds(seconds).await;
    }
    #[saved(was = "guard")]
    async fn sentry(co: SavedCo, #[saved(was = "post")] gate: u32) {
        #[saved(was = "laps")]
        let rounds = 0_u32;
        co.next_frame().await;
        co.call(doze(0.5)).await;
        say(gate + rounds);
    }
    assert_loads::<sentry, _>(["3 17"]);
}

#[test]
fn a_new_variable_is_never_made_up() {
    #[saved]
    async fn guard(co: SavedCo, post: u32) {
        let rounds = 7_u32;
        co.next_frame().await;
        co.call(rest(0.5)).await;
        say(post + rounds);
    }
    assert_fails::<guard>(&["`rounds` of `guard` is not in the save"]);
}

#[test]
fn a_variable_of_another_type_is_never_misread() {
    #[saved]
    async fn guard(co: SavedCo) {
        let laps = String::new();
        co.next_frame().await;
        co.call(rest(0.5)).await;
        say(laps);
    }
    assert_fails::<guard>(&["`laps` of `guard` has 7 where a `String` belongs"]);
}

#[test]
fn a_call_of_another_body_is_refused() {
    #[saved]
    async fn guard(co: SavedCo) {
        co.next_frame().await;
        co.call(late(5)).await;
    }
    assert_fails::<guard>(&["a call of `rest`", "now calls `late`"]);
}

#[test]
fn a_new_revision_restarts_with_the_old_arguments_if_the_body_says_so() {
    #[saved(revision = 1, restart)]
    async fn guard(co: SavedCo, post: u32) {
        say(post);
        co.next_frame().await;
        co.call(rest(0.2)).await;
        say("again");
    }
    assert_eq!(load::<guard>(), []);
    assert_one(logged(), &["`guard`", "restarts, since `guard` has changed"]);
    assert_said(["1 10", "4 again"]);
}
