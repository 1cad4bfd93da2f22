//! Fitting a save to the bodies that this build has, which may have been patched since.

use super::{
    bodies::Bodies,
    data::Data,
    error::SaveError,
    format::{self, Guard, Undo, damaged},
    frame::{Frame, WaitState},
    guards,
    places::{check_clean_ups, find_in_scope, find_place, find_variable, match_waits},
    read::from_own_data,
    record::{CleanUp, Head, Record, Settings, read_clock, read_readings},
    shape::{START, Shape, WAS},
    write::to_data,
    writer::LINK,
};
use crate::{
    age::Age,
    runtime::{Readings, Tie},
    time::TOLERANCE,
};
use core::ptr;
use std::sync::Arc;

/// The most bodies that may be inside each other.
pub(super) const MAX_CALLS: usize = 256;

type Fitted<T> = Result<T, SaveError>;

/// The clean-ups that still fit, of bodies that do not go on.
#[derive(Default)]
pub(super) struct Leftovers {
    pub guards: Vec<Tie>,
    pub clean_ups: Vec<CleanUp>,
}

pub(super) struct Fit {
    pub record: Record,
    pub leftovers: Leftovers,
    /// The bodies that begin again, and why.
    pub restarts: Vec<(&'static str, SaveError)>,
}

impl Bodies {
    pub fn fit(&self, data: &Data) -> Fitted<Fit> {
        let mut saved = format::Coroutine::from_data(data)?;
        let bottom = saved.stack.first().ok_or_else(|| damaged("has no bodies"))?;
        let shape = self.find(&bottom.body, &bottom.module, |shape| self.root_of(shape).is_some())?;
        let root = self.root_of(shape).ok_or_else(|| SaveError::Unregistered(bottom.body.clone()))?;
        if saved.version == 1 {
            self.migrate(&mut saved);
        }
        let mut fitting = Fitting::new(self, &saved);
        let mut settings = Settings::read(&saved.settings);
        let mut clock = saved.clock.map(read_clock);
        let mut clean_ups = Vec::new();
        let leftovers = match fitting.all(shape) {
            Ok(fitted) => {
                clean_ups = fitted;
                self.leftovers(&saved, &fitting.dropped, false)
            }
            Err(why) => {
                fitting.stack = vec![Arc::new(restart(shape, &saved.stack[0]).ok_or_else(|| why.clone())?)];
                fitting.restarts = vec![(shape.name(), why)];
                clock = None;
                // It has had its turn among its namesakes.
                settings.overlap = Default::default();
                self.leftovers(&saved, &(0..saved.stack.len()).collect::<Vec<_>>(), true)
            }
        };
        let head = Head { settings, clock, owner: saved.owner };
        let record = Record { root, head, stack: fitting.stack.into(), clean_ups: clean_ups.into() };
        Ok(Fit { record, leftovers, restarts: fitting.restarts })
    }

    /// Fits made-up data whose bottom body may be one that is only called. Gives the place where that goes on,
    /// unless it restarts.
    pub fn try_out(&self, shape: &'static Shape, saved: &format::Coroutine) -> Fitted<Option<usize>> {
        let mut fitting = Fitting::new(self, saved);
        match fitting.all(shape) {
            Ok(_) => Ok(Some(fitting.stack[0].place)),
            Err(why) => restart(shape, &saved.stack[0]).map(|_| None).ok_or(why),
        }
    }

    /// For a coroutine that is given up.
    pub fn all_leftovers(&self, data: &Data) -> Leftovers {
        let Ok(mut saved) = format::Coroutine::from_data(data) else { return Leftovers::default() };
        if saved.version == 1 {
            self.migrate(&mut saved);
        }
        self.leftovers(&saved, &(0..saved.stack.len()).collect::<Vec<_>>(), true)
    }

    /// `is_whole` says that the coroutine itself is over, and not only some of its calls.
    fn leftovers(&self, saved: &format::Coroutine, frames: &[usize], is_whole: bool) -> Leftovers {
        let guards: Vec<_> = frames.iter().flat_map(|&index| guards_of(&saved.stack[index])).collect();
        let mut leftovers = Leftovers::default();
        for clean_up in &saved.clean_ups {
            let is_due = match &*clean_up.frame.form {
                "on_end" => is_whole,
                _ => guards.iter().any(|guard| guard.order == clean_up.order),
            };
            if is_due && let Ok(fitted) = self.clean_up(clean_up, saved.version == 1) {
                leftovers.clean_ups.push(fitted);
            }
        }
        leftovers.guards = guards.iter().filter_map(|guard| guards::read(guard).ok()).collect();
        leftovers
    }

