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
