//! Waits that test something once per frame.

use super::Sleep;
use crate::{
    Co, CoEntity,
    error::Site,
    scheduler::{Purpose, fail, pace, try_world},
};
use bevy_ecs::{
    change_detection::Tick,
    prelude::*,
    system::{BoxedSystem, RunSystemError},
};
use core::{future::poll_fn, panic::Location};

/// Tests at once and then in each frame, until `test` gives something.
pub(super) async fn each_frame_until<T>(
    purpose: Purpose,
    site: Site,
    mut test: impl FnMut(&mut World) -> Result<Option<T>>,
) -> Result<T> {
    poll_fn(|cx| pace(cx, site)).await;
    loop {
        if let Some(found) = try_world(&mut test)?? {
            return Ok(found);
        }
        Sleep::next_frame(purpose, site).await;
    }
}

/// Later writes get a newer tick than the one given, even those made in this same pass.
fn mark(world: &mut World) -> Tick {
    world.increment_change_tick()
}

pub(crate) async fn until_gives(
    wanted: bool,
    mut test_now: bool,
    mut system: BoxedSystem<(), bool>,
    site: Site,
) {
    let mut is_initialized = false;
    let test = |world: &mut World| {
        if !core::mem::replace(&mut is_initialized, true) {
            system.initialize(world);
            system.set_last_run(mark(world));
        }
        if !core::mem::replace(&mut test_now, true) {
            return Ok(None);
        }
        match system.run((), world) {
            Ok(result) => Ok((result == wanted).then_some(())),
            Err(RunSystemError::Skipped(_)) => Ok(None),
            Err(RunSystemError::Failed(error)) => Err(error),
        }
    };
    if let Err(error) = each_frame_until(Purpose::Condition, site, test).await {
        fail(error);
        core::future::pending().await
    }
}

impl Co {
    /// Waits until a system gives `true`. Any run condition will do.
    ///
    /// It tests at once, so it costs no frame if that holds already, and then once per frame.
    /// Changes count from the start of the wait. A test that Bevy skips, such as a `Single` with no
    /// match, keeps waiting; one that fails, such as a missing `Res`, fails the coroutine.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
    /// #[derive(Component)]
    /// struct Enemy;
    ///
    /// async fn clear_room(co: Co) {
    ///     co.until(|enemies: Query<&Enemy>| enemies.is_empty()).await;
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # assert_eq!(runner.start(clear_room).status(), CoroutineStatus::Finished);
    /// ```
    #[track_caller]
    pub fn until<M>(self, test: impl IntoSystem<(), bool, M>) -> impl Future<Output = ()> + Send {
        until_gives(true, true, Box::new(IntoSystem::into_system(test)), Location::caller())
    }

    /// Waits while a system gives `true`. Otherwise like [`until`](Self::until).
    #[track_caller]
    pub fn wait_while<M>(self, test: impl IntoSystem<(), bool, M>) -> impl Future<Output = ()> + Send {
        until_gives(false, true, Box::new(IntoSystem::into_system(test)), Location::caller())
    }

    /// Like [`until`](Self::until), but tests from the next frame on, so that one key press ends one
    /// wait and not all that follow it.
    #[track_caller]
    pub fn until_next<M>(self, test: impl IntoSystem<(), bool, M>) -> impl Future<Output = ()> + Send {
        until_gives(true, false, Box::new(IntoSystem::into_system(test)), Location::caller())
    }
}

impl CoEntity {
    /// Waits until a component is changed or inserted, counting from when this is first awaited.
    /// It looks once per frame, and gives `Err` if the entity goes.
    #[track_caller]
    pub fn changed<C: Component>(self) -> impl Future<Output = Result> + Send {
        let mut last_look = None;
        each_frame_until(Purpose::Change, Location::caller(), move |world| {
            let now = mark(world);
            let entity = world.get_entity(self.id()).map_err(|_| self.gone())?;
            let looks = last_look.replace(now).zip(entity.get_change_ticks::<C>());
            let changed = looks.is_some_and(|(last, ticks)| ticks.is_changed(last, now));
            Ok(changed.then_some(()))
        })
    }
}
