//! Fitting one body of a save, or one clean-up, to its present text: its waits, variables and guards.

use super::{
    bodies::Bodies,
    data::Data,
    error::SaveError,
    format::{self, Guard, KeptGuard, Undo, damaged},
    frame::{Frame, WaitState},
    guards,
    places::{find_in_scope, find_place, find_variable, match_waits},
    read::from_own_data,
    record::{CleanUp, read_readings},
    shape::{START, Shape, is_made_up, is_of_a_wait, present_name, without_number},
    write::to_data,
    writer::LINK,
};
use crate::{age::Age, runtime::Readings};
use std::sync::Arc;

pub(super) type Fitted<T> = Result<T, SaveError>;

/// Gives the frame, and for each of its waits the one in the save that it goes on from.
pub(super) fn fit_frame(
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
    let matches = match_waits(place, saved);
    read_waits(&mut frame, saved, &matches, now)?;
    read_variables(&mut frame, saved, is_format_1)?;
    read_values_of_waits(&mut frame, saved, &matches)?;
    if frame.has_begun() && !shape.places[START].locals.is_empty() {
        frame.arguments = start_of(shape, saved).map(|start| start.variables.into());
    }
    Ok((frame, matches))
}

pub(super) fn fit_clean_up(
    bodies: &Bodies,
    clean_up: &format::CleanUp,
    is_format_1: bool,
) -> Fitted<CleanUp> {
    let saved = &clean_up.frame;
    if !format::is_clean_up(&saved.form) {
        return Err(damaged("has a clean-up that is out of place"));
    }
    let shape = bodies.find(&saved.body, &saved.module, |_| true)?;
    let mut frame = Frame::new(shape, find_place(shape, saved)?);
    frame.entity = saved.entity;
    read_variables(&mut frame, saved, is_format_1)?;
    Ok(CleanUp { age: Age::loaded(clean_up.order), frame: Arc::new(frame) })
}

/// The frame with which a body begins again, if it is to and its arguments still fit.
pub(super) fn restart(shape: &'static Shape, saved: &format::Frame) -> Option<Frame> {
    if shape.restarts { start_of(shape, saved) } else { None }
}

fn start_of(shape: &'static Shape, saved: &format::Frame) -> Option<Frame> {
    let arguments = if saved.at == "start" { Some(&saved.variables) } else { saved.arguments.as_ref() };
    let start = format::Frame { variables: arguments.cloned().unwrap_or_default(), ..Default::default() };
    let mut frame = Frame::new(shape, START);
    read_variables(&mut frame, &start, false).ok()?;
    Some(frame)
}

fn read_waits(
    frame: &mut Frame,
    saved: &format::Frame,
    matches: &[Option<usize>],
    now: Readings,
) -> Fitted<()> {
    let body = frame.shape.name();
    let place = frame.place();
    let changed = |why: String| SaveError::Await { body: body.into(), place: saved.at.clone(), why };
    let has_same_arms =
        place.form == saved.form && (0..matches.len()).all(|index| matches[index] == Some(index));
    for (wait, old) in place.waits.iter().zip(matches) {
        let Some(index) = old.filter(|&index| !saved.waits[index].is_new) else {
            if wait.can_begin_late {
                frame.waits.push(WaitState { since: now, is_new: true, ..WaitState::default() });
                continue;
            }
            if place.names.is_empty() {
                return Err(SaveError::NoPlace {
                    body: body.into(),
                    place: saved.at.clone(),
                    form: saved.form.clone(),
                });
            }
            return Err(changed(format!(
                "has a new `{}`, whose arguments are not in the save: give it constants, or variables that are \
                 used after the await",
                wait.form
            )));
        };
        let old = &saved.waits[index];
        if old.is_over && !wait.is_joined {
            return Err(changed(format!(
                "had a `{}` that has ended, and no `join` keeps that now",
                wait.form
            )));
        }
        // It would never end, and what had cut it short may no longer be around it.
        if old.is_over && !has_same_arms && saved.variables.get(&result_of_wait(index)).is_none() {
            return Err(changed(format!(
                "had a `{}` that a race or a timeout has cut short: leave this await as it was, and add another",
                wait.form
            )));
        }
        frame.waits.push(WaitState {
            amount: old.amount,
            target: old.target,
            since: read_readings(old.since),
            progress: old.progress,
            order: (old.order > 0).then(|| (Age::loaded(old.order), 0)),
            is_over: old.is_over,
            is_new: false,
        });
    }
    Ok(())
}

/// The variable in which a `join` keeps what one of its waits gave.
pub(super) fn result_of_wait(index: usize) -> String {
    format!("result of wait {}", index + 1)
}

