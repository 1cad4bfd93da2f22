//! What `bevy-inspector-egui` draws. `examples/inspector.rs` shows it in a window.

use crate::harness::*;
use bevy_inspector_egui::{bevy_inspector::ui_for_resource, egui};

recipe!("live_traces");

fn drawn_text(app: &mut App) -> String {
    let mut output = egui::Context::default()
        .run_ui(Default::default(), |ui| ui_for_resource::<CoroutineInspector>(app.world_mut(), ui));
    output.textures_delta.clear();
    let text = |shape: egui::epaint::ClippedShape| match shape.shape {
        egui::Shape::Text(text) => Some(format!("{}\n", text.galley.text())),
        _ => None,
    };
    output.shapes.into_iter().filter_map(text).collect()
}

async fn reload(co: Co) {
    co.seconds(2.0).await;
}

#[test]
fn it_shows_what_is_left_of_a_wait_in_each_frame() {
    let mut app = game_with(plugin);
    app.start(|co: Co| co.call(reload));
    for left in ["1.900 s left", "1.800 s left"] {
        let text = drawn_text(app.step_frames(1));
        assert!(text.contains("reload") && text.contains(left), "{text}");
    }
}
