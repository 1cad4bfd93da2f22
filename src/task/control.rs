//! What has been asked of a coroutine from outside, and what it leaves behind.

use super::{Dial, Flags, Mail, Members, Pauses, Phase, State, Task, WaitId, WaitWaker};
use crate::{
    coroutine::{CoroutineStatus, Options, Overlap, StartHook, Value},
    error::CoroutineError,
    sync::{Lock, attempt},
    time::{OwnClock, Pass},
};
use bevy_ecs::error::BevyError;
use core::{any::Any, mem};
use slab::Slab;
use std::{
    borrow::Cow,
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

/// What most coroutines never use.
#[derive(Default)]
pub(crate) struct Control {
    pub own_clock: Option<Box<OwnClock>>,
    pub name: Option<Cow<'static, str>>,
    pub start: StartOptions,
    pub pauses: Pauses,
    pub holds: u32,
    pub speed: Option<f64>,
    /// Counts the option, and each guard that the coroutine has on its own entity.
    pub unscaled: u32,
    pub dials: Vec<Arc<Dial>>,
    pub parent: Option<Arc<Task>>,
    pub branches: Option<Arc<Lock<Members>>>,
    pub skip: Option<Arc<Skip>>,
    pub waiters: Slab<WaitWaker>,
    pub failure: Option<Box<Failure>>,
    /// Behind a lock of its own, since copying it runs a user's `Clone`.
    pub value: Option<Arc<Mutex<Option<Value>>>>,
    pub error: Option<Box<str>>,
}

/// The options that are used up by the start.
#[derive(Default)]
pub(crate) struct StartOptions {
    pub group: Option<Cow<'static, str>>,
    pub overlap: Overlap,
    pub hooks: Vec<StartHook>,
}

pub(crate) struct Failure {
    pub error: BevyError,
    /// Where the coroutine was, for the report.
    pub place: String,
}

/// One request to skip, which several coroutines may share.
#[derive(Default)]
pub(crate) struct Skip {
    /// The members that the skip has yet to look at, each with a new wait or else as a whole.
    pub news: Lock<Vec<(Arc<Task>, Option<WaitId>)>>,
    pub is_running: Lock<bool>,
}

impl Control {
    pub(super) fn for_options(options: Options) -> Option<Box<Self>> {
        let Options { name, group, overlap, unscaled, hooks, .. } = options;
        let is_needed =
            name.is_some() || group.is_some() || overlap != Overlap::Allow || unscaled || !hooks.is_empty();
        let start = StartOptions { group, overlap, hooks };
        is_needed.then(|| Box::new(Self { name, start, unscaled: unscaled.into(), ..Self::default() }))
    }

    /// Whether a coroutine that is starting has any more use for this.
    pub fn outlives_start(&self) -> bool {
        let has_links = self.parent.is_some() || self.skip.is_some() || !self.waiters.is_empty();
        let has_rate = !self.pauses.is_empty() || self.holds + self.unscaled > 0 || self.speed.is_some();
        self.name.is_some() || has_links || has_rate || !self.dials.is_empty()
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
        if let Some(group) = state.group.as_ref().filter(|_| !state.has_ended())
            && !state.flags.contains(Flags::POSTED)
        {
            group.hub.post(Mail::Changed(self.clone()));
            state.flags.insert(Flags::POSTED);
        }
    }

    pub fn stop(self: &Arc<Self>) {
        let phase = self.with(|state| {
            if let Some(group) =
                state.group.as_ref().filter(|_| !state.has_ended() && !state.flags.contains(Flags::STOPPED))
            {
                group.hub.post(Mail::Stop(self.clone()));
            }
            state.flags.insert(Flags::STOPPED);
            state.phase
        });
        if phase == Phase::Unstarted {
            self.cancel(CoroutineStatus::Stopped);
        }
    }

    /// Ends the coroutine, if no runtime has it yet.
    pub fn cancel(&self, status: CoroutineStatus) {
        let remains = self.with(|state| {
            (state.phase == Phase::Unstarted).then(|| {
                state.phase = Phase::Ended(status);
                let start = state.control.as_mut().map(|control| mem::take(&mut control.start));
                (state.stack.take_root(), start, state.take_waiters())
            })
        });
        drop(remains);
    }

    /// Ends the coroutine with no runtime, as when the world is dropped. Its clean-ups are discarded.
    pub fn abandon(&self) {
        let waiters = self.with(|state| {
            state.phase = Phase::Ended(CoroutineStatus::Stopped);
            state.take_waiters()
        });
        self.drop_calls(super::ROOT, |_| {});
        let root = self.with(|state| state.stack.take_root());
        _ = attempt(|| drop(root));
        let rest =
            self.with(|state| (state.stack.clear(), state.control.as_mut().map(|control| control.unlink())));
        drop((rest, waiters));
    }

    /// The branches that have not ended, oldest first.
    pub fn branches(&self) -> Vec<Arc<Task>> {
        let branches = self.with(|state| state.control.as_ref()?.branches.clone());
        branches.map(|all| Members::alive(&all)).unwrap_or_default()
    }

    /// The task, its branches, and theirs.
    pub fn family(self: &Arc<Self>) -> Vec<Arc<Task>> {
        let (mut family, mut visited) = (vec![self.clone()], 0);
        while let Some(task) = family.get(visited) {
            family.extend(task.branches());
            visited += 1;
        }
        family
    }

    pub fn parent(&self) -> Option<Arc<Task>> {
        self.with(|state| state.control.as_ref()?.parent.clone())
    }

    /// Asks some coroutines and their branches to skip together.
    pub fn skip_all(tasks: &[Arc<Task>]) {
        // Those that resume in different passes skip apart.
        let mut skips = BTreeMap::<Pass, Arc<Skip>>::new();
        for task in tasks.iter().flat_map(Self::family) {
            task.join_skip(skips.entry(task.with(|state| Pass::of(state.clock))).or_default());
        }
    }

    pub fn join_skip(self: &Arc<Self>, skip: &Arc<Skip>) {
        self.request(|state| {
            let is_in_one = |control: &mut Control| {
                control.skip.as_ref().is_some_and(|skip| skip.is_running.with(|is_running| *is_running))
            };
            if !state.has_ended() && !is_in_one(state.control()) {
                state.control().skip = Some(skip.clone());
                skip.news.with(|news| news.push((self.clone(), None)));
            }
        });
    }

    /// Takes the coroutine and its branches out of any skip.
    pub fn leave_skip(self: &Arc<Self>) {
        for task in self.family() {
            task.with(|state| {
                if let Some(skip) = state.control.as_mut().and_then(|control| control.skip.take()) {
                    state.flags.remove(Flags::SKIPPING);
                    skip.news.with(|news| news.push((task.clone(), None)));
                }
            });
        }
    }

    pub fn add_handle(&self) {
        self.with(|state| state.handles += 1);
    }

    /// The value goes with the last handle.
    pub fn remove_handle(&self) {
        let unwanted = self.with(|state| {
            state.handles -= 1;
            state.control.as_mut().filter(|_| state.handles == 0)?.value.take()
        });
        drop(unwanted);
    }

    pub fn take_value(&self) -> Option<Value> {
        let value = self.with(|state| state.control.as_ref()?.value.clone())?;
        crate::sync::lock(&value).take()
    }

    /// A copy of the value of a coroutine that has ended, or why there is none.
    pub fn result<T: Any + Clone>(&self) -> Result<T, CoroutineError> {
        let value = self.with(|state| match state.phase {
            Phase::Ended(CoroutineStatus::Finished) => {
                state.control.as_ref().and_then(|control| control.value.clone()).ok_or(CoroutineError::Taken)
            }
            Phase::Ended(CoroutineStatus::Failed) => Err(CoroutineError::Failed),
            _ => Err(CoroutineError::Stopped),
        })?;
        let value = crate::sync::lock(&value);
        value.as_ref().and_then(|value| value.downcast_ref()).cloned().ok_or(CoroutineError::Taken)
    }
}

impl Control {
    /// Lets go of other tasks, which hold this one in turn.
    pub fn unlink(&mut self) -> impl Sized + use<> {
        (self.parent.take(), self.branches.take(), self.skip.take(), mem::take(&mut self.dials))
    }
}

impl State {
    pub fn take_waiters(&mut self) -> Waiters {
        Waiters(self.control.as_mut().map(|control| mem::take(&mut control.waiters)).unwrap_or_default())
    }
}

/// Those who await a coroutine that has ended. Dropping this wakes them.
pub(crate) struct Waiters(Slab<WaitWaker>);

impl Drop for Waiters {
    fn drop(&mut self) {
        self.0.drain().for_each(WaitWaker::wake);
    }
}
