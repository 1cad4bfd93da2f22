//! One coroutine in a component, in whichever form it is in.

use super::{
    body::Snapshot,
    data::Data,
    error::SaveError,
    frame::NamedFrame,
    live::Live,
    record::{Record, Settings},
};

/// How deep in a coroutine's data the variables of its start are.
const START_DEPTH: u32 = 4;

pub(super) enum Entry {
    /// It begins at the flush after its component is inserted.
    New(Snapshot),
    /// A snapshot from this process, or a start without the world. It goes on when the runtime next looks.
    Held(Snapshot),
    /// The same for one from a save, which has yet to be fitted to its bodies.
    Loaded(Box<Record<NamedFrame>>),
    Live(Live),
    /// It cannot go on, and is only kept to be written again.
    Failed {
        data: Data,
        why: SaveError,
        is_reported: bool,
    },
}

impl Entry {
    pub fn from_data(data: Data) -> Self {
        match Record::from_data(&data) {
            Ok(record) => Self::Loaded(Box::new(record)),
            Err(why) => Self::Failed { data, why, is_reported: false },
        }
    }

    /// Gives `None` if the coroutine has ended.
    pub fn snapshot(&self) -> Option<Self> {
        Some(match self {
            Self::New(it) => Self::New(it.clone()),
            Self::Held(it) => Self::Held(it.clone()),
            Self::Loaded(record) => Self::Loaded(record.clone()),
            Self::Live(live) => match live.snapshot()? {
                Ok(snapshot) => Self::Held(snapshot),
                Err(why) => {
                    Self::Failed { data: Data::Opaque(self.name().into(), None), why, is_reported: false }
                }
            },
            Self::Failed { data, why, is_reported } => {
                Self::Failed { data: data.clone(), why: why.clone(), is_reported: *is_reported }
            }
        })
    }

    /// Gives `None` if the coroutine has ended.
    pub fn to_data(&self, with_order: bool) -> Option<Data> {
        let record = match self {
            Self::New(it) | Self::Held(it) => {
                let mut record = it.record.map(|frame| frame.named());
                // An argument that is only kept for a restart must not keep the rest from being written.
                record.start.take_if(|start| start.variables.find_unwritable(START_DEPTH).is_some());
                record
            }
            Self::Loaded(record) => (**record).clone(),
            Self::Live(_) => return self.snapshot()?.to_data(with_order),
            Self::Failed { data, .. } => match Record::from_data(data) {
                Ok(record) if !with_order => record,
                _ => return Some(data.clone()),
            },
        };
        Some(if with_order { record } else { record.without_order() }.to_data())
    }

    pub fn settings(&self) -> Option<&Settings> {
        match self {
            Self::New(it) | Self::Held(it) => Some(&it.record.settings),
            Self::Loaded(record) => Some(&record.settings),
            Self::Live(live) => Some(&live.settings),
            Self::Failed { .. } => None,
        }
    }

    /// Changes the settings, and has a task that is running follow them.
    pub fn control(&mut self, change: impl FnOnce(&mut Settings)) {
        match self {
            Self::New(it) | Self::Held(it) => change(it.settings_mut()),
            Self::Loaded(record) => change(&mut record.settings),
            Self::Live(live) => {
                change(&mut live.settings);
                live.apply_rate();
                if live.settings.is_stopped {
                    live.task.stop(crate::task::Why::Load);
                }
            }
            Self::Failed { .. } => {}
        }
    }

    /// Whether it is running or paused, or is about to be.
    pub fn is_alive(&self) -> bool {
        match self {
            Self::Live(live) => !live.task.is_over(),
            _ => self.settings().is_some_and(|settings| !settings.is_stopped),
        }
    }

    pub fn name(&self) -> &str {
        let body = match self {
            Self::New(Snapshot { root, .. })
            | Self::Held(Snapshot { root, .. })
            | Self::Live(Live { root, .. }) => Some(root.shape.name()),
            Self::Loaded(record) => record.stack.first().map(|frame| &*frame.body),
            Self::Failed { data: Data::Opaque(name, _), .. } => Some(&**name),
            Self::Failed { data, .. } => match data.get("stack") {
                Some(Data::List(stack))
                    if let Some(Data::Text(name)) = stack.first().and_then(|frame| frame.get("body")) =>
                {
                    Some(&**name)
                }
                _ => None,
            },
        };
        self.settings().and_then(|settings| settings.name.as_deref()).or(body).unwrap_or("?")
    }
}
