//! Waits on Bevy's animation clips.

use super::{
    event::{Listeners, describe, listen_anywhere, listen_on},
    look::each_frame_until,
    mailbox::{Subscription, Take, never_closed},
    pump::add_pump,
};
use crate::{co::CoEntity, coroutine::Co, sync::Lock, time::Pass, trim::Trim};
use bevy_animation::{
    AnimationEvent, AnimationPlayer, graph::AnimationNodeIndex, transition::AnimationTransitions,
};
use bevy_ecs::prelude::*;
use core::panic::Location;
use std::sync::{Arc, Weak};

/// How a clip came to its end. From [`CoEntity::clip_ended`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClipEnd {
    /// It has played to the end of its last repeat.
    Finished,
    /// It was stopped or started again, a transition to another has begun, or it was not playing.
    Interrupted,
}

/// What a wait has seen of its clip. It also looks at the end of each frame, since the next `Update`
/// may swap a clip that has finished, or start again one that has just begun.
struct Watch {
    player: Entity,
    clip: AnimationNodeIndex,
    elapsed: f32,
    was_main: bool,
    end: Option<ClipEnd>,
}

#[derive(Resource)]
struct Watches(Vec<Weak<Lock<Watch>>>);

impl Watch {
    fn add(world: &mut World, player: Entity, clip: AnimationNodeIndex) -> Arc<Lock<Self>> {
        if !world.contains_resource::<Watches>() {
            world.insert_resource(Watches(Vec::new()));
            add_pump(world, look_after_animation);
        }
        let watch = Arc::new(Lock::new(Self { player, clip, elapsed: 0.0, was_main: false, end: None }));
        world.resource_mut::<Watches>().0.push(Arc::downgrade(&watch));
        watch
    }

    /// The first end that it sees stands.
    fn look(&mut self, world: &World) -> Option<ClipEnd> {
        if self.end.is_none() {
            self.end = self.end_by_now(world);
        }
        self.end
    }

    fn end_by_now(&mut self, world: &World) -> Option<ClipEnd> {
        let player = world.get::<AnimationPlayer>(self.player)?;
        let Some(playing) = player.animation(self.clip) else { return Some(ClipEnd::Interrupted) };
        let main = world.get(self.player).and_then(AnimationTransitions::get_main_animation);
        let is_main = main == Some(self.clip);
        let is_interrupted = playing.elapsed() < self.elapsed || (self.was_main && !is_main);
        self.elapsed = playing.elapsed();
        self.was_main = is_main;
        if playing.is_finished() {
            Some(ClipEnd::Finished)
        } else {
            is_interrupted.then_some(ClipEnd::Interrupted)
        }
    }
}

fn look_after_animation(world: &mut World, pass: Pass) {
    if pass != Pass::Last {
        return;
    }
    let Some(mut watches) = world.get_resource_mut::<Watches>() else { return };
    watches.0.retain(|watch| watch.strong_count() > 0);
    watches.0.trim();
    for watch in world.resource::<Watches>().0.iter().filter_map(Weak::upgrade) {
        watch.with(|watch| watch.look(world));
    }
}

impl CoEntity {
    /// Waits until a clip of this entity's `AnimationPlayer` finishes or is interrupted. It looks at
    /// once and then in each frame, and gives `Err` if the player goes.
    ///
    /// Bevy plays the clip on its own clock, so a pause or a skip of the coroutine does not reach it.
    /// A clip that is paused, or is not loaded, does not end.
    ///
    /// ```
    /// # use {bevy_animation::{graph::AnimationNodeIndex, prelude::*}, bevy_ecs::prelude::*};
    /// use bevy_yield::{ClipEnd, prelude::*};
    ///
    /// /// Gives whether the blow landed.
    /// async fn swing(co: Co, clip: AnimationNodeIndex) -> Result<bool> {
    ///     co.with(|player: &mut AnimationPlayer| _ = player.start(clip))?;
    ///     Ok(co.me().clip_ended(clip).await? == ClipEnd::Finished)
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let mut knight = runner.world_mut().spawn(AnimationPlayer::default());
    /// # let handle = knight.start_coroutine(|co: Co| swing(co, 1.into()));
    /// # knight.insert(AnimationPlayer::default());
    /// # runner.tick(Default::default());
    /// # assert_eq!(handle.take(), Some(false));
    /// ```
    #[track_caller]
    pub fn clip_ended(self, clip: AnimationNodeIndex) -> impl Future<Output = Result<ClipEnd>> + Send {
        let mut watch = None;
        let look = move |world: &mut World| {
            let watch = watch.get_or_insert_with(|| Watch::add(world, self.id(), clip));
            match watch.with(|watch| watch.look(world)) {
                None if world.get::<AnimationPlayer>(self.id()).is_none() => {
                    Err(self.lacks::<AnimationPlayer>(world).into())
                }
                end => Ok(end),
            }
        };
        each_frame_until(Location::caller(), || "an animation clip".into(), look)
    }

    /// Waits for the next event that a clip fires at this entity: its player, or for an event that was
    /// added to a target, that one. It listens from this call, and gives `Err` if the entity goes first.
    #[track_caller]
    pub fn animation_event<E: AnimationEvent>(self) -> impl Future<Output = Result<E>> + Send {
        let event = on_entity::<E>(self, Take::One).only();
        async { Ok(event.await?) }
    }

    /// Subscribes to all events of a type that clips fire at this entity from now on.
    #[track_caller]
    pub fn animation_events<E: AnimationEvent>(self) -> Subscription<E> {
        on_entity(self, Take::All)
    }
}

#[track_caller]
fn on_entity<E: AnimationEvent>(target: CoEntity, take: Take) -> Subscription<E> {
    listen_on::<E>(target, |event| event.trigger().target, describe::<E>, take, Location::caller())
}

impl Co {
    /// Waits for the next event of a type that any clip fires, and gives its target with it. It
    /// listens from this call.
    #[track_caller]
    pub fn animation_event<E: AnimationEvent>(self) -> impl Future<Output = (Entity, E)> + Send {
        let broadcast = |event: On<E>, mut listeners: ResMut<Listeners<E, (Entity, E)>>| {
            listeners.tell(&(event.trigger().target, event.event().clone()));
        };
        never_closed(
            listen_anywhere::<E, _>(describe::<E>, Take::One, core::panic::Location::caller(), move || {
                Observer::new(broadcast)
            })
            .only(),
        )
    }
}
