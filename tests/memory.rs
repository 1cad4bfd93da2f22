//! Rule 24, as far as it can be counted. The counts are this thread's, so the tests do not mix.

mod common;

use allocation_counter::measure;
use bevy_ecs::schedule::SingleThreadedExecutor;
use common::*;

fn game() -> Game {
    let mut game = Game::with(|app| {
        for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
            schedule.set_executor(SingleThreadedExecutor::new());
        }
    });
    game.set_frame_time(Duration::from_secs(1) / 60);
    game.step(10);
    game
}

#[test]
fn a_sleeping_coroutine_takes_at_most_350_bytes_with_a_handle_and_a_group() {
    const COUNT: i64 = 100_000;
    async fn sleep(co: Co) -> Result {
        co.seconds(3600.0).await;
        co.insert(Value(1.0))
    }
    let bytes = |spawn: fn(&mut World)| {
        let mut game = game();
        let all = measure(|| {
            (0..COUNT).for_each(|_| spawn(&mut game));
            game.step(3);
        });
        all.bytes_current / COUNT
    };
    let sleeper = bytes(|world| _ = world.spawn((Value(0.0), Coroutines::new(sleep))));
    let with_handle = bytes(|world| {
        let mut coroutines = Coroutines::default();
        let _handle = coroutines.start(Coroutine::new(sleep).group("enemies"));
        world.spawn((Value(0.0), coroutines)).flush();
    });
    let entity = bytes(|world| _ = world.spawn(Value(0.0)));
    let (sleeper, with_handle) = (sleeper - entity, with_handle - entity);
    assert!(sleeper <= 350 && with_handle <= 350, "{sleeper} and {with_handle} bytes");
}

#[test]
fn steady_frames_allocate_no_more_with_thousands_of_coroutines_than_with_none() {
    async fn frames(co: Co) {
        loop {
            co.next_frame().await;
        }
    }
    async fn timers(co: Co, seconds: f64) {
        loop {
            co.seconds(seconds).await;
        }
    }
    async fn tweens(co: Co) -> Result {
        loop {
            co.tween(0.5, |value: &mut Value, k| value.0 = k).await?;
        }
    }
    let kinds: [fn(usize) -> Coroutine; 6] = [
        |_| Coroutine::new(frames),
        |_| Coroutine::new(|co: Co| async move { _ = join((co.call(frames), co.call(frames))).await }),
        |index| Coroutine::new(move |co: Co| timers(co, [0.1, 0.25, 0.5, 1.0][index % 4])),
        |_| Coroutine::new(|co: Co| timers(co, 0.25)).clock(Clock::Fixed),
        |_| Coroutine::new(tweens),
        |_| Coroutine::new(|co: Co| co.each_frame::<&mut Value, ()>(|_, _| ControlFlow::Continue(()))),
    ];
    let allocations = |kind: fn(usize) -> Coroutine, count| {
        let mut game = game();
        (0..count).for_each(|index| _ = game.start_owned(kind(index)));
        game.step(300);
        measure(|| game.step(60)).count_total
    };
    let baseline = allocations(kinds[0], 0);
    assert_eq!(kinds.map(|kind| allocations(kind, 1500)), [baseline; 6]);
}

/// Runs `churn` in five equal parts, and checks that the last four leave memory where the first did.
fn assert_flat(mut churn: impl FnMut()) {
    churn();
    let growth = measure(|| (0..4).for_each(|_| churn())).bytes_current;
    assert!(growth < 64 * 1024, "memory grew by {growth} bytes");
}

fn starts_and_stops(count: u32) {
    let mut game = game();
    game.time().pause();
    let entity = game.spawn_empty().id();
    game.entity_mut(entity).start_coroutine(after(7200.0, "bystander"));
    assert_flat(|| {
        for _ in 0..count / 5 {
            game.entity_mut(entity).start_coroutine(|co: Co| co.seconds(3600.0)).stop();
        }
        game.step(1);
    });
}

