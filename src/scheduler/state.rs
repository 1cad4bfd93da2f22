//! The scheduler's data: one slot for each live coroutine, and the lists of who runs next.

use super::{
    Cleanup, Clock, Mail, Pass,
    bare::Tie,
    clock::{Axis, Warp},
    end::Chore,
    groups::Groups,
    queue::Ticket,
    report::{Failure, Warnings},
    stack::{FrameId, PlanHeap, ROOT, YieldStack},
    start::{Namesakes, Nesting},
    steps::Steps,
    time::Lines,
    waits::{ExtraWait, NO_WAIT, Record, WaitId},
    waker::BodyWaker,
};
use crate::{CoroutineStatus, coroutine::body::Body};
use bevy_ecs::{entity::Entity, world::World};
use core::{any::Any, num::NonZeroUsize, task::Waker};
use slab::Slab;
use std::{borrow::Cow, collections::VecDeque};

/// The index of a slot. Slots are reused, so whatever may outlive its coroutine keeps a [`TaskKey`].
pub(crate) type TaskId = u32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TaskKey {
    /// The place among all starts, which no other coroutine of any app shares.
    pub order: u64,
    pub id: TaskId,
}

/// One live coroutine. It is kept small: this is most of what a sleeping one costs.
pub(super) struct Slot {
    pub order: u64,
    pub tie: Tie,
    /// The bottom body. Empty during its poll.
    pub root: Option<Body>,
    /// The wait that the bottom body awaits directly, which is usually the only one.
    pub wait: Option<Record>,
    /// The coroutine's own time when it began.
    pub began: u64,
    pub extras: Option<Box<Extras>>,
    pub clock: Clock,
    pub life: Life,
    pub root_woken: bool,
    /// It has a ticket in a ready list.
    pub queued: bool,
    pub paused: bool,
    /// It is to end, and will not be resumed again.
    pub doomed: bool,
    pub skipping: bool,
    /// It is among [`Namesakes`].
    pub indexed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Life {
    Unbegun,
    Suspended,
    Executing,
    Ending,
}

/// What most coroutines never use.
#[derive(Default)]
pub(super) struct Extras {
    pub stack: YieldStack,
    pub waits: Slab<ExtraWait>,
    pub root_waker: Option<Box<BodyWaker>>,
    pub warp: Option<Warp>,
    pub cleanups: Vec<Cleanup>,
    pub group: Option<Cow<'static, str>>,
    pub failure: Option<Box<Failure>>,
}

impl Slot {
    pub fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    pub fn stack(&mut self) -> &mut YieldStack {
        &mut self.extras().stack
    }

    #[inline]
    pub fn warp(&self) -> Option<&Warp> {
        self.extras.as_ref()?.warp.as_ref()
    }

    pub fn speed(&self) -> f64 {
        self.warp().map_or(1.0, |warp| warp.speed)
    }

    /// The coroutine's own reading when the shared counter shows `shared`.
    #[inline]
    pub fn own_at(&self, axis: Axis, shared: u64) -> u64 {
        self.warp().map_or(shared, |warp| warp.dial(axis).own_at(shared))
    }

    #[inline]
    pub fn shared_at(&self, axis: Axis, own: u64) -> u64 {
        self.warp().map_or(own, |warp| warp.dial(axis).shared_at(own))
    }

    #[inline]
    pub fn now(&self, axis: Axis, lines: &Lines) -> u64 {
        self.own_at(axis, lines[self.clock.line(axis)].now)
    }

    #[inline]
    pub fn has_woken_calls(&self) -> bool {
        self.extras.as_ref().is_some_and(|e| e.stack.has_woken())
    }

    #[inline]
    pub fn is_woken(&self) -> bool {
        self.root_woken || self.has_woken_calls()
    }

    #[inline]
    pub fn mark_woken(&mut self, frame: FrameId) {
        if frame == ROOT {
            self.root_woken = true;
        } else {
            self.stack().wake(frame);
        }
    }
}

/// The body that is being polled.
#[derive(Clone, Copy)]
pub(super) struct Running {
    /// The address behind its waker, to tell that waker from a combinator's own.
    pub waker: NonZeroUsize,
    pub task: TaskId,
    pub frame: FrameId,
}

impl Running {
    #[inline]
    pub fn new(task: TaskId, frame: FrameId, waker: &Waker) -> Self {
        let waker = NonZeroUsize::new(waker.data() as usize).unwrap_or(NonZeroUsize::MAX);
        Self { waker, task, frame }
    }

    #[inline]
    pub fn is_own(self, waker: &Waker) -> bool {
        waker.data() as usize == self.waker.get()
    }
}

#[derive(Default)]
pub(crate) struct Core {
    pub(super) slots: Slab<Slot>,
    pub(super) lines: Lines,
    /// Roughly how many queued tickets belong to no wait.
    pub(super) stale_tickets: usize,
    pub(super) steps: Steps,
    pub(super) groups: Groups,
    pub(super) namesakes: Namesakes,
    /// Run before each round, to turn what has happened in the world into notifications.
    pub(super) pumps: Vec<fn(&mut World)>,

