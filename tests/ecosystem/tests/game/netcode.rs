//! A `ggrs` sync test of a game whose entities and components come and go, which loads as bevy_ggrs does.

use bevy::{
    ecs::{component::Mutable, entity::EntityHashMap},
    prelude::*,
};
use bevy_yield::{prelude::*, run_manual_coroutines};
use core::{
    hash::{BuildHasher, BuildHasherDefault},
    time::Duration,
};
use ggrs::{GgrsError, GgrsRequest, PredictRepeatLast, SessionBuilder};
use std::{collections::BTreeMap, hash::DefaultHasher, sync::LazyLock};

/// Stays the same when a rollback gives its entity a new id.
#[derive(Component, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Id(u32);

#[derive(Resource, Clone, Default, Hash)]
struct Game {
    ids: u32,
    /// Depends on each effect, and on their order.
    score: u32,
}

#[derive(Component, Clone, Hash)]
struct Speed(u32);

#[derive(Component, Clone, Hash)]
#[require(SavedCoroutines = manual(mine()))]
struct Mine;

fn manual(body: impl Into<SavedCoroutine>) -> SavedCoroutines {
    SavedCoroutines::new(body.into().clock(Clock::Manual))
}

fn score(world: &mut World, points: u32) {
    let mut game = world.resource_mut::<Game>();
    game.score = game.score.wrapping_mul(31).wrapping_add(points);
}

fn spawn(world: &mut World, bundle: impl Bundle) -> Entity {
    world.resource_mut::<Game>().ids += 1;
    world.spawn((Id(world.resource::<Game>().ids), bundle)).id()
}

#[saved]
async fn mine(co: SavedCo) {
    co.world(|world| score(world, 1));
    co.frames(12).await;
    co.despawn().await
}

#[saved]
async fn grenade(co: SavedCo) {
    co.on_end(|world| _ = spawn(world, Mine));
    co.seconds(0.1).await;
    co.despawn().await
}

#[saved]
async fn haste(co: SavedCo) {
    co.world(|world| score(world, 2));
    co.on_end(|world| score(world, 3));
    co.seconds(0.2).await;
}

#[saved]
async fn pull(co: SavedCo, target: Entity) {
    let _slow = co.on(target).scale_time(0.37);
    co.on(target).branch(haste());
    let pulled = co.on(target).each_frame_for::<&mut Speed>(0.3, |mut speed, _| speed.0 += 1).await;
    co.world(|world| score(world, 4 + u32::from(pulled.is_ok())));
}

#[saved]
async fn mix(co: SavedCo) -> Result {
    for _ in 0..9 {
        co.next_frame().await;
        let id = co.get::<Id>()?;
        co.world(|world| score(world, id.0));
    }
    co.despawn().await
}

static PREFAB: LazyLock<String> = LazyLock::new(|| ron::to_string(&manual(mix())).unwrap());

fn entities(world: &mut World) -> BTreeMap<Id, Entity> {
    world.query::<(&Id, Entity)>().iter(world).map(|(id, entity)| (*id, entity)).collect()
}

fn play(world: &mut World, input: u8) {
    let all: Vec<_> = entities(world).into_values().collect();
    let pick =
        |salt: u32| all.get((world.resource::<Game>().score / salt) as usize % all.len().max(1)).copied();
    match (input, pick(1), pick(7)) {
        (0, ..) => _ = spawn(world, Mine),
        (1, ..) => _ = spawn(world, (Speed(0), manual(grenade()))),
        (2, ..) => _ = spawn(world, (Speed(0), ron::from_str::<SavedCoroutines>(&PREFAB).unwrap())),
        (3, ..) => _ = spawn(world, Speed(0)),
        (4 | 5, Some(entity), _) => _ = world.despawn(entity),
        (6, Some(entity), _) => _ = world.entity_mut(entity).remove::<SavedCoroutines>(),
        (7, Some(entity), _) => _ = world.entity_mut(entity).insert_if_new(manual(haste())),
        (8 | 9, Some(entity), Some(target)) => {
            world.entity_mut(entity).start_coroutine(SavedCoroutine::new(pull(target)).clock(Clock::Manual));
        }
        _ => {}
    }
    world.resource_mut::<Time>().advance_by(Duration::from_secs(1) / 60);
    run_manual_coroutines(world);
}

