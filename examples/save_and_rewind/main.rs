//! A boss whose attack can be saved, loaded and rewound at any moment.
//!
//! With `--features window` it is played in a window. With `--features save` alone it runs by itself,
//! and checks that a loaded run and a rewound one match the first.

mod fight;
#[cfg(not(feature = "window"))]
mod headless;
mod snapshot;
#[cfg(feature = "window")]
#[path = "../common/stage.rs"]
mod stage;
#[cfg(feature = "window")]
mod window;

#[cfg(not(feature = "window"))]
fn main() -> bevy_ecs::error::Result {
    headless::run()
}

#[cfg(feature = "window")]
fn main() -> bevy_app::AppExit {
    window::run()
}
