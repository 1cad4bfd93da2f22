use crate::{
    plugin::{CoroutineSystems, RunCoroutines, RunFixedCoroutines, RunLastCoroutines},
    runtime::Scheduler,
};
use bevy_app::prelude::*;
use bevy_diagnostic::{Diagnostic, DiagnosticPath, Diagnostics, RegisterDiagnostic};
use bevy_ecs::{prelude::*, schedule::ScheduleLabel};
use bevy_platform::time::Instant;
use core::{mem, time::Duration};

/// Reports coroutine counts and pass time to Bevy's diagnostics, once per frame.
///
/// The `diagnostics` feature also wraps each resume in a `tracing` span named `coroutine`, at the
/// trace level, with or without this plugin.
///
/// ```
/// # use {bevy_app::App, bevy_diagnostic::DiagnosticsStore, bevy_yield::prelude::*};
/// use bevy_yield::CoroutineDiagnosticsPlugin;
///
/// let mut app = App::new();
/// app.add_plugins((CoroutinePlugin::default(), CoroutineDiagnosticsPlugin::default()));
/// app.world_mut().start_coroutine(|co: Co| co.frames(10));
/// app.update();
///
/// let store = app.world().resource::<DiagnosticsStore>();
/// assert_eq!(store.get(&CoroutineDiagnosticsPlugin::COUNT).unwrap().value(), Some(1.0));
/// ```
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct CoroutineDiagnosticsPlugin {}

impl CoroutineDiagnosticsPlugin {
    /// How many coroutines are running or paused at the end of the frame.
    pub const COUNT: DiagnosticPath = DiagnosticPath::const_new("coroutines/count");
    /// How many times a coroutine began or resumed in the frame.
    pub const RESUMES: DiagnosticPath = DiagnosticPath::const_new("coroutines/resumes");
    /// The milliseconds that the frame's fixed, main and last passes took together, steps included.
    pub const PASS_TIME: DiagnosticPath = DiagnosticPath::const_new("coroutines/pass_time");
}

#[derive(Resource, Default)]
struct Stopwatch {
    started: Option<Instant>,
    total: Duration,
}

impl Plugin for CoroutineDiagnosticsPlugin {
    fn build(&self, app: &mut App) {
        app.init_resource::<Stopwatch>()
            .register_diagnostic(Diagnostic::new(Self::COUNT))
            .register_diagnostic(Diagnostic::new(Self::RESUMES))
            .register_diagnostic(Diagnostic::new(Self::PASS_TIME).with_suffix("ms"))
            .add_systems(RunLastCoroutines, measure.after(Stopping));
        for (schedule, pass) in [
            (RunCoroutines.intern(), CoroutineSystems::Main),
            (RunFixedCoroutines.intern(), CoroutineSystems::Fixed),
            (RunLastCoroutines.intern(), CoroutineSystems::Last),
        ] {
            app.add_systems(schedule, (start.before(pass), stop.after(pass).in_set(Stopping)));
        }
    }
}

#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
struct Stopping;

fn start(mut stopwatch: ResMut<Stopwatch>) {
    stopwatch.started = Some(Instant::now());
}

fn stop(mut stopwatch: ResMut<Stopwatch>) {
    if let Some(started) = stopwatch.started.take() {
        stopwatch.total += started.elapsed();
    }
}

fn measure(
    mut diagnostics: Diagnostics,
    mut stopwatch: ResMut<Stopwatch>,
    scheduler: Res<Scheduler>,
    mut resumes_before: Local<u64>,
) {
    type Paths = CoroutineDiagnosticsPlugin;
    let (count, resumes) = scheduler.runtime().counts();
    let resumes = resumes.saturating_sub(mem::replace(&mut *resumes_before, resumes));
    let pass_time = mem::take(&mut stopwatch.total);
    diagnostics.add_measurement(&Paths::COUNT, || count as f64);
    diagnostics.add_measurement(&Paths::RESUMES, || resumes as f64);
    diagnostics.add_measurement(&Paths::PASS_TIME, || pass_time.as_secs_f64() * 1e3);
}
