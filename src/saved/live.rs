//! A saved coroutine while it runs: from a record to a task, and back.

use super::{
    body::{Root, Snapshot},
    error::SaveError,
    frame::Frame,
    machine::Machine,
    record::{CleanUp, Record, Settings, next_order},
};
use crate::{
    co::CleanupGuard,
    coroutine::{Co, Options, Overlap},
    runtime::{ClockState, with_current},
    sync::Lock,
    task::{Cleanup, Flags, Pauses, Phase, Task},
};
use bevy_ecs::prelude::*;
use core::sync::atomic::{AtomicBool, Ordering};
use std::sync::Arc;

/// The most bodies that may be inside each other.
pub(super) const MAX_CALLS: usize = 256;

/// One body that has been started or called. It is empty while that body's code runs.
pub(super) struct Call(Lock<Option<Box<CallState>>>);

pub(super) struct CallState {
    pub frame: Frame,
    /// Each with the number of its wait.
    pub callees: Vec<(usize, Arc<Call>)>,
    pub guards: Vec<Guard>,
    /// What [`Machine::run_segment`] can leave: a slot that does not fit its type and why, or a closure.
    pub unreadable: Option<(usize, String)>,
    pub clean_up: Option<Cleanup>,
}

pub(super) struct Guard {
    pub clean_up: Registered,
    _runs_it: CleanupGuard,
}

#[derive(Clone)]
pub(super) struct Registered {
    order: u64,
    pub frame: Arc<Frame>,
}

impl Call {
    pub fn new(frame: Frame) -> Arc<Self> {
        let (callees, guards, unreadable, clean_up) = Default::default();
        Arc::new(Self(Lock::new(Some(Box::new(CallState { frame, callees, guards, unreadable, clean_up })))))
    }

    #[inline]
    pub fn with<R>(&self, f: impl FnOnce(&mut CallState) -> R) -> Option<R> {
        // It is taken out, since `f` may copy or drop a user's values.
        let mut state = self.take()?;
        let result = f(&mut state);
        self.put(Some(state));
        Some(result)
    }

    pub fn take(&self) -> Option<Box<CallState>> {
        self.0.with(Option::take)
    }

    pub fn put(&self, state: Option<Box<CallState>>) {
        self.0.with(|place| *place = state);
    }

    /// Takes a body and those that it calls off the front of a stack, and lists their calls in that order.
    fn from_stack(stack: &mut impl Iterator<Item = Frame>, all: &mut Vec<Arc<Self>>) -> Option<Arc<Self>> {
        let frame = stack.next()?;
        let waits: Vec<_> = frame.open_calls().map(|(wait, _)| wait).collect();
        let call = Self::new(frame);
        all.push(call.clone());
        let callees =
            waits.into_iter().filter_map(|wait| Some((wait, Self::from_stack(stack, all)?))).collect();
        call.with(|state| state.callees = callees);
        Some(call)
    }

    fn snapshot(
        &self,
        stack: &mut Vec<Arc<Frame>>,
        clean_ups: &mut Vec<(Registered, Option<usize>)>,
    ) -> Option<()> {
        self.with(|state| {
            clean_ups.extend(state.guards.iter().map(|guard| (guard.clean_up.clone(), Some(stack.len()))));
            stack.push(Arc::new(state.frame.snapshot()));
            let mut open = state.callees.iter().filter(|(wait, _)| !state.frame.waits[*wait].is_over);
            open.try_for_each(|(_, callee)| callee.snapshot(stack, clean_ups))
        })?
    }
}

/// What all the bodies of one coroutine share.
#[derive(Default)]
pub(super) struct Run {
    /// Another state has taken its place, so it never happened and has nothing to clean up.
    is_replaced: AtomicBool,
    on_end: Lock<Vec<Registered>>,
}

impl Run {
    pub fn on_end(self: &Arc<Self>, co: Co, frame: Arc<Frame>) {
        co.on_end(self.unless_replaced(co, frame.clone()));
        self.on_end.with(|all| all.push(Registered { order: next_order(), frame }));
    }

    pub fn on_drop(self: &Arc<Self>, co: Co, frame: Arc<Frame>) -> Guard {
        let _runs_it = co.on_drop(self.unless_replaced(co, frame.clone()));
        Guard { clean_up: Registered { order: next_order(), frame }, _runs_it }
    }

    fn unless_replaced(
        self: &Arc<Self>,
        co: Co,
        frame: Arc<Frame>,
    ) -> impl FnOnce(&mut World) + Send + use<> {
        let run = self.clone();
        move |world| {
            if !run.is_replaced.load(Ordering::Relaxed) {
                run_clean_up(world, co.entity(), &frame);
            }
        }
    }
}

