//! All of one coroutine that is not running. With [`NamedFrame`]s, this is the format of a save.

use super::{
    data::Data,
    error::SaveError,
    frame::NamedFrame,
    reflection::{from_data, to_data},
};
use crate::{coroutine::Clock, runtime::ClockState, time::NEVER};
use bevy_reflect::Reflect;
use core::sync::atomic::{AtomicU64, Ordering};
use std::borrow::Cow;

pub(super) const VERSION: u64 = 1;

#[derive(Clone, Reflect)]
pub(super) struct Record<F> {
    pub settings: Settings,
    /// `None` if it has yet to begin.
    pub clock: Option<ClockState>,
    /// Each body comes before those that it calls, which are in written order.
    pub stack: Vec<F>,
    /// Oldest first.
    pub clean_ups: Vec<CleanUp<F>>,
    /// The bottom body as it was started, in case a patch has it restart.
    pub start: Option<F>,
}

#[derive(Clone, Debug, Reflect)]
pub(super) struct Settings {
    /// Its place among all starts.
    pub order: u64,
    pub name: Option<Cow<'static, str>>,
    pub group: Option<Cow<'static, str>>,
    pub clock: Clock,
    pub replace: bool,
    pub no_drift: bool,
    pub unscaled: bool,
    pub stop_on_disable: bool,
    pub speed: f64,
    pub is_paused: bool,
    pub is_skipping: bool,
    /// It has yet to clean up.
    pub is_stopped: bool,
}

#[derive(Clone, Reflect)]
pub(super) struct CleanUp<F> {
    pub frame: F,
    /// The index in the stack of the body that holds its guard, if it has one.
    pub guarded_by: Option<usize>,
}

static NEXT_ORDER: AtomicU64 = AtomicU64::new(1);

/// A number above all that have been given or loaded.
pub(super) fn next_order() -> u64 {
    NEXT_ORDER.fetch_add(1, Ordering::Relaxed)
}

/// A number that no game reaches is ignored, so that an edited save cannot use up the rest.
pub(super) fn note_loaded_order(order: u64) {
    NEXT_ORDER.fetch_max(if order < NEVER { order + 1 } else { 0 }, Ordering::Relaxed);
}

impl<F> Record<F> {
    pub fn map<G>(&self, mut convert: impl FnMut(&F) -> G) -> Record<G> {
        let clean_up = |it: &CleanUp<F>| CleanUp { frame: convert(&it.frame), guarded_by: it.guarded_by };
        Record {
            settings: self.settings.clone(),
            clock: self.clock,
            clean_ups: self.clean_ups.iter().map(clean_up).collect(),
            stack: self.stack.iter().map(&mut convert).collect(),
            start: self.start.as_ref().map(convert),
        }
    }
}

impl Record<NamedFrame> {
    pub fn to_data(&self) -> Data {
        let mut data = to_data(self);
        if let Data::Fields(fields) = &mut data {
            fields.insert("version".into(), Data::Unsigned(VERSION));
        }
        data
    }

    pub fn from_data(data: &Data) -> Result<Self, SaveError> {
        let mut fields = if let Data::Fields(fields) = data { fields.clone() } else { Default::default() };
        let record: Self = match fields.remove("version") {
            Some(Data::Unsigned(VERSION)) => from_data(&Data::Fields(fields)),
            Some(Data::Unsigned(version @ VERSION..)) => return Err(SaveError::NewerVersion(version)),
            _ => Err("has no format version".into()),
        }
        .map_err(|why| SaveError::Damaged(format!("it {why}")))?;
        record
            .is_in_range()
            .then_some(record)
            .ok_or(SaveError::Damaged("it has a number that is out of range".into()))
    }

    fn is_in_range(&self) -> bool {
        let speeds = self
            .clock
            .iter()
            .flat_map(|clock| clock.scaling)
            .map(|(speed, _)| speed)
            .chain([self.settings.speed]);
        let now = self.clock.as_ref().map(|clock| clock.now).unwrap_or_default();
        let waits = || self.stack.iter().flat_map(|frame| &frame.waits);
        let is_past = |frame: &NamedFrame| {
            // A chain with no drift may count from a deadline that is a hair ahead.
            frame.began.frames <= now.frames
                && frame.began.time <= now.time.saturating_add(1_000_000)
                && frame.began.real_time <= now.real_time
        };
        speeds.chain(waits().map(|wait| wait.progress)).all(|number| (0.0..f64::INFINITY).contains(&number))
            && now.frames < NEVER
            && self.stack.iter().all(is_past)
    }

    /// Without the numbers that only say what came before what, and that differ from run to run.
    pub fn without_order(mut self) -> Self {
        self.settings.order = 0;
        self.stack.iter_mut().flat_map(|frame| &mut frame.waits).for_each(|wait| wait.order = 0);
        self
    }
}
