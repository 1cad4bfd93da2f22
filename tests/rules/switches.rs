//! Bevy's own ways to turn things off, and to build an app.

use crate::common::{test, *};
use bevy_app::{MainScheduleOrder, MainSchedulePlugin, SubApp};
use bevy_ecs::{entity_disabling::Disabled, schedule::ScheduleLabel};
use bevy_yield::{RunFixedCoroutines, RunLastCoroutines};

#[derive(Component)]
struct Stored;

#[test]
fn a_disabling_component_of_the_games_own_pauses_waits_and_steps() {
    let mut game = Game::with(|app| app.register_disabling_component::<Stored>());
    let (entity, handle) = game.start_owned(after(0.3, "wait"));
    game.entity_mut(entity).start_coroutine(|co: Co| co.tween(0.4, |value: &mut Value, k| value.0 = k));
    game.step(1);
    game.entity_mut(entity).insert((Stored, Disabled));
    game.step(2);
    game.entity_mut(entity).remove::<Disabled>();
    game.step(2);
    assert_eq!((handle.status(), game.value(entity)), (CoroutineStatus::Paused, 0.25));
    game.entity_mut(entity).remove::<Stored>();
    game.step(3);
    assert_eq!(game.value(entity), 1.0);
    assert_said(["7 wait"]);
}

#[test]
fn one_that_is_registered_late_pauses_the_entities_that_have_it() {
    let mut game = Game::new();
    let handle = game.spawn(Stored).start_coroutine(after(0.1, "end"));
    game.register_disabling_component::<Stored>();
    game.step(3);
    assert_eq!(handle.status(), CoroutineStatus::Paused);
}

#[test]
fn an_exit_from_any_schedule_cleans_up_in_its_frame() {
    #[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
    struct AddedLater;
    for schedule in [First.intern(), Last.intern(), RunLastCoroutines.intern(), AddedLater.intern()] {
        let mut game = Game::new();
        game.resource_mut::<MainScheduleOrder>().labels.push(AddedLater.intern());
        game.0.finish();
        let exit = |mut exits: MessageWriter<AppExit>| _ = exits.write(AppExit::Success);
        game.0.add_systems(schedule, exit.after(CoroutineSystems::Last));
        game.start(sleeper("clean-up"));
        game.step(1);
        assert_said(["1 clean-up"]);
    }
}

#[test]
fn waits_outlive_a_sweep_of_all_observers() {
    let mut game = Game::new();
    let (entity, paused) = game.start_owned(after(0.1, "not paused"));
    game.start(async |co: Co| say(co.event::<Ping>().await.0));
    game.start(async move |co: Co| say(co.on(entity).event::<Add<Stored>>().await.is_ok()));
    let observers: Vec<_> = game.query_filtered::<Entity, With<Observer>>().iter(&game).collect();
    observers.into_iter().for_each(|observer| _ = game.despawn(observer));
    game.trigger(Ping(3));
    game.entity_mut(entity).insert((Stored, Disabled));
    game.step(1);
    assert_eq!(paused.status(), CoroutineStatus::Paused);
    assert_said(["1 3", "1 true"]);
}

#[native_test]
#[should_panic = "`CoroutinePlugin` needs Bevy's main schedule"]
fn a_sub_app_with_no_main_schedule_is_told_so() {
    SubApp::new().add_plugins(CoroutinePlugin::default());
}

#[test]
fn a_sub_app_with_one_runs_its_own_coroutines() {
    let mut sub_app = SubApp::new();
    sub_app.update_schedule = Some(Main.intern());
    sub_app.add_plugins((MainSchedulePlugin, CoroutinePlugin::default()));
    let handle = sub_app.world_mut().start_coroutine(|co: Co| co.frames(2));
    let statuses = [(); 2].map(|()| (sub_app.update(), handle.status()).1);
    assert_eq!(statuses, [CoroutineStatus::Running, CoroutineStatus::Finished]);
}

#[test]
fn our_systems_have_no_ambiguous_order() {
    let mut app = App::new();
    app.add_plugins(CoroutinePlugin::default());
    #[cfg(feature = "diagnostics")]
    app.add_plugins(bevy_yield::CoroutineDiagnosticsPlugin::default());
    let mut schedules = app.world_mut().remove_resource::<Schedules>().unwrap();
    assert!(schedules.contains(RunFixedCoroutines));
    for (label, schedule) in schedules.iter_mut() {
        schedule.initialize(app.world_mut()).unwrap();
        assert_eq!(schedule.graph().conflicting_systems().len(), 0, "in {label:?}");
    }
}

#[test]
fn the_next_due_time_follows_waits_speeds_and_pauses() {
    let mut game = Game::new();
    game.time().set_max_delta(Duration::from_secs(3600));
    let due = |game: &Game| game.next_coroutine_due().map(|time| (time.as_secs_f64() * 1e3).round());
    game.start(async |co: Co| _ = co.message::<Note>().await);
    assert_eq!(due(&game), None);
    let handle = game.start(after(1.0, "end"));
    game.step(2);
    assert_eq!(due(&game), Some(800.0));
    game.time().set_relative_speed(2.0);
    assert_eq!(due(&game), Some(400.0));
    game.time().pause();
    assert_eq!(due(&game), None);
    game.start(|co: Co| co.real_seconds(0.3));
    assert_eq!(due(&game), Some(300.0));
    handle.stop();
    assert_eq!(due(&game), Some(0.0));
}

