//! Bringing a save of format 1 to the layout of format 2. Its places and variables keep their names.

use super::{
    bodies::Bodies,
    format::{self, Guard, KeptGuard, Readings, Undo},
    places::find_place,
    shape::START,
};
use crate::{age::Age, time::TOLERANCE};

pub(super) fn migrate(saved: &mut format::Coroutine, bodies: &Bodies) {
    if saved.version != 1 {
        return;
    }
    if let Some((start, bottom)) = saved.start.take().zip(saved.stack.first_mut()) {
        bottom.arguments = Some(start.variables);
    }
    let now = saved.clock.map(|clock| clock.now).unwrap_or_default();
    for frame in &mut saved.stack {
        migrate_waits(frame, now);
    }
    for clean_up in &mut saved.clean_ups {
        clean_up.order = Age::now().0;
        if let Some(holder) = clean_up.guarded_by.and_then(|body| saved.stack.get_mut(body)) {
            let (variable, nth) = variable_of_guard(&clean_up.frame, holder, bodies).unwrap_or_default();
            holder.guards.push(KeptGuard { variable, nth, guard: Guard::new(clean_up.order, Undo::CleanUp) });
        }
    }
}

fn migrate_waits(frame: &mut format::Frame, now: Readings) {
    let began = frame.began;
    for (wait, format::WaitInForm { form, .. }) in frame.waits.iter_mut().zip(format::waits_in(&frame.form)) {
        wait.since = began;
        wait.calls = form == "call" && !wait.is_over;
        if matches!(form, "until" | "until_next" | "until_some" | "wait_while") {
            wait.since.frames = began.frames.saturating_add(wait.progress as u64).min(now.frames);
            wait.progress = 0.0;
        }
        let is_up_to_date = now.time.saturating_sub(began.time) as f64 - wait.progress < TOLERANCE as f64;
        if wait.progress > 0.0 && is_up_to_date {
            wait.since.frames = now.frames;
        }
    }
}

/// Format 1 only says which body holds a clean-up's guard. The present text says in which variable.
fn variable_of_guard(
    clean_up: &format::Frame,
    holder: &format::Frame,
    bodies: &Bodies,
) -> Option<(String, usize)> {
    let shape = bodies.find(&clean_up.body, "", |_| true).ok()?;
    let variable = shape.places[find_place(shape, clean_up).ok()?].clean_up.as_ref()?.guard?;
    let place = find_place(shape, holder).unwrap_or(START);
    Some((shape.layout().guard_names[variable].clone(), shape.nth_in_scope(variable, place)))
}
