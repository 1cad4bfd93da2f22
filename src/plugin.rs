//! Where in Bevy's frame the scheduler runs.

use crate::{
    co, owner,
    scheduler::{Pass, Scheduler, Session, enter, report},
};
use bevy_app::{FixedMain, FixedMainScheduleOrder, MainScheduleOrder, prelude::*};
use bevy_ecs::{
    message::MessageCursor,
    prelude::*,
    schedule::{ScheduleLabel, SingleThreadedExecutor},
};

/// Runs coroutines. Add it before starting any.
///
/// Waits on time also need Bevy's `TimePlugin`, which `MinimalPlugins` and `DefaultPlugins` include.
///
/// ```
/// # use {bevy_app::prelude::*, bevy_time::TimePlugin, bevy_yield::prelude::*};
/// App::new().add_plugins((TimePlugin, CoroutinePlugin::default())).update();
/// ```
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct CoroutinePlugin {}

/// The schedule of the main pass, right after `Update`.
#[derive(ScheduleLabel, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RunCoroutines;

/// The schedule of the fixed pass, which ends each fixed step.
#[derive(ScheduleLabel, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RunFixedCoroutines;

/// The schedule of the last pass, which ends each frame.
#[derive(ScheduleLabel, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RunLastCoroutines;

/// Takes the frame count from 0 to 1, between the start-up schedules and the first `First`.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct EndStartup;

/// The passes, each of which resumes whatever is due.
///
/// ```
/// # use {bevy_app::prelude::*, bevy_ecs::prelude::*, bevy_yield::prelude::*};
/// # fn follow_camera() {}
/// App::new()
///     .add_plugins(CoroutinePlugin::default())
///     .add_systems(RunCoroutines, follow_camera.after(CoroutineSystems::Main));
/// ```
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CoroutineSystems {
    /// Runs in [`RunCoroutines`].
    Main,
    /// Runs in [`RunFixedCoroutines`].
    Fixed,
    /// Runs in [`RunLastCoroutines`].
    Last,
}

impl Plugin for CoroutinePlugin {
    fn build(&self, app: &mut App) {
        app.init_resource::<Scheduler>();
        owner::follow_disabled(app);
        co::keep_system_states_fresh(app);
        #[cfg(feature = "reflect")]
        crate::trace::add_inspector(app);

        for label in [RunCoroutines.intern(), RunFixedCoroutines.intern(), RunLastCoroutines.intern()] {
            // A pass needs the whole world, so threads would only add their overhead.
            app.edit_schedule(label, |schedule| {
                schedule.set_executor(SingleThreadedExecutor::new());
            });
        }
        let mut order = app.world_mut().resource_mut::<MainScheduleOrder>();
        order.insert_after(Update, RunCoroutines);
        order.insert_after(Last, RunLastCoroutines);
        order.startup_labels.push(EndStartup.intern());
        let mut order = app.world_mut().resource_mut::<FixedMainScheduleOrder>();
        order.insert_after(FixedLast, RunFixedCoroutines);

        app.add_systems(EndStartup, begin_frame)
            .add_systems(Main, begin_later_frame.before(Main::run_main))
            .add_systems(FixedMain, begin_step.before(FixedMain::run_fixed_main))
            .add_systems(RunCoroutines, main_pass.in_set(CoroutineSystems::Main))
            .add_systems(RunFixedCoroutines, fixed_pass.in_set(CoroutineSystems::Fixed))
            .add_systems(RunLastCoroutines, last_pass.in_set(CoroutineSystems::Last));
    }
}

fn in_session(world: &mut World, f: impl FnOnce(&Session)) {
    // Inserts that never flush, such as `insert_batch`, leave their starts in the world's queue.
    world.flush();
    if let Err(error) = enter(world, f) {
        report(world, error.into());
    }
}

fn begin_frame(world: &mut World) {
    in_session(world, Session::begin_frame);
}

fn begin_later_frame(world: &mut World, mut is_past_startup: Local<bool>) {
    if core::mem::replace(&mut *is_past_startup, true) {
        begin_frame(world);
    }
}

fn begin_step(world: &mut World) {
    in_session(world, Session::begin_fixed_step);
}

fn main_pass(world: &mut World) {
    in_session(world, |session| session.run_pass(Pass::Main));
}

fn fixed_pass(world: &mut World) {
    in_session(world, |session| session.run_pass(Pass::Fixed));
}

fn last_pass(world: &mut World, mut exits: Local<MessageCursor<AppExit>>) {
    in_session(world, |session| session.run_pass(Pass::Last));
    let messages = world.get_resource::<Messages<AppExit>>();
    if messages.is_some_and(|messages| exits.read(messages).count() > 0) {
        in_session(world, Session::stop_everything);
    }
}
