//! A save of every form, as each release wrote it, with what its unbroken run went on to say.
//!
//! The bodies here must never change, since those saves were made of them. To store the saves of a new
//! format, run the ignored test below with features `animate`, `save`, `state` and `transform`.

use crate::harness::{test, *};
use bevy_ecs::entity::{EntityHashMap, MapEntities};
use bevy_state::{app::StatesPlugin, prelude::*};
use bevy_yield::{Until, Wait, WaitContext};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

#[derive(Resource)]
struct Level(f32);

#[derive(Clone, Debug, Reflect)]
enum Order {
    Rest,
    Go(i32, i32),
    Guard { radius: f32 },
}

#[derive(Clone, Debug, Reflect)]
struct Bag {
    title: String,
    orders: Vec<Order>,
    worn: Option<Coins>,
    lost: Option<Coins>,
}

#[derive(Clone, Debug, Reflect)]
struct Coins(u32);

/// Each of the waits that is nothing but a deadline.
#[saved]
async fn sleeps(co: SavedCo, form: u32) {
    match form {
        0 => co.frames(5).await,
        1 => co.seconds(0.55).await,
        2 => co.real_seconds(0.75).await,
        _ => co.wait(Duration::from_millis(950)).await,
    }
    say(format!("woke after {:?}", co.elapsed()));
}

#[saved]
async fn passes(co: SavedCo, form: u32) {
    for turn in 0..5 {
        match form {
            0 => co.next_frame().await,
            1 => co.fixed_update().await,
            2 => co.late_update().await,
            _ => co.end_of_frame().await,
        }
        say(turn);
    }
}

#[saved]
async fn ticks(co: SavedCo) {
    let mut ticker = co.ticker(0.25);
    for _ in 0..3 {
        let late = ticker.tick().await;
        say(format!("{late:.2}"));
    }
}

#[saved]
async fn conditions(co: SavedCo, form: u32) {
    match form {
        0 => co.until(|flag: Res<Flag>| flag.0).await,
        1 => co.until_next(|flag: Res<Flag>| flag.0).await,
        2 => co.wait_while(|flag: Res<Flag>| !flag.0).await,
        _ => say(co.until_some(|flag: Res<Flag>| flag.0.then_some(7)).await),
    }
    say("holds");
}

#[saved]
async fn listens(co: SavedCo) -> Result {
    let mut hits = co.messages::<Hit>();
    co.frames(2).await;
    say(co.message::<Hit>().await.0);
    say(hits.next().await?.0);
    say(hits.next().await?.0);
    Ok(())
}

#[saved]
async fn reads(co: SavedCo) -> Result {
    let mut hits = co.messages::<Hit>();
    say(hits.next().await?.0);
    say(hits.next().await?.0);
    Ok(())
}

#[saved]
async fn steps(co: SavedCo, form: u32, friend: Entity) -> Result {
    match form {
        0 => co.tween(0.5, |_: &mut Value, k| say(format!("{k:.2}"))).await?,
        1 => co.on(friend).tween(0.5, |it: &mut Value, k| say(format!("{} {k:.2}", it.0))).await?,
        2 => co.each_frame_for::<&Value>(0.45, |_, dt| say(format!("{dt:.2}"))).await?,
        3 => {
            let seen = co
                .on(friend)
                .each_frame::<&Value, f32>(|it, _| match it.0 > 5.0 {
                    true => ControlFlow::Break(it.0),
                    false => ControlFlow::Continue(()),
                })
                .await?;
            say(seen);
        }
        4 => co.on(friend).until(|it: &Value| it.0 > 5.0).await?,
        _ => {
            co.on_resource::<Level>().tween(0.5, |it: &mut Level, k| say(format!("{:.2}", it.0 * k))).await?
        }
    }
    say("stepped");
    Ok(())
}

#[saved]
async fn fallible(co: SavedCo, frames: u32, is_ok: bool) -> Result<u32> {
    co.frames(frames).await;
    if is_ok { Ok(frames) } else { Err("slipped".into()) }
}

