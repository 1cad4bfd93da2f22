//! Chains of timed waits that take the sum of their parts.

use crate::common::{test, *};

fn start(game: &mut Game, body: impl bevy_yield::IntoCoroutine<Value = ()>) {
    game.start_owned(body.into_coroutine().no_drift());
}

#[test]
fn four_tweens_carry_their_overshoot() {
    let mut game = Game::new();
    start(&mut game, async |co: Co| {
        for part in 1..=4 {
            co.tween(0.25, move |_: &mut Value, k| _ = (part == 2).then(|| say(format!("k {k:.1}")))).await?;
            say(part);
        }
        Ok(())
    });
    game.step(10);
    assert_said(["3 1", "3 k 0.2", "4 k 0.6", "5 k 1.0", "5 2", "8 3", "10 4"]);
}

#[test]
fn chains_of_one_length_end_together_at_any_frame_rate() {
    for fps in [2, 10, 64] {
        let mut game = Game::at_fps(fps);
        game.time().set_max_delta(Duration::from_secs(1));
        for (parts, seconds) in [(12, 0.25), (6, 0.5)] {
            start(&mut game, async move |co: Co| {
                for part in 0..parts {
                    match part % 2 {
                        0 => co.seconds(seconds).await,
                        _ => co.tween(seconds, |_: &mut Value, _| {}).await?,
                    }
                }
                say("end");
                Ok(())
            });
        }
        game.step(4 * fps);
        assert_said([&format!("{} end", 3 * fps); 2].map(String::as_str));
    }
}

#[test]
fn a_wait_on_anything_else_ends_the_chain() {
    let mut game = Game::new();
    start(&mut game, async |co: Co| {
        co.seconds(0.11).await;
        co.each_frame::<&Value, _>(|_, _| ControlFlow::Break(())).await?;
        say_after(co, 0.11, "after a step").await;
        co.next_frame().await;
        say_after(co, 0.11, "after a frame").await;
        Ok(())
    });
    game.step(9);
    assert_said(["4 after a step", "7 after a frame"]);
}

#[test]
fn zero_still_means_the_next_frame_and_tiny_waits_do_not_hang() {
    let mut game = Game::new();
    start(&mut game, async |co: Co| {
        co.seconds(0.01).await;
        say_after(co, 0.0, "zero").await;
        loop {
            co.seconds(1e-9).await;
        }
    });
    game.step(4);
    assert_said(["2 zero"]);
}

#[test]
fn staggered_arms_begin_without_drift() {
    let mut game = Game::new();
    game.start(async |co: Co| {
        let arm = async |index| (say(index), co.next_frame().await, index).2;
        say(format!("{:?}", co.stagger(0.04, (0..5).map(arm)).await));
        say(co.stagger(-1.0, [co.frames(0), co.frames(0)]).await.len());
        co.stagger(f64::NAN, [co.frames(0)]).await;
    });
    game.step(4);
    assert_one(errors(), &["NaN", file!()]);
    assert_said(["0 0", "1 1", "1 2", "2 3", "2 4", "3 [0, 1, 2, 3, 4]", "3 2"]);
}

#[test]
fn a_ticker_and_a_timeout_count_from_the_deadline_before_them() {
    let mut game = Game::new();
    start(&mut game, async |co: Co| {
        co.seconds(0.15).await;
        let mut ticker = co.ticker(0.15);
        let ticks = async {
            loop {
                say(format!("{:.2} late", ticker.tick().await));
            }
        };
        _ = co.timeout(0.3, ticks).await;
        say("timed out");
    });
    game.step(6);
    assert_said(["3 0.00 late", "5 0.05 late", "5 timed out"]);
}

#[test]
fn a_test_that_holds_at_once_keeps_the_chain() {
    let mut game = Game::new();
    start(&mut game, async |co: Co| {
        co.seconds(0.15).await;
        co.on_resource::<Flag>().until(|_: &Flag| true).await?;
        say_after(co, 0.15, "on time").await;
        Ok(())
    });
    game.step(4);
    assert_said(["3 on time"]);
}
