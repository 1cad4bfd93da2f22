//! The frames of a coroutine that has a task. Its component owns them, and the task only borrows each for
//! as long as that body's code runs.

use super::{
    error::SaveError,
    format::Reference,
    frame::Frame,
    guards::{MakeGuard, OwnCleanUp},
    handles::known_order,
    record::{CleanUp, Head, Record, Settings},
    shape::Root,
    types::Connecting,
    writer::{Writer, Written},
};
use crate::{
    age::Age,
    co::{CleanupGuard, add_cleanup},
    coroutine::{Coroutine, Options, SavedOptions},
    runtime::ClockState,
    sync::{Lent, Lock},
    task::{Cleanup, Flags, Pauses, Phase, Task},
};
use bevy_ecs::prelude::*;
use core::sync::atomic::{AtomicBool, Ordering};
use smallvec::SmallVec;
use std::sync::{Arc, Weak};

/// One body that has been started or called. It is empty while that body's code runs.
pub(super) struct Call(pub Lent<Box<CallState>>);

pub(super) struct CallState {
    pub frame: Frame,
    /// Each with the number of its wait.
    pub callees: SmallVec<[(usize, Arc<Call>); 1]>,
    /// The last snapshot of the frame, until that is written.
    pub snapshot: Option<Arc<Frame>>,
}

impl Call {
    pub fn new(frame: Frame) -> Arc<Self> {
        Arc::new(Self(Lent::new(Box::new(CallState { frame, callees: SmallVec::new(), snapshot: None }))))
    }

    /// Takes a body and those that it calls off the front of a stack.
    fn from_stack<'a>(stack: &mut impl Iterator<Item = &'a Arc<Frame>>) -> Option<Arc<Self>> {
        let snapshot = stack.next()?;
        let mut state = CallState {
            frame: snapshot.duplicate(),
            callees: SmallVec::new(),
            snapshot: Some(snapshot.clone()),
        };
        for wait in snapshot.open_calls() {
            state.callees.push((wait, Self::from_stack(stack)?));
        }
        Some(Arc::new(Self(Lent::new(Box::new(state)))))
    }

    /// Changes the frame, which is to be back in its call.
    #[inline]
    pub fn edit<R>(&self, f: impl FnOnce(&mut Frame) -> R) -> Option<R> {
        self.0.visit(|state| {
            state.snapshot = None;
            f(&mut state.frame)
        })
    }

    /// Shows `f` this body and those that it calls, in the order of a stack. Gives `None` if one is running.
    pub fn for_each(&self, f: &mut dyn FnMut(&mut CallState)) -> Option<()> {
        self.0.visit(|state| {
            f(state);
            let mut open = state.callees.iter().filter(|(wait, _)| !state.frame.waits[*wait].is_over);
            open.try_for_each(|(_, callee)| callee.for_each(f))
        })?
    }
}

impl CallState {
    fn snapshot(&mut self) -> Arc<Frame> {
        // A link can change while its frame does not.
        if self.frame.has_links() {
            self.snapshot = None;
            return Arc::new(self.frame.snapshot());
        }
        self.snapshot.get_or_insert_with(|| Arc::new(self.frame.snapshot())).clone()
    }
}

/// What all the bodies of one coroutine share.
pub(super) struct Run {
    pub root: Root,
    pub bottom: Arc<Call>,
    /// Its place among all starts, until its task has one.
    made_at: Age,
    /// A body has run since the component was last marked as changed.
    pub is_touched: AtomicBool,
    /// Some frame of it has had links.
    pub has_links: AtomicBool,
    state: Lock<RunState>,
}

#[derive(Default)]
struct RunState {
    /// Oldest first.
    clean_ups: SmallVec<[CleanUp; 1]>,
    /// What it was loaded from, while its task is dormant. Or what it was when a load took its place, if
    /// somebody has kept its component.
    record: Option<Arc<Record>>,
    is_frozen: bool,
}

impl Run {
    pub fn new(root: Root, bottom: Arc<Call>) -> Arc<Self> {
        Arc::new(Self::of_parts(root, bottom, RunState::default()))
    }

    /// Its links are dormant until it is [connected](Self::connect).
    pub fn from_record(record: Arc<Record>) -> Arc<Self> {
        let bottom = Call::from_stack(&mut record.stack.iter()).expect("a record has all its bodies");
        let root = record.root;
        let state = RunState { clean_ups: record.clean_ups.clone(), record: Some(record), is_frozen: false };
        Arc::new(Self::of_parts(root, bottom, state))
    }

    fn of_parts(root: Root, bottom: Arc<Call>, state: RunState) -> Self {
        let is_touched = AtomicBool::new(false);
        Self {
            root,
            bottom,
            made_at: Age::now(),
            is_touched,
            has_links: AtomicBool::new(false),
            state: Lock::new(state),
        }
    }

    pub fn of(task: &Task) -> Option<Arc<Self>> {
        task.with(|state| Some(state.saved()?.run.clone()))?.downcast().ok()
    }

