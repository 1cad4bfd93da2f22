//! Writes code for the tests to include.

mod bodies;
mod recipes;

use std::{env, fs, path::PathBuf};

fn main() {
    let folder = PathBuf::from(env::var("OUT_DIR").unwrap());
    fs::write(folder.join("bodies.rs"), bodies::generate()).unwrap();
    for (name, code) in recipes::extract() {
        fs::write(folder.join(name + ".rs"), code).unwrap();
    }
}
