//! Branches, handles, and bodies that act on other entities.

use crate::harness::{test, *};

#[saved]
async fn counts(co: SavedCo, frames: u32) -> Result<u32> {
    co.on_end(move |_| say(format!("{frames} ends")));
    co.frames(frames).await;
    Ok(frames)
}

#[test]
fn a_branch_on_another_entity_is_paused_and_stopped_with_its_parent() {
    #[saved]
    async fn tank(co: SavedCo) {
        co.on_end(|_| say("tank ends"));
        let turret = co.spawn(());
        co.on(turret).branch(chant("fires"));
        co.branch(counts(99));
        co.frames(3).await;
    }
    let pause = |game: &mut Game, tank: Entity, frame: u32| match frame {
        2 => saved(game, tank).pause(),
        4 => saved(game, tank).resume(),
        _ => {}
    };
    let expected = ["1 fires", "4 fires", "5 99 ends", "5 tank ends"];
    assert_plays::<tank, _>(7, |game| owner(tank(), game), pause, expected);
}

#[test]
fn handles_in_a_list_give_values_also_of_those_that_ended_before_the_save() {
    #[saved]
    async fn gather(co: SavedCo) -> Result {
        let mut handles = Vec::new();
        for frames in [3, 1] {
            handles.push(co.on(co.spawn(())).start(counts(frames)));
        }
        for handle in handles {
            say(handle.await?);
        }
        Ok(())
    }
    assert_says(gather, 4, ["1 1 ends", "3 3 ends", "3 3", "3 1"]);
}

#[test]
fn a_handle_is_stopped_and_gives_a_guard() {
    #[saved]
    async fn boss(co: SavedCo) {
        let first = co.branch(counts(8));
        {
            let _second = co.start(counts(9)).stop_on_drop();
            co.frames(2).await;
        }
        co.next_frame().await;
        first.stop();
        say(format!("{:?}", first.finished().await));
        say(format!("{:?}", co.start(counts(1)).await));
    }
    assert_says(boss, 5, ["2 9 ends", "3 8 ends", "3 Stopped", "4 1 ends", "4 Ok(1)"]);
}

#[test]
fn a_shadowed_co_a_kept_entity_and_a_call_act_on_the_other_entity() {
    #[saved]
    async fn heal(co: SavedCo) -> Result {
        co.next_frame().await;
        co.with(|health: &mut Health| health.0 += 10.0)
    }
    #[saved]
    async fn direct(co: SavedCo) -> Result {
        let actor = co.on(co.spawn(Health(0.0)));
        actor.call(heal()).await?;
        say(actor.get::<Health>()?.0);
        let co = actor.co();
        co.tween(0.2, |health: &mut Health, k| health.0 = k).await?;
        say(co.get::<Health>()?.0);
        Ok(())
    }
    assert_says(direct, 4, ["1 10", "3 1"]);
}

#[test]
fn a_branch_that_is_loaded_without_its_parent_says_so() {
    #[saved]
    async fn tank(co: SavedCo, turret: Entity) {
        co.on(turret).branch(chant("fires"));
        co.frames(9).await;
    }
    let mut game = game_with::<tank>();
    let turret = game.spawn(()).id();
    owner(tank(turret), &mut game);
    let save = through_ron(&saved(&mut game, turret));
    let mut game = game_with::<tank>();
    game.spawn(save);
    game.step(2);
    assert_one(errors(), &["`chant`", "is a branch of a coroutine", "load both together"]);
    assert_said([]);
}

#[test]
fn an_ordinary_branch_warns_once() {
    #[saved]
    async fn tank(co: SavedCo) {
        for _ in 0..2 {
            co.me().branch(|co: Co| co.frames(9));
        }
        co.frames(9).await;
    }
    let mut game = game_with::<tank>();
    owner(tank(), &mut game);
    assert_one(logged(), &["branches.rs", "branch"]);
}

#[test]
fn a_speed_on_the_component_counts_once_for_a_branch() {
    #[saved]
    async fn tank(co: SavedCo) {
        co.branch(nap(0.2, "fires")).finished().await;
    }
    for copy in [None, Some(Clone::clone as fn(&_) -> _), Some(through_ron)] {
        let mut game = game_with::<tank>();
        let entity = owner(tank(), &mut game);
        if let Some(copy) = copy {
            reload(&mut game, copy);
        }
        saved(&mut game, entity).set_speed(0.5);
        game.step(9);
        assert_said(["4 fires"]);
    }
}

#[test]
fn a_skip_right_after_a_load_reaches_a_branch_on_another_entity_and_is_saved_so() {
    #[saved]
    async fn tank(co: SavedCo) {
        co.on(co.spawn(())).branch(nap(5.0, "fires"));
        co.frames(9).await;
    }
    let mut game = game_with::<tank>();
    let entity = owner(tank(), &mut game);
    reload(&mut game, through_ron);
    saved(&mut game, entity).skip();
    reload(&mut game, through_ron);
    game.step(1);
    assert_said(["1 fires"]);
}
