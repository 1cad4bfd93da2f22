//! An animation that is being awaited: its delay, and then its step.

use super::{
    Animatable, Animation, Destination, Playback, Stable,
    legs::{Legs, Place},
    path::{Turn, match_colours},
};
use crate::{
    age::Age,
    co::{CleanupGuard, FieldId, restore_field_on_drop},
    error::{CoroutineError, Site},
    motion::{
        kinds::{Step, has_reached, length_of},
        stepping::Stepping,
    },
    runtime::{Until, Wait, WaitContext, Waiting, misuse, with_current},
    sync::Lent,
    time::{TOLERANCE, duration, nanos},
};
use bevy_curve::Curve;
use bevy_ecs::{component::Mutable, prelude::*};
use core::{any::TypeId, fmt, marker::PhantomData, mem, ops::ControlFlow, ptr};
use std::sync::Arc;

/// The [`Wait`] behind `animation.await`.
pub struct Playing<C, V, F, E, How = Stable> {
    stage: Stage<C, V, F, E, How>,
    /// After the stage, so that the step is gone before the field is put back.
    restore: Option<CleanupGuard>,
    playback: Option<Playback>,
}

impl<C, V, F, E, How> Drop for Playing<C, V, F, E, How> {
    fn drop(&mut self) {
        if let Some(playback) = &self.playback {
            playback.end();
        }
    }
}

enum Stage<C, V, F, E, How> {
    Unbegun(Animation<C, V, F, E, How>),
    /// With the reading of the clock at which the motion begins, and the value from before a given start.
    Delayed(Animation<C, V, F, E, How>, u128, Option<V>),
    Moving(Stepping<Motion<C, V, F, E, How>>),
    Over,
}

impl<C, V, F, E, How> IntoFuture for Animation<C, V, F, E, How>
where
    C: Component<Mutability = Mutable>,
    V: Animatable<How> + Send + Sync + 'static,
    How: 'static,
    F: Fn(&mut C) -> &mut V + Clone + Send + 'static,
    E: Curve<f32> + Send + 'static,
{
    type Output = Result;
    type IntoFuture = Waiting<Playing<C, V, F, E, How>>;

    fn into_future(self) -> Self::IntoFuture {
        let site = self.plan.site;
        let playback = self.plan.playback.get().cloned();
        Waiting::at(site, Playing { stage: Stage::Unbegun(self), restore: None, playback })
    }
}

impl<C, V, F, E, How> Wait for Playing<C, V, F, E, How>
where
    C: Component<Mutability = Mutable>,
    V: Animatable<How> + Send + Sync + 'static,
    How: 'static,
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

impl<C, V, F, E, How> Playing<C, V, F, E, How>
where
    C: Component<Mutability = Mutable>,
    V: Animatable<How> + Send + Sync + 'static,
    How: 'static,
    F: Fn(&mut C) -> &mut V + Clone + Send + 'static,
    E: Curve<f32> + Send + 'static,
{
    fn begin(&mut self, animation: Animation<C, V, F, E, How>, cx: &mut WaitContext) -> Checked {
        let delay = match animation.delay_in_nanos() {
            Ok(delay) => delay,
            Err(error) => return Ok(ControlFlow::Continue(cx.fail(error))),
        };
        let (before, to_restore) = animation.jump_to_start()?;
        if let Some(value) = to_restore {
            self.restore = Some(animation.restore_guard(Arc::new(Lent::new(value)), Age::now())?);
        }
        if delay == 0 {
            return self.move_off(animation, None, before, cx);
        }
        let time = with_current(|current| current.start_time()) + u128::from(delay);
        self.stage = Stage::Delayed(animation, time, before);
        Ok(ControlFlow::Continue(until_delay_ends(time)))
    }

    fn move_off(
        &mut self,
        animation: Animation<C, V, F, E, How>,
        time: Option<u128>,
        before: Option<V>,
        cx: &mut WaitContext,
    ) -> Checked {
        let present = match before {
            Some(before) => before,
            None => animation.read_field()?,
        };
        let target = animation.plan.target;
        let motion = animation.into_motion(present)?;
        let shows_at_once = motion.is_instant() || self.playback.as_ref().is_some_and(Playback::was_sought);
        let mut stepping = Stepping::new(target, motion);
        stepping.at_once_from =
            time.or_else(|| shows_at_once.then(|| with_current(|current| current.start_time())));
        let checked = stepping.check(cx);
        if let (Some(playback), Some(key)) = (&self.playback, stepping.key) {
            with_current(|current| playback.attach(key, current.runtime.hub()));
        }
        self.stage = Stage::Moving(stepping);
        Ok(checked)
    }
}