fn read_values_of_waits(frame: &mut Frame, saved: &format::Frame, matches: &[Option<usize>]) -> Fitted<()> {
    for (index, (wait, old)) in frame.place().waits.iter().zip(matches).enumerate() {
        let Some(old) = old.filter(|&old| !saved.waits[old].is_new) else { continue };
        for (number, &slot) in wait.values.iter().enumerate() {
            let own = frame.shape.variable(slot).name;
            let name = own.replacen(&format!("wait {}", index + 1), &format!("wait {}", old + 1), 1);
            if let Some(data) = saved.variables.get(&name) {
                fill(frame, slot, data)?;
            } else if number < wait.arguments && !saved.waits[old].is_over {
                let why = "is not in the save: leave this await as it was, and add another";
                return Err(wrong(frame, own, why.into()));
            }
        }
    }
    Ok(())
}

fn read_variables(frame: &mut Frame, saved: &format::Frame, is_format_1: bool) -> Fitted<()> {
    let shape = frame.shape;
    let place = frame.place();
    let names: Vec<_> = saved.variables.fields().map(|(name, _)| &**name).collect();
    let mut unused = names.clone();
    let mut guards = saved.guards.clone();
    let as_value = |guard: &Guard| Data::List(vec![to_data(guard)]);
    for &slot in place.locals {
        let variable = shape.variable(slot);
        let is_its_guard = |it: &KeptGuard| {
            find_in_scope(shape, frame.place, &it.variable, it.nth) == Some(shape.slots[slot])
        };
        if let Some(name) = find_variable(shape, place, slot, &names, is_format_1) {
            unused.retain(|&other| other != name);
            fill(frame, slot, saved.variables.get(name).unwrap_or(&Data::default()))?;
        } else if let Some(index) = guards.iter().position(is_its_guard) {
            fill(frame, slot, &as_value(&guards.remove(index).guard))?;
        } else if let Some(clean_up) = shape.clean_up_kept_in(slot)
            && (is_format_1 || clean_up.is_optional)
        {
            fill(frame, slot, &as_value(&Guard::new(0, Undo::Nothing)))?;
        } else if !variable.has_default {
            let advice = advice_for_missing(variable.name, variable.was, &unused);
            return Err(wrong(frame, &shape.numbered(place, slot), advice));
        }
    }
    // What is no longer needed may hold guards, which last to the end of their scope.
    for name in unused.into_iter().filter(|name| !is_of_a_wait(name)) {
        let (variable, nth) = without_number(name);
        for guard in saved.variables.get(name).map(guards_in).unwrap_or_default() {
            guards.push(KeptGuard { variable: variable.clone(), nth, guard });
        }
    }
    keep_guards(frame, guards)
}

fn keep_guards(frame: &mut Frame, guards: Vec<KeptGuard>) -> Fitted<()> {
    for kept in guards {
        let name = present_name(&kept.variable);
        let Some(variable) = find_in_scope(frame.shape, frame.place, &kept.variable, kept.nth) else {
            let why = format!(
                "holds a guard, and is no longer in scope there: keep the variable, or if it has been renamed, \
                 mark it with `#[saved(was = \"{name}\")]`"
            );
            return Err(wrong(frame, name, why));
        };
        let tie = guards::read(&kept.guard).map_err(|why| wrong(frame, name, why))?;
        frame.guards.push((variable, tie));
    }
    frame.guards.sort_by_key(|&(variable, _)| variable);
    Ok(())
}

fn fill(frame: &mut Frame, slot: usize, data: &Data) -> Fitted<()> {
    // No save holds this. An outline does, for a type of which it has no sample.
    if let Data::Unwritable(_) = data {
        return Ok(());
    }
    let read = frame.shape.layout().types[slot].read(data);
    let value = read.map_err(|why| wrong(frame, frame.shape.variable(slot).name, why))?;
    frame.variables.get_mut(slot).fill(value);
    Ok(())
}

fn wrong(frame: &Frame, variable: &str, why: String) -> SaveError {
    SaveError::Variable { body: frame.shape.name().into(), name: variable.into(), why }
}

fn advice_for_missing(name: &str, was: &[&str], unused: &[&str]) -> String {
    let is_loop = |name: &str| name == "for" || name.starts_with("for ");
    if is_made_up(name) {
        return "is not in the save: it is a part of the await's expression, so keep that as it was".into();
    }
    let mut candidates = unused.iter().map(|it| present_name(it));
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
pub(super) fn guards_of(frame: &format::Frame) -> Vec<Guard> {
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
