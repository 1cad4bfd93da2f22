//! All of one coroutine that is not running, with the types of this build, and how that is written.

use super::{
    data::{Data, map_entity},
    format::{self, Reference, VERSION},
    frame::{Frame, WaitState},
    shape::Root,
    types::Link,
    writer::{Fields, VARIABLES, Writer, Written},
};
use crate::{
    age::Age,
    coroutine::{Clock, Overlap, StateTie, Ties},
    runtime::{ClockState, Readings},
};
use bevy_ecs::prelude::*;
use smallvec::SmallVec;
use std::{borrow::Cow, sync::Arc};

/// How deep in a coroutine's data the variables of a frame are.
const VARIABLES_DEPTH: u32 = 3;

#[derive(Clone)]
pub(super) struct Record {
    pub root: Root,
    pub head: Head,
    /// Each body comes before those that it calls, which are in written order.
    pub stack: SmallVec<[Arc<Frame>; 2]>,
    /// Oldest first.
    pub clean_ups: SmallVec<[CleanUp; 1]>,
}

/// What a coroutine's task knows of it.
#[derive(Clone)]
pub(super) struct Head {
    pub settings: Settings,
    /// `None` if it has yet to begin.
    pub clock: Option<ClockState>,
    pub owner: Option<Entity>,
}

#[derive(Clone)]
pub(super) struct CleanUp {
    pub age: Age,
    pub frame: Arc<Frame>,
}

#[derive(Clone, Debug)]
pub(super) struct Settings {
    /// Its place among all starts.
    pub order: Age,
    pub name: Option<Cow<'static, str>>,
    pub group: Option<Cow<'static, str>>,
    pub clock: Clock,
    pub overlap: Overlap,
    pub no_drift: bool,
    pub unscaled: bool,
    pub stop_on_disable: bool,
    pub is_unowned: bool,
    pub is_paused: bool,
    pub speed: f64,
    /// The skip that it is to take part in.
    pub skip: Option<Age>,
    /// That was asked for during a load, and so has yet to reach its branches.
    pub is_skip_new: bool,
    /// When it was stopped, if it has yet to clean up.
    pub stopped_at: Option<Age>,
    pub parent: Option<Reference>,
    pub ties: Ties,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            order: Age::NONE,
            name: None,
            group: None,
            clock: Clock::default(),
            overlap: Overlap::Allow,
            no_drift: false,
            unscaled: false,
            stop_on_disable: false,
            is_unowned: false,
            is_paused: false,
            speed: 1.0,
            skip: None,
            is_skip_new: false,
            stopped_at: None,
            parent: None,
            ties: Ties::default(),
        }
    }
}

impl Record {
    /// One that has yet to begin.
    pub fn unbegun(root: Root, settings: Settings, start: Arc<Frame>) -> Self {
        let head = Head { settings, clock: None, owner: None };
        Self { root, head, stack: [start].into_iter().collect(), clean_ups: SmallVec::new() }
    }

    pub fn name(&self) -> &str {
        self.head.settings.name.as_deref().unwrap_or(self.root.shape.name())
    }

    pub fn frames(&self) -> impl Iterator<Item = &Arc<Frame>> {
        self.stack.iter().chain(self.clean_ups.iter().map(|clean_up| &clean_up.frame))
    }

    /// Gives whether any entity has changed.
    pub fn map_entities(&mut self, mapper: &mut dyn EntityMapper) -> bool {
        let mut has_changed = false;
        for frame in
            self.stack.iter_mut().chain(self.clean_ups.iter_mut().map(|clean_up| &mut clean_up.frame))
        {
            has_changed |= Frame::map_entities(frame, mapper);
        }
        let parent = self.head.settings.parent.as_mut().map(|parent| &mut parent.entity);
        for entity in parent.into_iter().chain(&mut self.head.owner) {
            has_changed |= map_entity(entity, mapper);
        }
        has_changed
    }

    pub fn write(&self, writer: Writer) -> Written {
        let stack = writer.list(self.stack.iter().map(|frame| frame.write(writer)));
        self.head.write(stack, &self.clean_ups, writer)
    }
}

