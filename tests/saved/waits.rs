//! Each wait ends in the same frame, however often it is saved and loaded.

use crate::harness::{test, *};

#[test]
fn frames_times_and_passes() {
    #[saved]
    async fn body(co: SavedCo) {
        co.frames(3).await;
        say("frames");
        co.seconds(0.25).await;
        say("seconds");
        co.seconds(0.0).await;
        co.wait(Duration::from_millis(200)).await;
        co.real_seconds(0.2).await;
        say(format!("{:?}", co.elapsed()));
        co.fixed_update().await;
        say(co.delta_secs());
        co.end_of_frame().await;
        co.end_of_frame().await;
        say("last");
    }
    assert_says(body, 13, ["3 frames", "6 seconds", "11 1.1s", "12 0.015625", "13 last"]);
}

#[test]
fn a_ticker_neither_drifts_nor_drops_a_tick() {
    #[saved]
    async fn body(co: SavedCo) {
        let mut ticker = co.ticker(0.15);
        for _ in 0..3 {
            say(format!("{:.2}", ticker.tick().await));
        }
        co.frames(3).await;
        ticker.tick().await;
        ticker.tick().await;
        say("caught up");
    }
    assert_says(body, 8, ["2 0.05", "3 0.00", "5 0.05", "8 caught up"]);
}

#[test]
fn a_chain_with_no_drift_on_the_fixed_clock() {
    #[saved]
    async fn body(co: SavedCo) -> Result {
        for _ in 0..3 {
            co.seconds(0.11).await;
            co.tween(0.02, |value: &mut Value, k| value.0 = k).await?;
        }
        say(co.elapsed().as_millis());
        co.end_of_frame().await;
        say(co.elapsed().as_millis());
        Ok(())
    }
    let start = |game: &mut Game| owner(SavedCoroutine::new(body()).no_drift().clock(Clock::Fixed), game);
    assert_plays::<body, _>(6, start, |_, _, _| {}, ["4 390", "5 406"]);
}

#[test]
fn conditions_are_made_again_from_the_variables_and_are_tested_once_in_a_frame() {
    #[saved]
    async fn body(co: SavedCo) -> Result {
        let (me, limit) = (co.entity(), 2.0);
        co.until(move |all: Query<&Value>| (say("test"), all.get(me).unwrap().0 >= limit).1).await;
        co.until_next(|| true).await;
        co.wait_while(flag_is_set).await;
        say(co.until_some(move |all: Single<&Value>| (all.0 > 4.0).then_some(all.0)).await);
        co.me().until(move |value: &Value| (say("look"), value.0 >= limit + 5.0).1).await?;
        co.on_resource::<Flag>().until(|flag: &Flag| !flag.0).await?;
        say("over");
        Ok(())
    }
    let count =
        |game: &mut Game, entity: Entity, frame: u32| _ = game.entity_mut(entity).insert(Value(frame as f32));
    let expected = ["0 test", "1 test", "2 test", "5 5", "5 look", "6 look", "7 look", "7 over"];
    assert_plays::<body, _>(8, |game| owner(body(), game), count, expected);
}

#[test]
fn no_message_is_lost_or_repeated_while_it_sleeps_or_is_paused() {
    #[saved]
    async fn body(co: SavedCo) -> Result {
        say(co.message::<Hit>().await.0);
        let mut hits = co.messages::<Hit>();
        co.frames(2).await;
        for _ in 0..3 {
            say(hits.next().await?.0);
        }
        say(hits.try_next().is_none());
        Ok(())
    }
    let play = |game: &mut Game, entity: Entity, frame: u32| {
        game.write_message(Hit(frame));
        match frame {
            1 => saved(game, entity).pause(),
            3 => saved(game, entity).resume(),
            _ => {}
        }
    };
    assert_plays::<body, _>(7, |game| owner(body(), game), play, ["3 1", "5 4", "5 5", "6 6", "6 true"]);
}

