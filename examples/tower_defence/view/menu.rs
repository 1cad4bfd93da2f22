//! Pausing, double speed, skipping and restarting.

use super::*;
use crate::game::director::{INTRO, new_game};

pub fn plugin(app: &mut App) {
    let open = |mut commands: Commands| {
        _ = commands.start_coroutine(Coroutine::new(menu).clock(Clock::Real).unless_running())
    };
    let skip = |mut commands: Commands| commands.coroutine_group(INTRO).skip();
    let restart = |mut commands: Commands| _ = commands.start_coroutine(new_game());
    let change_speed = |mut time: ResMut<Time<Virtual>>| {
        let other = 3.0 - time.relative_speed();
        time.set_relative_speed(other);
    };
    app.add_systems(
        Update,
        (
            open.run_if(pressed(KeyCode::KeyP)),
            skip.run_if(pressed(KeyCode::Space)),
            restart.run_if(pressed(KeyCode::KeyR)),
            change_speed.run_if(pressed(KeyCode::KeyF)),
        ),
    );
}

#[derive(Component)]
pub struct Menu;

/// It is on the real clock, so it is not among the gameplay that it holds.
async fn menu(co: Co) -> Result {
    let _paused = co.gameplay().hold();
    let screen = Node { width: percent(100), height: percent(100), ..default() };
    let veil = co.spawn((Menu, screen, BackgroundColor(stage::NIGHT.with_alpha(0.9)), GlobalZIndex(1)));
    let _veil = co.despawn_on_drop(veil);
    let column = co.spawn((stage::column(-200.0), ChildOf(veil), children![stage::text("Paused", 32.0)]));
    let [resume, restart] =
        ["Resume", "Restart"].map(|label| co.on(co.spawn((stage::button(label, 200.0), ChildOf(column)))));
    co.on(column).branch(async |co: Co| {
        co.animate(0.5, |node: &mut Node| &mut node.top).to(px(170)).ease(EaseFunction::BackOut).await
    });
    let choices = (
        resume.event::<PointerClick>(),
        co.until_next(pressed(KeyCode::KeyP)),
        restart.event::<PointerClick>(),
    );
    if let Won::C(_) = race(choices).await {
        co.world(|world| world.start_coroutine(new_game()));
    }
    Ok(())
}
