mod typewriter {
    use crate::harness::*;
    recipe!("typewriter");

    #[test]
    fn it_writes_four_letters_in_a_frame_and_the_rest_on_a_skip() {
        let mut app = game();
        let caption = app.spawn(Coroutines::new(|co: Co| typewrite(co, "Héllo there")));
        assert_eq!(app.step_frames(1).get::<Text>(caption).0, "Héll");
        app.command(|commands| _ = commands.entity(caption).finish_coroutines());
        assert_eq!(app.get::<Text>(caption).0, "Héllo there");
    }
}

mod await_a_click {
    use crate::harness::*;
    recipe!("await_a_click");

    #[test]
    fn a_click_on_a_label_or_beside_it_answers_in_that_frame() {
        let mut app = game();
        for (position, answer) in [(vec2(15.0, 12.0), true), (vec2(190.0, 35.0), false)] {
            let dialog = app.start(confirm);
            app.step_frames(1).point_at(vec2(500.0, 20.0)).click();
            assert_eq!(dialog.take(), None);
            app.point_at(position).click();
            assert_eq!(dialog.take(), Some(answer));
            assert_eq!(app.all::<Node>(), []);
        }
    }
}

mod hover_animation {
    use crate::harness::*;
    recipe!("hover_animation");

    #[test]
    fn it_stays_large_over_its_label_and_turns_round_half_way() {
        let mut app = game();
        let node = Node { width: px(200), height: px(40), ..default() };
        let button = app.spawn((node, Coroutines::new(swell_on_hover), children![Text::new("Play")]));
        let size = |app: &mut App| (app.get::<UiTransform>(button).scale.x * 100.0).round();
        let (inside, on_label, outside) = (vec2(150.0, 20.0), vec2(10.0, 10.0), vec2(500.0, 20.0));
        app.step_frames(1);
        let path = [inside, on_label, inside, on_label, outside, inside, inside, inside];
        let sizes = path.map(|position| size(app.point_at(position)));
        assert_eq!(sizes, [100.0, 110.0, 120.0, 120.0, 120.0, 110.0, 115.0, 120.0]);
    }
}

mod pause_menu {
    use crate::harness::*;
    recipe!("pause_menu");

    #[test]
    fn one_key_opens_and_closes_it() {
        let mut app = game_with(plugin);
        let wait = app.start(|co: Co| co.seconds(0.5));
        for _ in 0..2 {
            assert_eq!(app.tap(KeyCode::KeyP).step_frames(9).all::<Text>().len(), 1);
            assert!(app.world().resource::<Time<Virtual>>().is_paused());
            assert_eq!(app.tap(KeyCode::KeyP).all::<Text>(), []);
        }
        assert_eq!(app.step_until(move || wait.status().is_over(), 99), 3);
    }
}

mod loading_screen {
    use crate::harness::*;
    recipe!("loading_screen");

    #[test]
    fn the_game_begins_with_its_images_and_no_bar() {
        let mut app = game_with(plugin);
        app.step_until(in_state(Screen::Playing), 100_000);
        let images = app.world().resource::<Assets<Image>>();
        assert!(app.world().resource::<Art>().0.iter().all(|image| images.contains(image)));
        assert_eq!(app.all::<Node>(), []);
    }
}
