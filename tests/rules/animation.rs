use crate::common::{test, *};
use bevy_color::{Color, palettes::basic};
use bevy_curve::prelude::*;
use bevy_yield::Animation;

type Field = fn(&mut Value) -> &mut f32;

fn animate(co: Co, seconds: f64) -> Animation<Value, f32, Field> {
    co.animate(seconds, (|value| &mut value.0) as Field)
}

/// The value in the starting frame and in each later one, until the body has finished.
fn values<Fut>(body: impl FnOnce(Co) -> Fut + Send + 'static) -> Vec<f32>
where
    Fut: IntoFuture<Output = Result, IntoFuture: Send + 'static>,
{
    let mut game = Game::new();
    let (entity, handle) = game.start_owned(|co: Co| body(co).into_future());
    let mut values = vec![game.value(entity)];
    while !handle.status().is_over() && values.len() < 20 {
        game.step(1);
        values.push((game.value(entity) * 1e3).round() / 1e3);
    }
    assert_said([]);
    values
}

#[test]
fn a_given_start_is_written_at_once_also_before_a_delay() {
    assert_eq!(values(|co| animate(co, 0.5).from(-100.0).to(0.0)), [-100.0, -80.0, -60.0, -40.0, -20.0, 0.0]);
    assert_eq!(values(|co| animate(co, 0.2).from(8.0).delay(0.15)), [8.0, 8.0, 6.0, 2.0, 0.0]);
}

#[test]
fn with_none_it_starts_from_the_value_when_the_motion_begins() {
    let moved_in_the_delay = async |co: Co| {
        co.start(|co: Co| co.tween(0.1, |value: &mut Value, _| value.0 = 10.0));
        animate(co, 0.2).by(4.0).delay(0.2).await
    };
    assert_eq!(values(moved_in_the_delay), [0.0, 10.0, 10.0, 12.0, 14.0]);
}

#[test]
fn those_of_no_length_land_in_the_starting_frame() {
    let three = async |co: Co| {
        animate(co, 0.0).by(1.0).await?;
        animate(co, -1.0).by(2.0).delay(-1.0).await?;
        animate(co, 0.0).by(4.0).repeat(3).await
    };
    assert_eq!(values(three), [7.0]);
    assert_eq!(values(|co| animate(co, 1.0).to(1.0).repeat(0)), [0.0]);
}

#[test]
fn a_curve_may_overshoot_and_the_end_is_exact() {
    let short_of_one = FunctionCurve::new(Interval::new(0.0, 10.0).unwrap(), |t| t * (10.0 - t) / 10.0);
    assert_eq!(values(|co| animate(co, 0.2).to(2.0).ease(short_of_one)), [0.0, 5.0, 2.0]);
}

#[test]
fn legs_carry_their_overshoot() {
    assert_eq!(values(|co| animate(co, 0.25).to(5.0).repeat(2)), [0.0, 2.0, 4.0, 1.0, 3.0, 5.0]);
    assert_eq!(values(|co| animate(co, 0.25).to(5.0).repeat(2).yoyo()), [0.0, 2.0, 4.0, 4.0, 2.0, 0.0]);
    assert_eq!(values(|co| animate(co, 0.25).to(5.0).forever().yoyo())[15..], [0.0, 2.0, 4.0, 4.0, 2.0]);
}

#[derive(Component, Clone, Copy, Debug, PartialEq)]
struct Actor {
    x: f32,
    size: f32,
    color: Color,
}

#[test]
fn restore_puts_back_its_own_field_however_it_ends_and_overlaps() {
    let pulse = |co: Co| co.animate(0.4, |it: &mut Actor| &mut it.size).by(3.0).restore().into_future();
    let mut game = Game::new();
    let mut actor = game.spawn(Actor { x: 0.0, size: 1.0, color: Color::WHITE });
    actor.start_coroutine(|co: Co| co.animate(1.0, |it: &mut Actor| &mut it.x).to(10.0).into_future());
    actor.start_coroutine(pulse);
    let actor = actor.id();
    game.step(2);
    let second = game.entity_mut(actor).start_coroutine(pulse);
    game.step(2);
    second.stop();
    game.step(1);
    assert_eq!(game.get(actor), Some(&Actor { x: 5.0, size: 1.0, color: Color::WHITE }));
}

#[test]
fn colours_of_different_spaces_are_mixed() {
    let mut game = Game::new();
    let mut actor = game.spawn(Actor { x: 0.0, size: 1.0, color: Color::WHITE });
    actor.start_coroutine(|co: Co| {
        co.animate(0.2, |it: &mut Actor| &mut it.color).to(basic::RED.into()).into_future()
    });
    let actor = actor.id();
    game.step(1);
    assert!((game.get::<Actor>(actor).unwrap().color.to_srgba().green - 0.5).abs() < 1e-4);
    assert_said([]);
}

#[test]
fn a_reversed_animation_goes_back_to_its_start() {
    let seen = values(|co| {
        let motion = animate(co, 2.0).to(1.0);
        let playback = motion.playback();
        co.branch(async move |co: Co| (co.frames(5).await, playback.reverse()).1);
        motion
    });
    assert_eq!(seen[5..], [0.25, 0.2, 0.15, 0.1, 0.05, 0.0]);
}

#[test]
fn a_seek_shows_at_once_and_moves_the_end() {
    let seen = values(|co| {
        let motion = animate(co, 1.0).to(1.0);
        let playback = motion.playback();
        co.branch(async move |co: Co| {
            co.frames(2).await;
            playback.seek(0.7);
            assert_eq!(playback.progress(), 0.7);
        });
        motion
    });
    assert_eq!(seen, [0.0, 0.1, 0.7, 0.8, 0.9, 1.0]);
}

#[test]
fn a_playback_works_from_outside_and_refuses_nan() {
    let mut game = Game::new();
    let (entity, handle) = game.start_owned(async |co: Co| {
        let motion = animate(co, 1.0).to(1.0);
        let playback = motion.playback();
        co.start(|_: Co| motion.into_future());
        Ok(playback)
    });
    let playback = handle.take().unwrap();
    game.step(2);
    playback.seek(f64::NAN);
    assert_one(logged(), &["must be finite", file!()]);
    playback.seek(0.7);
    game.step(1);
    assert_eq!((game.value(entity), playback.progress()), (0.8, 0.8));
    playback.seek(99.0);
    game.step(1);
    playback.reverse();
    assert_eq!((game.value(entity), playback.is_reversed(), game.coroutines(entity).len()), (1.0, false, 0));
}

#[test]
fn a_skip_lands_it_and_leaves_an_endless_one_playing() {
    let mut game = Game::new();
    let (entity, handle) = game.start_owned(async |co: Co| {
        animate(co, 9.0).to(4.0).delay(1.0).repeat(3).yoyo().await?;
        animate(co, 0.4).by(4.0).forever().await
    });
    handle.skip();
    game.step(2);
    assert_eq!(game.value(entity), 5.0);
    assert_said([]);
}

#[test]
fn bad_times_fail_the_coroutine() {
    type Make = fn(Co) -> Animation<Value, f32, Field>;
    let cases: [(Make, &str); 4] = [
        (|co| animate(co, f64::NAN), "NaN"),
        (|co| animate(co, 1.0).delay(f64::NAN), "NaN"),
        (|co| animate(co, 0.0).forever(), "has no length"),
        (|co| animate(co, -1.0).forever(), "has no length"),
    ];
    for (make, message) in cases {
        let mut game = Game::new();
        let (entity, _) = game.start_owned(move |co: Co| make(co).from(1.0).into_future());
        assert_one(errors(), &[message, file!()]);
        assert_eq!(game.value(entity), 0.0);
    }
}

#[test]
fn a_target_that_goes_gives_an_error() {
    for delay in [0.0, 0.2] {
        let mut game = Game::new();
        let target = game.spawn(Value(0.0)).id();
        game.start(async move |co: Co| {
            let error = cause(animate(co.on(target).co(), 9.0).to(1.0).delay(delay).restore().await);
            say(error == CoroutineError::NoEntity(target));
        });
        game.step(1);
        game.despawn(target);
        game.step(1);
        assert_said(["2 true"]);
    }
}

#[test]
fn restores_of_a_field_on_the_heap_overlap_while_its_entity_changes_table() {
    #[derive(Component)]
    struct Weights(Vec<f32>);

    let flash = async |co: Co| co.animate(1.0, |it: &mut Weights| &mut it.0[0]).to(10.0).restore().await;
    let mut game = Game::new();
    let entity = game.spawn((Weights(vec![0.0]), Coroutines::new(flash))).id();
    game.step(5);
    game.entity_mut(entity).insert(Value(0.0)).start_coroutine(flash);
    game.step(10);
    assert_eq!(game.get::<Weights>(entity).unwrap().0, [0.0]);
}

#[test]
fn a_playback_ends_a_chain_without_drift_only_if_it_is_used() {
    let mut game = Game::new();
    for (seeks, what) in [(false, "unused"), (true, "used")] {
        let body = async move |co: Co| -> Result {
            for _ in 0..4 {
                let animation = animate(co, 0.25).by(1.0);
                let playback = animation.playback();
                seeks.then(|| playback.seek(0.0));
                animation.await?;
            }
            say(what);
            Ok(())
        };
        game.start_owned(Coroutine::new(body).no_drift());
    }
    game.step(12);
    assert_said(["10 unused", "12 used"]);
}

#[test]
fn a_playback_does_nothing_once_its_animation_is_dropped() {
    let mut game = Game::new();
    game.start_owned(async |co: Co| {
        let animation = animate(co, 1.0).to(10.0);
        let playback = animation.playback();
        race((animation.into_future(), co.seconds(0.2))).await;
        playback.seek(0.9);
        say(playback.progress());
    });
    game.step(2);
    assert_said(["2 0.2"]);
}

#[test]
fn a_colour_that_goes_there_and_back_ends_in_its_own_space() {
    #[derive(Component)]
    struct Paint(Color);

    let flash =
        async |co: Co| co.animate(0.2, |it: &mut Paint| &mut it.0).to(Color::WHITE).repeat(2).yoyo().await;
    let (mut game, start) = (Game::new(), Color::srgb(0.3, 0.6, 0.9));
    let entity = game.spawn((Paint(start), Coroutines::new(flash))).id();
    game.step(4);
    assert_eq!(game.get::<Paint>(entity).unwrap().0, start);
}

#[test]
fn a_delay_counts_from_when_the_animation_is_awaited() {
    let late = async |co: Co| {
        co.seconds(0.2).await;
        animate(co, 0.2).to(4.0).delay(0.1).await
    };
    assert_eq!(values(late), [0.0, 0.0, 0.0, 0.0, 2.0, 4.0]);
}

#[derive(Component, Clone, Debug, Default, PartialEq)]
struct Ship {
    fuel: f64,
    place: bevy_math::DVec3,
    size: bevy_math::Vec2,
    heading: bevy_math::Quat,
    tint: Color,
}

/// What `look` sees in the starting frame and in each of some later ones.
fn seen<T, const N: usize>(ship: Ship, body: impl bevy_yield::IntoCoroutine, look: fn(&Ship) -> T) -> [T; N] {
    let mut game = Game::new();
    let entity = game.spawn((ship, Coroutines::new(body))).id();
    let seen = core::array::from_fn(|frame| {
        game.step(u32::from(frame > 0));
        look(game.get(entity).unwrap())
    });
    assert_said([]);
    seen
}

#[test]
fn values_of_double_precision_move() {
    let fly = async |co: Co| {
        co.animate(0.2, |ship: &mut Ship| &mut ship.fuel).by(2.0).await?;
        co.animate(0.2, |ship: &mut Ship| &mut ship.place).to(bevy_math::DVec3::X).await
    };
    assert_eq!(seen(Ship::default(), fly, |ship| ship.fuel + ship.place.x), [0.0, 1.0, 2.0, 2.5, 3.0]);
}

#[test]
fn rotations_go_the_way_that_was_asked() {
    use bevy_math::{Quat, Vec3};
    let degrees = |ship: &Ship| {
        ((ship.heading * Vec3::X).truncate().to_angle().to_degrees().round() as i32).rem_euclid(360)
    };
    let spin = |co: Co| co.animate(0.3, |ship: &mut Ship| &mut ship.heading);
    let by = move |angle: f32| move |co| spin(co).by(Quat::from_rotation_z(angle.to_radians())).into_future();
    assert_eq!(seen(Ship::default(), by(270.0), degrees), [0, 90, 180, 270]);
    assert_eq!(seen(Ship::default(), by(-270.0), degrees), [0, 270, 180, 90]);
    let twice = move |co| spin(co).turn(3.0 * Vec3::Z, 720_f32.to_radians()).into_future();
    assert_eq!(seen(Ship::default(), twice, degrees), [0, 240, 120, 0]);

    Game::new()
        .spawn((Ship::default(), Coroutines::new(move |co| spin(co).turn(Vec3::ZERO, 1.0).into_future())));
    assert_one(errors(), &["turns about no axis"]);
}

#[test]
fn a_grey_end_takes_the_hue_of_the_other_and_is_still_reached_exactly() {
    use bevy_color::Hue;
    let blue = Ship { tint: Color::hsl(240.0, 1.0, 0.5), ..Ship::default() };
    let fade = |co: Co| co.animate(0.2, |ship: &mut Ship| &mut ship.tint);
    let [_, flash] =
        seen(blue.clone(), move |co| fade(co).from(Color::WHITE).into_future(), |ship| ship.tint);
    let grey = Color::hsl(0.0, 0.0, 0.5);
    let [_, fading, end] = seen(blue, move |co| fade(co).to(grey).into_future(), |ship| ship.tint);
    assert_eq!((flash.hue().round(), fading.hue().round(), end), (240.0, 240.0, grey));
}

#[test]
fn a_repeat_delay_rests_between_legs_and_not_after_the_last() {
    let legs = |co| animate(co, 0.2).to(2.0).repeat(2).repeat_delay(0.2);
    assert_eq!(values(move |co| legs(co).yoyo()), [0.0, 1.0, 2.0, 2.0, 2.0, 1.0, 0.0]);
    assert_eq!(values(legs), [0.0, 1.0, 2.0, 2.0, 0.0, 1.0, 2.0]);
}

#[test]
fn a_seek_before_the_await_shows_at_once() {
    let from_its_end = |co| {
        let open = animate(co, 0.2).to(2.0);
        open.playback().seek(0.2);
        open.playback().reverse();
        open
    };
    assert_eq!(values(from_its_end), [2.0, 1.0, 0.0]);
}

#[test]
fn a_paused_one_is_dragged_to_its_end_and_back() {
    #[derive(Component)]
    struct Slider(bevy_yield::Playback);
    for pauses_time in [false, true] {
        let mut game = Game::new();
        let (door, handle) = game.start_owned(async |co: Co| {
            let open = animate(co, 1.0).to(4.0);
            co.insert(Slider(open.playback()))?;
            open.await
        });
        if pauses_time {
            game.time().pause()
        } else {
            handle.pause()
        }
        let dragged = [0.5, 1.0, 0.25, 1.0].map(|seconds| {
            game.get::<Slider>(door).unwrap().0.seek(seconds);
            game.step(2);
            game.value(door)
        });
        assert_eq!((dragged, handle.status().is_over()), ([2.0, 4.0, 1.0, 4.0], false));
        game.time().unpause();
        handle.resume();
        game.step(1);
        assert_eq!(handle.status(), CoroutineStatus::Finished);
    }
}

#[test]
fn restores_of_a_component_a_field_and_its_part_end_on_the_first_value_in_any_order() {
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    let make = |kind| match kind {
        0 => Coroutine::new(async |co: Co| {
            let _whole = co.me().restore_on_drop::<Ship>()?;
            co.tween(9.0, |ship: &mut Ship, k| ship.size += k).await
        }),
        1 => Coroutine::new(async |co: Co| {
            co.animate(9.0, |ship: &mut Ship| &mut ship.size).by(bevy_math::Vec2::ONE).restore().await
        }),
        _ => Coroutine::new(async |co: Co| {
            co.animate(9.0, |ship: &mut Ship| &mut ship.size.x).by(5.0).restore().await
        }),
    };
    for (starts, stops) in orders.into_iter().flat_map(|starts| orders.map(|stops| (starts, stops))) {
        let mut game = Game::new();
        let ship = game.spawn(Ship::default()).id();
        let handles = starts.map(|kind| {
            game.step(1);
            game.entity_mut(ship).start_coroutine(make(kind))
        });
        for index in stops {
            game.step(1);
            handles[index].stop();
        }
        game.step(1);
        assert_eq!(game.get(ship), Some(&Ship::default()), "{starts:?} {stops:?}");
    }
}
