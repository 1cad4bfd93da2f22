//! Rule 9, and `changed`.

use crate::common::{test, *};

fn noisy_flag(world: &mut World) -> bool {
    say("test");
    world.resource::<Flag>().0
}

#[test]
fn until_tests_at_once_and_then_once_per_frame() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        co.until(noisy_flag).await;
        co.until(noisy_flag).await;
        say("through");
        co.wait_while(flag_is_set).await;
        say("cleared");
    });
    game.step(1);
    game.insert_resource(Flag(true));
    game.step(2);
    game.insert_resource(Flag(false));
    game.step(1);
    assert_said(["0 test", "1 test", "2 test", "2 test", "2 through", "4 cleared"]);
}

#[test]
fn polls_for_another_arm_do_not_repeat_the_test() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let busy = async {
            loop {
                co.fixed_update().await;
            }
        };
        race((co.until(noisy_flag), busy)).await;
    });
    game.step(2);
    assert_said(["0 test", "1 test", "2 test"]);
}

#[test]
fn changes_count_from_the_start_of_the_wait() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        co.next_frame().await;
        for _ in 0..2 {
            co.resource(|flag: &mut Flag| flag.0 = true)?;
            co.until(resource_changed::<Flag>).await;
            say("changed");
        }
        Ok(())
    });
    // In the same pass as the second wait begins, and after it.
    game.start(|co: Co| async move {
        co.frames(4).await;
        co.resource(|flag: &mut Flag| flag.0 = false)
    });
    game.step(3);
    game.insert_resource(Flag(false));
    game.step(4);
    assert_said(["4 changed", "5 changed"]);
}

#[test]
fn a_skipped_test_keeps_waiting_and_a_failed_one_fails() {
    #[derive(Resource)]
    struct Missing;
    let mut game = Game::new();
    game.start(|co: Co| async move { say(("until", co.until(|_: Single<&Value>| true).await).0) });
    game.start(|co: Co| async move { say(("while", co.wait_while(|_: Single<&Value>| false).await).0) });
    let failing = game.start(|co: Co| co.until(|_: Res<Missing>| true));
    assert_eq!((failing.status(), errors().len()), (CoroutineStatus::Failed, 1));
    game.step(2);
    game.spawn(Value(0.0));
    game.step(1);
    assert_said(["3 until", "3 while"]);
}

#[test]
fn one_press_advances_one_line_of_dialogue() {
    let mut game = Game::new();
    game.0.add_systems(Last, |mut just_pressed: ResMut<Flag>| just_pressed.0 = false);
    game.start(|co: Co| async move {
        for line in ["one", "two", "three"] {
            say(line);
            co.until_next(flag_is_set).await;
        }
    });
    game.step(2);
    game.insert_resource(Flag(true));
    game.step(3);
    assert_said(["0 one", "3 two"]);
}

#[test]
fn a_test_is_never_called_after_a_timeout_beats_it() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        say(format!("{:?}", co.timeout(0.2, co.until(noisy_flag)).await));
        co.frames(9).await;
    });
    game.step(5);
    assert_said(["0 test", "1 test", "2 test", "2 Err(TimedOut)"]);
}

async fn watch(co: Co, target: Entity) {
    while co.on(target).changed::<Value>().await.is_ok() {
        say("changed");
    }
    say("gone");
}

#[test]
fn changed_sees_each_later_write_once_and_errs_when_the_entity_goes() {
    let mut game = Game::new();
    let target = game.spawn(Value(0.0)).id();
    game.start(move |co: Co| watch(co, target));
    game.step(2);
    game.get_mut::<Value>(target).unwrap().0 = 1.0;
    game.step(2);
    game.entity_mut(target).remove::<Value>();
    game.step(1);
    game.entity_mut(target).insert(Value(2.0));
    game.step(1);
    game.despawn(target);
    game.step(1);
    assert_said(["3 changed", "6 changed", "7 gone"]);
}

#[test]
fn a_condition_sees_no_message_from_before_its_wait() {
    let mut game = Game::new();
    // Bevy keeps messages for as long as no fixed step runs.
    game.time().pause();
    game.write_message_batch([Note(0), Note(1), Note(2)]);
    let reads_one = |mut notes: MessageReader<Note>| notes.read().next().is_some();
    game.start(async move |co: Co| say(("first", co.until(reads_one).await).0));
    game.start(async |co: Co| say(("next", co.until_next(on_message::<Note>).await).0));
    game.start(async |co: Co| say(("while", co.wait_while(not(on_message::<Note>)).await).0));
    game.start(async |co: Co| {
        loop {
            co.until(flag_is_set.or_else(on_message::<Note>)).await;
            say("loop");
        }
    });
    game.step(2);
    game.write_message(Note(3));
    game.step(5);
    assert_said(["3 first", "3 next", "3 while", "3 loop"]);
}

#[test]
fn a_condition_sees_no_removal_from_before_its_wait() {
    let mut game = Game::new();
    let [old, new] = [(); 2].map(|()| game.spawn(Value(0.0)).id());
    game.despawn(old);
    let removed = |mut removed: RemovedComponents<Value>| removed.read().next();
    game.start(async move |co: Co| say(co.until_some(removed).await == new));
    game.step(1);
    game.despawn(new);
    game.step(1);
    assert_said(["2 true"]);
}

#[test]
fn a_test_of_one_component_looks_at_once_and_in_each_frame_until_that_goes() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(async |co: Co| {
        for limit in [0.0, 2.0, 9.0] {
            say(co.me().until(move |value: &Value| value.0 >= limit).await.is_ok());
        }
    });
    for value in [1.0, 2.0] {
        game.entity_mut(entity).insert(Value(value));
        game.step(1);
    }
    game.entity_mut(entity).remove::<Value>();
    game.step(1);
    assert_said(["0 true", "2 true", "3 false"]);
}

#[test]
fn tests_of_one_component_see_a_tween_that_began_after_them_in_the_same_frame() {
    let mut game = Game::new();
    let entity = game.spawn(Value(0.0)).id();
    for limit in 1..=8_u8 {
        game.start(async move |co: Co| {
            co.on(entity).until(move |value: &Value| value.0 > f32::from(limit) - 0.5).await?;
            say(limit);
            Ok(())
        });
    }
    game.start(move |co: Co| co.on(entity).tween(0.4, |value: &mut Value, k| value.0 = 8.0 * k));
    game.step(4);
    assert_said(["1 1", "1 2", "2 3", "2 4", "3 5", "3 6", "4 7", "4 8"]);
}

#[test]
fn every_wait_on_a_resource_that_goes_gives_an_error() {
    let mut game = Game::new();
    game.start(async |co: Co| {
        let flag = co.on_resource::<Flag>();
        let results = try_join((
            async { Result::<_>::Ok(cause(flag.changed::<Flag>().await)) },
            async { Result::<_>::Ok(cause(flag.until(|flag: &Flag| flag.0).await)) },
            async { Result::<_>::Ok(cause(flag.event::<Add<Value>>().await)) },
            async { Result::<_>::Ok(cause(flag.tween(9.0, |_: &mut Value, _| {}).await)) },
        ));
        let (changed, until, event, _) = results.await?;
        say([changed, until, event].iter().all(|error| matches!(error, CoroutineError::NoResource(_))));
        Ok(())
    });
    game.step(1);
    game.remove_resource::<Flag>();
    game.step(2);
    assert_said(["2 true"]);
}