    pub fn clean_up(&self, clean_up: &format::CleanUp, is_format_1: bool) -> Fitted<CleanUp> {
        let named = &clean_up.frame;
        if !named.form.starts_with("on_") {
            return Err(damaged("has a clean-up that is out of place"));
        }
        let shape = self.find(&named.body, &named.module, |_| true)?;
        let mut frame = Frame::new(shape, find_place(shape, named)?);
        frame.entity = named.entity;
        read_variables(&mut frame, named, &[], is_format_1)?;
        Ok(CleanUp { age: Age::loaded(clean_up.order), frame: Arc::new(frame) })
    }

    /// Brings format 1 to the layout of format 2. Its places and variables keep their names.
    fn migrate(&self, saved: &mut format::Coroutine) {
        let now = saved.clock.map(|clock| clock.now).unwrap_or_default();
        if let Some((start, bottom)) = saved.start.take().zip(saved.stack.first_mut()) {
            bottom.arguments = Some(start.variables);
        }
        for frame in &mut saved.stack {
            let forms = frame.form.split(['(', ')', ',']);
            let forms = forms.filter(|form| !["", "race", "try_race", "join", "try_join"].contains(form));
            for (wait, form) in frame.waits.iter_mut().zip(forms) {
                wait.since = frame.began;
                wait.calls = form == "call" && !wait.is_over;
                if matches!(form, "until" | "until_next" | "until_some" | "wait_while") {
                    wait.since.frames =
                        frame.began.frames.saturating_add(wait.progress as u64).min(now.frames);
                    wait.progress = 0.0;
                }
                let is_up_to_date =
                    now.time.saturating_sub(frame.began.time) as f64 - wait.progress < TOLERANCE as f64;
                if wait.progress > 0.0 && is_up_to_date {
                    wait.since.frames = now.frames;
                }
            }
        }
        for clean_up in &mut saved.clean_ups {
            clean_up.order = Age::now().0;
            let Some(holder) = clean_up.guarded_by.and_then(|body| saved.stack.get_mut(body)) else {
                continue;
            };
            let variable = self.find(&clean_up.frame.body, "", |_| true).ok().and_then(|shape| {
                let guard = shape.places[find_place(shape, &clean_up.frame).ok()?].clean_up.as_ref()?.guard?;
                let place = find_place(shape, holder).unwrap_or(START);
                Some((shape.variables[guard].name, shape.nth_in_scope(guard, place)))
            });
            let (variable, nth) = variable.unwrap_or_default();
            let guard = Guard::new(clean_up.order, Undo::CleanUp);
            holder.guards.push(format::KeptGuard { variable: variable.into(), nth, guard });
        }
    }
}

struct Fitting<'a> {
    bodies: &'a Bodies,
    saved: &'a format::Coroutine,
    /// The index in the saved stack of the next body to fit.
    next: usize,
    stack: Vec<Arc<Frame>>,
    /// The indices of the saved bodies that do not go on.
    dropped: Vec<usize>,
    restarts: Vec<(&'static str, SaveError)>,
}

impl<'a> Fitting<'a> {
    fn new(bodies: &'a Bodies, saved: &'a format::Coroutine) -> Self {
        Self { bodies, saved, next: 0, stack: Vec::new(), dropped: Vec::new(), restarts: Vec::new() }
    }

    /// Fits the whole stack, and gives the clean-ups.
    fn all(&mut self, bottom: &'static Shape) -> Fitted<Vec<CleanUp>> {
        self.body(bottom, 0)?;
        if self.next < self.saved.stack.len() || self.stack[0].has_begun() != self.saved.clock.is_some() {
            return Err(damaged("has bodies that do not match its awaits"));
        }
        self.clean_ups()
    }

    /// The index after a body and all that it calls.
    fn end_of(&self, mut index: usize) -> usize {
        let mut left = 1;
        while left > 0
            && let Some(frame) = self.saved.stack.get(index)
        {
            left = left - 1 + frame.waits.iter().filter(|wait| wait.calls).count();
            index += 1;
        }
        index
    }

