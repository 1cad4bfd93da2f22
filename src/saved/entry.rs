//! One coroutine in a component, in whichever form it is in.

use super::{
    data::Data,
    error::SaveError,
    format::{self, ENDED, VERSION},
    record::{Head, Record},
    run::Run,
    writer::{Writer, Written},
};
use crate::{
    age::Age,
    coroutine::Clock,
    task::{Flags, Pauses, Task, Why},
};
use std::{borrow::Cow, sync::Arc};

pub(super) enum Entry {
    /// It begins at the flush after its component is inserted.
    New(Arc<Record>),
    /// A snapshot from this process.
    Held(Arc<Record>),
    /// One from a save, which has yet to be fitted to its bodies.
    Unread(Box<Data>),
    Live(Live),
    /// It cannot go on, and is only kept to be written again.
    Failed(Box<Failure>),
    /// One that has failed and is given up. Its clean-ups have yet to run.
    Forgotten(Box<Data>),
    /// A component's body that has ended, and that a load must not start again.
    Ended(Cow<'static, str>),
}

#[derive(Clone)]
pub(super) struct Failure {
    pub data: Data,
    pub why: SaveError,
    pub is_reported: bool,
}

pub(super) struct Live {
    pub task: Arc<Task>,
    pub run: Arc<Run>,
    pub clock: Clock,
    /// A hash of what it was when the component was last marked as changed.
    pub digest: u64,
    /// Dropping this leaves the task as it is.
    pub is_released: bool,
}

impl Live {
    pub fn new(task: Arc<Task>, run: Arc<Run>) -> Self {
        let clock = task.with(|state| state.clock);
        Self { task, run, clock, digest: 0, is_released: false }
    }

    pub fn behaviour(&self) -> Option<Cow<'static, str>> {
        self.task.with(|state| state.saved()?.ties.behaviour.clone())
    }
}

/// Unless it was released, the component has been assigned or inserted over.
impl Drop for Live {
    fn drop(&mut self) {
        if !self.is_released {
            self.task.discard();
        }
    }
}

/// What a component can ask of its coroutines.
#[derive(Clone, Copy)]
pub(super) enum Control {
    Stop(Why),
    Pause(bool),
    Speed(f64),
    /// Those with the same age skip together.
    Skip(Age),
}

impl Entry {
    pub fn from_data(data: Data) -> Self {
        if let Some(name) = data.get(ENDED).and_then(Data::text) {
            return Self::Ended(name.to_owned().into());
        }
        match format::Coroutine::from_data(&data) {
            Ok(_) => Self::Unread(Box::new(data)),
            Err(why) => Self::Failed(Box::new(Failure { data, why, is_reported: false })),
        }
    }

    /// Gives `None` if there is nothing left of the coroutine.
    pub fn snapshot(&self) -> Option<Self> {
        Some(match self {
            Self::New(record) => Self::New(record.clone()),
            Self::Held(record) => Self::Held(record.clone()),
            Self::Unread(data) => Self::Unread(data.clone()),
            Self::Live(live) => match live.run.snapshot(&live.task) {
                Some(Ok(record)) => Self::Held(record),
                Some(Err(why)) => {
                    let data = Data::Unwritable(self.name().into_owned());
                    Self::Failed(Box::new(Failure { data, why, is_reported: false }))
                }
                None => Self::Ended(live.behaviour()?),
            },
            Self::Failed(failure) => Self::Failed(failure.clone()),
            Self::Forgotten(_) => return None,
            Self::Ended(name) => Self::Ended(name.clone()),
        })
    }

    /// Gives `None` if there is nothing left of the coroutine.
    pub fn write(&self, writer: Writer) -> Option<Written> {
        let ended = |name: &str| {
            let mut fields = writer.fields();
            fields.add("version", writer.unsigned(VERSION));
            fields.add(ENDED, writer.text(name));
            fields.end()
        };
        Some(match self {
            Self::New(record) | Self::Held(record) => record.write(writer),
            Self::Unread(data) => writer.data(data, true),
            Self::Live(live) => match live.run.write(&live.task, writer) {
                Some(written) => written.unwrap_or_else(|_| writer.unwritable(0, String::new)),
                None => ended(&live.behaviour()?),
            },
            Self::Failed(failure) => writer.data(&failure.data, true),
            Self::Forgotten(_) => return None,
            Self::Ended(name) => ended(name),
        })
    }

