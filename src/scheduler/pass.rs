//! One run of the system that resumes whatever is due.

use super::{
    Clock, Core, Session,
    bare::Tie,
    queue::{self, Ticket},
    report::Limit,
    state::{Life, Slot, TaskKey},
    time::Line,
};
use crate::coroutine::body::Body;
use bevy_ecs::world::World;
use core::{hint::black_box, mem};

const MAX_ROUNDS: u32 = 1_000;

/// Few enough coroutines to be still in the cache when their turn comes.
pub(super) const WARM_BATCH: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pass {
    Fixed,
    Main,
    Last,
}

impl Session {
    /// Requests made between frames were read on entering, so they count from the frame before.
    pub fn begin_frame(&self) {
        let lines = &mut self.core().lines;
        lines[Line::Frames].now += 1;
        lines.is_current = false;
    }

    pub fn begin_fixed_step(&self) {
        self.world(|world| self.core().lines.begin_fixed_step(world));
    }

    pub fn run_pass(&self, pass: Pass) {
        if !self.open(pass) {
            return;
        }
        self.settle();
        self.run_steps(pass);

        let [mut due, mut scratch] = mem::take(&mut self.core().round_buffers);
        // Each round resumes those that the round before woke.
        for round in 0.. {
            self.pump();
            self.settle();
            if round == MAX_ROUNDS {
                self.core().warn_of_rounds(pass);
                break;
            }
            self.core().collect_round(pass, &mut due);
            if due.is_empty() {
                break;
            }
            queue::sort(&mut due, &mut scratch);
            self.serve_all(&due, pass);
            due.clear();
        }
        let mut core = self.core();
        core.round_buffers = [due, scratch];
        core.pass = None;
    }

    /// Gives `false` inside a pass or a coroutine, as when one runs `FixedMain` itself.
    fn open(&self, pass: Pass) -> bool {
        let core = &mut **self.core();
        if core.pass.is_some() || core.running.is_some() {
            return false;
        }
        core.pass = Some(pass);
        match pass {
            Pass::Fixed => core.lines[Line::FixedPasses].now += 1,
            Pass::Last => core.lines[Line::LastPasses].now += 1,
            Pass::Main => {
                // Again, since a system may have moved the clock by hand.
                self.world(|world| core.lines.read_time(world));
                core.open_lane();
            }
        }
        let mut later = mem::take(&mut core.later);
        for (key, frame) in later.drain(..) {
            if core.live(key).is_some() {
                core.wake(key.id, frame);
            }
        }
        core.later = later;
        true
    }

    fn pump(&self) {
        let pumps = self.core().pumps.len();
        for index in 0..pumps {
            let pump = self.core().pumps[index];
            self.shielded(None, pump);
        }
    }

    fn serve_all(&self, mut tickets: &[Ticket], pass: Pass) {
        let is_sparse = tickets.len() < self.core().slots.len() / 4;
        let mut cold = if is_sparse { tickets.len() } else { 0 };
        while let Some(own) = tickets.chunk_by(|a, b| a.order == b.order).next() {
            if tickets.len() <= cold {
                self.world(|world| self.core().warm_up(tickets, world));
                cold = tickets.len().saturating_sub(WARM_BATCH);
            }
            let rest = self.serve_express(tickets, pass);
            if rest.len() < tickets.len() {
                tickets = rest;
            } else {
                self.serve(own, pass);
                tickets = &tickets[own.len()..];
            }
        }
    }

    /// Redeems one coroutine's tickets, and resumes it if that or anything else has woken it.
    #[inline]
    fn serve(&self, tickets: &[Ticket], pass: Pass) {
        let key = tickets[0].key();
        let mut core = self.core();
        for ticket in tickets {
            if let Some(waker) = core.redeem(key, ticket.wait, pass) {
                drop(core);
                waker.wake();
                self.settle();
                core = self.core();
            }
        }
        let Some(slot) = core.live(key) else { return };
        let is_due = slot.is_woken() || (slot.skipping && slot.life == Life::Suspended);
        if !is_due || slot.paused || slot.doomed {
            return;
        }
        if slot.clock == Clock::Fixed && pass != Pass::Fixed {
            return core.enqueue(key.id);
        }
        let skipping = slot.skipping;
        drop(core);
        if skipping {
            self.skip(key);
        } else {
            self.resume(key.id);
        }
    }
}

impl Core {
    fn collect_round(&mut self, pass: Pass, due: &mut Vec<Ticket>) {
        mem::swap(due, &mut self.ready);
        self.collect_due(pass, due);
        if pass == Pass::Fixed {
            due.append(&mut self.ready_fixed);
        }
    }

    fn first_batch(&self, tickets: &[Ticket]) -> impl Iterator<Item = &Slot> {
        tickets.iter().take(WARM_BATCH).filter_map(|ticket| self.slots.get(ticket.task as usize))
    }

    /// Touches the slots of the first tickets. The cache misses of so short a loop overlap, where
    /// those of one resume after another would not.
    pub(super) fn warm_slots(&self, tickets: &[Ticket]) {
        for slot in self.first_batch(tickets) {
            black_box((slot.root.is_some(), slot.extras.is_some(), slot.wait.is_some()));
        }
    }

    /// Also touches their bodies and entities, for a round that is spread thinly over memory.
    fn warm_up(&self, tickets: &[Ticket], world: &World) {
        self.warm_slots(tickets);
        for slot in self.first_batch(tickets) {
            black_box(slot.root.as_ref().map(Body::has_begun));
            if let Tie::Bare(_, entity) = slot.tie {
                black_box(world.entities().contains_spawned(entity));
            }
        }
    }

    fn warn_of_rounds(&mut self, pass: Pass) {
        let fixed = self.ready_fixed.iter().filter(|_| pass == Pass::Fixed);
        let waiting = self.ready.iter().chain(fixed).map(|ticket| ticket.key());
        if let Some(key) = waiting.filter(|&key| self.is_wakeable(key)).min() {
            self.warn(Limit::Rounds, key.id, None);
        }
    }
}

impl Ticket {
    #[inline]
    fn key(self) -> TaskKey {
        TaskKey { order: self.order, id: self.task }
    }
}
