use crate::{
    coroutine::IntoCoroutine, handle::CoroutineHandle, owner::CoroutineCommands, plugin::CoroutinePlugin,
};
use bevy_app::App;
use bevy_ecs::world::World;
use bevy_time::{Time, TimePlugin, TimeUpdateStrategy, Virtual};
use core::time::Duration;

/// Runs coroutines from a plain loop, for tools and editors that have no game.
///
/// It has a world of its own. Dropping the runner drops that world, which discards clean-ups: to
/// have them run, write `AppExit` to the world and tick once more.
///
/// ```
/// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*, core::time::Duration};
/// let mut runner = CoroutineRunner::new();
/// let export = runner.start(|co: Co| async move {
///     co.seconds(0.25).await;
///     Ok("done")
/// });
/// while !export.status().is_over() {
///     runner.tick(Duration::from_millis(100));
/// }
/// assert_eq!(export.take(), Some("done"));
/// ```
#[derive(Debug)]
pub struct CoroutineRunner(App);

impl CoroutineRunner {
    /// Makes a runner whose clock is at zero.
    pub fn new() -> Self {
        let mut app = App::new();
        app.add_plugins((TimePlugin, CoroutinePlugin::default()));
        // A tool may block for long between ticks, and none of that time is a hitch to be dropped.
        let mut time = app.world_mut().resource_mut::<Time<Virtual>>();
        time.set_max_delta(Duration::MAX);
        let mut runner = Self(app);
        // Bevy's first update has no length.
        runner.tick(Duration::ZERO);
        runner
    }

    /// Starts a coroutine with no owner, and runs it to its first suspension.
    #[track_caller]
    pub fn start<B: IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value> {
        self.world_mut().start_coroutine(body)
    }

    /// Runs one frame that lasts `delta`, with its fixed steps.
    pub fn tick(&mut self, delta: Duration) {
        self.0.insert_resource(TimeUpdateStrategy::ManualDuration(delta));
        self.0.update();
    }

    /// The world that the coroutines see.
    pub fn world(&self) -> &World {
        self.0.world()
    }

    /// The world that the coroutines see, to give them resources, entities and messages.
    pub fn world_mut(&mut self) -> &mut World {
        self.0.world_mut()
    }
}

impl Default for CoroutineRunner {
    fn default() -> Self {
        Self::new()
    }
}