impl Head {
    pub fn write(&self, stack: Written, clean_ups: &[CleanUp], writer: Writer) -> Written {
        let mut fields = writer.fields();
        fields.add("version", writer.unsigned(VERSION));
        fields.add("settings", self.settings.write(writer));
        fields.add("clock", writer.option(self.clock.map(|clock| write_clock(&clock, writer))));
        fields.add("stack", stack);
        fields.add("clean_ups", writer.list(clean_ups.iter().map(|clean_up| clean_up.write(writer))));
        add_entity(&mut fields, "owner", self.owner, writer);
        fields.end()
    }
}

#[inline]
fn add_entity(fields: &mut Fields, name: &str, entity: Option<Entity>, writer: Writer) {
    if let Some(entity) = entity {
        fields.add(name, writer.option(Some(writer.entity(entity))));
    }
}

#[inline]
fn add_flag(fields: &mut Fields, name: &str, is_set: bool, writer: Writer) {
    if is_set {
        fields.add(name, writer.bool(true));
    }
}

fn order(age: Age) -> Option<Data> {
    Some(Data::Unsigned(age.0))
}

impl CleanUp {
    fn write(&self, writer: Writer) -> Written {
        let mut fields = writer.fields();
        fields.add("frame", self.frame.write(writer));
        fields.add_order(self.age);
        fields.end()
    }
}

impl Settings {
    fn write(&self, writer: Writer) -> Written {
        let text = |text: &Option<Cow<str>>| writer.option(text.as_deref().map(|text| writer.text(text)));
        let clock = match self.clock {
            Clock::Virtual => writer.text("Virtual"),
            Clock::Real => writer.text("Real"),
            Clock::Fixed => writer.text("Fixed"),
            Clock::Manual => writer.text("Manual"),
        };
        let mut fields = writer.fields();
        fields.add_order(self.order);
        fields.add("name", text(&self.name));
        fields.add("group", text(&self.group));
        fields.add("clock", clock);
        fields.add("replace", writer.bool(self.overlap == Overlap::Replace));
        fields.add("no_drift", writer.bool(self.no_drift));
        fields.add("unscaled", writer.bool(self.unscaled));
        fields.add("stop_on_disable", writer.bool(self.stop_on_disable));
        fields.add("speed", writer.float(self.speed));
        fields.add("is_paused", writer.bool(self.is_paused));
        fields.add("is_skipping", writer.bool(self.skip.is_some()));
        fields.add("is_stopped", writer.bool(self.stopped_at.is_some()));
        fields.add_unhashed("skip_order", || order(self.skip?));
        fields.add_unhashed("stop_order", || order(self.stopped_at?));
        add_flag(&mut fields, "is_skip_new", self.is_skip_new, writer);
        add_flag(&mut fields, "queue", self.overlap == Overlap::Queue, writer);
        add_flag(&mut fields, "unless_running", self.overlap == Overlap::Refuse, writer);
        add_flag(&mut fields, "is_unowned", self.is_unowned, writer);
        if let Some(parent) = self.parent {
            fields.add("parent", writer.option(Some(parent.write(writer))));
        }
        if self.ties.behaviour.is_some() {
            fields.add("behaviour", text(&self.ties.behaviour));
        }
        if !self.ties.states.is_empty() {
            fields.add("states", writer.list(self.ties.states.iter().map(|tie| write_state(tie, writer))));
        }
        fields.end()
    }

    pub fn read(saved: &format::Settings) -> Self {
        let overlap = match saved {
            format::Settings { replace: true, .. } => Overlap::Replace,
            format::Settings { queue: true, .. } => Overlap::Queue,
            format::Settings { unless_running: true, .. } => Overlap::Refuse,
            _ => Overlap::Allow,
        };
        let state = |it: &format::State| StateTie {
            type_name: it.state.clone().into(),
            value: it.value.clone(),
            stops: it.stops,
        };
        Self {
            order: Age::loaded(saved.order),
            name: saved.name.clone().map(Into::into),
            group: saved.group.clone().map(Into::into),
            clock: saved.clock,
            overlap,
            no_drift: saved.no_drift,
            unscaled: saved.unscaled,
            stop_on_disable: saved.stop_on_disable,
            is_unowned: saved.is_unowned,
            is_paused: saved.is_paused,
            speed: saved.speed,
            skip: saved.is_skipping.then(|| Age::loaded(saved.skip_order)),
            is_skip_new: saved.is_skip_new,
            stopped_at: saved.is_stopped.then(|| Age::loaded(saved.stop_order)),
            parent: saved.parent,
            ties: Ties {
                states: saved.states.iter().map(state).collect(),
                behaviour: saved.behaviour.clone().map(Into::into),
            },
        }
    }
}

