//! Saves of format version 1, which every later release must load. They are never written again.

use crate::harness::{test, *};

#[saved]
async fn strike(co: SavedCo, victim: Entity, power: f32) -> Result<f32> {
    let _recover = co.on_drop(move |_| say(format!("recovers from {power}")));
    co.tween(0.4, move |value: &mut Value, k| value.0 = power * k).await?;
    say(format!("hits {}", victim.index_u32()));
    Ok(power)
}

/// At frame 3 it has every kind of thing that the format holds.
#[saved]
pub async fn boss(co: SavedCo, victim: Entity) -> Result {
    co.on_end(|_| say("falls"));
    let (mut hits, mut ticker) = (co.messages::<Hit>(), co.ticker(0.3));
    for power in [2.0, 4.0] {
        let (dealt, _, waited, ()) = join((
            co.call(strike(victim, power)),
            ticker.tick(),
            co.timeout(0.1, co.message::<Hit>()),
            co.until(|flag: Res<Flag>| flag.0),
        ))
        .await;
        say(format!("dealt {} {}", dealt?, waited.is_ok()));
    }
    for _ in 0..1 {
        say(format!("took {}", hits.next().await?.0));
    }
    Ok(())
}

pub const RON: &str = include_str!("saves/boss-v1.ron");
pub const POSTCARD: &[u8] = include_bytes!("saves/boss-v1.postcard");

fn at_frame_3() -> (Game, Entity) {
    let mut game = game_with::<boss>();
    let entity =
        owner(SavedCoroutine::new(boss(Entity::from_raw_u32(900).unwrap())).group("enemies"), &mut game);
    game.step(1);
    game.write_message(Hit(5));
    game.step(2);
    (game, entity)
}

#[track_caller]
pub fn assert_goes_on(loaded: SavedCoroutines) {
    let mut game = game_with::<boss>();
    game.insert_resource(Flag(true));
    game.spawn((Value(0.0), loaded));
    game.step(9);
    let first = ["1 hits 900", "1 recovers from 2", "1 dealt 2 false"];
    let second = ["5 hits 900", "5 recovers from 4", "5 dealt 4 false", "5 took 5", "5 falls"];
    assert_eq!((errors(), said()), (vec![], first.into_iter().chain(second).map(String::from).collect()));
}

#[test]
fn they_load_and_go_on() {
    assert_goes_on(from_ron(RON));
    assert_goes_on(postcard::from_bytes(POSTCARD).unwrap());
}

#[test]
fn the_same_state_is_written_and_summed_in_the_same_way() {
    assert_eq!(postcard::to_allocvec(&from_ron(RON)).unwrap(), POSTCARD);
    let (mut game, entity) = at_frame_3();
    let live = saved(&mut game, entity);
    assert_eq!(live.checksum(), 10_679_047_093_530_864_549);
    assert_eq!(*live, postcard::from_bytes(&postcard::to_allocvec(&*live).unwrap()).unwrap());
}

#[test]
fn one_that_went_through_an_editor_loads_the_same() {
    let reindented: Vec<_> = RON.lines().map(|line| line.replace("    ", "\t")).collect();
    let version_first = RON.replace("\"version\": 1,", "").replacen('{', "{ \"version\": 1, // moved\n", 1);
    for edited in [reindented.join("\r\n"), version_first, RON.replace("\"power\": 2.0", "\"power\": 2")] {
        assert_ne!(edited, RON);
        assert_goes_on(from_ron(&edited));
    }
}

/// The second half runs this test again, with the first half's save in its environment.
#[native_test]
fn a_new_process_goes_on_from_a_save() {
    if let Ok(save) = std::env::var("SAVE_TO_LOAD") {
        return assert_goes_on(from_ron(&save));
    }
    let (game, entity) = at_frame_3();
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output =
        child.arg("a_new_process_goes_on").env("SAVE_TO_LOAD", to_ron(&game, entity)).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}
