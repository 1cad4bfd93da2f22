//! The rules, interpreted in the slowest and plainest way: each coroutine is a tree that is walked from
//! its root, each clock is a sum, and each pass looks at every wait. Times are in microseconds.

mod control;
mod rate;
mod skip;
mod tree;

use crate::program::{Case, ClockKind, Control, Covers, ENTITIES, Extra, FIXED_STEP_MS, Source};
use std::mem;
use tree::{Exit, Scope, Wait};

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Fixed,
    Main,
    Last,
}

#[derive(Clone, Copy, Default)]
struct Readings {
    frames: u64,
    time: u64,
    real: u64,
}

#[derive(Default)]
struct Coroutine {
    /// Empty while it executes, and once it has ended.
    tree: Option<Scope>,
    owner: usize,
    parent: Option<usize>,
    is_fixed: bool,
    is_real: bool,
    grouped: bool,
    name: Option<u8>,
    extra: Option<Extra>,
    no_drift: bool,
    has_handle: bool,
    now: Readings,
    began: Option<u64>,
    own: Setting,
    is_queued_behind: bool,
    /// As the runtime last saw it.
    was_paused: bool,
    /// The number of the skip that it was asked to take part in, and whether it knows.
    skip: Option<usize>,
    skipping: bool,
    woken: bool,
    /// Stopped by a request, as opposed to by the loss of its entity.
    stopped: bool,
    ending: bool,
    ended: Option<&'static str>,
    cleanups: Vec<(usize, u32)>,
    has_awaited: Vec<usize>,
    has_listened: Vec<Source>,
    has_called: bool,
}

#[derive(Clone, Copy, Default)]
struct Setting {
    paused: bool,
    speed: Option<f64>,
}

#[derive(Clone, Default)]
struct Owner {
    setting: Setting,
    disabled: bool,
    behaviour: Option<usize>,
}

struct TimeGuard {
    maker: usize,
    /// With an owner in the place of an entity's number.
    covers: Covers,
    scale: Option<f64>,
    covers_maker: bool,
}

/// What belongs to one resume.
#[derive(Clone, Copy, Default)]
struct Resume {
    /// It is in the fixed pass only for a `fixed_update`, so wakes must wait.
    is_visiting: bool,
    chain: Option<u64>,
    horizon: Option<u64>,
}

#[derive(Default)]
struct Model {
    trace: Vec<String>,
    frame: usize,
    phase: &'static str,
    all: Vec<Coroutine>,
    owners: Vec<Owner>,
    /// Which owner each entity number stands for now.
    entities: Vec<usize>,
    is_touched: [bool; ENTITIES],
    /// The owners of entities 0 and 1, if the second is a child of the first.
    family: Option<(usize, usize)>,
    /// By `Crowd`.
    crowds: [Setting; 2],
    guards: Vec<Option<TimeGuard>>,
    is_out_of_state: bool,
    next_state: Option<bool>,
    time_paused: bool,
    fixed_passes: u64,
    last_passes: u64,
    calls: usize,
    skips: usize,
    running_skip: Option<usize>,
    /// How often each source has fired, and how many messages the frame clocks and the fixed one know of.
    sent: [u32; 4],
    messages_known: [u32; 2],
    resume: Resume,
    is_unspecified: bool,
    /// Those that were asked to stop since the runtime last looked.
    stop_requests: Vec<usize>,
    doomed: Vec<usize>,
    waiting_parents: Vec<usize>,
    waiting_starts: Vec<usize>,
    is_beginning_starts: bool,
    /// Who is to be looked at in the next round.
    queued: Vec<usize>,
    /// Those whose pause began or lifted in this round. Their deadlines wait for the next.
    toggled: Vec<usize>,
}

