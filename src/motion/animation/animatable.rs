use bevy_math::{DQuat, DVec2, DVec3, DVec4, TryStableInterpolate};

/// A value that an [`Animation`](crate::Animation) can move: all that have Bevy's `TryStableInterpolate`,
/// and `f64`, the `DVec`s and `DQuat`, which lack it. For a type of your own, implement Bevy's trait.
///
/// `How` only keeps those two sets apart for the compiler, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "an animation cannot move a `{Self}`",
    note = "implement Bevy's `StableInterpolate` for it, or use `tween`"
)]
pub trait Animatable<How>: Clone {
    /// The value that is the part `k` of the way to `end`, or `None` if the two do not mix.
    fn toward(&self, end: &Self, k: f32) -> Option<Self>;
}

/// Marks the [`Animatable`] values that Bevy interpolates.
#[derive(Clone, Copy, Debug)]
pub struct Stable;

/// Marks the [`Animatable`] values that are made of `f64`s.
#[derive(Clone, Copy, Debug)]
pub struct Precise;

impl<V: TryStableInterpolate> Animatable<Stable> for V {
    #[inline]
    fn toward(&self, end: &Self, k: f32) -> Option<Self> {
        self.try_interpolate_stable(end, k).ok()
    }
}

macro_rules! impl_linear {
    ($($value:ty)*) => {$(
        impl Animatable<Precise> for $value {
            #[inline]
            fn toward(&self, end: &Self, k: f32) -> Option<Self> {
                Some(*self + (*end - *self) * f64::from(k))
            }
        }
    )*};
}

impl_linear!(f64 DVec2 DVec3 DVec4);

impl Animatable<Precise> for DQuat {
    fn toward(&self, end: &Self, k: f32) -> Option<Self> {
        Some(self.slerp(*end, k.into()))
    }
}
