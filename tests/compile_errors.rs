//! What the compiler says about a wrong body. Only the telling words are checked, not the layout.

use std::{env, fs, path::Path, process::Command};

const CASES: [(&str, &str); 7] = [
    (
        "async |co: Co| { let held = std::rc::Rc::new(1); co.next_frame().await; drop(held) }",
        "used across an await",
    ),
    ("async |_: Co| 5_u32", "declare `-> Result<T>` and wrap it in `Ok`"),
    ("async |_: Co| std::io::Result::Ok(())", "return `()`, `!` or Bevy's `Result<T>`"),
    ("|co| async move { co.next_frame().await }", "giving this closure parameter an explicit type"),
    ("async || {}", "expected to take 1 argument"),
    ("async {}", "write `async fn name(co: Co)`"),
    ("async |co: Co| { race([co.next_frame()]).await; }", "as in `race((a, b))`"),
];

#[test]
fn a_wrong_body_is_told_what_to_do() {
    let deps = env::current_exe().unwrap().with_file_name("");
    let is_ours = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        name.starts_with("libbevy_yield-") && name.ends_with(".rlib")
    };
    let builds = fs::read_dir(&deps).unwrap().flatten().filter(is_ours);
    let library = builds.max_by_key(|entry| entry.metadata().unwrap().modified().unwrap()).unwrap().path();

    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join("wrong_body.rs");
    for (body, advice) in CASES {
        fs::write(&source, format!("use bevy_yield::prelude::*;\nfn main() {{ Coroutines::new({body}); }}"))
            .unwrap();
        let output = Command::new(env::var("RUSTC").unwrap_or("rustc".into()))
            .args(["--edition=2024", "--emit=metadata", "--out-dir", env!("CARGO_TARGET_TMPDIR")])
            .arg(format!("--extern=bevy_yield={}", library.display()))
            .arg(format!("-Ldependency={}", deps.display()))
            .arg(&source)
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains(advice), "`{body}` gave no `{advice}`:\n{message}");
    }
}
