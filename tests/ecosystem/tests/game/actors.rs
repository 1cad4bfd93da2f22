mod cooldown {
    use crate::harness::*;
    recipe!("cooldown");

    #[test]
    fn presses_are_ignored_for_two_seconds() {
        let mut app = game();
        let hero = app.spawn((Transform::default(), Coroutines::new(dash)));
        let dashes: Vec<_> = (0..23).map(|_| app.tap(KeyCode::Space).position(hero).x).collect();
        assert_eq!([dashes[0], dashes[20], dashes[21]], [100.0, 100.0, 200.0]);
    }
}

mod hit_flash {
    use crate::harness::*;
    recipe!("hit_flash");

    #[test]
    fn flashes_that_overlap_in_a_stun_end_on_the_first_colour() {
        let mut app = game();
        let red = Color::srgb(1.0, 0.0, 0.0);
        let stun = async |co: Co| {
            let _still = co.me().hold();
            co.seconds(9.0).await;
        };
        let victim = app.spawn((Sprite::from_color(red, Vec2::ONE), Coroutines::new(stun)));
        for _ in 0..2 {
            app.command(|commands| hit(commands, victim));
            assert_eq!(app.get::<Sprite>(victim).color, GLARE);
            assert_ne!(app.step_frames(1).get::<Sprite>(victim).color, red);
        }
        assert_eq!(app.step_frames(1).get::<Sprite>(victim).color, red);
    }
}

mod status_effect {
    use crate::harness::*;
    recipe!("status_effect");

    #[test]
    fn a_second_dose_lengthens_the_slow_and_does_not_deepen_it() {
        let mut app = game();
        let victim = app.spawn(Health(100.0));
        let walk = app.world_mut().entity_mut(victim).start_coroutine(|co: Co| co.seconds(3.0));
        app.command(|commands| bite(commands, victim));
        app.step_frames(10).command(|commands| bite(commands, victim));
        assert_eq!(app.step_until(move || walk.status().is_over(), 99), 40);
        assert_eq!(app.get::<Health>(victim).0, 80.0);
    }
}

mod object_pool {
    use crate::harness::*;
    recipe!("object_pool");

    #[test]
    fn a_bullet_that_was_put_back_early_has_a_whole_second_life() {
        let mut app = game();
        let bullet = shoot(app.world_mut(), Vec3::ZERO);
        app.step_frames(5).world_mut().entity_mut(bullet).insert(Disabled);
        assert_eq!(shoot(app.world_mut(), Vec3::X), bullet);
        assert_eq!(app.step_until(not(any_with_component::<Bullet>), 99), 20);
        assert!(app.position(bullet).abs_diff_eq(vec3(1.0, 600.0, 0.0), 0.01));
        assert_eq!(shoot(app.world_mut(), Vec3::X), bullet);
        assert_ne!(shoot(app.world_mut(), Vec3::X), bullet);
    }
}
