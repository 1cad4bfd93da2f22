//! How a body's code tells of the types and bodies that it names, so that a new run can load them.
//!
//! The macro only sees spellings. So each probe has a method of its own where its type is what was hoped
//! for, and otherwise falls back on a trait's, which tells nothing.
#![expect(missing_docs, reason = "only the code from the macro sees these")]

use super::{
    body::SavedBody,
    code::SavedFn,
    guards::note_restorable,
    machine::Machine,
    shape::Root,
    subscription::{
        note_entity_events, note_events, note_messages, prepare_entity_events, prepare_events,
        prepare_messages,
    },
    types::Saveable,
};
use crate::coroutine::BodyOutput;
use bevy_ecs::prelude::*;
use core::marker::PhantomData;

#[derive(Debug)]
pub struct Probe<T>(pub PhantomData<T>);

/// The names are not ones that a user's trait would give to every type.
pub trait Untold {
    fn tell_started(&self, _: &Machine) {}
    fn tell_restored(&self, _: &Machine) {}
    fn tell_messages(&self, _: &Machine) {}
    fn tell_events(&self, _: &Machine) {}
    fn tell_entity_events(&self, _: &Machine) {}

    fn type_of_body(&self) -> PhantomData<()> {
        PhantomData
    }
}

impl<T> Untold for Probe<T> {}

impl<T> Probe<T> {
    #[inline(always)]
    pub fn of(_: &T) -> Self {
        Self(PhantomData)
    }
}

#[inline(always)]
pub fn same_type<T>(_: PhantomData<T>, _: PhantomData<T>) {}

impl<F> Probe<SavedBody<F>> {
    /// Any other value's type is kept out of the rest of the function, since it may borrow.
    #[inline(always)]
    pub fn type_of_body(&self) -> PhantomData<F> {
        PhantomData
    }
}

fn prepare(machine: &Machine, preparation: fn(&mut World)) {
    machine.note_in_dry_run(|findings| findings.description.preparations.push(preparation));
}

impl<F: SavedFn<Output: BodyOutput>> Probe<F> {
    pub fn tell_started(&self, machine: &Machine) {
        machine.note_in_dry_run(|findings| findings.description.started.push(Root::of::<F>()));
    }
}

impl<C: Component + Saveable> Probe<C> {
    pub fn tell_restored(&self, _: &Machine) {
        note_restorable::<C>();
    }
}

impl<M: Message + Saveable> Probe<M> {
    pub fn tell_messages(&self, machine: &Machine) {
        note_messages::<M>();
        prepare(machine, prepare_messages::<M>);
    }
}

impl<E: EventPattern<Event: Saveable>> Probe<E> {
    pub fn tell_events(&self, machine: &Machine) {
        note_events::<E>();
        prepare(machine, prepare_events::<E>);
    }
}

impl<E: EventPattern<Event: EntityEvent + Saveable>> Probe<E> {
    pub fn tell_entity_events(&self, machine: &Machine) {
        note_entity_events::<E>();
        prepare(machine, prepare_entity_events::<E>);
    }
}
