//! Moving one field of a component from one value to another.

mod animatable;
mod legs;
mod offset;
mod path;
mod playback;
mod playing;

pub use {
    animatable::{Animatable, Precise, Stable},
    offset::Offset,
    playback::Playback,
    playing::Playing,
};

#[cfg(feature = "save")]
pub(crate) use playing::until_delay_ends;

use crate::{co::CoEntity, coroutine::Co, error::Site};
use bevy_curve::{Curve, Interval};
use bevy_ecs::{component::Mutable, prelude::*};
use bevy_math::{Quat, Rot2, Vec3};
use core::{fmt, marker::PhantomData, panic::Location};
use path::Turn;
use std::sync::OnceLock;

impl CoEntity {
    /// Describes a motion of one field of a component, to be awaited. It writes no other field.
    ///
    /// It runs as a step, as [`tween`](Self::tween) does, for any [`Animatable`] value:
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
        V: Clone + Send + Sync + 'static,
        F: Fn(&mut C) -> &mut V + Clone + Send + 'static,
    {
        let plan = Plan {
            target: self,
            site: Location::caller(),
            seconds: seconds.into(),
            delay: 0.0,
            legs: 1.0,
            repeat_delay: 0.0,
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
        V: Clone + Send + Sync + 'static,
        F: Fn(&mut C) -> &mut V + Clone + Send + 'static,
    {
        self.me().animate(seconds, field)
    }
}

/// A motion of one field, which begins when it is awaited. From [`Co::animate`].
#[must_use = "an animation does nothing unless it is awaited"]
pub struct Animation<C, V, F, E = Linear, How = Stable> {
    plan: Plan<V>,
    field: F,
    ease: E,
    component: PhantomData<fn() -> (C, How)>,
}

struct Plan<V> {
    target: CoEntity,
    site: Site,
    seconds: f64,
    delay: f64,
    legs: f64,
    repeat_delay: f64,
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
    Turn(Turn<V>),
}

impl<C, V, F, E, How> Animation<C, V, F, E, How> {
    fn interpolated<Like>(self) -> Animation<C, V, F, E, Like> {
        Animation { plan: self.plan, field: self.field, ease: self.ease, component: PhantomData }
    }

    /// Sets the value that it ends on, exactly. With neither this nor [`by`](Self::by), it ends on the
    /// value that the field had before.
    pub fn to<Like>(mut self, value: V) -> Animation<C, V, F, E, Like>
    where
        V: Animatable<Like>,
    {
        self.plan.to = Destination::To(value);
        self.interpolated()
    }

    /// Has it end this far from its start. A `Quat` turns the way that it was made to, up to just short of
    /// a full turn. For more, use [`turn`](Self::turn).
    pub fn by<Like>(mut self, offset: V) -> Animation<C, V, F, E, Like>
    where
        V: Offset + Animatable<Like>,
    {
        self.plan.to = Destination::By(offset, V::offset);
        self.interpolated()
    }

    /// Sets the value that it starts from, which is written at once, before any delay. Without this it
    /// starts from the field's value when the motion begins.
    pub fn from<Like>(mut self, value: V) -> Animation<C, V, F, E, Like>
    where
        V: Animatable<Like>,
    {
        self.plan.from = Some(value);
        self.interpolated()
    }

    /// Sets the curve that gives how far it has come, such as an `EaseFunction`. It may overshoot.
    pub fn ease<Ease: Curve<f32>>(self, ease: Ease) -> Animation<C, V, F, Ease, How> {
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

    /// Rests this long between one leg and the next, on the value that the leg ended on. There is no
    /// rest after the last. A negative delay is none.
    pub fn repeat_delay(mut self, seconds: impl Into<f64>) -> Self {
        self.plan.repeat_delay = seconds.into();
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

impl<C, F, E, How> Animation<C, Quat, F, E, How> {
    /// Has it turn about an axis of its parent's space, by any angle in radians: backwards, or many times
    /// round. An axis of no length or an angle that is not finite gives `Err`.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, bevy_math::prelude::*, bevy_yield::prelude::*, core::{f32::consts::TAU, time::Duration}};
    /// #[derive(Component)]
    /// struct Wheel(Quat);
    ///
    /// async fn spin(co: Co) -> Result {
    ///     co.animate(1.0, |wheel: &mut Wheel| &mut wheel.0).turn(Vec3::Z, 2.0 * TAU).await
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let wheel = runner.world_mut().spawn((Wheel(Quat::IDENTITY), Coroutines::new(spin))).id();
    /// # runner.tick(Duration::from_millis(125));
    /// # assert!((runner.world().get::<Wheel>(wheel).unwrap().0 * Vec3::X).abs_diff_eq(Vec3::Y, 1e-5));
    /// ```
    pub fn turn(mut self, axis: impl Into<Vec3>, angle: f32) -> Self {
        self.plan.to = Destination::Turn(Turn::about(axis.into(), angle));
        self
    }
}

impl<C, F, E, How> Animation<C, Rot2, F, E, How> {
    /// Has it turn anticlockwise by any angle in radians. A `Rot2` itself holds no more than half a turn.
    pub fn turn(mut self, angle: f32) -> Self {
        self.plan.to = Destination::Turn(Turn::flat(angle));
        self
    }
}

impl<C, V, F, E, How> fmt::Debug for Animation<C, V, F, E, How> {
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
