use bevy_ecs::entity::Entity;

/// What a coroutine waits and reaches the world through. Every body is given one.
///
/// It is a `Copy` wrapper of the entity that owns the coroutine. Waits count on the clock of
/// whichever coroutine awaits them. World access is immediate and scoped to a closure, so no borrow
/// can cross an `.await`.
///
/// ```
/// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*, core::time::Duration};
/// #[derive(Component, Clone)]
/// struct Health(u32);
///
/// async fn regenerate(co: Co) -> Result {
///     while co.get::<Health>()?.0 < 100 {
///         co.seconds(1.0).await;
///         co.with(|health: &mut Health| health.0 += 10)?;
///     }
///     Ok(())
/// }
/// # let mut runner = CoroutineRunner::new();
/// # let handle = runner.world_mut().spawn(Health(90)).start_coroutine(regenerate);
/// # runner.tick(Duration::from_secs(1));
/// # assert_eq!(handle.status(), CoroutineStatus::Finished);
/// ```
///
/// # Misuse
///
/// A `Co` only works inside a running coroutine, and cannot reach the world again from inside a
/// world closure. Methods that return a `Result` then give an error that says so. The others fail
/// the coroutine with that error, or panic with it if no coroutine is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "save", derive(bevy_reflect::Reflect))]
pub struct Co {
    entity: Entity,
}

impl Co {
    pub(crate) fn new(entity: Entity) -> Self {
        Self { entity }
    }

    /// The entity that owns the coroutine.
    #[inline]
    pub fn entity(self) -> Entity {
        self.entity
    }
}
