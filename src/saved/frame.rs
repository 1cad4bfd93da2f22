//! One body's place, variables and waits.

use super::{
    data::map_entity,
    shape::{Place, PlaceLayout, START, Shape},
    slot::{Kept, Slot, Variables},
    types::{Connecting, Link},
};
use crate::{
    age::Age,
    runtime::{Readings, Tie},
};
use bevy_ecs::prelude::*;
use core::{any::Any, fmt};
use smallvec::SmallVec;
use std::sync::Arc;

pub struct Frame {
    pub(super) shape: &'static Shape,
    pub(super) place: usize,
    pub(super) waits: SmallVec<[WaitState; 1]>,
    pub(super) variables: Box<dyn Variables>,
    /// Each with the variable that it was in, which is in scope but not mentioned again. Oldest first.
    pub(super) guards: Vec<(usize, Tie)>,
    /// The variables that the body was started or called with, in case a patch has it restart.
    pub(super) arguments: Option<Arc<dyn Variables>>,
    /// For a clean-up, the entity of its `co`, unless that is the coroutine's own.
    pub(super) entity: Option<Entity>,
}

/// One of the waits of an await.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct WaitState {
    /// The seconds or frames that it was given.
    pub amount: f64,
    pub target: Option<Entity>,
    /// The coroutine's clock when it began. For a wait that looks in every frame, the frame of its last look.
    pub since: Readings,
    /// For a step, the nanoseconds that it has been stepped by.
    pub progress: f64,
    /// When a call or a step began, and the layer that a load has given a step.
    pub order: Option<(Age, u8)>,
    /// Under a `join`, it has ended or been dropped.
    pub is_over: bool,
    /// A patch has added it, and it has yet to begin.
    pub is_new: bool,
}

impl Frame {
    pub(super) fn new(shape: &'static Shape, place: usize) -> Self {
        Self::of(shape, place, shape.layout().empty.copy())
    }

    pub(super) fn of(shape: &'static Shape, place: usize, variables: Box<dyn Variables>) -> Self {
        Self {
            shape,
            place,
            waits: SmallVec::new(),
            variables,
            guards: Vec::new(),
            arguments: None,
            entity: None,
        }
    }

    #[inline]
    pub(super) fn place(&self) -> &'static Place {
        &self.shape.places[self.place]
    }

    #[inline]
    pub(super) fn layout(&self) -> &'static PlaceLayout {
        &self.shape.layout().places[self.place]
    }

    pub(super) fn has_begun(&self) -> bool {
        self.place != START
    }

    /// The waits whose called bodies are on the stack.
    pub(super) fn open_calls(&self) -> impl Iterator<Item = usize> {
        (0..self.waits.len()).filter(|&wait| self.is_open_call(wait))
    }

    #[inline]
    pub(super) fn is_open_call(&self, wait: usize) -> bool {
        self.layout().callees[wait].is_some() && !self.waits[wait].is_over && !self.waits[wait].is_new
    }

    #[inline]
    pub(super) fn kept<T: 'static>(&mut self, slot: Slot<T>) -> &mut Option<T> {
        let held: &mut dyn Any = self.variables.get_mut(slot.0);
        &mut held.downcast_mut::<Kept<T>>().expect("a slot has one type").0
    }

    pub(super) fn copy<T: 'static>(&self, slot: Slot<T>) -> Option<T> {
        let mut copy = Kept(None);
        self.variables.get(slot.0).copy_to(&mut copy);
        copy.0
    }

    #[doc(hidden)]
    pub fn with<T: 'static>(mut self, slot: Slot<T>, value: &T) -> Self {
        self.put_copy(slot, value);
        self
    }

    pub(super) fn put_copy<T: 'static>(&mut self, slot: Slot<T>, value: &T) {
        self.variables.get_mut(slot.0).copy_from(value);
    }

    /// Whether a copy of it has to be made dormant.
    #[inline]
    pub(super) fn has_links(&self) -> bool {
        self.layout().has_links || !self.guards.is_empty()
    }

    /// A copy that shares its links.
    pub(super) fn duplicate(&self) -> Self {
        Self {
            waits: SmallVec::from_slice(&self.waits),
            variables: self.variables.copy(),
            guards: self.guards.clone(),
            arguments: self.arguments.clone(),
            ..*self
        }
    }

    /// A copy that shares nothing with the running coroutine.
    pub(super) fn snapshot(&self) -> Self {
        let mut copy = self.duplicate();
        if self.has_links() {
            copy.for_each_value(|types, value| types.detach(value));
            for (_, guard) in &mut copy.guards {
                *guard = guard.detached();
            }
        }
        copy
    }

    /// For a body that is about to begin.
    pub(super) fn keep_arguments(&mut self) {
        let arguments =
            if self.has_links() { self.snapshot().variables.into() } else { self.variables.share() };
        self.arguments = Some(arguments);
    }

    /// The body as it was started or called, unless it has no arguments.
    pub(super) fn start(&self) -> Option<Self> {
        Some(Self::of(self.shape, START, self.arguments.as_ref()?.copy()))
    }

    /// Makes its dormant links live.
    pub(super) fn connect(&mut self, connecting: &mut Connecting) {
        if self.has_links() {
            connecting.site = self.place().site;
            self.for_each_value(|types, value| types.connect(value, connecting));
            for (_, guard) in &mut self.guards {
                guard.connect(connecting);
            }
        }
    }

    /// For a snapshot. Gives whether any entity has changed.
    pub(super) fn map_entities(frame: &mut Arc<Self>, mapper: &mut dyn EntityMapper) -> bool {
        let mut mapped = frame.duplicate();
        let mut has_changed = false;
        mapped.for_each_value(|types, value| has_changed |= types.map_entities(value, mapper));
        for (_, guard) in &mut mapped.guards {
            has_changed |= Link::map_entities(guard, mapper);
        }
        for entity in
            mapped.waits.iter_mut().filter_map(|wait| wait.target.as_mut()).chain(&mut mapped.entity)
        {
            has_changed |= map_entity(entity, mapper);
        }
        if let Some(mut start) = mapped.start() {
            start.for_each_value(|types, value| has_changed |= types.map_entities(value, mapper));
            mapped.arguments = Some(start.variables.into());
        }
        if has_changed {
            *frame = Arc::new(mapped);
        }
        has_changed
    }

    fn for_each_value(
        &mut self,
        mut f: impl FnMut(&super::types::Types, &mut dyn bevy_reflect::PartialReflect),
    ) {
        let types = &self.shape.layout().types;
        for &(slot, _) in &self.layout().slots {
            if let Some(value) = self.variables.get_mut(slot).value_mut() {
                f(types[slot], value);
            }
        }
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.shape.name(), self.layout().name)
    }
}
