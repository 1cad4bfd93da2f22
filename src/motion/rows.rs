//! Where the steps of one closure type are kept.
//!
//! A step begins in a list, which costs an entity look-up per frame and changes no archetype. When
//! thousands of one type run at once they move, a few per frame, into a [`Seat`] component on their
//! targets, which a plain query runs. A seat stays for the next step of its type, and an entity
//! never has more than one, so closure types add archetypes rather than multiply them.

use super::Step;
use crate::{
    CoroutineError,
    scheduler::{Deltas, Gear, NewStep, Place, Session, StepId, StepRows, attempt},
};
use bevy_ecs::{entity_disabling::Disabled, prelude::*, query::QueryItem};
use bevy_platform::cell::SyncCell;
use core::{any::Any, mem, ops::ControlFlow};
use slab::Slab;

/// With fewer steps of a type than this, seats would not pay for their archetypes.
const CROWD: usize = 1024;
/// Seating a crowd, or clearing its seats, is spread over about this many passes.
const SPREAD: usize = 64;
/// Seats are cleared after being mostly empty for this many passes.
const PATIENCE: u32 = 256;

struct Row<S> {
    step: S,
    speed: f64,
    id: StepId,
    gear: Gear,
}

#[derive(Component)]
#[component(clone_behavior = Ignore)]
struct Seat<S: Step>(SyncCell<Option<Row<S>>>);

/// On an entity with a [`Seat`] of any type.
#[derive(Component)]
#[component(clone_behavior = Ignore)]
struct Seated;

