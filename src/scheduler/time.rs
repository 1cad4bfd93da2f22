//! The counters that all coroutines of an app share, and the tickets that wait on them.

use super::{Pass, TaskId, clock::saturating_nanos, queue::Queue, waits::WaitId};
use bevy_ecs::world::World;
use bevy_time::{Fixed, Real, Time, Virtual};
use core::ops::{Index, IndexMut};

/// A counter that only grows. Times are in nanoseconds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Line {
    Frames,
    Virtual,
    Real,
    FixedSteps,
    Fixed,
    /// The same readings as `Real`, for waits that the fixed pass ends.
    RealInSteps,
    FixedPasses,
    LastPasses,
}

impl Line {
    #[inline]
    pub fn pass(self) -> Pass {
        match self {
            Self::Frames | Self::Virtual | Self::Real => Pass::Main,
            Self::FixedSteps | Self::Fixed | Self::RealInSteps | Self::FixedPasses => Pass::Fixed,
            Self::LastPasses => Pass::Last,
        }
    }

    fn of(pass: Pass) -> &'static [Self] {
        match pass {
            Pass::Main => &[Self::Frames, Self::Virtual, Self::Real],
            Pass::Fixed => &[Self::FixedSteps, Self::Fixed, Self::RealInSteps, Self::FixedPasses],
            Pass::Last => &[Self::LastPasses],
        }
    }
}

#[derive(Default)]
pub(super) struct Counter {
    pub now: u64,
    /// What the matching `Time` resource gave as its delta.
    delta: u64,
    last_read: u64,
    pub queue: Queue,
}

impl Counter {
    #[inline]
    pub fn delta_secs(&self) -> f64 {
        self.delta as f64 * 1e-9
    }

    /// Follows a `Time` by its growth, so that replacing the resource never turns the clock back.
    fn follow<T: Default>(&mut self, time: &Time<T>) {
        let elapsed = saturating_nanos(time.elapsed());
        let growth = elapsed.saturating_sub(self.last_read);
        self.now = self.now.saturating_add(growth);
        self.last_read = elapsed;
        self.delta = saturating_nanos(time.delta());
    }
}

#[derive(Default)]
pub(super) struct Lines {
    counters: [Counter; 8],
    pub has_time: bool,
    /// Bevy has moved its clocks in this frame and we have read them, so sessions need not.
    pub is_current: bool,
}

impl Lines {
    pub fn read_time(&mut self, world: &World) {
        let before = self[Line::Real].now;
        if let (Some(virt), Some(real)) =
            (world.get_resource::<Time<Virtual>>(), world.get_resource::<Time<Real>>())
        {
            self[Line::Virtual].follow(virt);
            self[Line::Real].follow(real);
            self.is_current |= self[Line::Real].now != before;
            self.has_time = true;
        } else if let Some(time) = world.get_resource::<Time>() {
            // An app without `TimePlugin` may advance a plain `Time` by hand.
            self[Line::Virtual].follow(time);
            self[Line::Real].follow(time);
            self.has_time = true;
        }
        self[Line::RealInSteps].now = self[Line::Real].now;
    }

    pub fn begin_fixed_step(&mut self, world: &World) {
        self[Line::FixedSteps].now += 1;
        if let Some(time) = world.get_resource::<Time<Fixed>>() {
            self[Line::Fixed].follow(time);
        }
    }

    #[inline]
    pub fn take_due(&mut self, pass: Pass, mut take: impl FnMut(TaskId, WaitId)) {
        for &line in Line::of(pass) {
            let counter = &mut self[line];
            counter.queue.advance(counter.now, &mut take);
        }
    }

    pub fn tickets(&self) -> usize {
        self.counters.iter().map(|line| line.queue.len()).sum()
    }

    pub fn drop_tickets(&mut self) {
        for counter in &mut self.counters {
            counter.queue = Queue::default();
        }
    }
}

impl Index<Line> for Lines {
    type Output = Counter;

    #[inline]
    fn index(&self, line: Line) -> &Counter {
        &self.counters[line as usize]
    }
}

impl IndexMut<Line> for Lines {
    #[inline]
    fn index_mut(&mut self, line: Line) -> &mut Counter {
        &mut self.counters[line as usize]
    }
}
