//! World access.

use crate::common::{test, *};

#[test]
fn components_are_read_written_inserted_and_removed_at_once() {
    let (_, handle) = Game::new().start_owned(|co: Co| async move {
        co.with(|value: &mut Value| value.0 = 2.0)?;
        assert_eq!(co.read(|value: &Value| value.0)?, 2.0);
        co.insert(Value(3.0))?;
        assert_eq!(co.get::<Value>()?, Value(3.0));
        co.remove::<Value>()?;
        assert!(matches!(cause(co.get::<Value>()), CoroutineError::NoComponent { component, .. } if component.ends_with("Value")));

        let other = co.on(co.spawn(Value(4.0)));
        assert_eq!(other.co().get::<Value>()?, Value(4.0));
        other.despawn()?;
        for result in [other.despawn(), other.insert(()), other.remove::<Value>(), other.read(|_: &Value| ())] {
            assert_eq!(cause(result), CoroutineError::NoEntity(other.id()));
        }
        Ok(())
    });
    assert_said([]);
    assert_eq!(handle.status(), CoroutineStatus::Finished);
}

#[test]
fn resources_are_reached_both_ways_and_a_missing_one_is_named() {
    #[derive(Resource, Clone)]
    struct Missing;
    Game::new().start(|co: Co| async move {
        co.resource(|flag: &mut Flag| flag.0 = true)?;
        say(co.on_resource::<Flag>().get::<Flag>()?.0);
        for error in
            [cause(co.resource(|_: &mut Missing| ())), cause(co.on_resource::<Missing>().get::<Missing>())]
        {
            say(matches!(error, CoroutineError::NoResource(name) if name.ends_with("Missing")));
        }
        Ok(())
    });
    assert_said(["0 true"; 3]);
}

#[test]
fn run_borrows_applies_commands_and_keeps_its_state() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let mut seen = Vec::new();
        for _ in 0..3 {
            co.run(|values: Query<&Value>, mut runs: Local<u32>, mut commands: Commands| {
                *runs += 1;
                seen.push((*runs, values.iter().count()));
                commands.spawn(Value(0.0));
            })?;
        }
        say(format!("{seen:?}"));
        say(co.run(|_: Single<&Value>| ()).is_err());
        say(co.run(|| 5)?);
        Ok(())
    });
    assert_said(["0 [(1, 0), (2, 1), (3, 2)]", "0 true", "0 5"]);
}

#[native_test]
fn run_works_again_after_a_panic() {
    let mut game = Game::new();
    for panics in [true, false] {
        game.start(move |co: Co| async move {
            co.run(|_: Res<Flag>| if panics { blow_up() } else { say("fine") })
        });
    }
    assert_one(errors(), &["boom"]);
    assert_said(["0 fine"]);
}

#[test]
fn a_trigger_has_had_its_effects_when_it_returns() {
    let mut game = Game::new();
    game.add_observer(|_: On<Ping>, mut commands: Commands| commands.insert_resource(Flag(true)));
    game.start(|co: Co| async move {
        co.trigger(Ping(0));
        say(co.world(|world| world.resource::<Flag>().0));
    });
    assert_said(["0 true"]);
}

#[test]
fn the_clock_can_be_read_inside_a_world_closure() {
    let mut game = Game::new();
    game.step(3);
    game.start_owned(|co: Co| async move {
        for _ in 0..2 {
            co.next_frame().await;
            co.with(|_: &mut Value| {
                say(format!("{} {:?} {}", co.delta_secs(), co.elapsed(), co.is_skipping()))
            })?;
        }
        Ok(())
    });
    game.step(2);
    assert_said(["4 0.1 100ms false", "5 0.1 200ms false"]);
}