#[saved]
async fn several(co: SavedCo, form: u32) -> Result {
    match form {
        0 => say(format!("{:?}", race((co.seconds(0.9), co.call(late(5)))).await)),
        1 => say(format!("{:?}", try_race((co.call(fallible(6, true)), co.call(fallible(5, true)))).await?)),
        2 => {
            let (early, slipped, (), ()) =
                join((co.call(late(1)), co.call(fallible(1, false)), co.seconds(0.2), co.frames(6))).await;
            say(format!("{early} {}", slipped.is_err()));
        }
        3 => say(format!("{:?}", try_join((co.call(fallible(1, true)), co.call(fallible(5, true)))).await?)),
        4 => say(format!("{:?}", co.timeout(0.5, co.frames(99)).await)),
        _ => say(format!("{:?}", join((co.timeout(0.1, co.frames(99)), co.frames(5))).await)),
    }
    Ok(())
}

#[saved]
async fn recurses(co: SavedCo, depth: u32) {
    if depth == 0 {
        co.frames(5).await;
    } else {
        co.call(recurses(depth - 1)).await;
    }
    say(depth);
}

#[saved]
async fn cleans_up(co: SavedCo, friend: Entity) {
    let word = String::from("ends");
    co.on_end(move |world| say(format!("{word}, friend there: {}", world.get_entity(friend).is_ok())));
    let _gone = co.despawn_on_drop(friend);
    let early = co.on_drop(|_| say("dropped early"));
    co.frames(5).await;
    drop(early);
    co.next_frame().await;
    co.despawn().await
}

#[saved]
async fn loops(co: SavedCo, form: u32) {
    match form {
        0 => {
            for number in -2..3 {
                co.next_frame().await;
                say(number);
            }
        }
        1 => {
            for number in (1..=5_u8).rev() {
                co.next_frame().await;
                say(number);
            }
        }
        2 => {
            for number in 10_u64.. {
                co.frames(2).await;
                say(number);
                if number == 12 {
                    break;
                }
            }
        }
        3 => {
            for word in ["a", "b", "c"] {
                for count in 0..2 {
                    co.next_frame().await;
                    say(format!("{word}{count}"));
                }
            }
        }
        _ => {
            for (key, value) in BTreeMap::from([(1, 'x'), (2, 'y'), (3, 'z')]) {
                co.frames(2).await;
                say(format!("{key}{value}"));
            }
        }
    }
}

#[saved]
async fn values(co: SavedCo, friend: Entity) {
    let numbers = (true, u64::MAX, i64::MIN, 0.12_f32, -1.5e300, 'é');
    let bag = Bag {
        title: "a \"bag\"".into(),
        orders: vec![Order::Rest, Order::Go(-1, 2), Order::Guard { radius: 0.5 }],
        worn: Some(Coins(500)),
        lost: None,
    };
    let table = HashMap::from([(1_u32, friend)]);
    let set = HashSet::from([String::from("one")]);
    let rest = (VecDeque::from([1_u8, 2]), [3_i16; 2], Duration::new(4, 5));
    let twice = 1;
    {
        let twice = 2;
        #[saved(at = "middle")]
        let sum = twice + numbers.1.count_ones() + co.call(late(5)).await;
        say(format!("{twice} {sum}"));
    }
    say(format!("{twice} {numbers:?} {bag:?} {set:?} {rest:?}"));
    say(format!("{:?}", co.on(table[&1]).get::<Value>().ok()));
}

#[saved]
async fn beats(co: SavedCo) {
    co.on_end(|_| say("ends"));
    for beat in 0..4 {
        co.seconds(0.25).await;
        say(beat);
    }
}

// The bodies from here on are new in format 2.

#[derive(States, Reflect, Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Screen {
    #[default]
    Field,
    Town,
}

#[saved]
async fn guards(co: SavedCo, form: u32, friend: Entity) -> Result {
    co.on(friend).start(SavedCoroutine::new(beats()).group("band"));
    co.insert(Health(1.0))?;
    {
        let time = match form {
            0 => co.on(friend).hold(),
            1 => co.on(friend).scale_time(0.5).with_descendants(),
            2 => co.group("band").scale_time(0.5),
            3 => co.gameplay().hold(),
            _ => co.me().hold(),
        };
        let _unmentioned = vec![co.me().restore_on_drop::<Health>()?];
        let _stops = co.start(beats()).stop_on_drop();
        co.insert(Health(2.0))?;
        co.frames(5).await;
        drop(time);
    }
    say(co.get::<Health>()?.0);
    Ok(())
}

