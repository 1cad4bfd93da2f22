//! Rules 19 and 23.

use crate::common::{test, *};
use std::panic::{AssertUnwindSafe, catch_unwind};

async fn aim(co: Co, panics: bool) -> Result {
    co.next_frame().await;
    if panics { blow_up() } else { Err("no target".into()) }
}

async fn attack(co: Co, panics: bool) -> Result {
    co.call(move |co: Co| aim(co, panics)).await
}

async fn guard(co: Co, panics: bool) -> Result {
    try_join((co.call(move |co: Co| attack(co, panics)), async {
        say_after(co, 0.1, "arm").await;
        Result::<()>::Ok(())
    }))
    .await
    .map(|_| ())
}

#[native_test]
fn a_failure_ends_one_coroutine_and_is_reported_once_with_its_name_entity_and_stack() {
    for (panics, tail) in [
        (false, "(yield stack: guard, just back from attack > aim): no target"),
        (true, "(yield stack: guard > attack > aim): panicked: boom"),
    ] {
        let mut game = Game::new();
        let (entity, handle) =
            game.start_owned(Coroutine::new(move |co: Co| guard(co, panics)).name("sentry"));
        game.entity_mut(entity).start_coroutine(after(0.2, "sibling"));
        game.step(3);
        assert_eq!(handle.status(), CoroutineStatus::Failed);
        assert_eq!(errors(), [format!("coroutine `sentry` on entity {entity} failed {tail}")]);
        assert_said(["2 sibling"]);
    }
}

#[native_test]
fn a_fault_before_the_first_await_is_reported_once_in_that_frame() {
    let mut game = Game::new();
    game.once(Update, |mut commands: Commands| {
        commands.start_coroutine(|_: Co| async { Result::<()>::Err("early".into()) });
        commands.start_coroutine(|_: Co| -> core::future::Ready<()> { blow_up() });
    });
    game.step(1);
    assert_eq!(errors().len(), 2);
    game.step(2);
    assert_said([]);
}

#[test]
fn panic_severity_is_lowered_and_the_error_keeps_its_type() {
    let mut game = Game::new();
    for severity in [Severity::Panic, Severity::Warning] {
        game.start(move |_: Co| async move { Result::<()>::Err(BevyError::new(severity, core::fmt::Error)) });
    }
    let errors = raw_errors();
    assert!(errors.iter().map(BevyError::severity).eq([Severity::Error, Severity::Warning]));
    assert!(errors.iter().all(BevyError::is::<core::fmt::Error>));
}

#[native_test]
fn by_default_the_game_goes_on() {
    let mut runner = CoroutineRunner::new();
    let handles = [true, false].map(|panics| runner.start(move |co: Co| aim(co, panics)));
    runner.tick(Duration::ZERO);
    assert_eq!(handles.map(|handle| handle.status()), [CoroutineStatus::Failed; 2]);
}

#[native_test]
fn a_handler_that_panics_leaves_the_scheduler_in_order() {
    let mut game = Game::new();
    game.insert_resource(bevy_ecs::error::FallbackErrorHandler(|_, _| blow_up()));
    let other = game.start(after(0.1, "other"));
    let start = || game.start(|_: Co| async { Result::<()>::Err("no".into()) });
    assert!(catch_unwind(AssertUnwindSafe(start)).is_err());
    game.step(1);
    assert_eq!(other.status(), CoroutineStatus::Finished);
}

#[native_test]
fn a_co_outside_any_coroutine_says_so() {
    let co = Game::new().start(|co: Co| async move { Ok(co) }).take().unwrap();
    assert_eq!(cause(co.get::<Value>()), CoroutineError::OutsideCoroutine);
    let uses: [fn(Co); 4] = [
        |co| co.world(|_| {}),
        |co| _ = co.spawn(()),
        |co| _ = co.delta_secs(),
        |co| _ = futures_util::FutureExt::now_or_never(co.next_frame()),
    ];
    for misuse in uses {
        let panic = catch_unwind(|| misuse(co)).unwrap_err();
        assert!(panic.downcast_ref::<String>().unwrap().contains("outside any coroutine: use it in a body"));
    }
}

#[native_test]
fn world_access_inside_a_world_closure_says_so() {
    let uses: [fn(Co) -> Result; 5] = [
        |co| co.with(|_: &mut Value| {}),
        |co| co.world(|_| Ok(())),
        |co| (co.spawn(()), Ok(())).1,
        |co| (co.start(after(1.0, "")), Ok(())).1,
        |co| (co.messages::<Note>(), Ok(())).1,
    ];
    for misuse in uses {
        let (_, handle) = Game::new().start_owned(move |co: Co| async move { co.world(|_| misuse(co)) });
        assert_eq!(handle.status(), CoroutineStatus::Failed);
        assert_one(errors(), &["inside a closure that already has it: use the closure's argument"]);
    }
}

