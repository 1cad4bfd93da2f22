use bevy_ecs::entity::Entity;
use core::panic::Location;
use std::any::Any;

/// Everything that can go wrong in this library.
///
/// Methods that return Bevy's `Result` hold one of these, which `BevyError::downcast_ref` gives back.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CoroutineError {
    /// The awaited coroutine was stopped.
    #[error("the awaited coroutine was stopped")]
    Stopped,
    /// The awaited coroutine returned an error or panicked.
    #[error("the awaited coroutine failed")]
    Failed,
    /// The awaited coroutine finished, but [`take`](crate::CoroutineHandle::take) has its value.
    #[error("the awaited coroutine's value was already taken with `take`")]
    Taken,
    /// A coroutine awaited its own handle.
    #[error("a coroutine awaited its own handle, which would never end")]
    AwaitedItself,
    /// The deadline of a [`timeout`](crate::Co::timeout) came first.
    #[error("timed out")]
    TimedOut,
    /// The other end of a [`signal`](crate::Co::signal) is gone.
    #[error("the other end of the signal was dropped")]
    Closed,
    /// The entity is despawned, or never existed.
    #[error("entity {0} does not exist")]
    NoEntity(Entity),
    /// The entity lacks a component.
    #[error("entity {entity} has no `{component}`")]
    NoComponent {
        /// The entity that was asked.
        entity: Entity,
        /// The type name of the component or query.
        component: &'static str,
    },
    /// The world lacks the resource with this type name.
    #[error("the resource `{0}` does not exist: insert it, or add the plugin that does")]
    NoResource(&'static str),
    /// An asset could not be loaded.
    #[error("an asset could not be loaded: {0}")]
    Asset(String),
    /// A duration given at this place was NaN.
    #[error("the duration given at {0} is NaN")]
    NotANumber(&'static Location<'static>),
    /// A scale or speed given at this place was negative, infinite or NaN.
    #[error("the scale given at {0} must be finite, and 0 or more")]
    BadScale(&'static Location<'static>),
    /// The animation at this place cannot be played, for this reason.
    #[error("the animation at {0} {1}")]
    BadAnimation(&'static Location<'static>, &'static str),
    /// From [`or_stop`](crate::OrStop::or_stop). A body that returns it is `Stopped`, with no report.
    #[error("the coroutine stopped itself with `or_stop`")]
    StoppedItself,
    /// The [`call`](crate::Co::call) at this place overflowed the yield stack.
    #[error("the call at {0} makes the yield stack deeper than 65,536: is a recursion endless?")]
    TooDeep(&'static Location<'static>),
    /// The [`race_all`](crate::race_all) at this place was given nothing to race.
    #[error("the race at {0} has no arms, so none can win")]
    EmptyRace(&'static Location<'static>),
    /// A wait or call was taken out of the body that began it.
    #[error(
        "a wait or call was moved out of the body that first awaited it: \
         start a coroutine and pass its handle instead"
    )]
    Moved,
    /// A body, step, clean-up or background job panicked with this message.
    #[error("panicked: {0}")]
    Panicked(String),
    /// A `Co` was used where no coroutine is running.
    #[error(
        "a `Co` was used outside any coroutine: use it in a body started with `Coroutines::new` \
         or `start_coroutine`, and reach coroutines from other threads with `co.signal()`"
    )]
    OutsideCoroutine,
    /// The world was asked for inside a closure that already has it.
    #[error(
        "a `Co` asked for the world inside a closure that already has it: \
         use the closure's argument, or move the call out of the closure"
    )]
    WorldInUse,
    /// The app has no [`CoroutinePlugin`](crate::CoroutinePlugin).
    #[error("coroutines cannot run in this world: add `CoroutinePlugin` before starting any")]
    NoPlugin,
    /// The app has no `Time` resource.
    #[error("there is no `Time` to wait on: add `TimePlugin`, `MinimalPlugins` or `DefaultPlugins`")]
    NoTime,
}

impl CoroutineError {
    pub(crate) fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let message = payload
            .downcast_ref::<&str>()
            .copied()
            .or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        Self::Panicked(message.unwrap_or("no message").to_owned())
    }
}

/// The place in a user's code where something was asked for.
pub(crate) type Site = &'static Location<'static>;
