//! What `#[saved]` tells of a body: in a table, and through the types that its code infers.
#![expect(missing_docs, reason = "only the code from the macro sees these")]

use super::{
    marks::{CleanUpCounts, Fingerprint, Fingerprints, Input, Marks},
    slot::Variables,
    types::Types,
};
use crate::{
    coroutine::{Body, BodyKind},
    error::Site,
    task::Cleanup,
};
use bevy_ecs::prelude::*;
use core::{any::Any, fmt, iter::successors, ops::Range, slice, sync::atomic::AtomicBool};
use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

#[derive(Debug)]
pub struct Shape {
    /// The name that is written, and then the former ones.
    pub names: &'static [&'static str],
    pub module: &'static str,
    pub restarts: bool,
    pub has_defaults: bool,
    pub revision: u64,
    /// All that the body declares, and those that the macro adds.
    pub variables: &'static [Variable],
    /// The variable in each slot.
    pub slots: &'static [usize],
    pub places: &'static [Place],
    pub code: fn() -> Code,
    pub layout: LayoutCell,
}

#[derive(Debug)]
pub struct Variable {
    pub name: &'static str,
    pub was: &'static [&'static str],
    /// What format 1 called it, unless that is nothing but the name.
    pub name_in_format_1: Option<&'static str>,
    pub has_default: bool,
    /// The places at which it is in scope.
    pub scope: Range<usize>,
    /// The one of an outer block that has the same name, and can be used again when this one's block ends.
    pub hides: Option<usize>,
}

/// The place of a body that has yet to begin.
pub(super) const START: usize = 0;

/// The start, an await or a clean-up.
#[derive(Debug)]
pub struct Place {
    /// From `#[saved(at = ..)]`.
    pub names: &'static [&'static str],
    pub name_in_format_1: &'static str,
    /// What it does, as in `race(seconds,call)`.
    pub form: &'static str,
    /// The beginning of its text, for people.
    pub text: &'static str,
    pub fingerprints: Fingerprints,
    pub site: Site,
    /// The segment that makes its waits or its closure, the one that follows an await, and the one that
    /// begins waits which a patch has added.
    pub segment: usize,
    pub after: usize,
    pub late: Option<usize>,
    /// The slots that are full here, in order.
    pub locals: &'static [usize],
    pub waits: &'static [WaitShape],
    pub clean_up: Option<CleanUpShape>,
}

#[derive(Debug)]
pub struct WaitShape {
    pub form: &'static str,
    pub fingerprint: Fingerprint,
    pub site: Site,
    /// It can be over while others of its await are not.
    pub is_joined: bool,
    /// Its slots. The first so many are its arguments, and the rest may be empty.
    pub values: &'static [usize],
    pub arguments: usize,
    /// It can begin at a load, since its arguments need only what is saved.
    pub can_begin_late: bool,
}

#[derive(Debug)]
pub struct CleanUpShape {
    /// The variable that its guard goes straight into.
    pub guard: Option<usize>,
    /// The first place at which it may have been registered.
    pub from: usize,
    /// Saves from before it was added go on without it.
    pub is_optional: bool,
}

impl WaitShape {
    /// What a save knows it by.
    pub(super) fn marks(&self) -> String {
        format!("{} {:x} {:x}", self.form, self.fingerprint.without_numbers, self.fingerprint.exact)
    }
}

impl Place {
    pub(super) fn values(&self) -> impl Iterator<Item = usize> {
        self.waits.iter().flat_map(|wait| wait.values).copied()
    }

    /// The slots that may be full here.
    pub(super) fn slots(&self) -> impl Iterator<Item = usize> {
        self.locals.iter().copied().chain(self.values())
    }

    pub(super) fn is_guard(&self) -> bool {
        self.form == "on_drop"
    }
}