#[test]
fn a_missing_plugin_says_so() {
    let mut app = bare_app();
    app.update();
    let world = app.world_mut();
    world.insert_resource(bevy_ecs::error::FallbackErrorHandler(|error, _| say(error)));
    let unowned = world.start_coroutine(after(1.0, ""));
    assert_one(said(), &["add `CoroutinePlugin`"]);
    let owned = world.spawn_empty().start_coroutine(after(1.0, ""));
    assert_one(said(), &["add `CoroutinePlugin`"]);
    world.coroutine_group("g").pause();
    assert_one(said(), &["add `CoroutinePlugin`"]);
    assert_eq!([unowned.status(), owned.status()], [CoroutineStatus::Failed; 2]);
}

#[test]
fn without_time_frames_work_and_seconds_say_what_is_missing() {
    let mut app = bare_app();
    app.add_plugins(CoroutinePlugin::default());
    let frames = app.world_mut().start_coroutine(|co: Co| co.frames(2));
    app.world_mut().start_coroutine(|co: Co| co.seconds(1.0));
    assert_one(errors(), &["add `TimePlugin`"]);
    app.world_mut().start_coroutine(|co: Co| co.fixed_update());
    assert_one(errors(), &["add `TimePlugin`"]);
    app.world_mut().start_coroutine(Coroutine::new(|co: Co| co.next_frame()).clock(Clock::Fixed));
    assert_one(errors(), &["add `TimePlugin`"]);
    assert_eq!(app.run_until_finished(&frames, 2), Ok(()));
}

#[test]
fn two_apps_do_not_interfere_even_one_inside_the_other() {
    let mut game = Game::new();
    let mut other = Game::new();
    other.start(after(0.1, "other"));
    game.start(|co: Co| async move {
        for _ in 0..2 {
            co.next_frame().await;
            let mut inner = CoroutineRunner::new();
            let count =
                |co: Co| async move { Ok((co.next_frame().await, co.seconds(9.0).await, co.elapsed()).2) };
            let handle = inner.start(count);
            (0..2).for_each(|_| inner.tick(Duration::from_secs(9)));
            say(format!("{:?} {:?}", handle.take().unwrap(), co.elapsed()));
        }
    });
    game.step(2);
    other.step(1);
    assert_said(["1 18s 100ms", "2 18s 200ms", "3 other"]);
}

#[test]
fn a_body_that_has_failed_and_returns_anyway_gives_no_value() {
    let handle = Game::new().start(|co: Co| async move { Ok(co.world(|_| co.spawn(()))) });
    assert_eq!((handle.status(), handle.take(), errors().len()), (CoroutineStatus::Failed, None, 1));
}

#[native_test]
fn a_message_whose_clone_panics_strands_no_listener() {
    #[derive(Message)]
    struct Fragile(bool);
    impl Clone for Fragile {
        fn clone(&self) -> Self {
            if self.0 { blow_up() } else { Self(false) }
        }
    }
    let mut game = Game::new();
    game.start(|co: Co| async move { say(co.message::<Fragile>().await.0) });
    for panics in [true, false] {
        game.write_message(Fragile(panics));
        game.step(1);
    }
    assert_one(errors(), &["boom"]);
    assert_said(["2 false"]);
}

#[test]
fn a_pass_that_a_coroutine_runs_by_hand_does_nothing() {
    let mut game = Game::new();
    game.time().pause();
    game.start(|co: Co| async move { say(("fixed", co.fixed_update().await).0) });
    game.start(|co: Co| async move {
        for _ in 0..2 {
            co.world(|world| world.run_schedule(bevy_yield::RunFixedCoroutines));
            co.next_frame().await;
        }
        say("end");
    });
    game.step(2);
    assert_said(["2 end"]);
}

#[native_test]
fn the_report_of_a_deep_stack_leaves_out_its_middle() {
    #[expect(clippy::manual_async_fn, reason = "a recursive `async fn` cannot infer its own `Send`")]
    fn dive(co: Co, depth: u32) -> impl Future<Output = ()> + Send {
        async move { if depth == 0 { blow_up() } else { co.call(move |co: Co| dive(co, depth - 1)).await } }
    }
    Game::new().start(|co: Co| dive(co, 20));
    let ends = ["dive"; 8].join(" > ");
    assert_one(errors(), &[&format!("(yield stack: {ends} > 5 more > {ends})")]);
}

#[test]
fn the_handle_of_another_apps_coroutine_is_not_finished_here() {
    let (mut game, mut other) = (Game::new(), Game::new());
    let handle = other.start(after(1.0, "finished"));
    game.finish_coroutine(&handle);
    assert_said([]);
    other.step(1);
    assert_said(["1 finished"]);
}
