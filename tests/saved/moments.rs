//! A load is a change of data. Nothing that happens around one is missed, and nothing runs because of one.

use crate::harness::{test, *};
use bevy_ecs::{entity::MapEntities, entity_disabling::Disabled};
use bevy_yield::{SavedInert, begin_load, end_load};

#[saved]
async fn grenade(co: SavedCo) {
    say("thrown");
    co.on_end(|_| say("explodes"));
    co.seconds(0.3).await;
}

#[test]
fn each_control_right_after_a_load_reaches_what_was_loaded() {
    type Control = fn(&mut EntityWorldMut);
    let controls: [(Control, &[&str]); 6] = [
        (|it| _ = it.stop_coroutines(), &["0 explodes"]),
        (|it| _ = it.finish_coroutines(), &["0 explodes"]),
        (|it| _ = it.insert(Disabled), &["0 explodes"]),
        (|it| it.get_mut::<Coroutines>().unwrap().stop_named("grenade"), &["1 explodes"]),
        (|it| it.get_mut::<SavedCoroutines>().unwrap().skip(), &["1 explodes"]),
        (|it| it.get_mut::<Coroutines>().unwrap().pause(), &[]),
    ];
    for (index, (control, expected)) in controls.into_iter().enumerate() {
        let mut game = game_with::<grenade>();
        let entity = owner(SavedCoroutine::new(grenade()).stop_on_disable(), &mut game);
        said();
        reload(&mut game, through_ron);
        assert_eq!(game.coroutine_traces().len(), 1);
        control(&mut game.entity_mut(entity));
        game.step(5);
        assert_eq!(said(), expected, "control {index}");
    }
}

#[test]
fn in_a_load_nothing_cleans_up_and_nothing_begins() {
    let mut game = game_with::<grenade>();
    let [despawned, removed, disabled] =
        [(); 3].map(|()| owner(SavedCoroutine::new(grenade()).stop_on_disable(), &mut game));
    said();
    begin_load(&mut game);
    game.despawn(despawned);
    game.entity_mut(removed).remove::<SavedCoroutines>();
    game.entity_mut(disabled).insert(Disabled).insert(SavedCoroutines::default());
    owner(grenade(), &mut game);
    end_load(&mut game);
    assert_said([]);
    game.step(5);
    assert_said(["1 thrown", "4 explodes"]);
}

#[test]
fn a_mapping_still_counts_after_the_runtime_has_looked_at_another_entity() {
    #[saved]
    async fn pull(co: SavedCo, target: Entity) {
        say(co.on(target).tween(0.3, |it: &mut Value, k| it.0 = k).await.is_ok());
    }
    let mut game = game_with::<pull>();
    let old = game.spawn(Value(0.0)).id();
    let hero = owner(pull(old), &mut game);
    let snapshot = saved(&mut game, hero).clone();
    let bystander = owner(pull(hero), &mut game);
    game.despawn(old);

    let new = game.spawn(Value(0.0)).id();
    *saved(&mut game, hero) = snapshot;
    game.entity_mut(bystander).remove::<SavedCoroutines>();
    saved(&mut game, hero).map_entities(&mut (old, new));
    game.step(4);
    assert_said(["3 true"]);
}

#[test]
fn a_paused_body_whose_target_has_gone_does_not_run() {
    #[saved]
    async fn chase(co: SavedCo, prey: Entity) {
        say(co.on(prey).tween(9.0, |it: &mut Value, k| it.0 = k).await.is_ok());
    }
    let set_up = |game: &mut Game| {
        let prey = game.spawn(Value(0.0)).id();
        let hunter = owner(chase(prey), game);
        saved(game, hunter).pause();
        game.despawn(prey);
        hunter
    };
    let resume = |game: &mut Game, hunter: Entity, frame: u32| {
        if frame == 4 {
            saved(game, hunter).resume();
        }
    };
    assert_plays::<chase, _>(5, set_up, resume, ["4 false"]);
}

#[test]
fn a_load_in_first_loses_no_time() {
    let mut game = game_with::<nap>();
    owner(nap(0.3, "up"), &mut game);
    game.0
        .add_systems(First, (|world: &mut World| reload(world, Clone::clone)).after(bevy_time::TimeSystems));
    game.step(4);
    assert_said(["3 up"]);
}

#[test]
fn a_prefab_and_a_clone_keep_their_order_through_later_loads() {
    let mut game = game_with::<chant>();
    let prefab = through_ron(&SavedCoroutines::new(chant("prefab")));
    let first = owner(chant("first"), &mut game);
    game.spawn(prefab);
    game.step(1);
    game.entity_mut(first).clone_and_spawn();
    game.step(1);
    assert_said(["1 first", "2 first", "2 prefab", "2 first"]);
    reload(&mut game, through_ron);
    game.step(1);
    assert_said(["3 first", "3 prefab", "3 first"]);
}

