//! The one way in which a coroutine starts.

use super::{
    Runtime,
    queues::{Due, WAKES},
    report::Limit,
};
use crate::{
    coroutine::{Clock, Co},
    error::{CoroutineError, Site},
    task::{Flags, Phase, ROOT, Task},
};
use bevy_ecs::prelude::*;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Begin {
    Now,
    NextPass,
}

impl Runtime {
    /// Starts a task on an entity, unless it has been stopped or the app is exiting. Gives whether it did.
    pub fn start(&self, world: &mut World, task: &Arc<Task>, entity: Entity, begin: Begin) -> bool {
        let Some(site) = self.adopt(task, entity) else { return false };
        match begin {
            Begin::Now => self.begin(world, task, Some(site)),
            Begin::NextPass => self.issue(task.clone(), WAKES, Due::NextPass),
        }
        true
    }

    /// Runs a task that has started to its first suspension, once the stopped ones have cleaned up.
    pub(super) fn begin(&self, world: &mut World, task: &Arc<Task>, site: Option<Site>) {
        let has_room = self.nesting().nest_start(|| {
            if self.clear_the_way_for(world, task) {
                self.resume(world, task);
            }
        });
        if !has_room {
            self.warn(Limit::Starts, task, site);
            self.issue(task.clone(), WAKES, Due::NextPass);
        }
    }

    /// Gives the task its entity, its order, its group and its rate, and tells where it was made.
    #[inline(never)]
    fn adopt(&self, task: &Arc<Task>, entity: Entity) -> Option<Site> {
        if self.nesting().is_exiting.get() {
            return None;
        }
        let (site, has_reasons, clock) = task.with(|state| {
            if state.phase != Phase::Unstarted || state.flags.contains(Flags::STOPPED) {
                return None;
            }
            let site = state.stack.root()?.bind(Co::new(entity));
            let group = match state.control.as_mut().and_then(|control| control.options.group.take()) {
                Some(name) => self.hub().group(Some(name)),
                None => self.shared.nameless.clone(),
            };
            state.control.take_if(|control| !control.outlives_start());
            state.entity = entity;
            state.flags.remove(Flags::RATE_CHANGED);
            state.flags.set(Flags::SKIPPING, state.skip().is_some());
            task.mark_started(state);
            group.dial.add_follower(task.clone());
            let has_reasons = state.control.is_some() || !group.dial.is_neutral();
            state.group = Some(group);
            Some((site, has_reasons, state.clock))
        })?;
        if has_reasons || !self.hub().gameplay.is_neutral() {
            self.apply_rate(task);
        }
        if clock == Clock::Fixed && !self.counters.has_time {
            self.fail(task, ROOT, CoroutineError::NoTime.into());
        }
        Some(site)
    }
}