/// Gives `None` where the rules leave the order open: a coroutine wakes one of its own arms, and either
/// makes calls or does so through an ordinary waker. Also if a time is not a whole microsecond.
pub fn run(case: &Case) -> Option<Vec<String>> {
    let mut model = Model {
        owners: vec![Owner::default(); ENTITIES],
        entities: (0..ENTITIES).collect(),
        ..Model::default()
    };
    let mut overstep = 0;
    for frame in &case.0 {
        (model.frame, model.phase) = (model.frame + 1, "before");
        frame.before.iter().for_each(|control| model.apply(control, true));
        model.settle();

        let real = frame.millis * 1000;
        let virt = if model.time_paused { 0 } else { real };
        model.advance(|clock| match clock {
            ClockKind::Virtual => Readings { frames: 1, time: virt, real },
            ClockKind::Real => Readings { frames: 1, time: real, real },
            ClockKind::Fixed => Readings { frames: 0, time: 0, real },
        });
        model.change_state();
        overstep += virt;
        while overstep >= FIXED_STEP_MS * 1000 {
            overstep -= FIXED_STEP_MS * 1000;
            model.advance(|clock| match clock {
                ClockKind::Fixed => Readings { frames: 1, time: FIXED_STEP_MS * 1000, real: 0 },
                _ => Readings::default(),
            });
            model.fixed_passes += 1;
            model.pass(Pass::Fixed, "fixed");
        }
        model.phase = "update";
        frame.in_update.iter().for_each(|control| model.apply(control, true));
        model.pass(Pass::Main, "main");
        model.last_passes += 1;
        model.pass(Pass::Last, "last");
        let statuses: Vec<_> =
            (0..model.all.len()).filter(|&id| model.all[id].has_handle).map(|id| model.status(id)).collect();
        model.say(format!("[{}]", statuses.join(", ")));
    }
    model.phase = "after";
    (0..ENTITIES).for_each(|entity| model.apply(&Control::Despawn(entity), true));
    (!model.is_unspecified).then_some(model.trace)
}

impl Model {
    fn say(&mut self, what: String) {
        self.trace.push(format!("{} {}: {what}", self.frame, self.phase));
    }

    fn can_run(&self, id: usize) -> bool {
        self.all[id].tree.is_some() && !self.is_paused(id) && !self.doomed.contains(&id)
    }