pub(crate) fn until_delay_ends(time: u128) -> Until {
    Until::time(duration(time)).described(|| "an animation's delay".into())
}

/// The parts of playing an animation, which a saved one goes through in the same order.
impl<C, V, F, E, How> Animation<C, V, F, E, How>
where
    C: Component<Mutability = Mutable>,
    V: Animatable<How> + Send + Sync + 'static,
    F: Fn(&mut C) -> &mut V + Clone + Send + 'static,
{
    #[cfg(feature = "save")]
    pub(crate) fn target(&self) -> crate::co::CoEntity {
        self.plan.target
    }

    pub(crate) fn delay_in_nanos(&self) -> Result<u64, CoroutineError> {
        let plan = &self.plan;
        let period = nanos(plan.seconds, plan.site)?.max(nanos(plan.repeat_delay, plan.site)?);
        if period <= TOLERANCE && plan.legs.is_infinite() {
            return Err(CoroutineError::BadAnimation(plan.site, "repeats for ever, but has no length"));
        }
        nanos(plan.delay, plan.site)
    }

    pub(crate) fn read_field(&self) -> Result<V> {
        self.plan.target.with(|component: &mut C| (self.field)(component).clone())
    }

    /// Writes the start value, if one is given. Gives the value from before that, and the one to restore.
    pub(crate) fn jump_to_start(&self) -> Result<(Option<V>, Option<V>)> {
        let plan = &self.plan;
        if !plan.restores && plan.from.is_none() {
            return Ok((None, None));
        }
        let value = self.read_field()?;
        if let Some(from) = &plan.from {
            plan.target.with(|component: &mut C| *(self.field)(component) = from.clone())?;
        }
        Ok((plan.from.is_some().then(|| value.clone()), plan.restores.then_some(value)))
    }

    pub(crate) fn restore_guard(&self, kept: Arc<Lent<V>>, age: Age) -> Result<CleanupGuard> {
        let field = self.field.clone();
        let id: FieldId = self.plan.target.with(|component: &mut C| {
            // A component moves with its entity's table. A field that it keeps on the heap does not.
            let base = ptr::from_ref(component).addr();
            let address = ptr::from_ref(field(component)).addr();
            let offset = address.checked_sub(base).filter(|&offset| offset < size_of::<C>());
            (TypeId::of::<V>(), offset.unwrap_or(address))
        })?;
        let exchange = move |component: &mut C| _ = kept.visit(|kept| mem::swap(field(component), kept));
        restore_field_on_drop(self.plan.target, id, age, exchange)
    }

    pub(crate) fn into_motion(self, present: V) -> Result<Motion<C, V, F, E, How>> {
        let Self { plan, field, ease, .. } = self;
        let legs = Legs {
            leg: length_of(plan.seconds),
            rest: length_of(plan.repeat_delay),
            count: plan.legs,
            yoyo: plan.yoyo,
        };
        let start = plan.from.unwrap_or_else(|| present.clone());
        let (end, turn) = match plan.to {
            Destination::Present => (present, None),
            Destination::To(to) => (to, None),
            Destination::By(by, offset) => (offset(&start, &by), Turn::the_long_way(&by)),
            Destination::Turn(turn) if turn.is_valid() => (turn.part(&start, 1.0), Some(turn)),
            Destination::Turn(_) => {
                return Err(refuse(plan.site, "turns about no axis, or by no finite angle"));
            }
        };
        let mut from = start.clone();
        let mut to = end.clone();
        let is_end_touched = match_colours(&mut from, &mut to);
        if from.toward(&to, 0.0).is_none() {
            return Err(refuse(plan.site, "has ends in different units"));
        }
        let playback = plan.playback.into_inner();
        if let Some(playback) = &playback {
            playback.set_legs(legs);
        }
        let is_plain = legs.count == 1.0 && playback.is_none() && turn.is_none() && !is_end_touched;
        let extras = (!is_plain).then(|| Box::new(Extras { start, end, legs, turn, playback }));
        Ok(Motion { field, ease, from, to, length: legs.length(), extras, component: PhantomData })
    }
}

