//! An animation that is being awaited: its delay, and then its step.

use super::{Animation, Destination, Plan, Playback};
use crate::{
    co::{CleanupGuard, restore_on_drop},
    error::CoroutineError,
    motion::{
        kinds::{Step, has_reached, length_of},
        stepping::Stepping,
    },
    runtime::{Until, Wait, WaitContext, Waiting, with_current},
    time::{TOLERANCE, duration, nanos},
};
use bevy_color::{Color, Mix};
use bevy_curve::Curve;
use bevy_ecs::{component::Mutable, prelude::*};
use bevy_math::TryStableInterpolate;
use core::{any::Any, fmt, marker::PhantomData, mem, ops::ControlFlow, ptr};

/// The [`Wait`] behind `animation.await`.
pub struct Playing<C, V, F, E> {
    stage: Stage<C, V, F, E>,
    /// After the stage, so that the step is gone before the field is put back.
    restore: Option<CleanupGuard>,
    playback: Option<Playback>,
}

impl<C, V, F, E> Drop for Playing<C, V, F, E> {
    fn drop(&mut self) {
        self.playback.iter().for_each(Playback::end);
    }
}

enum Stage<C, V, F, E> {
    Unbegun(Animation<C, V, F, E>),
    /// With the reading of the clock at which the motion begins, and the value from before a given start.
    Delayed(Animation<C, V, F, E>, u128, Option<V>),
    Moving(Stepping<Motion<C, V, F, E>>),
    Over,
}

impl<C, V, F, E> IntoFuture for Animation<C, V, F, E>
where
    C: Component<Mutability = Mutable>,
    V: TryStableInterpolate + Send + Sync + 'static,
    F: Fn(&mut C) -> &mut V + Clone + Send + 'static,
    E: Curve<f32> + Send + 'static,
{
    type Output = Result;
    type IntoFuture = Waiting<Playing<C, V, F, E>>;

    fn into_future(self) -> Self::IntoFuture {
        let (site, playback) = (self.plan.site, self.plan.playback.get().cloned());
        Waiting::at(site, Playing { stage: Stage::Unbegun(self), restore: None, playback })
    }
}

impl<C, V, F, E> Wait for Playing<C, V, F, E>
where
    C: Component<Mutability = Mutable>,
    V: TryStableInterpolate + Send + Sync + 'static,
    F: Fn(&mut C) -> &mut V + Clone + Send + 'static,
    E: Curve<f32> + Send + 'static,
{
    type Output = Result;

    fn check(&mut self, cx: &mut WaitContext) -> ControlFlow<Result, Until> {
        let checked = match mem::replace(&mut self.stage, Stage::Over) {
            Stage::Unbegun(animation) => self.begin(animation, cx),
            Stage::Delayed(animation, time, before) => self.move_off(animation, Some(time), before, cx),
            Stage::Moving(mut stepping) => {
                if self.playback.as_ref().is_some_and(Playback::was_used) {
                    // Its end has moved, so nothing is to count from the one that it had.
                    stepping.length = f64::INFINITY;
                }
                let checked = stepping.check(cx);
                self.stage = Stage::Moving(stepping);
                Ok(checked)
            }
            Stage::Over => Ok(ControlFlow::Continue(Until::woken())),
        };
        let checked = checked.unwrap_or_else(|error| ControlFlow::Break(Err(error)));
        self.restore.take_if(|_| checked.is_break());
        checked
    }
}

type Checked = Result<ControlFlow<Result, Until>>;

