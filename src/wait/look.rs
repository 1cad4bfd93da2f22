//! Waits that look at the world once per frame.

use crate::{
    co::CoEntity,
    error::Site,
    runtime::{Until, Wait, WaitContext, Waiting, try_world},
};
use bevy_ecs::prelude::*;
use core::{ops::ControlFlow, panic::Location};

/// Looks at once and then in each frame, until `look` gives something or fails.
pub(super) fn each_frame_until<T, F>(site: Site, describe: fn() -> String, look: F) -> Waiting<Look<F>>
where
    F: FnMut(&mut World) -> Result<Option<T>>,
{
    Waiting::at(site, Look { look, describe })
}

pub(super) struct Look<F> {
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
    /// Waits until a test of one component gives `true`. It tests at once and then once per frame, with
    /// no system as [`Co::until`](crate::Co::until) needs, and gives `Err` if the component goes.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
    /// #[derive(Component)]
    /// struct Health(u32);
    ///
    /// async fn die(co: Co) -> Result {
    ///     co.me().until(|health: &Health| health.0 == 0).await?;
    ///     co.despawn().await
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let enemy = runner.world_mut().spawn((Health(0), Coroutines::new(die))).id();
    /// # assert!(runner.world().get_entity(enemy).is_err());
    /// ```
    #[track_caller]
    pub fn until<C: Component>(
        self,
        mut test: impl FnMut(&C) -> bool + Send,
    ) -> impl Future<Output = Result> + Send {
        each_frame_until(
            Location::caller(),
            || "a condition".into(),
            move |world| {
                let component = world.get(self.id()).ok_or_else(|| self.lacks::<C>(world))?;
                Ok(test(component).then_some(()))
            },
        )
    }

    /// Waits until a component is changed or inserted, counting from when this is first awaited.
    /// It looks once per frame, and gives `Err` if the entity goes.
    #[track_caller]
    pub fn changed<C: Component>(self) -> impl Future<Output = Result> + Send {
        let mut last_look = None;
        each_frame_until(
            Location::caller(),
            || "a component to change".into(),
            move |world| {
                // Later writes get a newer tick than this, even those made in this same pass.
                let now = world.increment_change_tick();
                let entity = world
                    .get_entity(self.id())
                    .ok()
                    .filter(|_| self.exists(world))
                    .ok_or_else(|| self.missing())?;
                let looks = last_look.replace(now).zip(entity.get_change_ticks::<C>());
                Ok(looks.is_some_and(|(last, ticks)| ticks.is_changed(last, now)).then_some(()))
            },
        )
    }
}