/// The step's output, or `None` if its target went or stopped matching.
type Ended<S> = Option<<S as Step>::Output>;
type SeatQuery<S> = QueryState<(&'static mut Seat<S>, Option<<S as Step>::Data>), Allow<Disabled>>;

pub(super) struct Rows<S: Step> {
    index: u32,
    list: Vec<(Entity, Row<S>)>,
    query: QueryState<S::Data, Allow<Disabled>>,
    results: Slab<Ended<S>>,
    /// Rows that ended in a query's loop, which cannot reach the rest of this.
    just_ended: Vec<(Row<S>, Ended<S>)>,
    seating: Seating<S>,
}

struct Seating<S: Step> {
    /// Made with the first seat.
    query: Option<SeatQuery<S>>,
    taken: usize,
    /// As of the last count.
    seats: usize,
    /// Where in the list the search for rows to seat goes on.
    cursor: usize,
    /// Steps whose target is given a seat at the end of this pass.
    invited: Vec<StepId>,
    mostly_empty_for: u32,
}

impl<S: Step> Row<S> {
    /// Gives the result if this was the last step.
    #[inline]
    fn advance(
        &mut self,
        session: &Session,
        item: Option<QueryItem<S::Data>>,
        seconds: f64,
    ) -> Option<Ended<S>> {
        let Some(item) = item else {
            return Some(None);
        };
        session.stepping.set(Some(self.id));
        match attempt(|| self.step.step(item, seconds)) {
            Ok(ControlFlow::Continue(())) => None,
            Ok(ControlFlow::Break(output)) => Some(Some(output)),
            Err(panic) => {
                session.fail_step(self.id, CoroutineError::from_panic(&*panic));
                Some(None)
            }
        }
    }

    /// The seconds that this row moves in a pass, if it steps at all.
    #[inline]
    fn share_of(&self, deltas: &Deltas) -> Option<f64> {
        let delta = deltas[self.gear as usize];
        (delta >= 0.0).then_some(delta * self.speed)
    }
}

fn seat_of<S: Step>(world: &mut World, target: Entity) -> Option<&mut Option<Row<S>>> {
    let seat = world.get_mut::<Seat<S>>(target)?;
    Some(seat.into_inner().0.get())
}

impl<S: Step> Rows<S> {
    pub fn new(index: u32, query: QueryState<S::Data, Allow<Disabled>>) -> Self {
        Self {
            index,
            list: Vec::new(),
            query,
            results: Slab::new(),
            just_ended: Vec::new(),
            seating: Seating {
                query: None,
                taken: 0,
                seats: 0,
                cursor: 0,
                invited: Vec::new(),
                mostly_empty_for: 0,
            },
        }
    }

    pub fn add(&mut self, world: &mut World, target: Entity, new: &NewStep, step: S) -> Place {
        let &NewStep { speed, id, gear, .. } = new;
        let row = Row { step, speed, id, gear };
        if let Some(seat) = self.empty_seat(world, target) {
            *seat = Some(row);
            self.seating.taken += 1;
            return Place::Target;
        }
        self.list.push((target, row));
        Place::List(self.list.len() as u32 - 1)
    }

    pub fn take_result(&mut self, index: u32) -> Ended<S> {
        self.results.remove(index as usize)
    }

    fn empty_seat<'w>(&self, world: &'w mut World, of: Entity) -> Option<&'w mut Option<Row<S>>> {
        self.seating.query.as_ref()?;
        seat_of(world, of).filter(|seat| seat.is_none())
    }

    /// Takes a step's row out of wherever it is. The caller gives the step its new place.
    fn take(&mut self, session: &Session, world: &mut World, id: StepId) -> Option<Row<S>> {
        let mut core = session.core();
        match core.step_place(id) {
            (_, &mut Place::List(index)) => {
                let (_, row) = self.list.swap_remove(index as usize);
                if let Some((_, moved)) = self.list.get(index as usize) {
                    *core.step_place(moved.id).1 = Place::List(index);
                }
                Some(row)
            }
            (target, Place::Target) => {
                self.seating.taken -= 1;
                seat_of(world, target)?.take_if(|row| row.id == id)
            }
            (_, Place::Done(_)) => None,
        }
    }

    fn row<'a>(&'a mut self, session: &Session, world: &'a mut World, id: StepId) -> Option<&'a mut Row<S>> {
        match session.core().step_place(id) {
            (_, &mut Place::List(index)) => Some(&mut self.list[index as usize].1),
            (target, Place::Target) => seat_of(world, target)?.as_mut().filter(|row| row.id == id),
            (_, Place::Done(_)) => None,
        }
    }

    fn finish(&mut self, session: &Session, id: StepId, row: Option<Row<S>>, result: Ended<S>) {
        session.finish_step(id, self.results.insert(result) as u32);
        session.drop_step(id, row);
    }

    fn run_list(&mut self, session: &Session, world: &mut World, deltas: &Deltas) {
        let mut index = 0;
        while index < self.list.len() {
            let mut query = self.query.query_mut(&mut *world);
            let ended = self.list[index..].iter_mut().find_map(|(target, row)| {
                index += 1;
                let seconds = row.share_of(deltas)?;
                let result = row.advance(session, query.get_mut(*target).ok(), seconds)?;
                Some((row.id, result))
            });
            if let Some((id, result)) = ended {
                // The last row takes this one's place, and has yet to run.
                index -= 1;
                let row = self.take(session, world, id);
                self.finish(session, id, row, result);
            }
        }
    }

    fn run_seats(&mut self, session: &Session, world: &mut World, deltas: &Deltas) {
        let Some(query) = self.seating.query.as_mut().filter(|_| self.seating.taken > 0) else {
            return;
        };
        let (deltas, just_ended) = (*deltas, &mut self.just_ended);
        let rows = query.iter_mut(world);
        self.seating.seats = rows.size_hint().1.unwrap_or(0);
        let found = rows.fold(0, |found, (mut seat, item)| {
            let seat = seat.bypass_change_detection().0.get();
            let Some(row) = seat else { return found };
            if let Some(seconds) = row.share_of(&deltas)
                && let Some(result) = row.advance(session, item, seconds)
            {
                just_ended.extend(seat.take().map(|row| (row, result)));
            }
            found + 1
        });
        let has_lost_rows = found < self.seating.taken;
        self.seating.taken -= self.just_ended.len();
        while let Some((row, result)) = self.just_ended.pop() {
            self.finish(session, row.id, Some(row), result);
        }
        if has_lost_rows {
            self.finish_lost_rows(session, world);
        }
    }

    /// Ends the steps whose seat went with its entity, or is hidden from queries.
    fn finish_lost_rows(&mut self, session: &Session, world: &mut World) {
        let seated = session.core().steps_on_targets(self.index);
        for (id, target) in seated {
            let query = self.seating.query.as_mut();
            let is_seen = query.is_some_and(|query| query.get_mut(world, target).is_ok());
            if !is_seen || self.row(session, world, id).is_none() {
                let row = self.take(session, world, id);
                self.finish(session, id, row, None);
            }
        }
    }

    /// Moves rows into the seats that were made for them, and asks for the next few seats.
    fn seat_crowd(&mut self, session: &Session, world: &mut World) {
        for id in mem::take(&mut self.seating.invited) {
            let listed = session.core().listed_step(self.index, id);
            if let Some(target) = listed.filter(|&target| self.empty_seat(world, target).is_some()) {
                let row = self.take(session, world, id);
                if let Some(seat) = self.empty_seat(world, target) {
                    *seat = row;
                    self.seating.taken += 1;
                    *session.core().step_place(id).1 = Place::Target;
                }
            }
        }
        let steps = self.list.len() + self.seating.taken;
        if steps < CROWD || self.list.is_empty() || !self.can_seat(world) {
            return;
        }
        for _ in 0..self.list.len().min(steps / SPREAD) {
            self.seating.cursor = (self.seating.cursor + 1) % self.list.len();
            let &(target, Row { id, .. }) = &self.list[self.seating.cursor];
            let is_unseated = |entity: EntityRef| !entity.contains::<Seated>();
            if world.get_entity(target).is_ok_and(is_unseated) {
                world.commands().queue(move |world: &mut World| {
                    // Another closure type may have got there first.
                    if world.get_entity(target).is_ok_and(is_unseated) {
                        let seat = Seat::<S>(SyncCell::new(None));
                        world.entity_mut(target).insert((Seated, seat));
                    }
                });
                self.seating.seats += 1;
            } else if self.empty_seat(world, target).is_none() {
                continue;
            }
            self.seating.invited.push(id);
        }
    }

    /// Not if the step's own query, such as `EntityMut`, reaches every component.
    fn can_seat(&mut self, world: &mut World) -> bool {
        if self.seating.query.is_none() {
            let seat = world.register_component::<Seat<S>>();
            if !self.query.component_access().access().has_read(seat) {
                self.seating.query = Some(QueryState::new(world));
            }
        }
        self.seating.query.is_some()
    }

    /// Takes empty seats away once the crowd has gone, so that they cost nothing and other closure
    /// types can have those entities.
    fn clear_seats(&mut self, world: &mut World) {
        let seating = &mut self.seating;
        if seating.taken * 4 >= seating.seats {
            seating.mostly_empty_for = 0;
            return;
        }
        seating.mostly_empty_for += 1;
        if seating.mostly_empty_for < PATIENCE {
            return;
        }
        let batch = CROWD.max(seating.seats / SPREAD);
        let mut seats = world.query_filtered::<(Entity, &mut Seat<S>), Allow<Disabled>>();
        let seats = seats.iter_mut(world);
        seating.seats = seats.size_hint().1.unwrap_or(0);
        let empty = seats.filter_map(|(entity, mut seat)| seat.0.get().is_none().then_some(entity));
        for entity in empty.take(batch).collect::<Vec<_>>() {
            world.commands().queue(move |world: &mut World| {
                if seat_of::<S>(world, entity).is_some_and(|seat| seat.is_none()) {
                    world.entity_mut(entity).remove::<(Seated, Seat<S>)>();
                }
            });
        }
    }
}

