//! A saved body is saved however it is started.

use crate::harness::{test, *};

#[test]
fn each_way_to_start_one_adds_it_to_the_component() {
    let set_up = |game: &mut Game| {
        let entity = game.spawn(Coroutines::new(nap(0.2, "with the entity"))).id();
        game.commands().entity(entity).start_coroutine(nap(0.2, "by a command"));
        game.flush();
        game.entity_mut(entity).start_coroutine(Coroutine::from(nap(0.2, "with options")).name("third"));
        game.start(async move |co: Co| _ = co.on(entity).start(nap(0.2, "by a coroutine")));
        game.coroutines(entity).start(nap(0.1, "from a query"));
        assert!(saved(game, entity).is_running("third"));
        entity
    };
    let expected =
        ["2 with the entity", "2 by a command", "2 with options", "2 by a coroutine", "2 from a query"];
    assert_plays::<nap, _>(3, set_up, |_, _, _| {}, expected);
}

#[test]
fn one_that_an_ordinary_body_awaits_is_a_part_of_that() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(async |_: Co| say(late(2).await));
    game.step(2);
    assert!(game.get::<SavedCoroutines>(entity).is_none());
    assert_said(["2 2"]);
}

#[test]
fn a_queue_keeps_its_order_and_still_refuses_a_start() {
    let line = |what| SavedCoroutine::new(nap(0.2, what));
    let set_up = |game: &mut Game| {
        game.spawn(
            SavedCoroutines::new(line("one").queue()).with(line("two").queue()).with(line("three").queue()),
        )
        .id()
    };
    let butt_in = |game: &mut Game, entity: Entity, frame: u32| {
        if frame == 2 {
            game.entity_mut(entity).start_coroutine(line("refused").unless_running());
        }
    };
    assert_plays::<nap, _>(9, set_up, butt_in, ["2 one", "4 two", "6 three"]);
}

#[test]
fn a_load_does_not_start_a_components_body_again_even_if_it_has_ended() {
    #[saved]
    async fn hatch(co: SavedCo) {
        say("cracks");
        co.frames(2).await;
        say("hatches");
    }
    let new_game = || Game::with(|app| _ = app.register_saved::<hatch>().add_coroutine::<Health>(hatch()));
    for (frames, expected) in [(1, &["1 hatches"][..]), (3, &[])] {
        let mut game = new_game();
        let egg = game.spawn(Health(1.0)).id();
        game.step(frames);
        let save = through_ron(&saved(&mut game, egg));
        said();

        let mut game = new_game();
        bevy_yield::begin_load(&mut game);
        game.spawn(Health(1.0)).insert(save);
        bevy_yield::end_load(&mut game);
        game.step(4);
        assert_eq!(said(), expected);
    }
}

#[test]
fn a_component_that_has_been_renamed_takes_over_its_body() {
    #[derive(Component)]
    struct Vigour;
    let mut game = Game::with(|app| _ = app.register_saved::<chant>().add_coroutine::<Health>(chant("beat")));
    let heart = game.spawn(Health(1.0)).id();
    let save = through_ron(&saved(&mut game, heart));

    let mut game = Game::with(|app| _ = app.register_saved::<chant>().add_coroutine::<Vigour>(chant("beat")));
    bevy_yield::begin_load(&mut game);
    let heart = game.spawn((Vigour, save)).id();
    bevy_yield::end_load(&mut game);
    game.step(2);
    game.entity_mut(heart).remove::<Vigour>();
    game.step(2);
    assert_said(["1 beat", "2 beat"]);
}

#[test]
fn two_kinds_of_a_generic_component_each_have_their_body() {
    #[derive(Component)]
    struct Effect<const KIND: u8>;
    let set_up = |game: &mut Game| {
        game.0.add_coroutine::<Effect<1>>(nap(0.2, "burns")).add_coroutine::<Effect<2>>(nap(0.2, "bleeds"));
        game.spawn(Effect::<1>).insert(Effect::<2>).id()
    };
    assert_plays::<nap, _>(3, set_up, |_, _, _| {}, ["2 burns", "2 bleeds"]);
}

#[test]
fn the_helpers_of_two_modules_can_share_a_name() {
    macro_rules! actor {
        ($name:ident, $wait:ident($amount:literal)) => {
            mod $name {
                use crate::harness::*;

                #[saved]
                pub async fn $name(co: SavedCo) {
                    co.start(idle());
                }

                #[saved]
                async fn idle(co: SavedCo) {
                    co.$wait($amount).await;
                    say(stringify!($name));
                }
            }
        };
    }
    actor!(wolf, seconds(0.2));
    actor!(smith, frames(3));
    let set_up = |game: &mut Game| {
        game.0.register_saved::<smith::smith>();
        game.spawn(SavedCoroutines::new(wolf::wolf()).with(smith::smith())).id()
    };
    assert_plays::<wolf::wolf, _>(3, set_up, |_, _, _| {}, ["2 wolf", "3 smith"]);
}
