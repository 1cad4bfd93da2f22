use bevy_ecs::prelude::*;
use core::any::Any;
use std::borrow::Cow;

/// The time that a coroutine follows. Choose it with [`Coroutine::clock`](crate::Coroutine::clock).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(any(feature = "reflect", feature = "save"), derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub enum Clock {
    /// Game time, which follows the pause and speed of `Time<Virtual>`.
    #[default]
    Virtual,
    /// Wall time, which goes on while the game is paused. For menus.
    Real,
    /// `Time<Fixed>`. The coroutine counts fixed steps as frames and only resumes in the fixed
    /// pass, so it runs the same at any frame rate.
    Fixed,
    /// Moves only when [`run_manual_coroutines`](crate::run_manual_coroutines) runs, by one frame and
    /// by the delta of the `Time` resource. The coroutine only resumes there. For rollback and replays.
    Manual,
}

impl Clock {
    pub(crate) const ALL: [Self; 4] = [Self::Virtual, Self::Real, Self::Fixed, Self::Manual];
}

/// What a start does about the earlier runs of the same coroutine on its entity.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Overlap {
    #[default]
    Allow,
    Replace,
    Queue,
    Refuse,
}

/// Runs just before a coroutine starts. It is given the task, which this layer cannot name.
pub(crate) type StartHook = Box<dyn FnOnce(&mut World, Entity, &dyn Any) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Options {
    pub name: Option<Cow<'static, str>>,
    pub group: Option<Cow<'static, str>>,
    pub clock: Option<Clock>,
    pub overlap: Overlap,
    pub unscaled: bool,
    pub no_drift: bool,
    pub stop_on_disable: bool,
    pub hooks: Vec<StartHook>,
    #[cfg(feature = "save")]
    pub saved: Option<Box<SavedOptions>>,
}

/// What a saved coroutine has beside the options of any.
#[cfg(feature = "save")]
pub(crate) struct SavedOptions {
    /// Its frames, which this layer cannot name.
    pub run: std::sync::Arc<dyn Any + Send + Sync>,
    pub ties: Ties,
    /// Until its load is complete, the order that it was saved with. Others of that load know it by this.
    pub loaded_order: crate::age::Age,
    pub stopped_at: crate::age::Age,
}

/// What a coroutine follows that its task only knows as dials and hooks.
#[cfg(feature = "save")]
#[derive(Clone, Debug, Default)]
pub(crate) struct Ties {
    pub states: Vec<StateTie>,
    /// The name under which a component has started it.
    pub behaviour: Option<Cow<'static, str>>,
}

#[cfg(feature = "save")]
#[derive(Clone, Debug)]
pub(crate) struct StateTie {
    pub type_name: Cow<'static, str>,
    /// As `Debug` prints it.
    pub value: String,
    /// Leaving the state stops the coroutine, and does not only pause it.
    pub stops: bool,
}
