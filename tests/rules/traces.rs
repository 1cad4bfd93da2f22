//! Showing what a coroutine waits for.

use crate::common::{test, *};
use bevy_yield::Remaining;

const FIRST_LINE: u32 = line!();
async fn reload(co: Co) {
    co.seconds(2.0).await;
}

async fn fight(co: Co) {
    let stunned = co.message::<Note>();
    race((co.call(reload), stunned)).await;
}

#[test]
fn a_trace_prints_like_a_backtrace() {
    let mut game = Game::new();
    let (entity, handle) =
        game.start_owned(Coroutine::new(fight).name("boss").group("enemies").clock(Clock::Real));
    game.step(5);
    handle.pause();
    game.step(5);
    let at = |line: u32, column: u32| format!("{}:{}:{column}", file!(), FIRST_LINE + line);
    let expected = [
        format!("coroutine `boss` on {entity}: paused by handle, in group `enemies`, on the Real clock"),
        format!("   1: reload, called at {}", at(7, 14)),
        format!("        waits for time, 1.500 s left, at {}", at(2, 8)),
        "   0: fight".to_owned(),
        format!("        waits for message `rules::common::Note`, at {}\n", at(6, 22)),
    ];
    assert_eq!(game.coroutines(entity).traces().to_string(), expected.join("\n"));
    assert_eq!(game.coroutine_traces(), game.coroutines(entity).traces());
}

#[test]
fn every_wait_tells_what_it_is_and_where() {
    let mut game = Game::new();
    let other = game.start(Coroutine::new(|_: Co| pending::<()>()).name("other"));
    let (entity, _) = game.start_owned(|co: Co| async move {
        let (_sender, mut signals) = co.signal::<u8>();
        let mut ticker = co.ticker(1.0);
        _ = join((
            join((co.frames(3), co.real_seconds(1.0), co.fixed_update(), co.end_of_frame(), ticker.tick())),
            join((co.until(flag_is_set), co.me().changed::<Value>(), co.me().despawned(), signals.next())),
            co.timeout(1.0, other),
            co.tween(1.0, |_: &mut Value, _| {}),
            co.event::<Ping>(),
        ))
        .await;
    });
    let traces = game.coroutine_traces();
    assert_eq!(traces[0].stack[0].waits[0].what, "an outside future");
    let waits = &game.coroutines(entity).traces()[0].stack[0].waits.clone();
    let expected = [
        "frames",
        "real time",
        "the fixed pass",
        "the end of the frame",
        "a tick",
        "a condition",
        "a component to change",
        "an entity to despawn",
        "a signal of `u8`",
        &format!("coroutine `other` on {}", traces[0].entity),
        "a timeout",
        "a tween",
        "event `rules::common::Ping`",
    ];
    assert_eq!(waits.iter().map(|wait| &wait.what).collect::<Vec<_>>(), expected);
    for wait in waits {
        assert!(wait.location.as_ref().unwrap().starts_with(file!()), "{wait}");
    }
    assert_eq!(waits[0].remaining, Some(Remaining::Frames(3)));
    assert_eq!(waits[11].remaining, Some(Remaining::Time(Duration::from_secs(1))));
}

#[test]
fn a_cycle_is_marked_and_those_who_only_wait_on_it_are_not() {
    #[derive(Resource)]
    struct Handles(Vec<CoroutineHandle>);
    let mut game = Game::new();
    let awaits: [&[usize]; 7] = [&[1], &[2, 5], &[3, 4], &[1], &[3], &[6], &[]];
    let started = awaits.map(|others| {
        game.start_owned(move |co: Co| async move {
            co.next_frame().await;
            let handles = co.resource(|all: &mut Handles| all.0.clone())?;
            join_all(others.iter().map(|&other| &handles[other]).collect::<Vec<_>>()).await;
            pending::<Result>().await
        })
    });
    game.insert_resource(Handles(started.iter().map(|(_, handle)| handle.clone()).collect()));
    game.step(1);
    let marks: Vec<_> = game.coroutine_traces().iter().map(|trace| trace.in_cycle).collect();
    assert_eq!(marks, [false, true, true, true, true, false, false]);
    assert!(game.coroutines(started[4].0).traces().to_string().contains("IN A CYCLE"));
}

