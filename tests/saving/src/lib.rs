//! Saved coroutines against generated bodies, and with real crates for saving and for rollback.

#![cfg(test)]

mod generated;
mod moonshine;
mod rollback;
