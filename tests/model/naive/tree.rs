//! A body as a tree of scopes, which is walked from the root at each resume.

use super::{Model, TimeGuard};
use crate::program::{Block, Covers, Op, Source};

pub enum Wait {
    Frames(u64),
    Time {
        deadline: u64,
        real: bool,
        since: u64,
        is_timeout: bool,
        is_exact: bool,
    },
    FixedPass(u64),
    LastPass(u64),
    Step(Step),
    Ended(usize),
    /// With how often the source had fired.
    Heard(Source, u32),
    /// With the deadline, for a time that another can count from.
    Over(Option<u64>),
}

impl Wait {
    /// Its deadline has come. A step finds that out by itself.
    pub fn end(&mut self) {
        match *self {
            Self::Step(_) => {}
            Self::Time { deadline, is_exact, .. } => *self = Self::Over(is_exact.then_some(deadline)),
            _ => *self = Self::Over(None),
        }
    }
}

/// It ends after a length of time, or else after a count of steps.
pub struct Step {
    pub from: u64,
    pub length: Option<u64>,
    count: usize,
    pub last_frame: u64,
    /// How far it had come at each.
    steps: Vec<u64>,
    pub is_over: bool,
}

impl Step {
    pub fn run(&mut self, now: u64) {
        if !self.is_over {
            self.steps.push((now - self.from).min(self.length.unwrap_or(u64::MAX)));
            self.is_over =
                self.length.map_or(self.steps.len() == self.count, |length| now - self.from >= length);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done,
    Error,
    Panic,
}

enum Held {
    Variable(u32),
    Guard(usize, u32),
    TimeGuard(usize),
}

pub struct Scope {
    ops: Block,
    next: usize,
    held: Vec<Held>,
    /// What the present operation waits for.
    wait: Option<Wait>,
    arms: Vec<Scope>,
    /// The deadline, if that operation is a timeout.
    horizon: u64,
    exit: Option<Exit>,
    /// For a called body, when it was called.
    called: Option<usize>,
}

impl Scope {
    pub fn new(ops: &Block) -> Self {
        Self {
            ops: ops.clone(),
            next: 0,
            held: Vec::new(),
            wait: None,
            arms: Vec::new(),
            horizon: 0,
            exit: None,
            called: None,
        }
    }

    pub fn waits(&mut self) -> Vec<&mut Wait> {
        self.arms.iter_mut().flat_map(Self::waits).chain(&mut self.wait).collect()
    }

    /// Gives `None` if it suspends.
    pub(super) fn run(&mut self, model: &mut Model, id: usize) -> Option<Exit> {
        while self.exit.is_none() {
            let Some(op) = self.ops.get(self.next).cloned() else {
                self.exit = Some(Exit::Done);
                break;
            };
            match self.perform(&op, model, id)? {
                Exit::Done => self.next += 1,
                exit => self.exit = Some(exit),
            }
            self.drop_arms(model, id);
        }
        self.unwind(model, id);
        self.exit
    }

    fn perform(&mut self, op: &Op, model: &mut Model, id: usize) -> Option<Exit> {
        let (now, no_drift) = (model.all[id].now, model.all[id].no_drift);
        let from = model.resume.chain.unwrap_or(now.time);
        let timer = |millis: u64, real: bool, is_timeout| Wait::Time {
            deadline: millis * 1000 + if real { now.real } else { from },
            real,
            since: now.frames,
            is_timeout,
            is_exact: no_drift && !real && (is_timeout || millis > 0),
        };
        let step = |length, count| Step {
            from,
            length,
            count,
            last_frame: now.frames,
            steps: Vec::new(),
            is_over: false,
        };
        let horizon = model.resume.horizon.unwrap_or(u64::MAX);
        match *op {
            Op::Say(label) => {
                let co = &model.all[id];
                model.say(format!("say {label} at {} {}", now.time - co.began.unwrap(), co.skipping));
            }
            Op::Variable(label) => {
                model.say(format!("make {label}"));
                self.held.push(Held::Variable(label));
            }
            Op::Guard(label) | Op::OnEnd(label) => {
                model.say(format!("register {label}"));
                match op {
                    Op::Guard(_) => self.held.push(Held::Guard(model.trace.len(), label)),
                    _ => model.all[id].cleanups.push((model.trace.len(), label)),
                }
            }
            Op::Frames(0) => {}
            Op::Frames(frames) => self.wait_for(Wait::Frames(now.frames + u64::from(frames)), model, id)?,
            Op::Seconds(millis)
                if self.wait.is_none()
                    && no_drift
                    && millis > 0
                    && from + millis * 1000 <= now.time.min(horizon) =>
            {
                model.resume.chain = Some(from + millis * 1000);
            }
            Op::Seconds(millis) => self.wait_for(timer(millis, false, false), model, id)?,
            Op::RealSeconds(millis) => self.wait_for(timer(millis, true, false), model, id)?,
            Op::FixedUpdate => self.wait_for(Wait::FixedPass(model.fixed_passes + 1), model, id)?,
            Op::EndOfFrame => self.wait_for(Wait::LastPass(model.last_passes + 1), model, id)?,
            Op::Tween(millis) => {
                let steps = self.step(step(Some(millis * 1000), 0), model, id)?;
                model.say(format!("tween {steps:?}"));
            }
            Op::EachFrame(count) => {
                let totals = [vec![0], self.step(step(None, count), model, id)?].concat();
                let steps: Vec<_> = totals
                    .windows(2)
                    .map(|pair| (((pair[1] - pair[0]) * 1000) as f64 * 1e-9) as f32)
                    .collect();
                model.say(format!("steps {steps:?}"));
            }
            Op::Listen(source) => {
                model.all[id].has_listened.push(source);
                self.wait_for(Wait::Heard(source, model.sent[source as usize]), model, id)?;
            }
            Op::Await(number) => {
                let other = match self.wait {
                    Some(Wait::Ended(other)) => Some(other),
                    _ => model.by_handle(number),
                };
                if let Some(other) = other
                    .filter(|&other| other != id && (self.wait.is_some() || model.all[other].ended.is_none()))
                {
                    model.all[id].has_awaited.push(other);
                    self.wait_for(Wait::Ended(other), model, id)?;
                }
                let result = match other.map_or(Some("Stopped"), |other| model.all[other].ended) {
                    None => "Err(AwaitedItself)".into(),
                    Some("Finished") => "Ok(())".into(),
                    Some(how) => format!("Err({how})"),
                };
                model.say(format!("await {result}"));
            }
            Op::TimeGuard(covers, scale) => {
                let covers = match covers {
                    Covers::Entity(entity) => Covers::Entity(model.entities[entity]),
                    Covers::WithDescendants(entity) => Covers::WithDescendants(model.entities[entity]),
                    Covers::Crowd(_) => covers,
                };
                let covers_maker = !matches!(covers, Covers::Crowd(_)) && model.covers(covers, id);
                self.held.push(Held::TimeGuard(model.guards.len()));
                model.guards.push(Some(TimeGuard { maker: id, covers, scale, covers_maker }));
            }
            Op::Branch(ref start) => {
                let branch = model.start(start, Some(id));
                model.all[branch].has_handle = true;
            }
            Op::EndSkip => {
                for member in model.with_branches(id) {
                    (model.all[member].skip, model.all[member].skipping) = (None, false);
                }
            }
            Op::Call(ref body) => {
                if self.arms.is_empty() {
                    model.calls += 1;
                    self.arms.push(Self { called: Some(model.calls), ..Self::new(body) });
                }
                model.all[id].has_called = true;
                return self.arms[0].run(model, id);
            }
            Op::Race(ref arms) | Op::Join(ref arms) => {
                let start = self.arms.is_empty().then_some(model.resume.chain);
                if self.arms.is_empty() {
                    self.arms = arms.iter().map(Self::new).collect();
                }
                let (mut exits, mut ends) = (Vec::new(), Vec::new());
                for arm in &mut self.arms {
                    model.resume.chain = start.unwrap_or(model.resume.chain);
                    let was_over = arm.exit.is_some();
                    let exit = arm.run(model, id);
                    ends.extend((exit.is_some() && !was_over).then_some(model.resume.chain));
                    if exit == Some(Exit::Panic) || (exit.is_some() && matches!(op, Op::Race(_))) {
                        return exit;
                    }
                    exits.push(exit);
                }
                let exits: Vec<_> = exits.into_iter().collect::<Option<_>>()?;
                model.resume.chain =
                    ends.into_iter().collect::<Option<Vec<_>>>().and_then(|ends| ends.into_iter().max());
                return Some(if exits.contains(&Exit::Error) { Exit::Error } else { Exit::Done });
            }
            Op::Timeout(millis, ref body) => {
                if self.arms.is_empty() {
                    self.arms.push(Self::new(body));
                    self.horizon = from + millis * 1000;
                }
                let outer = model.resume.horizon.replace(horizon.min(self.horizon));
                let exit = self.arms[0].run(model, id);
                model.resume.horizon = outer;
                if exit.is_some() {
                    return exit;
                }
                self.wait_for(timer(millis, false, true), model, id)?;
            }
            Op::Control(ref control) => model.apply(control, false),
            Op::Fail => return Some(Exit::Error),
            Op::Panic => {
                model.say("panic".into());
                model.all[id].ending = true;
                // Its guards lift only with its clean-ups, so the runtime gets to see them.
                model.read_requests();
                return Some(Exit::Panic);
            }
        }
        Some(Exit::Done)
    }

    fn wait_for(&mut self, wait: Wait, model: &mut Model, id: usize) -> Option<()> {
        let Some(wait) = &self.wait else {
            self.wait = Some(wait);
            return None;
        };
        let (now, resume) = (model.all[id].now.time, model.resume);
        model.resume.chain = match *wait {
            Wait::Over(Some(deadline)) if resume.horizon.is_some_and(|it| it <= now && it < deadline) => {
                return None;
            }
            Wait::Over(deadline) => deadline,
            // An ordinary future knows nothing of passes or chains.
            Wait::Heard(Source::Outside, _) if model.has_come(id, wait) => resume.chain,
            _ if model.has_come(id, wait) && !resume.is_visiting => None,
            _ => return None,
        };
        Some(())
    }

    fn step(&mut self, mut step: Step, model: &mut Model, id: usize) -> Option<Vec<u64>> {
        let now = model.all[id].now.time;
        let end = step.length.map_or(u64::MAX, |length| step.from + length);
        let is_cut_off = model.resume.horizon.is_some_and(|horizon| horizon <= now && horizon < end);
        if self.wait.is_none() && step.from < now && step.length != Some(0) && !is_cut_off {
            step.run(now);
        }
        match step.is_over {
            true => self.wait = Some(Wait::Step(step)),
            false => self.wait_for(Wait::Step(step), model, id)?,
        }
        let Some(Wait::Step(step)) = self.wait.take() else { return None };
        model.resume.chain = step.length.filter(|_| model.all[id].no_drift).map(|length| step.from + length);
        Some(step.steps)
    }

    fn drop_arms(&mut self, model: &mut Model, id: usize) {
        self.wait = None;
        for mut arm in std::mem::take(&mut self.arms) {
            if arm.called.is_some() {
                arm.drop_calls(model, id);
            }
            arm.unwind(model, id);
        }
    }

    /// Drops what the scope awaits, and then what it holds.
    pub(super) fn unwind(&mut self, model: &mut Model, id: usize) {
        self.drop_arms(model, id);
        while let Some(held) = self.held.pop() {
            match held {
                Held::Variable(label) => model.say(format!("drop {label}")),
                Held::Guard(age, label) if model.all[id].ending => model.all[id].cleanups.push((age, label)),
                Held::TimeGuard(index) => model.guards[index] = None,
                Held::Guard(_, label) => model.say(format!("clean {label}")),
            }
        }
    }

    /// Drops the bodies that this one has called, innermost first and the newest branch first.
    pub(super) fn drop_calls(&mut self, model: &mut Model, id: usize) {
        let mut calls = self.calls();
        calls.sort_by_key(|call| call.called);
        for call in calls.into_iter().rev() {
            call.drop_calls(model, id);
            call.unwind(model, id);
        }
    }

    fn calls(&mut self) -> Vec<&mut Self> {
        self.arms
            .iter_mut()
            .flat_map(|arm| if arm.called.is_some() { vec![arm] } else { arm.calls() })
            .collect()
    }
}
