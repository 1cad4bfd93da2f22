//! What rollback costs for a fighter's script, against nine frames of the same text as an ordinary coroutine.

use crate::{
    harness::{FRAME, median},
    report::{figure, header},
    saved::micros,
};
use bevy::prelude::*;
use bevy_yield::{prelude::*, run_manual_coroutines};
use std::hint::black_box;

const FIGHTERS: u32 = 1_000;
const TURNS: usize = 31;

#[derive(Component, Clone)]
struct Distance(f32);

#[saved]
async fn saved_fighter(co: SavedCo, rest: f32) -> Result {
    co.on_end(|_| {});
    let mut combo = 0_u32;
    loop {
        combo += 1;
        co.call(saved_dash(combo % 3 + 1)).await?;
        co.seconds(rest).await;
    }
}

#[saved]
async fn saved_dash(co: SavedCo, steps: u32) -> Result {
    for _ in 0..steps {
        co.with(|it: &mut Distance| it.0 += 1.0)?;
        co.next_frame().await;
    }
    Ok(())
}

async fn fighter(co: Co, rest: f32) -> Result {
    co.on_end(|_| {});
    let mut combo = 0_u32;
    loop {
        combo += 1;
        co.call(move |co: Co| dash(co, combo % 3 + 1)).await?;
        co.seconds(rest).await;
    }
}

async fn dash(co: Co, steps: u32) -> Result {
    for _ in 0..steps {
        co.with(|it: &mut Distance| it.0 += 1.0)?;
        co.next_frame().await;
    }
    Ok(())
}

fn arena(fighter: fn(f32) -> Coroutine) -> World {
    let mut app = App::new();
    app.add_plugins(CoroutinePlugin::default()).init_resource::<Time>().register_saved::<saved_fighter>();
    for index in 0..FIGHTERS {
        let rest = (index % 8) as f32 * 0.02;
        app.world_mut().spawn(Distance(0.0)).start_coroutine(fighter(rest).clock(Clock::Manual));
    }
    std::mem::take(app.world_mut())
}

fn frame(world: &mut World) {
    world.resource_mut::<Time>().advance_by(FRAME);
    run_manual_coroutines(world);
}

fn nine_frames(world: &mut World) {
    for _ in 0..9 {
        frame(world);
    }
}

/// It gets one frame further.
fn with_snapshots(world: &mut World) {
    let mut fighters = world.query::<(&mut Distance, &mut SavedCoroutines)>();
    let mut history = Vec::<Vec<_>>::new();
    for _ in 0..9 {
        frame(world);
        history.push(fighters.iter(world).map(|(distance, all)| (distance.clone(), all.clone())).collect());
    }
    for ((mut distance, mut all), then) in fighters.iter_mut(world).zip(&history[0]) {
        distance.clone_from(&then.0);
        all.clone_from(&then.1);
    }
}

fn with_checksums(world: &mut World) {
    let mut fighters = world.query::<&SavedCoroutines>();
    for _ in 0..9 {
        frame(world);
        black_box(fighters.iter(world).fold(0, |sum, all| sum ^ all.checksum()));
    }
}

fn distance(world: &mut World) -> f32 {
    world.query::<&Distance>().iter(world).map(|it| it.0).sum()
}

fn time(work: fn(&mut World), world: &mut World) -> f64 {
    // The other side's turn has emptied the caches.
    work(world);
    micros(|| work(world))
}

/// A title, the work, and how many frames that undoes.
type Row = (&'static str, fn(&mut World), usize);

pub fn costs() {
    let rows: [Row; 3] = [
        ("Nine frames", nine_frames, 0),
        ("With nine snapshots and a restore", with_snapshots, 8),
        ("With nine checksums", with_checksums, 0),
    ];
    header(&["1,000 saved fighters", "µs", "÷ nine ordinary frames"]);
    for (title, work, undone) in rows {
        let mut saved = arena(|rest| saved_fighter(rest).into());
        let mut ordinary = arena(|rest| Coroutine::new(move |co: Co| fighter(co, rest)));
        let turns: Vec<_> =
            (0..TURNS).map(|_| (time(work, &mut saved), time(nine_frames, &mut ordinary))).collect();
        for _ in 0..2 * TURNS * undone {
            frame(&mut saved);
        }
        assert_eq!(distance(&mut saved), distance(&mut ordinary), "unequal work in: {title}");
        let micros = median(turns.iter().map(|turn| turn.0).collect());
        let ratio = median(turns.iter().map(|turn| turn.0 / turn.1).collect());
        println!("| {title} | {} | {} |", figure(micros), figure(ratio));
    }
}