#[saved]
async fn branches(co: SavedCo, friend: Entity) -> Result {
    let actor = co.on(friend);
    let handles = [1, 5].map(|frames| actor.branch(fallible(frames, true)));
    let stopped = co.branch(beats());
    stopped.stop();
    actor.branch(beats());
    say(format!("{:?}", actor.call(late(4)).await));
    for handle in handles {
        say(handle.await?);
    }
    say(format!("{:?}", stopped.finished().await));
    Ok(())
}

#[saved]
async fn hears(co: SavedCo, form: u32, friend: Entity) -> Result {
    match form {
        0 => say(co.event::<Choice>().await.0),
        1 => {
            let mut choices = co.events::<Choice>();
            co.trigger(Choice(1));
            co.frames(4).await;
            say(choices.next().await?.0 + 10 * choices.next().await?.0);
        }
        2 => say(co.on(friend).event::<Died>().await?.entity == friend),
        3 => co.on(friend).changed::<Value>().await?,
        4 => co.state(Screen::Town).await,
        _ => {
            co.on(friend).start(cleans_up(friend));
            join((co.on(friend).gone(), co.on(friend).despawned())).await;
        }
    }
    say("heard");
    Ok(())
}

#[saved]
async fn animates(co: SavedCo, delay: f32) -> Result {
    join((
        co.animate(0.2, |it: &mut Value| &mut it.0).by(4.0).delay(delay).repeat(2).yoyo().restore(),
        co.each_frame_for::<&Value>(1.0, |it, _| say(format!("{:.1}", it.0))),
    ))
    .await
    .0
}

/// Counts down, by a quarter of a second.
#[derive(Clone, Reflect)]
struct Countdown(u32);

impl Wait for Countdown {
    type Output = ();

    fn check(&mut self, _: &mut WaitContext) -> ControlFlow<(), Until> {
        say(self.0);
        self.0 -= 1;
        if self.0 == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(Until::seconds(0.25)) }
    }
}

#[saved]
async fn counts_down(co: SavedCo, speaker: Name) {
    let marks = (BTreeSet::from([2_u8, 1]), f32::INFINITY);
    co.wait_for(Countdown(4)).await;
    say(format!("{speaker} {marks:?}"));
}

/// Gives the coroutine for a friend, and is then let change the component just before the save.
type Scene = (String, Box<dyn Fn(Entity) -> SavedCoroutine>, fn(&mut SavedCoroutines));

