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
