//! What has been asked of a coroutine from outside, and what it leaves behind.

use super::{
    Flags, Mail, Pauses, Phase, Skip, State, Task, TaskSet, WaitWaker, Waits, Why, circle::Maker,
    rate::Following, value::Output,
};
use crate::{
    age::Age,
    coroutine::{Options, Overlap, Value},
    sync::attempt,
    time::OwnClock,
};
use bevy_ecs::error::BevyError;
use core::mem;
use slab::Slab;
use std::sync::Arc;

/// What most coroutines never use.
#[derive(Default)]
pub(crate) struct Control {
    pub own_clock: Option<Box<OwnClock>>,
    /// The start uses up the group and the hooks.
    pub options: Options,
    pub pauses: Pauses,
    pub speed: Option<f64>,
    /// How many guards the coroutine has on its own entity. With any, it counts as unscaled.
    pub guards_on_itself: u32,
    pub(super) dials: Vec<Following>,
    pub(super) maker: Option<Box<Maker>>,
    pub parent: Option<Arc<Task>>,
    pub branches: TaskSet,
    pub skip: Option<Arc<Skip>>,
    pub waiters: Slab<WaitWaker>,
    pub failure: Option<Box<Failure>>,
    pub(super) output: Output,
    pub error: Option<Box<str>>,
    #[cfg(feature = "diagnostics")]
    pub stopped_because: Option<Why>,
}

pub(crate) struct Failure {
    pub error: BevyError,
    /// Where the coroutine was, for the report.
    pub place: String,
}

impl Control {
    pub(super) fn for_options(options: Options) -> Option<Box<Self>> {
        let is_used_by_start =
            options.group.is_some() || options.overlap != Overlap::Allow || !options.hooks.is_empty();
        let is_needed = is_used_by_start || options.name.is_some() || options.unscaled;
        #[cfg(feature = "save")]
        let is_needed = is_needed || options.saved.is_some();
        is_needed.then(|| Box::new(Self { options, ..Self::default() }))
    }

    /// Whether a coroutine that is starting has any more use for this.
    pub fn outlives_start(&self) -> bool {
        let has_options = self.options.name.is_some() || self.options.unscaled;
        #[cfg(feature = "save")]
        let has_options = has_options || self.options.saved.is_some();
        let has_links = self.parent.is_some() || self.skip.is_some() || !self.waiters.is_empty();
        let has_rate = !self.pauses.is_empty() || self.speed.is_some();
        has_options || has_links || has_rate || !self.dials.is_empty()
    }

    #[inline]
    pub fn own_clock(control: &Option<Box<Self>>) -> Option<&OwnClock> {
        control.as_ref()?.own_clock.as_deref()
    }

    pub fn keep_value(&mut self, value: Value) {
        self.output = Output::Kept(value);
    }
}

impl Task {
    /// Changes the task, and makes sure that the runtime will hear of it.
    pub fn request<R>(self: &Arc<Self>, change: impl FnOnce(&mut State) -> R) -> R {
        self.with(|state| {
            let result = change(state);
            self.post(state);
            result
        })
    }

    pub(super) fn post(self: &Arc<Self>, state: &mut State) {
        if let Some(group) = &state.group
            && !state.has_ended()
            && !state.flags.contains(Flags::POSTED)
        {
            group.hub.post(Mail::Changed(self.clone()));
            state.flags.insert(Flags::POSTED);
        }
    }

    pub fn stop(self: &Arc<Self>, why: Why) {
        let phase = self.with(|state| {
            if let Some(group) = &state.group
                && !state.has_ended()
                && !state.flags.contains(Flags::STOPPED)
            {
                group.hub.post(Mail::Stop(self.clone()));
            }
            #[cfg(feature = "save")]
            if let Some(saved) = state.saved().filter(|saved| saved.stopped_at == Age::NONE) {
                saved.stopped_at = Age::now();
            }
            state.flags.insert(Flags::STOPPED);
            state.note_stop(why);
            state.phase
        });
        if phase == Phase::Unstarted {
            self.end_if_unstarted(Phase::Stopped);
        }
    }

