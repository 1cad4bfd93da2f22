//! What a variable can hold.

use crate::harness::{test, *};
use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet, VecDeque},
    sync::Arc,
};

#[derive(Clone, Debug, PartialEq, Reflect)]
enum Mood {
    Calm,
    Angry(u8),
    Hunting { prey: Entity, since: Duration },
}

#[derive(Clone, Debug, PartialEq, Reflect)]
struct Unit;

#[derive(Clone, Debug, PartialEq, Reflect)]
struct Everything {
    integers: (u8, u64, i64, usize, i8),
    floats: [f64; 4],
    single: f32,
    texts: (char, String, &'static str, Cow<'static, str>),
    moods: VecDeque<Option<Mood>>,
    tables: (BTreeMap<String, bool>, HashSet<Entity>),
    nothing: ((), Unit),
}

fn everything() -> Everything {
    let entities = [3, 1, 2].map(|index| Entity::from_raw_u32(index).unwrap());
    let hunting = Mood::Hunting { prey: entities[0], since: Duration::MAX };
    Everything {
        integers: (255, u64::MAX, i64::MIN, 0, -1),
        floats: [0.1, f64::NEG_INFINITY, 1e300, 3.0],
        single: 0.1,
        texts: ('ß', "two\r\nlines \"quoted\"".into(), "None", "".into()),
        moods: [None, Some(Mood::Calm), Some(Mood::Angry(2)), Some(hunting)].into(),
        tables: ([("$entity".into(), true)].into(), entities.into()),
        nothing: ((), Unit),
    }
}

#[test]
fn every_kind_of_value_comes_back_exactly() {
    #[saved]
    async fn body(co: SavedCo) {
        let (all, nan) = (everything(), f32::NAN);
        co.frames(2).await;
        assert_eq!(all, everything());
        say(nan);
    }
    assert_says(body, 2, ["2 NaN"]);
}

#[test]
fn a_value_with_no_fields_to_write_is_rolled_back_but_names_itself_in_a_save() {
    #[saved]
    async fn body(co: SavedCo, shared: (Arc<u32>, Entity)) {
        co.next_frame().await;
        say(shared.0);
    }
    let mut game = game_with::<body>();
    let friend = game.spawn(()).id();
    let entity = owner(body((Arc::new(7), friend)), &mut game);
    assert_one(
        logged(),
        &["`body` at tests/saved/values.rs:", "`Arc<u32>` in `shared.0`, which cannot be written"],
    );
    let mut copy = saved(&mut game, entity).clone();
    let error = ron::to_string(&copy).unwrap_err().to_string();
    assert_one(vec![error], &["`body` cannot be written", "variables.shared.0", "Arc<u32>"]);
    bevy_ecs::entity::MapEntities::map_entities(&mut copy, &mut (friend, entity));
    game.entity_mut(entity).insert(copy);
    game.step(1);
    assert_said(["1 7"]);
}

#[test]
fn whatever_depth_can_be_written_can_be_read() {
    #[derive(Clone, Reflect)]
    #[reflect(no_field_bounds)]
    struct Nest(Vec<Nest>);
    #[saved]
    async fn body(_co: SavedCo, _nest: Nest) {}

    let (mut nest, mut written) = (Nest(Vec::new()), 0);
    for _ in 0..40 {
        let component = SavedCoroutines::new(body(nest.clone()));
        match ron::to_string(&component) {
            Ok(text) => written += u32::from(from_ron(&text) == component),
            Err(error) => assert!(error.to_string().contains("too many values inside each other"), "{error}"),
        }
        nest = Nest(vec![nest]);
    }
    assert_eq!(written, 22);
}

#[test]
fn an_argument_that_cannot_be_written_only_matters_while_it_is_needed() {
    #[saved]
    async fn body(co: SavedCo, range: core::ops::Range<u32>) {
        co.frames(range.end).await;
        say("up");
    }
    assert_says(|| body(0..2), 2, ["2 up"]);
}

#[test]
fn what_bevy_can_write_comes_back_in_its_order() {
    use bevy_ecs::entity::{EntityIndexMap, EntityIndexSet};
    use bevy_reflect::{ReflectDeserialize, ReflectSerialize};
    use std::{collections::BTreeSet, num::NonZeroU8, path::PathBuf};

    #[derive(Clone, Debug, Reflect, serde::Serialize, serde::Deserialize)]
    #[reflect(opaque, Clone, Serialize, Deserialize)]
    struct Dice(u64);
    #[derive(Clone, Reflect)]
    struct Plan {
        laps: u32,
        #[reflect(skip_serializing, default)]
        cache: Arc<Vec<u8>>,
    }
    #[saved]
    async fn keeps(co: SavedCo) {
        let plain =
            (Name::new("Ada"), PathBuf::from("a.ogg"), NonZeroU8::MAX, Dice(3), BTreeSet::from([2, 1]));
        let plan = Plan { laps: 4, cache: Arc::default() };
        let order = [5, 1, 4].map(|index| (Entity::from_raw_u32(index).unwrap(), index));
        let (turns, seen): (EntityIndexMap<_>, EntityIndexSet) =
            (order.into_iter().collect(), order.into_iter().map(|it| it.0).collect());
        co.frames(2).await;
        say(format!("{} {:?} {} {:?} {:?}", plain.0, plain.1, plain.2, plain.3, plain.4));
        say(format!("{} {:?} {}", plan.laps, turns.values().collect::<Vec<_>>(), seen[1]));
    }
    assert_says(keeps, 2, ["2 Ada \"a.ogg\" 255 Dice(3) {1, 2}", "2 4 [5, 1, 4] 1v0"]);
}

#[test]
fn entities_are_mapped_in_sets_and_keys_and_nothing_else_changes() {
    use bevy_ecs::entity::MapEntities;
    use std::collections::{BTreeSet, HashMap};

    #[saved]
    async fn board(co: SavedCo, piece: Entity, other: Entity) {
        let all = (BTreeSet::from([piece]), HashMap::from([((1, 2), piece)]), HashMap::from([(piece, 3)]));
        let name = Name::new("Ada");
        co.next_frame().await;
        say(format!("{} {} {:?} {name}", all.0.contains(&other), all.1[&(1, 2)] == other, all.2.get(&other)));
    }
    let mut game = game_with::<board>();
    let [old, new] = [(); 2].map(|()| game.spawn(()).id());
    let entity = owner(board(old, new), &mut game);
    saved(&mut game, entity).map_entities(&mut (old, new));
    game.step(1);
    assert_said(["1 true true Some(3) Ada"]);
}

#[test]
fn floats_come_back_equal_from_json() {
    #[saved]
    async fn trial(co: SavedCo) {
        let times = [f32::INFINITY, f32::NEG_INFINITY, f32::NAN, 0.12];
        race((co.seconds(f64::INFINITY), co.seconds(0.12_f32))).await;
        say(format!("{times:?}"));
    }
    let mut game = game_with::<trial>();
    owner(trial(), &mut game);
    reload(&mut game, |it| serde_json::from_str(&serde_json::to_string(it).unwrap()).unwrap());
    game.step(2);
    assert_said(["2 [inf, -inf, NaN, 0.12]"]);
}
