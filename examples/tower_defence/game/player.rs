//! Plays the game by itself, for the demo and the tests.

use super::{effects::Kind, towers::Build, *};

/// Pads and towers that win.
pub const PLAN: [(usize, Kind); 9] = [
    (3, Kind::Arrow),
    (2, Kind::Poison),
    (1, Kind::Frost),
    (4, Kind::Arrow),
    (0, Kind::Stun),
    (6, Kind::Arrow),
    (7, Kind::Poison),
    (8, Kind::Arrow),
    (5, Kind::Frost),
];

pub fn plugin(app: &mut App) {
    app.register_saved::<play>();
}

/// Builds each tower as soon as there is gold for it.
pub fn player(plan: &[(usize, Kind)]) -> Coroutine {
    Coroutine::from(play(plan.to_vec())).name("player").clock(Clock::Fixed)
}

#[saved]
async fn play(co: SavedCo, plan: Vec<(usize, Kind)>) -> Result {
    for (pad, kind) in plan {
        co.on_resource::<Score>().until(move |score: &Score| score.gold >= kind.cost()).await?;
        co.trigger(Build { pad, kind });
    }
    Ok(())
}
