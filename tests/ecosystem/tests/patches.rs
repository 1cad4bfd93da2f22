//! Each body from `build/quest.rs` is saved at every await, and loaded into each of its patches.

#![allow(unused, clippy::all, reason = "random code has unused variables and constant conditions")]

#[path = "../build/quest.rs"]
mod quest;

use bevy::{
    ecs::schedule::SingleThreadedExecutor,
    prelude::*,
    time::{TimePlugin, TimeUpdateStrategy},
};
use bevy_yield::prelude::*;
use core::{cell::RefCell, fmt::Display, time::Duration};
use quest::{DEFAULT, Kind, Statement, Wait, end_of, in_scope};
use std::collections::BTreeMap;

include!(concat!(env!("OUT_DIR"), "/patches.rs"));

/// One text of the body, compiled.
struct Build {
    register: fn(&mut App),
    start: fn() -> SavedCoroutine,
    /// That of its first statement.
    first_line: u32,
}

thread_local!(static SAID: RefCell<Vec<String>> = RefCell::default());

fn say(what: impl Display) {
    SAID.with_borrow_mut(|said| said.push(what.to_string()));
}

#[saved]
async fn talk(co: SavedCo, line: &'static str) {
    say(line);
    co.frames(1).await;
}

/// Runs a text with no coroutine, to know what one should say.
#[derive(Clone, Default)]
struct Interpreter {
    next: usize,
    /// By their ids. A loop has its present number and its length.
    variables: BTreeMap<u32, (u32, u32)>,
    said: Vec<String>,
}

impl Interpreter {
    /// Says the clean-ups of this kind that are in scope and come after the statement at `from`, newest first.
    fn clean_up(&mut self, text: &[Statement], kind: Kind, word: &str, from: usize) {
        for index in
            in_scope(text, self.next).into_iter().rev().filter(|&it| it >= from && text[it].kind == kind)
        {
            self.said.push(format!("{word} {}", text[index].constant));
        }
    }

    /// Gives whether it has come to an await, and not to the end. Gives `None` if it lacks a variable.
    fn resume(&mut self, text: &[Statement]) -> Option<bool> {
        while let Some(&Statement { id, kind, constant }) = text.get(self.next) {
            match kind {
                Kind::Say => self.said.push(format!("word {constant}")),
                Kind::Await(wait) => {
                    self.said.extend((wait == Wait::Talk).then(|| format!("line {constant}")));
                    self.next += 1;
                    return Some(true);
                }
                Kind::Let { .. } => _ = self.variables.insert(id, (constant, 0)),
                Kind::Show => self.said.push(self.variables.get(&constant)?.0.to_string()),
                Kind::For => _ = self.variables.insert(id, (0, constant)),
                Kind::End => {
                    let head = text.iter().position(|it| it.id == id)?;
                    self.clean_up(text, Kind::Guard, "guard", head);
                    let (number, length) = self.variables.get_mut(&id)?;
                    *number += 1;
                    if number < length {
                        self.next = head;
                    }
                }
                Kind::OnEnd | Kind::Guard => {}
            }
            self.next += 1;
        }
        self.clean_up(text, Kind::Guard, "guard", 0);
        self.clean_up(text, Kind::OnEnd, "end", 0);
        Some(false)
    }

    /// The index in `new` of the await that this is at in `old`, and what is said from there on.
    fn after_patch(&self, old: &[Statement], new: &[Statement]) -> Option<(usize, Vec<String>)> {
        let index = new.iter().position(|it| it.id == old[self.next - 1].id)?;
        let mut patched = Self { next: index + 1, ..Self::default() };
        for statement in new.iter().filter(|it| it.kind == Kind::Let { has_default: true }) {
            patched.variables.insert(statement.id, (DEFAULT, 0));
        }
        for id in in_scope(old, self.next).into_iter().map(|it| old[it].id) {
            patched.variables.extend(self.variables.get(&id).map(|&value| (id, value)));
        }
        while patched.resume(new)? {}
        Some((index, settled(patched.said)))
    }
}

/// Those from `on_end` come last, and keep the order in which they were registered before the save.
fn settled(mut said: Vec<String>) -> Vec<String> {
    let first = said.iter().position(|line| line.starts_with("end")).unwrap_or(said.len());
    said[first..].sort();
    said
}

fn new_app(build: &Build) -> App {
    let mut app = App::new();
    app.add_plugins((TimePlugin, CoroutinePlugin::default()))
        .insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_millis(100)))
        .set_error_handler(|_, _| {});
    (build.register)(&mut app);
    for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
        schedule.set_executor(SingleThreadedExecutor::new());
    }
    app.update();
    app
}

