//! Inserting, assigning, mapping and rolling back.

use crate::harness::{test, *};
use bevy_ecs::entity::{EntityHashMap, MapEntities};

#[saved]
async fn patrol(co: SavedCo, name: &'static str) -> Result {
    let mut laps = 0_u32;
    loop {
        co.tween(0.3, move |value: &mut Value, k| value.0 = laps as f32 + k).await?;
        co.call(late(1)).await;
        laps += 1;
        say(format!("{name} {laps}"));
    }
}

#[test]
fn a_rollback_plays_the_same_frames_again() {
    let mut game = game_with::<patrol>();
    let entity = owner(patrol("guard"), &mut game);
    game.step(2);
    let before = saved(&mut game, entity).clone();
    let play = |game: &mut Game| {
        (0..8).map(|_| (game.step(1), game.value(entity), saved(game, entity).clone())).collect::<Vec<_>>()
    };
    let first = play(&mut game);
    assert_ne!(first[0].2, first[1].2);
    assert_ne!(first[0].2.checksum(), first[1].2.checksum());
    *saved(&mut game, entity) = before;
    assert_eq!(play(&mut game), first);
    assert_said(["4 guard 1", "8 guard 2", "12 guard 1", "16 guard 2"]);
}

#[test]
fn the_manual_clock_gives_the_same_bits_again_at_an_odd_speed_and_in_a_new_app() {
    let play = |game: &mut Game, entity, steps| {
        let step = |_| {
            game.resource_mut::<Time>().advance_by(Duration::from_nanos(16_666_667));
            bevy_yield::run_manual_coroutines(game);
            (game.value(entity).to_bits(), saved(game, entity).checksum())
        };
        (0..steps).map(step).collect::<Vec<_>>()
    };
    let mut game = game_with::<patrol>();
    let entity = owner(SavedCoroutine::new(patrol("guard")).clock(Clock::Manual), &mut game);
    saved(&mut game, entity).set_speed(0.37);
    for steps in 1..9 {
        play(&mut game, entity, steps);
        let mut peer = game_with::<patrol>();
        let twin = peer.spawn((Value(game.value(entity)), from_ron(&to_ron(&game, entity)))).id();
        assert_eq!(play(&mut peer, twin, 30), play(&mut game, entity, 30));
    }
    assert_eq!(errors(), [""; 0]);
}

#[test]
fn a_load_that_other_starts_interrupt_still_keeps_its_order() {
    let mut game = game_with::<patrol>();
    let entities = ["a", "b", "c"].map(|name| owner(patrol(name), &mut game));
    for index in [2, 0, 1] {
        let copy = saved(&mut game, entities[index]).clone();
        game.entity_mut(entities[index]).insert(copy).start_coroutine(async |_: Co| {});
    }
    game.step(4);
    assert_said(["4 a 1", "4 b 1", "4 c 1"]);
}

#[test]
fn entities_are_mapped_in_variables_targets_and_clean_ups() {
    #[saved]
    async fn body(co: SavedCo, friends: Vec<Option<Entity>>) -> Result {
        let friend = friends[0].unwrap();
        let _gone = co.despawn_on_drop(friend);
        co.on(friend).tween(0.2, |value: &mut Value, k| value.0 = k).await?;
        say(co.on(friends[0].unwrap()).get::<Value>()?.0);
        Ok(())
    }
    let mut game = game_with::<body>();
    let [old, new] = [(); 2].map(|()| game.spawn(Value(0.0)).id());
    let entity = owner(body(vec![Some(old)]), &mut game);
    game.step(1);
    let before = saved(&mut game, entity).clone();
    saved(&mut game, entity).map_entities(&mut EntityHashMap::from([(old, new)]));
    assert_ne!(*saved(&mut game, entity), before);
    assert_eq!(saved(&mut game, entity).checksum(), before.checksum());
    game.step(1);
    assert_eq!((game.value(old), game.get_entity(new).is_ok()), (0.5, false));
    assert_said(["2 1"]);
}

#[test]
fn a_save_does_not_grow_with_play_time() {
    let mut game = game_with::<patrol>();
    let entity = owner(patrol("guard"), &mut game);
    let mut size_after = |frames| {
        game.step(frames);
        to_ron(&game, entity).replace(|character: char| character.is_ascii_digit(), "").len()
    };
    assert_eq!(size_after(5), size_after(2000));
}

#[test]
fn another_coroutine_can_save_it_between_the_end_of_a_step_and_its_resume() {
    #[saved]
    async fn body(co: SavedCo) -> Result {
        say(co.each_frame::<&Value, _>(|_, _| ControlFlow::Break((say("step"), 7).1)).await?);
        Ok(())
    }
    let mut game = game_with::<body>();
    let entity = game.spawn(Value(0.0)).id();
    let save = game.start(async move |co: Co| {
        co.next_frame().await;
        Ok(co.world(|world| to_ron(world, entity)))
    });
    game.entity_mut(entity).insert(SavedCoroutines::new(body()));
    game.step(1);
    game.entity_mut(entity).insert(from_ron(&save.take().unwrap()));
    game.step(1);
    assert_said(["1 step", "1 7", "2 7"]);
}

#[test]
fn one_that_saves_itself_is_told_what_to_do() {
    #[saved]
    async fn body(co: SavedCo) -> Result {
        co.next_frame().await;
        Ok(co.read(|own: &SavedCoroutines| ron::to_string(own))?.map(drop)?)
    }
    let mut game = game_with::<body>();
    owner(body(), &mut game);
    game.step(1);
    assert_one(errors(), &["`body` cannot be written", "save in a system"]);
}

#[test]
fn a_body_that_is_not_registered_runs_with_one_warning() {
    let mut game = Game::new();
    ["a", "b"].into_iter().for_each(|name| _ = owner(patrol(name), &mut game));
    assert_one(logged(), &["register_saved::<patrol>"]);
    game.step(4);
    assert_said(["4 a 1", "4 b 1"]);
}

#[test]
fn with_no_plugin_it_says_so() {
    let mut app = bare_app();
    app.world_mut().spawn(SavedCoroutines::new(patrol("")));
    assert_one(errors(), &["add `CoroutinePlugin`"]);
}

#[native_test]
#[should_panic = "two saved bodies are called `late`"]
fn two_bodies_cannot_have_one_name() {
    #[saved(name = "late")]
    async fn other(_co: SavedCo) {}
    game_with::<patrol>().0.register_saved::<other>();
}
