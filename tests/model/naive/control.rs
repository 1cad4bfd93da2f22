//! What a body or the game can do to coroutines.

use super::{Coroutine, Model, Owner, tree::Scope};
use crate::program::{ClockKind, Control, Extra, Overlap, Source, Start};
use std::mem;

impl Model {
    fn on_entity(&self, entity: usize) -> Vec<usize> {
        self.alive(|co| co.owner == self.entities[entity])
    }

    /// Gives the new coroutine's number.
    pub(super) fn start(&mut self, start: &Start, parent: Option<usize>) -> usize {
        self.read_requests();
        self.is_touched[start.entity] = true;
        let (id, owner) = (self.all.len(), self.entities[start.entity]);
        let (name, overlap) = start.name.unzip();
        let earlier = self.alive(|co| co.owner == owner && name.is_some() && co.name == name && !co.stopped);
        let mut co = Coroutine {
            tree: Some(Scope::new(&start.body)),
            owner,
            parent,
            is_fixed: start.clock == ClockKind::Fixed,
            is_real: start.clock == ClockKind::Real,
            grouped: start.grouped,
            name,
            extra: start.extra,
            no_drift: start.extra == Some(Extra::NoDrift),
            woken: true,
            ..Coroutine::default()
        };
        if let Some(parent) = parent.map(|parent| &self.all[parent]) {
            self.skips += 2;
            co.skip = parent.skip.map(|skip| if parent.is_fixed == co.is_fixed { skip } else { self.skips });
            (co.grouped, co.no_drift) = (co.grouped || parent.grouped, co.no_drift || parent.no_drift);
        }
        match overlap.filter(|_| !earlier.is_empty()) {
            Some(Overlap::Replace) => self.stop(earlier),
            Some(Overlap::Queue) => co.is_queued_behind = true,
            Some(Overlap::UnlessRunning) => (co.tree, co.ended) = (None, Some("Stopped")),
            None => {}
        }
        self.all.push(co);
        if self.all[id].ended.is_none() {
            self.begin(id);
        }
        id
    }

    /// A start comes after every stopped coroutine's clean-ups, or waits for them.
    pub(super) fn begin(&mut self, id: usize) {
        self.end_doomed();
        let is_part_of_doomed = self.line(id).iter().any(|other| self.doomed.contains(other));
        self.queued.retain(|&other| other != id);
        if self.is_any_doomed_executing() && !is_part_of_doomed {
            self.waiting_starts.push(id);
        } else if self.can_run(id) {
            self.resume(id, false);
        }
    }

    pub(super) fn change_state(&mut self) {
        let Some(is_on) = self.next_state.take().filter(|_| cfg!(feature = "state")) else { return };
        if !mem::replace(&mut self.is_out_of_state, !is_on) && !is_on {
            self.stop(self.alive(|co| co.extra == Some(Extra::StopOnExit)));
        }
        self.settle();
    }

    pub(super) fn apply(&mut self, control: &Control, is_outside: bool) {
        let was_touched =
            control.touches().is_some_and(|entity| mem::replace(&mut self.is_touched[entity], true));
        if self.apply_alone(control, was_touched, is_outside) && is_outside {
            self.settle();
        }
    }

    /// Gives whether the control enters the runtime, which then ends all that is stopped.
    fn apply_alone(&mut self, control: &Control, was_touched: bool, is_outside: bool) -> bool {
        match *control {
            Control::Start(ref start) => {
                let id = self.start(start, None);
                self.all[id].has_handle = true;
            }
            Control::StartBare(entity, ref body) if !was_touched => {
                _ = self.start(&Start::plain(entity, body), None)
            }
            Control::Gain(entity, ref body) if self.owners[self.entities[entity]].behaviour.is_none() => {
                self.owners[self.entities[entity]].behaviour = Some(self.all.len());
                self.start(&Start::plain(entity, body), None);
            }
            Control::Lose(entity) => {
                let Some(id) = self.owners[self.entities[entity]].behaviour.take() else { return false };
                self.read_requests();
                self.doom(id);
                self.settle();
            }
            Control::Finish(number) if is_outside => {
                self.read_requests();
                let family = self.by_handle(number).map(|id| self.with_branches(id)).unwrap_or_default();
                self.request_skip(family.first().copied());
                self.read_requests();
                for id in family {
                    if let Some(skip) = self.all[id].skip.filter(|_| self.all[id].ended.is_none()) {
                        self.skip(skip, None);
                    }
                }
            }
            Control::StopEntity(entity) => {
                let mut alive = self.on_entity(entity);
                alive.retain(|&id| !self.all[id].stopped);
                self.stop(alive.clone());
                self.read_requests();
                alive.into_iter().for_each(|id| self.end_now(id));
            }
            Control::Disable(entity, on) => {
                let (owner, alive) = (self.entities[entity], self.on_entity(entity));
                if mem::replace(&mut self.owners[owner].disabled, on) == on || alive.is_empty() {
                    return false;
                }
                self.stop(self.alive(|co| on && co.owner == owner && co.extra == Some(Extra::StopOnDisable)));
                self.settle();
            }
            Control::PauseCrowd(..) | Control::CrowdSpeed(..) | Control::SkipGroup | Control::StopGroup => {
                self.read_requests();
                match *control {
                    Control::PauseCrowd(crowd, on) => self.crowds[crowd as usize].paused = on,
                    Control::CrowdSpeed(crowd, speed) => self.crowds[crowd as usize].speed = Some(speed),
                    Control::SkipGroup => self.request_skip(self.alive(|co| co.grouped)),
                    _ => self.stop(self.alive(|co| co.grouped)),
                }
                self.settle();
            }
            Control::Despawn(entity) => {
                let gone = self.on_entity(entity);
                self.family.take_if(|_| entity < 2);
                let has_behaviour = self.owners[self.entities[entity]].behaviour.is_some();
                self.read_requests();
                gone.iter().for_each(|&id| self.doom(id));
                if has_behaviour || !gone.is_empty() {
                    self.settle();
                }
                (self.entities[entity], self.is_touched[entity]) = (self.owners.len(), false);
                self.owners.push(Owner::default());
            }
            _ => {
                self.request(control);
                return false;
            }
        }
        true
    }

    /// The controls that the runtime hears of when it next looks.
    fn request(&mut self, control: &Control) {
        match *control {
            Control::Stop(number) => self.stop(self.by_handle(number)),
            Control::Skip(number) => self.request_skip(self.by_handle(number)),
            Control::Pause(number, on) => {
                self.by_handle(number).into_iter().for_each(|id| self.all[id].own.paused = on)
            }
            Control::HandleSpeed(number, speed) => {
                self.by_handle(number).into_iter().for_each(|id| self.all[id].own.speed = Some(speed));
            }
            Control::PauseEntity(entity, on) => self.owners[self.entities[entity]].setting.paused = on,
            Control::Speed(entity, speed) => self.owners[self.entities[entity]].setting.speed = Some(speed),
            Control::Adopt(on) => self.family = on.then_some((self.entities[0], self.entities[1])),
            Control::SetState(is_on) => self.next_state = Some(is_on),
            Control::PauseTime(on) => self.time_paused = on,
            Control::Send(source) => {
                self.sent[source as usize] += 1;
                if source != Source::Message {
                    self.note_self_wake(|co| co.has_listened.contains(&source), source != Source::Outside);
                }
            }
            _ => {}
        }
    }
}
