//! Coroutines that are plain data, and so can be saved, cloned and rolled back.
//!
//! `#[saved]` turns a body into a loop over segments, which keeps its variables in a frame. The component
//! owns the frames. An ordinary task runs that loop and awaits ordinary waits, and can be made again from
//! the frames. `docs/architecture.md` lists these files in the order to read them.

mod attach;
mod bodies;
mod body;
mod changes;
mod check;
mod co;
mod code;
mod complete;
mod component;
mod data;
mod encoding;
mod entry;
mod error;
mod fit;
mod fit_frame;
mod format;
mod frame;
mod guards;
mod handles;
mod hooks;
mod items;
mod leftovers;
mod loader;
mod machine;
mod marks;
mod migration;
mod names;
mod outline;
mod places;
mod probes;
mod read;
mod record;
mod register;
mod run;
mod samples;
mod scopes;
mod shape;
mod slot;
mod start;
mod subscription;
mod tasks;
mod types;
mod view;
mod waits;
mod walk;
mod write;
mod writer;

/// Turns an `async fn` into a body that can be saved, loaded and rolled back.
///
/// Its first argument is a [`SavedCo`]. Calling the function with the other arguments gives a
/// [`SavedBody`], for [`SavedCoroutines`] or for `co.call`. The variables that are used after an await
/// must be `Reflect` and `Clone`. The package's `docs/saving.md` says what can be awaited, and how to
/// patch a body that players have saved.
///
/// ```
/// # use {bevy_app::App, bevy_ecs::prelude::*, bevy_time::TimePlugin, bevy_yield::prelude::*};
/// #[derive(Component, Clone)]
/// struct Distance(f32);
///
/// #[saved]
/// async fn patrol(co: SavedCo, step: f32) -> Result {
///     loop {
///         co.with(|distance: &mut Distance| distance.0 += step)?;
///         co.seconds(0.5).await;
///     }
/// }
///
/// let mut app = App::new();
/// app.add_plugins((TimePlugin, CoroutinePlugin::default())).register_saved::<patrol>();
/// let guard = app.world_mut().spawn((Distance(0.0), SavedCoroutines::new(patrol(10.0)))).id();
/// app.step_frames(20);
/// let save = ron::to_string(app.world().get::<SavedCoroutines>(guard).unwrap()).unwrap();
///
/// let loaded: SavedCoroutines = ron::from_str(&save).unwrap();
/// let twin = app.world_mut().spawn((Distance(0.0), loaded)).id();
/// app.step_frames(10);
/// assert_eq!(app.world().get::<Distance>(twin).unwrap().0, 10.0);
/// ```
pub use bevy_yield_macros::saved;
pub use {
    attach::SavedInert,
    body::{SavedBody, SavedCoroutine},
    check::{Misfit, OutlineCheck, OutlineError, SavedOutlines},
    co::SavedCo,
    code::SavedFn,
    complete::{begin_load, end_load},
    component::SavedCoroutines,
    error::SaveError,
    register::RegisterSaved,
    subscription::SavedSubscription,
};
pub(crate) use {
    changes::follow_changes,
    complete::complete_loads,
    view::{BodyView, View, WaitView, bodies_of},
};

use crate::owner::{BecameDisabled, SavedBehaviours};
use bevy_app::App;
use bevy_ecs::reflect::AppTypeRegistry;

pub(crate) fn set_up(app: &mut App) {
    app.init_resource::<loader::Loader>()
        .init_resource::<bodies::Bodies>()
        .init_resource::<changes::Changes>()
        .insert_resource(SavedBehaviours { start: start::start_behaviour, stop: start::stop_behaviours })
        .init_resource::<AppTypeRegistry>()
        .register_type::<SavedCoroutines>();
    subscription::note_entity_events::<BecameDisabled>();
    subscription::prepare_entity_events::<BecameDisabled>(app.world_mut());
}

/// What the code from `#[saved]` calls. It is not for use by hand, and changes with the macro.
pub mod generated {
    pub use super::{
        body::new_body,
        code::code,
        items::saved_items,
        machine::{DEFAULTS, Machine, SUSPEND, arrived},
        marks::{Fingerprint, Fingerprints},
        probes::{Probe, Untold, same_type},
        scopes::{Declared, Taken},
        shape::{CleanUpShape, LayoutCell, Place, Shape, Variable, WaitShape},
        slot::{Slot, empty, slot},
        waits::{awaited, called},
    };
    pub use crate::coroutine::Never;
}
