mod shake {
    use crate::harness::*;
    recipe!("camera_shake");

    #[test]
    fn shakes_that_overlap_in_a_pause_leave_the_camera_where_it_was() {
        let mut app = game();
        let camera = app.all::<Camera>()[0];
        app.world_mut().gameplay_coroutines().pause();
        for _ in 0..2 {
            app.world_mut().run_system_cached(explode).unwrap();
            assert_ne!(app.step_frames(3).position(camera), Vec3::ZERO);
        }
        assert_eq!(app.step_frames(1).position(camera), Vec3::ZERO);
    }
}

mod follow {
    use crate::harness::*;
    recipe!("camera_follow");

    #[test]
    fn it_is_drawn_with_this_frames_movement_and_ends_with_its_target() {
        let mut app = game();
        let leap = async |co: Co| {
            co.next_frame().await;
            co.insert(Transform::from_xyz(100.0, 0.0, 9.0))
        };
        let (camera, hero) =
            (app.all::<Camera>()[0], app.spawn((Transform::default(), Coroutines::new(leap))));
        let handle = app.world_mut().entity_mut(camera).start_coroutine(move |co: Co| follow(co, hero));
        let drawn_at = app.step_frames(1).get::<GlobalTransform>(camera).translation();
        assert!(drawn_at.abs_diff_eq(Vec3::X * 100.0 * (1.0 - f32::exp(-0.5)), 0.01), "{drawn_at}");

        app.world_mut().despawn(hero);
        app.step_frames(1);
        assert_eq!(handle.status(), CoroutineStatus::Stopped);
    }
}
