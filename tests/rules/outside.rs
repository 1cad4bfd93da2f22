//! Rule 22, and waits that users write themselves.

use crate::common::{test, *};
use core::{
    future::poll_fn,
    pin::{Pin, pin},
    task::{Context, Poll},
};
use futures_util::{FutureExt, StreamExt, select_biased, stream::FuturesUnordered};

#[test]
fn every_kind_of_wait_works_under_futures_unordered() {
    let mut game = Game::new();
    game.start_owned(|co: Co| async move {
        let child = co.start(|co: Co| co.frames(4));
        let mut all: FuturesUnordered<_> = [
            co.message::<Note>().map(|_| "message").boxed(),
            child.finished().map(|_| "handle").boxed(),
            co.tween(0.3, |_: &mut Value, _| {}).map(|_| "tween").boxed(),
            co.call(|co: Co| co.call(|co: Co| co.seconds(0.2))).map(|()| "call").boxed(),
            co.next_frame().map(|()| "frame").boxed(),
        ]
        .into_iter()
        .collect();
        while let Some(name) = all.next().await {
            say(name);
        }
    });
    game.step(4);
    game.write_message(Note(0));
    game.step(1);
    assert_said(["1 frame", "2 call", "3 tween", "4 handle", "5 message"]);
}

#[test]
fn select_can_come_back_to_a_wait() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let mut deadline = co.seconds(0.5).fuse();
        loop {
            select_biased! {
                () = deadline => break say("deadline"),
                () = co.frames(2).fuse() => say("tick"),
            }
        }
    });
    game.step(7);
    assert_said(["2 tick", "4 tick", "5 deadline"]);
}

#[test]
fn a_wait_follows_a_change_of_waker() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let mut wait = co.frames(3);
        race((&mut wait, co.next_frame())).await;
        FuturesUnordered::from_iter([wait]).next().await;
        say("end");
    });
    game.step(4);
    assert_said(["3 end"]);
}

#[test]
fn spurious_polls_end_nothing_early() {
    async fn pestered(what: &str, wait: impl Future) {
        let mut wait = pin!(wait);
        poll_fn(|cx| (cx.waker().wake_by_ref(), wait.as_mut().poll(cx)).1).await;
        say(what);
    }
    let mut game = Game::new();
    game.0.add_systems(Update, |_: &mut World| say("Update"));
    game.start(|co: Co| pestered("frames", co.frames(2)));
    game.start(|co: Co| pestered("seconds", co.seconds(0.2)));
    game.start_owned(|co: Co| pestered("tween", co.tween(0.2, |_: &mut Value, _| {})));
    game.start(|co: Co| pestered("end of frame", co.end_of_frame()));
    game.step(2);
    assert_said(["1 Update", "1 end of frame", "2 Update", "2 frames", "2 seconds", "2 tween"]);
}

/// Unity's `CustomYieldInstruction`, as a hand-written future.
struct WaitForValue {
    co: Co,
    at_least: f32,
    frame: bevy_yield::Sleep,
}

impl Future for WaitForValue {
    type Output = Result<f32>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<f32>> {
        while self.frame.poll_unpin(cx).is_ready() {
            let Value(value) = self.co.get()?;
            if value >= self.at_least {
                return Poll::Ready(Ok(value));
            }
            self.frame = self.co.next_frame();
        }
        Poll::Pending
    }
}

#[test]
fn a_custom_wait_needs_only_the_public_api_and_obeys_a_pause() {
    let mut game = Game::new();
    game.0.add_systems(Update, |mut value: Single<&mut Value>| value.0 += 1.0);
    let (_, handle) = game.start_owned(|co: Co| async move {
        for at_least in [2.0, 3.0] {
            say(WaitForValue { co, at_least, frame: co.frames(0) }.await?);
        }
        Ok(())
    });
    game.step(2);
    handle.pause();
    game.step(2);
    handle.resume();
    game.step(1);
    assert_said(["2 2", "5 5"]);
}

