//! Writes the bodies and patches of `quest.rs` as Rust. `SAVED_SEED` and `SAVED_PATCHES` choose them.

use crate::{
    quest::{self, Statement},
    setting,
};

const PATCHES_OF_EACH: u64 = 10;

pub fn generate() -> String {
    let (first, count) = (setting("SAVED_SEED", 0) << 16, setting("SAVED_PATCHES", 100));
    let (mut code, mut cases) = (String::new(), String::new());
    for seed in first..first + count.div_ceil(PATCHES_OF_EACH) {
        code += &module(&format!("old_{seed}"), &quest::body(seed));
        for number in 0..PATCHES_OF_EACH {
            code += &module(&format!("new_{seed}_{number}"), &quest::patch(seed, number));
            cases += &format!("({seed}, {number}, old_{seed}::BUILD, new_{seed}_{number}::BUILD),\n");
        }
    }
    format!("{code}const CASES: &[(u64, u64, Build, Build)] = &[{cases}];")
}

fn module(name: &str, text: &[Statement]) -> String {
    let lines: Vec<_> = text.iter().map(|statement| statement.to_rust()).collect();
    let build = "Build { register: |app| _ = app.register_saved::<quest>(), start: || quest().into(), first_line: line!() + 1 }";
    format!(
        "mod {name} {{ use super::*; pub const BUILD: Build = {build}; #[saved] async fn quest(co: SavedCo) {{\n{}\n}} }}\n",
        lines.join("\n")
    )
}