impl<S: Step> StepRows for Rows<S> {
    fn run(&mut self, session: &Session, world: &mut World, deltas: &Deltas) {
        self.run_seats(session, world, deltas);
        self.run_list(session, world, deltas);
        self.seat_crowd(session, world);
        self.clear_seats(world);
    }

    fn run_one(&mut self, session: &Session, world: &mut World, id: StepId, seconds: f64) {
        let mut core = session.core();
        let (target, &mut place) = core.step_place(id);
        drop(core);
        let ended = match (place, &mut self.seating.query) {
            (Place::List(index), _) => {
                let item = self.query.get_mut(world, target).ok();
                self.list[index as usize].1.advance(session, item, seconds)
            }
            (Place::Target, Some(query)) => match query.get_mut(world, target) {
                Ok((mut seat, item)) => match seat.0.get() {
                    Some(row) if row.id == id => row.advance(session, item, seconds),
                    _ => Some(None),
                },
                Err(_) => Some(None),
            },
            _ => None,
        };
        if let Some(result) = ended {
            let row = self.take(session, world, id);
            self.finish(session, id, row, result);
        }
    }

    fn shift(&mut self, session: &Session, world: &mut World, id: StepId, gear: Gear, speed: f64) {
        if let Some(row) = self.row(session, world, id) {
            (row.gear, row.speed) = (gear, speed);
        }
    }

    fn remove(&mut self, session: &Session, world: &mut World, id: StepId) -> Option<Box<dyn Any>> {
        let row = self.take(session, world, id);
        let result = match session.core().step_place(id) {
            (_, &mut Place::Done(index)) => Some(self.take_result(index)),
            _ => None,
        };
        mem::needs_drop::<(S, S::Output)>().then(|| Box::new((row, result)) as _)
    }

    fn needs_upkeep(&self) -> bool {
        self.seating.seats > 0
    }
}
