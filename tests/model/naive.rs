//! The rules, interpreted in the slowest and plainest way: each coroutine is a tree that is walked from
//! its root, each clock is a sum, and each pass looks at every wait. Times are in microseconds.

mod tree;

use crate::program::{Case, ClockKind, Control, ENTITIES, FIXED_STEP_MS};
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

struct Coroutine {
    /// Empty while it executes, and once it has ended.
    tree: Option<Scope>,
    owner: usize,
    clock: ClockKind,
    grouped: bool,
    name: Option<u8>,
    has_handle: bool,
    now: Readings,
    began: Option<u64>,
    paused_by_handle: bool,
    wants_skip: bool,
    skipping: bool,
    woken: bool,
    /// Stopped by a request, as opposed to by the loss of its entity.
    stopped: bool,
    ending: bool,
    ended: Option<&'static str>,
    cleanups: Vec<(usize, u32)>,
    has_awaited: Vec<usize>,
    has_called: bool,
}

#[derive(Clone)]
struct Owner {
    paused: bool,
    disabled: bool,
    speed: f64,
}

const NEW_OWNER: Owner = Owner { paused: false, disabled: false, speed: 1.0 };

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
    group_paused: bool,
    time_paused: bool,
    fixed_passes: u64,
    last_passes: u64,
    calls: usize,
    is_unspecified: bool,
    /// Coroutines with requests that have not been looked at, in the order of their first one.
    requested: Vec<usize>,
    doomed: Vec<usize>,
    /// Who is to be looked at in the next round.
    queued: Vec<usize>,
}

