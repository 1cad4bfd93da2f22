//! Saved coroutines beside the same bodies as ordinary ones.

use crate::{
    harness::{self, Contender, Position},
    report::{figure, header},
};
use bevy::{prelude::*, time::TimeUpdateStrategy};
use bevy_yield::prelude::*;
use std::{
    fs,
    process::Command,
    time::{Duration, Instant},
};

const COUNT: usize = 10_000;

macro_rules! bodies {
    ($(#[$saved:meta])? $Co:ident) => {
        use super::*;

        $(#[$saved])?
        pub async fn walk(co: $Co) -> Result {
            let mut steps = 0_u32;
            loop {
                steps += 1;
                co.with(|at: &mut Position| at.0 += Vec3::new(1.0, steps as f32, 0.0))?;
                co.next_frame().await;
            }
        }

        $(#[$saved])?
        pub async fn patrol(co: $Co) -> Result {
            loop {
                for leg in 0..4_u8 {
                    co.with(|at: &mut Position| at.0 += Vec3::new(1.0, leg.into(), 0.0))?;
                    co.seconds(0.5).await;
                }
            }
        }

        $(#[$saved])?
        pub async fn sway(co: $Co) -> Result {
            loop {
                co.tween(0.5, |at: &mut Position, k| at.0 += Vec3::new(1.0, k, 0.0)).await?;
            }
        }
    };
}

mod ordinary {
    bodies!(Co);
}

mod as_data {
    bodies!(
        #[saved]
        SavedCo
    );
}

fn app_of<B: Bundle>(count: usize, coroutines: impl Fn() -> B) -> App {
    let mut app = Contender::Yield.app();
    app.register_saved::<as_data::walk>()
        .register_saved::<as_data::patrol>()
        .register_saved::<as_data::sway>();
    (0..count).for_each(|_| _ = app.world_mut().spawn((Position::default(), coroutines())));
    app
}

pub fn micros(f: impl FnOnce()) -> f64 {
    let began = Instant::now();
    f();
    began.elapsed().as_secs_f64() * 1e6
}

type Work = (&'static str, fn() -> Coroutines, fn() -> SavedCoroutines);

pub fn costs() {
    let works: [Work; 3] = [
        (
            "A resume in each frame",
            || Coroutines::new(ordinary::walk),
            || SavedCoroutines::new(as_data::walk()),
        ),
        (
            "A resume each 0.5 s",
            || Coroutines::new(ordinary::patrol),
            || SavedCoroutines::new(as_data::patrol()),
        ),
        ("Back-to-back tweens", || Coroutines::new(ordinary::sway), || SavedCoroutines::new(as_data::sway())),
    ];
    header(&["10,000 saved coroutines", "µs per update", "÷ ordinary"]);
    for (title, ordinary, saved) in works {
        let frames = harness::time_updates(&mut [app_of(COUNT, ordinary), app_of(COUNT, saved)], "saved");
        println!("| {title} | {} | {} |", figure(frames[1]), figure(frames[1] / frames[0]));
    }
}

pub fn sizes() {
    let mut app = app_of(1, || SavedCoroutines::new(as_data::patrol()));
    app.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_millis(250)));
    header(&["A saved patrol after", "Bytes of RON", "Bytes of postcard"]);
    for (label, frames) in [("Ten seconds", 40), ("Ten hours", 144_000 - 40)] {
        let world = app.step_frames(frames).world_mut();
        let saved = world.query::<&SavedCoroutines>().single(world).unwrap();
        println!(
            "| {label} | {} | {} |",
            ron::to_string(saved).unwrap().len(),
            postcard::to_allocvec(saved).unwrap().len()
        );
    }
}

/// Runs the compiler on one body, against the libraries that this program was built from.
pub fn compile_times() {
    let libraries = std::env::current_exe().unwrap().with_file_name("deps");
    let files = fs::read_dir(&libraries).unwrap().map(|entry| entry.unwrap().path());
    let ours = files.filter(|path| {
        path.to_string_lossy().contains("libbevy_yield-") && path.extension().is_some_and(|it| it == "rlib")
    });
    let ours = ours.max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap();
    let seconds = |awaits: usize, level: &str| {
        let part = |n| {
            format!(
                "let v{n} = total * {n}; if v{n} % 2 == 0 {{ co.seconds(0.5).await; }} total = (total + v{n}) % 97;\n"
            )
        };
        let body: String = (0..awaits).map(part).collect();
        let source = libraries.with_file_name("many_awaits.rs");
        let head =
            "use bevy_yield::prelude::*; pub fn start() -> SavedCoroutines { SavedCoroutines::new(long(1)) }";
        fs::write(&source, format!("{head} #[saved] async fn long(co: SavedCo, mut total: u32) {{ {body} println!(\"{{total}}\") }}")).unwrap();
        let mut rustc = Command::new("rustc");
        rustc
            .args(["--edition=2024", "--crate-type=lib", level, "-L"])
            .arg(&libraries)
            .arg("--out-dir")
            .arg(&libraries);
        rustc.arg(format!("--extern=bevy_yield={}", ours.display())).arg(source);
        harness::median(
            (0..3).map(|_| micros(|| assert!(rustc.status().unwrap().success())) * 1e-6).collect(),
        )
    };
    header(&["Compiling one body", "s for 100 awaits", "s for 200", "Ratio"]);
    for (label, level) in [("Not optimised", "-Copt-level=0"), ("Optimised", "-Copt-level=3")] {
        let (hundred, twice) = (seconds(100, level), seconds(200, level));
        println!("| {label} | {} | {} | {} |", figure(hundred), figure(twice), figure(twice / hundred));
    }
}