#[test]
fn traces_can_be_read_before_the_first_run_and_from_inside() {
    let mut game = Game::new();
    assert_eq!(game.coroutine_traces().to_string(), "no coroutines\n");
    let entity = game.spawn(Coroutines::default()).id();
    game.coroutines(entity).start(|co: Co| async move {
        co.next_frame().await;
        co.read(|own: &Coroutines| say(own.traces()[0].stack[0].waits.len()))
    });
    assert_eq!(game.coroutine_traces()[0].stack[0].waits[0].what, "its first run");
    game.step(2);
    assert_said(["2 0"]);
}

#[native_test]
#[should_panic = "coroutine `reload` has not ended after 119 frames\n\ncoroutine `reload` on"]
fn the_frame_limit_prints_the_trace() {
    let mut app = App::new();
    app.add_plugins((TimePlugin, CoroutinePlugin::default()));
    let handle = app.world_mut().start_coroutine(reload);
    _ = app.run_until_finished(&handle, 119);
}

#[test]
fn the_test_helpers_keep_a_manual_clock_that_is_already_set() {
    let mut game = Game::new();
    let handle = game.start(reload);
    game.0.step_frames(19);
    assert_eq!(game.0.run_until_finished(&handle, 1), Ok(()));
    assert_eq!(game.resource::<Time>().elapsed(), Duration::from_secs(2));
}

#[cfg(feature = "reflect")]
#[test]
fn an_inspector_can_switch_traces_on_and_read_them() {
    use bevy_reflect::GetPath;
    use bevy_yield::CoroutineInspector;

    let mut game = Game::new();
    game.start(reload);
    game.step(1);
    assert!(game.resource::<AppTypeRegistry>().read().get_with_short_type_path("WaitTrace").is_some());
    assert!(game.resource::<CoroutineInspector>().traces.is_empty());
    *game.resource_mut::<CoroutineInspector>().path_mut("enabled").unwrap() = true;
    game.step(1);
    let what = game.resource::<CoroutineInspector>().path::<String>("traces.0[0].stack[0].waits[0].what");
    assert_eq!(what.unwrap(), "time");
}

#[cfg(feature = "diagnostics")]
#[test]
fn counts_and_pass_time_reach_the_diagnostics() {
    use bevy_yield::CoroutineDiagnosticsPlugin as Paths;

    let mut game = Game::with(|app| _ = app.add_plugins(Paths::default()));
    game.start(reload);
    game.start(|co: Co| co.until(flag_is_set));
    game.step(2);
    let store = game.resource::<bevy_diagnostic::DiagnosticsStore>();
    let [count, resumes, time] =
        [Paths::COUNT, Paths::RESUMES, Paths::PASS_TIME].map(|path| store.get(&path).unwrap().value());
    assert_eq!((count, resumes, time.is_some()), (Some(2.0), Some(1.0), true));
}

#[test]
fn a_held_coroutines_trace_says_who_holds_it_where_and_for_how_long_it_has_waited() {
    let mut game = Game::new();
    let smith =
        game.spawn((Name::new("Smith"), Coroutines::new(async |co: Co| _ = co.message::<Note>().await))).id();
    let line = line!() + 2;
    let talk = async move |co: Co| {
        let _still = co.on(smith).hold();
        pending::<()>().await;
    };
    let hero = game.spawn((Name::new("Hero"), Coroutines::new(Coroutine::new(talk).name("talk")))).id();
    game.step(25);
    let trace = &game.coroutine_traces()[0];
    assert_eq!(trace.stack[0].waits[0].lasted, Some(Duration::from_millis(2500)));
    let text = trace.to_string();
    let holder = format!("held by `talk` on {hero} \"Hero\", at {}:{line}:", file!());
    for part in [&format!("{smith} \"Smith\": paused by guard"), &holder, "for 2.5 s so far"] {
        assert!(text.contains(part), "no `{part}` in: {text}");
    }
}

#[cfg(feature = "diagnostics")]
#[test]
fn the_last_endings_are_kept_with_their_reasons() {
    let mut game = Game::new();
    for _ in 0..100 {
        game.start(async |_: Co| {});
    }
    let (entity, _) = game.start_owned(after(9.0, "never"));
    game.despawn(entity);
    game.start(async |_: Co| -> Result { Err("no ammo".into()) });
    game.start(after(9.0, "never").name("song")).stop();
    game.step(1);
    let endings = game.coroutine_endings();
    let reasons: Vec<_> = endings[60..].iter().map(|ending| &*ending.reason).collect();
    assert_eq!(reasons, ["it returned", "its entity was despawned", "no ammo", "its handle stopped it"]);
    assert!(endings[63].to_string().starts_with("coroutine `song` on "));
    assert_one(errors(), &["no ammo"]);
}