    pub fn control(&mut self, control: Control) {
        match self {
            Self::New(record) | Self::Held(record) => {
                let settings = &mut Arc::make_mut(record).head.settings;
                match control {
                    Control::Stop(_) => _ = settings.stopped_at.get_or_insert_with(Age::now),
                    Control::Pause(is_paused) => settings.is_paused = is_paused,
                    Control::Speed(speed) => settings.speed = speed,
                    Control::Skip(id) => {
                        settings.skip = Some(id);
                        settings.is_skip_new = true;
                    }
                }
            }
            Self::Unread(data) => {
                let Some(settings) = data.get_mut("settings") else { return };
                match control {
                    Control::Stop(_) if settings.get("is_stopped") == Some(&Data::Bool(true)) => {}
                    Control::Stop(_) => {
                        settings.set("is_stopped", Data::Bool(true));
                        settings.set("stop_order", Data::Unsigned(Age::now().0));
                    }
                    Control::Pause(is_paused) => settings.set("is_paused", Data::Bool(is_paused)),
                    Control::Speed(speed) => settings.set("speed", Data::Float(speed)),
                    Control::Skip(id) => {
                        settings.set("is_skipping", Data::Bool(true));
                        settings.set("is_skip_new", Data::Bool(true));
                        settings.set("skip_order", Data::Unsigned(id.0));
                    }
                }
            }
            Self::Live(Live { task, .. }) => match control {
                Control::Stop(why) => task.stop(why),
                Control::Pause(is_paused) => task.set_pause(Pauses::HANDLE, is_paused),
                Control::Speed(speed) => task.change_rate(|control| control.speed = Some(speed)),
                // Tasks are asked together.
                Control::Skip(_) => {}
            },
            Self::Failed(_) | Self::Forgotten(_) | Self::Ended(_) => {}
        }
    }

    /// Whether it is running or paused, or is about to be.
    pub fn is_alive(&self) -> bool {
        match self {
            Self::New(record) | Self::Held(record) => record.head.settings.stopped_at.is_none(),
            Self::Unread(data) => setting(data, "is_stopped") != Some(&Data::Bool(true)),
            Self::Live(live) if live.task.has(Flags::DISCARDED) => {
                self.snapshot().is_some_and(|it| it.is_alive())
            }
            Self::Live(live) => !live.task.is_over(),
            Self::Failed(_) | Self::Forgotten(_) | Self::Ended(_) => false,
        }
    }

    /// Whether it is a branch of another in its component.
    pub fn has_parent_here(&self) -> bool {
        let is_here =
            |head: &Head| head.settings.parent.is_some_and(|parent| Some(parent.entity) == head.owner);
        match self {
            Self::New(record) | Self::Held(record) => is_here(&record.head),
            Self::Unread(data) => format::Coroutine::from_data(data).is_ok_and(|saved| {
                saved.settings.parent.is_some_and(|parent| Some(parent.entity) == saved.owner)
            }),
            Self::Live(Live { task, run, .. }) => {
                match run.loaded_from().filter(|_| task.has(Flags::DORMANT)) {
                    Some(record) => is_here(&record.head),
                    None => {
                        task.parent().is_some_and(|it| it.has(Flags::SAVED) && it.entity() == task.entity())
                    }
                }
            }
            Self::Failed(_) | Self::Forgotten(_) | Self::Ended(_) => false,
        }
    }

    /// Whether the runtime has yet to hear of it.
    pub fn is_pending(&self) -> bool {
        match self {
            Self::New(_) | Self::Held(_) | Self::Unread(_) | Self::Forgotten(_) => true,
            Self::Failed(failure) => !failure.is_reported,
            Self::Live(_) | Self::Ended(_) => false,
        }
    }

    fn data(&self) -> Option<&Data> {
        match self {
            Self::Unread(data) => Some(data),
            Self::Failed(failure) => Some(&failure.data),
            _ => None,
        }
    }

    pub fn name(&self) -> Cow<'_, str> {
        match self {
            Self::New(record) | Self::Held(record) => record.name().into(),
            Self::Live(live) => live.task.name(),
            _ => self.data().map_or("?", name_in).into(),
        }
    }

    /// The name under which a component has started it.
    pub fn behaviour(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::New(record) | Self::Held(record) => {
                record.head.settings.ties.behaviour.as_deref().map(Into::into)
            }
            Self::Live(live) => live.behaviour(),
            Self::Ended(name) => Some(Cow::Borrowed(name)),
            _ => optional_text(self.data()?, "behaviour").map(Into::into),
        }
    }

    pub fn set_behaviour(&mut self, name: String) {
        let data = match self {
            Self::New(record) | Self::Held(record) => {
                return Arc::make_mut(record).head.settings.ties.behaviour = Some(name.into());
            }
            Self::Live(live) => {
                return live
                    .task
                    .with(|state| _ = state.saved().map(|it| it.ties.behaviour = Some(name.into())));
            }
            Self::Ended(old) => return *old = name.into(),
            Self::Unread(data) | Self::Forgotten(data) => &mut **data,
            Self::Failed(failure) => &mut failure.data,
        };
        if let Some(settings) = data.get_mut("settings") {
            settings.set("behaviour", Writer::Tree.option(Some(Writer::Tree.text(&name))).into_tree());
        }
    }
}

fn setting<'a>(data: &'a Data, name: &str) -> Option<&'a Data> {
    data.get("settings")?.get(name)
}

fn optional_text<'a>(data: &'a Data, name: &str) -> Option<&'a str> {
    setting(data, name)?.get("Some")?.items().first()?.text()
}

/// The name of a coroutine, from data that may be damaged.
pub(super) fn name_in(data: &Data) -> &str {
    if let Data::Unwritable(name) = data {
        return name;
    }
    let body = || data.get("stack")?.items().first()?.get("body")?.text();
    optional_text(data, "name").or_else(body).unwrap_or("?")
}