    /// Ends the coroutine, if no runtime has it yet.
    pub fn end_if_unstarted(&self, end: Phase) {
        if self.order() == Age::NONE {
            self.end_without_runtime(end, |phase| phase == Phase::Unstarted);
        }
    }

    /// Ends the coroutine as its world is dropped. Its clean-ups are discarded.
    pub fn abandon(&self) {
        self.end_without_runtime(Phase::Stopped, |phase| phase.final_status().is_none());
    }

    fn end_without_runtime(&self, end: Phase, is_due: fn(Phase) -> bool) {
        let remains = self.with(|state| {
            if !is_due(state.phase) {
                return None;
            }
            self.mark_ended(state, end);
            state.waits = Waits::default();
            let hooks = state.control.as_mut().map(|control| mem::take(&mut control.options.hooks));
            Some((state.stack.take(), hooks, state.take_waiters(), state.unlink()))
        });
        let Some((mut stack, hooks, waiters, links)) = remains else { return };
        stack.drop_bodies(|_| {});
        _ = attempt(|| drop((stack, hooks)));
        links.leave();
        drop(waiters);
    }

    /// For a task that has yet to start, or is dormant.
    pub fn become_branch_of(self: &Arc<Self>, parent: Arc<Task>) {
        let inherited = parent.with(|state| {
            state.control().branches.add(self.clone());
            state.flags & (Flags::NO_DRIFT | Flags::KEPT_ON_INSERT)
        });
        self.with(|state| {
            state.control().parent = Some(parent);
            state.flags |= inherited;
        });
    }

    /// The branches that have not ended, oldest first.
    pub fn branches(&self) -> Vec<Arc<Task>> {
        self.with(|state| state.branches())
    }

    /// The task, its branches, and theirs.
    pub fn family(self: &Arc<Self>) -> Vec<Arc<Task>> {
        let mut family = vec![self.clone()];
        let mut visited = 0;
        while let Some(task) = family.get(visited) {
            family.extend(task.branches());
            visited += 1;
        }
        family
    }

    /// Whether it is this task, or a branch of it at any depth.
    pub fn descends_from(self: &Arc<Self>, ancestor: &Arc<Self>) -> bool {
        self.lineage().any(|task| Arc::ptr_eq(&task, ancestor))
    }

    /// The task, its parent, and so on.
    pub fn lineage(self: &Arc<Self>) -> impl Iterator<Item = Arc<Task>> {
        core::iter::successors(Some(self.clone()), |task| task.parent())
    }

    pub fn parent(&self) -> Option<Arc<Task>> {
        self.with(|state| state.control.as_ref()?.parent.clone())
    }
}

impl State {
    pub fn branches(&self) -> Vec<Arc<Task>> {
        match &self.control {
            Some(control) => control.branches.iter().cloned().collect(),
            None => Vec::new(),
        }
    }

    pub fn take_waiters(&mut self) -> Waiters {
        Waiters(self.control.as_mut().map(|control| mem::take(&mut control.waiters)))
    }

    /// Lets go of the other tasks and the dials, which hold this one in turn.
    pub fn unlink(&mut self) -> Links {
        let Some(control) = &mut self.control else { return Links::default() };
        control.skip = None;
        Links {
            parent: control.parent.take(),
            _branches: mem::take(&mut control.branches),
            dials: mem::take(&mut control.dials),
            maker: control.maker.take(),
        }
    }
}

/// The sets that a task which has ended is still in.
#[derive(Default)]
#[must_use]
pub(crate) struct Links {
    parent: Option<Arc<Task>>,
    _branches: TaskSet,
    dials: Vec<Following>,
    maker: Option<Box<Maker>>,
}

impl Links {
    pub fn leave(self) {
        if let Some(parent) = self.parent {
            parent.with(|state| state.control().branches.note_end());
        }
        for following in self.dials {
            following.dial.note_end();
        }
        if let Some(maker) = self.maker {
            maker.retire();
        }
    }
}

/// Those who await a coroutine that has ended. Dropping this wakes them.
pub(crate) struct Waiters(Option<Slab<WaitWaker>>);

impl Drop for Waiters {
    #[inline]
    fn drop(&mut self) {
        if let Some(waiters) = &mut self.0 {
            waiters.drain().for_each(WaitWaker::wake);
        }
    }
}
