use crate::error::CoroutineError;
use bevy_ecs::error::{BevyError, Result};

/// Turns a failure that is normal in a game, such as a target that went, into a quiet stop.
///
/// ```
/// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
/// #[derive(Component)]
/// struct Health(u32);
///
/// async fn poison(co: Co, victim: Entity) -> Result {
///     loop {
///         co.on(victim).with(|health: &mut Health| health.0 -= 1).or_stop()?;
///         co.seconds(1.0).await;
///     }
/// }
/// # let handle = CoroutineRunner::new().start(|co: Co| poison(co, Entity::PLACEHOLDER));
/// # assert_eq!((handle.status(), handle.error()), (CoroutineStatus::Stopped, None));
/// ```
pub trait OrStop<T> {
    /// Gives the value, or an error with which the coroutine ends as `Stopped`, with no report.
    fn or_stop(self) -> Result<T>;
}

impl<T> OrStop<T> for Option<T> {
    fn or_stop(self) -> Result<T> {
        self.ok_or_else(|| BevyError::ignore(CoroutineError::StoppedItself))
    }
}

impl<T, E> OrStop<T> for Result<T, E> {
    fn or_stop(self) -> Result<T> {
        self.ok().or_stop()
    }
}
