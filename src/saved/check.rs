//! The check before a release. It makes up the saves that an outline stands for, and loads them.

use super::{
    bodies::Bodies,
    data::Data,
    error::SaveError,
    fit_frame::{fit_clean_up, result_of_wait},
    format::{self, Guard, Undo, VERSION},
    marks::{CleanUpCounts, Fingerprints, Input, Marks},
    outline::{Body, Outline, PlaceOutline},
    read::lasting,
    shape::{START, Shape},
};
use bevy_app::App;
use core::fmt;

/// The methods on `App` with which a game's own test finds out whether its players' saves will go on.
///
/// ```
/// # use {bevy_app::App, bevy_yield::prelude::*};
/// #[saved(name = "quest")]
/// async fn released(co: SavedCo) {
///     co.seconds(60.0).await;
/// }
///
/// #[saved(name = "quest")]
/// async fn patched(co: SavedCo) {
///     let reward = 5_u32;
///     co.seconds(60.0).await;
///     println!("{reward}");
/// }
///
/// // At a release, write this to a file, and keep that.
/// let outline = App::new().register_saved::<released>().saved_outline();
///
/// let check = App::new().register_saved::<patched>().check_saved_outline(&outline).unwrap();
/// assert!(check.to_string().contains("if it is new, mark it with `#[saved(default)]`"));
/// assert_eq!(check.misfits.len(), 1);
/// ```
pub trait SavedOutlines: sealed::Sealed {
    /// The text of a file that describes every registered body, with a line for each await and clean-up.
    fn saved_outline(&self) -> String;

    /// Holds the registered bodies against the outline of an earlier release.
    fn check_saved_outline(&self, outline: &str) -> Result<OutlineCheck, OutlineError>;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for bevy_app::App {}
}

/// What would become of an earlier release's saves. It prints as a list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "call `assert_fits`, or look at the `misfits`"]
pub struct OutlineCheck {
    /// The places where a save would not load. A body that would restart has none.
    pub misfits: Vec<Misfit>,
    /// Sentences on the places where a save would go on, though the await's text alone does not prove it to
    /// be the same one. Read them once, and name any that is wrong with `#[saved(at = "..")]`.
    pub guesses: Vec<String>,
}

/// A place where an earlier release's save would not load.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Misfit {
    /// The name that the body had.
    pub body: String,
    /// The name that saves have for the await.
    pub place: String,
    /// The beginning of the text that the await had.
    pub text: String,
    /// The error that a player would get, which says what mends it.
    pub why: SaveError,
}

/// Why an outline cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OutlineError {
    /// The text is not what [`saved_outline`](SavedOutlines::saved_outline) gave, for this reason.
    #[error("this is not an outline from `saved_outline`, or it is damaged: {0}")]
    Damaged(String),
    /// It is of this version of the format, which is newer than the library.
    #[error("the outline is of format version {0}, which is newer than this build")]
    NewerVersion(u64),
}

impl OutlineCheck {
    /// Prints the guesses, and fails the test if any save would not load.
    ///
    /// # Panics
    ///
    /// With the list, if there are misfits.
    #[track_caller]
    pub fn assert_fits(&self) {
        assert!(self.misfits.is_empty(), "some saves would not load:\n{self}");
        print!("{self}");
    }
}

impl fmt::Display for OutlineCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Misfit { body, text, why, .. } in &self.misfits {
            writeln!(f, "- a save of `{body}` at `{text}` does not fit: {why}")?;
        }
        for guess in &self.guesses {
            writeln!(f, "- {guess}")?;
        }
        Ok(())
    }
}

impl SavedOutlines for App {
    fn saved_outline(&self) -> String {
        Outline::of(self.world().get_resource().unwrap_or(&Bodies::default())).to_text()
    }

