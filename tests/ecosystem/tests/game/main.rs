//! The library in a game that has all of Bevy, and the crates that are used beside it.

/// Brings in the code under one heading of `docs/recipes.md`.
macro_rules! recipe {
    ($name:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $name, ".rs"));
    };
}

mod actors;
mod camera;
mod flow;
mod harness;
mod inspector;
mod moonshine;
mod netcode;
mod physics;
mod remote;
mod replication;
mod rollback;
mod saved_recipes;
mod scenes;
mod ui;

mod testing_one {
    recipe!("testing_one");
}