    fn status(&self, id: usize) -> &'static str {
        self.all[id].ended.unwrap_or(if self.is_paused(id) { "Paused" } else { "Running" })
    }

    fn alive(&self, wanted: impl Fn(&Coroutine) -> bool) -> Vec<usize> {
        (0..self.all.len()).filter(|&id| self.all[id].ended.is_none() && wanted(&self.all[id])).collect()
    }

    fn by_handle(&self, number: usize) -> Option<usize> {
        number.checked_rem(self.all.len()).filter(|&id| self.all[id].has_handle)
    }

    fn advance(&mut self, by: impl Fn(ClockKind) -> Readings) {
        for id in self.alive(|_| true) {
            if !self.is_paused(id) {
                let by = by(match (self.all[id].is_fixed, self.all[id].is_real) {
                    (true, _) => ClockKind::Fixed,
                    (_, true) => ClockKind::Real,
                    _ => ClockKind::Virtual,
                });
                let time = self.whole(by.time as f64 * self.speed(id));
                let now = &mut self.all[id].now;
                *now = Readings {
                    frames: now.frames + by.frames,
                    time: now.time + time,
                    real: now.real + by.real,
                };
            }
        }
    }

    fn whole(&mut self, micros: f64) -> u64 {
        self.is_unspecified |= micros.fract() != 0.0;
        micros as u64
    }

    fn stop(&mut self, ids: impl IntoIterator<Item = usize>) {
        for id in ids {
            if self.all[id].ended.is_none() && !mem::replace(&mut self.all[id].stopped, true) {
                self.stop_requests.push(id);
            }
        }
    }

    fn doom(&mut self, id: usize) {
        if !self.doomed.contains(&id) {
            self.doomed.push(id);
        }
    }

    fn read_requests(&mut self) {
        mem::take(&mut self.stop_requests).into_iter().for_each(|id| self.doom(id));
        for id in self.alive(|_| true) {
            let is_paused = self.is_paused(id);
            let is_toggled = mem::replace(&mut self.all[id].was_paused, is_paused) != is_paused;
            self.toggled.extend(is_toggled.then_some(id));
            self.note_wakes(id);
            let co = &mut self.all[id];
            co.skipping = co.skip.is_some();
            if co.woken || co.skipping {
                self.queue(id);
            }
        }
    }

    fn queue(&mut self, id: usize) {
        let is_in_skip = self.running_skip.is_some() && self.all[id].skip == self.running_skip;
        if self.can_run(id) && !is_in_skip && !self.queued.contains(&id) {
            self.queued.push(id);
        }
    }

    /// Ends those that are stopped, and then begins those that had to wait for that.
    fn settle(&mut self) {
        self.end_doomed();
        if mem::replace(&mut self.is_beginning_starts, true) {
            return;
        }
        while !self.is_any_doomed_executing() && !self.waiting_starts.is_empty() {
            let id = self.waiting_starts.remove(0);
            if self.all[id].began.is_none() && self.all[id].ended.is_none() {
                self.begin(id);
            }
        }
        self.is_beginning_starts = false;
    }

    fn is_executing(&self, id: usize) -> bool {
        self.all[id].tree.is_none() && self.all[id].ended.is_none()
    }

    fn is_any_doomed_executing(&self) -> bool {
        self.doomed.iter().any(|&id| self.is_executing(id))
    }

    fn end_doomed(&mut self) {
        self.read_requests();
        while let Some(&id) =
            self.doomed.iter().find(|&&id| self.all[id].tree.is_some() && !self.waiting_parents.contains(&id))
        {
            self.end_after_branches(id);
            self.read_requests();
        }
    }

    /// A stopped coroutine's end waits for a branch of it that is executing.
    fn end_after_branches(&mut self, id: usize) {
        let mut executing = self.with_branches(id);
        executing.retain(|&branch| self.is_executing(branch));
        if executing.is_empty() {
            return self.end(id, "Stopped");
        }
        for branch in executing {
            self.stop([branch]);
            self.doom(branch);
        }
        self.waiting_parents.push(id);
    }

    fn pass(&mut self, pass: Pass, phase: &'static str) {
        self.phase = phase;
        self.settle();
        let own_pass = |co: &Coroutine| if co.is_fixed { Pass::Fixed } else { Pass::Main };
        for id in self.alive(|co| own_pass(co) == pass) {
            if self.can_run(id) {
                self.run_steps(id, false);
            }
        }
        let serves_wakes = |model: &Self, id: usize| model.all[id].is_fixed == (pass == Pass::Fixed);
        loop {
            let messages = self.sent[Source::Message as usize];
            self.messages_known =
                [if pass == Pass::Fixed { self.messages_known[0] } else { messages }, messages];
            self.settle();
            let woken: Vec<_> = self.queued.iter().copied().filter(|&id| serves_wakes(self, id)).collect();
            let mut round = self.alive(|_| true);
            round.retain(|&id| woken.contains(&id) || self.fire(id, pass, false));
            self.toggled.clear();
            if round.is_empty() {
                return;
            }
            for id in round {
                self.queued.retain(|other| *other != id || !woken.contains(&id));
                let has_fired = !self.toggled.contains(&id) && self.fire(id, pass, true);
                if !self.can_run(id) || !(has_fired || woken.contains(&id)) {
                    continue;
                }
                match (serves_wakes(self, id), self.all[id].skip) {
                    (true, Some(skip)) => self.skip(skip, Some(pass)),
                    (true, None) if self.all[id].woken => self.resume(id, false),
                    (true, None) => {}
                    (false, _) if self.all[id].is_fixed => self.queue(id),
                    (false, _) => self.resume(id, true),
                }
            }
        }
    }

    /// Whether any of the coroutine's waits ends in this pass. With `for_real` they do.
    fn fire(&mut self, id: usize, pass: Pass, for_real: bool) -> bool {
        let is_paused = self.is_paused(id);
        let Coroutine { tree: Some(tree), now, is_fixed, woken, .. } = &mut self.all[id] else {
            return false;
        };
        let own_pass = if *is_fixed { Pass::Fixed } else { Pass::Main };
        let mut any = false;
        for wait in tree.waits() {
            let is_due = match *wait {
                Wait::Frames(deadline) => pass == own_pass && now.frames >= deadline,
                Wait::Time { deadline, real, since, .. } => {
                    let now_time = if real { now.real } else { now.time };
                    self.is_unspecified |= deadline == now_time + 1;
                    pass == own_pass && now.frames > since && deadline <= now_time
                }
                Wait::FixedPass(count) => pass == Pass::Fixed && self.fixed_passes >= count,
                Wait::LastPass(count) => pass == Pass::Last && self.last_passes >= count,
                _ => false,
            };
            any |= is_due && !is_paused;
            if is_due && !is_paused && for_real {
                wait.end();
                *woken = true;
            }
        }
        any
    }

    fn run_steps(&mut self, id: usize, in_skip: bool) {
        let Coroutine { tree: Some(tree), now, .. } = &mut self.all[id] else { return };
        for wait in tree.waits() {
            if let Wait::Step(step) = wait
                && (mem::replace(&mut step.last_frame, now.frames) != now.frames || in_skip)
            {
                self.is_unspecified |= step.length == Some(now.time - step.from + 1);
                step.run(now.time);
            }
        }
    }

    fn resume(&mut self, id: usize, is_visiting: bool) {
        let co = &mut self.all[id];
        co.woken = false;
        co.began.get_or_insert(co.now.time);
        let mut tree = co.tree.take().unwrap();
        let outer = mem::replace(&mut self.resume, Resume { is_visiting, ..Resume::default() });
        let exit = tree.run(self, id);
        self.resume = outer;
        self.all[id].tree = Some(tree);
        self.read_requests();
        if self.doomed.contains(&id) {
            for parent in mem::take(&mut self.waiting_parents) {
                self.doomed.retain(|&other| other != parent);
                self.doomed.push(parent);
            }
        }
        match exit {
            Some(Exit::Done) => self.end(id, "Finished"),
            Some(Exit::Error | Exit::Panic) => self.end(id, "Failed"),
            None if self.doomed.contains(&id) => self.end_after_branches(id),
            None => {}
        }
        self.settle();
    }

    /// Whether one that is executing has calls, and has listened for what has just happened.
    fn note_self_wake(&mut self, has_listened: impl Fn(&Coroutine) -> bool, needs_calls: bool) {
        let is_executing = |co: &&Coroutine| co.tree.is_none() && co.ended.is_none();
        let mut executing = self.all.iter().filter(is_executing);
        self.is_unspecified |= executing.any(|co| (co.has_called || !needs_calls) && has_listened(co));
    }

    fn end(&mut self, id: usize, how: &'static str) {
        self.note_self_wake(|co| co.has_awaited.contains(&id), true);
        let co = &mut self.all[id];
        (co.ending, co.ended) = (true, Some(if co.stopped { "Stopped" } else { how }));
        let mut tree = co.tree.take().unwrap();
        if how == "Failed" {
            self.say("error".into());
        }
        for branch in self.alive(|co| co.parent == Some(id)).into_iter().rev() {
            self.stop([branch]);
            self.end_now(branch);
        }
        tree.drop_calls(self, id);
        tree.unwind(self, id);
        let mut cleanups = mem::take(&mut self.all[id].cleanups);
        cleanups.sort_unstable();
        cleanups.iter().rev().for_each(|(_, label)| self.say(format!("clean {label}")));

        let Coroutine { owner, name, .. } = self.all[id];
        if let Some(&next) =
            self.alive(|co| co.owner == owner && name.is_some() && co.name == name && !co.stopped).first()
        {
            self.all[next].is_queued_behind = false;
        }
    }

    fn end_now(&mut self, id: usize) {
        if self.all[id].tree.is_some() {
            self.end_after_branches(id);
        }
    }

    /// Whether what a wait listens for has come.
    fn has_come(&self, id: usize, wait: &Wait) -> bool {
        match *wait {
            Wait::Ended(other) => self.all[other].ended.is_some(),
            Wait::Heard(Source::Message, after) => {
                self.messages_known[usize::from(self.all[id].is_fixed)] > after
            }
            Wait::Heard(source, after) => self.sent[source as usize] > after,
            Wait::Step(ref step) => step.is_over,
            _ => false,
        }
    }

    fn note_wakes(&mut self, id: usize) {
        let Some(mut tree) = self.all[id].tree.take() else { return };
        self.all[id].woken |= tree.waits().iter().any(|wait| self.has_come(id, wait));
        self.all[id].tree = Some(tree);
    }
}
