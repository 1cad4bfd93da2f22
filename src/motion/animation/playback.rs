use super::legs::Legs;
use crate::{
    coroutine::Clock,
    motion::{
        kinds::{has_reached, length_of},
        steps::{StepKey, with_steps},
    },
    runtime::{Runtime, try_world},
    sync::Lock,
    task::{Hub, Mail, Task},
};
use bevy_ecs::world::World;
use bevy_time::{Time, Virtual};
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
    legs: Option<Legs>,
    step: Option<(StepKey, Arc<Hub>)>,
    was_used: bool,
    was_sought: bool,
    /// Its clock stood still when it was last shown. Then only time ends it, so that it can be dragged.
    is_paused: bool,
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
    /// outside. That shows at once, also before the animation is awaited: then it begins there. While its
    /// coroutine is paused, reaching an end does not end it. A time that is NaN or infinite is logged as an error and changes nothing.
    #[track_caller]
    pub fn seek(&self, seconds: impl Into<f64>) {
        match seconds.into() {
            seconds if seconds.is_finite() => self.change(|position| {
                position.at = length_of(seconds);
                position.was_sought = true;
            }),
            seconds => {
                log::error!("the time sought at {} is {seconds}: it must be finite", Location::caller())
            }
        }
    }

    /// How much of the time of all its legs has passed, from 0.0 to 1.0. For one that repeats for ever,
    /// that is of the present leg.
    pub fn progress(&self) -> f32 {
        self.0.with(|position| {
            let Some(legs) = position.legs else { return 0.0 };
            match legs.length() {
                f64::INFINITY => legs.leg_at(position.at).1.unwrap_or(1.0) as f32,
                0.0 => f32::from(position.has_ended && !position.is_reversed),
                all => (position.at / all).min(1.0) as f32,
            }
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
        if try_world(|world| is_own(world).then(|| self.show(world, key))) != Ok(Some(())) {
            let playback = self.clone();
            hub.post(Mail::Job(Box::new(move |world| playback.show(world, key))));
        }
    }

    pub(super) fn was_used(&self) -> bool {
        self.0.with(|position| position.was_used)
    }

    pub(super) fn was_sought(&self) -> bool {
        self.0.with(|position| position.was_sought)
    }

    pub(super) fn end(&self) {
        self.0.with(|position| position.has_ended = true);
    }

    pub(super) fn set_legs(&self, legs: Legs) {
        self.0.with(|position| position.legs = Some(legs));
    }

    pub(super) fn attach(&self, key: StepKey, hub: &Arc<Hub>) {
        self.0.with(|position| position.step = Some((key, hub.clone())));
    }

    /// Moves on, and gives the new position and whether the animation ends there.
    pub(super) fn advance(&self, nanos: f64, all: f64) -> (f64, bool) {
        self.0.with(|position| {
            let (end, at) =
                if position.is_reversed { (0.0, position.at - nanos) } else { (all, position.at + nanos) };
            let is_at_end = if position.is_reversed { has_reached(at, 0.0) } else { has_reached(all, at) };
            position.is_paused &= nanos == 0.0;
            position.has_ended = is_at_end && !position.is_paused;
            position.at = if is_at_end { end } else { at.min(all) };
            (position.at, position.has_ended)
        })
    }

    /// One that was dragged to its end has a moment left, so that a skip ends it too.
    pub(super) fn left(&self, all: f64) -> f64 {
        let left = self
            .0
            .with(|position| if position.is_reversed { position.at.min(all) } else { all - position.at });
        left.max(1.0)
    }

    /// Writes the field for the new position, and moves the wait's deadline.
    fn show(&self, world: &mut World, key: StepKey) {
        let Ok(runtime) = Runtime::of(world) else { return };
        with_steps(&runtime, |steps| {
            let Some(record) = steps.get(key) else { return };
            let is_paused = stands_still(&record.task, world);
            self.0.with(|position| position.is_paused = is_paused);
            steps.run_now(&runtime, world, key, false);
            steps.update_deadline(key);
        });
    }
}

fn stands_still(task: &Task, world: &World) -> bool {
    let rate = task.rate();
    let is_game_paused = world
        .get_resource::<Time<Virtual>>()
        .is_some_and(|time| time.is_paused() || time.relative_speed() == 0.0);
    let follows_game = task.with(|state| matches!(state.clock, Clock::Virtual | Clock::Fixed));
    rate.is_paused() || rate.speed == 0.0 || (is_game_paused && follows_game)
}

impl fmt::Debug for Playback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Playback")
            .field("progress", &self.progress())
            .field("is_reversed", &self.is_reversed())
            .finish()
    }
}