#[test]
fn starts_and_stops_of_a_long_sleep_leave_memory_flat() {
    starts_and_stops(50_000);
}

#[test]
#[ignore = "slow: CI runs it in a release build"]
fn a_million_starts_and_stops_leave_memory_flat() {
    starts_and_stops(1_000_000);
}

#[test]
fn the_losers_of_races_do_not_pile_up() {
    let mut game = game();
    game.time().pause();
    let other = game.start(|_: Co| pending::<()>());
    game.start_owned(|co: Co| async move {
        loop {
            let losers = async {
                let listeners = (co.message::<Note>(), co.event::<Ping>(), co.me().despawned(), &other);
                let timed = (co.seconds(3600.0), co.frames(u32::MAX), co.tween(9.0, |_: &mut Value, _| {}));
                join((join(listeners), join(timed), co.call(|co: Co| co.real_seconds(1e6)))).await
            };
            race((losers, co.next_frame())).await;
        }
    });
    assert_flat(|| game.step(3000));
    assert_said([]);
}

#[test]
fn a_wait_outlives_the_sweeping_of_stale_ones() {
    let mut game = Game::new();
    game.start(after(0.5, "end"));
    let handle = game.start(after(0.3, "toggled"));
    for _ in 0..5000 {
        handle.pause();
        game.start(|co: Co| co.seconds(0.1)).stop();
        handle.resume();
    }
    game.step(6);
    assert_said(["3 toggled", "5 end"]);
}

#[test]
#[ignore = "slow: CI runs it in a release build"]
fn ten_hours_of_churn_leave_memory_flat() {
    async fn life(co: Co, seed: u32) -> Result {
        let _child = co.start(|co: Co| co.seconds(86_400.0)).stop_on_drop();
        let _effect = co.despawn_on_drop(co.spawn(Value(0.0)));
        co.tween(f64::from(seed % 7) * 0.1, |value: &mut Value, k| value.0 = k).await?;
        _ = co.timeout(2.0, co.call(|co: Co| co.message::<Note>())).await;
        co.me().despawn()
    }
    let mut game = game();
    game.set_frame_time(Duration::from_millis(100));
    let mut seed = 0;
    assert_flat(|| {
        for _ in 0..2 * 36_000 {
            seed += 1;
            let name = format!("wave {seed}");
            game.start_owned(Coroutine::new(move |co: Co| life(co, seed)).group(name.clone()));
            game.start(Coroutine::new(|co: Co| co.seconds(0.5)).name(name).replace());
            if seed % 50 == 0 {
                game.write_message(Note(0));
            }
            game.step(1);
        }
    });
    assert_said([]);
}

#[test]
fn pausing_and_resuming_a_sleeper_leaves_memory_flat() {
    let mut game = game();
    game.start(Coroutine::new(|co: Co| co.seconds(3600.0)).group("g"));
    assert_flat(|| {
        for _ in 0..5000 {
            game.coroutine_group("g").pause();
            game.coroutine_group("g").resume();
        }
    });
}

#[test]
fn stopped_coroutines_on_the_fixed_clock_do_not_pile_up_while_no_step_runs() {
    let mut game = game();
    game.time().pause();
    let entity = game.spawn(Coroutines::default()).id();
    assert_flat(|| {
        for _ in 0..2000 {
            game.coroutines(entity).start(Coroutine::new(|co: Co| co.next_frame()).clock(Clock::Fixed));
            game.entity_mut(entity).start_coroutine(|co: Co| co.fixed_update());
            game.coroutines(entity).stop_all();
            game.step(1);
        }
    });
}