fn scenes() -> Vec<Scene> {
    let mut all: Vec<Scene> = Vec::new();
    let mut forms = |name: &str, count: u32, make: fn(u32, Entity) -> SavedCoroutine| {
        for form in 0..count {
            all.push((format!("{name} {form}"), Box::new(move |friend| make(form, friend)), |_| {}));
        }
    };
    forms("sleeps", 4, |form, _| sleeps(form).into());
    forms("passes", 4, |form, _| passes(form).into());
    forms("passes on the fixed clock", 4, |form, _| SavedCoroutine::new(passes(form)).clock(Clock::Fixed));
    forms("ticks", 1, |_, _| ticks().into());
    forms("conditions", 4, |form, _| conditions(form).into());
    forms("listens", 1, |_, _| listens().into());
    forms("reads", 1, |_, _| reads().into());
    forms("steps", 6, |form, friend| steps(form, friend).into());
    forms("several", 6, |form, _| several(form).into());
    forms("recurses", 1, |_, _| recurses(2).into());
    forms("cleans up", 1, |_, friend| cleans_up(friend).into());
    forms("loops", 5, |form, _| loops(form).into());
    forms("values", 1, |_, friend| values(friend).into());
    forms("options", 5, |form, _| match (form, SavedCoroutine::new(beats())) {
        (0, beats) => beats.name("drum").group("band").replace(),
        (1, beats) => beats.no_drift().unscaled().stop_on_disable(),
        (2, beats) => beats.clock(Clock::Real),
        (3, beats) => beats.clock(Clock::Fixed),
        (_, beats) => beats.clock(Clock::Manual),
    });
    forms("guards", 5, |form, friend| guards(form, friend).into());
    forms("branches", 1, |_, friend| branches(friend).into());
    forms("hears", 6, |form, friend| hears(form, friend).into());
    forms("animates", 2, |form, _| animates(0.45 * form as f32).into());
    forms("counts down", 1, |_, _| counts_down("Ada".into()).into());
    forms("follows a state", 2, |form, _| match (form, SavedCoroutine::new(beats())) {
        (0, beats) => beats.stop_on_exit(Screen::Field),
        (_, beats) => beats.run_in_state(Screen::Town),
    });
    let mut control = |name: &str, clock, change| {
        all.push((name.into(), Box::new(move |_| SavedCoroutine::new(beats()).clock(clock)), change));
    };
    control("paused", Clock::Virtual, SavedCoroutines::pause);
    control("skipping", Clock::Virtual, SavedCoroutines::skip);
    control("stopped", Clock::Virtual, SavedCoroutines::stop_all);
    control("unbegun", Clock::Virtual, |all| all.start(sleeps(0)));
    control("queued", Clock::Virtual, |all| all.start(SavedCoroutine::new(beats()).queue()));
    control("scaled", Clock::Virtual, |_| {});
    control("scaled on the manual clock", Clock::Manual, |_| {});
    all
}

#[derive(Serialize, Deserialize)]
struct Save {
    /// The owner, its friend and the resource `Level`.
    entities: [u64; 3],
    coroutines: SavedCoroutines,
}

/// From format 2 on: the save of the owner, and the coroutines of its friend.
type Saves = BTreeMap<String, (Save, SavedCoroutines)>;

fn of_owners(saves: BTreeMap<String, Save>) -> Saves {
    saves.into_iter().map(|(name, save)| (name, (save, SavedCoroutines::default()))).collect()
}

fn game() -> (Game, [Entity; 3]) {
    let mut game = Game::with(|app| {
        app.add_message::<Hit>()
            .insert_resource(Level(2.0))
            .insert_resource(Time::<Fixed>::from_seconds(0.1))
            .add_systems(Update, bevy_yield::run_manual_coroutines);
        app.register_saved::<sleeps>().register_saved::<passes>().register_saved::<ticks>();
        app.register_saved::<conditions>().register_saved::<listens>().register_saved::<reads>();
        app.register_saved::<steps>().register_saved::<several>().register_saved::<recurses>();
        app.register_saved::<cleans_up>().register_saved::<loops>().register_saved::<values>();
        app.register_saved::<beats>().register_saved::<guards>().register_saved::<branches>();
        app.register_saved::<hears>().register_saved::<animates>().register_saved::<counts_down>();
        app.register_saved::<fallible>();
        app.add_plugins(StatesPlugin).init_state::<Screen>().register_saved_state::<Screen>();
    });
    let owner = game.spawn((Value(0.0), Health(2.0))).id();
    let friend = game.spawn(Value(3.0)).id();
    let level = game.resource_entities().get(game.component_id::<Level>().unwrap()).unwrap();
    (game, [owner, friend, level])
}

/// Plays from frame 3 on, and gives what is said.
fn go_on(game: &mut Game, [owner, friend, _]: [Entity; 3]) -> Vec<String> {
    game.step(2);
    game.insert_resource(Flag(true));
    game.write_message(Hit(2));
    game.trigger(Choice(2));
    game.trigger(Died { entity: friend });
    game.insert_resource(NextState::Pending(Screen::Town));
    if let Ok(mut friend) = game.get_entity_mut(friend) {
        friend.insert(Value(9.0));
    }
    if let Some(mut coroutines) = game.get_mut::<SavedCoroutines>(owner) {
        coroutines.resume();
    }
    game.step(25);
    assert_eq!((errors(), logged()), (vec![], vec![]));
    said()
}