    fn check_saved_outline(&self, outline: &str) -> Result<OutlineCheck, OutlineError> {
        let text = outline.trim_start_matches('\u{feff}');
        let outline: Outline =
            ron::from_str(text).map_err(|error| OutlineError::Damaged(error.to_string()))?;
        if outline.version > VERSION {
            return Err(OutlineError::NewerVersion(outline.version));
        }
        if let Some(body) = outline.bodies.iter().find(|body| body.places.is_empty()) {
            return Err(OutlineError::Damaged(format!("`{}` has no start", body.name)));
        }
        let none = Bodies::default();
        let known = self.world().get_resource().unwrap_or(&none);
        let mut check = OutlineCheck::default();
        for body in &outline.bodies {
            Saves::of(&outline, body).try_all(known, &mut check);
        }
        Ok(check)
    }
}

/// The saves that have one body at their bottom.
struct Saves<'a> {
    outline: &'a Outline,
    body: &'a Body,
    marks: Vec<Marks>,
}

fn is_clean_up(place: &PlaceOutline) -> bool {
    format::is_clean_up(&place.form)
}

impl<'a> Saves<'a> {
    fn of(outline: &'a Outline, body: &'a Body) -> Self {
        let input = |place: &PlaceOutline| Input {
            form: lasting(&place.form),
            fingerprints: place.fingerprints,
            is_named: place.is_named,
            is_clean_up: is_clean_up(place),
            clean_ups: CleanUpCounts::of(
                body.places.iter().filter(|it| place.clean_ups.contains(&it.at)).map(|it| it.is_optional),
            ),
        };
        let inputs: Vec<_> = body.places.iter().map(input).collect();
        Self { outline, body, marks: Marks::of_places(&inputs, body.revision) }
    }

    fn try_all(&self, known: &Bodies, check: &mut OutlineCheck) {
        let Body { name, module, is_started, places, .. } = self.body;
        let misfit = |place: &PlaceOutline, why| Misfit {
            body: name.clone(),
            place: place.at.clone(),
            text: place.text.clone(),
            why,
        };
        let shape = match known.find(name, module, |shape| !is_started || known.root_of(shape).is_some()) {
            Ok(shape) => shape,
            // The awaits that called it are tried too. An `on_end` outlasts its call.
            Err(_) if !is_started && places.iter().all(|place| place.form != "on_end") => return,
            Err(why) => return check.misfits.push(misfit(&places[START], why)),
        };
        for (index, place) in places.iter().enumerate().filter(|(_, place)| !is_clean_up(place)) {
            let tried: Result<Vec<_>, _> =
                self.saves_at(index).iter().map(|save| known.try_out(shape, save)).collect();
            match tried {
                Ok(found) => check.guesses.extend(found[0].and_then(|found| self.guess(index, shape, found))),
                Err(why) => check.misfits.push(misfit(place, why)),
            }
        }
        // A caller may be saved after this body has returned.
        for (index, place) in
            places.iter().enumerate().filter(|(_, place)| place.form == "on_end" && !is_started)
        {
            let is_tried =
                places.iter().any(|other| !is_clean_up(other) && other.clean_ups.contains(&place.at));
            if !is_tried && let Err(why) = fit_clean_up(known, &self.clean_up(index, 0), false) {
                check.misfits.push(misfit(place, why));
            }
        }
    }

    fn guess(&self, index: usize, shape: &Shape, found: usize) -> Option<String> {
        let old = &self.body.places[index];
        let new = &shape.places[found];
        let before = || self.body.places.iter().map(|it| it.fingerprints);
        let now = || shape.places.iter().map(|it| it.fingerprints);
        if index == START || before().eq(now()) || new.names.contains(&&*old.at) {
            return None;
        }
        let is_equal = |other: &Fingerprints| other.own == old.fingerprints.own;
        let why = if !is_equal(&new.fingerprints) {
            "is taken for the same with a change"
        } else if before().filter(is_equal).count() > 1 || now().filter(is_equal).count() > 1 {
            "is one of several that read the same"
        } else if new.fingerprints.before != old.fingerprints.before
            && new.fingerprints.after != old.fingerprints.after
        {
            "is taken for the same, though the statements on both sides of it have changed"
        } else {
            return None;
        };
        let Body { name, .. } = self.body;
        Some(format!(
            "a save of `{name}` at `{}` (\"{}\") goes on at `{}`, {}, which {why}",
            old.text, old.at, new.text, new.site
        ))
    }

