//! Rules 1 to 4.

use crate::common::{test, *};

async fn greet(co: Co) {
    say("begin");
    co.next_frame().await;
    say("end");
}

#[test]
fn a_start_runs_when_its_command_applies() {
    let starts: [fn(Commands); 4] = [
        |mut commands| _ = commands.spawn(Coroutines::new(greet)),
        |mut commands| _ = commands.spawn_empty().start_coroutine(greet),
        |mut commands| _ = commands.spawn(Coroutines::default()).start_coroutine(greet),
        |mut commands| _ = commands.start_coroutine(greet),
    ];
    for start in starts {
        let mut game = Game::new();
        game.once(Update, start);
        game.0.add_systems(RunCoroutines, (|_: &mut World| say("pass")).before(CoroutineSystems::Main));
        game.step(2);
        assert_said(["1 begin", "1 pass", "2 pass", "2 end"]);
    }
}

#[test]
fn a_bundle_begins_in_order_and_before_its_children_exist() {
    let count = |name: &'static str| {
        move |co: Co| async move {
            for _ in 0..2 {
                say(format!("{name} {}", co.read(|children: &Children| children.len()).unwrap_or(0)));
                co.next_frame().await;
            }
        }
    };
    let mut game = Game::new();
    game.spawn((Coroutines::new(count("a")).with(count("b")), children![Value(0.0)]));
    game.step(1);
    assert_said(["0 a 0", "0 b 0", "1 a 1", "1 b 1"]);
}

#[test]
fn a_batch_insert_that_never_flushes_still_starts() {
    let mut game = Game::new();
    let entity = game.spawn_empty().id();
    game.insert_batch([(entity, Coroutines::new(greet))]);
    game.step(1);
    assert_said(["1 begin", "1 end"]);
}

#[test]
fn a_start_through_the_component_begins_in_the_next_pass() {
    let mut game = Game::new();
    game.spawn(Coroutines::default());
    game.once(Update, |mut coroutines: Single<&mut Coroutines>| _ = coroutines.start(greet));
    game.0.add_systems(RunCoroutines, (|_: &mut World| say("pass")).before(CoroutineSystems::Main));
    game.step(2);
    assert_said(["1 pass", "1 begin", "2 pass", "2 end"]);
}

#[test]
fn a_start_on_a_missing_entity_is_stopped() {
    let mut game = Game::new();
    let gone = game.spawn_empty().id();
    game.despawn(gone);
    let by_command = game.commands().entity(gone).start_coroutine(greet);
    let by_co = game.start(move |co: Co| async move { Ok(co.on(gone).start(greet).status()) });
    game.step(1);
    assert_eq!(by_command.status(), CoroutineStatus::Stopped);
    assert_eq!(by_co.take(), Some(CoroutineStatus::Stopped));
    assert_said([]);
}

#[test]
fn a_component_that_is_never_inserted_stops_its_coroutines() {
    let handle = Coroutines::default().start(greet);
    assert_eq!(handle.status(), CoroutineStatus::Stopped);
}

#[test]
fn a_start_under_a_pause_begins_when_it_lifts() {
    let mut game = Game::new();
    let entity = game.spawn(Coroutines::default()).id();
    game.coroutines(entity).pause();
    game.coroutine_group("g").pause();
    let owned = game.entity_mut(entity).start_coroutine(greet);
    let grouped = game.start(Coroutine::new(greet).group("g"));
    assert_eq!([owned.status(), grouped.status()], [CoroutineStatus::Paused; 2]);
    game.step(3);
    game.coroutines(entity).resume();
    game.step(2);
    game.coroutine_group("g").resume();
    game.step(2);
    assert_said(["4 begin", "5 end", "6 begin", "7 end"]);
}

#[test]
fn an_unowned_entity_lasts_until_its_last_coroutine_ends() {
    let mut game = Game::new();
    let parent = game.start(|co: Co| async move {
        co.start(after(0.2, "child"));
        Ok(co.entity())
    });
    let entity = parent.take().unwrap();
    game.step(1);
    assert!(game.get_entity(entity).is_ok());
    game.step(1);
    assert!(game.get_entity(entity).is_err());
    assert_said(["2 child"]);
}

#[test]
fn an_owner_outlasts_its_coroutines() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(greet);
    assert_eq!(game.coroutines(entity).len(), 1);
    game.step(1);
    assert!(game.coroutines(entity).is_empty());
}

