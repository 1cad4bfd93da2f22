//! A body that runs for another entity, and despawns it.

use crate::common::{test, *};

async fn exit_stage(co: Co) -> Result {
    let _variable = Variable("helper");
    co.next_frame().await;
    co.despawn().await
}

#[test]
fn its_caller_goes_on() {
    let mut game = Game::new();
    let actor = game.spawn_empty().id();
    let (_, director) = game.start_owned(async move |co: Co| {
        co.on(actor).co().call(async |co: Co| co.call(exit_stage).await).await?;
        say("next scene");
        Ok(())
    });
    game.step(2);
    assert_eq!((director.status(), game.get_entity(actor).is_ok()), (CoroutineStatus::Finished, false));
    assert_said(["1 drop helper", "1 next scene"]);
}

#[test]
fn one_that_awaits_it_as_a_branch_goes_on() {
    let mut game = Game::new();
    let actor = game.spawn_empty().id();
    game.start(async move |co: Co| say(format!("{:?}", co.on(actor).branch(exit_stage).finished().await)));
    game.step(2);
    assert_said(["1 drop helper", "1 Stopped"]);
}

#[test]
fn one_that_cannot_go_on_is_stopped_with_a_warning() {
    let mut game = Game::new();
    let [first, second] = [(); 2].map(|()| game.spawn_empty().id());
    let inline = game.start(move |co: Co| exit_stage(co.on(first).co()));
    let wants_a_value = game.start(async move |co: Co| {
        say(co.on(second).co().call(async |co: Co| -> u32 { co.despawn().await }).await);
    });
    assert_one(logged(), &[&format!("despawned entity {second}"), "branch"]);
    game.step(1);
    assert_one(logged(), &[&format!("despawned entity {first}"), "branch"]);
    assert_eq!([inline.status(), wants_a_value.status()], [CoroutineStatus::Stopped; 2]);
}
