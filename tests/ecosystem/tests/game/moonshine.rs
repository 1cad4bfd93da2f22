//! `moonshine-save` saves a world in which coroutines hold entity ids, and loads it in another app.

use bevy::{prelude::*, time::TimePlugin};
use bevy_yield::prelude::*;
use moonshine_save::prelude::*;
use std::{fs, io::Cursor};

#[derive(Component, Reflect, Clone, Debug, PartialEq)]
#[reflect(Component)]
#[require(Save)]
struct Fighter {
    name: String,
    health: f32,
}

#[saved]
async fn duel(co: SavedCo, rivals: Vec<Entity>, power: f32) -> Result {
    for rival in rivals {
        let _bow = co.on_drop(move |world| world.get_mut::<Fighter>(rival).unwrap().name.push('!'));
        let before = co.on(rival).get::<Fighter>()?.health;
        co.on(rival).tween(0.3, move |it: &mut Fighter, k| it.health = before - power * k).await?;
        co.seconds(0.1).await;
    }
    Ok(())
}

fn new_app() -> App {
    let mut app = App::new();
    app.add_plugins((
        TaskPoolPlugin::default(),
        AssetPlugin::default(),
        TimePlugin,
        CoroutinePlugin::default(),
    ))
    .register_type::<Fighter>()
    .register_saved::<duel>()
    .add_observer(save_on_default_event)
    .add_observer(load_on_default_event);
    app
}

/// Gives the text of a save from the middle of a duel, and the app that it came from.
fn saved_duel(file: &str) -> (String, App) {
    let mut app = new_app();
    let [a, b, c] =
        ["a", "b", "c"].map(|name| app.world_mut().spawn(Fighter { name: name.into(), health: 100.0 }).id());
    app.world_mut().entity_mut(c).insert(SavedCoroutines::new(duel(vec![a, b, a], 10.0)));
    app.step_frames(3).world_mut().entity_mut(a).insert(SavedCoroutines::new(duel(vec![c, b], 30.0)));
    let path = std::env::temp_dir().join(format!("bevy_yield_{}_{file}.ron", std::process::id()));
    app.step_frames(30).world_mut().trigger_save(SaveWorld::default_into_file(&path));
    app.world_mut().flush();
    (fs::read_to_string(&path).inspect(|_| fs::remove_file(&path).unwrap()).unwrap(), app)
}

fn load(text: &str) -> App {
    let mut app = new_app();
    // So that the fighters get other ids.
    app.world_mut().spawn_batch([(); 7]).for_each(drop);
    app.step_frames(5).world_mut().trigger_load(LoadWorld::default_from_stream(Cursor::new(text.to_owned())));
    app.world_mut().flush();
    app
}

fn play(app: &mut App) -> Vec<Vec<Fighter>> {
    let frame = |_| {
        let world = app.step_frames(1).world_mut();
        let mut fighters: Vec<_> = world.query::<&Fighter>().iter(world).cloned().collect();
        fighters.sort_by(|a, b| a.name.cmp(&b.name));
        fighters
    };
    (0..60).map(frame).collect()
}

#[test]
fn a_loaded_world_plays_as_the_saved_one_does() {
    let (text, mut original) = saved_duel("whole");
    let expected = play(&mut original);
    assert_eq!(expected[59].iter().map(|it| &it.name).collect::<Vec<_>>(), ["a!!", "b!!", "c!"]);
    assert_eq!(play(load(&text).fail_on_coroutine_error()), expected);
    assert_eq!(play(&mut load(&text.replace('\n', "\r\n").replace("  ", "\t"))), expected);
}

#[test]
fn one_coroutine_from_a_newer_version_costs_nothing_else() {
    let text = saved_duel("newer").0.replacen("\"version\": 2", "\"version\": 3", 1);
    let mut app = load(&text);
    let names: String = play(&mut app)[59].iter().map(|it| it.name.clone()).collect();
    let world = app.world_mut();
    let failures: usize = world.query::<&SavedCoroutines>().iter(world).map(|it| it.failures().count()).sum();
    assert_eq!(failures, 1);
    assert!(["a!!b!c", "a!b!c!"].contains(&&*names), "{names}");
}
