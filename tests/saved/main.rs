//! Saved coroutines, one file for each promise in `docs/saving.md`. `tests/ecosystem` has the tests that need
//! generated code or other crates.

#[path = "../common/mod.rs"]
mod common;

#[cfg(feature = "animate")]
mod animation;
mod branches;
mod changes;
mod cleanup;
mod controls;
mod custom_wait;
mod damage;
mod format;
mod guards;
mod harness;
mod language;
mod listening;
mod loading;
mod moments;
mod outlines;
mod patches;
#[cfg(feature = "scene")]
mod scenes;
mod starting;
#[cfg(all(feature = "animate", feature = "state", feature = "transform"))]
mod stored;
mod traces;
mod unannotated;
mod values;
mod waits;
