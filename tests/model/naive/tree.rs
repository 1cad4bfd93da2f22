//! A body as a tree of scopes, which is walked from the root at each resume.

use super::Model;
use crate::program::{Block, Op};

pub enum Wait {
    Frames(u64),
    Time { deadline: u64, real: bool, since: u64, is_timeout: bool },
    FixedPass(u64),
    LastPass(u64),
    Tween { from: u64, length: u64, last_frame: u64, steps: Vec<u64>, is_over: bool },
    Ended(usize),
    Over,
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
}

pub struct Scope {
    ops: Block,
    next: usize,
    held: Vec<Held>,
    /// What the present operation waits for.
    wait: Option<Wait>,
    arms: Vec<Scope>,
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
        let now = model.all[id].now;
        let timer = |millis: u64, real, is_timeout| Wait::Time {
            deadline: millis * 1000 + if real { now.real } else { now.time },
            real,
            since: now.frames,
            is_timeout,
        };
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
            Op::Frames(frames) => self.wait_for(Wait::Frames(now.frames + u64::from(frames)))?,
            Op::Seconds(millis) => self.wait_for(timer(millis, false, false))?,
            Op::RealSeconds(millis) => self.wait_for(timer(millis, true, false))?,
            Op::FixedUpdate => self.wait_for(Wait::FixedPass(model.fixed_passes + 1))?,
            Op::EndOfFrame => self.wait_for(Wait::LastPass(model.last_passes + 1))?,
            Op::Tween(millis) => {
                let (from, length, last_frame) = (now.time, millis * 1000, now.frames);
                let tween = Wait::Tween { from, length, last_frame, steps: Vec::new(), is_over: false };
                let Wait::Tween { steps, is_over: true, .. } = self.wait.get_or_insert(tween) else {
                    return None;
                };
                model.say(format!("tween {steps:?}"));
            }
            Op::Await(number) => {
                let other = match self.wait {
                    Some(Wait::Ended(other)) => Some(other),
                    _ => model.by_handle(number),
                };
                let result = match other.map_or(Some("Stopped"), |other| model.all[other].ended) {
                    None if other == Some(id) => "Err(AwaitedItself)".into(),
                    None => {
                        model.all[id].has_awaited.extend(other);
                        self.wait = other.map(Wait::Ended);
                        return None;
                    }
                    Some("Finished") => "Ok(())".into(),
                    Some(how) => format!("Err({how})"),
                };
                model.say(format!("await {result}"));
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
                if self.arms.is_empty() {
                    self.arms = arms.iter().map(Self::new).collect();
                }
                let mut exits = Vec::new();
                for arm in &mut self.arms {
                    let exit = arm.run(model, id);
                    if exit == Some(Exit::Panic) || (exit.is_some() && matches!(op, Op::Race(_))) {
                        return exit;
                    }
                    exits.push(exit);
                }
                let exits: Vec<_> = exits.into_iter().collect::<Option<_>>()?;
                return Some(if exits.contains(&Exit::Error) { Exit::Error } else { Exit::Done });
            }
            Op::Timeout(millis, ref body) => {
                if self.arms.is_empty() {
                    self.arms.push(Self::new(body));
                }
                if let Some(exit) = self.arms[0].run(model, id) {
                    return Some(exit);
                }
                self.wait_for(timer(millis, false, true))?;
            }
            Op::Control(ref control) => model.apply(control, false),
            Op::Fail => return Some(Exit::Error),
            Op::Panic => {
                model.say("panic".into());
                model.all[id].ending = true;
                return Some(Exit::Panic);
            }
        }
        Some(Exit::Done)
    }

    fn wait_for(&mut self, wait: Wait) -> Option<()> {
        matches!(self.wait.get_or_insert(wait), Wait::Over).then_some(())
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
