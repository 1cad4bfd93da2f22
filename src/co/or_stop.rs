use crate::{error::CoroutineError, runtime::take_misuse};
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
    ///
    /// It hides no misuse. If the coroutine has just been told of one, such as
    /// [`WorldInUse`](CoroutineError::WorldInUse), this gives that error instead.
    fn or_stop(self) -> Result<T>;
}

impl<T> OrStop<T> for Option<T> {
    fn or_stop(self) -> Result<T> {
        self.ok_or_else(|| match take_misuse() {
            Some(misuse) => misuse.into(),
            None => BevyError::ignore(CoroutineError::StoppedItself),
        })
    }
}

impl<T, E> OrStop<T> for Result<T, E> {
    fn or_stop(self) -> Result<T> {
        self.ok().or_stop()
    }
}