    /// Fits the next body of the stack, and those that it calls.
    fn body(&mut self, shape: &'static Shape, depth: usize) -> Fitted<()> {
        let named =
            self.saved.stack.get(self.next).ok_or_else(|| damaged("lacks a body that is being called"))?;
        if depth == MAX_CALLS {
            return Err(SaveError::TooDeep);
        } else if !shape.names.contains(&&*named.body) {
            return Err(SaveError::OtherCall { saved: named.body.clone(), called: shape.name().into() });
        } else if named.form.starts_with("on_") {
            return Err(damaged("has a clean-up in the place of a body"));
        }
        let now = self.saved.clock.map(|clock| read_readings(clock.now)).unwrap_or_default();
        let (frame, matches) = fit_frame(shape, named, now, self.saved.version == 1)?;
        self.check_guards(&frame, named)?;
        let frame = Arc::new(frame);
        self.stack.push(frame.clone());

        let mut callees = vec![None; named.waits.len()];
        let mut end = self.next + 1;
        for (index, _) in named.waits.iter().enumerate().filter(|(_, wait)| wait.calls) {
            callees[index] = Some(end);
            end = self.end_of(end);
        }
        for wait in frame.open_calls() {
            let first = matches[wait].and_then(|old| callees[old].take());
            let first = first.ok_or_else(|| damaged("lacks a body that is being called"))?;
            self.callee(frame.layout().callees[wait].unwrap_or(shape), first, depth + 1)?;
        }
        for first in callees.into_iter().flatten() {
            self.dropped.extend(first..self.end_of(first));
        }
        self.next = end;
        Ok(())
    }

    fn callee(&mut self, shape: &'static Shape, first: usize, depth: usize) -> Fitted<()> {
        let lengths = [self.stack.len(), self.dropped.len(), self.restarts.len()];
        self.next = first;
        let Err(why) = self.body(shape, depth) else { return Ok(()) };
        let named = self.saved.stack.get(first).filter(|named| shape.names.contains(&&*named.body));
        let Some(start) = named.and_then(|named| restart(shape, named)).filter(|_| why != SaveError::TooDeep)
        else {
            return Err(why);
        };
        self.stack.truncate(lengths[0]);
        self.dropped.truncate(lengths[1]);
        self.restarts.truncate(lengths[2]);
        self.stack.push(Arc::new(start));
        self.dropped.extend(first..self.end_of(first));
        self.restarts.push((shape.name(), why));
        Ok(())
    }

    /// A guard's closure must fit for its holder to, so that this is the body which restarts.
    fn check_guards(&self, frame: &Frame, named: &format::Frame) -> Fitted<()> {
        for guard in guards_of(named).iter().filter(|guard| matches!(guard.on_drop, Undo::CleanUp)) {
            if let Some(clean_up) = self.saved.clean_ups.iter().find(|it| it.order == guard.order) {
                self.bodies.clean_up(clean_up, self.saved.version == 1)?;
            }
        }
        if self.saved.version == 1 { Ok(()) } else { check_clean_ups(frame.shape, frame.place, named) }
    }

