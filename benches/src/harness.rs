//! Timing several apps against each other.

use bevy::{
    diagnostic::FrameCountPlugin,
    prelude::*,
    time::{TimePlugin, TimeUpdateStrategy},
};
use std::time::{Duration, Instant};

pub const FRAME: Duration = Duration::from_nanos(16_666_667);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contender {
    Yield,
    Defer,
    Flurx,
    System,
}

impl Contender {
    pub const ALL: [Self; 4] = [Self::Yield, Self::Defer, Self::Flurx, Self::System];

    pub fn name(self) -> &'static str {
        match self {
            Self::Yield => "bevy_yield",
            Self::Defer => "bevy_defer",
            Self::Flurx => "bevy_flurx",
            Self::System => "hand-written",
        }
    }

    pub fn app(self) -> App {
        let mut app = App::new();
        app.add_plugins((TimePlugin, FrameCountPlugin))
            .insert_resource(TimeUpdateStrategy::ManualDuration(FRAME))
            .init_resource::<Banked>();
        match self {
            Self::Yield => app.add_plugins(bevy_yield::CoroutinePlugin::default()),
            Self::Defer => app.add_plugins(bevy_defer::AsyncPlugin::default_settings()),
            Self::Flurx => app.add_plugins(bevy_flurx::FlurxPlugin),
            Self::System => &mut app,
        };
        app.update();
        app
    }
}

/// What all work changes. `x` grows by one for each unit of work, so its sum says how much was done.
#[derive(Component, Default)]
pub struct Position(pub Vec3);

/// The work done on entities that are gone.
#[derive(Resource, Default)]
pub struct Banked(pub f64);

/// One way to do some work: it fills an app with this many entities.
pub type Form = (Contender, fn(&mut App, usize));

pub struct Work {
    pub name: &'static str,
    pub title: &'static str,
    /// The updates that make up one unit of the reported time.
    pub updates: u32,
    /// The entity counts that it is run at, unless others are asked for.
    pub sizes: &'static [usize],
    /// A contender with several forms is given its fastest.
    pub forms: &'static [Form],
}

pub struct Row {
    pub work: &'static Work,
    pub entities: usize,
    times: Vec<(Contender, f64)>,
}

impl Row {
    /// In microseconds.
    pub fn time(&self, of: Contender) -> Option<f64> {
        let times = self.times.iter().filter(|(contender, _)| *contender == of);
        times.map(|&(_, time)| time).reduce(f64::min)
    }
}

pub fn build((contender, fill): Form, entities: usize) -> App {
    let mut app = contender.app();
    fill(&mut app, entities);
    app
}

pub fn compare(work: &'static Work, entities: usize) -> Row {
    // bevy_flurx starts in quadratic time.
    let can_run = |form: &&Form| form.0 != Contender::Flurx || entities <= 10_000;
    let forms: Vec<_> = work.forms.iter().filter(can_run).collect();
    let mut apps: Vec<_> = forms.iter().map(|&&form| build(form, entities)).collect();
    let times = time_updates(&mut apps, work.name);
    let times = forms.iter().zip(times).map(|(form, time)| (form.0, time * f64::from(work.updates)));
    Row { work, entities, times: times.collect() }
}

/// The median microseconds per update of each app, over rounds in which they take turns.
///
/// Panics unless they all did the same work.
pub fn time_updates(apps: &mut [App], what: &str) -> Vec<f64> {
    let slowest = apps.iter_mut().map(|app| warm_up(app, what != "timers")).max().unwrap_or_default();
    // Whole half seconds, so that each round has as many tween restarts, unless frames are so slow
    // that the run would take hours.
    let (rounds, frames) = match slowest.as_micros() {
        0..100 => (21, 1200),
        100..50_000 => (11, 30),
        50_000..400_000 => (3, 30),
        _ => (3, 2),
    };
    let before: Vec<_> = apps.iter_mut().map(work_done).collect();
    let mut samples = vec![Vec::new(); apps.len()];
    for _ in 0..rounds {
        for (app, samples) in apps.iter_mut().zip(&mut samples) {
            let began = Instant::now();
            (0..frames).for_each(|_| app.update());
            samples.push(began.elapsed().as_secs_f64() * 1e6 / f64::from(frames));
        }
    }

    let done: Vec<_> = apps.iter_mut().zip(before).map(|(app, before)| work_done(app) - before).collect();
    // Each rounds time in its own way, so a timer near a frame's edge may fire in the next.
    let agree = done.iter().all(|amount| (amount - done[0]).abs() <= done[0] * 0.01);
    assert!(agree, "the contenders did different work in `{what}`: {done:?}");
    assert_eq!(done[0] == 0.0, ["asleep", "until"].contains(&what), "`{what}` did {} units of work", done[0]);
    samples.into_iter().map(median).collect()
}

/// Gives the time of a late update. Timers must not be cut short, or they would be out of phase.
fn warm_up(app: &mut App, may_cut_short: bool) -> Duration {
    let (began, mut last) = (Instant::now(), Duration::ZERO);
    for _ in 0..90 {
        let pair_began = Instant::now();
        app.update();
        app.update();
        last = pair_began.elapsed() / 2;
        if may_cut_short && began.elapsed() > Duration::from_secs(8) {
            break;
        }
    }
    last
}

fn work_done(app: &mut App) -> f64 {
    let world = app.world_mut();
    let live: f64 = world.query::<&Position>().iter(world).map(|at| f64::from(at.0.x)).sum();
    live + world.resource::<Banked>().0
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
