//! The names in a save. A released name must never change, so no other type's fields stand in for these.
//!
//! They are read through reflection, and written without it, since a checksum must be quick.
//! A field with a default is new in format 2, or is left out where it has that value.
//!
//! Two names mean the same wherever they stand, since `writer.rs` goes by them. `variables` holds values of a
//! user's types. `module` says where a body or a type was declared, and is in no hash.

use super::{data::Data, error::SaveError, read::from_own_data};
use crate::{age::Age, coroutine::Clock, time::NEVER};
use bevy_ecs::entity::Entity;
use bevy_reflect::Reflect;

pub(super) const VERSION: u64 = 2;

/// The one field, beside the version, of what is left of a component's body that has ended.
pub(super) const ENDED: &str = "ended_behaviour";

#[derive(Clone, Default, Reflect)]
#[reflect(no_auto_register)]
pub(super) struct Coroutine {
    pub version: u64,
    pub settings: Settings,
    /// `None` if it has yet to begin.
    pub clock: Option<ClockState>,
    /// Each body comes before those that it calls, which are in written order.
    pub stack: Vec<Frame>,
    /// Oldest first.
    pub clean_ups: Vec<CleanUp>,
    /// The entity that it was on, if a link or its parent may name that.
    #[reflect(default)]
    pub owner: Option<Entity>,
    /// In format 1, the bottom body as it was started.
    #[reflect(default)]
    pub start: Option<Frame>,
}

#[derive(Clone, Default, Reflect)]
#[reflect(no_auto_register)]
pub(super) struct Settings {
    /// Its place among all starts, or zero if it has none yet.
    pub order: u64,
    pub name: Option<String>,
    pub group: Option<String>,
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
    /// Equal for those that skip together.
    #[reflect(default)]
    pub skip_order: u64,
    /// The skip has yet to reach its branches.
    #[reflect(default)]
    pub is_skip_new: bool,
    #[reflect(default)]
    pub stop_order: u64,
    #[reflect(default)]
    pub queue: bool,
    #[reflect(default)]
    pub unless_running: bool,
    #[reflect(default)]
    pub is_unowned: bool,
    #[reflect(default)]
    pub parent: Option<Reference>,
    #[reflect(default)]
    pub behaviour: Option<String>,
    #[reflect(default)]
    pub states: Vec<State>,
}

/// Another saved coroutine.
#[derive(Clone, Copy, Debug, Reflect)]
#[reflect(no_auto_register)]
pub(super) struct Reference {
    pub entity: Entity,
    pub order: u64,
}

#[derive(Clone, Reflect)]
#[reflect(no_auto_register)]
pub(super) struct State {
    pub state: String,
    pub value: String,
    pub stops: bool,
}

#[derive(Clone, Copy, Default, Reflect)]
#[reflect(no_auto_register)]
pub(super) struct Readings {
    pub frames: u64,
    pub time: u64,
    pub real_time: u64,
}

#[derive(Clone, Copy, Default, Reflect)]
#[reflect(no_auto_register)]
pub(super) struct ClockState {
    pub now: Readings,
    pub scaling: Option<(f64, u64)>,
    pub passed: [bool; 3],
}

#[derive(Clone, Default, Reflect)]
#[reflect(no_auto_register)]
pub(super) struct Frame {
    pub body: String,
    pub at: String,
    pub form: String,
    pub waits: Vec<Wait>,
    pub variables: Data,
    #[reflect(default)]
    pub module: String,
    #[reflect(default)]
    pub marks: String,
    /// Those in variables that are in scope, and that the body mentions no more.
    #[reflect(default)]
    pub guards: Vec<KeptGuard>,
    /// As the body was given them, for a restart.
    #[reflect(default)]
    pub arguments: Option<Data>,
    /// For a clean-up, the entity of its `co`, unless that is the owner.
    #[reflect(default)]
    pub entity: Option<Entity>,
    /// In format 1, the `since` of all its waits.
    #[reflect(default)]
    pub began: Readings,
}

#[derive(Clone, Default, Reflect)]
#[reflect(no_auto_register)]
pub(super) struct Wait {
    pub amount: f64,
    pub target: Option<Entity>,
    /// In format 1, a condition has the frames up to its last test here.
    pub progress: f64,
    /// When a step or a call began.
    pub order: u64,
    pub is_over: bool,
    #[reflect(default)]
    pub since: Readings,
    /// A body in the stack belongs to it.
    #[reflect(default)]
    pub calls: bool,
    /// A patch has added it, and it has yet to begin.
    #[reflect(default)]
    pub is_new: bool,
    /// Its form, and the hashes of its text.
    #[reflect(default)]
    pub marks: String,
}

#[derive(Clone, Reflect)]
#[reflect(no_auto_register)]
pub(super) struct KeptGuard {
    /// With its former names.
    pub variable: String,
    /// Among the variables in scope that have this name.
    pub nth: usize,
    pub guard: Guard,
}

#[derive(Clone, Reflect)]
#[reflect(no_auto_register)]
pub(super) struct CleanUp {
    pub frame: Frame,
    /// The guard of an `on_drop` has the same.
    #[reflect(default)]
    pub order: u64,
    /// In format 1, the index in the stack of the body that holds its guard.
    #[reflect(default)]
    pub guarded_by: Option<usize>,
}

