//! Steps behave the same when there are enough of them to be run by a scan of their query.

use crate::common::{test, *};
use bevy_ecs::entity_disabling::Disabled;

const CROWD: usize = 1500;

fn count_frames(co: Co, target: Entity) -> impl Future<Output = Result> + Send {
    co.on(target).each_frame::<&mut Value, ()>(|mut value, dt| {
        value.0 += (dt * 20.0).round() / 2.0;
        ControlFlow::Continue(())
    })
}

fn components(game: &Game, entity: Entity) -> usize {
    game.entity(entity).archetype().component_count()
}

/// Targets at 100.0, each with the owner and handle of the coroutine that steps it.
fn crowd() -> (Game, Vec<(Entity, Entity, CoroutineHandle)>) {
    let mut game = Game::new();
    let mut member = |_| {
        let target = game.spawn(Value(0.0)).id();
        let (owner, handle) = game.start_owned(move |co: Co| count_frames(co, target));
        (target, owner, handle)
    };
    let crowd: Vec<_> = (0..CROWD).map(&mut member).collect();
    game.step(100);
    for &(target, ..) in &crowd {
        assert_eq!((game.value(target), components(&game, target)), (100.0, 1));
    }
    (game, crowd)
}

#[test]
fn a_few_steps_change_no_archetype() {
    let mut game = Game::new();
    let target = game.spawn(Value(0.0)).id();
    game.start(move |co: Co| count_frames(co, target));
    game.step(100);
    assert_eq!(components(&game, target), 1);
}

#[test]
fn controls_reach_steps_in_a_crowd() {
    let (mut game, crowd) = crowd();
    crowd[0].2.stop();
    crowd[1].2.pause();
    game.coroutines(crowd[2].1).set_speed(0.5);
    game.despawn(crowd[3].1);
    game.entity_mut(crowd[4].0).insert(Disabled);
    let target = crowd[5].0;
    game.start(move |co: Co| count_frames(co, target));
    game.step(4);
    crowd[1].2.resume();
    game.step(2);
    let values: Vec<_> = crowd[..7].iter().map(|member| game.value(member.0)).collect();
    assert_eq!(values, [100.0, 102.0, 103.0, 100.0, 106.0, 112.0, 106.0]);
    assert_said([]);
}

#[test]
fn a_step_in_a_crowd_fails_when_its_target_goes_or_stops_matching() {
    let (mut game, crowd) = crowd();
    game.despawn(crowd[0].0);
    game.entity_mut(crowd[1].0).remove::<Value>();
    game.entity_mut(crowd[2].0).clear();
    game.step(1);
    let failed = crowd.iter().filter(|member| member.2.status() == CoroutineStatus::Failed);
    assert!(failed.map(|member| member.0).eq(crowd[..3].iter().map(|member| member.0)));
    assert_eq!(errors().len(), 3);
}

#[test]
fn a_crowd_leaves_nothing_on_its_targets_or_their_clones() {
    let (mut game, crowd) = crowd();
    let clone = game.entity_mut(crowd[0].0).clone_and_spawn();
    assert_eq!(components(&game, clone), 1);
    crowd[1..].iter().for_each(|member| member.2.stop());
    game.step(270);
    assert!(crowd[1..].iter().all(|member| components(&game, member.0) == 1));
    assert_eq!(game.value(crowd[0].0), 370.0);
}

#[test]
fn back_to_back_tweens_keep_exact_time_and_skip_in_a_crowd() {
    let mut game = Game::new();
    let body = |co: Co| async move {
        for _ in 0..50 {
            co.tween(0.3, |value: &mut Value, k| value.0 += f32::from(k == 1.0)).await?;
        }
        Ok(())
    };
    let crowd: Vec<_> = (0..CROWD).map(|_| game.start_owned(body)).collect();
    game.step(121);
    crowd[0].1.skip();
    game.step(1);
    assert_eq!(game.value(crowd[0].0), 50.0);
    assert!(crowd[1..].iter().all(|member| game.value(member.0) == 40.0));
    game.step(28);
    assert!(crowd.iter().all(|member| member.1.status() == CoroutineStatus::Finished));
}

