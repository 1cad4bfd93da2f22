//! The last few endings, since a coroutine that is gone has no trace.

use super::Runtime;
use crate::{
    coroutine::CoroutineStatus,
    task::{Failure, Task},
    time::Counter,
};
use bevy_ecs::prelude::*;
use std::borrow::Cow;

const KEPT: usize = 64;

#[derive(Clone)]
pub(crate) struct PastEnding {
    pub name: Cow<'static, str>,
    pub entity: Entity,
    pub entity_name: Option<Name>,
    pub status: CoroutineStatus,
    pub reason: Cow<'static, str>,
    pub frame: u64,
}

impl Runtime {
    pub(super) fn note_ending(&self, world: &World, task: &Task, failure: Option<&Failure>) {
        let (entity, why) =
            task.with(|state| (state.entity, state.control.as_ref().and_then(|it| it.stopped_because)));
        let status = task.status();
        let reason = match (failure, why) {
            (Some(failure), _) => {
                failure.error.to_string().lines().next().unwrap_or_default().to_owned().into()
            }
            (None, Some(why)) if status == CoroutineStatus::Stopped => why.describe().into(),
            (None, _) => "it returned".into(),
        };
        let entity_name = world.get::<Name>(entity).cloned();
        let frame = self.counters.get(Counter::Frames);
        let ending = PastEnding { name: task.name(), entity, entity_name, status, reason, frame };
        self.core(|core| {
            if core.endings.len() == KEPT {
                core.endings.pop_front();
            }
            core.endings.push_back(ending);
        });
    }

    /// Oldest first.
    pub fn endings(&self) -> Vec<PastEnding> {
        self.core(|core| core.endings.iter().cloned().collect())
    }
}