#[derive(Clone, Reflect)]
#[reflect(no_auto_register)]
pub(super) struct Guard {
    pub order: u64,
    pub on_drop: Undo,
    /// It is a time guard on its coroutine's own entity.
    #[reflect(default)]
    pub covers_maker: bool,
}

impl Guard {
    pub fn new(order: u64, on_drop: Undo) -> Self {
        Self { order, on_drop, covers_maker: false }
    }
}

#[derive(Clone, Reflect)]
#[reflect(no_auto_register)]
pub(super) enum Undo {
    Hold(Covered),
    Scale(Covered, f64),
    Despawn(Entity),
    Restore {
        entity: Entity,
        component: String,
        variables: Data,
    },
    Stop(Reference),
    /// It is among the coroutine's clean-ups.
    CleanUp,
    Nothing,
}

#[derive(Clone, Reflect)]
#[reflect(no_auto_register)]
pub(super) enum Covered {
    Entity(Entity),
    WithDescendants(Entity),
    Group(String),
    Gameplay,
}

/// In format 1, it is a list of the unread messages and `wants_one`.
#[derive(Clone, Reflect)]
#[reflect(no_auto_register)]
pub(super) struct Subscription {
    /// Equal for the clones of one.
    pub order: u64,
    pub kind: String,
    /// The full name of the type that it listens for.
    pub module: String,
    pub target: Option<Entity>,
    pub wants_one: bool,
    /// The unread items.
    pub variables: Data,
}

#[derive(Clone, Reflect)]
#[reflect(no_auto_register)]
pub(super) enum Handle {
    Running(Reference),
    /// With an `Option` of its value.
    Finished {
        order: u64,
        variables: Data,
    },
    Stopped,
    Failed(Option<String>),
}

#[cfg(feature = "animate")]
#[derive(Clone, Reflect)]
#[reflect(no_auto_register)]
pub(super) struct ToRestore {
    pub order: u64,
    /// The value of the field.
    pub variables: Data,
}

#[derive(Clone, Reflect)]
#[reflect(no_auto_register)]
pub(super) enum Until {
    Frames(u32),
    NextLook,
    Seconds(f64),
    RealSeconds(f64),
    Timeout(f64),
    Time(core::time::Duration),
    FixedPass,
    LatePass,
    LastPass,
    Woken,
}

/// Whether a place with this form is a clean-up, and not an await.
pub(super) fn is_clean_up(form: &str) -> bool {
    matches!(form, "on_end" | "on_drop")
}

/// One wait in the form of an await, such as `join(race(seconds,call),message)`.
pub(super) struct WaitInForm<'a> {
    pub form: &'a str,
    /// A race or a timeout can cut it short while a `join` around that goes on.
    pub can_be_dropped: bool,
}

/// In written order.
pub(super) fn waits_in(form: &str) -> Vec<WaitInForm<'_>> {
    const SIGNS: [char; 3] = ['(', ')', ','];
    let mut waits = Vec::new();
    let mut around = Vec::<&str>::new();
    for part in form.split_inclusive(SIGNS) {
        let form = part.trim_end_matches(SIGNS);
        if !["", "race", "try_race", "join", "try_join"].contains(&form) {
            let mut inside_join = around.iter().skip_while(|it| !it.ends_with("join")).skip(1);
            waits.push(WaitInForm { form, can_be_dropped: inside_join.any(|&it| it != "join") });
        }
        if part.ends_with('(') {
            around.push(form);
        } else if part.ends_with(')') {
            around.pop();
        }
    }
    waits
}

pub(super) fn damaged(why: &str) -> SaveError {
    SaveError::Damaged(format!("it {why}"))
}

impl Coroutine {
    pub fn from_data(data: &Data) -> Result<Self, SaveError> {
        match data.get("version") {
            Some(Data::Unsigned(1..=VERSION)) => {}
            Some(&Data::Unsigned(version)) if version > VERSION => {
                return Err(SaveError::NewerVersion(version));
            }
            _ => return Err(damaged("has no format version")),
        }
        let coroutine: Self = from_own_data(data).map_err(|why| damaged(&why))?;
        if !coroutine.is_in_range() {
            return Err(damaged("has a number that is out of range"));
        }
        // Starts that come after the load must be later than these.
        Age::loaded(coroutine.settings.order);
        Ok(coroutine)
    }

    fn is_in_range(&self) -> bool {
        let now = self.clock.map(|clock| clock.now).unwrap_or_default();
        let is_past = |then: Readings| {
            // A chain with no drift may count from a deadline that is a hair ahead.
            then.frames <= now.frames
                && then.time <= now.time.saturating_add(1_000_000)
                && then.real_time <= now.real_time
        };
        let is_amount = |number: f64| (0.0..f64::INFINITY).contains(&number);
        let is_sound = |frame: &Frame| {
            is_past(frame.began)
                && frame.waits.iter().all(|wait| is_past(wait.since) && is_amount(wait.progress))
        };
        is_amount(self.settings.speed)
            && self.clock.and_then(|clock| clock.scaling).is_none_or(|(speed, _)| is_amount(speed))
            && now.frames < NEVER
            && self.stack.iter().all(is_sound)
    }
}
