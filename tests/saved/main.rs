//! Saved coroutines, one file for each promise in `docs/saving.md`. `tests/ecosystem` has the tests that need
//! generated code or other crates.

#[path = "../common/mod.rs"]
mod common;

mod cleanup;
mod controls;
mod damage;
mod format;
mod harness;
mod language;
mod loading;
mod patches;
#[cfg(feature = "transform")]
mod stored;
mod values;
mod waits;
