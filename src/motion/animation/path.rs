//! The two values whose way from start to end is not the one that Bevy's interpolation takes.

use bevy_color::{Color, ColorToComponents, Hue, Mix};
use bevy_math::{Quat, Rot2, TryStableInterpolate, Vec3};
use core::{any::Any, f32::consts::PI};

/// A rotation by any angle. Interpolation would take the short way.
pub(super) struct Turn<V> {
    axis: Vec3,
    angle: f32,
    rotate: fn(&V, Vec3, f32) -> V,
}

impl Turn<Quat> {
    pub fn about(axis: Vec3, angle: f32) -> Self {
        let rotate = |start: &Quat, axis, angle| Quat::from_axis_angle(axis, angle) * *start;
        Self { axis: axis.normalize_or_zero(), angle, rotate }
    }
}

impl Turn<Rot2> {
    pub fn flat(angle: f32) -> Self {
        Self { axis: Vec3::Z, angle, rotate: |start, _, angle| Rot2::radians(angle) * *start }
    }
}

impl<V: Any> Turn<V> {
    /// For an offset that is a rotation by half a turn or more.
    pub fn the_long_way(offset: &V) -> Option<Self> {
        let (axis, angle) = (offset as &dyn Any).downcast_ref::<Quat>()?.to_axis_angle();
        let turn: &mut dyn Any = &mut (angle >= PI - 1e-3).then(|| Turn::about(axis, angle));
        turn.downcast_mut::<Option<Self>>()?.take()
    }

    pub fn is_valid(&self) -> bool {
        self.axis != Vec3::ZERO && self.angle.is_finite()
    }

    pub fn part(&self, start: &V, k: f32) -> V {
        (self.rotate)(start, self.axis, self.angle * k)
    }
}

/// If these are colours, makes them fit to be mixed, without changing how they look. Gives whether the
/// end was touched.
pub(super) fn match_colours(start: &mut dyn Any, end: &mut dyn Any) -> bool {
    let (Some(start), Some(end)) = (start.downcast_mut::<Color>(), end.downcast_mut::<Color>()) else {
        return false;
    };
    // Bevy only interpolates within one colour space, and its constants are not all in the same.
    if start.try_interpolate_stable(end, 0.0).is_err() {
        *start = in_space_of(*end, *start);
    }
    let has_hue =
        matches!(end, Color::Hsla(_) | Color::Hsva(_) | Color::Hwba(_) | Color::Lcha(_) | Color::Oklcha(_));
    // The hue of a grey is arbitrary, and the way from it would lead through other colours.
    match (is_grey(start), is_grey(end)) {
        (true, false) if has_hue => start.set_hue(end.hue()),
        (false, true) if has_hue => {
            end.set_hue(start.hue());
            return true;
        }
        _ => {}
    }
    false
}

fn in_space_of(model: Color, colour: Color) -> Color {
    model.mix(&colour, 1.0)
}

fn is_grey(colour: &Color) -> bool {
    let channels = colour.to_srgba().to_vec3();
    channels.max_element() - channels.min_element() < 1e-3
}