/// Gives `None` if a coroutine that makes calls ends one that it has itself awaited: the rules leave
/// open whether the arm that waits hears of it in that resume or in the next round.
pub fn run(case: &Case) -> Option<Vec<String>> {
    let mut model =
        Model { owners: vec![NEW_OWNER; ENTITIES], entities: (0..ENTITIES).collect(), ..Model::default() };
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

    fn is_paused(&self, id: usize) -> bool {
        let (co, owner) = (&self.all[id], &self.owners[self.all[id].owner]);
        co.paused_by_handle || owner.paused || owner.disabled || (co.grouped && self.group_paused)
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
                let (co, owners) = (&mut self.all[id], &self.owners);
                let by = by(co.clock);
                co.now.frames += by.frames;
                co.now.time += (by.time as f64 * owners[co.owner].speed) as u64;
                co.now.real += by.real;
            }
        }
    }

    fn request(&mut self, ids: impl IntoIterator<Item = usize>, change: impl Fn(&mut Coroutine)) {
        for id in ids {
            change(&mut self.all[id]);
            if !self.requested.contains(&id) && self.all[id].ended.is_none() {
                self.requested.push(id);
            }
        }
    }

    fn doom(&mut self, id: usize) {
        if !self.doomed.contains(&id) {
            self.doomed.push(id);
        }
    }

    fn read_requests(&mut self) {
        for id in mem::take(&mut self.requested) {
            if self.all[id].stopped {
                self.doom(id);
            } else {
                let co = &mut self.all[id];
                co.skipping |= mem::take(&mut co.wants_skip);
                if co.woken || co.skipping {
                    self.queue(id);
                }
            }
        }
    }

    fn queue(&mut self, id: usize) {
        if !self.is_paused(id) {
            self.queued.push(id);
        }
    }

    /// Ends those that are stopped, unless they are executing.
    fn settle(&mut self) {
        self.read_requests();
        while let Some(&id) = self.doomed.iter().find(|&&id| self.all[id].tree.is_some()) {
            self.end(id, "Stopped");
        }
    }

    fn apply(&mut self, control: &Control, is_outside: bool) {
        let on_owner = |model: &Self, entity: usize| model.alive(|co| co.owner == model.entities[entity]);
        let was_touched =
            control.touches().is_some_and(|entity| mem::replace(&mut self.is_touched[entity], true));
        match *control {
            Control::StartBare(..) if was_touched => {}
            Control::StartBare(entity, ref body) => {
                let (id, clock, body) = (self.all.len(), ClockKind::Virtual, body.clone());
                self.apply(
                    &Control::Start { entity, clock, grouped: false, replace: None, body },
                    is_outside,
                );
                self.all[id].has_handle = false;
            }
            Control::Start { entity, clock, grouped, replace, ref body } => {
                self.read_requests();
                let owner = self.entities[entity];
                let replaced = self.alive(|co| co.owner == owner && replace.is_some() && co.name == replace);
                let id = self.all.len();
                self.all.push(Coroutine {
                    tree: Some(Scope::new(body)),
                    owner,
                    clock,
                    grouped,
                    name: replace,
                    has_handle: false,
                    now: Readings::default(),
                    began: None,
                    paused_by_handle: false,
                    wants_skip: false,
                    skipping: false,
                    woken: true,
                    stopped: false,
                    ending: false,
                    ended: None,
                    cleanups: Vec::new(),
                    has_awaited: Vec::new(),
                    has_called: false,
                });
                self.request(replaced.clone(), |co| co.stopped = true);
                for old in replaced {
                    if self.all[old].tree.is_some() {
                        self.end(old, "Stopped");
                    }
                }
                self.read_requests();
                if self.can_run(id) {
                    self.resume(id);
                }
                if is_outside {
                    self.settle();
                }
                self.all[id].has_handle = true;
            }
            Control::Stop(number) => self.request(self.by_handle(number), |co| co.stopped = true),
            Control::Pause(number, on) => self.request(self.by_handle(number), |co| co.paused_by_handle = on),
            Control::Skip(number) => self.request(self.by_handle(number), |co| co.wants_skip = true),
            Control::PauseEntity(entity, on) => {
                self.owners[self.entities[entity]].paused = on;
                self.request(on_owner(self, entity), |_| {});
            }
            Control::Disable(entity, on) => {
                if mem::replace(&mut self.owners[self.entities[entity]].disabled, on) != on {
                    self.request(on_owner(self, entity), |_| {});
                }
            }
            Control::Speed(entity, speed) => {
                self.owners[self.entities[entity]].speed = speed;
                self.request(on_owner(self, entity), |_| {});
            }
            Control::PauseGroup(_) | Control::StopGroup => {
                self.read_requests();
                if let Control::PauseGroup(on) = *control {
                    self.group_paused = on;
                }
                self.request(self.alive(|co| co.grouped), |co| {
                    co.stopped |= matches!(control, Control::StopGroup)
                });
                self.settle();
            }
            Control::Despawn(entity) => {
                let gone = on_owner(self, entity);
                self.read_requests();
                gone.iter().for_each(|&id| self.doom(id));
                if is_outside || !gone.is_empty() {
                    self.settle();
                }
                (self.entities[entity], self.is_touched[entity]) = (self.owners.len(), false);
                self.owners.push(NEW_OWNER);
            }
            Control::PauseTime(on) => self.time_paused = on,
        }
    }

    fn pass(&mut self, pass: Pass, phase: &'static str) {
        self.phase = phase;
        self.settle();
        let own_pass = |co: &Coroutine| if co.clock == ClockKind::Fixed { Pass::Fixed } else { Pass::Main };
        for id in self.alive(|co| own_pass(co) == pass) {
            if self.can_run(id) {
                self.step_tweens(id, false);
            }
        }
        loop {
            let mut round = self.alive(|_| true);
            let may_resume =
                |model: &Self, id: usize| model.all[id].clock != ClockKind::Fixed || pass == Pass::Fixed;
            round.retain(|&id| {
                (self.queued.contains(&id) && may_resume(self, id)) || self.fire(id, pass, false)
            });
            self.queued = self.queued.iter().copied().filter(|&id| !may_resume(self, id)).collect();
            if round.is_empty() {
                return;
            }
            for id in round {
                self.fire(id, pass, true);
                if !self.can_run(id) || !(self.all[id].woken || self.all[id].skipping) {
                    continue;
                }
                if !may_resume(self, id) {
                    self.queue(id);
                } else if self.all[id].skipping {
                    self.skip(id);
                } else {
                    self.resume(id);
                }
            }
        }
    }

    /// Whether any of the coroutine's waits ends in this pass. With `for_real` they do.
    fn fire(&mut self, id: usize, pass: Pass, for_real: bool) -> bool {
        let is_paused = self.is_paused(id);
        let Coroutine { tree: Some(tree), now, clock, woken, .. } = &mut self.all[id] else { return false };
        let own_pass = if *clock == ClockKind::Fixed { Pass::Fixed } else { Pass::Main };
        let mut any = false;
        for wait in tree.waits() {
            let is_due = match *wait {
                Wait::Frames(deadline) => pass == own_pass && now.frames >= deadline,
                Wait::Time { deadline, real, since, .. } => {
                    pass == own_pass
                        && now.frames > since
                        && deadline <= if real { now.real } else { now.time }
                }
                Wait::FixedPass(count) => pass == Pass::Fixed && self.fixed_passes >= count,
                Wait::LastPass(count) => pass == Pass::Last && self.last_passes >= count,
                _ => false,
            };
            any |= is_due && !is_paused;
            if is_due && !is_paused && for_real {
                (*wait, *woken) = (Wait::Over, true);
            }
        }
        any
    }

    fn step_tweens(&mut self, id: usize, in_skip: bool) {
        let Coroutine { tree: Some(tree), now, woken, .. } = &mut self.all[id] else { return };
        let mut any_ended = false;
        for wait in tree.waits() {
            if let Wait::Tween { from, length, last_frame, steps, is_over: is_over @ false } = wait
                && (mem::replace(last_frame, now.frames) != now.frames || in_skip)
            {
                steps.push((now.time - *from).min(*length));
                *is_over = now.time - *from >= *length;
                any_ended |= *is_over;
            }
        }
        if any_ended {
            *woken = true;
            self.queue(id);
        }
    }

    fn skip(&mut self, id: usize) {
        while self.can_run(id) {
            let Coroutine { tree: Some(tree), now, woken, skipping, .. } = &mut self.all[id] else { return };
            if *woken {
                self.resume(id);
                continue;
            }
            let left = |wait: &Wait, now: Readings| match *wait {
                Wait::Time { deadline, real, .. } => {
                    Some(deadline.saturating_sub(if real { now.real } else { now.time }))
                }
                Wait::Tween { from, length, is_over: false, .. } => {
                    Some((from + length).saturating_sub(now.time))
                }
                _ => None,
            };
            let mut waits = tree.waits();
            waits.retain(|wait| left(wait, *now).is_some());
            if waits.iter().all(|wait| matches!(wait, Wait::Time { is_timeout: true, .. })) {
                *skipping = false;
                return;
            }
            let jump = waits.iter().filter_map(|wait| left(wait, *now)).min().unwrap();
            (now.time, now.real) = (now.time + jump, now.real + jump);
            for wait in waits {
                if matches!(wait, Wait::Time { .. }) && left(wait, *now) == Some(0) {
                    (*wait, *woken) = (Wait::Over, true);
                }
            }
            self.step_tweens(id, true);
        }
    }

    fn resume(&mut self, id: usize) {
        let co = &mut self.all[id];
        co.woken = false;
        co.began.get_or_insert(co.now.time);
        let mut tree = co.tree.take().unwrap();
        let exit = tree.run(self, id);
        self.all[id].tree = Some(tree);
        self.wake_if_awaited_has_ended(id);
        self.read_requests();
        match exit {
            Some(Exit::Done) => self.end(id, "Finished"),
            Some(Exit::Error | Exit::Panic) => self.end(id, "Failed"),
            None if self.doomed.contains(&id) => self.end(id, "Stopped"),
            None => {}
        }
        self.settle();
    }

    fn end(&mut self, id: usize, how: &'static str) {
        self.is_unspecified |= self.all.iter().any(|co| {
            co.has_called && co.tree.is_none() && co.ended.is_none() && co.has_awaited.contains(&id)
        });
        let co = &mut self.all[id];
        (co.ending, co.ended) = (true, Some(if co.stopped { "Stopped" } else { how }));
        let mut tree = co.tree.take().unwrap();
        if how == "Failed" {
            self.say("error".into());
        }
        tree.drop_calls(self, id);
        tree.unwind(self, id);
        let mut cleanups = mem::take(&mut self.all[id].cleanups);
        cleanups.sort_unstable();
        cleanups.iter().rev().for_each(|(_, label)| self.say(format!("clean {label}")));
        self.alive(|_| true).into_iter().for_each(|waiter| self.wake_if_awaited_has_ended(waiter));
    }

    fn wake_if_awaited_has_ended(&mut self, id: usize) {
        let ended: Vec<_> = self.all.iter().map(|co| co.ended.is_some()).collect();
        let Coroutine { tree: Some(tree), woken: woken @ false, .. } = &mut self.all[id] else { return };
        if tree.waits().iter().any(|wait| matches!(wait, Wait::Ended(other) if ended[*other])) {
            *woken = true;
            self.queue(id);
        }
    }
}