    /// The coroutine that runs it, with the options among these settings.
    pub fn coroutine<T>(self: &Arc<Self>, settings: &Settings) -> Coroutine<T> {
        let saved = SavedOptions {
            run: self.clone(),
            ties: settings.ties.clone(),
            loaded_order: settings.order,
            stopped_at: settings.stopped_at.unwrap_or(Age::NONE),
        };
        let options = Options {
            name: settings.name.clone(),
            group: settings.group.clone(),
            clock: Some(settings.clock),
            overlap: settings.overlap,
            unscaled: settings.unscaled,
            no_drift: settings.no_drift,
            stop_on_disable: settings.stop_on_disable,
            hooks: Vec::new(),
            saved: Some(Box::new(saved)),
        };
        Coroutine::of_parts((self.root.body)(self.clone()), &self.root.shape.layout().kind, options)
    }

    pub fn loaded_from(&self) -> Option<Arc<Record>> {
        self.state.with(|state| state.record.clone())
    }

    /// For a dormant task. See [`Settings::is_skip_new`].
    pub fn has_new_skip(&self, task: &Task) -> bool {
        let Some(skip) = task.with(|state| Some(state.skip()?.id)) else { return false };
        self.loaded_from()
            .is_none_or(|it| it.head.settings.is_skip_new || it.head.settings.skip != Some(skip))
    }

    /// From now on its task says what its clock shows. Gives what that was saved with.
    pub fn take_loaded_clock(&self) -> Option<ClockState> {
        self.state.with(|state| state.record.take_if(|_| !state.is_frozen))?.head.clock
    }

    /// Makes its links live and registers its clean-ups, for the coroutine that is current.
    pub fn connect(self: &Arc<Self>, connecting: &mut Connecting) {
        let mut clean_ups = self.state.with(|state| core::mem::take(&mut state.clean_ups));
        for clean_up in &mut clean_ups {
            clean_up.connect(Arc::downgrade(self), connecting);
        }
        self.bottom.for_each(&mut |state| {
            self.note_links(&state.frame);
            state.frame.connect(connecting);
        });
        // The guard of one that no variable has taken had been given away.
        clean_ups.retain(|clean_up| connecting.clean_ups.remove(&clean_up.age).is_none());
        self.state.with(|state| state.clean_ups = clean_ups);
    }

    #[inline]
    pub fn note_links(&self, frame: &Frame) {
        if frame.has_links() {
            self.has_links.store(true, Ordering::Relaxed);
        }
    }

    pub fn add_clean_up(&self, clean_up: CleanUp) {
        self.state.with(|state| state.clean_ups.push(clean_up));
    }

    /// Drops the frames of a coroutine that is ending.
    pub fn clear(&self) {
        drop(self.bottom.0.take());
        drop(self.state.with(|state| core::mem::take(&mut state.clean_ups)));
    }

    /// Keeps it as it is now, for whoever still has its component.
    pub fn freeze(&self, task: &Task) {
        if let Some(Ok(record)) = self.snapshot(task) {
            let old = self.state.with(|state| {
                state.is_frozen = true;
                state.record.replace(record)
            });
            drop(old);
        }
    }

    /// Gives `None` if the coroutine has ended.
    pub fn snapshot(&self, task: &Task) -> Option<Result<Arc<Record>, SaveError>> {
        let (mut head, mut clean_ups) = match self.read(task)? {
            Ok(Reading::Frozen(record)) => return Some(Ok(record)),
            Ok(Reading::Live(head, clean_ups)) => (head, clean_ups),
            Err(why) => return Some(Err(why)),
        };
        let mut stack = SmallVec::<[Arc<Frame>; 2]>::new();
        if self.bottom.for_each(&mut |state| stack.push(state.snapshot())).is_none() {
            return Some(Err(SaveError::Executing));
        }
        let has_links = stack.iter().any(|frame| frame.has_links());
        head.owner.take_if(|_| !names_owner(&head.settings, has_links, &clean_ups));
        for clean_up in clean_ups.iter_mut().filter(|clean_up| clean_up.frame.has_links()) {
            clean_up.frame = Arc::new(clean_up.frame.snapshot());
        }
        Some(Ok(Arc::new(Record {
            root: self.root,
            head,
            stack,
            clean_ups: clean_ups.into_iter().collect(),
        })))
    }

    /// What writing a snapshot would give, without making one.
    pub fn write(&self, task: &Task, writer: Writer) -> Option<Result<Written, SaveError>> {
        let (mut head, clean_ups) = match self.read(task)? {
            Ok(Reading::Frozen(record)) => return Some(Ok(record.write(writer))),
            Ok(Reading::Live(head, clean_ups)) => (head, clean_ups),
            Err(why) => return Some(Err(why)),
        };
        let mut stack = writer.items();
        let mut has_links = false;
        let mut add = |state: &mut CallState| {
            has_links |= state.frame.has_links();
            stack.add(state.frame.write(writer));
        };
        if self.bottom.for_each(&mut add).is_none() {
            return Some(Err(SaveError::Executing));
        }
        head.owner.take_if(|_| !names_owner(&head.settings, has_links, &clean_ups));
        Some(Ok(head.write(stack.end(), &clean_ups, writer)))
    }

