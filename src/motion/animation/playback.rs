use crate::{
    motion::{
        kinds::{has_reached, length_of},
        steps::{StepKey, with_steps},
    },
    runtime::{Runtime, try_world},
    sync::Lock,
    task::{Hub, Mail},
};
use bevy_ecs::world::World;
use core::{fmt, panic::Location};
use std::sync::Arc;

/// Controls an animation while it plays. From [`Animation::playback`](crate::Animation::playback).
///
/// Inside a coroutine a change shows in the field at once, and from elsewhere by the next pass. One
/// that is made during a delay shows when the motion begins. Once the animation has ended, or has been
/// dropped, the controls do nothing.
///
/// ```
/// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*, core::time::Duration};
/// #[derive(Component)]
/// struct Glow(f32);
///
/// #[derive(Message, Clone)]
/// struct PointerLeft;
///
/// async fn hover(co: Co) -> Result {
///     let glow = co.animate(2.0, |glow: &mut Glow| &mut glow.0).to(1.0);
///     let playback = glow.playback();
///     co.branch(move |co: Co| async move {
///         co.message::<PointerLeft>().await;
///         playback.reverse();
///     });
///     glow.await
/// }
/// # let mut runner = CoroutineRunner::new();
/// # let button = runner.world_mut().spawn((Glow(0.0), Coroutines::new(hover))).id();
/// # runner.world_mut().write_message(PointerLeft);
/// # runner.tick(Duration::from_secs(1));
/// # runner.tick(Duration::from_millis(500));
/// # assert_eq!(runner.world().get::<Glow>(button).unwrap().0, 0.25);
/// ```
#[derive(Clone)]
pub struct Playback(Arc<Lock<Position>>);

/// Times are in nanoseconds.
#[derive(Default)]
struct Position {
    at: f64,
    is_reversed: bool,
    /// Of all legs together, and of one.
    lengths: Option<(f64, f64)>,
    step: Option<(StepKey, Arc<Hub>)>,
    was_used: bool,
    has_ended: bool,
}

impl Playback {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// Turns the animation round where it is. Played backwards, it ends at its start.
    pub fn reverse(&self) {
        self.change(|position| position.is_reversed ^= true);
    }

    /// Whether it is playing backwards.
    pub fn is_reversed(&self) -> bool {
        self.0.with(|position| position.is_reversed)
    }

    /// Moves to this many seconds after the start of the first leg, or to the nearer end if that is
    /// outside. A time that is NaN or infinite is logged as an error and changes nothing.
    #[track_caller]
    pub fn seek(&self, seconds: impl Into<f64>) {
        match seconds.into() {
            seconds if seconds.is_finite() => self.change(|position| position.at = length_of(seconds)),
            seconds => {
                log::error!("the time sought at {} is {seconds}: it must be finite", Location::caller())
            }
        }
    }

    /// How much of the time of all its legs has passed, from 0.0 to 1.0. For one that repeats for ever,
    /// that is of the present leg.
    pub fn progress(&self) -> f32 {
        self.0.with(|position| match position.lengths {
            None => 0.0,
            Some((f64::INFINITY, leg)) => (position.at / leg).fract() as f32,
            Some((0.0, _)) => f32::from(position.has_ended && !position.is_reversed),
            Some((all, _)) => (position.at / all).min(1.0) as f32,
        })
    }

    fn change(&self, change: impl FnOnce(&mut Position)) {
        let step = self.0.with(|position| {
            if position.has_ended {
                return None;
            }
            change(position);
            position.was_used = true;
            position.step.clone()
        });
        let Some((key, hub)) = step else { return };
        let is_own = |world: &World| Runtime::of(world).is_ok_and(|runtime| Arc::ptr_eq(runtime.hub(), &hub));
        if try_world(|world| is_own(world).then(|| show(world, key))) != Ok(Some(())) {
            hub.post(Mail::Job(Box::new(move |world| show(world, key))));
        }
    }

    pub(super) fn was_used(&self) -> bool {
        self.0.with(|position| position.was_used)
    }

    pub(super) fn end(&self) {
        self.0.with(|position| position.has_ended = true);
    }

    pub(super) fn set_lengths(&self, all: f64, leg: f64) {
        self.0.with(|position| position.lengths = Some((all, leg)));
    }

    pub(super) fn attach(&self, key: StepKey, hub: &Arc<Hub>) {
        self.0.with(|position| position.step = Some((key, hub.clone())));
    }

    /// Moves on, and gives the new position and whether the animation ends there.
    pub(super) fn advance(&self, nanos: f64, all: f64) -> (f64, bool) {
        self.0.with(|position| {
            let (end, at) =
                if position.is_reversed { (0.0, position.at - nanos) } else { (all, position.at + nanos) };
            position.has_ended =
                if position.is_reversed { has_reached(at, 0.0) } else { has_reached(all, at) };
            position.at = if position.has_ended { end } else { at.min(all) };
            (position.at, position.has_ended)
        })
    }

    pub(super) fn left(&self, all: f64) -> f64 {
        self.0.with(
            |position| if position.is_reversed { position.at.min(all) } else { (all - position.at).max(0.0) },
        )
    }
}

/// Writes the field for the new position, and moves the wait's deadline.
fn show(world: &mut World, key: StepKey) {
    let Ok(runtime) = Runtime::of(world) else { return };
    with_steps(&runtime, |steps| {
        steps.run_now(&runtime, world, key, false);
        steps.update_deadline(key);
    });
}

impl fmt::Debug for Playback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Playback")
            .field("progress", &self.progress())
            .field("is_reversed", &self.is_reversed())
            .finish()
    }
}
