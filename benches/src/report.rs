//! The tables.

use crate::{
    harness::{self, Contender, Form, Position, Row},
    heap, loads, rollback, saved, work,
};
use bevy::prelude::*;
use bevy_yield::prelude::*;
use std::{hint::black_box, time::Instant};

const CROWD: usize = 100_000;

pub const SECTIONS: [(&str, fn()); 13] = [
    ("idle", idle),
    ("depth", depth),
    ("animate", animate),
    ("guards", guards),
    ("memory", memory),
    ("allocations", allocations),
    ("closures", closures),
    ("scale", scale),
    ("traces", traces),
    ("saved", saved::costs),
    ("rollback", rollback::costs),
    ("sizes", saved::sizes),
    ("compile", saved::compile_times),
];

pub fn header(columns: &[&str]) {
    println!("\n| {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len() - 1));
}

/// Three significant figures.
pub fn figure(value: f64) -> String {
    let decimals = 2 - value.max(0.01).log10().floor() as i32;
    let scale = 10_f64.powi(decimals);
    format!("{:.*}", decimals.clamp(0, 3) as usize, (value * scale).round() / scale)
}

pub fn frame_header() {
    let [ours, defer, flurx, system] = Contender::ALL.map(Contender::name);
    header(&["µs per update", "Entities", ours, defer, flurx, system, "÷ bevy_defer", "÷ hand-written"]);
}

pub fn frame_row(row: &Row) {
    let times @ [ours, defer, _, system] = Contender::ALL.map(|contender| row.time(contender));
    let ratios = [defer, system].map(|other| Some(ours? / other?));
    let cells: Vec<_> =
        times.iter().chain(&ratios).map(|cell| cell.map(figure).unwrap_or_default()).collect();
    println!("| {} | {} | {} |", row.work.title, row.entities, cells.join(" | "));
}

fn against_first(title: &str, labels: &[&str], times: &[f64]) {
    header(&[title, "µs per update", "÷ first"]);
    for (label, time) in labels.iter().zip(times) {
        println!("| {label} | {} | {} |", figure(*time), figure(time / times[0]));
    }
}

fn idle() {
    let sleepers = |count| harness::build(work::asleep::WORK.forms[0], count);
    let mut apps = [sleepers(0), sleepers(CROWD), sleepers(10 * CROWD)];
    let labels = ["The plugin, no coroutines", "100,000 asleep", "1,000,000 asleep"];
    against_first("Idle", &labels, &harness::time_updates(&mut apps, "asleep"));
}

fn depth() {
    let mut apps = [1, 1000, 0].map(|depth| work::depth::app(1000, depth));
    let labels = ["1 call deep", "1,000 calls deep", "No call"];
    against_first("1,000 coroutines resume", &labels, &harness::time_updates(&mut apps, "depth"));
}

fn animate() {
    let mut apps = work::animate::FORMS.map(|(_, build)| build(CROWD));
    let labels = work::animate::FORMS.map(|(label, _)| label);
    against_first("100,000 motions", &labels, &harness::time_updates(&mut apps, "animate"));
}

fn guards() {
    let mut apps = [100, CROWD].map(work::guards::app);
    let title = format!("{} guards on one entity", work::guards::PER_UPDATE);
    let labels = ["Beside 100 others", "Beside 100,000"];
    against_first(&title, &labels, &harness::time_updates(&mut apps, "guards"));
}

fn memory() {
    let bytes = |&(contender, fill): &Form, count: usize| {
        let mut app = contender.app();
        let (_, bytes) = heap::measure(|| {
            fill(&mut app, count);
            (0..3).for_each(|_| app.update());
        });
        bytes as f64 / count as f64
    };
    let [ours, defer, flurx, bare] = work::asleep::WORK.forms else { return };
    header(&["Heap per sleeping coroutine", "Entities", "Bytes"]);
    for (form, count) in [(ours, CROWD), (defer, CROWD), (flurx, 10_000)] {
        println!("| {} | {count} | {:.0} |", form.0.name(), bytes(form, count) - bytes(bare, count));
    }
}

fn allocations() {
    header(&["Allocations in 120 updates", "1,000 entities", "100,000 entities"]);
    for work in work::ALL.iter().filter(|work| ["full", "timers", "motion", "tweens"].contains(&work.name)) {
        let [few, many] = [1_000, CROWD].map(|count| {
            let mut app = harness::build(work.forms[0], count);
            (0..600).for_each(|_| app.update());
            heap::measure(|| (0..120).for_each(|_| app.update())).0
        });
        println!("| {} | {few} | {many} |", work.title);
    }
}

fn closures() {
    let cases =
        [("1 closure", 1, false), ("50, one per entity", 50, false), ("50, another each tween", 50, true)];
    let mut apps = cases.map(|(_, kinds, hops)| work::closures::app(CROWD, kinds, hops));
    // Long enough for the entities to have been through many closures.
    apps.iter_mut().for_each(|app| (0..1200).for_each(|_| app.update()));
    let updates = harness::time_updates(&mut apps, "closures");

    let mut samples = vec![Vec::new(); apps.len()];
    for _ in 0..21 {
        for (app, samples) in apps.iter_mut().zip(&mut samples) {
            let world = app.world_mut();
            let mut query = world.query::<&mut Position>();
            let began = Instant::now();
            (0..20).for_each(|_| query.iter_mut(world).for_each(|mut at| at.0.y += 1.0));
            samples.push(began.elapsed().as_secs_f64() * 1e6 / 20.0);
        }
    }
    header(&["100,000 tweens", "µs per update", "Archetypes", "µs for another system's query"]);
    for (index, samples) in samples.into_iter().enumerate() {
        let (archetypes, query) = (apps[index].world().archetypes().len(), harness::median(samples));
        println!("| {} | {} | {archetypes} | {} |", cases[index].0, figure(updates[index]), figure(query));
    }
}

fn scale() {
    header(&["Load", "Count", "ms", "÷ a tenth of the count"]);
    for &(name, count, load) in loads::ALL {
        let millis = |count| {
            let began = Instant::now();
            load(count);
            began.elapsed().as_secs_f64() * 1e3
        };
        let (tenth, full): (Vec<_>, Vec<_>) = (0..5).map(|_| (millis(count / 10), millis(count))).unzip();
        let (tenth, full) = (harness::median(tenth), harness::median(full));
        println!("| {name} | {count} | {} | {} |", figure(full), figure(full / tenth));
    }
}

fn traces() {
    let app = harness::build(work::asleep::WORK.forms[0], CROWD);
    let began = Instant::now();
    let traces = black_box(app.world().coroutine_traces());
    header(&["Asking for traces", "ms"]);
    println!("| {} coroutines | {} |", traces.len(), figure(began.elapsed().as_secs_f64() * 1e3));
}
