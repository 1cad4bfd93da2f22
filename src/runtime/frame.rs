//! Moving the counters as frames and fixed steps go by.

use super::{
    Runtime,
    queues::{Ticket, WakeList},
};
use crate::{coroutine::Clock, time::Counter};
use bevy_ecs::world::World;
use bevy_time::{Fixed, Time, Virtual};
use core::time::Duration;

/// Room that has not been needed for this many frames is freed.
const TRIM_PERIOD: u64 = 128;
/// Room for this many is always kept, in lists that are empty between frames.
const USUAL_LOAD: usize = 512;

impl Runtime {
    pub fn begin_frame(&mut self, world: &mut World) {
        // What was asked between frames counts from the frame before, and so do its clean-ups.
        self.settle(world);
        // Once more, so that a clock that has been replaced is followed from where it stands now.
        self.read_time(world, false);
        self.count(Counter::Frames);
        let is_time_to_trim = self.counters.get(Counter::Frames).is_multiple_of(TRIM_PERIOD);
        self.core(|core| {
            core.time_reader.is_current = false;
            core.main_pass_has_run = false;
            core.queues.sweep_near();
            if is_time_to_trim {
                core.queues.trim_for(USUAL_LOAD);
                core.chores.trim_for(USUAL_LOAD);
                self.hub().trim_for(USUAL_LOAD);
            }
        });
    }

    pub fn begin_fixed_step(&mut self, world: &mut World) {
        self.settle(world);
        self.counters.follow_step::<Fixed>(world, Clock::Fixed);
        self.count(Counter::FixedSteps);
    }

    /// `has_just_moved` says that Bevy has moved its clocks for this frame since they were last read.
    pub fn read_time(&mut self, world: &World, has_just_moved: bool) {
        let counters = &mut self.counters;
        self.shared.core.with(|core| {
            let has_just_moved = has_just_moved && !core.time_reader.is_current;
            core.time_reader.read(world, counters, has_just_moved);
            core.counters = *counters;
        });
        self.publish();
    }

    pub(super) fn count(&mut self, counter: Counter) {
        self.counters.add(counter, 1);
        self.filed_core(|core| {
            core.counters = self.counters;
            core.queues.by_counter[counter as usize].count_one();
        });
        self.publish();
    }

    /// For those who have a task, but no runtime.
    fn publish(&self) {
        self.hub().counters.with(|counters| *counters = self.counters);
    }

    /// The real time until a frame has work to do, as far as deadlines tell.
    pub fn next_due(&self, world: &World) -> Option<Duration> {
        let game_speed = world
            .get_resource::<Time<Virtual>>()
            .map_or(1.0, |time| if time.is_paused() { 0.0 } else { time.relative_speed_f64() });
        let overstep = world.get_resource::<Time<Fixed>>().map_or(0.0, |time| time.overstep().as_secs_f64());
        // However long a frame takes, Bevy moves the game's time by no more than this.
        let longest_frame = world.get_resource::<Time<Virtual>>().map_or(Duration::MAX, Time::max_delta);
        self.core(|core| {
            let queues = &mut core.queues;
            let mut is_woken =
                |list: WakeList| queues.woken[list as usize].first_deadline(Ticket::is_live).is_some();
            if self.hub().has_mail()
                || is_woken(WakeList::Frame)
                || (is_woken(WakeList::Fixed) && game_speed > 0.0)
                || !queues.later.is_empty()
                || !queues.changed_steps.is_empty()
            {
                return Some(Duration::ZERO);
            }
            let waits = Counter::ALL.into_iter().filter_map(|counter| {
                let deadline = queues.by_counter[counter as usize].first_deadline(Ticket::is_live)?;
                let seconds = deadline.saturating_sub(self.counters.get(counter)) as f64 * 1e-9;
                let (seconds, speed) = match counter {
                    Counter::Frames | Counter::LatePasses | Counter::LastPasses => (0.0, 1.0),
                    Counter::FixedSteps | Counter::FixedPasses => (0.0, game_speed),
                    Counter::Real => (seconds, 1.0),
                    Counter::RealInSteps => (seconds, f64::from(game_speed > 0.0)),
                    Counter::Virtual => (seconds, game_speed),
                    Counter::Fixed => ((seconds - overstep).max(0.0), game_speed),
                    Counter::ManualSteps | Counter::Manual => return None,
                };
                let wait = Duration::try_from_secs_f64(seconds / speed).ok()?;
                let is_game_time = matches!(counter, Counter::Virtual | Counter::Fixed);
                Some(if is_game_time { wait.min(longest_frame) } else { wait })
            });
            waits.min()
        })
    }
}
