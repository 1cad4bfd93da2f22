//! Finding, in a body that may have been patched, the place and the names that a save means.

use super::{
    error::SaveError,
    format,
    marks::Marks,
    shape::{Place, START, Shape, Variable, WAS, WaitShape},
};

/// The place of a frame that has been saved.
pub(super) fn find_place(shape: &Shape, saved: &format::Frame) -> Result<usize, SaveError> {
    let is_clean_up = saved.form.starts_with("on_");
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

/// Whether the same clean-ups are waiting to run at an await as when it was saved.
pub(super) fn check_clean_ups(shape: &Shape, place: usize, saved: &format::Frame) -> Result<(), SaveError> {
    let Some(marks) = Marks::parse(&saved.marks) else { return Ok(()) };
    let is_required = |it: &&Place| it.clean_up.as_ref().is_some_and(|clean_up| !clean_up.is_optional);
    let why = if (marks.clean_ups as usize) < shape.clean_ups_before(place).filter(is_required).count() {
        "one comes before it that did not. To go on without that, mark it with `#[saved(default)]`"
    } else if marks.clean_ups as usize > shape.clean_ups_before(place).count() {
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
    // The marks of a wait are its form, the hash of its text without numbers, and that of all its text.
    let has_same = |wait: &WaitShape, old: &format::Wait, parts: usize| {
        let listens = matches!(wait.form, "message" | "event");
        let is_enough = parts > 1 || !listens && (is_same_form || !matches!(wait.form, "call" | "value"));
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
    let called = |name: &str| saved.iter().copied().find(|&it| it.split(WAS).next() == Some(name));
    let own = match is_format_1 {
        true => shape.numbered(place, slot, |it| it.name_in_format_1.unwrap_or(it.name)),
        false => shape.numbered(place, slot, |it| it.name),
    };
    let is_since_renaming = |name: &str| {
        name.split_once(WAS).is_some_and(|(_, was)| was.split(", ").eq(variable.was.iter().copied()))
    };
    if let Some(name) = called(&own).filter(|name| is_since_renaming(name)) {
        return Some(name);
    }
    // A name that another variable has given up means that one, unless the save is from after it did so.
    let is_claimed = |other: &usize| {
        let other_variable = shape.variable(*other);
        let is_settled = called(&shape.numbered(place, *other, |it| it.name))
            .is_some_and(|name| is_format_1 || name.contains(WAS));
        other_variable.was.contains(&&*own) && !is_settled
    };
    let by_own = called(&own).filter(|_| !place.locals.iter().any(is_claimed));
    let by_former = variable.was.iter().find_map(|was| called(was));
    if is_format_1 { by_own.or(by_former) } else { by_former.or(by_own) }
}

/// The variable that is in scope at a place, and has or had this name.
pub(super) fn find_in_scope(shape: &Shape, place: usize, name: &str, nth: usize) -> Option<usize> {
    let in_scope = || shape.variables.iter().enumerate().filter(|(_, it)| it.scope.contains(&place));
    let named = |is_named: &dyn Fn(&Variable) -> bool| -> Vec<_> {
        in_scope().filter(|(_, it)| is_named(it)).map(|(index, _)| index).collect()
    };
    let mut found = named(&|it| it.was.contains(&name));
    if found.is_empty() {
        found = named(&|it| it.name == name);
    }
    found.get(nth).or(found.last()).copied()
}
