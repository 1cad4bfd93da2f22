//! Rule 12.

use crate::common::{test, *};

async fn answer(co: Co) -> Result<u32> {
    co.frames(2).await;
    Ok(42)
}

fn report(handle: &CoroutineHandle<u32>) -> Coroutine {
    let handle = handle.clone();
    Coroutine::new(|_: Co| async { say(format!("{:?}", handle.await)) })
}

#[test]
fn handles_are_plain_values() {
    fn check<T: Clone + core::fmt::Debug + Default + Send + Sync>(_: &T) {}
    struct Awkward(#[expect(dead_code, reason = "only its type matters")] core::cell::Cell<u8>);
    let handle = CoroutineHandle::<Awkward>::default();
    check(&handle);
    assert_eq!(handle.status(), CoroutineStatus::Stopped);
    Game::new().start(report(&CoroutineHandle::default()));
    assert_said(["0 Err(Stopped)"]);
}

#[test]
fn every_waiter_resumes_in_the_pass_in_which_it_ends() {
    let mut game = Game::new();
    game.0.add_systems(PostUpdate, |_: &mut World| say("PostUpdate"));
    game.start(|co: Co| async move {
        let handle = co.start(answer);
        co.start(report(&handle));
        say(format!("older {:?}", (&handle).await));
        say(format!("again {:?}", handle.await));
    });
    game.step(2);
    assert_said(["1 PostUpdate", "2 older Ok(42)", "2 again Ok(42)", "2 Ok(42)", "2 PostUpdate"]);
}

#[test]
fn a_value_is_taken_once() {
    let mut game = Game::new();
    let handle = game.start(answer);
    assert_eq!(handle.take(), None);
    game.step(2);
    assert_eq!((handle.clone().take(), handle.take()), (Some(42), None));
    assert_eq!(handle.status(), CoroutineStatus::Finished);
    game.start(report(&handle));
    assert_said(["2 Err(Taken)"]);
}

#[test]
fn a_waiter_wakes_with_stopped_when_the_entity_is_despawned() {
    let mut game = Game::new();
    let (entity, handle) = game.start_owned(answer);
    game.start(report(&handle));
    game.despawn(entity);
    game.step(1);
    assert_said(["1 Err(Stopped)"]);
}

#[test]
fn a_waiter_wakes_when_one_that_never_began_is_stopped() {
    let mut game = Game::new();
    let mut loose = Coroutines::default();
    game.start(report(&loose.start(answer)));
    game.step(1);
    drop(loose);
    game.step(1);
    assert_said(["2 Err(Stopped)"]);
}

#[test]
fn a_waiter_hears_of_a_failure() {
    let mut game = Game::new();
    let handle = game.start(|co: Co| async move { Err((co.next_frame().await, "no".into()).1) });
    game.start(report(&handle));
    game.step(1);
    assert_one(errors(), &["no"]);
    assert_said(["1 Err(Failed)"]);
}

#[test]
fn awaiting_ones_own_handle_is_an_error() {
    #[derive(Resource, Clone)]
    struct Own(CoroutineHandle);
    let mut game = Game::new();
    let handle = game.start(|co: Co| async move {
        co.next_frame().await;
        let own = co.resource(|own: &mut Own| own.0.clone())?;
        say(format!("{:?} {:?}", own.finished().await, own.await));
        Ok(())
    });
    game.insert_resource(Own(handle));
    game.step(1);
    assert_said(["1 Running Err(AwaitedItself)"]);
}

#[test]
fn finished_works_for_a_value_that_cannot_be_cloned() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let handle = co.start(|co: Co| async move { Ok((co.next_frame().await, Variable("value")).1) });
        say(format!("{:?}", handle.finished().await));
        drop(handle.take());
        say("end");
    });
    game.step(1);
    assert_said(["1 Finished", "1 drop value", "1 end"]);
}

#[test]
fn a_value_that_nobody_can_take_is_dropped() {
    let mut game = Game::new();
    game.start_owned(|co: Co| async move { Ok((co.next_frame().await, Variable("value")).1) });
    game.step(1);
    assert_said(["1 drop value"]);
}

#[test]
fn a_handle_that_lost_a_race_can_be_raced_again() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let handle = co.start(answer);
        for _ in 0..2 {
            say(format!("{:?}", race((&handle, co.seconds(0.1), co.frames(9))).await));
            co.frames(0).await;
            co.end_of_frame().await;
            co.next_frame().await;
        }
    });
    game.step(3);
    assert_said(["1 B(())", "2 A(Ok(42))"]);
}

#[test]
fn a_coroutine_that_ends_another_from_its_own_arm_hears_of_it_in_that_pass() {
    let mut game = Game::new();
    let (entity, handle) = game.start_owned(sleeper("clean-up"));
    game.start(move |co: Co| async move {
        let end_it = async { (co.end_of_frame().await, co.on(entity).despawn()) };
        say(format!("{:?}", join((handle, end_it)).await.0));
    });
    game.step(2);
    assert_said(["1 clean-up", "1 Err(Stopped)"]);
}

#[test]
fn a_stale_handle_touches_no_other_coroutine() {
    let mut game = Game::new();
    let (entity, stale) = game.start_owned(answer);
    game.step(2);
    game.entity_mut(entity).start_coroutine(after(0.2, "end"));
    stale.skip();
    stale.pause();
    let _hold = stale.hold();
    stale.stop();
    game.step(2);
    assert_eq!(stale.take(), Some(42));
    assert_said(["4 end"]);
}

#[test]
fn a_cancelled_wait_gives_no_place_in_an_earlier_round() {
    let mut game = Game::new();
    let awaited = game.start(after(0.2, "awaited"));
    game.start(|co: Co| async move {
        race((co.seconds(0.2), co.next_frame())).await;
        say(("waiter", awaited.await).0);
    });
    game.start(after(0.2, "due"));
    game.step(2);
    assert_said(["2 awaited", "2 due", "2 waiter"]);
}
