//! Writes code for the tests to include.

mod bodies;
mod patches;
#[allow(dead_code, reason = "the test uses the rest")]
mod quest;
mod recipes;

use std::{env, fs, path::PathBuf};

fn main() {
    let folder = PathBuf::from(env::var("OUT_DIR").unwrap());
    fs::write(folder.join("bodies.rs"), bodies::generate()).unwrap();
    fs::write(folder.join("patches.rs"), patches::generate()).unwrap();
    for (name, code) in recipes::extract() {
        fs::write(folder.join(format!("{name}_saved.rs")), recipes::as_saved(&code)).unwrap();
        fs::write(folder.join(name + ".rs"), code).unwrap();
    }
}

fn setting(name: &str, default: u64) -> u64 {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).map_or(default, |text| text.parse().unwrap())
}
