//! Where in Bevy's frame the runtime runs.

use crate::{
    co, motion, owner,
    runtime::{Clients, Runtime, Scheduler, enter, report},
    time::Pass,
    wait,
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

/// Reads Bevy's clocks right after they have moved, before any system can replace one.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct ReadClocks;

/// Stops every coroutine on an `AppExit`. It is the last schedule of all, so it misses none.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct StopOnExit;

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
    /// Runs in `PostUpdate`, after animation and before transforms are propagated.
    #[cfg(feature = "transform")]
    Late,
}

impl Plugin for CoroutinePlugin {
    fn build(&self, app: &mut App) {
        assert!(
            app.world().contains_resource::<MainScheduleOrder>(),
            "`CoroutinePlugin` needs Bevy's main schedule: add it to the main app, or add \
             `MainSchedulePlugin` to this sub-app first",
        );
        let clients = Clients {
            after_end: owner::after_end,
            run_steps: motion::run_steps,
            catch_up_steps: motion::catch_up_steps,
            before_round: wait::run_pumps,
            #[cfg(feature = "save")]
            complete_loads: crate::saved::complete_loads,
        };
        app.insert_resource(Scheduler::new(clients, Box::new(motion::AllSteps::default())));
        owner::follow_disabling(app.world_mut());
        co::keep_system_states_fresh(app);

        let own = [ReadClocks.intern(), StopOnExit.intern()];
        for label in [RunCoroutines.intern(), RunFixedCoroutines.intern(), RunLastCoroutines.intern()]
            .into_iter()
            .chain(own)
        {
            // A pass needs the whole world, so threads would only add their overhead.
            app.edit_schedule(label, |schedule| _ = schedule.set_executor(SingleThreadedExecutor::new()));
        }
        let mut order = app.world_mut().resource_mut::<MainScheduleOrder>();
        order.insert_after(First, ReadClocks);
        order.insert_after(Update, RunCoroutines);
        order.insert_after(Last, RunLastCoroutines);
        order.labels.push(StopOnExit.intern());
        order.startup_labels.push(EndStartup.intern());
        let mut order = app.world_mut().resource_mut::<FixedMainScheduleOrder>();
        order.insert_after(FixedLast, RunFixedCoroutines);

        app.add_systems(EndStartup, begin_frame)
            .add_systems(Main, begin_later_frame.before(Main::run_main))
            .add_systems(ReadClocks, read_clocks)
            .add_systems(FixedMain, begin_step.before(FixedMain::run_fixed_main))
            .add_systems(RunCoroutines, main_pass.in_set(CoroutineSystems::Main))
            .add_systems(RunFixedCoroutines, fixed_pass.in_set(CoroutineSystems::Fixed))
            .add_systems(RunLastCoroutines, last_pass.in_set(CoroutineSystems::Last))
            .add_systems(StopOnExit, stop_on_exit);
        #[cfg(feature = "transform")]
        app.add_systems(PostUpdate, late_pass.in_set(CoroutineSystems::Late).ambiguous_with_all())
            .configure_sets(
                PostUpdate,
                CoroutineSystems::Late
                    .after(bevy_app::AnimationSystems)
                    .before(bevy_transform::TransformSystems::Propagate),
            );
        #[cfg(feature = "reflect")]
        app.init_resource::<AppTypeRegistry>()
            .register_type::<crate::trace::CoroutineInspector>()
            .init_resource::<crate::trace::CoroutineInspector>()
            .add_systems(StopOnExit, crate::trace::refresh_inspector.before(stop_on_exit));
        #[cfg(feature = "save")]
        crate::saved::set_up(app);
        #[cfg(feature = "scene")]
        owner::follow_scenes(app.world_mut());
        #[cfg(feature = "redraw")]
        app.add_systems(StopOnExit, keep_frames_coming.after(stop_on_exit));
    }

    /// Plugins that were added later may have put schedules after ours.
    fn finish(&self, app: &mut App) {
        let labels = &mut app.world_mut().resource_mut::<MainScheduleOrder>().into_inner().labels;
        labels.sort_by_key(|&label| label == StopOnExit.intern());
    }
}

fn with_runtime(world: &mut World, f: impl FnOnce(&mut Runtime, &mut World)) {
    // Inserts that never flush, such as `insert_batch`, leave their starts in the world's queue.
    world.flush();
    let entered = enter(world, |runtime, world| {
        #[cfg(feature = "save")]
        catch_up_with_loads(runtime, world);
        f(runtime, world);
    });
    entered.unwrap_or_else(|error| report(world, error.into()));
}

