//! What a trace shows of a saved coroutine, read from its data.

use super::{
    bodies::Bodies,
    component::SavedCoroutines,
    data::Data,
    entry::Entry,
    format,
    frame::Frame,
    record::{Record, Settings},
    run::Run,
    shape::{is_made_up, present_name},
    writer::{LINK, Writer},
};
use crate::{coroutine::Clock, error::Site, runtime::Readings, task::Task};
use bevy_ecs::prelude::*;
use core::time::Duration;

pub(crate) struct View {
    pub name: String,
    pub group: Option<String>,
    pub clock: Clock,
    pub is_paused: bool,
    pub error: Option<String>,
    pub bodies: Vec<BodyView>,
}

pub(crate) struct BodyView {
    pub name: String,
    pub depth: u32,
    pub called_at: Option<Site>,
    pub variables: Vec<(String, String)>,
    pub waits: Vec<WaitView>,
}

#[derive(Default)]
pub(crate) struct WaitView {
    pub what: String,
    pub site: Option<Site>,
    pub frames_left: Option<u64>,
    pub time_left: Option<Duration>,
}

/// Gives `None` for an ordinary coroutine, and for one that is executing.
pub(crate) fn bodies_of(task: &Task) -> Option<Vec<BodyView>> {
    Some(bodies(&*Run::of(task)?.snapshot(task)?.ok()?))
}

impl SavedCoroutines {
    /// Those that have no task: they have yet to get one, are inert, or have failed to load.
    pub(crate) fn views(&self, world: Option<&World>) -> Vec<View> {
        let known = world.and_then(World::get_resource::<Bodies>);
        let mut views = Vec::new();
        for entry in &self.entries {
            let (settings, bodies, error) = match entry {
                Entry::Failed(failure) => unfitted(&failure.data, Some(failure.why.to_string())),
                _ if !entry.is_alive() => continue,
                Entry::New(record) | Entry::Held(record) => {
                    (record.head.settings.clone(), bodies(record), None)
                }
                Entry::Unread(data) => match known.map(|known| known.fit(data)) {
                    Some(Ok(fit)) => (fit.record.head.settings.clone(), bodies(&fit.record), None),
                    Some(Err(why)) => unfitted(data, Some(why.to_string())),
                    None => unfitted(data, None),
                },
                Entry::Live(_) | Entry::Forgotten(_) | Entry::Ended(_) => continue,
            };
            let Settings { group, clock, is_paused, .. } = settings;
            views.push(View {
                name: entry.name().into(),
                group: group.map(Into::into),
                clock,
                is_paused,
                error,
                bodies,
            });
        }
        views
    }

    pub(crate) fn tasks(&self) -> impl Iterator<Item = &std::sync::Arc<Task>> {
        self.live().map(|live| &live.task).filter(|task| !task.is_over())
    }

    pub(crate) fn entity(&self) -> Option<Entity> {
        self.address.as_ref().map(|address| address.entity)
    }
}

fn unfitted(data: &Data, error: Option<String>) -> (Settings, Vec<BodyView>, Option<String>) {
    let Ok(saved) = format::Coroutine::from_data(data) else {
        return (Settings::default(), Vec::new(), error);
    };
    let body = |(frame, depth): (&format::Frame, u32)| BodyView {
        name: frame.body.clone(),
        depth,
        called_at: None,
        variables: variables(&frame.variables),
        waits: vec![WaitView { what: format!("a load, at \"{}\"", frame.at), ..WaitView::default() }],
    };
    (Settings::read(&saved.settings), saved.stack.iter().zip(0..).map(body).collect(), error)
}

fn bodies(record: &Record) -> Vec<BodyView> {
    let now = record.head.clock.unwrap_or_default().now;
    let mut calls = vec![(0, None)];
    let mut bodies = Vec::new();
    for frame in &record.stack {
        let (depth, called_at) = calls.pop().unwrap_or_default();
        let open: Vec<_> = frame.open_calls().collect();
        calls.extend(open.iter().rev().map(|&wait| (depth + 1, Some(frame.place().waits[wait].site))));
        let own =
            (0..frame.waits.len()).filter(|index| !open.contains(index) && !frame.waits[*index].is_over);
        let mut waits: Vec<_> = own.map(|index| wait(frame, index, now)).collect();
        if !frame.has_begun() {
            waits.push(WaitView { what: "its first run".into(), ..WaitView::default() });
        }
        let variables = variables(&frame.write_variables(Writer::Tree).into_tree());
        bodies.push(BodyView { name: frame.shape.name().into(), depth, called_at, variables, waits });
    }
    bodies
}

fn wait(frame: &Frame, index: usize, now: Readings) -> WaitView {
    let shape = &frame.place().waits[index];
    let state = &frame.waits[index];
    let frames_left =
        |frames: u64| Some(frames.saturating_sub(now.frames.saturating_sub(state.since.frames)));
    let time_left = |now: u64, since: u64| {
        let length = Duration::try_from_secs_f64(state.amount).ok()?;
        Some(length.saturating_sub(Duration::from_nanos(now.saturating_sub(since))))
    };
    let (what, frames_left, time_left) = match shape.form {
        "next_frame" => ("frames".into(), frames_left(1), None),
        "frames" => ("frames".into(), frames_left(state.amount as u64), None),
        "seconds" | "wait" => ("time".into(), None, time_left(now.time, state.since.time)),
        "timeout" => ("a timeout".into(), None, time_left(now.time, state.since.time)),
        "real_seconds" => ("real time".into(), None, time_left(now.real_time, state.since.real_time)),
        _ => (format!("`{}`", frame.place().text), None, None),
    };
    WaitView { what, site: Some(shape.site), frames_left, time_left }
}

/// The user's own, without those that the macro adds.
fn variables(all: &Data) -> Vec<(String, String)> {
    const LENGTH: usize = 100;
    let mut variables = Vec::new();
    for (name, value) in all.fields() {
        if !is_made_up(name) {
            let mut text = show(value);
            if text.len() > LENGTH {
                text.truncate(text.floor_char_boundary(LENGTH));
                text += "..";
            }
            variables.push((present_name(name).to_owned(), text));
        }
    }
    variables
}

fn show(data: &Data) -> String {
    match data {
        Data::Entity(bits) => {
            Entity::try_from_bits(*bits).map_or_else(|| data.brief(), |entity| entity.to_string())
        }
        Data::Float(value) if f64::from(*value as f32) == *value => format!("{:?}", *value as f32),
        Data::Text(text) => format!("{text:?}"),
        Data::List(items) => format!("[{}]", items.iter().map(show).collect::<Vec<_>>().join(", ")),
        _ if let Some(link) = data.get(LINK) => {
            show(link.get("on_drop").or(link.get("variables")).unwrap_or(link))
        }
        Data::Fields(fields) => {
            let fields: Vec<_> =
                fields.iter().map(|(name, value)| format!("{name}: {}", show(value))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        _ => data.brief(),
    }
}