    fn clean_ups(&self) -> Fitted<Vec<CleanUp>> {
        let dropped: Vec<_> =
            self.dropped.iter().flat_map(|&index| guards_of(&self.saved.stack[index])).collect();
        let bottom = &self.stack[0];
        let is_only_call = self.stack.iter().filter(|frame| ptr::eq(frame.shape, bottom.shape)).count() == 1;
        let mut all = Vec::new();
        for saved in
            self.saved.clean_ups.iter().filter(|it| dropped.iter().all(|guard| guard.order != it.order))
        {
            let clean_up = self.bodies.clean_up(saved, self.saved.version == 1)?;
            let place = clean_up.frame.place();
            let is_ahead = place.clean_up.as_ref().is_some_and(|it| it.from > bottom.place);
            let recurses = bottom
                .shape
                .layout()
                .places
                .iter()
                .flat_map(|it| it.callees.iter().flatten())
                .any(|&it| ptr::eq(it, bottom.shape));
            if is_ahead
                && self.saved.version > 1
                && is_only_call
                && !recurses
                && ptr::eq(clean_up.frame.shape, bottom.shape)
            {
                return Err(SaveError::CleanUps {
                    body: bottom.shape.name().into(),
                    place: self.saved.stack[0].at.clone(),
                    why: "one that came before it now comes after it. Keep that where it was".into(),
                });
            }
            all.push(clean_up);
        }
        Ok(all)
    }
}

/// The frame with which a body begins again, if it is to and its arguments still fit.
fn restart(shape: &'static Shape, saved: &format::Frame) -> Option<Frame> {
    if shape.restarts { start_of(shape, saved) } else { None }
}

fn start_of(shape: &'static Shape, saved: &format::Frame) -> Option<Frame> {
    let arguments = if saved.at == "start" { Some(&saved.variables) } else { saved.arguments.as_ref() };
    let named = format::Frame { variables: arguments.cloned().unwrap_or_default(), ..Default::default() };
    let mut frame = Frame::new(shape, START);
    read_variables(&mut frame, &named, &[], false).ok()?;
    Some(frame)
}

/// Gives the frame, and for each of its waits the one in the save that it goes on from.
fn fit_frame(
    shape: &'static Shape,
    saved: &format::Frame,
    now: Readings,
    is_format_1: bool,
) -> Fitted<(Frame, Vec<Option<usize>>)> {
    let mut frame = Frame::new(shape, find_place(shape, saved)?);
    let place = frame.place();
    if (is_format_1 || place.form == saved.form) && saved.waits.len() != place.waits.len() {
        return Err(damaged("has waits that do not match its await"));
    }
    let changed = |why: String| SaveError::Await { body: shape.name().into(), place: saved.at.clone(), why };
    let matches = match_waits(place, saved);
    for (wait, old) in place.waits.iter().zip(&matches) {
        let old = old.map(|old| &saved.waits[old]).filter(|old| !old.is_new);
        frame.waits.push(match old {
            Some(old) if old.is_over && !wait.is_joined => {
                return Err(changed(format!("had a `{}` that has ended, and no `join` keeps that now", wait.form)));
            }
            Some(old) => WaitState {
                amount: old.amount,
                target: old.target,
                since: read_readings(old.since),
                progress: old.progress,
                order: (old.order > 0).then(|| (Age::loaded(old.order), 0)),
                is_over: old.is_over,
                is_new: false,
            },
            None if wait.can_begin_late => WaitState { since: now, is_new: true, ..WaitState::default() },
            None if place.names.is_empty() => {
                return Err(SaveError::NoPlace { body: shape.name().into(), place: saved.at.clone(), form: saved.form.clone() });
            }
            None => {
                return Err(changed(format!(
                    "has a new `{}`, whose arguments are not in the save: give it constants, or variables that \
                     are used after the await",
                    wait.form
                )));
            }
        });
    }
    read_variables(&mut frame, saved, &matches, is_format_1)?;
    if frame.has_begun() && !shape.places[START].locals.is_empty() {
        frame.arguments = start_of(shape, saved).map(|start| start.variables.into());
    }
    Ok((frame, matches))
}

fn read_variables(
    frame: &mut Frame,
    saved: &format::Frame,
    matches: &[Option<usize>],
    is_format_1: bool,
) -> Fitted<()> {
    let shape = frame.shape;
    let place = frame.place();
    let names: Vec<_> = saved.variables.fields().map(|(name, _)| &**name).collect();
    let mut unused = names.clone();
    let mut guards = saved.guards.clone();
    let wrong =
        |name: &str, why: String| SaveError::Variable { body: shape.name().into(), name: name.into(), why };
    let mut fill = |slot: usize, data: &Data| {
        // No save holds this. An outline does, for a type of which it has no sample.
        if let Data::Unwritable(_) = data {
            return Ok(());
        }
        let value =
            shape.layout().types[slot].read(data).map_err(|why| wrong(shape.variable(slot).name, why))?;
        frame.variables.get_mut(slot).fill(value);
        Ok(())
    };
    for &slot in place.locals {
        let variable = shape.variable(slot);
        let is_its_guard = |it: &format::KeptGuard| {
            find_in_scope(shape, frame.place, &it.variable, it.nth) == Some(shape.slots[slot])
        };
        let as_value = |guard: &Guard| Data::List(vec![to_data(guard)]);
        if let Some(name) = find_variable(shape, place, slot, &names, is_format_1) {
            unused.retain(|&other| other != name);
            fill(slot, saved.variables.get(name).unwrap_or(&Data::default()))?;
        } else if let Some(index) = guards.iter().position(is_its_guard) {
            fill(slot, &as_value(&guards.remove(index).guard))?;
        } else if let Some(clean_up) = shape.clean_up_kept_in(slot)
            && (is_format_1 || clean_up.is_optional)
        {
            fill(slot, &as_value(&Guard::new(0, Undo::Nothing)))?;
        } else if !variable.has_default {
            return Err(wrong(variable.name, advice_for_missing(variable.name, variable.was, &unused)));
        }
    }
    for (index, (wait, old)) in place.waits.iter().zip(matches).enumerate() {
        let Some(old) = old.filter(|&old| !saved.waits[old].is_new) else { continue };
        for (number, &slot) in wait.values.iter().enumerate() {
            let own = shape.variable(slot).name;
            let name = own.replacen(&format!("wait {}", index + 1), &format!("wait {}", old + 1), 1);
            match saved.variables.get(&name) {
                Some(data) => fill(slot, data)?,
                None if number < wait.arguments && !saved.waits[old].is_over => {
                    return Err(wrong(
                        own,
                        "is not in the save: leave this await as it was, and add another".into(),
                    ));
                }
                None => {}
            }
        }
    }
    // What is no longer needed may hold guards, which last to the end of their scope.
    for name in
        unused.into_iter().filter(|name| !name.starts_with("wait ") && !name.starts_with("result of wait "))
    {
        let variable = name
            .split(WAS)
            .next()
            .unwrap_or(name)
            .trim_end_matches(|it: char| it.is_ascii_digit() && name.contains(' '));
        for guard in saved.variables.get(name).map(guards_in).unwrap_or_default() {
            guards.push(format::KeptGuard { variable: variable.trim_end().into(), nth: 0, guard });
        }
    }
    for kept in guards {
        let Some(variable) = find_in_scope(shape, frame.place, &kept.variable, kept.nth) else {
            let why = "holds a guard, and is no longer in scope there: if it has been renamed, mark it with `#[saved(was = \"..\")]`";
            return Err(wrong(&kept.variable, why.into()));
        };
        frame.guards.push((variable, guards::read(&kept.guard).map_err(|why| wrong(&kept.variable, why))?));
    }
    frame.guards.sort_by_key(|&(variable, _)| variable);
    Ok(())
}

fn advice_for_missing(name: &str, was: &[&str], unused: &[&str]) -> String {
    let is_loop = |name: &str| name == "for" || name.starts_with("for ");
    let is_made_up =
        |name: &str| ["wait ", "result of wait ", "value "].iter().any(|it| name.starts_with(it));
    if is_made_up(name) {
        return "is not in the save: it is a part of the await's expression, so keep that as it was".into();
    }
    let mut candidates = unused.iter().filter_map(|it| it.split(WAS).next());
    let former = candidates.rfind(|it| is_loop(it) == is_loop(name) && !is_made_up(it) && !was.contains(it));
    let renamed =
        former.map(|former| format!("if it was `{former}`, mark it with `#[saved(was = \"{former}\")]`"));
    let new = (!is_loop(name)).then(|| "if it is new, mark it with `#[saved(default)]`".to_owned());
    let advice: Vec<_> = renamed.into_iter().chain(new).collect();
    match advice[..] {
        [] => "is not in the save, since the await was not in this loop".into(),
        _ => format!("is not in the save: {}", advice.join(", and ")),
    }
}

/// The guards that a saved body holds, in its variables or beside them.
fn guards_of(frame: &format::Frame) -> Vec<Guard> {
    let mut guards = guards_in(&frame.variables);
    guards.extend(frame.guards.iter().map(|kept| kept.guard.clone()));
    guards
}

fn guards_in(data: &Data) -> Vec<Guard> {
    let mut guards = Vec::new();
    data.visit(&mut |part| {
        if let Some(link) = part.get(LINK).filter(|link| link.get("on_drop").is_some()) {
            guards.extend(from_own_data::<Guard>(link).ok());
        }
    });
    guards
}
