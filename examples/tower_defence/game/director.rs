//! One game, from the intro to its last wave.

use super::{
    enemies::{Boss, Enemy, send},
    *,
};

/// The group to skip for those who have seen the intro.
pub const INTRO: &str = "intro";

/// How many come in each wave, how far apart, and what they are.
pub const WAVES: [(u32, f32, Enemy); 4] = [
    (6, 1.0, Enemy { health: 30.0, speed: 90.0, bounty: 8 }),
    (12, 0.45, Enemy { health: 25.0, speed: 160.0, bounty: 5 }),
    (10, 0.9, Enemy { health: 70.0, speed: 80.0, bounty: 12 }),
    (1, 0.0, Enemy { health: 900.0, speed: 55.0, bounty: 100 }),
];

/// Something to tell the player.
#[derive(Event, Clone)]
pub struct Announce(pub String);

pub fn plugin(app: &mut App) {
    app.register_saved::<direct>();
}

/// Begins a game, in place of any earlier one.
pub fn new_game() -> Coroutine {
    Coroutine::from(direct()).clock(Clock::Fixed).no_drift().replace()
}

#[saved]
async fn direct(co: SavedCo) -> Result {
    co.on_end(clear_board);
    co.resource(|score: &mut Score| *score = Score { lives: 5, ..Score::default() })?;
    co.branch(Coroutine::from(intro()).group(INTRO)).await?;

    let verdict =
        match try_race((co.on_resource::<Score>().until(|it: &Score| it.lives == 0), waves())).await? {
            Won::A(()) => "The gate has fallen. R: play again",
            Won::B(()) => "The gate stands! R: play again",
        };
    let _over = co.group(ACTORS).hold();
    loop {
        co.trigger(Announce(verdict.into()));
        co.seconds(3.0).await;
    }
}

/// A skip leaves the player with the same gold.
#[saved]
async fn intro(co: SavedCo) -> Result {
    for line in ["They come at dusk.", "Choose a tower, and click a pad.", "Here is your gold."] {
        co.trigger(Announce(line.into()));
        co.seconds(2.0).await;
    }
    for _ in 0..24 {
        co.resource(|score: &mut Score| score.gold += 5)?;
        co.seconds(0.04).await;
    }
    Ok(())
}

#[saved]
async fn waves(co: SavedCo) -> Result {
    for (wave, (count, gap, enemy)) in (1..).zip(WAVES).collect::<Vec<_>>() {
        co.resource(|score: &mut Score| score.wave = wave)?;
        co.trigger(Announce(format!("Wave {wave}")));
        co.seconds(3.0).await;
        for _ in 0..count {
            let sent = send(*co, enemy, map::PATH[0], 1)?;
            if wave == WAVES.len() {
                sent.insert(Boss)?;
            }
            co.seconds(gap).await;
        }
        co.wait_while(any_with_component::<Enemy>).await;
    }
    Ok(())
}

fn clear_board(world: &mut World) {
    let mut pieces = world.query_filtered::<Entity, (With<Piece>, Allow<Disabled>)>();
    for piece in pieces.iter(world).collect::<Vec<_>>() {
        world.despawn(piece);
    }
}
