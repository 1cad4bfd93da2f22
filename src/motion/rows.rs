//! The steps of one closure type, and the loops that run them.

use super::Step;
use crate::{
    coroutine::Value,
    owner::query_with_disabled,
    sync::{Panic, attempt},
    trim::Trim,
};
use bevy_ecs::{prelude::*, query::QueryItem};
use core::{any::Any, cell::Cell, mem, ops::ControlFlow};

pub(super) enum StepEnd {
    Done(Value),
    /// Its target went, or stopped matching.
    Lost,
    Panicked(Panic),
}

/// What a run needs besides the rows.
pub(super) struct Run<'a> {
    /// The number of the step whose closure is running.
    pub stepping: &'a Cell<u32>,
    pub ended: &'a mut Vec<(u32, StepEnd)>,
}

/// [`Rows`] without their type.
pub(super) trait AnyRows: Any + Send {
    /// Steps each row that has a rate by that times `nanos`.
    fn run_all(&mut self, world: &mut World, nanos: f64, run: &mut Run);
    /// Steps one row up to `total` nanoseconds since it began, or with none by no time.
    fn run_one(&mut self, world: &mut World, row: usize, total: Option<f64>, run: &mut Run);
    /// A row with no rate is left out of `run_all`.
    fn set_rate(&mut self, row: usize, rate: Option<f64>);
    /// The nanoseconds since it began at which a row will end.
    #[cfg(feature = "animate")]
    fn end_of(&self, row: usize) -> f64;
    /// Gives the step if it has a destructor, and the number of the one that takes its row.
    fn remove(&mut self, row: usize) -> (Option<Box<dyn Any>>, Option<u32>);
    fn trim_for(&mut self, peak: usize);
}

const NO_RATE: f64 = -1.0;

struct Row<S> {
    step: S,
    target: Entity,
    /// The nanoseconds that it has been stepped by.
    total: f64,
    rate: f64,
    number: u32,
    last_scan: u32,
}

pub(super) struct Rows<S: Step> {
    rows: Vec<Row<S>>,
    query: QueryState<(Entity, S::Data)>,
    /// By entity index, the row that was last found for it. Only a hint: a wrong one costs a look-up.
    hints: Vec<u32>,
    scans: u32,
}

impl<S: Step> Rows<S> {
    /// Bevy panics here on a query that conflicts with itself.
    pub fn new(world: &mut World) -> Self {
        // A step goes on for a target that is disabled. Its own coroutine's entity decides that.
        let query = query_with_disabled(world);
        Self { rows: Vec::new(), query, hints: Vec::new(), scans: 0 }
    }

    pub fn add(&mut self, number: u32, target: Entity, rate: Option<f64>, step: S) -> usize {
        let row = self.rows.len();
        self.rows.push(Row {
            step,
            target,
            total: 0.0,
            rate: rate.unwrap_or(NO_RATE),
            number,
            last_scan: self.scans,
        });
        hint(&mut self.hints, target, row);
        row
    }

    /// Goes through the query as a system would, and steps the rows that the hints lead to.
    fn scan(&mut self, world: &mut World, nanos: f64, run: &mut Run) -> usize {
        let rows = &mut self.rows[..];
        let hints = &self.hints[..];
        let scan = self.scans;
        self.query.iter_mut(world).fold(0, |reached, (entity, item)| {
            let row = hints.get(entity.index_u32() as usize).and_then(|&row| rows.get_mut(row as usize));
            let Some(row) = row.filter(|row| row.target == entity) else { return reached };
            row.last_scan = scan;
            if row.rate >= 0.0 {
                row.advance(Some(item), nanos * row.rate, run);
            }
            reached + 1
        })
    }
}

#[inline]
fn hint(hints: &mut [u32], target: Entity, row: usize) {
    if let Some(hint) = hints.get_mut(target.index_u32() as usize) {
        *hint = row as u32;
    }
}

impl<S: Step> Row<S> {
    #[inline(always)]
    fn advance(&mut self, item: Option<QueryItem<S::Data>>, nanos: f64, run: &mut Run) {
        self.total += nanos;
        run.stepping.set(self.number);
        let ending = match item.map(|item| attempt(|| self.step.step(item, nanos, self.total))) {
            Some(Ok(ControlFlow::Continue(()))) => return,
            Some(Ok(ControlFlow::Break(output))) => StepEnd::Done(Box::new(output)),
            Some(Err(panic)) => StepEnd::Panicked(panic),
            None => StepEnd::Lost,
        };
        run.note(self.number, ending);
    }
}

impl Run<'_> {
    #[cold]
    fn note(&mut self, number: u32, ending: StepEnd) {
        self.ended.push((number, ending));
    }
}

impl<S: Step> AnyRows for Rows<S> {
    fn run_all(&mut self, world: &mut World, nanos: f64, run: &mut Run) {
        // A look-up costs about as much as passing this many entities in a scan.
        const LOOKUP_COST: usize = 8;
        self.scans = self.scans.wrapping_add(1);
        let entities = world.entities().len() as usize;
        if self.rows.len() * LOOKUP_COST < entities {
            self.hints = Vec::new();
        } else if self.scan(world, nanos, run) == self.rows.len() {
            return;
        } else {
            self.hints.resize(entities, u32::MAX);
        }
        let mut query = self.query.query_mut(world);
        for (index, row) in self.rows.iter_mut().enumerate() {
            if row.last_scan == self.scans {
                continue;
            }
            hint(&mut self.hints, row.target, index);
            if row.rate >= 0.0 {
                row.advance(query.get_mut(row.target).ok().map(|(_, item)| item), nanos * row.rate, run);
            }
        }
    }

    fn run_one(&mut self, world: &mut World, row: usize, total: Option<f64>, run: &mut Run) {
        let row = &mut self.rows[row];
        let item = self.query.get_mut(world, row.target).ok().map(|(_, item)| item);
        row.advance(item, total.map_or(0.0, |total| (total - row.total).max(0.0)), run);
    }

    fn set_rate(&mut self, row: usize, rate: Option<f64>) {
        self.rows[row].rate = rate.unwrap_or(NO_RATE);
    }

    #[cfg(feature = "animate")]
    fn end_of(&self, row: usize) -> f64 {
        self.rows[row].step.end(self.rows[row].total)
    }

    fn remove(&mut self, row: usize) -> (Option<Box<dyn Any>>, Option<u32>) {
        let step = self.rows.swap_remove(row).step;
        let step = mem::needs_drop::<S>().then(|| Box::new(step) as _);
        let moved = self.rows.get(row);
        if let Some(moved) = moved {
            hint(&mut self.hints, moved.target, row);
        }
        (step, moved.map(|moved| moved.number))
    }

    fn trim_for(&mut self, peak: usize) {
        self.rows.trim_for(peak);
        if self.rows.is_empty() {
            self.hints = Vec::new();
        }
    }
}
