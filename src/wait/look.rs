//! Waits that look at the world once per frame.

use crate::{
    co::CoEntity,
    error::Site,
    runtime::{Until, Wait, WaitContext, Waiting, try_world},
};
use bevy_ecs::prelude::*;
use core::{ops::ControlFlow, panic::Location};

/// Looks at once and then in each frame, until `look` gives something or fails.
pub(crate) fn each_frame_until<T, F>(site: Site, describe: fn() -> String, look: F) -> Waiting<Look<F>>
where
    F: FnMut(&mut World) -> Result<Option<T>>,
{
    Waiting::at(site, Look { look, describe })
}

pub(crate) struct Look<F> {
    look: F,
    describe: fn() -> String,
}

impl<T, F: FnMut(&mut World) -> Result<Option<T>>> Wait for Look<F> {
    type Output = Result<T>;

    #[inline]
    fn check(&mut self, _: &mut WaitContext) -> ControlFlow<Result<T>, Until> {
        match try_world(&mut self.look).unwrap_or_else(|error| Err(error.into())).transpose() {
            Some(result) => ControlFlow::Break(result),
            None => ControlFlow::Continue(Until::next_look().described(self.describe)),
        }
    }
}

impl CoEntity {
    /// Waits until a component is changed or inserted, counting from when this is first awaited.
    /// It looks once per frame, and gives `Err` if the entity goes.
    #[track_caller]
    pub fn changed<C: Component>(self) -> impl Future<Output = Result> + Send {
        each_frame_until(Location::caller(), || "a component to change".into(), look_for_change::<C>(self))
    }
}

pub(crate) fn look_for_change<C: Component>(
    target: CoEntity,
) -> impl FnMut(&mut World) -> Result<Option<()>> + Send {
    let mut last_look = None;
    move |world| {
        // Later writes get a newer tick than this, even those made in this same pass.
        let now = world.increment_change_tick();
        let entity = world
            .get_entity(target.id())
            .ok()
            .filter(|_| target.exists(world))
            .ok_or_else(|| target.missing())?;
        let looks = last_look.replace(now).zip(entity.get_change_ticks::<C>());
        Ok(looks.is_some_and(|(last, ticks)| ticks.is_changed(last, now)).then_some(()))
    }
}