    /// Woken coroutines, for the next round of any pass.
    pub(super) ready: Vec<Ticket>,
    /// Woken coroutines on the fixed clock.
    pub(super) ready_fixed: Vec<Ticket>,
    /// The frame waits that the express lane has begun, and in which frame.
    pub(super) lane_tickets: Vec<Ticket>,
    pub(super) lane_frame: u64,
    /// Bodies that woke themselves, for the next pass.
    pub(super) later: Vec<(TaskKey, FrameId)>,
    /// For waits of coroutines that are executing.
    pub(super) held_notices: Vec<(TaskKey, WaitId)>,
    /// The lists of a round, kept for their capacity.
    pub(super) round_buffers: [Vec<Ticket>; 2],
    /// The frames that the nested `drive` loops have yet to poll.
    pub(super) to_drive: Vec<FrameId>,
    pub(super) plan_heap: PlanHeap,
    #[expect(clippy::vec_box, reason = "each poll moves one out and back")]
    pub(super) spare_wakers: Vec<Box<BodyWaker>>,
    pub(super) mail: VecDeque<Mail>,
    pub(super) chores: VecDeque<Chore>,

    pub(super) pass: Option<Pass>,
    pub(super) running: Option<Running>,
    /// The entities of the coroutines that are ending, whose tasks have forgotten them.
    pub(super) ending_owners: Vec<Entity>,
    pub(super) nesting: Nesting,
    /// Waits that did not suspend, in this resume.
    pub(super) spins: u32,
    pub(super) resumes: u64,
    pub(super) doing_chores: bool,
    pub(super) exiting: bool,
    pub(super) warnings: Warnings,
    /// A panic of the error handler, held back until the scheduler is in order again.
    pub(super) handler_panic: Option<Box<dyn Any + Send>>,
}

impl Core {
    #[inline]
    pub(super) fn slot(&mut self, id: TaskId) -> &mut Slot {
        &mut self.slots[id as usize]
    }

    #[inline]
    pub(super) fn live(&mut self, key: TaskKey) -> Option<&mut Slot> {
        let slot = self.slots.get_mut(key.id as usize)?;
        (slot.order == key.order).then_some(slot)
    }

    /// Whether the coroutine is there and has not begun to end.
    pub(super) fn is_wakeable(&self, key: TaskKey) -> bool {
        (self.slots.get(key.id as usize))
            .is_some_and(|slot| slot.order == key.order && slot.life != Life::Ending)
    }

    pub(super) fn key(&self, id: TaskId) -> TaskKey {
        let order = self.slots[id as usize].order;
        TaskKey { order, id }
    }

    /// Every live coroutine, oldest first.
    pub(super) fn keys(&self) -> Vec<TaskKey> {
        let ids = self.slots.iter().map(|(id, _)| id as TaskId);
        let mut keys: Vec<_> = ids.map(|id| self.key(id)).collect();
        keys.sort_unstable();
        keys
    }

    pub(super) fn wake(&mut self, id: TaskId, frame: FrameId) {
        self.slot(id).mark_woken(frame);
        self.enqueue(id);
    }

    /// Has the coroutine looked at in the next round that may resume it.
    pub(super) fn enqueue(&mut self, task: TaskId) {
        let slot = &mut self.slots[task as usize];
        if !slot.queued && !slot.paused {
            slot.queued = true;
            let list = match slot.clock {
                Clock::Fixed => &mut self.ready_fixed,
                _ => &mut self.ready,
            };
            let (order, wait) = (slot.order, NO_WAIT);
            list.push(Ticket { order, task, wait });
        }
    }

    pub fn add_pump(&mut self, pump: fn(&mut World)) {
        self.pumps.push(pump);
    }

    /// How many coroutines are alive, and how many resumes there have ever been.
    #[cfg(feature = "diagnostics")]
    pub fn counts(&self) -> (usize, u64) {
        (self.slots.len(), self.resumes)
    }

    /// The coroutine's own time, in nanoseconds.
    pub fn time(&self, id: TaskId) -> u64 {
        self.slots[id as usize].now(Axis::Time, &self.lines)
    }

    /// The coroutine's own count of frames.
    pub fn frame(&self, id: TaskId) -> u64 {
        self.slots[id as usize].now(Axis::Frames, &self.lines)
    }

    pub fn elapsed(&self, id: TaskId) -> u64 {
        self.time(id).saturating_sub(self.slots[id as usize].began)
    }

    #[inline]
    pub fn delta_secs(&self, id: TaskId) -> f64 {
        let slot = &self.slots[id as usize];
        self.lines[slot.clock.line(Axis::Time)].delta_secs() * slot.speed()
    }

    pub fn is_skipping(&self, id: TaskId) -> bool {
        self.slots[id as usize].skipping
    }

    pub fn tie(&self, id: TaskId) -> &Tie {
        &self.slots[id as usize].tie
    }
}

/// The world is gone: the bodies are dropped, innermost first, and their clean-ups are discarded.
impl Drop for Core {
    fn drop(&mut self) {
        for key in self.keys() {
            let mut slot = self.slots.remove(key.id as usize);
            let remains = slot.tie.task().map(|task| task.end(CoroutineStatus::Stopped, None));
            if let Some(extras) = &mut slot.extras {
                let mut from = ROOT;
                while let Some((frame, parent)) = extras.stack.remove_innermost(ROOT, from) {
                    drop(frame);
                    from = parent;
                }
            }
            slot.root = None;
            if let Some(remains) = remains {
                remains.waiters.notify();
            }
        }
    }
}
