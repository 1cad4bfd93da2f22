//! Rule 25.

use crate::common::{test, *};

fn say_k(_: &mut Value, k: f32) {
    say(format!("{k:.3}"));
}

#[test]
fn a_tween_steps_from_the_next_frame_and_its_body_resumes_with_the_last_step() {
    let body = |co: Co| async move {
        co.tween(0.25, say_k).await?;
        say("between");
        co.tween(0.2, say_k).await
    };
    let mut game = Game::new();
    game.once(Update, move |world: &mut World| _ = world.spawn((Value(0.0), Coroutines::new(body))));
    game.step(7);
    assert_said(["2 0.400", "3 0.800", "4 1.000", "4 between", "5 0.500", "6 1.000"]);
}

#[test]
fn a_tween_ends_in_the_same_frame_as_a_wait_and_on_exactly_one() {
    for fps in [7, 60, 100, 144] {
        let mut game = Game::at_fps(fps);
        let (entity, tween) = game.start_owned(|co: Co| co.tween(3.0, |value: &mut Value, k| value.0 = k));
        game.step(3 * fps - 1);
        assert!(game.value(entity) < 1.0);
        game.step(1);
        assert_eq!((game.value(entity), tween.status()), (1.0, CoroutineStatus::Finished));
    }
}

#[test]
fn odd_lengths_of_tween() {
    let mut game = Game::new();
    for seconds in [0.0, -1.0, f64::INFINITY] {
        game.start_owned(move |co: Co| co.tween(seconds, say_k));
    }
    game.step(2);
    let mut steps = said();
    steps.sort();
    assert_eq!(steps, ["1 0.000", "1 1.000", "1 1.000", "2 0.000"]);
}

#[test]
fn steps_run_before_any_body_in_the_pass() {
    let mut game = Game::new();
    game.start(after(0.1, "older body"));
    game.start_owned(|co: Co| co.tween(0.1, say_k));
    game.step(1);
    assert_said(["1 1.000", "1 older body"]);
}

#[test]
fn several_steps_of_one_closure_run_on_one_entity() {
    let add = |co: Co, seconds: f64| co.each_frame_for::<&mut Value>(seconds, |mut value, dt| value.0 += dt);
    let mut game = Game::new();
    let (entity, handle) = game.start_owned(move |co: Co| async move {
        try_join((add(co, 0.25), add(co, 0.5), add(co, 0.125))).await.map(|_| ())
    });
    game.step(5);
    assert_eq!(handle.status(), CoroutineStatus::Finished);
    assert!((game.value(entity) - 0.875).abs() < 1e-6);
}

#[test]
fn each_frame_gives_the_value_that_it_breaks_with() {
    let mut game = Game::new();
    game.start_owned(|co: Co| async move {
        let step = co.each_frame::<(Entity, &mut Value), _>(move |(entity, mut value), dt| {
            value.0 += 1.0;
            assert_eq!((entity, dt, co.delta_secs()), (co.entity(), 0.1, 0.1));
            if value.0 < 3.0 { ControlFlow::Continue(()) } else { ControlFlow::Break(co.elapsed()) }
        });
        say(format!("{:?}", step.await?));
        Ok(())
    });
    game.step(4);
    assert_said(["3 300ms"]);
}

#[test]
fn a_target_that_goes_half_way_gives_an_error() {
    type Way = fn(EntityWorldMut);
    let ways: [(Way, &str); 2] = [
        (|entity| entity.despawn(), "does not exist"),
        (|mut entity| _ = entity.remove::<Value>(), "has no"),
    ];
    for (way, why) in ways {
        let mut game = Game::new();
        let target = game.spawn(Value(0.0)).id();
        game.start(
            move |co: Co| async move { say(cause(co.on(target).tween(0.4, |_: &mut Value, _| {}).await)) },
        );
        game.step(2);
        way(game.entity_mut(target));
        game.step(3);
        assert_one(said(), &["3 entity", why]);
    }
}

#[test]
fn a_target_that_is_gone_already_costs_no_frame() {
    let mut game = Game::new();
    game.start(|co: Co| async move { say(co.on(Entity::PLACEHOLDER).tween(1.0, say_k).await.is_err()) });
    assert_said(["0 true"]);
}