#[test]
fn nine_tenths_of_a_peak_are_returned() {
    let bodies: [fn() -> Coroutine; 4] = [
        || Coroutine::new(|co: Co| co.frames(2)),
        || Coroutine::new(|co: Co| co.seconds(3600.0)).group("g"),
        || Coroutine::new(async |co: Co| _ = co.message::<Note>().await),
        || Coroutine::new(|co: Co| co.tween(0.05, |value: &mut Value, k| value.0 = k)),
    ];
    for (index, body) in bodies.into_iter().enumerate() {
        let mut game = game();
        let entities: Vec<_> =
            game.spawn_batch((0..50_000).map(|_| (Value(0.0), Coroutines::default()))).collect();
        game.step(1);
        let mut peak = 0;
        let all = measure(|| {
            let start = || entities.iter().for_each(|&it| _ = game.entity_mut(it).start_coroutine(body()));
            peak = measure(start).bytes_current;
            game.step(10);
            entities.iter().for_each(|&entity| game.coroutines(entity).stop_all());
            game.write_message(Note(0));
            game.step(600);
        });
        assert!(all.bytes_current < peak / 10, "body {index} keeps {} of {peak} bytes", all.bytes_current);
    }
}

#[test]
fn waits_on_one_condition_share_its_queries() {
    let bytes = |body: fn() -> Coroutine| {
        let mut game = game();
        game.spawn(Value(0.0));
        measure(|| (0..1000).for_each(|_| _ = game.start(body()))).bytes_current / 1000
    };
    let sleeper = bytes(|| Coroutine::new(|co: Co| co.seconds(9.0)));
    let waiter = bytes(|| Coroutine::new(|co: Co| co.until(|all: Query<&Value>| all.is_empty())));
    assert!(waiter < sleeper + 200, "{waiter} bytes to a sleeper's {sleeper}");
}

/// The bytes that are still held long after a crowd has ended, beside one of its kind that goes on.
fn kept_after_a_crowd(mut game: Game, options: fn(Coroutine) -> Coroutine) -> i64 {
    let nap = |seconds: f64| options(Coroutine::new(move |co: Co| co.seconds(seconds)));
    game.start(nap(1e6).replace());
    let crowd = || {
        (0..5_000).for_each(|_| _ = game.start(nap(0.1)));
        game.step(300);
    };
    measure(crowd).bytes_current
}

#[test]
fn a_crowd_is_not_kept_by_its_namesakes() {
    let (shared, apart) = (kept_after_a_crowd(game(), |it| it), kept_without_namesakes());
    assert!(shared < apart + 50_000, "{shared} bytes against {apart}");
}

fn kept_without_namesakes() -> i64 {
    let mut game = game();
    let crowd = || {
        (0..5_000).for_each(|_| _ = game.start(|co: Co| co.seconds(0.1)));
        game.step(300);
    };
    measure(crowd).bytes_current
}

#[cfg(feature = "state")]
#[test]
fn a_crowd_is_not_kept_by_its_state() {
    use bevy_state::prelude::*;

    #[derive(States, Clone, Debug, PartialEq, Eq, Hash)]
    struct Playing;

    let mut game = game();
    game.insert_resource(State::new(Playing));
    let kept = kept_after_a_crowd(game, |it| it.stop_on_exit(Playing).run_in_state(Playing));
    let apart = kept_without_namesakes();
    assert!(kept < apart + 50_000, "{kept} bytes against {apart}");
}

#[test]
fn groups_that_have_emptied_do_not_pile_up() {
    let (mut game, mut names) = (game(), 0..);
    let entity = game.spawn_empty().id();
    assert_flat(|| {
        for name in names.by_ref().take(200) {
            let member = Coroutine::new(|co: Co| co.next_frame()).group(format!("squad {name}"));
            game.entity_mut(entity).start_coroutine(member);
            game.step(1);
        }
    });
}

#[test]
fn dropping_the_world_frees_its_coroutines() {
    assert_flat(|| {
        let mut game = game();
        (0..1_000).for_each(|_| _ = game.start(|co: Co| co.seconds(3600.0)));
    });
}