#[test]
fn steps_take_each_frames_time_once() {
    #[saved]
    async fn body(co: SavedCo) -> Result {
        let (other, height) = (co.spawn(Value(0.0)), 8.0);
        co.on(other).tween(0.2, move |_: &mut Value, k| say(height * k)).await?;
        co.each_frame_for::<&Value>(0.25, |_, seconds| say(format!("{seconds:.2}"))).await?;
        let last = co
            .each_frame::<&mut Value, _>(|mut value, seconds| {
                value.0 += seconds;
                if value.0 > 0.25 { ControlFlow::Break(value.0) } else { ControlFlow::Continue(()) }
            })
            .await?;
        say(format!("{last:.2}"));
        Ok(())
    }
    assert_says(body, 9, ["1 4", "2 8", "3 0.10", "4 0.10", "5 0.05", "8 0.30"]);
}

#[test]
fn the_newest_step_on_an_entity_writes_last_whichever_coroutine_is_older() {
    #[saved]
    async fn paint(co: SavedCo, delay: u32) -> Result {
        co.frames(delay).await;
        co.tween(9.0, move |value: &mut Value, _| value.0 = 10.0 * value.0 % 1e7 + delay as f32).await
    }
    let start = |game: &mut Game| {
        let all = [3, 7, 1, 5, 2, 6, 4]
            .into_iter()
            .fold(SavedCoroutines::default(), |all, delay| all.with(paint(delay)));
        game.spawn((Value(0.0), all)).id()
    };
    let look = |game: &mut Game, entity: Entity, frame| match frame {
        9 => _ = game.entity_mut(entity).insert(Value(0.0)),
        10 => say(game.value(entity)),
        _ => {}
    };
    assert_plays::<paint, _>(10, start, look, ["9 1234567"]);
}

#[test]
fn a_race_and_a_timeout_keep_their_arms() {
    #[saved]
    async fn body(co: SavedCo) {
        say(format!("{:?}", race((co.call(late(3)), co.seconds(0.2), co.message::<Hit>())).await));
        say(format!("{:?}", co.timeout(0.3, co.call(late(9))).await));
        say(format!("{:?}", co.timeout(0.3, race((co.call(late(2)), co.frames(9)))).await));
    }
    assert_says(body, 8, ["2 B(())", "5 Err(TimedOut)", "7 Ok(A(2))"]);
}

#[test]
fn a_join_keeps_what_its_arms_have_given() {
    #[saved]
    async fn refuse(co: SavedCo) -> Result<u32> {
        co.next_frame().await;
        Err("no".into())
    }
    #[saved]
    async fn body(co: SavedCo) -> Result {
        let (number, refused, won, late_one, early_one, ()) = join((
            co.call(late(1)),
            co.call(refuse()),
            race((co.call(late(3)), co.call(late(2)))),
            co.timeout(0.1, co.call(late(3))),
            co.timeout(0.3, co.call(late(2))),
            co.frames(5),
        ))
        .await;
        say(format!(
            "{number} {} {won:?} {late_one:?} {early_one:?}",
            refused.unwrap_err().to_string().lines().next().unwrap()
        ));
        say(try_join((
            co.tween(0.2, |_: &mut Value, k| say(k)),
            co.tween(0.1, |_: &mut Value, _| say("once")),
        ))
        .await
        .is_ok());
        Ok(())
    }
    assert_says(body, 8, ["5 1 no B(2) Err(TimedOut) Ok(2)", "6 0.5", "6 once", "7 1", "7 true"]);
}

#[test]
fn traces_show_the_stack_the_line_and_what_is_left() {
    #[saved]
    async fn body(co: SavedCo) {
        race((co.call(late(9)), co.seconds(1.0))).await;
    }
    let mut game = game_with::<body>();
    let entity = owner(body(), &mut game);
    game.step(2);
    let before = game.coroutine_traces().to_string();
    let copy = from_ron(&to_ron(&game, entity));
    game.entity_mut(entity).insert(copy);
    game.start(async |_: Co| {});
    assert_eq!(game.coroutine_traces().to_string(), before);
    for part in ["body", "late", "saved/waits.rs:", "saved/harness.rs:", "7"] {
        assert!(before.contains(part), "no `{part}` in {before}");
    }
}
