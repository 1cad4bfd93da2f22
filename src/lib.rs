//! Unity's coroutines for the Bevy game engine: behaviour that spans frames, as straight-line code.
//!
//! Add [`CoroutinePlugin`], put a [`Coroutines`] component on an entity, and write an `async fn` that
//! takes a [`Co`]. Despawning the entity stops it.
//!
//! ```
//! # use {bevy_app::prelude::*, bevy_ecs::prelude::*, bevy_time::TimePlugin};
//! use bevy_yield::prelude::*;
//!
//! #[derive(Component)]
//! struct Opacity(f32);
//!
//! async fn vanish(co: Co) -> Result {
//!     co.seconds(2.0).await;
//!     co.tween(0.5, |opacity: &mut Opacity, k| opacity.0 = 1.0 - k).await?;
//!     co.despawn().await
//! }
//!
//! let mut app = App::new();
//! app.add_plugins((TimePlugin, CoroutinePlugin::default()));
//! let ghost = app.world_mut().spawn((Opacity(1.0), Coroutines::new(vanish))).id();
//!
//! app.step_frames(160);
//! assert!(app.world().get_entity(ghost).is_err());
//! ```
//!
//! | To | See |
//! |---|---|
//! | Start one | [`Coroutines`], [`CoroutineCommands`], [`EntityCoroutineCommands`], [`AddCoroutine`], [`Coroutine`] |
//! | Wait, listen and reach the world | [`Co`], [`CoEntity`] |
//! | Do several things at once | [`race`], [`join`], [`try_join`], [`Co::timeout`] |
//! | Stop, pause, skip or await one | [`CoroutineHandle`], [`CoroutineGroup`] |
//! | Stun or slow others | [`CoEntity::hold`], [`CoEntity::scale_time`], [`CoGroup`] |
//! | Save, load or roll back one | `SavedCoroutines`, with feature `save` |
//! | Write a new kind of wait | [`Wait`] |
//! | Find out why one is stuck | [`CoroutineTraces`] |
//! | Test one, or run one without a game | [`StepFrames`], [`CoroutineRunner`] |
//! | Port a C# iterator | [`Yield`], [`Generator`] |
//!
//! The [`manual`] has a [guide](manual::guide), [recipes](manual::recipes), a page for those who
//! [come from Unity](manual::unity), one on [saving](manual::saving), and the exact [rules](manual::rules).

#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod age;
mod co;
mod combinator;
mod coroutine;
#[cfg(feature = "diagnostics")]
mod diagnostics;
mod error;
mod generator;
mod handle;
#[cfg(all(doc, not(doctest)))]
pub mod manual;
mod motion;
mod owner;
mod plugin;
mod runner;
mod runtime;
#[cfg(feature = "save")]
mod saved;
mod sync;
mod task;
mod testing;
mod time;
mod trace;
mod trim;
mod wait;

#[cfg(feature = "animate")]
pub use motion::{Animatable, Animation, Linear, Offset, Playback, Playing, Precise, Stable};
#[cfg(feature = "scene")]
pub use owner::{start_coroutine, start_coroutine_with};
#[cfg(feature = "save")]
#[doc(hidden)]
pub use saved::generated as __saved;
#[cfg(feature = "save")]
pub use saved::{
    Misfit, OutlineCheck, OutlineError, RegisterSaved, SaveError, SavedBody, SavedCo, SavedCoroutine,
    SavedCoroutines, SavedFn, SavedInert, SavedOutlines, SavedSubscription, begin_load, end_load, saved,
};
#[cfg(feature = "reflect")]
pub use trace::CoroutineInspector;
#[cfg(feature = "clip")]
pub use wait::ClipEnd;
#[cfg(feature = "asset")]
pub use wait::LoadProgress;
pub use {
    co::{CleanupGuard, CoEntity, CoGroup, OrStop, RunOnce, TimeGuard},
    combinator::{
        JoinArms, RaceArms, TryJoinArms, TryRaceArms, Won, join, join_all, race, race_all, try_join, try_race,
    },
    coroutine::{BodyOutput, Clock, Co, Coroutine, CoroutineStatus, IntoCoroutine},
    error::CoroutineError,
    generator::{Generator, Yield, Yielder},
    handle::{CoroutineHandle, CoroutineResult, Hold, StopOnDrop},
    owner::{AddCoroutine, CoroutineCommands, CoroutineGroup, Coroutines, EntityCoroutineCommands},
    plugin::{
        CoroutinePlugin, CoroutineSystems, RunCoroutines, RunFixedCoroutines, RunLastCoroutines,
        run_manual_coroutines,
    },
    runner::CoroutineRunner,
    runtime::{Until, Wait, WaitContext, Waiting},
    task::WaitWaker,
    testing::StepFrames,
    trace::{BodyTrace, CoroutineTrace, CoroutineTraces, HoldTrace, Remaining, WaitTrace, WorldTraces},
    wait::{Budget, Call, SignalSender, Sleep, Subscription, Ticker},
};
#[cfg(feature = "diagnostics")]
pub use {diagnostics::CoroutineDiagnosticsPlugin, trace::EndingTrace};

/// Everything that most games need. No name clashes with Bevy's prelude.
pub mod prelude {
    pub use crate::{
        AddCoroutine, Clock, Co, CoEntity, Coroutine, CoroutineCommands, CoroutineError, CoroutineHandle,
        CoroutinePlugin, CoroutineRunner, CoroutineStatus, CoroutineSystems, Coroutines,
        EntityCoroutineCommands, Generator, OrStop, RunCoroutines, StepFrames, Won, WorldTraces, Yield,
        Yielder, join, join_all, race, race_all, try_join, try_race,
    };
    #[cfg(feature = "save")]
    pub use crate::{RegisterSaved, SavedCo, SavedCoroutine, SavedCoroutines, SavedOutlines, saved};
    pub use core::ops::ControlFlow;
}