#[test]
fn a_start_replaces_what_was_just_loaded_from_a_process_that_had_started_more() {
    let mut game = game_with::<nap>();
    let hero = owner(nap(0.3, "old"), &mut game);
    let mut save = serde_json::to_value(&*saved(&mut game, hero)).unwrap();
    save[0]["settings"]["order"] = 900_000_000.into();
    *saved(&mut game, hero) = serde_json::from_value(save).unwrap();
    saved(&mut game, hero).start(SavedCoroutine::new(nap(0.3, "new")).replace());
    game.step(5);
    assert_said(["4 new"]);
}

#[test]
fn a_value_that_is_swapped_in_runs_and_the_one_that_is_kept_waits() {
    let mut game = game_with::<nap>();
    let boss = owner(nap(0.2, "old"), &mut game);
    let undo = core::mem::replace(&mut *saved(&mut game, boss), SavedCoroutines::new(nap(0.2, "new")));
    game.step(4);
    assert_said(["3 new"]);
    *saved(&mut game, boss) = undo;
    game.step(2);
    assert_eq!(said().len(), 1);
}

#[test]
fn a_body_that_clones_its_own_entity_leaves_the_world_saveable() {
    #[saved]
    async fn slime(co: SavedCo) {
        co.next_frame().await;
        co.world(|world| _ = world.entity_mut(co.entity()).clone_and_spawn());
        co.seconds(9.0).await;
    }
    let mut game = game_with::<slime>();
    owner(slime(), &mut game);
    game.step(2);
    assert_one(errors(), &["`slime`", "saved by its own code"]);
    reload(&mut game, through_ron);
}

#[test]
fn an_exit_leaves_them_for_a_last_save() {
    let mut game = game_with::<grenade>();
    let entity = owner(grenade(), &mut game);
    game.write_message(AppExit::Success);
    game.step(1);
    assert_eq!(through_ron(&saved(&mut game, entity)).len(), 1);
    assert_said(["0 thrown"]);
}

#[test]
fn an_inert_entity_holds_them_without_running_or_cleaning_up() {
    let mut game = game_with::<grenade>();
    let [kept, dropped] = [(); 2].map(|()| owner(grenade(), &mut game));
    game.spawn((SavedInert, SavedCoroutines::new(grenade())));
    game.step(1);
    for entity in [kept, dropped] {
        game.entity_mut(entity).insert(SavedInert);
    }
    game.step(5);
    game.despawn(dropped);
    game.entity_mut(kept).remove::<SavedInert>();
    game.step(3);
    assert_said(["0 thrown", "0 thrown", "8 explodes"]);
}

#[test]
fn a_step_that_begins_right_after_a_load_runs_after_those_that_were_loaded() {
    #[saved]
    async fn paint(co: SavedCo, what: &'static str) -> Result {
        co.tween(9.0, |_: &mut Value, _| say(what)).await
    }
    let mut game = game_with::<paint>();
    let entity = game.spawn((Value(0.0), SavedCoroutines::new(paint("first")).with(paint("second")))).id();
    reload(&mut game, Clone::clone);
    game.entity_mut(entity).start_coroutine(paint("third"));
    game.step(1);
    assert_said(["1 first", "1 second", "1 third"]);
}

#[test]
fn a_step_that_has_ended_under_a_hold_resumes_as_that_lifts() {
    #[saved]
    async fn fade(co: SavedCo) -> Result {
        co.tween(0.1, |it: &mut Value, k| it.0 = k).await?;
        say("faded");
        Ok(())
    }
    let set_up = |game: &mut Game| {
        let victim = game.spawn(Value(0.0)).id();
        game.start(async move |co: Co| {
            co.next_frame().await;
            let _still = co.on(victim).hold();
            co.frames(2).await;
        });
        game.entity_mut(victim).insert(SavedCoroutines::new(fade())).id()
    };
    assert_plays::<fade, _>(5, set_up, |_, _, _| {}, ["3 faded"]);
}

#[test]
fn a_skip_of_a_group_right_after_a_load_reaches_a_member_that_a_loaded_guard_scales() {
    #[saved]
    async fn haste(co: SavedCo, friend: Entity) {
        let _fast = co.on(friend).scale_time(2.0).with_descendants();
        co.seconds(9.0).await;
    }
    let mut game = game_with::<haste>();
    game.0.register_saved::<nap>();
    let friend = owner(SavedCoroutine::new(nap(5.0, "up")).group("actors"), &mut game);
    owner(haste(friend), &mut game);
    game.once(Update, |world: &mut World| {
        reload(world, Clone::clone);
        world.coroutine_group("actors").skip();
    });
    game.step(2);
    assert_said(["1 up"]);
}
