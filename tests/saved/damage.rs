//! Bad saves name their fault, keep their data, and leave the rest of the world alone.

use crate::{
    format::{POSTCARD, RON, assert_goes_on, boss},
    harness::{test, *},
};

#[saved]
async fn bystander(co: SavedCo) {
    co.frames(2).await;
    say("unharmed");
}

/// Loads a bad coroutine beside a good one, and gives the component as it is written afterwards.
#[track_caller]
fn assert_refused(bad: &str, parts: &[&str]) -> String {
    let mut game = game_with::<boss>();
    game.0.register_saved::<bystander>();
    let good = ron::to_string(&SavedCoroutines::new(bystander())).unwrap();
    let entity = game
        .spawn(from_ron(&good.replacen(
            '[',
            &format!("[{},", bad.trim().trim_matches(['[', ']', ',', '\n'])),
            1,
        )))
        .id();
    game.step(1);
    assert_one(errors(), parts);
    *saved(&mut game, entity) = saved(&mut game, entity).clone();
    game.step(2);
    assert_eq!(saved(&mut game, entity).failures().count(), 1);
    assert_said(["3 unharmed"]);
    let kept = to_ron(&game, entity);
    saved(&mut game, entity).forget_failures();
    assert_eq!(to_ron(&game, entity), "[]");
    kept
}

#[track_caller]
fn assert_edit_refused(from: &str, to: &str, parts: &[&str]) {
    assert!(RON.contains(from));
    let kept = assert_refused(&RON.replacen(from, to, 1), parts);
    assert_eq!(from_ron(&kept), from_ron(&RON.replacen(from, to, 1)));
}

#[test]
fn a_newer_version_is_kept_for_a_newer_build() {
    let newer = RON.replace("\"version\": 1", "\"version\": 3, \"more\": [1.5]");
    let kept = assert_refused(&newer, &["saved coroutine `boss` on entity", "format version 3"]);
    assert_goes_on(from_ron(
        &kept
            .replace("\"version\": 3", "\"version\": 1")
            .replace("\"more\": [\n            1.5,\n        ],", ""),
    ));
}

#[test]
fn a_body_that_is_not_registered_is_kept_for_a_build_that_has_it() {
    let mut game = Game::new();
    let entity = game.spawn(from_ron(RON)).id();
    game.step(1);
    assert_eq!(raw_errors()[0].downcast_ref(), Some(&SaveError::Unregistered("boss".into())));
    assert_eq!(saved(&mut game, entity).failures().next().unwrap().0, "boss");
    assert_goes_on(from_ron(&to_ron(&game, entity)));
}

#[test]
fn an_edit_that_makes_no_sense_is_named() {
    assert_edit_refused(
        "\"power\": 2.0",
        "\"power\": \"lots\"",
        &["`power` of `strike`", "\"lots\" where a `f32` belongs"],
    );
    assert_edit_refused("\"power\": 2.0", "\"strength\": 2.0", &["`power` of `strike` is not in the save"]);
    assert_edit_refused("\"no_drift\": false,", "", &["damaged", "no field `no_drift`"]);
    assert_edit_refused("\"no_drift\"", "\"drift\"", &["damaged", "unknown field `drift`"]);
    assert_edit_refused("\"speed\": 1.0", "\"speed\": -1.0", &["out of range"]);
    assert_edit_refused("\"frames\": 3", "\"frames\": 18446744073709551615", &["out of range"]);
    assert_edit_refused("\"at\": \"await 1", "\"at\": \"await 7", &["`boss` has changed", "await 7"]);
    assert_edit_refused("\"version\": 1", "\"version\": \"one\"", &["no format version"]);
}

#[test]
fn foreign_data_is_named() {
    for foreign in ["(health: 3, name: Some('x'), none: None, unit: ())", "7", "{\"version\": 1}"] {
        assert_refused(foreign, &["saved coroutine `?`", "is not that of a coroutine"]);
    }
    assert_eq!(from_ron("(health: 3)").failures().count(), 1);
}

#[test]
fn a_stack_that_is_too_deep_is_refused() {
    #[saved]
    async fn dive(co: SavedCo, depth: u32) {
        match depth {
            0 => co.next_frame().await,
            _ => co.call(dive(depth - 1)).await,
        }
    }
    let mut game = game_with::<dive>();
    let entity = owner(dive(1), &mut game);
    let text = ron::to_string(&*saved(&mut game, entity)).unwrap();
    let stack = text.split("\"stack\":[").nth(1).unwrap();
    let caller = &stack[..stack.find(",{\"arguments\"").unwrap() + 1];
    game.entity_mut(entity).insert(from_ron(&text.replacen(caller, &caller.repeat(2000), 1)));
    game.step(1);
    assert_one(errors(), &["`dive`", "deeper than the 256"]);
}

#[test]
fn a_truncated_or_endlessly_nested_file_is_an_error_of_its_format() {
    let text = RON.trim_end();
    assert!((0..text.len()).step_by(37).all(|end| ron::from_str::<SavedCoroutines>(&text[..end]).is_err()));
    assert!(
        (0..POSTCARD.len())
            .step_by(7)
            .all(|end| postcard::from_bytes::<SavedCoroutines>(&POSTCARD[..end]).is_err())
    );
    assert!(postcard::from_bytes::<SavedCoroutines>(&[6, 1].repeat(100_000)).is_err());
    assert!(
        ron::from_str::<SavedCoroutines>(&"[".repeat(100_000))
            .unwrap_err()
            .to_string()
            .contains("inside each other")
    );
}

#[test]
fn no_random_edit_panics_or_hangs() {
    let (mut game, mut rng) = (game_with::<boss>(), fastrand::Rng::with_seed(1));
    let values = [
        "0",
        "-1",
        "1e30",
        "NaN",
        "18446744073709551615",
        "4611686018427387903",
        "true",
        "\"None\"",
        "\"start\"",
        "[]",
    ];
    let (mut loaded, mut refused) = (0, 0);
    for _ in 0..1500 {
        let mut lines: Vec<_> = RON.lines().map(String::from).collect();
        let line = &mut lines[rng.usize(..RON.lines().count())];
        let key = line.split_once(": ").map(|(key, _)| format!("{key}: ")).unwrap_or_default();
        *line = if rng.u8(..8) == 0 {
            String::new()
        } else {
            format!("{key}{},", values[rng.usize(..values.len())])
        };
        let Ok(component) = ron::from_str::<SavedCoroutines>(&lines.concat()) else { continue };
        let entity = game.spawn((Value(0.0), component)).id();
        game.step(3);
        *if saved(&mut game, entity).failures().count() == 0 { &mut loaded } else { &mut refused } += 1;
        game.despawn(entity);
        assert!(!errors().iter().any(|error| error.contains("panicked")), "{}", lines.join("\n"));
    }
    assert!(loaded > 50 && refused > 300, "{loaded} loaded and {refused} refused");
}
