//! A `ggrs` sync test, which rolls back in every frame and compares the checksums.

use bevy::{ecs::schedule::ScheduleLabel, prelude::*};
use bevy_yield::{prelude::*, run_manual_coroutines};
use core::{
    hash::{BuildHasher, BuildHasherDefault},
    time::Duration,
};
use ggrs::{GgrsError, GgrsRequest, PredictRepeatLast, SessionBuilder};
use std::hash::DefaultHasher;

struct Netcode;

impl ggrs::Config for Netcode {
    type Input = u8;
    type InputPredictor = PredictRepeatLast;
    type State = Vec<(Fighter, SavedCoroutines)>;
    type Address = ();
}

#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct Simulate;

#[derive(Component, Clone, Default, Hash)]
struct Fighter {
    input: u8,
    /// The bits of a float, so that no difference is too small to notice.
    reach: u32,
    /// Depends on the order of the blows.
    scars: u32,
    blows: u32,
}

#[derive(Message, Reflect, Clone)]
struct Pressed(Entity);

#[saved]
async fn fight(co: SavedCo, rival: Entity) -> Result {
    let mut presses = co.messages::<Pressed>();
    loop {
        while presses.next().await?.0 != co.entity() {}
        let me = co.entity();
        let parried = race((
            co.call(strike(rival)),
            co.until(move |all: Query<&Fighter>| all.get(me).unwrap().input == 7),
        ))
        .await;
        if let Won::B(()) = parried {
            co.start(bleed(rival));
            co.frames(3).await;
        }
        presses.clear();
    }
}

#[saved]
async fn strike(co: SavedCo, rival: Entity) -> Result {
    let _lower = co.on_drop(move |world| scar(&mut world.get_mut(rival).unwrap(), 1));
    co.tween(0.2, |fighter: &mut Fighter, k| fighter.reach = k.to_bits()).await?;
    co.with(|fighter: &mut Fighter| fighter.blows += 1)
}

#[saved]
async fn bleed(co: SavedCo, rival: Entity) -> Result {
    let mut ticker = co.ticker(0.07);
    for drop in 2..5 {
        ticker.tick().await;
        co.on(rival).with(|fighter: &mut Fighter| scar(fighter, drop))?;
    }
    Ok(())
}

fn scar(fighter: &mut Fighter, depth: u32) {
    fighter.scars = fighter.scars.wrapping_mul(31).wrapping_add(depth);
}

fn read_input(
    mut fighters: Query<(Entity, &Fighter, &mut SavedCoroutines)>,
    mut presses: MessageWriter<Pressed>,
) {
    for (entity, fighter, mut coroutines) in &mut fighters {
        match fighter.input {
            0..3 => _ = presses.write(Pressed(entity)),
            3 => coroutines.set_speed(0.37),
            4 => coroutines.set_speed(1.0),
            _ => {}
        }
    }
}

/// Gives the blows that landed.
fn sync_test(frames: u32, restores_coroutines: bool) -> Result<u32, GgrsError> {
    let mut app = App::new();
    app.add_plugins(CoroutinePlugin::default())
        .init_resource::<Time>()
        .add_message::<Pressed>()
        .add_systems(Simulate, (read_input, run_manual_coroutines).chain())
        .register_saved::<fight>()
        .register_saved::<bleed>()
        .fail_on_coroutine_error()
        .update();
    let fighters = [(); 2].map(|()| app.world_mut().spawn(Fighter::default()).id());
    for (fighter, rival) in [(0, 1), (1, 0)] {
        let fight = SavedCoroutine::new(fight(fighters[rival])).clock(Clock::Manual);
        app.world_mut().entity_mut(fighters[fighter]).insert(SavedCoroutines::new(fight));
    }

    let builder = SessionBuilder::<Netcode>::new().with_num_players(2)?.with_max_prediction_window(9);
    let (mut session, mut rng) =
        (builder.with_check_distance(8).start_synctest_session()?, fastrand::Rng::with_seed(1));
    for _ in 0..frames {
        (0..2).try_for_each(|player| session.add_local_input(player, rng.u8(..24)))?;
        let world = app.world_mut();
        for request in session.advance_frame()? {
            match request {
                GgrsRequest::SaveGameState { cell, frame } => {
                    let copy = |&entity| {
                        (
                            world.get::<Fighter>(entity).unwrap().clone(),
                            world.get::<SavedCoroutines>(entity).unwrap().clone(),
                        )
                    };
                    let state: Vec<_> = fighters.iter().map(copy).collect();
                    let checksum = BuildHasherDefault::<DefaultHasher>::new().hash_one(&state);
                    cell.save(frame, Some(state), Some(checksum.into()));
                }
                GgrsRequest::LoadGameState { cell, .. } => {
                    for (entity, (fighter, coroutines)) in fighters.into_iter().zip(cell.load().unwrap()) {
                        *world.get_mut(entity).unwrap() = fighter;
                        if restores_coroutines {
                            *world.get_mut(entity).unwrap() = coroutines;
                        }
                    }
                }
                GgrsRequest::AdvanceFrame { inputs } => {
                    fighters
                        .iter()
                        .zip(inputs)
                        .for_each(|(&it, (input, _))| world.get_mut::<Fighter>(it).unwrap().input = input);
                    world.resource_mut::<Time>().advance_by(Duration::from_secs(1) / 60);
                    world.run_schedule(Simulate);
                }
            }
        }
        app.update();
    }
    Ok(fighters.iter().map(|&it| app.world().get::<Fighter>(it).unwrap().blows).sum())
}

#[test]
fn ten_thousand_frames_with_a_check_distance_of_8_have_no_mismatch() {
    assert!(sync_test(10_000, true).unwrap() > 200);
}

#[test]
fn the_session_does_notice_coroutines_that_are_not_rolled_back() {
    assert!(matches!(sync_test(100, false), Err(GgrsError::MismatchedChecksum { .. })));
}
