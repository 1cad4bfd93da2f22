//! Runs an example with nobody at the keys, for CI and the gallery.
//!
//! With `EXAMPLE_FRAMES` set, it runs that many frames of 100 ms, draws the last of them, and exits. With
//! `EXAMPLE_PICTURES` too, it saves the last 40 in that folder.

use bevy::{
    diagnostic::FrameCount,
    prelude::*,
    render::view::screenshot::{Screenshot, save_to_disk},
    time::TimeUpdateStrategy,
};
use std::{env, time::Duration};

const PICTURES: u32 = 40;
const WARM_UP: u32 = 25;

pub fn plugin(app: &mut App) {
    let Ok(frames) = env::var("EXAMPLE_FRAMES") else { return };
    let frames: u32 = frames.parse().expect("EXAMPLE_FRAMES is to be a number");
    // A picture takes some frames to come back from the GPU.
    let exit = move |count: Res<FrameCount>, pictures: Query<&Screenshot>, mut commands: Commands| {
        if count.0 >= frames && pictures.is_empty() {
            commands.write_message(AppExit::Success);
        }
    };
    let folder = env::var("EXAMPLE_PICTURES").ok();
    let first = if folder.is_some() { frames.saturating_sub(PICTURES) } else { frames };
    let record = move |count: Res<FrameCount>, mut camera: Single<&mut Camera>, mut commands: Commands| {
        // Drawing in software is slow, so it begins just in time for the shaders to be ready.
        camera.is_active = count.0 + WARM_UP >= first;
        if let Some(folder) = &folder
            && (first..frames).contains(&count.0)
        {
            let file = format!("{folder}/{:05}.png", count.0);
            commands.spawn(Screenshot::primary_window()).observe(save_to_disk(file));
        }
    };
    app.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_millis(100)))
        .add_systems(Update, record)
        .add_systems(Last, exit);
}