#[test]
fn a_custom_wait_can_sleep_until_a_system_wakes_it() {
    #[derive(Resource, Default)]
    struct Gate {
        is_open: bool,
        waiting: Vec<core::task::Waker>,
    }
    let gate = |co: Co| {
        poll_fn(move |cx| {
            say("poll");
            co.resource(|gate: &mut Gate| {
                gate.waiting.push(cx.waker().clone());
                if gate.is_open { Poll::Ready(Ok(())) } else { Poll::Pending }
            })?
        })
    };
    let mut game = Game::new();
    game.init_resource::<Gate>();
    let handle = game.start(move |co: Co| co.call(gate));
    game.step(3);
    game.once(Update, |mut gate: ResMut<Gate>| {
        gate.is_open = true;
        gate.waiting.drain(..).for_each(core::task::Waker::wake);
    });
    game.step(1);
    assert_eq!(handle.status(), CoroutineStatus::Finished);
    assert_said(["0 poll", "4 poll"]);
}

#[test]
fn an_outside_future_that_is_asleep_does_not_slow_a_frame_loop_or_miss_its_wake() {
    let mut game = Game::new();
    let (sender, receiver) = futures_channel::oneshot::channel();
    game.start(|co: Co| async move {
        co.next_frame().await;
        say(format!("{:?}", race((receiver, co.frames(9))).await));
        co.next_frame().await;
        say("end");
    });
    game.step(2);
    sender.send(1).unwrap();
    game.step(2);
    assert_said(["3 A(Ok(1))", "4 end"]);
}

#[test]
fn a_wait_in_a_called_body_follows_a_change_of_waker() {
    let mut game = Game::new();
    game.start(|co: Co| {
        co.call(|co: Co| async move {
            let (mut wait, mut call) = (co.frames(3), co.call(|co: Co| co.frames(4)));
            race((&mut wait, &mut call, co.next_frame())).await;
            let arms = [wait.boxed(), call.boxed()];
            let mut all = FuturesUnordered::from_iter(arms);
            while all.next().await.is_some() {
                say("end");
            }
        })
    });
    game.step(5);
    assert_said(["3 end", "4 end"]);
}

#[test]
fn timed_waits_that_are_handed_to_another_coroutine_fail_that_one() {
    let mut game = Game::new();
    game.start(async |co: Co| {
        let mut waits = FuturesUnordered::from_iter([co.frames(1), co.frames(4)]);
        waits.next().await;
        co.start(async move |_: Co| say(waits.count().await));
    });
    game.step(9);
    assert_one(errors(), &["moved out of the body that first awaited it"]);
    assert_eq!(game.coroutine_traces().len(), 0);
}

#[test]
fn a_shared_wait_on_a_handle_or_message_outlives_either_of_its_pollers() {
    for stopped in 0..2 {
        let mut game = Game::new();
        let ending = game.start(|co: Co| co.frames(2)).finished().map(drop).boxed().shared();
        let note = game.start(async |co: Co| Ok(co.message::<Note>().map(drop).boxed().shared()));
        for (wait, what) in [(ending, "handle"), (note.take().unwrap(), "message")] {
            let pollers =
                [wait.clone(), wait].map(|it| game.start(async move |_: Co| say((it.await, what).1)));
            pollers[stopped].stop();
        }
        game.step(3);
        game.write_message(Note(0));
        game.step(1);
        assert_said(["2 handle", "4 message"]);
    }
}

#[test]
fn another_executor_can_take_over_a_wait_for_a_message() {
    let mut game = Game::new();
    let giver = game.start(async |co: Co| {
        let mut waits = FuturesUnordered::from_iter([co.message::<Note>()]);
        race((waits.next(), co.next_frame())).await;
        Ok(waits)
    });
    game.step(1);
    let mut waits = giver.take().unwrap();
    assert_eq!(waits.next().now_or_never(), None);
    game.write_message(Note(5));
    game.step(1);
    assert_eq!(waits.next().now_or_never(), Some(Some(Note(5))));
}
