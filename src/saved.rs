//! Coroutines that are plain data, and so can be saved, cloned and rolled back.
//!
//! `#[saved]` turns a body into a loop over segments, which keeps its variables in a frame. An ordinary
//! task runs that loop and awaits ordinary waits. To load one, a new task is given the old one's clock,
//! and makes each wait again with that clock turned back to when the wait began.

mod body;
mod co;
mod component;
mod data;
mod encoding;
mod entry;
mod error;
mod fit;
mod frame;
mod items;
mod live;
mod loading;
mod machine;
mod record;
mod reflection;
mod shape;
mod slot;
mod subscription;
mod waits;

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
pub(crate) use loading::{mark_changed, put_in_order, set_up};
pub use {
    body::{SavedBody, SavedCoroutine, SavedFn},
    co::SavedCo,
    component::SavedCoroutines,
    error::SaveError,
    fit::RegisterSaved,
    subscription::SavedSubscription,
};

/// What the code from `#[saved]` calls. It is not for use by hand, and changes with the macro.
pub mod generated {
    pub use super::{
        body::{new_body, poll_once},
        items::SavedItems,
        machine::{Machine, SUSPEND, arrived},
        shape::{Place, Shape, WaitShape},
        slot::{Slot, slot},
    };
    pub use crate::coroutine::Never;
}
