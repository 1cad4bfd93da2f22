//! What a step is, and the plain kinds of it.

use crate::{age::Age, time::TOLERANCE};
use bevy_ecs::{
    component::Mutable,
    prelude::*,
    query::{IterQueryData, QueryItem},
};
use core::{marker::PhantomData, ops::ControlFlow};

/// What runs in each frame. Times are in nanoseconds of its coroutine's clock.
pub(crate) trait Step: Send + 'static {
    type Data: IterQueryData + 'static;
    type Output: Send + 'static;

    /// A test only reads. It also runs as it begins, comes after the other steps, and needs no `Time`.
    const IS_TEST: bool = false;

    /// Whether its closure can ask what has changed since it last ran.
    const SEES_CHANGES: bool = false;

    /// `total` is the time since it began, which includes this step's `nanos`.
    fn step(&mut self, item: QueryItem<Self::Data>, nanos: f64, total: f64) -> ControlFlow<Self::Output>;

    /// The total at which it will end, given the present one.
    fn end(&self, total: f64) -> f64;

    fn describe() -> String;

    /// For a step that is going on after a load: its age, and how many older ones its target has.
    fn rank(&self) -> Option<(Age, usize)> {
        None
    }

    /// Whether a load has brought it back after its end, and before its coroutine resumed.
    fn had_ended(&self) -> bool {
        false
    }
}

/// Whole nanoseconds, so that a step ends in the same frame as a timer. NaN stays NaN.
pub(super) fn length_of(seconds: f64) -> f64 {
    if seconds < 0.0 { 0.0 } else { (seconds * 1e9).round() }
}

#[inline]
pub(super) fn has_reached(length: f64, total: f64) -> bool {
    length - total <= TOLERANCE as f64 + 0.5
}

pub(crate) struct Tween<C, F> {
    apply: F,
    length: f64,
    component: PhantomData<fn() -> C>,
}

impl<C, F> Tween<C, F> {
    pub fn new(seconds: f64, apply: F) -> Self {
        Self { apply, length: length_of(seconds), component: PhantomData }
    }
}

impl<C, F> Step for Tween<C, F>
where
    C: Component<Mutability = Mutable>,
    F: FnMut(&mut C, f32) + Send + 'static,
{
    type Data = &'static mut C;
    type Output = ();

    #[inline]
    fn step(&mut self, mut component: Mut<C>, _: f64, total: f64) -> ControlFlow<()> {
        let is_last = has_reached(self.length, total);
        (self.apply)(&mut component, if is_last { 1.0 } else { (total / self.length) as f32 });
        if is_last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn end(&self, _: f64) -> f64 {
        self.length
    }

    fn describe() -> String {
        "a tween".into()
    }
}

pub(crate) struct EachFrame<D, T, F>(pub F, pub PhantomData<fn() -> (D, T)>);

impl<D, T, F> Step for EachFrame<D, T, F>
where
    D: IterQueryData + 'static,
    T: Send + 'static,
    F: FnMut(QueryItem<D>, f32) -> ControlFlow<T> + Send + 'static,
{
    type Data = D;
    type Output = T;

    const SEES_CHANGES: bool = true;

    #[inline]
    fn step(&mut self, item: QueryItem<D>, nanos: f64, _: f64) -> ControlFlow<T> {
        (self.0)(item, (nanos * 1e-9) as f32)
    }

    fn end(&self, _: f64) -> f64 {
        f64::INFINITY
    }

    fn describe() -> String {
        "a per-frame step".into()
    }
}

pub(crate) struct EachFrameFor<D, F> {
    step: F,
    length: f64,
    data: PhantomData<fn() -> D>,
}

impl<D, F> EachFrameFor<D, F> {
    pub fn new(seconds: f64, step: F) -> Self {
        Self { step, length: length_of(seconds), data: PhantomData }
    }
}

impl<D, F> Step for EachFrameFor<D, F>
where
    D: IterQueryData + 'static,
    F: FnMut(QueryItem<D>, f32) + Send + 'static,
{
    type Data = D;
    type Output = ();

    const SEES_CHANGES: bool = true;

    #[inline]
    fn step(&mut self, item: QueryItem<D>, nanos: f64, total: f64) -> ControlFlow<()> {
        let is_last = has_reached(self.length, total);
        let nanos = if is_last { (self.length - (total - nanos)).max(0.0) } else { nanos };
        (self.step)(item, (nanos * 1e-9) as f32);
        if is_last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn end(&self, _: f64) -> f64 {
        self.length
    }

    fn describe() -> String {
        "a per-frame step".into()
    }
}

pub(crate) struct Test<C, F>(pub F, pub PhantomData<fn() -> C>);

impl<C: Component, F: FnMut(&C) -> bool + Send + 'static> Step for Test<C, F> {
    type Data = &'static C;
    type Output = ();

    const IS_TEST: bool = true;

    #[inline]
    fn step(&mut self, component: &C, _: f64, _: f64) -> ControlFlow<()> {
        if (self.0)(component) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn end(&self, _: f64) -> f64 {
        f64::INFINITY
    }

    fn describe() -> String {
        "a condition".into()
    }
}
