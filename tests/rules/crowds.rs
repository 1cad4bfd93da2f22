//! Steps behave the same when there are enough of them to move onto their targets.

use crate::common::*;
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
fn seated_crowd() -> (Game, Vec<(Entity, Entity, CoroutineHandle)>) {
    let mut game = Game::new();
    let mut member = |_| {
        let target = game.spawn(Value(0.0)).id();
        let (owner, handle) = game.start_owned(move |co: Co| count_frames(co, target));
        (target, owner, handle)
    };
    let crowd: Vec<_> = (0..CROWD).map(&mut member).collect();
    game.step(100);
    for &(target, ..) in &crowd {
        assert_eq!((game.value(target), components(&game, target)), (100.0, 3));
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
fn controls_reach_seated_steps() {
    let (mut game, crowd) = seated_crowd();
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
fn a_seated_step_fails_when_its_target_goes_or_stops_matching() {
    let (mut game, crowd) = seated_crowd();
    game.despawn(crowd[0].0);
    game.entity_mut(crowd[1].0).remove::<Value>();
    game.entity_mut(crowd[2].0).clear();
    game.step(1);
    let failed = crowd.iter().filter(|member| member.2.status() == CoroutineStatus::Failed);
    assert!(failed.map(|member| member.0).eq(crowd[..3].iter().map(|member| member.0)));
    assert_eq!(errors().len(), 3);
}

#[test]
fn seats_are_not_cloned_and_are_cleared_once_the_crowd_has_gone() {
    let (mut game, crowd) = seated_crowd();
    let clone = game.entity_mut(crowd[0].0).clone_and_spawn();
    assert_eq!(components(&game, clone), 1);
    crowd[1..].iter().for_each(|member| member.2.stop());
    game.step(270);
    assert!(crowd[1..].iter().all(|member| components(&game, member.0) == 1));
    assert_eq!(game.value(crowd[0].0), 370.0);
}

#[test]
fn back_to_back_tweens_keep_exact_time_and_skip_while_they_are_seated() {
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
fn a_step_with_access_to_the_whole_entity_stays_in_the_list() {
    let mut game = Game::new();
    let body = |co: Co| {
        co.each_frame_for::<EntityMut>(9.0, |mut entity, _| entity.get_mut::<Value>().unwrap().0 += 1.0)
    };
    let crowd: Vec<_> = (0..CROWD).map(|_| game.start_owned(body).0).collect();
    game.step(5);
    assert!(crowd.iter().all(|&entity| game.value(entity) == 5.0));
    assert_said([]);
}
