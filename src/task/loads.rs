//! What the layers below `saved` know of loads.

use super::{Flags, Hub, Phase, State, Task, Why};
use crate::{
    age::Age,
    coroutine::{Co, Coroutine, SavedOptions, Value},
    sync::Lock,
};
use bevy_ecs::entity::Entity;
use core::sync::atomic::{AtomicBool, Ordering};
use std::sync::Arc;

/// What has been done to an entity's saved coroutines while the world was out of reach.
pub(crate) enum Asked {
    /// Its component was given a new value at this moment.
    Load(Age),
    Stop,
    StopNamed(String),
    Skip,
}

#[derive(Default)]
pub(crate) struct Loads {
    /// Oldest first. A job to see to them is in the mail.
    pub asked: Lock<Vec<(Entity, Asked)>>,
    is_incomplete: AtomicBool,
    is_open: AtomicBool,
}

impl Loads {
    /// Whether any value has yet to get its tasks, or any task is dormant.
    #[inline]
    pub fn is_incomplete(&self) -> bool {
        self.is_incomplete.load(Ordering::Relaxed)
    }

    pub fn set_incomplete(&self, is_incomplete: bool) {
        self.is_incomplete.store(is_incomplete, Ordering::Relaxed);
    }

    /// Whether this is between `begin_load` and `end_load`.
    pub fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Relaxed)
    }

    pub fn set_open(&self, is_open: bool) {
        self.is_open.store(is_open, Ordering::Relaxed);
    }
}

impl Hub {
    /// Has a control also reach the entity's loaded coroutines that have no task yet.
    pub fn ask_of_loaded(&self, entity: Entity, control: impl FnOnce() -> Asked) {
        if self.loads.is_incomplete() {
            let control = control();
            self.loads.asked.with(|asked| {
                if !asked.is_empty() {
                    asked.push((entity, control));
                }
            });
        }
    }
}

impl State {
    #[inline]
    pub fn saved(&mut self) -> Option<&mut SavedOptions> {
        self.control.as_mut()?.options.saved.as_deref_mut()
    }
}

impl Task {
    /// Stands for a coroutine that had ended before a save, for the handles that were loaded.
    pub fn of_the_past(order: Age, phase: Phase, value: Option<Value>, error: Option<String>) -> Arc<Self> {
        let task = Self::new(Coroutine::new(async |_: Co| {}));
        task.end_if_unstarted(phase);
        task.with(|state| {
            task.set_order(order);
            task.mark_ended(state, phase);
            state.control().error = error.map(Into::into);
            if let Some(value) = value {
                state.control().keep_value(value);
            }
        });
        task
    }

    /// Stops a coroutine whose place a load has taken. It never happened, so it has nothing to clean up.
    pub fn discard(self: &Arc<Self>) {
        if !self.has_ended() {
            self.with(|state| state.flags.insert(Flags::DISCARDED));
            self.stop(Why::Load);
        }
    }
}
