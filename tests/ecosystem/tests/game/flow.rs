mod wave_spawner {
    use crate::harness::*;
    recipe!("wave_spawner");

    #[test]
    fn a_wave_comes_once_the_last_is_dead() {
        let mut app = game();
        app.start(waves);
        assert_eq!(app.step_until(any_with_component::<Enemy>, 99), 25);
        let wave = app.step_frames(50).all::<Enemy>();
        assert_eq!(wave.len(), 3);
        wave.into_iter().for_each(|enemy| _ = app.world_mut().despawn(enemy));
        assert_eq!(app.step_until(any_with_component::<Enemy>, 99), 26);
    }
}

mod turn_order {
    use crate::harness::*;
    recipe!("turn_order");

    #[test]
    fn the_battle_goes_on_past_those_who_fall_in_or_before_their_turn() {
        let mut app = game();
        let [fourth, first, third, second] = [1, 9, 3, 5].map(|speed| app.spawn(Initiative(speed)));
        let battle = app.start(battle);
        assert_eq!(app.all::<Acting>(), [first]);
        app.world_mut().write_message(EndTurn);
        assert_eq!(app.step_frames(1).all::<Acting>(), [second]);

        [third, second].into_iter().for_each(|fallen| _ = app.world_mut().despawn(fallen));
        assert_eq!(app.step_frames(1).all::<Acting>(), [fourth]);
        app.world_mut().despawn(first);
        assert_eq!(app.step_until(move || battle.status() == CoroutineStatus::Finished, 999), 300);
    }
}

mod skippable_cutscene {
    use crate::harness::*;
    recipe!("skippable_cutscene");

    #[test]
    fn it_ends_alike_whether_watched_or_skipped() {
        let mut app = game();
        let watched = app.spawn((Transform::default(), Coroutines::new(play)));
        assert_eq!(app.step_until(any_with_component::<HasKey>, 99), 60);
        let skipped = app.spawn((Transform::default(), Coroutines::new(play)));
        assert_eq!(app.step_frames(3).tap(KeyCode::Escape).all::<HasKey>().len(), 2);
        assert_eq!([app.position(watched), app.position(skipped)], [Vec3::X * 300.0; 2]);
        assert!(app.world().coroutine_traces().is_empty());
    }
}

mod save_anywhere {
    use crate::harness::*;
    recipe!("save_anywhere");

    #[test]
    fn a_crop_goes_on_growing_in_another_app() {
        let file = std::env::temp_dir().join(format!("bevy_yield_{}_crop.ron", std::process::id()));
        let mut app = game_with(plugin);
        app.command(plant);
        app.insert_resource(SaveFile(file.clone())).step_frames(29).tap(KeyCode::F5);

        let mut app = game_with(plugin);
        app.insert_resource(SaveFile(file.clone())).tap(KeyCode::F9);
        std::fs::remove_file(file).unwrap();
        assert_eq!(app.step_until(|crop: Single<&Crop>| crop.0 == 1, 999), 570);
    }
}
