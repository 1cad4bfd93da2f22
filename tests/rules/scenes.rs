//! Scenes that Bevy's own plugins spawn.

use crate::common::{test, *};
use bevy_asset::prelude::*;
use bevy_scene::{ScenePlugin, prelude::*};
use bevy_world_serialization::*;
use bevy_yield::{start_coroutine, start_coroutine_with};

fn game() -> Game {
    Game::with(|app| {
        app.add_plugins((TaskPoolPlugin::default(), AssetPlugin::default())).add_plugins(ScenePlugin);
        // What `WorldSerializationPlugin` does with Bevy's `serialize` feature, but for its file loader.
        app.init_asset::<WorldAsset>()
            .init_asset::<DynamicWorld>()
            .init_resource::<WorldInstanceSpawner>()
            .add_systems(SpawnScene, (world_instance_spawner, world_instance_spawner_system).chain());
    })
}

async fn count_children(co: Co) -> Result {
    co.me().scene_ready().await?;
    co.read(|children: &Children| say(children.len()))
}

fn tell(what: &'static str) -> impl Scene {
    start_coroutine(async move |co: Co| {
        let children = co.read(|it: &Children| it.len()).unwrap_or(0);
        say(format!("{what} {} {children}", co.get::<Value>()?.0));
        Ok(())
    })
}

#[test]
fn a_scenes_coroutines_start_once_in_written_order_and_see_all_of_it() {
    let mut game = game();
    let base = bsn! { @tell("a") @tell("b") Value(1.0) Children [ Value(2.0) @tell("child") ] };
    let root = game.spawn_scene(bsn! { @{base} @tell("c") Value(3.0) }).unwrap().id();
    game.flush();
    assert_said(["0 child 2 0", "0 a 3 1", "0 b 3 1", "0 c 3 1"]);

    game.entity_mut(root).apply_scene(bsn! { @tell("d") }).unwrap();
    game.step(2);
    assert_said(["1 d 3 1"]);
}

#[test]
fn each_instance_of_a_scene_asset_gets_a_coroutine_with_its_options() {
    let mut game = game();
    let scene = start_coroutine_with(|| after(0.2, "end").group("props"));
    let asset = game.resource::<AssetServer>().clone();
    let asset = asset.add(bevy_scene::ScenePatch::load(&asset, scene));
    let [_, doomed, _] = [(); 3].map(|()| game.spawn(bevy_scene::ScenePatchInstance(asset.clone())).id());
    game.step(1);
    game.despawn(doomed);
    game.coroutine_group("props").set_speed(0.5);
    game.step(5);
    assert_said(["5 end", "5 end"]);
}

#[test]
fn a_scene_with_a_coroutine_and_no_plugin_says_so() {
    let mut app = bare_app();
    app.add_plugins((TaskPoolPlugin::default(), AssetPlugin::default(), ScenePlugin));
    let error = app.world_mut().spawn_scene(tell("never")).err().unwrap().to_string();
    assert!(error.contains("CoroutinePlugin"), "{error}");
}

fn world_of(entities: usize) -> WorldAsset {
    let mut world = World::new();
    (0..entities).for_each(|_| _ = world.spawn_empty());
    WorldAsset::new(world)
}

#[test]
fn a_bsn_scene_is_ready_with_its_children_and_stays_so() {
    let mut game = game();
    game.0.add_coroutine::<Value>(count_children);
    let root = game.queue_spawn_scene(bsn! { Value(0.0) Children [ Name("only") ] }).id();
    game.step(3);
    game.entity_mut(root).start_coroutine(count_children);
    assert_said(["2 1", "3 1"]);
}

#[test]
fn a_world_asset_is_ready_once_it_has_come_and_again_once_it_is_replaced() {
    let mut game = game();
    let late = game.resource::<Assets<WorldAsset>>().reserve_handle();
    let root = game.spawn((WorldAssetRoot(late.clone()), Coroutines::new(count_children))).id();
    game.step(3);
    game.resource_mut::<Assets<WorldAsset>>().insert(&late, world_of(2)).unwrap();
    game.step(3);
    let other = game.add_asset(world_of(3));
    game.entity_mut(root).insert(WorldAssetRoot(other)).start_coroutine(count_children);
    game.step(3);
    assert_said(["5 2", "8 3"]);
}

#[native_test]
fn a_scene_that_cannot_load_gives_an_error() {
    let mut game = game();
    let missing = WorldAssetRoot(game.load_asset("missing.glb#Scene0"));
    let handle = game.spawn(missing).start_coroutine(async |co: Co| Ok(cause(co.me().scene_ready().await)));
    assert!(matches!(game.0.run_until_finished(&handle, 1_000_000), Ok(CoroutineError::Asset(_))));
}

#[derive(Component, bevy_reflect::Reflect, Default)]
#[reflect(Component)]
struct Guard;

#[derive(Component, bevy_reflect::Reflect, Default)]
#[reflect(Component)]
#[require(Coroutines = Coroutines::new(tell_speed))]
struct Boss;

#[derive(Component, bevy_reflect::Reflect, Clone)]
#[reflect(Component)]
struct Speed(f32);

async fn tell_speed(co: Co) -> Result {
    co.read(|speed: &Speed| say(speed.0))
}

#[test]
fn no_body_begins_on_an_entity_that_is_half_written() {
    for was_spawned_before in [false, true] {
        let mut game = game();
        game.0.register_type::<Guard>().register_type::<Boss>().register_type::<Speed>();
        if was_spawned_before {
            game.spawn(Guard).despawn();
        }
        game.0.add_coroutine::<Guard>(tell_speed);
        let entity = |index, first| DynamicEntity {
            entity: Entity::from_raw_u32(index).unwrap(),
            components: vec![first, Box::new(Speed(index as f32))],
        };
        let entities = vec![entity(1, Box::new(Guard)), entity(2, Box::new(Boss))];
        DynamicWorld { resources: Vec::new(), entities }
            .write_to_world(&mut game, &mut Default::default())
            .unwrap();
        game.spawn((Guard, Speed(3.0)));
        game.step(1);
        assert_said(["0 3", "1 1", "1 2"]);
    }
}

#[test]
fn a_scene_is_ready_once_the_models_of_its_descendants_are() {
    let mut game = game();
    let model = game.resource::<Assets<WorldAsset>>().reserve_handle();
    let level = game.spawn_scene(bsn! { Value(1.0) }).unwrap().id();
    let room = game.spawn(ChildOf(level)).id();
    game.spawn((ChildOf(room), WorldAssetRoot(model.clone())));
    game.entity_mut(level).start_coroutine(count_children);
    game.step(3);
    assert_said([]);
    game.resource_mut::<Assets<WorldAsset>>().insert(&model, world_of(2)).unwrap();
    game.step(3);
    assert_said(["5 1"]);
}
