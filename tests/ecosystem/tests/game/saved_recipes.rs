//! The recipes that hold game state, as saved bodies that go through RON in every frame.

use bevy::{ecs::entity_disabling::Disabled, prelude::*};
use bevy_yield::{RunLastCoroutines, prelude::*};

macro_rules! saved_recipe {
    ($name:ident, $plugins:expr, $test:expr) => {
        mod $name {
            use crate::harness::*;
            include!(concat!(env!("OUT_DIR"), "/", stringify!($name), "_saved.rs"));

            #[test]
            fn plays_as_the_ordinary_one_does() {
                let test: fn(App) = $test;
                test(game_with(($plugins, register, super::reload_in_every_frame)));
            }
        }
    };
    ($name:ident, $test:expr) => {
        saved_recipe!($name, (), $test);
    };
}

fn reload_in_every_frame(app: &mut App) {
    let reload = |mut all: Query<&mut SavedCoroutines, Allow<Disabled>>| {
        for mut coroutines in &mut all {
            *coroutines = ron::from_str(&ron::to_string(&*coroutines).unwrap()).unwrap();
        }
    };
    app.add_systems(RunLastCoroutines, reload.after(CoroutineSystems::Last));
}

saved_recipe!(cooldown, |mut app| {
    let hero = app.spawn((Transform::default(), Coroutines::new(dash())));
    let dashes: Vec<_> = (0..23).map(|_| app.tap(KeyCode::Space).position(hero).x).collect();
    assert_eq!([dashes[0], dashes[20], dashes[21]], [100.0, 100.0, 200.0]);
});

saved_recipe!(status_effect, |mut app| {
    let victim = app.spawn(Health(100.0));
    let walk = app.world_mut().entity_mut(victim).start_coroutine(|co: Co| co.seconds(3.0));
    app.command(|commands| bite(commands, victim));
    app.step_frames(10).command(|commands| bite(commands, victim));
    assert_eq!(app.step_until(move || walk.status().is_over(), 99), 40);
    assert_eq!(app.get::<Health>(victim).0, 80.0);
});

saved_recipe!(object_pool, |mut app| {
    let bullet = shoot(app.world_mut(), Vec3::ZERO);
    app.step_frames(5).world_mut().entity_mut(bullet).insert(Disabled);
    assert_eq!(shoot(app.world_mut(), Vec3::X), bullet);
    assert_eq!(app.step_until(not(any_with_component::<Bullet>), 99), 20);
    assert!(app.position(bullet).abs_diff_eq(vec3(1.0, 600.0, 0.0), 0.01));
});

saved_recipe!(wave_spawner, |mut app| {
    app.start(waves());
    assert_eq!(app.step_until(any_with_component::<Enemy>, 99), 25);
    for enemy in app.step_frames(50).all::<Enemy>() {
        app.world_mut().despawn(enemy);
    }
    assert_eq!(app.step_until(any_with_component::<Enemy>, 99), 26);
});

saved_recipe!(turn_order, |mut app| {
    let [fourth, first, third, second] = [1, 9, 3, 5].map(|speed| app.spawn(Initiative(speed)));
    app.start(battle());
    assert_eq!(app.step_frames(1).all::<Acting>(), [first]);
    app.world_mut().write_message(EndTurn);
    assert_eq!(app.step_frames(1).all::<Acting>(), [second]);
    for fallen in [third, second] {
        app.world_mut().despawn(fallen);
    }
    assert_eq!(app.step_frames(1).all::<Acting>(), [fourth]);
    app.world_mut().despawn(first);
    assert_eq!(app.step_until(not(any_with_component::<Acting>), 999), 300);
});

saved_recipe!(skippable_cutscene, |mut app| {
    let watched = app.spawn((Transform::default(), Coroutines::new(play())));
    assert_eq!(app.step_until(any_with_component::<HasKey>, 99), 60);
    let skipped = app.spawn((Transform::default(), Coroutines::new(play())));
    assert_eq!(app.step_frames(3).tap(KeyCode::Escape).all::<HasKey>().len(), 2);
    assert_eq!([app.position(watched), app.position(skipped)], [Vec3::X * 300.0; 2]);
});

saved_recipe!(move_a_body, avian2d::PhysicsPlugins::default(), |mut app| {
    let lift = app.command(build_lift);
    app.step_frames(25);
    assert!((app.position(lift).y - 3.0).abs() < 0.001, "{}", app.position(lift));
});

saved_recipe!(scenes, |mut app| {
    let root = app.command(|commands| commands.spawn_scene(chandelier()).id());
    let candle = app.get::<Children>(root)[1];
    assert_eq!(app.step_frames(19).get::<Visibility>(candle), Visibility::Hidden);
    assert_eq!(app.step_frames(1).get::<Visibility>(candle), Visibility::Inherited);
    assert_eq!(app.step_until(not(any_with_component::<Children>), 99), 30);
});