#[track_caller]
fn assert_all_go_on(saves: Saves, expected: &str) {
    let expected: BTreeMap<String, Vec<String>> = ron::from_str(expected).unwrap();
    assert!(saves.keys().eq(expected.keys()));
    for (name, (Save { entities: old, coroutines }, of_friend)) in saves {
        let (mut game, new) = game();
        game.step(3);
        let mut ids: EntityHashMap<Entity> = old.map(Entity::from_bits).into_iter().zip(new).collect();
        for (entity, mut coroutines) in new.into_iter().zip([coroutines, of_friend]) {
            coroutines.map_entities(&mut ids);
            game.entity_mut(entity).insert(coroutines);
        }
        assert_eq!(go_on(&mut game, new), expected[&name], "{name}");
    }
}

const SAID_AFTER_1: &str = include_str!("saves/forms-v1.said.ron");

#[test]
fn format_1_goes_on_from_ron() {
    assert_all_go_on(of_owners(ron::from_str(include_str!("saves/forms-v1.ron")).unwrap()), SAID_AFTER_1);
}

#[test]
fn format_1_goes_on_from_json() {
    assert_all_go_on(
        of_owners(serde_json::from_str(include_str!("saves/forms-v1.json")).unwrap()),
        SAID_AFTER_1,
    );
}

#[test]
fn format_1_goes_on_from_postcard() {
    assert_all_go_on(
        of_owners(postcard::from_bytes(include_bytes!("saves/forms-v1.postcard")).unwrap()),
        SAID_AFTER_1,
    );
}

const SAID_AFTER_2: &str = include_str!("saves/forms-v2.said.ron");

#[test]
fn format_2_goes_on_from_ron() {
    assert_all_go_on(ron::from_str(include_str!("saves/forms-v2.ron")).unwrap(), SAID_AFTER_2);
}

#[test]
fn format_2_goes_on_from_json() {
    assert_all_go_on(serde_json::from_str(include_str!("saves/forms-v2.json")).unwrap(), SAID_AFTER_2);
}

#[test]
fn format_2_goes_on_from_postcard() {
    assert_all_go_on(postcard::from_bytes(include_bytes!("saves/forms-v2.postcard")).unwrap(), SAID_AFTER_2);
}

#[native_test]
#[ignore = "writes files: run it once for each new format"]
fn store_the_saves_of_a_new_format() {
    let mut saves = BTreeMap::new();
    let mut expected = BTreeMap::new();
    for (name, make, change) in scenes() {
        let (mut game, entities) = game();
        let [owner, friend, _] = entities;
        game.entity_mut(owner).insert(SavedCoroutines::new(make(friend)));
        game.step(1);
        game.write_message(Hit(1));
        if name.starts_with("scaled") {
            saved(&mut game, owner).set_speed(0.7);
        }
        game.step(2);
        change(&mut saved(&mut game, owner));
        let coroutines = saved(&mut game, owner).clone();
        let of_friend = game.get::<SavedCoroutines>(friend).cloned().unwrap_or_default();
        saves.insert(name.clone(), (Save { entities: entities.map(Entity::to_bits), coroutines }, of_friend));
        said();
        expected.insert(name, go_on(&mut game, entities));
    }
    let version = &serde_json::to_value(&saves["ticks 0"].0.coroutines).unwrap()[0]["version"];
    let line_for_each = ron::ser::PrettyConfig::new().depth_limit(1);
    let files = [
        ("ron", ron::ser::to_string_pretty(&saves, line_for_each.clone()).unwrap().into_bytes()),
        ("json", serde_json::to_vec(&saves).unwrap()),
        ("postcard", postcard::to_allocvec(&saves).unwrap()),
        ("said.ron", ron::ser::to_string_pretty(&expected, line_for_each).unwrap().into_bytes()),
    ];
    for (extension, bytes) in files {
        let path = format!("tests/saved/saves/forms-v{version}.{extension}");
        let mut file = std::fs::File::create_new(path).expect("a stored save is never written again");
        std::io::Write::write_all(&mut file, &bytes).unwrap();
    }
}
