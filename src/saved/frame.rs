//! One body's place, variables and waits.

use super::{
    data::Data,
    shape::{Place, START, Shape},
    slot::{Held, Slot},
};
use crate::{age::Age, runtime::Readings};
use bevy_ecs::entity::Entity;
use bevy_reflect::Reflect;
use core::{any::Any, fmt};
use smallvec::SmallVec;
use std::collections::BTreeMap;

pub struct Frame {
    pub(super) shape: &'static Shape,
    pub(super) place: usize,
    /// The coroutine's clock when the await began.
    pub(super) began: Readings,
    pub(super) waits: SmallVec<[WaitState; 1]>,
    pub(super) slots: Vec<Option<Box<dyn Held>>>,
}

/// One of the waits of an await.
#[derive(Clone, Copy, Debug, Default, Reflect)]
pub struct WaitState {
    /// The seconds or frames that it was given.
    pub(super) amount: f64,
    pub(super) target: Option<Entity>,
    /// For a step, the nanoseconds that it has been stepped by. For a condition, the frames until its last test.
    pub(super) progress: f64,
    /// For a step, its place among all that have begun, and otherwise zero.
    pub(super) order: u64,
    /// Under a `join`, it has ended or been dropped.
    pub(super) is_over: bool,
    /// See [`Step::rank`](crate::motion::Step::rank).
    #[reflect(ignore)]
    pub(super) rank: Option<(Age, usize)>,
}

impl WaitState {
    pub fn on(&mut self, target: Entity) {
        self.target = Some(target);
    }
}

/// A frame as a save has it.
#[derive(Clone, Reflect)]
pub(super) struct NamedFrame {
    pub body: String,
    pub at: String,
    pub form: String,
    pub began: Readings,
    pub waits: Vec<WaitState>,
    pub variables: Data,
}

impl Frame {
    pub(super) fn new(shape: &'static Shape, place: usize) -> Self {
        let (began, waits) = Default::default();
        Self { shape, place, began, waits, slots: shape.slots.iter().map(|_| None).collect() }
    }

    #[inline]
    pub(super) fn place(&self) -> &'static Place {
        &self.shape.places[self.place]
    }

    pub(super) fn has_begun(&self) -> bool {
        self.place != START
    }

    /// The waits that are calls and are not over, each with the body that it calls.
    pub(super) fn open_calls(&self) -> impl Iterator<Item = (usize, &'static Shape)> {
        let open = self.place().waits.iter().enumerate().filter(|&(index, _)| !self.waits[index].is_over);
        open.filter_map(|(index, wait)| Some((index, wait.callee?())))
    }

    /// `None` if the slot has never been filled, or holds data that has yet to be read.
    #[inline]
    pub(super) fn held<T: 'static>(&mut self, index: usize) -> Option<&mut Option<T>> {
        let held: &mut dyn Any = self.slots[index].as_deref_mut()?;
        held.downcast_mut()
    }

    #[inline]
    pub(super) fn put<T>(&mut self, slot: Slot<T>, value: T) {
        match self.held(slot.index) {
            Some(held) => *held = Some(value),
            None => self.slots[slot.index] = Some((slot.kind.hold)(value)),
        }
    }

    pub(super) fn copy<T>(&self, slot: Slot<T>) -> Option<T> {
        let held: &dyn Any = self.slots[slot.index].as_deref()?;
        held.downcast_ref::<Option<T>>()?.as_ref().map(slot.kind.copy)
    }

    pub fn with<T>(mut self, slot: Slot<T>, value: &T) -> Self {
        self.put(slot, (slot.kind.copy)(value));
        self
    }

    /// Drops what the present place no longer needs.
    #[inline]
    pub(super) fn clear_unneeded(&mut self) {
        let place = self.place();
        let mut needed = place.locals.iter().peekable();
        for (index, held) in self.slots.iter_mut().enumerate() {
            if needed.next_if_eq(&&index).is_none() && !place.values.contains(&index) {
                held.iter_mut().for_each(|held| held.clear());
            }
        }
    }

    pub(super) fn snapshot(&self) -> Self {
        let slots = self.slots.iter().map(|held| held.as_ref()?.snapshot()).collect();
        Self { waits: self.waits.clone(), slots, ..*self }
    }

    pub(super) fn named(&self) -> NamedFrame {
        let (shape, place) = (self.shape, self.place());
        let variable =
            |&slot: &usize| Some((shape.names_of(place, slot).next()?, self.slots[slot].as_ref()?.data()?));
        NamedFrame {
            body: shape.name().into(),
            at: place.names[0].into(),
            form: place.form.into(),
            began: self.began,
            waits: self.waits.to_vec(),
            variables: Data::Fields(
                place.locals.iter().chain(place.values).filter_map(variable).collect::<BTreeMap<_, _>>(),
            ),
        }
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.shape.name(), self.place().names[0])
    }
}
