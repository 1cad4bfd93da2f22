//! The rules in `docs/rules.md`, one file for each behaviour.

#[path = "../common/mod.rs"]
mod common;

#[cfg(feature = "asset")]
mod assets;
mod bare;
mod cleanup;
mod clocks;
mod combinators;
mod conditions;
mod crowds;
mod enumerators;
mod faults;
mod handles;
mod limits;
mod listening;
mod motion;
mod nesting;
mod outside;
mod pausing;
mod skipping;
mod starting;
#[cfg(feature = "state")]
mod states;
mod stopping;
mod threads;
mod timing;
mod traces;
mod world;