#[native_test]
fn background_work_needs_frames_until_it_is_over() {
    let mut game = Game::new();
    let (sender, receiver) = std::sync::mpsc::channel::<()>();
    let handle = game.start(async |co: Co| _ = co.background(move || receiver.recv()).await);
    assert_eq!(game.next_coroutine_due(), Some(Duration::ZERO));
    drop(sender);
    while game.next_coroutine_due().is_some() {
        game.step(1);
    }
    assert_eq!(handle.status(), CoroutineStatus::Finished);
}

#[cfg(feature = "redraw")]
#[test]
fn frames_are_asked_for_until_nothing_is_due() {
    use bevy_window::RequestRedraw;
    let mut game = Game::with(|app| _ = app.add_message::<RequestRedraw>());
    game.start_owned(async |co: Co| {
        co.seconds(0.2).await;
        co.tween(0.2, |_: &mut Value, _| {}).await?;
        Ok(co.message::<Note>().await)
    });
    let asked = [(); 5].map(|()| {
        game.step(1);
        game.resource_mut::<Messages<RequestRedraw>>().drain().count()
    });
    assert_eq!(asked, [1, 1, 1, 0, 0]);
}

#[test]
fn a_step_that_is_freed_after_its_turn_asks_for_a_frame() {
    let mut game = Game::new();
    let (entity, tween) = game.start_owned(|co: Co| co.tween(5.0, |value: &mut Value, k| value.0 = k));
    game.entity_mut(entity).start_coroutine(async |co: Co| {
        let _stun = co.me().hold();
        co.seconds(0.3).await;
    });
    game.step(3);
    assert_eq!(game.next_coroutine_due(), Some(Duration::ZERO));

    tween.pause();
    game.step(2);
    assert_eq!(game.next_coroutine_due(), None);
    game.once(PostUpdate, move || tween.resume());
    game.step(1);
    assert_eq!(game.next_coroutine_due(), Some(Duration::ZERO));
}

#[test]
fn the_fixed_clock_is_due_at_its_step_and_never_while_time_is_paused() {
    let due = |game: &Game| game.next_coroutine_due().map(|time| (time.as_secs_f64() * 1e3).round());
    let cases = [
        (Coroutine::new(|co: Co| co.seconds(1.0)), 600.0),
        (Coroutine::new(async |co: Co| _ = co.message::<Note>().await), 0.0),
    ];
    for (coroutine, millis) in cases {
        let mut game = Game::new();
        game.time().set_max_delta(Duration::from_secs(3600));
        game.insert_resource(bevy_time::Time::<bevy_time::Fixed>::from_seconds(0.25));
        game.start(coroutine.clock(Clock::Fixed));
        game.step(3);
        game.write_message(Note(0));
        game.step(1);
        assert_eq!(due(&game), Some(millis));
        game.time().pause();
        assert_eq!(due(&game), None);
    }
}

#[test]
fn the_time_until_a_frame_is_needed_follows_the_fixed_clock() {
    let due = |game: &Game| game.next_coroutine_due().map(|time| (time.as_secs_f64() * 1e3).round());
    let with_pause = |game: &mut Game| {
        let running = due(game);
        game.time().pause();
        (running, due(game))
    };
    let fixed = |coroutine: Coroutine| {
        let mut game = Game::new();
        game.time().set_max_delta(Duration::from_secs(3600));
        game.insert_resource(Time::<Fixed>::from_seconds(0.08));
        game.start(coroutine.clock(Clock::Fixed));
        game.step(1);
        game
    };
    assert_eq!(with_pause(&mut fixed(after(1.0, ""))), (Some(900.0), None));
    assert_eq!(with_pause(&mut fixed(Coroutine::new(|co: Co| co.frames(9)))), (Some(0.0), None));
    let (running, paused) = with_pause(&mut fixed(Coroutine::new(|co: Co| co.real_seconds(1.0))));
    assert_eq!((running, paused), (Some(900.0), None));

    let mut game = fixed(Coroutine::new(async |co: Co| _ = co.event::<Ping>().await));
    assert_eq!(due(&game), None);
    game.trigger(Ping(0));
    game.set_frame_time(Duration::ZERO);
    game.step(1);
    assert_eq!(with_pause(&mut game), (Some(0.0), None));
}

#[test]
fn a_coroutine_that_woke_itself_needs_a_frame_at_once() {
    let mut game = Game::new();
    game.start(|_: Co| {
        core::future::poll_fn(|cx| {
            cx.waker().wake_by_ref();
            core::task::Poll::<()>::Pending
        })
    });
    assert_eq!(game.next_coroutine_due(), Some(Duration::ZERO));
}
