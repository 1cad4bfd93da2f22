//! Waits on Bevy's animation clips.

use super::{
    event::{Listeners, describe, listen_anywhere, listen_on},
    look::each_frame_until,
    mailbox::{Subscription, Take, never_closed},
};
use crate::{co::CoEntity, coroutine::Co};
use bevy_animation::{
    AnimationEvent, AnimationPlayer, graph::AnimationNodeIndex, transition::AnimationTransitions,
};
use bevy_ecs::prelude::*;
use core::{mem, panic::Location};

/// How a clip came to its end. From [`CoEntity::clip_ended`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClipEnd {
    /// It has played to the end of its last repeat.
    Finished,
    /// It was stopped or started again, a transition to another has begun, or it was not playing.
    Interrupted,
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
        let (mut elapsed, mut was_main) = (0.0, false);
        let look = move |world: &mut World| {
            let player: &AnimationPlayer =
                world.get(self.id()).ok_or_else(|| self.lacks::<AnimationPlayer>(world))?;
            let Some(playing) = player.animation(clip) else { return Ok(Some(ClipEnd::Interrupted)) };
            let main = world.get(self.id()).and_then(AnimationTransitions::get_main_animation);
            let has_restarted = mem::replace(&mut elapsed, playing.elapsed()) > elapsed;
            let is_fading = mem::replace(&mut was_main, main == Some(clip)) && !was_main;
            Ok(match playing.is_finished() {
                true => Some(ClipEnd::Finished),
                false => (has_restarted || is_fading).then_some(ClipEnd::Interrupted),
            })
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
            listen_anywhere::<E, _>(describe::<E>, Take::One, move || Observer::new(broadcast)).only(),
        )
    }
}