fn refuse(site: Site, why: &'static str) -> BevyError {
    misuse(CoroutineError::BadAnimation(site, why)).into()
}

impl<C, V, F, E, How> fmt::Debug for Playing<C, V, F, E, How> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Playing").finish_non_exhaustive()
    }
}

pub(crate) struct Motion<C, V, F, E, How> {
    field: F,
    ease: E,
    from: V,
    to: V,
    /// Of all legs together, in nanoseconds.
    length: f64,
    /// Out of line, since the speed of a crowd's steps is mostly that of reading them.
    extras: Option<Box<Extras<V>>>,
    component: PhantomData<fn() -> (C, How)>,
}

impl<C, V, F, E, How> Motion<C, V, F, E, How> {
    pub fn is_instant(&self) -> bool {
        self.length <= TOLERANCE as f64
    }
}

/// What an animation has that is more than one straight pass from start to end.
struct Extras<V> {
    /// To rest and end on. Those that are interpolated may be in another colour space, or of another hue.
    start: V,
    end: V,
    legs: Legs,
    turn: Option<Turn<V>>,
    playback: Option<Playback>,
}

impl<V> Extras<V> {
    /// Where the time has brought it, and whether it ends there.
    fn advance(&self, nanos: f64, total: f64, length: f64) -> (Place, bool) {
        let (time, is_last) = match &self.playback {
            Some(playback) => playback.advance(nanos, length),
            None => (total, has_reached(length, total)),
        };
        match self.legs.place_at(time) {
            Place::Moving(_) if is_last => (Place::Start, true),
            place => (place, is_last),
        }
    }
}

impl<C, V, F, E, How> Step for Motion<C, V, F, E, How>
where
    C: Component<Mutability = Mutable>,
    V: Animatable<How> + Send + Sync + 'static,
    How: 'static,
    F: Fn(&mut C) -> &mut V + Clone + Send + 'static,
    E: Curve<f32> + Send + 'static,
{
    type Data = &'static mut C;
    type Output = ();

    #[inline]
    fn step(&mut self, mut component: Mut<C>, nanos: f64, total: f64) -> ControlFlow<()> {
        let (place, is_last) = match &self.extras {
            Some(extras) => extras.advance(nanos, total, self.length),
            None if has_reached(self.length, total) => (Place::End, true),
            None => (Place::Moving(total / self.length), false),
        };
        let extras = self.extras.as_deref();
        let value = match place {
            Place::Start => Some(extras.map_or(&self.from, |extras| &extras.start).clone()),
            Place::End => Some(extras.map_or(&self.to, |extras| &extras.end).clone()),
            Place::Moving(k) => {
                let domain = self.ease.domain();
                let at =
                    if domain.is_bounded() { domain.start() + k as f32 * domain.length() } else { k as f32 };
                let k = self.ease.sample_clamped(at);
                match extras.and_then(|extras| extras.turn.as_ref()) {
                    Some(turn) => Some(turn.part(&self.from, k)),
                    None => self.from.toward(&self.to, k),
                }
            }
        };
        if let Some(value) = value {
            *(self.field)(&mut component) = value;
        }
        if is_last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn end(&self, total: f64) -> f64 {
        let playback = self.extras.as_ref().and_then(|extras| extras.playback.as_ref());
        playback.map_or(self.length, |playback| total + playback.left(self.length))
    }

    fn describe() -> String {
        "an animation".into()
    }
}