/// Ways to run a body's code that have none of its effects.
#[derive(Debug)]
pub struct Code {
    pub(super) describe: fn() -> Description,
    pub(super) make_clean_up: fn(Box<dyn Variables>, usize, Entity) -> Option<Cleanup>,
    pub(super) kind: fn(&'static str) -> BodyKind,
}

/// How to run a body at the bottom of a stack.
#[derive(Clone, Copy)]
pub(super) struct Root {
    pub shape: &'static Shape,
    /// It is given the coroutine's `Run`, which this file cannot name.
    pub body: fn(Arc<dyn Any + Send + Sync>) -> Body,
}

/// What only the compiler knows of a body.
#[derive(Default)]
pub(super) struct Description {
    pub empty: Option<Box<dyn Variables>>,
    /// With the numbers of the place and the wait.
    pub callees: Vec<((usize, usize), &'static Shape)>,
    pub started: Vec<Root>,
    /// See [`Link::prepare`](super::types::Link::prepare).
    pub preparations: Vec<fn(&mut World)>,
}

#[derive(Default)]
pub struct LayoutCell(OnceLock<Layout>);

impl LayoutCell {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }
}

impl fmt::Debug for LayoutCell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LayoutCell").finish_non_exhaustive()
    }
}

/// What is worked out once for each body.
pub(super) struct Layout {
    pub empty: Box<dyn Variables>,
    /// By slot.
    pub types: Vec<&'static Types>,
    pub has_links: bool,
    pub places: Vec<PlaceLayout>,
    /// What saves call each variable beside a guard that it keeps.
    pub guard_names: Vec<String>,
    pub started: Vec<Root>,
    pub preparations: Vec<fn(&mut World)>,
    pub kind: BodyKind,
}

pub(super) struct PlaceLayout {
    /// What saves call it.
    pub name: String,
    pub marks: Marks,
    /// Each slot that may be full, and what saves call it here.
    pub slots: Vec<(usize, String)>,
    /// By wait.
    pub callees: Vec<Option<&'static Shape>>,
    pub has_links: bool,
    pub has_unwritable: bool,
    /// Its links have been seen to be writable, or reported.
    pub is_checked: AtomicBool,
}