    /// One for each sample of its variables, and one for each arm of a `join` having ended or been dropped.
    fn saves_at(&self, index: usize) -> Vec<format::Coroutine> {
        let place = &self.body.places[index];
        let types = self.body.places.iter().flat_map(|place| place.variables.values());
        let count = types.filter_map(|name| self.outline.samples.get(name)).map(Vec::len).max().unwrap_or(0);
        let by_sample = (0..count.max(1)).map(|sample| self.save(index, sample, None));
        let mut saves: Vec<_> = by_sample.collect();
        for (number, (wait, in_form)) in place.waits.iter().zip(format::waits_in(&place.form)).enumerate() {
            if wait.is_joined {
                saves.push(self.save(index, 0, Some(number)));
            }
            if in_form.can_be_dropped {
                let mut save = self.save(index, 0, Some(number));
                if let Data::Fields(variables) = &mut save.stack[0].variables {
                    variables.remove(&result_of_wait(number));
                }
                saves.push(save);
            }
        }
        saves
    }

    fn save(&self, index: usize, sample: usize, ended: Option<usize>) -> format::Coroutine {
        let place = &self.body.places[index];
        let mut bottom = self.frame(index, sample);
        let mut callees = Vec::new();
        for (number, wait) in place.waits.iter().enumerate() {
            let is_over = ended == Some(number);
            let is_called = |body: &&Body| {
                wait.calls.as_ref().is_some_and(|(name, module)| (name, module) == (&body.name, &body.module))
            };
            let callee = self.outline.bodies.iter().find(is_called).filter(|_| !is_over);
            bottom.waits.push(format::Wait {
                marks: wait.marks.clone(),
                calls: callee.is_some(),
                is_over,
                ..Default::default()
            });
            callees.extend(callee.map(|callee| Self::of(self.outline, callee).frame(START, sample)));
        }
        let mut clean_ups = Vec::new();
        for (other, clean_up) in
            self.body.places.iter().enumerate().filter(|(_, it)| place.clean_ups.contains(&it.at))
        {
            let saved = self.clean_up(other, sample);
            if let Some((variable, nth)) = clean_up.guard.clone() {
                let guard = Guard::new(saved.order, Undo::CleanUp);
                bottom.guards.push(format::KeptGuard { variable, nth, guard });
            }
            clean_ups.push(saved);
        }
        format::Coroutine {
            version: VERSION,
            clock: (index != START).then(Default::default),
            stack: [vec![bottom], callees].concat(),
            clean_ups,
            ..Default::default()
        }
    }

    fn clean_up(&self, index: usize, sample: usize) -> format::CleanUp {
        format::CleanUp { frame: self.frame(index, sample), order: index as u64, guarded_by: None }
    }

    fn frame(&self, index: usize, sample: usize) -> format::Frame {
        let place = &self.body.places[index];
        format::Frame {
            body: self.body.name.clone(),
            module: self.body.module.clone(),
            at: place.at.clone(),
            form: place.form.clone(),
            marks: if index == START { String::new() } else { self.marks[index].to_string() },
            variables: self.variables(place, sample),
            arguments: Some(self.variables(&self.body.places[START], sample)),
            ..Default::default()
        }
    }

    fn variables(&self, place: &PlaceOutline, sample: usize) -> Data {
        let value = |ty: &String| match self.outline.samples.get(ty).map_or(&[][..], Vec::as_slice) {
            [] => Data::Unwritable(ty.clone()),
            samples => samples[sample % samples.len()].clone(),
        };
        Data::Fields(place.variables.iter().map(|(name, ty)| (name.clone(), value(ty))).collect())
    }
}
