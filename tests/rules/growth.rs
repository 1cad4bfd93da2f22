//! Work that must grow no faster than its load, counted in polls.

use crate::common::{test, *};
use core::{
    future::poll_fn,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};
use futures_util::{FutureExt, future::BoxFuture};
use std::sync::Arc;

const ARMS: u32 = 300;

#[derive(Clone, Default)]
struct Polls(Arc<AtomicU32>);

impl Polls {
    fn of(&self, future: impl Future<Output = ()> + Send + 'static) -> BoxFuture<'static, ()> {
        let (polls, mut future) = (self.clone(), future.boxed());
        poll_fn(move |cx| (polls.0.fetch_add(1, Relaxed), future.poll_unpin(cx)).1).boxed()
    }
}

/// Runs the body that `make` gives to its end, and gives the count.
fn polls(skips: bool, make: fn(Co, &Polls) -> BoxFuture<'static, ()>) -> u32 {
    let (mut game, polls) = (Game::new(), Polls::default());
    let counter = polls.clone();
    let handle = game.start(move |co: Co| make(co, &counter));
    skips.then(|| handle.skip());
    game.0.run_until_finished(&handle, if skips { 1 } else { ARMS }).unwrap();
    polls.0.load(Relaxed)
}

#[test]
fn join_all_polls_each_arm_twice_also_in_a_skip() {
    for skips in [false, true] {
        let count = polls(skips, |co, polls| {
            let arms: Vec<_> = (1..=ARMS).map(|index| polls.of(co.seconds(0.1 * f64::from(index)))).collect();
            join_all(arms).map(drop).boxed()
        });
        assert_eq!(count, 2 * ARMS);
    }
}

#[test]
fn race_all_does_not_poll_the_arms_that_sleep() {
    let count = polls(false, |co, polls| {
        let sleepers = (0..ARMS).map(|_| polls.of(co.seconds(1e6)));
        let busy = async move {
            for _ in 0..ARMS {
                co.next_frame().await;
            }
        };
        race_all(sleepers.chain([busy.boxed()]).collect::<Vec<_>>()).map(drop).boxed()
    });
    assert_eq!(count, ARMS);
}

#[test]
fn a_wake_through_a_combinator_resumes_its_body_once() {
    let count = polls(false, |co, polls| polls.of(join_all([1, 2, 3].map(|n| co.frames(n))).map(drop)));
    assert_eq!(count, 4);
}

#[test]
fn calls_that_are_joined_deep_in_a_stack_are_polled_twice_at_most() {
    fn under(co: Co, depth: u32, top: BoxFuture<'static, ()>) -> BoxFuture<'static, ()> {
        if depth == 0 { top } else { co.call(move |co: Co| under(co, depth - 1, top)).boxed() }
    }
    let count = polls(false, |co, polls| {
        let arms: Vec<_> = (0..ARMS).map(|_| polls.of(co.call(async |_: Co| {}))).collect();
        under(co, 50, join_all(arms).map(drop).boxed())
    });
    assert!(count <= 2 * ARMS, "{count}");
}
