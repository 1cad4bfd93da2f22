//! An animation, which goes through the same stages as an ordinary one and notes each in a slot.

use super::{Making, steps::SavedStep};
use crate::{
    age::Age,
    motion::{Animatable, Animation, until_delay_ends},
    runtime::{Waiting, fail, with_current},
    saved::{
        data::Data,
        format,
        machine::Boxed,
        read::{from_data, from_own_data},
        slot::Slot,
        types::{Connecting, Link, ReflectLink, Saveable, Types},
        writer::{VARIABLES, Writer, Written},
    },
    sync::Lent,
};
use bevy_curve::Curve;
use bevy_ecs::{component::Mutable, prelude::*};
use bevy_reflect::{Reflect, impl_reflect_opaque};
use core::future::pending;
use std::sync::Arc;

/// What an animation has found out since it began. Saves hold these names.
#[derive(Clone, Debug, Reflect)]
pub struct Course<V> {
    /// The field's value from before it, once that has been read.
    before: Option<V>,
    /// The reading of the clock at which the motion begins, until it has.
    delay_ends: Option<u64>,
    is_moving: bool,
}

/// The value that `restore` puts back. An older guard that goes first changes it.
#[derive(Clone)]
pub struct ToRestore<V>(Age, Arc<Lent<V>>);

impl<V> core::fmt::Debug for ToRestore<V> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_tuple("ToRestore").finish_non_exhaustive()
    }
}

impl_reflect_opaque!((in bevy_yield) ToRestore<V: Saveable>(Clone, Link));

impl<V: Saveable> Link for ToRestore<V> {
    fn detached(&self) -> Self {
        match self.1.visit(|value| value.clone()) {
            Some(value) => Self(self.0, Arc::new(Lent::new(value))),
            None => self.clone(),
        }
    }

    /// It must not change the snapshot that it came from.
    fn connect(&mut self, _: &mut Connecting) {
        *self = self.detached();
    }

    fn write(&self, writer: Writer) -> Written {
        let value = self.1.visit(|value| Types::of::<V>().write(value, writer));
        let mut fields = writer.fields();
        fields.add_order(self.0);
        fields.add(VARIABLES, value.unwrap_or_else(|| writer.fields().end()));
        fields.end()
    }

    fn from_data(data: &Data) -> Result<Self, String> {
        let saved: format::ToRestore = from_own_data(data)?;
        Ok(Self(Age::loaded(saved.order), Arc::new(Lent::new(from_data(&saved.variables)?))))
    }

    fn map_entities(&mut self, mapper: &mut dyn EntityMapper) -> bool {
        *self = self.detached();
        self.1.visit(|value| Types::of::<V>().map_entities(value, mapper)) == Some(true)
    }
}

impl<R> Making<'_, R> {
    /// An animation with no `restore` has no slot for that, so that its frame holds no link.
    pub fn animate<C, V, F, E, How>(
        self,
        ending: Slot<()>,
        course_slot: Slot<Course<V>>,
        restore_slot: Option<Slot<ToRestore<V>>>,
        animation: Animation<C, V, F, E, How>,
    ) -> Boxed<Result>
    where
        C: Component<Mutability = Mutable>,
        V: Animatable<How> + Send + Sync + 'static,
        How: 'static,
        F: Fn(&mut C) -> &mut V + Clone + Send + 'static,
        E: Curve<f32> + Send + 'static,
    {
        let frame = self.machine.frame();
        let ended = frame.copy(ending);
        let loaded = frame.copy(course_slot);
        let mut to_restore = restore_slot.and_then(|slot| frame.copy(slot));
        let mut wait = self.wait.clone();
        self.wait.run(Box::pin(async move {
            let mut course = match loaded {
                Some(course) => course,
                None => {
                    let Ok(delay) = animation.delay_in_nanos().map_err(fail) else { return pending().await };
                    let (before, kept) = animation.jump_to_start()?;
                    to_restore = kept.map(|value| ToRestore(Age::now(), Arc::new(Lent::new(value))));
                    if let (Some(slot), Some(to_restore)) = (restore_slot, &to_restore) {
                        wait.put(slot, to_restore.clone());
                    }
                    let delay_ends = (delay > 0).then(|| wait.state.since.time.saturating_add(delay));
                    let course = Course { before, delay_ends, is_moving: false };
                    wait.put(course_slot, course.clone());
                    course
                }
            };
            let _restore =
                to_restore.map(|ToRestore(age, kept)| animation.restore_guard(kept, age)).transpose()?;

            let was_moving = course.is_moving;
            let delay_ends = course.delay_ends.take();
            if let Some(time) = delay_ends {
                Waiting::at(wait.site, until_delay_ends(time.into())).await;
                let frame = with_current(|current| current.frame());
                wait.is_restored = false;
                wait.update(|state| {
                    state.since.time = time;
                    state.since.frames = frame;
                });
            }
            let before = match course.before.take() {
                Some(before) => before,
                None => animation.read_field()?,
            };
            wait.put(course_slot, Course { before: Some(before.clone()), delay_ends: None, is_moving: true });

            let target = animation.target();
            let motion = animation.into_motion(before)?;
            let lands_at_once = (motion.is_instant() && !was_moving).then_some(wait.state.since.time);
            let at_once_from = delay_ends.or(lands_at_once).map(u128::from);
            SavedStep::new(wait, motion, ending, ended).run(target, at_once_from).await
        }))
    }
}
