//! The one way in which a coroutine starts.

use super::{Runtime, report::Limit};
use crate::{
    coroutine::{Clock, Co},
    error::{CoroutineError, Site},
    task::{Flags, Phase, ROOT, Task},
};
use bevy_ecs::prelude::*;
use core::{
    mem,
    sync::atomic::{AtomicU64, Ordering},
};
use std::sync::Arc;

pub(super) const MAX_NESTED_STARTS: u32 = 64;

/// Shared by all apps only so that a wait of one is never taken for another's.
static NEXT_ORDER: AtomicU64 = AtomicU64::new(1);

/// Later starts have an order of at least this.
pub(super) fn next_order() -> u64 {
    NEXT_ORDER.load(Ordering::Relaxed)
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Begin {
    Now,
    NextPass,
}

/// How much of the native stack is in use.
#[derive(Default)]
pub(super) struct Nesting {
    is_entered: bool,
    starts: u32,
    /// The limit was hit. Every start waits until the outermost is over, or bodies that each start
    /// two more would fill all 64 levels.
    has_overflowed: bool,
    /// Clean-ups keep starting and stopping coroutines that have such clean-ups.
    pub has_endless_cleanups: bool,
    /// The entities of the coroutines that are ending, one inside the other.
    pub ending: Vec<Entity>,
}

impl Nesting {
    /// Gives whether this is the outermost entry.
    pub fn enter(&mut self) -> bool {
        !mem::replace(&mut self.is_entered, true)
    }

    pub fn leave(&mut self) {
        (self.is_entered, self.starts, self.has_overflowed) = (false, 0, false);
    }

    pub fn is_in_coroutine(&self) -> bool {
        self.starts > 0 || !self.ending.is_empty()
    }

    /// Counts one more level of nested starts, if there is room for it.
    pub fn nest_start(&mut self) -> bool {
        self.has_overflowed |= self.starts >= MAX_NESTED_STARTS;
        let has_room = !self.has_overflowed && !self.has_endless_cleanups;
        self.starts += u32::from(has_room);
        has_room
    }

    pub fn unnest_start(&mut self) {
        self.starts -= 1;
        self.has_overflowed &= self.starts > 0;
    }
}

impl Runtime {
    /// Starts a task on an entity, unless it has been stopped or the app is exiting. Gives whether it did.
    pub fn start(&self, world: &mut World, task: &Arc<Task>, entity: Entity, begin: Begin) -> bool {
        let Some(site) = self.adopt(task, entity) else { return false };
        if begin == Begin::Now && self.core(|core| core.nesting.nest_start()) {
            self.end_stopped_before(world, task);
            self.resume(world, task);
            self.core(|core| core.nesting.unnest_start());
        } else {
            if begin == Begin::Now {
                self.warn(Limit::Starts, task, Some(site));
            }
            self.core(|core| core.queues.later.push(task.clone()));
        }
        true
    }

    /// Gives the task its entity, its order, its group and its rate, and tells where it was made.
    #[inline(never)]
    fn adopt(&self, task: &Arc<Task>, entity: Entity) -> Option<Site> {
        let adopted = self.core(|core| {
            let (site, group, has_reasons, clock) = task.with(|state| {
                let may_start = state.phase == Phase::Unstarted && !state.flags.contains(Flags::STOPPED);
                let site =
                    state.stack.root().filter(|_| may_start && !core.is_exiting)?.bind(Co::new(entity));
                let group =
                    core.groups.get(state.control.as_mut().and_then(|control| control.start.group.take()));
                state.control.take_if(|control| !control.outlives_start());
                (state.phase, state.entity) = (Phase::Unbegun, entity);
                (state.order, state.group) =
                    (NEXT_ORDER.fetch_add(1, Ordering::Relaxed), Some(group.clone()));
                state.flags.remove(Flags::RATE_CHANGED);
                let skips = state.control.as_ref().is_some_and(|control| control.skip.is_some());
                state.flags.set(Flags::SKIPPING, skips);
                Some((site, group, state.control.is_some(), state.clock))
            })?;
            group.members.with(|members| members.add(task.clone()));
            Some((site, has_reasons || !group.dial.is_neutral() || !group.hub.gameplay.is_neutral(), clock))
        });
        let (site, has_reasons, clock) = adopted?;
        if has_reasons {
            self.apply_rate(task);
        }
        if clock == Clock::Fixed && !self.counters.has_time {
            self.fail(task, ROOT, CoroutineError::NoTime.into());
        }
        Some(site)
    }
}