impl Shape {
    pub(super) fn name(&self) -> &'static str {
        self.names[0]
    }

    #[inline]
    pub(super) fn layout(&self) -> &Layout {
        self.layout.0.get_or_init(|| self.work_out_layout())
    }

    #[cold]
    fn work_out_layout(&self) -> Layout {
        let code = (self.code)();
        let Description { empty, callees, started, preparations } = (code.describe)();
        let empty = empty.expect("the code of a body describes it");
        let types: Vec<_> = (0..self.slots.len()).map(|slot| empty.get(slot).types()).collect();
        let all_marks = Marks::of_places(&self.mark_inputs(), self.revision);
        let mut places = Vec::new();
        for (place, marks) in self.places.iter().zip(all_marks) {
            places.push(PlaceLayout {
                name: self.name_of_place(place, &marks),
                marks,
                slots: place.slots().map(|slot| (slot, self.written_name(place, slot))).collect(),
                callees: vec![None; place.waits.len()],
                has_links: place.slots().any(|slot| types[slot].has_links),
                has_unwritable: place.slots().any(|slot| types[slot].has_unwritable),
                is_checked: AtomicBool::new(false),
            });
        }
        for ((place, wait), callee) in callees {
            places[place].callees[wait] = Some(callee);
        }
        let has_links = types.iter().any(|types| types.has_links);
        let guard_names = self.variables.iter().map(|variable| self.guard_name(variable)).collect();
        Layout {
            empty,
            types,
            has_links,
            places,
            guard_names,
            started,
            preparations,
            kind: (code.kind)(self.name()),
        }
    }

    fn mark_inputs(&self) -> Vec<Input> {
        let input = |(index, place): (usize, &Place)| Input {
            form: place.form,
            fingerprints: place.fingerprints,
            is_named: !place.names.is_empty(),
            is_clean_up: place.clean_up.is_some(),
            clean_ups: CleanUpCounts::of(self.clean_ups_before(index).map(|(_, it)| it.is_optional)),
        };
        self.places.iter().enumerate().map(input).collect()
    }

    /// The clean-ups that may be waiting to run while the body is at this place, each with its own place.
    pub(super) fn clean_ups_before(&self, place: usize) -> impl Iterator<Item = (usize, &CleanUpShape)> {
        let all =
            self.places.iter().enumerate().filter_map(|(index, it)| Some((index, it.clean_up.as_ref()?)));
        all.filter(move |(_, clean_up)| match clean_up.guard {
            Some(variable) => self.variables[variable].scope.contains(&place),
            None => clean_up.from <= place,
        })
    }

    fn name_of_place(&self, place: &Place, marks: &Marks) -> String {
        if let Some(name) = place.names.first() {
            return (*name).to_owned();
        }
        let mut name = if place.form == "start" { "start".into() } else { marks.default_name(place.form) };
        // A patch may have given this name to the await that had it before.
        while self.places.iter().any(|other| other.names.contains(&&*name)) {
            name.push('\'');
        }
        name
    }

    /// The clean-up whose guard goes straight into a slot's variable.
    pub(super) fn clean_up_kept_in(&self, slot: usize) -> Option<&CleanUpShape> {
        self.places
            .iter()
            .filter_map(|place| place.clean_up.as_ref())
            .find(|it| it.guard == Some(self.slots[slot]))
    }

    /// How many earlier variables with the same name are in scope at a place.
    pub(super) fn nth_in_scope(&self, variable: usize, place: usize) -> usize {
        let is_namesake =
            |other: &&Variable| other.name == self.variables[variable].name && other.scope.contains(&place);
        self.variables[..variable].iter().filter(is_namesake).count()
    }

    pub(super) fn variable(&self, slot: usize) -> &Variable {
        &self.variables[self.slots[slot]]
    }

    /// Where several variables at one place have the same name, all are numbered, so that none is taken for
    /// another when one of them goes. One that is only hidden for a while counts, used or not.
    pub(super) fn numbered(&self, place: &Place, slot: usize) -> String {
        let name = self.variable(slot).name;
        let mut namesakes = BTreeSet::new();
        for &other in place.locals.iter().filter(|&&other| self.variable(other).name == name) {
            namesakes.extend(successors(Some(self.slots[other]), |&it| self.variables[it].hides));
        }
        with_number(name, self.slots[slot], &namesakes)
    }

    pub(super) fn numbered_in_format_1(&self, place: &Place, slot: usize) -> String {
        let name_of = |slot: usize| self.variable(slot).name_in_format_1.unwrap_or(self.variable(slot).name);
        let namesakes = place.locals.iter().filter(|&&other| name_of(other) == name_of(slot));
        with_number(name_of(slot), slot, &namesakes.copied().collect())
    }

    /// With its former names, by which a load tells a save from before a renaming from one after it.
    fn written_name(&self, place: &Place, slot: usize) -> String {
        with_former_names(self.numbered(place, slot), self.variable(slot).was)
    }

    /// The same for a variable that only keeps a guard. A save shows no other that has given up its name, so
    /// such a name is marked as its own former one.
    fn guard_name(&self, &Variable { name, was, .. }: &Variable) -> String {
        let is_reused = was.is_empty() && self.variables.iter().any(|other| other.was.contains(&name));
        with_former_names(name.into(), if is_reused { slice::from_ref(&name) } else { was })
    }
}

/// Stands between a variable's name and its former ones.
pub(super) const WAS: &str = ", was ";

fn with_former_names(name: String, was: &[&str]) -> String {
    if was.is_empty() { name } else { format!("{name}{WAS}{}", was.join(", ")) }
}

/// A variable's name in a save, without its former ones.
pub(super) fn present_name(saved: &str) -> &str {
    saved.split_once(WAS).map_or(saved, |(name, _)| name)
}

fn with_number(name: &str, own: usize, namesakes: &BTreeSet<usize>) -> String {
    match namesakes.iter().position(|&other| other == own) {
        Some(index) if namesakes.len() > 1 => format!("{name} {}", index + 1),
        _ => name.to_owned(),
    }
}

/// A variable's name in a save without its number, and how many namesakes come before it.
pub(super) fn without_number(saved: &str) -> (String, usize) {
    let (present, former) = saved.split_at(present_name(saved).len());
    if let Some((name, number)) = present.rsplit_once(' ').filter(|&(name, _)| name != "value")
        && let Ok(number) = number.parse::<usize>()
    {
        return (format!("{name}{former}"), number.saturating_sub(1));
    }
    (saved.into(), 0)
}

/// Whether the macro has added this variable for an argument, the state or the result of a wait.
pub(super) fn is_of_a_wait(name: &str) -> bool {
    name.starts_with("wait ") || name.starts_with("result of wait ")
}

/// Whether the macro has added it for a wait, or for a part of an expression that has an await.
pub(super) fn is_made_up(name: &str) -> bool {
    is_of_a_wait(name) || name.starts_with("value ")
}
