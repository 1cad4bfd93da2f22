//! Children that are part of their parent, and skips that span several coroutines.

use crate::common::{test, *};

#[test]
fn a_branch_stops_before_its_parents_clean_ups_however_that_ends() {
    for is_stopped in [false, true] {
        let mut game = Game::new();
        let other = game.spawn_empty().id();
        let parent = game.start(move |co: Co| {
            co.branch(sleeper("older"));
            co.on(other).branch(sleeper("newer"));
            co.on_end(|_| say("parent"));
            co.frames(1)
        });
        is_stopped.then(|| parent.stop());
        game.step(2);
        assert_said(["1 newer", "1 older", "1 parent"]);
    }
}

#[test]
fn a_branch_is_paused_and_scaled_with_its_parent_once() {
    let mut game = Game::new();
    let (entity, parent) = game.start_owned(async |co: Co| _ = co.branch(after(0.8, "branch")).await);
    game.coroutines(entity).set_speed(2.0);
    game.step(2);
    parent.pause();
    game.step(5);
    parent.resume();
    parent.set_speed(0.5);
    game.step(5);
    assert_said(["11 branch"]);
}

#[test]
fn a_skip_goes_through_an_awaited_branch_in_order() {
    let mut game = Game::new();
    let scene = game.start(async |co: Co| {
        say_after(co, 0.5, "first").await;
        co.branch(after(0.5, "second")).await?;
        say_after(co, 0.5, "third").await;
        Ok(())
    });
    scene.skip();
    game.step(1);
    assert_said(["1 first", "1 second", "1 third"]);
}

#[test]
fn a_skipped_group_keeps_the_order_of_effects_across_its_members() {
    let mut game = Game::new();
    let twice = async |co: Co| (say_after(co, 1.0, "a").await, say_after(co, 2.0, "c").await).1;
    game.start(Coroutine::new(twice).group("scene"));
    game.start(after(2.0, "b").group("scene"));
    game.start(after(8.0, "d").group("scene")).set_speed(2.0);
    game.start(after(1.0, "outsider"));
    game.coroutine_group("scene").skip();
    game.step(1);
    assert_said(["1 a", "1 b", "1 c", "1 d"]);
}

#[test]
fn a_skip_ends_at_its_mark() {
    let mut game = Game::new();
    let scene = game.start(async |co: Co| {
        say_after(co, 5.0, "speech").await;
        co.end_skip();
        loop {
            say_after(co, 0.2, "idle").await;
        }
    });
    scene.skip();
    game.step(5);
    assert_said(["1 speech", "3 idle", "5 idle"]);
}

#[test]
fn a_shake_that_is_finished_for_another_leaves_the_camera_where_it_was() {
    async fn shake(co: Co) -> Result {
        let Value(rest) = co.get()?;
        co.tween(0.4, move |x: &mut Value, k| x.0 = rest + 5.0 * (1.0 - k)).await
    }
    let finishes: [fn(&mut Commands, Entity, &CoroutineHandle); 2] = [
        |commands, _, handle| commands.finish_coroutine(handle),
        |commands, camera, _| _ = commands.entity(camera).finish_coroutines(),
    ];
    for finish in finishes {
        let mut game = Game::new();
        let (camera, first) = game.start_owned(shake);
        game.step(1);
        game.once(Update, move |mut commands: Commands| {
            finish(&mut commands, camera, &first);
            commands.entity(camera).start_coroutine(shake);
        });
        game.step(2);
        assert_eq!(game.value(camera), 3.75);
        game.step(3);
        assert_eq!(game.value(camera), 0.0);
    }
}

#[test]
fn a_body_can_finish_another_before_it_goes_on() {
    let mut game = Game::new();
    game.start(async |co: Co| {
        co.finish(&co.start(async |co: Co| _ = co.branch(after(9.0, "effect")).await));
        say("on");
    });
    assert_said(["0 effect", "0 on"]);
}

#[test]
fn an_unscaled_branch_follows_only_the_guards_that_do_not_cover_its_entity() {
    for (is_on_child, covers_child, runs) in [(false, false, true), (true, false, false), (true, true, true)]
    {
        let mut game = Game::new();
        let root = game.spawn_empty().id();
        let place = if is_on_child { game.spawn(ChildOf(root)).id() } else { root };
        game.entity_mut(root).start_coroutine(async move |co: Co| {
            co.on(place).branch(after(0.3, "ran").unscaled());
            co.seconds(9.0).await;
        });
        game.start(async move |co: Co| {
            let hold = co.on(root).hold();
            let _hold = if covers_child { hold.with_descendants() } else { hold };
            co.seconds(9.0).await;
        });
        game.step(5);
        assert_eq!(said(), Vec::from_iter(runs.then_some("3 ran")));
    }
}