#[test]
fn a_child_inherits_clock_and_group_unless_it_has_its_own() {
    let mut game = Game::new();
    let parent = |co: Co| async move {
        co.start(after(1.0, ""));
        co.start(after(1.0, "").group("own").clock(Clock::Fixed));
    };
    game.start(Coroutine::new(parent).group("menu").clock(Clock::Real));
    let traces = game.coroutine_traces();
    let options: Vec<_> = traces.iter().map(|trace| (trace.group.as_deref(), trace.clock)).collect();
    assert_eq!(options, [(Some("menu"), Clock::Real), (Some("own"), Clock::Fixed)]);
}

async fn flash(co: Co, colour: f32) -> Result {
    let (entity, before) = (co.entity(), co.get::<Value>()?);
    co.on_end(move |world| _ = world.entity_mut(entity).insert(before));
    co.insert(Value(colour))?;
    co.seconds(0.4).await;
    Ok(())
}

#[test]
fn the_default_name_is_that_of_the_async_fn() {
    let mut game = Game::new();
    let (entity, handle) = game.start_owned(|co: Co| flash(co, 1.0));
    assert_eq!(game.coroutines(entity).traces()[0].name, "flash");
    game.coroutines(entity).stop_named("flash");
    assert_eq!(handle.status(), CoroutineStatus::Stopped);
}

#[test]
fn a_hit_flash_that_is_replaced_half_way_restores_the_colour() {
    for through_component in [false, true] {
        let mut game = Game::new();
        let (entity, first) = game.start_owned(Coroutine::new(|co: Co| flash(co, 1.0)).replace());
        game.step(2);
        let second = Coroutine::new(|co: Co| flash(co, 2.0)).replace();
        match through_component {
            true => game.coroutines(entity).start(second),
            false => game.entity_mut(entity).start_coroutine(second),
        };
        game.step(3);
        assert_eq!((first.status(), game.value(entity)), (CoroutineStatus::Stopped, 2.0));
        game.step(2);
        assert_eq!(game.value(entity), 0.0);
    }
}

#[test]
fn replace_goes_by_name_if_there_is_one_and_stays_on_its_entity() {
    for others in [0, 20] {
        let mut game = Game::new();
        let entity = game.spawn_empty().id();
        for _ in 0..others {
            game.entity_mut(entity).start_coroutine(after(9.0, ""));
        }
        game.entity_mut(entity).start_coroutine(sleeper("a").name("a"));
        game.entity_mut(entity).start_coroutine(sleeper("b").name("b"));
        game.spawn(Coroutines::new(sleeper("elsewhere").name("a")));
        game.entity_mut(entity).start_coroutine(Coroutine::new(greet).name("a").replace());
        game.entity_mut(entity).start_coroutine(sleeper("c").replace());
        assert_said(["0 a", "0 begin", "0 b"]);
    }
}

#[test]
fn unowned_coroutines_share_one_namespace() {
    let mut game = Game::new();
    game.spawn(Coroutines::new(sleeper("owned").name("music")));
    game.start(sleeper("first").name("music"));
    game.start(sleeper("second").name("music").replace());
    game.start(sleeper("third").name("music").replace());
    assert_said(["0 first", "0 second"]);
}

#[test]
fn a_body_may_return_never() {
    async fn forever(co: Co) -> ! {
        loop {
            co.next_frame().await;
        }
    }
    let mut game = Game::new();
    let handle: CoroutineHandle = game.start(forever);
    game.step(2);
    assert_eq!(handle.status(), CoroutineStatus::Running);
}

#[test]
fn replace_does_not_stop_whoever_has_taken_an_ended_namesakes_place() {
    let mut game = Game::new();
    game.start(after(0.1, "first").name("music"));
    game.step(1);
    game.start(after(0.1, "bystander"));
    game.start(after(0.1, "second").name("music").replace());
    game.step(1);
    assert_said(["1 first", "2 bystander", "2 second"]);
}

#[test]
fn an_unowned_entity_goes_even_if_its_last_coroutine_never_began() {
    let mut game = Game::new();
    let handle = game.start(sleeper("first"));
    let entity = game.coroutine_traces()[0].entity;
    game.coroutines(entity).start(sleeper("never begun")).stop();
    handle.stop();
    game.step(1);
    assert!(game.get_entity(entity).is_err());
    assert_said(["1 first"]);
}