#[test]
fn a_step_with_access_to_the_whole_entity_runs_in_a_crowd() {
    let mut game = Game::new();
    let body = |co: Co| {
        co.each_frame_for::<EntityMut>(9.0, |mut entity, _| entity.get_mut::<Value>().unwrap().0 += 1.0)
    };
    let crowd: Vec<_> = (0..CROWD).map(|_| game.start_owned(body).0).collect();
    game.step(5);
    assert!(crowd.iter().all(|&entity| game.value(entity) == 5.0));
    assert_said([]);
}

/// Runs a scene beside two others on the same closure types, and beside a crowd.
fn alone_and_in_a_crowd<const N: usize>(
    body: fn(bool) -> Coroutine,
    act: fn(&mut Game, Entity),
    expected: [&str; N],
) {
    for others in [2, CROWD] {
        let mut game = Game::new();
        let (entity, _) = game.start_owned(body(true));
        (0..others).for_each(|_| _ = game.start_owned(body(false)));
        game.step(5);
        act(&mut game, entity);
        game.step(5);
        errors().iter().for_each(|error| say(error.rsplit(": ").next().unwrap()));
        assert_said(expected);
    }
}

#[test]
fn steps_on_one_entity_run_in_the_order_in_which_they_began() {
    fn append(co: Co, digit: u8, frames: u8) -> impl Future<Output = Result> + Send {
        co.tween(0.1 * f64::from(frames), move |it: &mut Value, _| {
            it.0 = (it.0 * 10.0 + f32::from(digit)) % 1e6
        })
    }
    let body = |is_watched: bool| {
        Coroutine::new(async move |co: Co| {
            for (digit, frames) in [(1, 1), (2, 9), (3, 2), (4, 9), (5, 9), (6, 9), (7, 9)] {
                co.start(move |co: Co| append(co, digit, frames));
            }
            co.frames(3).await;
            co.start(|co: Co| append(co, 8, 9));
            co.frames(3).await;
            co.read(|value: &Value| _ = is_watched.then(|| say(value.0)))
        })
    };
    alone_and_in_a_crowd(body, |_, _| {}, ["6 245678"]);
}

#[test]
fn a_step_outlives_retain() {
    let body = |is_watched: bool| {
        Coroutine::new(async move |co: Co| {
            co.tween(0.8, |value: &mut Value, k| value.0 = k).await?;
            co.read(|value: &Value| _ = is_watched.then(|| say(value.0)))
        })
    };
    let retain =
        |game: &mut Game, entity: Entity| _ = game.entity_mut(entity).retain::<(Value, Coroutines)>();
    alone_and_in_a_crowd(body, retain, ["8 1"]);
}

#[native_test]
fn what_a_steps_closure_holds_is_dropped_in_its_turn_and_may_panic() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            blow_up();
        }
    }
    let body = |is_watched: bool| {
        Coroutine::new(move |co: Co| {
            let held = is_watched.then(|| (co.on_drop(|_| say("older")), Bomb));
            is_watched.then(|| co.on_end(|_| say("newer")));
            co.tween(9.0, move |_: &mut Value, _| _ = held.is_some())
        })
    };
    alone_and_in_a_crowd(body, |game, entity| _ = game.despawn(entity), ["5 newer", "5 older", "10 boom"]);
}

#[test]
fn a_step_sees_each_write_once() {
    let body = |is_watched: bool| {
        Coroutine::new(async move |co: Co| {
            co.start(async |co: Co| {
                co.frames(2).await;
                co.with(|value: &mut Value| value.0 = 1.0)
            });
            let look = move |value: Ref<Value>, _| {
                (is_watched && value.is_changed()).then(|| say(value.0));
                ControlFlow::Continue(())
            };
            co.each_frame::<Ref<Value>, ()>(look).await
        })
    };
    let write = |game: &mut Game, entity| {
        game.once(Update, move |mut all: Query<&mut Value>| all.get_mut(entity).unwrap().0 = 2.0);
        game.once(PostUpdate, move |mut all: Query<&mut Value>| all.get_mut(entity).unwrap().0 = 3.0);
    };
    alone_and_in_a_crowd(body, write, ["3 1", "6 2", "7 3"]);
}
