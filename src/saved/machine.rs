//! What a saved body's code runs on: it lends out the frame, and awaits what the code has asked for.
#![expect(missing_docs, reason = "only the code from the macro sees these")]

use super::{
    bodies::Bodies,
    frame::Frame,
    record::CleanUp,
    run::{Call, CallState, Run},
    scopes::{clear_unneeded, drop_guards, keep, set_leaving},
    shape::Description,
    slot::{Slot, Tree},
    types::Connecting,
    writer::Writer,
};
use crate::{
    age::Age,
    co::{CleanupGuard, add_cleanup},
    coroutine::Co,
    error::Site,
    runtime::{Readings, Until, Wait, WaitContext, Waiting, catch_guards, try_world, with_current},
    sync::Lock,
    task::Cleanup,
    wait::Sleep,
};
use bevy_ecs::prelude::*;
use core::{
    any::Any,
    fmt,
    future::poll_fn,
    marker::PhantomData,
    mem,
    ops::ControlFlow,
    pin::{Pin, pin},
    sync::atomic::Ordering,
    task::{Context, Poll, ready},
};
use std::sync::{Arc, Weak};

// These stand in the place of a segment's number.
/// The code goes back to [`Machine::next`].
pub const SUSPEND: usize = usize::MAX;
/// The code fills the slots that have a default and that a save has left empty.
pub const DEFAULTS: usize = usize::MAX - 1;
/// The code tells of its types.
pub(super) const DESCRIBE: usize = usize::MAX - 2;

pub type Boxed<T> = Pin<Box<dyn Future<Output = T> + Send>>;
type Output = Box<dyn Any + Send>;

pub struct Machine {
    pub(super) co: Co,
    /// `None` if the body is not being saved.
    pub(super) run: Option<Arc<Run>>,
    pub(super) call: Arc<Call>,
    /// It is here while the body's code runs, and in the call while that waits.
    state: Option<Box<CallState>>,
    stage: Stage,
    output: Option<Output>,
    findings: Option<Arc<Lock<Findings>>>,
    pub(super) depth: u16,
    /// The waits that are being made had begun before a load.
    pub(super) is_restoring: bool,
    /// See [`leave`](Self::leave).
    first_ended: usize,
}

enum Stage {
    /// With the segment to begin at, unless the frame says.
    Unbegun(Option<usize>),
    Running,
    /// Most awaits are of one deadline, which needs no box.
    Sleeping(Sleep),
    Waiting(Boxed<Output>),
}

/// What a dry run leaves, which is one of a body's code for none of its effects.
#[derive(Default)]
pub(super) struct Findings {
    pub description: Description,
    pub clean_up: Option<Cleanup>,
}

/// Takes the value that a branch has left.
pub fn arrived<T>(temporary: &mut Option<T>) -> T {
    temporary.take().expect("each branch leaves a value")
}

const IS_FULL: &str = "a slot that is read has been filled";
const IS_LENT: &str = "the code of a body has its frame";

impl Machine {
    pub(super) fn new(co: Co, run: Option<Arc<Run>>, call: Arc<Call>, depth: u16) -> Self {
        let stage = Stage::Unbegun(None);
        Self {
            co,
            run,
            call,
            state: None,
            stage,
            output: None,
            findings: None,
            depth,
            is_restoring: false,
            first_ended: usize::MAX,
        }
    }

    /// One that runs a single segment, and what that will have left.
    pub(super) fn for_dry_run(entity: Entity, frame: Frame, segment: usize) -> (Self, Arc<Lock<Findings>>) {
        let findings = Arc::<Lock<Findings>>::default();
        let mut machine = Self::new(Co::new(entity), None, Call::new(frame), 0);
        machine.stage = Stage::Unbegun(Some(segment));
        machine.findings = Some(findings.clone());
        (machine, findings)
    }

