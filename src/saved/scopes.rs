//! Having guards last as long as they would in Rust.
//!
//! A segment drops the variables that no later one mentions, though their scope goes on. Any guard in
//! them is caught as it goes, and the frame keeps it until that scope ends.

use super::frame::Frame;
use crate::runtime::{Tie, catch_guards, set_dropping};
use core::{cell::Cell, ops::Range};

thread_local!(static IS_LEAVING: Cell<bool> = const { Cell::new(false) });

#[inline]
pub(super) fn set_leaving(is_leaving: bool) {
    IS_LEAVING.set(is_leaving);
}

/// Is declared after the variable with this number, and so is dropped just before it. If that is for a
/// jump, and not for the end of its block, the variable's guards are caught.
#[derive(Debug)]
pub struct Declared(pub u32);

impl Drop for Declared {
    #[inline]
    fn drop(&mut self) {
        if IS_LEAVING.get() {
            set_dropping(Some(self.0));
        }
    }
}

/// Like [`Declared`], for a variable of an earlier segment. Its guards are caught however the segment ends,
/// so that they go in their turn among those that the frame has.
#[derive(Debug)]
pub struct Taken(pub u32);

impl Drop for Taken {
    #[inline]
    fn drop(&mut self) {
        set_dropping(Some(self.0));
    }
}

pub(super) fn keep(frame: &mut Frame, caught: Vec<(u32, Tie)>) {
    frame.guards.extend(caught.into_iter().map(|(variable, guard)| (variable as usize, guard)));
    frame.guards.sort_by_key(|&(variable, _)| variable);
}

/// Drops what the present place no longer needs, but for the guards in it.
#[inline]
pub(super) fn clear_unneeded(frame: &mut Frame) {
    let place = frame.place();
    let shape = frame.shape;
    if place.locals.len() == shape.slots.len() {
        return;
    }
    let has_links = shape.layout().has_links;
    let mut needed = place.locals.iter().peekable();
    for slot in 0..shape.slots.len() {
        if needed.next_if_eq(&&slot).is_some() || place.values().any(|value| value == slot) {
            continue;
        }
        if has_links {
            set_dropping(
                shape.variable(slot).scope.contains(&frame.place).then_some(shape.slots[slot] as u32),
            );
        }
        frame.variables.get_mut(slot).clear();
    }
    if has_links {
        keep(frame, catch_guards());
    }
}

/// For variables whose scope has ended. The newest goes first.
#[inline]
pub(super) fn drop_guards(frame: &mut Frame, variables: Range<usize>) {
    let shape = frame.shape;
    if shape.layout().has_links {
        for (slot, variable) in shape.slots.iter().enumerate() {
            if variables.contains(variable) && shape.layout().types[slot].has_links {
                set_dropping(Some(*variable as u32));
                frame.variables.get_mut(slot).clear();
            }
        }
        keep(frame, catch_guards());
    }
    // Those of one variable go in the order in which they were caught.
    while let Some(&(newest, _)) = frame.guards.iter().rfind(|(variable, _)| variables.contains(variable)) {
        frame.guards.retain(|&(variable, _)| variable != newest);
    }
}
