//! Telling an app of what its saves may name.

use super::{bodies::Bodies, code::SavedFn, guards::note_restorable, shape::Root};
use crate::coroutine::BodyOutput;
use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_reflect::{FromReflect, Reflectable};

/// The methods on `App` that let a save find its bodies and types. Call them before any load.
pub trait RegisterSaved: sealed::Sealed {
    /// Registers a body that coroutines start with, and all that its text calls, starts or branches. See
    /// [`saved`](crate::saved) for an example.
    ///
    /// # Panics
    ///
    /// If this body's name is taken. Those that come with it may share theirs, and a save then tells them
    /// apart by their modules.
    #[track_caller]
    fn register_saved<F: SavedFn<Output: BodyOutput>>(&mut self) -> &mut Self;

    /// Registers a state that saved coroutines follow with `stop_on_exit` or `run_in_state`. A save knows
    /// its values by how `Debug` prints them.
    #[cfg(feature = "state")]
    fn register_saved_state<S: bevy_state::state::States>(&mut self) -> &mut Self;

    /// Registers a component for which a helper function calls `restore_on_drop`, and gives the guard to a
    /// saved body. One that the body names in its own text needs no call.
    fn register_saved_restore<C: Component + Clone + FromReflect + Reflectable>(&mut self) -> &mut Self;
}

impl RegisterSaved for App {
    fn register_saved<F: SavedFn<Output: BodyOutput>>(&mut self) -> &mut Self {
        Bodies::add(self.world_mut(), Root::of::<F>());
        if let Some(name) = self.world().resource::<Bodies>().shared_name(F::shape()) {
            panic!(
                "two saved bodies are called `{name}`: give one another name with `#[saved(name = \"..\")]`"
            );
        }
        self
    }

    #[cfg(feature = "state")]
    fn register_saved_state<S: bevy_state::state::States>(&mut self) -> &mut Self {
        crate::owner::note_state_type::<S>();
        self.world_mut().get_resource_or_init::<Bodies>().states.insert(core::any::type_name::<S>().into());
        self
    }

    fn register_saved_restore<C: Component + Clone + FromReflect + Reflectable>(&mut self) -> &mut Self {
        note_restorable::<C>();
        self
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for bevy_app::App {}
}