    /// Awaits what the code has suspended on, and gives the segment to go on with.
    #[expect(clippy::should_implement_trait, reason = "it is a future, as on a stream")]
    #[inline]
    pub fn next(&mut self) -> impl Future<Output = usize> + Send {
        poll_fn(|cx| self.poll_next(cx))
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<usize> {
        if let Stage::Unbegun(segment) = self.stage {
            self.take_frame();
            return Poll::Ready(segment.unwrap_or_else(|| self.begin()));
        }
        if let Some(state) = self.state.take() {
            self.call.0.put(state);
        }
        self.output = Some(match &mut self.stage {
            Stage::Sleeping(sleep) => {
                ready!(Pin::new(sleep).poll(cx));
                Box::new(())
            }
            Stage::Waiting(future) => ready!(future.as_mut().poll(cx)),
            Stage::Unbegun(_) | Stage::Running => return Poll::Pending,
        });
        self.take_frame();
        let CallState { frame, callees, .. } = self.state();
        for value in frame.place().values() {
            frame.variables.get_mut(value).clear();
        }
        callees.clear();
        frame.waits.clear();
        Poll::Ready(frame.place().after)
    }

    #[inline]
    fn take_frame(&mut self) {
        // The waits go first, since they write to the frame as they are dropped.
        self.stage = Stage::Running;
        self.state = self.call.0.take();
    }

    fn begin(&mut self) -> usize {
        self.is_restoring = self.frame().has_begun();
        let is_saved = self.run.is_some();
        let entity = self.co.entity();
        let frame = &mut self.state().frame;
        if !frame.has_begun() {
            if is_saved && !frame.place().locals.is_empty() {
                frame.keep_arguments();
            }
            if frame.has_links() {
                frame.connect(&mut Connecting::new(entity, Age::now()));
            }
        }
        if frame.shape.has_defaults { DEFAULTS } else { self.first_segment() }
    }

    /// The segment to begin with, once all the slots are filled.
    pub fn first_segment(&self) -> usize {
        let frame = self.frame();
        let late = frame.place().late.filter(|_| frame.waits.iter().any(|wait| wait.is_new));
        late.unwrap_or(frame.place().segment)
    }

    #[inline]
    pub(super) fn state(&mut self) -> &mut CallState {
        self.state.as_mut().expect(IS_LENT)
    }

    #[inline]
    pub(super) fn lent(&self) -> &CallState {
        self.state.as_ref().expect(IS_LENT)
    }

    #[inline]
    pub(super) fn frame(&self) -> &Frame {
        &self.lent().frame
    }

    #[inline]
    pub fn co(&self) -> Co {
        self.co
    }

    #[inline]
    pub fn take<T: 'static>(&mut self, slot: Slot<T>) -> T {
        self.state().frame.kept(slot).take().expect(IS_FULL)
    }

    pub fn copy<T: 'static>(&self, slot: Slot<T>) -> T {
        self.frame().copy(slot).expect(IS_FULL)
    }

    #[inline]
    pub fn put<T: 'static>(&mut self, slot: Slot<T>, value: T) {
        *self.state().frame.kept(slot) = Some(value);
    }

    pub fn put_copy<T: 'static>(&mut self, slot: Slot<T>, value: &T) {
        self.state().frame.put_copy(slot, value);
    }

    /// Whether the present place needs a slot that is empty.
    pub fn lacks<T>(&self, slot: Slot<T>) -> bool {
        let frame = self.frame();
        frame.place().locals.contains(&slot.0) && frame.variables.get(slot.0).value().is_none()
    }

    #[inline]
    pub fn sleep(&mut self, place: usize, output: PhantomData<()>, sleep: Sleep) -> usize {
        if self.is_restoring {
            let frame = self.frame();
            let sleep = as_before(Some(frame.waits[0].since), frame.place().waits[0].site, Box::pin(sleep));
            return self.suspend(place, output, sleep);
        }
        self.stage = Stage::Sleeping(sleep);
        self.arrive_at(place)
    }

    #[inline]
    pub fn suspend<F>(&mut self, place: usize, _: PhantomData<F::Output>, future: F) -> usize
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.wait_at(place, Box::pin(Erased { future }))
    }

    fn wait_at(&mut self, place: usize, future: Boxed<Output>) -> usize {
        if mem::take(&mut self.is_restoring) {
            self.stage = Stage::Waiting(as_before(None, self.frame().place().site, future));
            self.state().snapshot = None;
            return SUSPEND;
        }
        self.stage = Stage::Waiting(future);
        self.arrive_at(place)
    }

    fn arrive_at(&mut self, place: usize) -> usize {
        let state = self.state();
        state.snapshot = None;
        state.frame.place = place;
        clear_unneeded(&mut state.frame);
        if let Some(run) = &self.run {
            let frame = self.frame();
            let layout = frame.layout();
            run.is_touched.store(true, Ordering::Relaxed);
            run.note_links(frame);
            if layout.has_unwritable || (frame.has_links() && !layout.is_checked.load(Ordering::Relaxed)) {
                report_unwritable(frame);
            }
        }
        SUSPEND
    }

    #[inline]
    pub fn output<T: 'static>(&mut self, _: PhantomData<T>) -> T {
        *self.output.take().and_then(|output| output.downcast().ok()).expect("an await has given its output")
    }

    /// The segment is about to jump, and so to drop its variables. The scopes of those from `first_ended`
    /// on end there.
    #[inline]
    pub fn leave(&mut self, segment: usize, first_ended: usize) -> usize {
        self.first_ended = first_ended;
        set_leaving(true);
        segment
    }

    /// A segment has ended.
    #[inline]
    pub fn arrive(&mut self) {
        set_leaving(false);
        let caught = catch_guards();
        let first_ended = mem::replace(&mut self.first_ended, usize::MAX);
        if !caught.is_empty() {
            keep(&mut self.state().frame, caught);
        }
        if first_ended != usize::MAX {
            drop_guards(&mut self.state().frame, first_ended..usize::MAX);
        }
    }

    /// A variable has been given a new value, so the guards in its old one go.
    #[inline]
    pub fn assigned(&mut self, variable: usize) {
        drop_guards(&mut self.state().frame, variable..variable + 1);
    }

    pub fn frame_at(&self, place: usize) -> Frame {
        let mut frame = Frame::new(self.frame().shape, place);
        frame.entity =
            Some(self.co.entity()).filter(|&it| it != with_current(|current| current.task().entity()));
        frame
    }

    fn register(&self, frame: Frame) -> CleanUp {
        let clean_up = CleanUp { age: Age::now(), frame: Arc::new(frame) };
        if let Some(run) = &self.run {
            run.note_links(&clean_up.frame);
            run.add_clean_up(clean_up.clone());
            if clean_up.frame.layout().has_unwritable {
                report_unwritable(&clean_up.frame);
            }
        }
        clean_up
    }

    pub fn on_end(&self, frame: Frame) {
        add_cleanup(self.register(frame).into_cleanup(Weak::new(), self.co.entity()));
    }

    pub fn on_drop(&self, frame: Frame) -> CleanupGuard {
        self.register(frame)
            .into_guard(self.run.as_ref().map(Arc::downgrade).unwrap_or_default(), self.co.entity())
    }

    pub fn clean_up(&mut self, clean_up: impl FnOnce(&mut World) + Send + 'static) -> usize {
        let clean_up = Cleanup::new(clean_up);
        self.note_in_dry_run(|findings| findings.clean_up = Some(clean_up));
        SUSPEND
    }

    pub fn describe(&mut self, empty: impl Tree) -> usize {
        self.note_in_dry_run(|findings| findings.description.empty = Some(Box::new(empty)));
        SUSPEND
    }

    pub(super) fn note_in_dry_run(&self, f: impl FnOnce(&mut Findings)) {
        if let Some(findings) = &self.findings {
            findings.with(f);
        }
    }
}