#[test]
fn a_change_of_speed_applies_in_the_middle_of_a_tween() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(|co: Co| co.tween(0.4, say_k));
    game.step(1);
    // After this frame's time has passed, and before its step.
    game.once(Update, move |mut all: Query<&mut Coroutines>| all.get_mut(entity).unwrap().set_speed(0.5));
    game.step(6);
    assert_said(["1 0.250", "2 0.500", "3 0.625", "4 0.750", "5 0.875", "6 1.000"]);
}

#[test]
fn steps_follow_their_coroutines_clock() {
    let mut game = Game::at_fps(32);
    let tween = |clock| Coroutine::new(|co: Co| co.tween(1.0 / 16.0, say_k)).clock(clock);
    game.start_owned(tween(Clock::Fixed));
    game.step(3);
    assert_said(["1 0.250", "1 0.500", "2 0.750", "2 1.000"]);
    game.time().pause();
    game.start_owned(tween(Clock::Real));
    game.step(3);
    assert_said(["4 0.500", "5 1.000"]);
}

#[test]
fn a_stop_ends_the_steps_and_drops_the_closure() {
    let mut game = Game::new();
    let (_, handle) = game.start_owned(|co: Co| {
        let variable = Variable("closure");
        co.tween(1.0, move |_: &mut Value, _| {
            let whole = &variable;
            say(whole.0);
        })
    });
    game.step(1);
    handle.stop();
    game.step(2);
    assert_said(["1 closure", "2 drop closure"]);
}

#[native_test]
fn a_panic_in_a_step_fails_only_its_coroutine() {
    let mut game = Game::new();
    let tween = |bad: bool| {
        move |co: Co| co.tween(0.2, move |value: &mut Value, k| if bad { blow_up() } else { value.0 = k })
    };
    let (_, failing) = game.start_owned(tween(true));
    let (other, _) = game.start_owned(tween(false));
    game.step(2);
    assert_one(errors(), &["boom"]);
    assert_eq!((failing.status(), game.value(other)), (CoroutineStatus::Failed, 1.0));
}

#[test]
fn a_resource_can_be_tweened_and_systems_see_the_change() {
    let mut game = Game::new();
    game.0.add_systems(PostUpdate, (|_: &mut World| say("changed")).run_if(resource_changed::<Flag>));
    game.step(1);
    game.start(|co: Co| co.on_resource::<Flag>().tween(0.2, |flag: &mut Flag, k| flag.0 = k == 1.0));
    game.step(4);
    assert!(game.resource::<Flag>().0);
    assert_said(["1 changed", "2 changed", "3 changed"]);
}

#[test]
fn a_losing_steps_closure_is_dropped_before_the_code_after_the_race() {
    let mut game = Game::new();
    game.start_owned(|co: Co| async move {
        let guard = co.on_drop(|_| say("guard"));
        let step = move |_: &mut Value, _| _ = format!("{guard:?}");
        race((co.tween(1.0, step), co.next_frame())).await;
        say("after");
        pending::<()>().await;
    });
    game.step(1);
    assert_said(["1 guard", "1 after"]);
}

#[native_test]
fn a_query_that_conflicts_with_itself_fails_only_its_coroutine() {
    let mut game = Game::new();
    let (_, handle) = game.start_owned(|co: Co| co.each_frame_for::<(&mut Value, &Value)>(1.0, |_, _| {}));
    game.start(after(0.1, "other"));
    game.step(1);
    assert_eq!((handle.status(), errors().len()), (CoroutineStatus::Failed, 1));
    assert_said(["1 other"]);
}

#[test]
fn a_leaked_step_ends_with_its_coroutine() {
    let mut game = Game::new();
    game.start_owned(|co: Co| async move {
        let leaked = Box::leak(Box::new(Box::pin(co.tween(1.0, say_k))));
        race((leaked, co.next_frame())).await;
    });
    game.step(3);
    assert_said(["1 0.100"]);
}

#[test]
fn a_step_that_moves_to_another_coroutine_fails_that_one() {
    let mut game = Game::new();
    game.start_owned(|co: Co| async move {
        let mut tween = Box::pin(co.tween(0.1, |_: &mut Value, _| {}));
        race((co.next_frame(), &mut tween)).await;
        say(format!("{:?}", co.start(|_: Co| tween).status()));
    });
    game.step(2);
    assert_one(errors(), &["was moved"]);
    assert_said(["1 Failed"]);
}
