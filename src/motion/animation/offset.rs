use bevy_math::{DVec2, DVec3, DVec4, Quat, Rot2, Vec2, Vec3, Vec3A, Vec4};

/// A value that [`Animation::by`](crate::Animation::by) can move by another. Numbers and vectors add,
/// and rotations compose.
#[diagnostic::on_unimplemented(
    message = "an animation cannot move a `{Self}` by another",
    note = "give the end with `.to(..)`, or implement `Offset`"
)]
pub trait Offset {
    /// This value, moved by `by`.
    #[must_use]
    fn offset(&self, by: &Self) -> Self;
}

macro_rules! impl_offset {
    ($operator:tt: $($value:ty)*) => {$(
        impl Offset for $value {
            fn offset(&self, by: &Self) -> Self {
                *by $operator *self
            }
        }
    )*};
}

impl_offset!(+: f32 f64 Vec2 Vec3 Vec3A Vec4 DVec2 DVec3 DVec4);
impl_offset!(*: Quat Rot2);
