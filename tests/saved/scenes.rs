//! Bevy's own scenes hold the component, with no `begin_load`.

use crate::harness::{test, *};
use bevy_world_serialization::{DynamicWorldBuilder, WorldAsset};

#[derive(Component, Reflect, Default)]
#[reflect(Component)]
#[require(SavedCoroutines = SavedCoroutines::new(roar()))]
struct Boss;

#[saved]
async fn roar(co: SavedCo) {
    say("roars");
    co.frames(3).await;
    say("strikes");
}

#[test]
fn a_required_coroutine_does_not_begin_again_whichever_component_comes_first() {
    for is_reversed in [false, true] {
        let new_game = || Game::with(|app| _ = app.register_saved::<roar>().register_type::<Boss>());
        let mut game = new_game();
        let boss = game.spawn(Boss).id();
        game.step(1);
        assert_said(["0 roars"]);
        let types = game.resource::<AppTypeRegistry>().read();
        let mut scene = DynamicWorldBuilder::from_world(&game, &types).extract_entity(boss).build();
        if is_reversed {
            scene.entities[0].components.reverse();
        }
        let mut next_day = new_game();
        scene.write_to_world(&mut next_day, &mut Default::default()).unwrap();
        next_day.step(5);
        assert_said(["2 strikes"]);
    }
}

#[test]
fn the_world_of_an_asset_needs_no_plugin() {
    let _logs = bare_app();
    let mut world = World::new();
    let boss = world.spawn(Boss).id();
    let asset = WorldAsset::new(world);
    assert_eq!(asset.world.get::<SavedCoroutines>(boss).unwrap().len(), 1);
    assert_said([]);
}
