//! What `#[saved]` tells of a body.

#![expect(missing_docs, reason = "only the code from the macro sees these")]

use super::machine::Machine;

#[derive(Debug)]
pub struct Shape {
    /// Here and below: the name that is written, and then the others that are read.
    pub names: &'static [&'static str],
    pub restarts: bool,
    /// The names of each slot.
    pub slots: &'static [&'static [&'static str]],
    pub places: &'static [Place],
    /// Runs the body's code up to its first await.
    pub poll_once: fn(Machine),
}

/// The place of a body that has yet to begin.
pub(super) const START: usize = 0;

/// The start, an await or a clean-up.
#[derive(Debug)]
pub struct Place {
    pub names: &'static [&'static str],
    /// What it does, as in `race(seconds,call)`.
    pub form: &'static str,
    /// The segment that makes its waits or its closure, and the one that follows an await.
    pub segment: usize,
    pub after: usize,
    /// The slots that are full here, in order.
    pub locals: &'static [usize],
    /// The slots of its waits, which may be empty.
    pub values: &'static [usize],
    pub waits: &'static [WaitShape],
}

#[derive(Debug)]
pub struct WaitShape {
    pub callee: Option<fn() -> &'static Shape>,
    /// It can be over while others of its await are not.
    pub is_joined: bool,
}

impl Shape {
    pub(super) fn name(&self) -> &'static str {
        self.names[0]
    }

    /// The names that a variable may have in a save. Where several at one place have the same name, all
    /// are numbered, so that none is taken for another when one of them goes.
    pub(super) fn names_of(&self, place: &Place, slot: usize) -> impl Iterator<Item = String> {
        let namesakes: Vec<_> =
            place.locals.iter().filter(|&&other| self.slots[other][0] == self.slots[slot][0]).collect();
        let number = namesakes.iter().position(|&&other| other == slot).filter(|_| namesakes.len() > 1);
        let (name, former) = self.slots[slot].split_at(1);
        let name = number.map_or(name[0].to_owned(), |number| format!("{} {}", name[0], number + 1));
        [name].into_iter().chain(former.iter().map(|&name| name.to_owned()))
    }
}