#[test]
fn a_stopped_wave_of_listeners_gives_its_memory_back() {
    let mut game = game();
    let listen = async |co: Co| _ = race((co.message::<Note>(), co.event::<Ping>())).await;
    game.start(listen);
    let kept = measure(|| {
        for _ in 0..20_000 {
            game.spawn(Value(0.0)).start_coroutine(Coroutine::new(listen).group("wave"));
        }
        game.coroutine_group("wave").stop();
        game.step(600);
    });
    let entities = measure(|| {
        let mut world = World::new();
        for _ in 0..20_000 {
            world.spawn(Value(0.0)).insert(Coroutines::default());
        }
        core::mem::forget(world);
    });
    let left = kept.bytes_current - entities.bytes_current;
    assert!(left < 200_000, "{left} bytes");
}

#[test]
fn a_refused_start_that_was_skipped_is_freed() {
    let mut game = game();
    let door = game.spawn_empty().id();
    let mut knock = || {
        for _ in 0..500 {
            let open = Coroutine::new(|co: Co| co.frames(9999)).unless_running();
            game.commands().entity(door).start_coroutine(open).skip();
            game.step(1);
        }
    };
    knock();
    assert!(measure(knock).bytes_current < 5_000);
}

#[cfg(feature = "save")]
mod saved {
    use super::{game, measure};
    use crate::common::{test, *};

    #[saved]
    async fn sleep(co: SavedCo, seconds: f64) -> Result {
        co.seconds(seconds).await;
        co.insert(Value(1.0))
    }

    #[test]
    fn a_sleeper_takes_at_most_1500_bytes() {
        const COUNT: i64 = 16_000;
        let bytes = |spawn: fn(&mut World)| {
            let mut game = game();
            game.0.register_saved::<sleep>();
            let all = measure(|| {
                (0..COUNT).for_each(|_| spawn(&mut game));
                game.step(3);
            });
            all.bytes_current / COUNT
        };
        let sleeper = bytes(|world| _ = world.spawn((Value(0.0), SavedCoroutines::new(sleep(3600.0)))));
        let sleeper = sleeper - bytes(|world| _ = world.spawn(Value(0.0)));
        assert!(sleeper <= 1500, "{sleeper} bytes");
    }

    #[test]
    fn a_checksum_allocates_nothing() {
        #[saved]
        async fn fight(co: SavedCo, combo: Vec<Option<u32>>, name: String) -> Result {
            co.on_end(move |_| drop(name));
            let _still = co.me().hold();
            let _bow = co.on_drop(|_| {});
            let mut exits = co.events::<Heard>();
            let rest = co.branch(sleep(9.0));
            _ = race((sleep(1.0), co.tween(1.0, |it: &mut Value, k| it.0 = k), exits.next(), &rest)).await;
            drop(combo);
            Ok(())
        }
        #[derive(Event, Clone, bevy_reflect::Reflect)]
        struct Heard;

        let mut game = game();
        game.0.register_saved::<fight>();
        let entity = game.spawn((Value(0.0), SavedCoroutines::new(fight(vec![Some(1)], "Ada".into())))).id();
        game.step(2);
        let live = game.get::<SavedCoroutines>(entity).unwrap();
        for component in [live, &live.clone()] {
            component.checksum();
            assert_eq!(measure(|| _ = component.checksum()).count_total, 0);
        }
    }

    #[test]
    fn starts_that_replace_each_other_do_not_pile_up() {
        let mut game = game();
        game.0.register_saved::<sleep>();
        let boss = game.spawn((Value(0.0), SavedCoroutines::default())).id();
        let mut play = || {
            for _ in 0..500 {
                for _ in 0..3 {
                    let mut all = game.get_mut::<SavedCoroutines>(boss).unwrap();
                    all.start(SavedCoroutine::new(sleep(0.5)).replace());
                }
                game.step(1);
            }
        };
        play();
        let kept = measure(play).bytes_current;
        assert!(kept < 10_000, "{kept} bytes");
    }
}