/// A value that cannot be written would otherwise only be noticed when a player saves.
#[cold]
fn report_unwritable(frame: &Frame) {
    frame.layout().is_checked.store(true, Ordering::Relaxed);
    let site = frame.place().site;
    let is_reported =
        |world: &mut World| world.get_resource::<Bodies>().is_none_or(|it| it.reported.contains(site));
    if try_world(is_reported) == Ok(false)
        && let Some((path, what)) = frame.write(Writer::Tree).into_tree().find_unwritable(2)
    {
        _ = try_world(|world| world.resource_mut::<Bodies>().reported.insert(site));
        log::warn!(
            "saved body `{}` at {site} keeps {what} in `{}`, which cannot be written, so a save to a file fails \
             while it waits there. It can be cloned and rolled back.",
            frame.shape.name(),
            path.trim_start_matches(".variables."),
        );
    }
}

/// The readings that a wait counts from if it begins now.
#[inline]
pub(super) fn start_readings() -> Readings {
    with_current(|current| Readings {
        time: current.start_time().try_into().unwrap_or(u64::MAX),
        ..current.readings()
    })
}

/// The poll that makes a wait again must not end it, since a load runs none of a body's code. With `then`,
/// that poll has the clock turned back.
pub(super) fn as_before<T: Send + 'static>(then: Option<Readings>, site: Site, future: Boxed<T>) -> Boxed<T> {
    Box::pin(async move {
        let mut future = pin!(future);
        let first = poll_fn(|cx| {
            let mut poll = || future.as_mut().poll(cx);
            Poll::Ready(match then {
                Some(then) => with_current(|current| current.with_clock_at(then, poll)),
                None => poll(),
            })
        });
        match first.await {
            Poll::Ready(output) => {
                next_pass(site).await;
                output
            }
            Poll::Pending => {
                // It has been polled, and must not be again before it is woken.
                let mut is_first = true;
                poll_fn(|cx| if mem::take(&mut is_first) { Poll::Pending } else { future.as_mut().poll(cx) })
                    .await
            }
        }
    })
}

/// Ends as a wake does, unless the running poll is not that of a load.
pub(super) fn next_pass(site: Site) -> impl Future<Output = ()> + Send {
    struct NextPass;

    impl Wait for NextPass {
        type Output = ();

        fn check(&mut self, cx: &mut WaitContext) -> ControlFlow<(), Until> {
            if cx.has_waited() || !with_current(|current| current.is_restoring()) {
                return ControlFlow::Break(());
            }
            cx.waker().wake();
            ControlFlow::Continue(Until::woken())
        }
    }

    Waiting::at(site, NextPass)
}

pin_project_lite::pin_project! {
    struct Erased<F> {
        #[pin]
        future: F,
    }
}

impl<F: Future<Output: Send + 'static>> Future for Erased<F> {
    type Output = Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Output> {
        self.project().future.poll(cx).map(|output| Box::new(output) as _)
    }
}

/// As a function drops what it awaits, and then its variables, newest first.
impl Drop for Machine {
    fn drop(&mut self) {
        let caught = catch_guards();
        self.stage = Stage::Running;
        if let Some(mut state) = self.state.take().or_else(|| self.call.0.take())
            && self.findings.is_none()
        {
            keep(&mut state.frame, caught);
            drop_guards(&mut state.frame, 0..usize::MAX);
        }
        if let Some(run) = self.run.as_ref().filter(|_| self.depth == 0) {
            run.clear();
        }
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine").finish_non_exhaustive()
    }
}
