//! What is left to clean up of the bodies in a save that restart, are dropped by a patch, or are given up.

use super::{
    bodies::Bodies,
    data::map_entity,
    fit_frame::{fit_clean_up, guards_of},
    format,
    frame::Frame,
    guards,
    record::CleanUp,
    types::Link,
};
use crate::{runtime::Tie, sync::Lock};
use bevy_ecs::prelude::*;

/// The parts of a save that do not go on.
#[derive(Clone, Default)]
pub(super) struct Dropped {
    /// Indices in its stack.
    pub frames: Vec<usize>,
    /// The orders of clean-ups from `on_end`.
    pub on_ends: Vec<u64>,
}

impl Dropped {
    pub fn all_of(saved: &format::Coroutine) -> Self {
        let on_ends = saved.clean_ups.iter().filter(|clean_up| clean_up.frame.form == "on_end");
        Self { frames: (0..saved.stack.len()).collect(), on_ends: on_ends.map(|it| it.order).collect() }
    }

    fn guards(&self, saved: &format::Coroutine) -> Vec<format::Guard> {
        self.frames.iter().flat_map(|&index| guards_of(&saved.stack[index])).collect()
    }

    /// The orders of all its clean-ups.
    pub fn clean_ups(&self, saved: &format::Coroutine) -> Vec<u64> {
        self.guards(saved).iter().map(|guard| guard.order).chain(self.on_ends.iter().copied()).collect()
    }
}

/// Those of the dropped guards and clean-ups that still fit.
#[derive(Default)]
pub(super) struct Leftovers {
    pub guards: Vec<Tie>,
    pub clean_ups: Vec<CleanUp>,
    /// The entity that their coroutine was on.
    pub saved_on: Option<Entity>,
}

/// Those of one entity. The loader owns them, and the component reaches them to map their entities.
pub(super) type SharedLeftovers = Lock<Vec<Leftovers>>;

impl Leftovers {
    pub fn of(bodies: &Bodies, saved: &format::Coroutine, dropped: &Dropped) -> Self {
        let orders = dropped.clean_ups(saved);
        let due = saved.clean_ups.iter().filter(|clean_up| orders.contains(&clean_up.order));
        Self {
            guards: dropped.guards(saved).iter().filter_map(|guard| guards::read(guard).ok()).collect(),
            clean_ups: due.filter_map(|it| fit_clean_up(bodies, it, saved.version == 1).ok()).collect(),
            saved_on: saved.owner,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.guards.is_empty() && self.clean_ups.is_empty()
    }

    pub fn map_entities(&mut self, mapper: &mut dyn EntityMapper) {
        for guard in &mut self.guards {
            Link::map_entities(guard, mapper);
        }
        for clean_up in &mut self.clean_ups {
            Frame::map_entities(&mut clean_up.frame, mapper);
        }
        if let Some(entity) = &mut self.saved_on {
            map_entity(entity, mapper);
        }
    }
}