impl<C, V, F, E> Playing<C, V, F, E>
where
    C: Component<Mutability = Mutable>,
    V: TryStableInterpolate + Send + Sync + 'static,
    F: Fn(&mut C) -> &mut V + Clone + Send + 'static,
    E: Curve<f32> + Send + 'static,
{
    fn begin(&mut self, animation: Animation<C, V, F, E>, cx: &mut WaitContext) -> Checked {
        let Animation { plan, field, .. } = &animation;
        let delay = match check_times(plan) {
            Ok(delay) => delay,
            Err(error) => return Ok(ControlFlow::Continue(cx.fail(error))),
        };
        let mut before = None;
        if plan.restores || plan.from.is_some() {
            let (field_id, value) = plan.target.with(|component: &mut C| {
                let (base, field) = (ptr::from_ref(component).addr(), field(component));
                let value = field.clone();
                plan.from.iter().for_each(|from| *field = from.clone());
                // A component moves with its entity's table. A field that it keeps on the heap does not.
                let address = ptr::from_ref(field).addr();
                (
                    address.checked_sub(base).filter(|&offset| offset < size_of::<C>()).unwrap_or(address),
                    value,
                )
            })?;
            if plan.restores {
                let field = field.clone();
                let put_back = move |mut entity: EntityWorldMut, value| {
                    entity
                        .get_mut::<C>()
                        .into_iter()
                        .zip([value])
                        .for_each(|(mut it, value)| *field(&mut it) = value);
                };
                self.restore = Some(restore_on_drop::<C, V>(plan.target, field_id, value.clone(), put_back)?);
            }
            before = plan.from.is_some().then_some(value);
        }
        if delay == 0 {
            return self.move_off(animation, None, before, cx);
        }
        let time = with_current(|current| current.start_time()) + u128::from(delay);
        self.stage = Stage::Delayed(animation, time, before);
        Ok(ControlFlow::Continue(Until::time(duration(time)).described(|| "an animation's delay".into())))
    }

    fn move_off(
        &mut self,
        animation: Animation<C, V, F, E>,
        time: Option<u128>,
        before: Option<V>,
        cx: &mut WaitContext,
    ) -> Checked {
        let Animation { plan, field, ease, .. } = animation;
        let present = match before {
            Some(before) => before,
            None => plan.target.with(|component: &mut C| field(component).clone())?,
        };
        let mut from = plan.from.unwrap_or_else(|| present.clone());
        let to = match plan.to {
            Destination::Present => present,
            Destination::To(to) => to,
            Destination::By(by, offset) => offset(&from, &by),
        };
        let start = from.clone();
        // Bevy only interpolates within one colour space, and its constants are not all in the same.
        if let Some((from, to)) =
            (&mut from as &mut dyn Any).downcast_mut::<Color>().zip((&to as &dyn Any).downcast_ref::<Color>())
            && from.try_interpolate_stable(to, 0.0).is_err()
        {
            *from = to.mix(from, 1.0);
        }
        if from.try_interpolate_stable(&to, 0.0).is_err() {
            return Err(CoroutineError::BadAnimation(plan.site, "has ends in different units").into());
        }

        let (leg, playback) = (length_of(plan.seconds), self.playback.clone());
        let length = if plan.legs == 0.0 { 0.0 } else { leg * plan.legs };
        playback.iter().for_each(|playback| playback.set_lengths(length, leg));
        let is_plain = plan.legs == 1.0 && playback.is_none();
        let legs = (!is_plain).then(|| {
            Box::new(Legs { start, leg, count: plan.legs, yoyo: plan.yoyo, playback: playback.clone() })
        });
        let motion = Motion { field, ease, from, to, length, legs, component: PhantomData };
        let mut stepping = Stepping::new(plan.target, motion);
        stepping.at_once_from = time
            .or_else(|| (length <= TOLERANCE as f64).then(|| with_current(|current| current.start_time())));
        let checked = stepping.check(cx);
        if let Some((playback, key)) = playback.zip(stepping.key) {
            with_current(|current| playback.attach(key, current.runtime.hub()));
        }
        self.stage = Stage::Moving(stepping);
        Ok(checked)
    }
}

/// Gives the delay in nanoseconds.
fn check_times<V>(plan: &Plan<V>) -> Result<u64, CoroutineError> {
    if nanos(plan.seconds, plan.site)? <= TOLERANCE && plan.legs.is_infinite() {
        return Err(CoroutineError::BadAnimation(plan.site, "repeats for ever, but has no length"));
    }
    nanos(plan.delay, plan.site)
}

impl<C, V, F, E> fmt::Debug for Playing<C, V, F, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Playing").finish_non_exhaustive()
    }
}

struct Motion<C, V, F, E> {
    field: F,
    ease: E,
    from: V,
    to: V,
    /// Of all legs together, in nanoseconds.
    length: f64,
    /// Out of line, since the speed of a crowd's steps is mostly that of reading them.
    legs: Option<Box<Legs<V>>>,
    component: PhantomData<fn() -> C>,
}

/// What an animation has that is more than one pass from start to end.
struct Legs<V> {
    /// To end on. The start that is interpolated from may be in another colour space.
    start: V,
    leg: f64,
    count: f64,
    yoyo: bool,
    playback: Option<Playback>,
}

impl<V> Legs<V> {
    /// How far from the start value the time has come, from 0.0 to 1.0, and whether it ends there.
    fn advance(&self, nanos: f64, total: f64, length: f64) -> (f64, bool) {
        let (at, is_last) = match &self.playback {
            Some(playback) => playback.advance(nanos, length),
            None => (total, has_reached(length, total)),
        };
        let is_at_end = has_reached(length, at) && self.count > 0.0;
        let (index, k) = match at / self.leg {
            _ if is_at_end => (self.count - 1.0, 1.0),
            legs if self.count > 0.0 => (legs.floor(), legs.fract()),
            _ => (0.0, 0.0),
        };
        (if self.yoyo && index % 2.0 == 1.0 { 1.0 - k } else { k }, is_last)
    }
}

impl<C, V, F, E> Step for Motion<C, V, F, E>
where
    C: Component<Mutability = Mutable>,
    V: TryStableInterpolate + Send + Sync + 'static,
    F: Fn(&mut C) -> &mut V + Clone + Send + 'static,
    E: Curve<f32> + Send + 'static,
{
    type Data = &'static mut C;
    type Output = ();

    #[inline]
    fn step(&mut self, mut component: Mut<C>, nanos: f64, total: f64) -> ControlFlow<()> {
        let (k, is_last) = match &self.legs {
            Some(legs) => legs.advance(nanos, total, self.length),
            None if has_reached(self.length, total) => (1.0, true),
            None => (total / self.length, false),
        };
        let field = (self.field)(&mut component);
        if is_last {
            *field = self.legs.as_ref().filter(|_| k == 0.0).map_or(&self.to, |legs| &legs.start).clone();
            return ControlFlow::Break(());
        }
        let domain = self.ease.domain();
        let at = if domain.is_bounded() { domain.start() + k as f32 * domain.length() } else { k as f32 };
        if let Ok(value) = self.from.try_interpolate_stable(&self.to, self.ease.sample_clamped(at)) {
            *field = value;
        }
        ControlFlow::Continue(())
    }

    fn end(&self, total: f64) -> f64 {
        let playback = self.legs.as_ref().and_then(|legs| legs.playback.as_ref());
        playback.map_or(self.length, |playback| total + playback.left(self.length))
    }

    fn describe() -> String {
        "an animation".into()
    }
}