    #[inline]
    fn read(&self, task: &Task) -> Option<Result<Reading, SaveError>> {
        let (record, is_frozen, clean_ups) = self
            .state
            .with(|state| (state.record.clone(), state.is_frozen, state.clean_ups.iter().cloned().collect()));
        if is_frozen {
            return record.map(|record| Ok(Reading::Frozen(record)));
        }
        let (mut head, phase, parent) = read_task(task, self.made_at)?;
        if phase == Phase::Executing {
            return Some(Err(SaveError::Executing));
        }
        head.settings.parent = parent.and_then(|parent| Reference::to(&parent));
        if let Some(loaded) = record {
            head.clock = loaded.head.clock;
            if task.has(Flags::DORMANT) {
                head.owner = loaded.head.owner.or(head.owner);
                head.settings.parent = loaded.head.settings.parent;
                head.settings.is_skip_new = self.has_new_skip(task);
            }
        }
        Some(Ok(Reading::Live(head, clean_ups)))
    }
}

#[expect(clippy::large_enum_variant, reason = "it only passes from one function to the next")]
enum Reading {
    Frozen(Arc<Record>),
    /// With room for enough clean-ups that a checksum need not allocate.
    Live(Head, SmallVec<[CleanUp; 8]>),
}

/// Two that are equal but for their entity must compare so, unless something in them can mean that entity.
fn names_owner(settings: &Settings, stack_has_links: bool, clean_ups: &[CleanUp]) -> bool {
    stack_has_links
        || settings.parent.is_some()
        || clean_ups.iter().any(|clean_up| clean_up.frame.has_links())
}

/// Gives `None` if it has ended. With the rest come its phase and its parent.
#[inline]
fn read_task(task: &Task, made_at: Age) -> Option<(Head, Phase, Option<Arc<Task>>)> {
    task.with(|state| {
        if state.has_ended() {
            return None;
        }
        let order = Some(known_order(task, state)).filter(|&order| order != Age::NONE).unwrap_or(made_at);
        let control = state.control.as_ref()?;
        let saved = control.options.saved.as_ref()?;
        let settings = Settings {
            order,
            name: control.options.name.clone(),
            group: state.group_name(),
            clock: state.clock,
            overlap: control.options.overlap,
            no_drift: state.flags.contains(Flags::NO_DRIFT),
            unscaled: control.options.unscaled,
            stop_on_disable: state.flags.contains(Flags::STOP_ON_DISABLE),
            is_unowned: state.flags.contains(Flags::UNOWNED),
            is_paused: control.pauses.contains(Pauses::HANDLE),
            speed: control.speed.unwrap_or(1.0),
            skip: control.skip.as_ref().map(|skip| skip.id),
            is_skip_new: false,
            stopped_at: state.flags.intersects(Flags::STOPPED | Flags::DOOMED).then_some(saved.stopped_at),
            parent: None,
            ties: saved.ties.clone(),
        };
        let hub = state.group.as_ref().map(|group| &group.hub).filter(|_| state.phase == Phase::Suspended);
        let clock = hub.map(|hub| hub.counters.with(|counters| ClockState::of(state, counters)));
        let owner = Some(state.entity).filter(|&entity| entity != Entity::PLACEHOLDER);
        Some((Head { settings, clock, owner }, state.phase, control.parent.clone()))
    })
}

impl CleanUp {
    /// Registers it with the coroutine that is current, or leaves it for its guard to take. Older ones must
    /// come first, since it may have captured the guard of one.
    pub fn connect(&mut self, run: Weak<Run>, connecting: &mut Connecting) {
        if self.frame.has_links() {
            let mut frame = self.frame.duplicate();
            frame.connect(connecting);
            self.frame = Arc::new(frame);
        }
        let copy = self.clone();
        let entity = connecting.entity;
        if self.frame.place().is_guard() {
            let make: MakeGuard = Box::new(move || copy.into_guard(run, entity));
            connecting.clean_ups.insert(self.age, Box::new(make));
        } else {
            add_cleanup(copy.into_cleanup(Weak::new(), entity));
        }
    }

    /// It makes the closure again from the frame when it runs, and takes itself off its run's list.
    pub fn into_cleanup(self, run: Weak<Run>, owner: Entity) -> Cleanup {
        Cleanup::aged(self.age, move |world| {
            if let Some(run) = run.upgrade() {
                run.state.with(|state| state.clean_ups.retain(|other| other.age != self.age));
            }
            let frame = &self.frame;
            let make = (frame.shape.code)().make_clean_up;
            if let Some(cleanup) = make(frame.variables.copy(), frame.place, frame.entity.unwrap_or(owner)) {
                (cleanup.run)(world);
            }
        })
    }

    pub fn into_guard(self, run: Weak<Run>, owner: Entity) -> CleanupGuard {
        CleanupGuard::new(OwnCleanUp, self.into_cleanup(run, owner))
    }
}