/// Makes a clean-up's closure again from its frame, and runs it.
pub(super) fn run_clean_up(world: &mut World, entity: Entity, frame: &Frame) {
    let state = Machine::run_segment(entity, frame.snapshot(), frame.place().segment);
    state.and_then(|state| state.clean_up).into_iter().for_each(|clean_up| (clean_up.run)(world));
}

pub(super) struct Live {
    pub task: Arc<Task>,
    pub root: Root,
    /// Whether it is skipping or stopped, the task knows.
    pub settings: Settings,
    bottom: Arc<Call>,
    start: Option<Arc<Frame>>,
    /// Taken out when the coroutine is to end in the ordinary way.
    run: Option<Arc<Run>>,
}

impl Live {
    /// Makes a task that has yet to start. `stack` is the record's, which the task now owns.
    pub fn new(
        Snapshot { root, record }: Snapshot,
        stack: Vec<Frame>,
        at_end: fn(&mut World, Entity),
    ) -> Self {
        let (settings, start) = (record.settings.clone(), record.start.clone());
        let (run, mut calls) = (Arc::<Run>::default(), Vec::new());
        let bottom =
            Call::from_stack(&mut stack.into_iter(), &mut calls).expect("a record has a bottom body");
        let options = Options {
            name: settings.name.clone(),
            group: settings.group.clone(),
            clock: Some(settings.clock),
            overlap: if settings.replace && record.clock.is_none() {
                Overlap::Replace
            } else {
                Overlap::Allow
            },
            unscaled: settings.unscaled,
            no_drift: settings.no_drift,
            stop_on_disable: settings.stop_on_disable,
            hooks: Vec::new(),
        };
        let shared = run.clone();
        let mut coroutine = (root.coroutine)(Box::new(move |co| {
            with_current(|current| current.set_clock(&record.clock.unwrap_or_default()));
            co.on_end(move |world| at_end(world, co.entity()));
            for CleanUp { frame, guarded_by } in record.clean_ups.iter().cloned() {
                match guarded_by {
                    Some(body) => {
                        let guard = shared.on_drop(co, frame);
                        calls[body].with(|state| state.guards.push(guard));
                    }
                    None => shared.on_end(co, frame),
                }
            }
            Machine::new(co, Some(shared), calls.swap_remove(0), 0)
        }));
        coroutine.options = options;
        let live = Self { task: Task::new(coroutine), root, settings, bottom, start, run: Some(run) };
        if live.settings.is_paused || live.settings.speed != 1.0 {
            live.apply_rate();
        }
        live
    }

    pub fn apply_rate(&self) {
        self.task.change_rate(|control| {
            control.pauses.set(Pauses::HANDLE, self.settings.is_paused);
            control.speed = Some(self.settings.speed);
        });
    }

    /// Gives `None` if the coroutine has ended.
    pub fn snapshot(&self) -> Option<Result<Snapshot, SaveError>> {
        let mut settings = self.settings.clone();
        let (phase, clock) = self.task.with(|state| {
            settings.is_stopped = state.flags.intersects(Flags::STOPPED | Flags::DOOMED);
            settings.is_skipping = state.control.as_ref().is_some_and(|control| control.skip.is_some());
            (state.phase, ClockState::of(state).filter(|_| state.phase == Phase::Suspended))
        });
        let (mut stack, mut clean_ups) = (Vec::new(), Vec::new());
        match phase {
            Phase::Finished | Phase::Stopped | Phase::Failed => return None,
            Phase::Executing => return Some(Err(SaveError::Executing)),
            _ => {}
        }
        if self.bottom.snapshot(&mut stack, &mut clean_ups).is_none() {
            return Some(Err(SaveError::Executing));
        }
        clean_ups.extend(
            self.run.as_ref()?.on_end.with(|all| all.clone()).into_iter().map(|clean_up| (clean_up, None)),
        );
        clean_ups.sort_unstable_by_key(|(clean_up, _)| clean_up.order);
        let clean_ups =
            clean_ups.into_iter().map(|(it, guarded_by)| CleanUp { frame: it.frame, guarded_by }).collect();
        let record = Record { settings, clock, stack, clean_ups, start: self.start.clone() };
        Some(Ok(Snapshot { root: self.root, record: Arc::new(record) }))
    }

    /// Stops the coroutine, with its clean-ups.
    pub fn stop(mut self) {
        self.run = None;
    }
}

/// Unless it was asked to [`stop`](Live::stop), the component has been assigned or inserted over.
impl Drop for Live {
    fn drop(&mut self) {
        if !self.task.has_ended() {
            self.run.iter().for_each(|run| run.is_replaced.store(true, Ordering::Relaxed));
            self.task.stop(crate::task::Why::Load);
        }
    }
}