/// A load counts from the clocks as they stand, so it is completed before any of them moves.
#[cfg(feature = "save")]
fn catch_up_with_loads(runtime: &Runtime, world: &mut World) {
    crate::saved::follow_changes(runtime, world, None);
    runtime.complete_loads(world);
}

fn run_pass(world: &mut World, pass: Pass) {
    with_runtime(world, |runtime, world| {
        runtime.run_pass(world, pass);
        #[cfg(feature = "save")]
        {
            runtime.settle(world);
            crate::saved::follow_changes(runtime, world, Some(pass));
        }
    });
}

fn begin_frame(world: &mut World) {
    owner::follow_disabling(world);
    #[cfg(feature = "state")]
    owner::follow_states(world);
    with_runtime(world, |runtime, world| runtime.begin_frame(world));
}

fn begin_later_frame(world: &mut World, mut is_past_startup: Local<bool>) {
    if core::mem::replace(&mut *is_past_startup, true) {
        begin_frame(world);
    }
}

fn read_clocks(world: &mut World) {
    if Runtime::is_loading(world) {
        with_runtime(world, |_, _| {});
    }
    _ = Runtime::of(world).map(|mut runtime| runtime.read_time(world, true));
}

fn begin_step(world: &mut World) {
    with_runtime(world, |runtime, world| runtime.begin_fixed_step(world));
}

fn main_pass(world: &mut World) {
    run_pass(world, Pass::Main);
}

fn fixed_pass(world: &mut World) {
    run_pass(world, Pass::Fixed);
}

#[cfg(feature = "transform")]
fn late_pass(world: &mut World) {
    run_pass(world, Pass::Late);
}

fn last_pass(world: &mut World) {
    run_pass(world, Pass::Last);
}

/// A system that runs one step of [`Clock::Manual`](crate::Clock::Manual), and resumes what is due on
/// that clock. Put it in any schedule, which may run any number of times in a frame.
///
/// The step lasts as long as the delta of the plain `Time` resource, which a schedule with a clock of
/// its own sets while it runs. Inside a coroutine it does nothing.
///
/// ```
/// # use {bevy_app::prelude::*, bevy_ecs::{prelude::*, schedule::ScheduleLabel}, bevy_yield::prelude::*};
/// #[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
/// struct Simulate;
///
/// let mut app = App::new();
/// app.add_plugins(CoroutinePlugin::default()).add_systems(Simulate, bevy_yield::run_manual_coroutines);
/// let turns = app.world_mut().start_coroutine(Coroutine::new(|co: Co| co.frames(3)).clock(Clock::Manual));
/// (0..3).for_each(|_| app.world_mut().run_schedule(Simulate));
/// assert_eq!(turns.status(), CoroutineStatus::Finished);
/// ```
pub fn run_manual_coroutines(world: &mut World) {
    run_pass(world, Pass::Manual);
}

fn stop_on_exit(world: &mut World, mut exits: Local<MessageCursor<AppExit>>) {
    let messages = world.get_resource::<Messages<AppExit>>();
    let is_exiting = messages.is_some_and(|messages| exits.read(messages).count() > 0);
    with_runtime(world, |runtime, world| match is_exiting {
        true => runtime.stop_everything(world),
        // Run conditions may have held every pass back, and subscriptions must still lose nothing.
        false => runtime.shielded(world, None, |world| wait::run_pumps(world, Pass::Last)),
    });
}

/// An app that only updates on input would otherwise leave a timer waiting until the mouse moves.
#[cfg(feature = "redraw")]
fn keep_frames_coming(world: &mut World) {
    use {
        crate::trace::WorldTraces,
        bevy_ecs::message::{MessageRegistry, ShouldUpdateMessages},
        bevy_window::RequestRedraw,
    };
    // Bevy only drops old messages after a fixed step, and winit takes any that is left for a new request.
    let registry = world.get_resource::<MessageRegistry>();
    let are_old_ones_kept =
        registry.is_some_and(|registry| registry.should_update == ShouldUpdateMessages::Waiting);
    let is_needed = world.next_coroutine_due().is_some();
    let Some(mut requests) = world.get_resource_mut::<Messages<RequestRedraw>>() else { return };
    if are_old_ones_kept {
        requests.update();
    }
    if is_needed {
        requests.write(RequestRedraw);
    }
}
