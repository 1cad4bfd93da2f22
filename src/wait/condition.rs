//! Waits that run a system once per frame.

use super::{SystemTest, look::each_frame_until};
use crate::{coroutine::Co, error::Site, runtime::fail};
use bevy_ecs::prelude::*;
use core::panic::Location;

async fn until_found<Out: 'static, T>(
    mut test: SystemTest<Out>,
    tests_at_once: bool,
    find: impl Fn(Out) -> Option<T>,
    site: Site,
) -> T {
    let look = move |world: &mut World| match test.has_begun() {
        true => test.run(world, &find),
        false => test.begin(world, tests_at_once, &find),
    };
    match each_frame_until(site, || "a condition".into(), look).await {
        Ok(found) => found,
        Err(error) => {
            fail(error);
            core::future::pending().await
        }
    }
}

pub(crate) fn until_gives(
    wanted: bool,
    tests_at_once: bool,
    test: SystemTest<bool>,
    site: Site,
) -> impl Future<Output = ()> + Send {
    until_found(test, tests_at_once, move |result| (result == wanted).then_some(()), site)
}

impl Co {
    /// Waits until a system gives `true`. Any run condition will do.
    ///
    /// It tests at once, so it costs no frame if that holds already, and then once per frame.
    /// Changes, messages and removals count from the start of the wait. A test that Bevy skips, such
    /// as a `Single` with no match, keeps waiting; one that fails, such as a missing `Res`, fails the
    /// coroutine.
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
        until_gives(true, true, SystemTest::new(test), Location::caller())
    }

    /// Waits while a system gives `true`. Otherwise like [`until`](Self::until).
    #[track_caller]
    pub fn wait_while<M>(self, test: impl IntoSystem<(), bool, M>) -> impl Future<Output = ()> + Send {
        until_gives(false, true, SystemTest::new(test), Location::caller())
    }

    /// Like [`until`](Self::until), but tests from the next frame on, so that one key press ends one
    /// wait and not all that follow it.
    #[track_caller]
    pub fn until_next<M>(self, test: impl IntoSystem<(), bool, M>) -> impl Future<Output = ()> + Send {
        until_gives(true, false, SystemTest::new(test), Location::caller())
    }

    /// Like [`until`](Self::until) for a system that gives an `Option`. Gives what it found.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
    /// #[derive(Component)]
    /// struct Enemy;
    ///
    /// async fn acquire(co: Co) -> Result<Entity> {
    ///     Ok(co.until_some(|enemies: Query<Entity, With<Enemy>>| enemies.iter().next()).await)
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let enemy = runner.world_mut().spawn(Enemy).id();
    /// # assert_eq!(runner.start(acquire).take(), Some(enemy));
    /// ```
    #[track_caller]
    pub fn until_some<T: Send + 'static, M>(
        self,
        find: impl IntoSystem<(), Option<T>, M>,
    ) -> impl Future<Output = T> + Send {
        until_found(SystemTest::new(find), true, |found| found, Location::caller())
    }
}
