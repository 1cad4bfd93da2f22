//! Moving one field of a component from one value to another.

mod offset;
mod playback;
mod playing;

pub use {offset::Offset, playback::Playback, playing::Playing};

use crate::{co::CoEntity, coroutine::Co, error::Site};
use bevy_curve::{Curve, Interval};
use bevy_ecs::{component::Mutable, prelude::*};
use bevy_math::TryStableInterpolate;
use core::{fmt, marker::PhantomData, panic::Location};
use std::sync::OnceLock;

impl CoEntity {
    /// Describes a motion of one field of a component, to be awaited. It writes no other field.
    ///
    /// It runs as a step, as [`tween`](Self::tween) does, for any value that Bevy can interpolate:
    /// numbers, vectors, rotations, colours and `Val`s. One of no length lands at once, and NaN fails
    /// the coroutine. It gives `Err` if the entity or the component goes.
    ///
    /// ```
    /// # use {bevy_curve::prelude::*, bevy_ecs::prelude::*, bevy_yield::prelude::*, core::time::Duration};
    /// #[derive(Component)]
    /// struct Door {
    ///     height: f32,
    /// }
    ///
    /// async fn open(co: Co) -> Result {
    ///     co.animate(1.5, |door: &mut Door| &mut door.height).to(3.0).ease(EaseFunction::BackOut).await
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let door = runner.world_mut().spawn((Door { height: 0.0 }, Coroutines::new(open))).id();
    /// # runner.tick(Duration::from_millis(1500));
    /// # assert_eq!(runner.world().get::<Door>(door).unwrap().height, 3.0);
    /// ```
    #[track_caller]
    pub fn animate<C, V, F>(self, seconds: impl Into<f64>, field: F) -> Animation<C, V, F>
    where
        C: Component<Mutability = Mutable>,
        V: TryStableInterpolate + Send + Sync + 'static,
        F: Fn(&mut C) -> &mut V + Clone + Send + 'static,
    {
        let plan = Plan {
            target: self,
            site: Location::caller(),
            seconds: seconds.into(),
            delay: 0.0,
            legs: 1.0,
            yoyo: false,
            restores: false,
            from: None,
            to: Destination::Present,
            playback: OnceLock::new(),
        };
        Animation { plan, field, ease: Linear, component: PhantomData }
    }
}

impl Co {
    /// [`CoEntity::animate`] on the coroutine's own entity.
    #[track_caller]
    pub fn animate<C, V, F>(self, seconds: impl Into<f64>, field: F) -> Animation<C, V, F>
    where
        C: Component<Mutability = Mutable>,
        V: TryStableInterpolate + Send + Sync + 'static,
        F: Fn(&mut C) -> &mut V + Clone + Send + 'static,
    {
        self.me().animate(seconds, field)
    }
}

/// A motion of one field, which begins when it is awaited. From [`Co::animate`].
#[must_use = "an animation does nothing unless it is awaited"]
pub struct Animation<C, V, F, E = Linear> {
    plan: Plan<V>,
    field: F,
    ease: E,
    component: PhantomData<fn() -> C>,
}

struct Plan<V> {
    target: CoEntity,
    site: Site,
    seconds: f64,
    delay: f64,
    legs: f64,
    yoyo: bool,
    restores: bool,
    from: Option<V>,
    to: Destination<V>,
    playback: OnceLock<Playback>,
}

enum Destination<V> {
    /// Where the field was before the animation.
    Present,
    To(V),
    By(V, fn(&V, &V) -> V),
}

impl<C, V, F, E> Animation<C, V, F, E> {
    /// Sets the value that it ends on, exactly. With neither this nor [`by`](Self::by), it ends on the
    /// value that the field had before.
    pub fn to(mut self, value: V) -> Self {
        self.plan.to = Destination::To(value);
        self
    }

    /// Has it end this far from its start.
    pub fn by(mut self, offset: V) -> Self
    where
        V: Offset,
    {
        self.plan.to = Destination::By(offset, V::offset);
        self
    }

    /// Sets the value that it starts from, which is written at once, before any delay. Without this it
    /// starts from the field's value when the motion begins.
    pub fn from(mut self, value: V) -> Self {
        self.plan.from = Some(value);
        self
    }

    /// Sets the curve that gives how far it has come, such as an `EaseFunction`. It may overshoot.
    pub fn ease<Ease: Curve<f32>>(self, ease: Ease) -> Animation<C, V, F, Ease> {
        Animation { plan: self.plan, field: self.field, ease, component: PhantomData }
    }

    /// Waits this long before the motion begins. A negative delay is none.
    pub fn delay(mut self, seconds: impl Into<f64>) -> Self {
        self.plan.delay = seconds.into();
        self
    }

    /// Plays this many legs in all. What a frame overshoots counts for the next leg, so they never drift.
    pub fn repeat(mut self, legs: u32) -> Self {
        self.plan.legs = legs.into();
        self
    }

    /// Repeats until the wait is dropped. With no length, that fails the coroutine.
    pub fn forever(mut self) -> Self {
        self.plan.legs = f64::INFINITY;
        self
    }

    /// Plays every second leg backwards. Use it with [`repeat`](Self::repeat) or [`forever`](Self::forever).
    pub fn yoyo(mut self) -> Self {
        self.plan.yoyo = true;
        self
    }

    /// Puts this field back, and no other, however the wait ends. Animations that overlap end on the
    /// value from before the first.
    pub fn restore(mut self) -> Self {
        self.plan.restores = true;
        self
    }

    /// A control that can reverse the animation, seek in it and read its progress while it is awaited.
    pub fn playback(&self) -> Playback {
        self.plan.playback.get_or_init(Playback::new).clone()
    }
}

impl<C, V, F, E> fmt::Debug for Animation<C, V, F, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Animation").field("seconds", &self.plan.seconds).finish_non_exhaustive()
    }
}

/// The curve of an [`Animation`] that has been given no other.
#[derive(Clone, Copy, Debug)]
pub struct Linear;

impl Curve<f32> for Linear {
    #[inline]
    fn domain(&self) -> Interval {
        Interval::UNIT
    }

    #[inline]
    fn sample_unchecked(&self, k: f32) -> f32 {
        k
    }
}
