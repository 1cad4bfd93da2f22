//! Waits on clips that Bevy's own animation plugin plays.

use crate::common::{test, *};
use bevy_animation::{AnimationEvent, prelude::*};
use bevy_asset::prelude::*;

#[derive(AnimationEvent, Clone)]
struct Footstep(u32);

/// A player that has begun the first of two clips. Each lasts 0.45 s, and has events at 0.15 s and 0.35 s.
fn playing() -> (Game, Entity, Vec<AnimationNodeIndex>) {
    let mut game = Game::with(|app| {
        app.add_plugins((TaskPoolPlugin::default(), AssetPlugin::default(), AnimationPlugin));
    });
    let mut clip = AnimationClip::default();
    clip.add_event(0.15, Footstep(1));
    clip.add_event(0.35, Footstep(2));
    clip.set_duration(0.45);
    let clip = game.add_asset(clip);
    let (graph, clips) = AnimationGraph::from_clips([clip.clone(), clip]);
    let (graph, mut player, mut transitions) =
        (game.add_asset(graph), AnimationPlayer::default(), AnimationTransitions::new());
    transitions.play(&mut player, clips[0], Duration::ZERO);
    let entity = game.spawn((AnimationGraphHandle(graph), player, transitions)).id();
    (game, entity, clips)
}

#[test]
fn a_clip_finishes_or_is_interrupted() {
    type Act = fn(&mut AnimationPlayer, &mut AnimationTransitions, &[AnimationNodeIndex]);
    let cases: [(Act, &str); 4] = [
        (|_, _, _| {}, "6 Finished"),
        (|player, _, clips| _ = player.stop(clips[0]), "4 Interrupted"),
        (|player, _, clips| _ = player.start(clips[0]), "4 Interrupted"),
        (|player, all, clips| _ = all.play(player, clips[1], Duration::from_secs(1)), "4 Interrupted"),
    ];
    for (act, expected) in cases {
        let (mut game, entity, clips) = playing();
        let clip = clips[0];
        game.start(async move |co: Co| say(format!("{:?}", co.on(entity).clip_ended(clip).await.unwrap())));
        game.step(3);
        let mut query = game.query::<(&mut AnimationPlayer, &mut AnimationTransitions)>();
        let (mut player, mut transitions) = query.single_mut(&mut game).unwrap();
        act(&mut player, &mut transitions, &clips);
        game.step(5);
        assert_said([expected]);
    }
}

#[test]
fn events_come_with_their_target_until_that_goes() {
    let (mut game, entity, clips) = playing();
    game.start(async move |co: Co| {
        let (target, Footstep(number)) = co.animation_event().await;
        say(format!("any {number} {}", target == entity));
    });
    game.start(async move |co: Co| {
        let mut steps = co.on(entity).animation_events::<Footstep>();
        while let Ok(Footstep(number)) = steps.next().await {
            say(number);
        }
        let (event, end) = (co.on(entity).animation_event::<Footstep>(), co.on(entity).clip_ended(clips[0]));
        say(event.await.is_err() && end.await.is_err());
    });
    game.step(6);
    game.despawn(entity);
    game.step(1);
    assert_said(["2 any 1 true", "2 1", "4 2", "7 true"]);
}

#[test]
fn what_update_does_to_a_clip_is_seen() {
    type Act = fn(&mut AnimationPlayer, &[AnimationNodeIndex], u32);
    let swap_when_finished: Act = |player, clips, _| {
        if player.animation(clips[0]).is_some_and(|it| it.is_finished()) {
            player.stop_all().play(clips[1]);
        }
    };
    let start_again: Act = |player, clips, frame| _ = (frame == 2).then(|| player.start(clips[0]));
    for (act, expected) in [(swap_when_finished, "6 Finished"), (start_again, "2 Interrupted")] {
        let (mut game, entity, clips) = playing();
        let clip = clips[0];
        game.0.add_systems(Update, move |mut player: Single<&mut AnimationPlayer>, mut frame: Local<u32>| {
            *frame += 1;
            act(&mut player, &clips, *frame);
        });
        game.start(async move |co: Co| say(format!("{:?}", co.on(entity).clip_ended(clip).await.unwrap())));
        game.step(8);
        assert_said([expected]);
    }
}