#[derive(Clone, Hash)]
struct Snapshot {
    game: Game,
    speeds: BTreeMap<Id, Speed>,
    mines: BTreeMap<Id, Mine>,
    coroutines: BTreeMap<Id, SavedCoroutines>,
}

fn copy<C: Component + Clone>(world: &mut World) -> BTreeMap<Id, C> {
    world.query::<(&Id, &C)>().iter(world).map(|(id, component)| (*id, component.clone())).collect()
}

fn restore<C: Component<Mutability = Mutable>>(world: &mut World, mut saved: BTreeMap<Id, C>) {
    for (id, entity) in entities(world) {
        let mut entity = world.entity_mut(entity);
        match (entity.get_mut::<C>(), saved.remove(&id)) {
            (Some(mut component), Some(saved)) => *component = saved,
            (None, Some(saved)) => _ = entity.insert(saved),
            (_, None) => _ = entity.remove::<C>(),
        }
    }
}

/// First the entities, then each type of component, and last the mapping.
fn load(world: &mut World, snapshot: Snapshot, old: BTreeMap<Id, Entity>) {
    let present = entities(world);
    for (_, &entity) in present.iter().filter(|(id, _)| !old.contains_key(id)) {
        world.despawn(entity);
    }
    let mut new_ids = EntityHashMap::new();
    for (id, entity) in old {
        new_ids.insert(entity, present.get(&id).copied().unwrap_or_else(|| world.spawn(id).id()));
    }
    world.insert_resource(snapshot.game);
    restore(world, snapshot.speeds);
    restore(world, snapshot.mines);
    restore(world, snapshot.coroutines);
    for mut coroutines in world.query::<&mut SavedCoroutines>().iter_mut(world) {
        Component::map_entities(&mut *coroutines, &mut new_ids);
    }
}

struct Netcode;

impl ggrs::Config for Netcode {
    type Input = u8;
    type InputPredictor = PredictRepeatLast;
    type State = (Snapshot, BTreeMap<Id, Entity>);
    type Address = ();
}

/// Gives the score, and how many entities were spawned.
fn sync_test(distance: usize, brackets_loads: bool) -> Result<(u32, u32), GgrsError> {
    let mut app = App::new();
    app.add_plugins(CoroutinePlugin::default()).init_resource::<Time>().init_resource::<Game>();
    app.register_saved::<mine>().register_saved::<grenade>().register_saved::<haste>();
    app.register_saved::<pull>().register_saved::<mix>().fail_on_coroutine_error().update();

    let builder = SessionBuilder::<Netcode>::new().with_num_players(1)?.with_max_prediction_window(9);
    let mut session = builder.with_check_distance(distance).start_synctest_session()?;
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2_000 {
        session.add_local_input(0, rng.u8(..16))?;
        let world = app.world_mut();
        for request in session.advance_frame()? {
            match request {
                GgrsRequest::SaveGameState { cell, frame } => {
                    let game = world.resource::<Game>().clone();
                    let snapshot =
                        Snapshot { game, speeds: copy(world), mines: copy(world), coroutines: copy(world) };
                    let checksum = BuildHasherDefault::<DefaultHasher>::new().hash_one(&snapshot);
                    cell.save(frame, Some((snapshot, entities(world))), Some(checksum.into()));
                }
                GgrsRequest::LoadGameState { cell, .. } => {
                    let (snapshot, old) = cell.load().unwrap();
                    if brackets_loads {
                        bevy_yield::begin_load(world);
                    }
                    load(world, snapshot, old);
                    bevy_yield::end_load(world);
                }
                GgrsRequest::AdvanceFrame { inputs } => play(world, inputs[0].0),
            }
        }
        app.update();
    }
    let game = app.world().resource::<Game>();
    Ok((game.score, game.ids))
}

#[test]
fn a_game_that_is_rolled_back_in_every_frame_ends_as_the_unbroken_one_does() {
    let unbroken = sync_test(0, true).unwrap();
    assert!(unbroken.1 > 500);
    assert_eq!(sync_test(8, true).unwrap(), unbroken);
}

#[test]
fn the_session_does_notice_the_clean_ups_that_a_load_runs_without_begin_load() {
    assert!(matches!(sync_test(8, false), Err(GgrsError::MismatchedChecksum { .. })));
}
