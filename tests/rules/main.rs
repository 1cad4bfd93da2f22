//! The rules in `docs/rules.md`, one file for each behaviour.

#[path = "../common/mod.rs"]
mod common;

#[cfg(feature = "animate")]
mod animation;
#[cfg(feature = "asset")]
mod assets;
mod bare;
mod branches;
mod circles;
mod cleanup;
#[cfg(feature = "clip")]
mod clips;
mod clocks;
mod combinators;
mod conditions;
mod conveniences;
mod crowds;
mod custom_wait;
mod enumerators;
mod faults;
mod growth;
mod handles;
mod helpers;
mod lifetimes;
mod limits;
mod listening;
mod motion;
mod nesting;
mod no_drift;
mod outside;
mod passes;
mod pausing;
mod rates;
mod restarting;
#[cfg(feature = "scene")]
mod scenes;
mod skipping;
mod starting;
#[cfg(feature = "state")]
mod states;
mod stopping;
mod succession;
mod switches;
mod threads;
mod timing;
mod traces;
mod world;