/// Gives the index of the await that the save goes on at, and what is said from there on, unless it is refused.
fn load(app: &mut App, build: &Build, save: &serde_json::Value) -> Option<(usize, Vec<String>)> {
    SAID.take();
    let entity = app.world_mut().spawn(serde_json::from_value::<SavedCoroutines>(save.clone()).unwrap()).id();
    bevy_yield::end_load(app.world_mut());
    let trace = app.world().get::<SavedCoroutines>(entity).unwrap().traces()[0].clone();
    while !app.world().get::<SavedCoroutines>(entity).unwrap().is_empty() {
        app.update();
    }
    app.world_mut().entity_mut(entity).insert(SavedCoroutines::default());
    app.world_mut().despawn(entity);
    if trace.load_error.is_some() {
        return None;
    }
    let call = trace.stack.iter().find(|body| body.name == "talk").and_then(|body| body.called_at.as_ref());
    let location = call.or_else(|| trace.stack[0].waits[0].location.as_ref()).unwrap();
    let line: u32 = location.rsplit(':').nth(1).unwrap().parse().unwrap();
    Some(((line - build.first_line) as usize, settled(SAID.take())))
}

fn awaits(text: &[Statement]) -> Vec<String> {
    text.iter().filter(|it| matches!(it.kind, Kind::Await(_))).map(|it| it.to_rust()).collect()
}

/// Which of the cases in `docs/saving.md` it is, when a save at `saved` goes on at another await.
fn excuse(saved: Statement, taken: Statement, old: &[Statement], new: &[Statement]) -> Option<&'static str> {
    let without_numbers = |text| awaits(text).concat().replace(|it: char| it.is_ascii_digit(), "");
    if saved.id == taken.id || saved.kind != taken.kind {
        None
    } else if saved.to_rust() == taken.to_rust() {
        Some("wrong: one of several that read the same")
    } else if !awaits(new).contains(&saved.to_rust()) {
        Some("wrong: another of its kind has taken its place")
    } else {
        (without_numbers(old) == without_numbers(new)).then_some("wrong: only numbers have changed")
    }
}

/// That reads as a move, which the check does not always list as a guess.
fn has_given_away_its_text(saved: Statement, taken: Statement, new: &[Statement]) -> bool {
    let was_edited = new.iter().any(|it| it.id == saved.id && it.to_rust() != saved.to_rust());
    was_edited && taken.to_rust() == saved.to_rust()
}

#[test]
fn a_save_goes_on_at_the_right_place_or_is_refused_as_the_check_has_foretold() {
    let mut counts = BTreeMap::<&str, u32>::new();
    let mut faults = Vec::new();
    for (seed, number, old_build, new_build) in CASES {
        let (old, new) = (quest::body(*seed), quest::patch(*seed, *number));
        let (mut released, mut patched) = (new_app(old_build), new_app(new_build));
        let check = patched.check_saved_outline(&released.saved_outline()).unwrap();
        let entity = released.world_mut().spawn(SavedCoroutines::new((old_build.start)())).id();
        let mut interpreter = Interpreter::default();
        while interpreter.resume(&old).unwrap() {
            let save =
                serde_json::to_value(released.world().get::<SavedCoroutines>(entity).unwrap()).unwrap();
            let place = save[0]["stack"][0]["at"].as_str().unwrap();
            let saved = old[interpreter.next - 1];
            let is_misfit = check.misfits.iter().any(|it| it.body == "quest" && it.place == place);
            let is_guess = check.guesses.iter().any(|it| it.contains(&format!("\"{place}\"")));
            let expected = interpreter.after_patch(&old, &new);
            let loaded = load(&mut patched, new_build, &save);
            let outcome = match &loaded {
                _ if loaded.is_none() != is_misfit => None,
                None if *number == 0 => None,
                None if expected.is_none() => Some("refused: its await or a variable is not there"),
                None => Some("refused: though it might have gone on"),
                _ if loaded == expected => Some("right"),
                Some((index, _)) if has_given_away_its_text(saved, new[*index], &new) => {
                    Some("wrong: it was edited, and another was given its text")
                }
                Some((index, _)) => excuse(saved, new[*index], &old, &new)
                    .filter(|_| is_guess || awaits(&old) == awaits(&new)),
            };
            *counts.entry(outcome.unwrap_or("faults")).or_default() += 1;
            if outcome.is_none() {
                let [old, new] =
                    [&old, &new].map(|text| text.iter().map(|it| it.to_rust() + "\n").collect::<String>());
                let at = interpreter.next - 1;
                faults.push(format!("patch {number} of {seed}, saved at {at}:\n{old}\n{new}\n{loaded:?}\n{expected:?}\n{check}"));
            }
            released.update();
        }
    }
    println!("{} patches: {counts:#?}", CASES.len());
    assert!(faults.is_empty(), "{}", faults[..faults.len().min(4)].join("\n\n"));
    assert!(counts["right"] as usize > CASES.len());
}