fn write_state(tie: &StateTie, writer: Writer) -> Written {
    let mut fields = writer.fields();
    fields.add("state", writer.text(&tie.type_name));
    fields.add("value", writer.text(&tie.value));
    fields.add("stops", writer.bool(tie.stops));
    fields.end()
}

fn write_readings(readings: Readings, writer: Writer) -> Written {
    let mut fields = writer.fields();
    fields.add("frames", writer.unsigned(readings.frames));
    fields.add("time", writer.unsigned(readings.time));
    fields.add("real_time", writer.unsigned(readings.real_time));
    fields.end()
}

pub(super) fn read_readings(format::Readings { frames, time, real_time }: format::Readings) -> Readings {
    Readings { frames, time, real_time }
}

fn write_clock(clock: &ClockState, writer: Writer) -> Written {
    let scaling =
        clock.scaling.map(|(speed, since)| writer.list([writer.float(speed), writer.unsigned(since)]));
    let mut fields = writer.fields();
    fields.add("now", write_readings(clock.now, writer));
    fields.add("scaling", writer.option(scaling));
    fields.add("passed", writer.list(clock.passed.iter().map(|&has_come| writer.bool(has_come))));
    fields.end()
}

pub(super) fn read_clock(saved: format::ClockState) -> ClockState {
    ClockState { now: read_readings(saved.now), scaling: saved.scaling, passed: saved.passed }
}

impl Frame {
    pub(super) fn write(&self, writer: Writer) -> Written {
        let layout = self.layout();
        let mut fields = writer.fields();
        fields.add("body", writer.text(self.shape.name()));
        fields.add_unhashed("module", || Some(Data::Text(self.shape.module.into())));
        fields.add("at", writer.text(&layout.name));
        fields.add("form", writer.text(self.place().form));
        fields.add_unhashed("marks", || self.has_begun().then(|| Data::Text(layout.marks.to_string())));
        let waits = self.waits.iter().enumerate().map(|(index, wait)| self.write_wait(index, wait, writer));
        fields.add("waits", writer.list(waits));
        fields.add(VARIABLES, self.write_variables(writer));
        if !self.guards.is_empty() {
            let guards = self.guards.iter().map(|(variable, tie)| {
                let mut kept = writer.fields();
                kept.add("variable", writer.text(&self.shape.layout().guard_names[*variable]));
                kept.add("nth", writer.unsigned(self.shape.nth_in_scope(*variable, self.place) as u64));
                kept.add("guard", tie.write(writer));
                kept.end()
            });
            fields.add("guards", writer.list(guards));
        }
        fields.add_unhashed("arguments", || {
            let arguments = self.start()?.write_variables(Writer::Tree);
            let arguments = Writer::Tree.option(Some(arguments)).into_tree();
            // They are only kept for a restart, and must not keep the rest from being written.
            arguments.find_unwritable(VARIABLES_DEPTH).is_none().then_some(arguments)
        });
        add_entity(&mut fields, "entity", self.entity, writer);
        fields.end()
    }

    pub(super) fn write_variables(&self, writer: Writer) -> Written {
        let types = &self.shape.layout().types;
        let mut fields = writer.fields();
        for (slot, name) in &self.layout().slots {
            if let Some(value) = self.variables.get(*slot).value() {
                fields.add(name, types[*slot].write(value, writer));
            }
        }
        fields.end()
    }

    fn write_wait(&self, index: usize, wait: &WaitState, writer: Writer) -> Written {
        let mut fields = writer.fields();
        fields.add("amount", writer.float(wait.amount));
        fields.add("target", writer.option(wait.target.map(|target| writer.entity(target))));
        fields.add("since", write_readings(wait.since, writer));
        fields.add("progress", writer.float(wait.progress));
        fields.add_order(wait.order.map_or(Age::NONE, |(order, _)| order));
        fields.add("is_over", writer.bool(wait.is_over));
        add_flag(&mut fields, "calls", self.is_open_call(index), writer);
        add_flag(&mut fields, "is_new", wait.is_new, writer);
        fields.add_unhashed("marks", || Some(Data::Text(self.place().waits[index].marks())));
        fields.end()
    }
}
