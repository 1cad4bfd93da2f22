//! Finding, in a body that may have been patched, the place and the names that a save means.

use super::{
    error::SaveError,
    format,
    marks::Marks,
    shape::{Place, START, Shape, WAS, WaitShape, present_name},
};

/// The place of a frame that has been saved.
pub(super) fn find_place(shape: &Shape, saved: &format::Frame) -> Result<usize, SaveError> {
    let is_clean_up = format::is_clean_up(&saved.form);
    let candidates =
        || (1..shape.places.len()).filter(|&it| shape.places[it].clean_up.is_some() == is_clean_up);
    let has_form = |index: &usize| shape.places[*index].form == saved.form;
    let by_name = candidates().find(|&index| shape.places[index].names.contains(&&*saved.at));
    let found = match Marks::parse(&saved.marks) {
        _ if saved.at == "start" => Some(START),
        // Format 1.
        None => by_name
            .or_else(|| candidates().find(|&it| shape.places[it].name_in_format_1 == saved.at))
            .filter(has_form),
        Some(_) if by_name.is_some() => by_name.filter(|index| !is_clean_up || has_form(index)),
        Some(marks) if marks.is_named => None,
        Some(marks) => {
            let layouts = &shape.layout().places;
            let now: Vec<_> = candidates().map(|index| &layouts[index].marks).collect();
            // The name is the hash of the text, so one that differs from its marks has been edited.
            let is_whole = saved.at.trim_end_matches('\'') == marks.default_name(&saved.form);
            marks.find(&now).filter(|_| is_whole).and_then(|number| candidates().nth(number))
        }
    };
    found.ok_or_else(|| SaveError::NoPlace {
        body: shape.name().into(),
        place: saved.at.clone(),
        form: saved.form.clone(),
    })
}

/// Whether the same clean-ups may be waiting to run at an await as when it was saved. `registered` has the
/// places of those that the save holds. One that it lacks may have been in a branch that was not taken.
pub(super) fn compare_clean_ups(
    shape: &Shape,
    place: usize,
    saved: &format::Frame,
    registered: &[usize],
) -> Result<(), SaveError> {
    let Some(then) = Marks::parse(&saved.marks).map(|marks| marks.clean_ups) else { return Ok(()) };
    let now = shape.layout().places[place].marks.clean_ups;
    let mut lacks_required = false;
    let mut optional_held = 0;
    for (index, clean_up) in shape.clean_ups_before(place) {
        let is_held = registered.contains(&index);
        lacks_required |= !clean_up.is_optional && !is_held;
        optional_held += u32::from(clean_up.is_optional && is_held);
    }
    let why = if lacks_required && (now.required > then.required || now.required + optional_held > then.all) {
        "one comes before it that did not. To go on without that, mark it with `#[saved(default)]`"
    } else if now.all < then.all {
        "one that came before it has gone or moved. Keep that where it was, if only with an empty closure"
    } else {
        return Ok(());
    };
    Err(SaveError::CleanUps { body: shape.name().into(), place: saved.at.clone(), why: why.into() })
}

/// For each of an await's waits, the one in the save that it goes on from, if it is not new.
pub(super) fn match_waits(place: &Place, saved: &format::Frame) -> Vec<Option<usize>> {
    let mut matches = vec![None; place.waits.len()];
    if saved.marks.is_empty() {
        return (0..matches.len()).map(Some).collect();
    }
    let is_same_form = place.form == saved.form;
    // The marks of a wait are its form, the hash of its text without numbers, and that of all its text. For an
    // animation, the second is that of its field.
    let has_same = |wait: &WaitShape, old: &format::Wait, parts: usize| {
        let needs_text = matches!(wait.form, "message" | "event" | "animate");
        let is_enough = parts > 1 || !needs_text && (is_same_form || !matches!(wait.form, "call" | "value"));
        is_enough && wait.marks().split(' ').take(parts).eq(old.marks.split(' ').take(parts))
    };
    for parts in [3, 2, 1] {
        for (index, wait) in place.waits.iter().enumerate() {
            let is_free = |old: &usize| !matches.contains(&Some(*old));
            let found =
                (0..saved.waits.len()).filter(is_free).find(|&old| has_same(wait, &saved.waits[old], parts));
            matches[index] = matches[index].or(found);
        }
    }
    matches
}

/// Which of a save's names stands for the variable in a slot.
pub(super) fn find_variable<'a>(
    shape: &Shape,
    place: &Place,
    slot: usize,
    saved: &[&'a str],
    is_format_1: bool,
) -> Option<&'a str> {
    let variable = shape.variable(slot);
    let called = |name: &str| saved.iter().copied().find(|&it| present_name(it) == name);
    let own = if is_format_1 { shape.numbered_in_format_1(place, slot) } else { shape.numbered(place, slot) };
    let is_since_renaming = |name: &str| {
        name.split_once(WAS).is_some_and(|(_, was)| was.split(", ").eq(variable.was.iter().copied()))
    };
    if let Some(name) = called(&own).filter(|name| is_since_renaming(name)) {
        return Some(name);
    }
    // A name that another variable has given up means that one, unless the save is from after it did so.
    let is_claimed = |other: &usize| {
        let other_variable = shape.variable(*other);
        let is_settled =
            called(&shape.numbered(place, *other)).is_some_and(|name| is_format_1 || name.contains(WAS));
        other_variable.was.contains(&&*own) && !is_settled
    };
    let by_own = called(&own).filter(|_| !place.locals.iter().any(is_claimed));
    let by_former = variable.was.iter().find_map(|was| called(was));
    if is_format_1 { by_own.or(by_former) } else { by_former.or(by_own) }
}

/// The variable that is in scope at a place, and that a save means by the name beside a guard.
pub(super) fn find_in_scope(shape: &Shape, place: usize, saved: &str, nth: usize) -> Option<usize> {
    let name = present_name(saved);
    let tests: [&dyn Fn(usize) -> bool; 3] = [
        &|variable| shape.layout().guard_names[variable] == saved,
        &|variable| shape.variables[variable].was.contains(&name),
        &|variable| shape.variables[variable].name == name,
    ];
    tests.iter().find_map(|is_meant| {
        let in_scope = (0..shape.variables.len()).filter(|&it| shape.variables[it].scope.contains(&place));
        in_scope.filter(|&it| is_meant(it)).take(nth.saturating_add(1)).last()
    })
}
