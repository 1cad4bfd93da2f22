//! What is awaited as a value, and known by its type: a saved body, a handle, or any [`Wait`].

use super::{Making, SavedWait};
use crate::{
    age::Age,
    coroutine::{Body, Co, CoroutineStatus},
    error::CoroutineError,
    handle::{CoroutineHandle, StopOnDrop},
    runtime::{Until, Wait, WaitContext, Waiting, When, fail},
    saved::{
        body::SavedBody,
        code::SavedFn,
        data::Data,
        error::SaveError,
        fit::MAX_CALLS,
        format,
        machine::{Boxed, Machine, next_pass, start_readings},
        read::from_own_data,
        run::Call,
        shape::Shape,
        slot::Slot,
        types::{Connecting, Link, ReflectLink, Types},
        writer::{Writer, Written},
    },
    task::Timing,
    time::Counter,
    wait::{self, Sleep},
};
use bevy_ecs::prelude::*;
use bevy_reflect::{Reflect, impl_reflect_opaque};
use core::{
    fmt,
    future::{Pending, pending},
    mem,
    ops::ControlFlow,
};

#[diagnostic::on_unimplemented(
    message = "a saved body cannot await `{Self}`",
    label = "a load could not make this again",
    note = "if it comes from an `async fn` of yours, put `#[saved]` on that, and leave out `co` in the call",
    note = "write a wait of `co` where it is awaited, and one of your own as a `Wait`, for `co.wait_for(..)`"
)]
pub trait Awaitable: Sized + 'static {
    /// What its slot holds.
    type Kept: 'static;
    type Output: 'static;

    fn begin(self, machine: &mut Machine, index: usize) -> Self::Kept;
    fn make(making: Making<Co>, slot: Slot<Self::Kept>) -> Boxed<Self::Output>;

    fn callee() -> Option<&'static Shape> {
        None
    }
}

/// An [`Awaitable`]'s functions. The code of a body asks for them once, and so gets one error if there are none.
pub struct Awaited<A, Kept, Output> {
    begin: fn(A, &mut Machine, usize) -> Kept,
    make: fn(Making<Co>, Slot<Kept>) -> Boxed<Output>,
    callee: fn() -> Option<&'static Shape>,
}

#[inline(always)]
pub fn awaited<A: Awaitable>() -> Awaited<A, A::Kept, A::Output> {
    Awaited { begin: A::begin, make: A::make, callee: A::callee }
}

/// For the argument of `call`.
#[inline(always)]
pub fn called<F: SavedFn>() -> Awaited<SavedBody<F>, (), F::Output> {
    awaited()
}

impl<A, Kept, Output> Awaited<A, Kept, Output> {
    pub fn begin(&self, machine: &mut Machine, index: usize, awaited: A) -> Kept {
        (self.begin)(awaited, machine, index)
    }

    /// A call has no slot, and is given one that it does not use.
    pub fn make<R>(&self, making: Making<R>, slot: Slot<Kept>) -> Boxed<Output> {
        let Making { machine, wait, target, .. } = making;
        (self.make)(Making { machine, wait, target, receiver: Default::default() }, slot)
    }

    pub fn describe(&self, machine: &Machine, place: usize, index: usize) {
        if let Some(callee) = (self.callee)() {
            machine.note_in_dry_run(|findings| findings.description.callees.push(((place, index), callee)));
        }
    }
}

impl<A, Kept, Output> fmt::Debug for Awaited<A, Kept, Output> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Awaited").finish_non_exhaustive()
    }
}

impl<F: SavedFn> Awaitable for SavedBody<F> {
    type Kept = ();
    type Output = F::Output;

    fn begin(self, machine: &mut Machine, index: usize) {
        let callees = &mut machine.state().callees;
        let at = callees.partition_point(|&(other, _)| other < index);
        callees.insert(at, (index, Call::new(self.0)));
    }

    fn make(Making { machine, wait, target, .. }: Making<Co>, _: Slot<()>) -> Boxed<F::Output> {
        if !wait.is_restored {
            machine.state().frame.waits[wait.index].order = Some((Age::now(), 0));
        }
        let mut callees = machine.lent().callees.iter();
        let (_, callee) = callees.find(|(index, _)| *index == wait.index).expect("a call has its callee");
        let is_too_deep = usize::from(machine.depth) + 1 >= MAX_CALLS;
        let is_unbegun = wait.is_restored && callee.0.visit(|state| state.frame.has_begun()) == Some(false);
        let co = target.co();
        let machine = Machine::new(co, machine.run.clone(), callee.clone(), machine.depth + 1);
        let body = Body::called_at(wait.site, move |_: Co| F::run(machine));
        let call = wait::Call::new(co, body, &F::shape().layout().kind);
        Box::pin(async move {
            if is_too_deep {
                fail(SaveError::TooDeep);
                pending::<()>().await;
            }
            // A load runs none of a body's code, not even of one that was about to begin.
            if is_unbegun {
                next_pass(wait.site).await;
            }
            call.await
        })
    }

    fn callee() -> Option<&'static Shape> {
        Some(F::shape())
    }
}

impl<T: Send + 'static> Awaitable for Pending<T> {
    type Kept = ();
    type Output = T;

    fn begin(self, _: &mut Machine, _: usize) {}

    fn make(_: Making<Co>, _: Slot<()>) -> Boxed<T> {
        Box::pin(pending())
    }
}

impl<T: Clone + Send + 'static> Awaitable for CoroutineHandle<T> {
    type Kept = Self;
    type Output = Result<T, CoroutineError>;

    fn begin(self, _: &mut Machine, _: usize) -> Self {
        self
    }

    fn make(Making { machine, wait, .. }: Making<Co>, slot: Slot<Self>) -> Boxed<Self::Output> {
        wait.run(Box::pin(machine.copy(slot).result_at(wait.site)))
    }
}

impl<T: Clone + Send + 'static> Awaitable for StopOnDrop<T> {
    type Kept = Self;
    type Output = Result<T, CoroutineError>;

    fn begin(self, _: &mut Machine, _: usize) -> Self {
        self
    }

    fn make(Making { machine, wait, .. }: Making<Co>, slot: Slot<Self>) -> Boxed<Self::Output> {
        let result = machine.copy(slot).result_at(wait.site);
        let emptied = EmptyOnDrop(wait.clone(), slot);
        wait.run(Box::pin(async move {
            let _stops = emptied;
            result.await
        }))
    }
}

/// Has a guard in a slot go with its wait, though other arms of the await go on.
struct EmptyOnDrop<T: 'static>(SavedWait, Slot<T>);

impl<T> Drop for EmptyOnDrop<T> {
    fn drop(&mut self) {
        drop(self.0.call.edit(|frame| frame.kept(self.1).take()));
    }
}

impl<R> Making<'_, R> {
    pub fn finished<T: 'static>(self, slot: Slot<CoroutineHandle<T>>) -> Boxed<CoroutineStatus> {
        self.wait.run(Box::pin(self.machine.copy(slot).finished_at(self.wait.site)))
    }
}

/// A [`Wait`] as its last check has left it. Saves hold these names.
#[derive(Clone, Debug, Reflect)]
pub struct Checked<W> {
    wait: W,
    /// What that check asked for.
    until: Option<Until>,
}

impl<W: Wait<Output: Send> + Clone + Send + 'static> Awaitable for Waiting<W> {
    type Kept = Checked<W>;
    type Output = W::Output;

    fn begin(self, _: &mut Machine, _: usize) -> Checked<W> {
        Checked { wait: self.copy_of_wait(), until: None }
    }

    fn make(Making { machine, wait, .. }: Making<Co>, slot: Slot<Checked<W>>) -> Boxed<W::Output> {
        let next = if wait.is_restored { Next::AskAgain } else { Next::Check };
        let checking = Checking { checked: machine.copy(slot), slot, saved: wait.clone(), next };
        wait.run(Box::pin(Waiting::at(wait.site, checking)))
    }
}

/// One that was kept in a variable, or made by a helper.
impl Awaitable for Sleep {
    type Kept = Checked<Nap>;
    type Output = ();

    fn begin(self, _: &mut Machine, _: usize) -> Checked<Nap> {
        Checked { wait: Nap(self.until()), until: None }
    }

    fn make(making: Making<Co>, slot: Slot<Checked<Nap>>) -> Boxed<()> {
        Waiting::<Nap>::make(making, slot)
    }
}

#[derive(Clone, Debug, Reflect)]
pub struct Nap(Option<Until>);

impl Wait for Nap {
    type Output = ();

    fn check(&mut self, cx: &mut WaitContext) -> ControlFlow<(), Until> {
        self.0.as_mut().map_or(ControlFlow::Break(()), |until| until.check(cx))
    }
}

struct Checking<W> {
    checked: Checked<W>,
    slot: Slot<Checked<W>>,
    saved: SavedWait,
    next: Next,
}

enum Next {
    Check,
    /// After a load, it asks for what it had asked for, and the wait itself hears nothing of that.
    AskAgain,
    /// The waker that it had handed out did not come through the load.
    CheckAfresh,
}

impl<W: Wait + Clone + 'static> Wait for Checking<W> {
    type Output = W::Output;

    fn check(&mut self, cx: &mut WaitContext) -> ControlFlow<W::Output, Until> {
        match mem::replace(&mut self.next, Next::Check) {
            Next::Check => {}
            Next::CheckAfresh => cx.forget_waiting(),
            Next::AskAgain => {
                let until = self.checked.until.unwrap_or(Until::woken());
                if matches!(until.when, When::Woken) {
                    self.next = Next::CheckAfresh;
                    cx.waker().wake();
                }
                return ControlFlow::Continue(until);
            }
        }
        let until = match self.checked.wait.check(cx) {
            ControlFlow::Continue(until) => until,
            ended => return ended,
        };
        self.checked.until = Some(until);
        self.saved.put(self.slot, self.checked.clone());
        let since = start_readings();
        self.saved.update(|state| state.since = since);
        ControlFlow::Continue(until)
    }
}

impl_reflect_opaque!((in bevy_yield) Until(Clone, Link));

/// It is a link only for being written in a way of its own. The words for traces are not in a file.
impl Link for Until {
    fn detached(&self) -> Self {
        *self
    }

    fn connect(&mut self, _: &mut Connecting) {}

    fn write(&self, writer: Writer) -> Written {
        let until = match self.when {
            When::Frames { is_look: true, .. } => format::Until::NextLook,
            When::Frames { count, .. } => format::Until::Frames(count),
            When::After(seconds, Timing::Real) => format::Until::RealSeconds(seconds),
            When::After(seconds, Timing::Timeout) => format::Until::Timeout(seconds),
            When::After(seconds, _) => format::Until::Seconds(seconds),
            When::At(time) => format::Until::Time(time),
            When::Pass(Counter::FixedPasses) => format::Until::FixedPass,
            When::Pass(Counter::LatePasses) => format::Until::LatePass,
            When::Pass(_) => format::Until::LastPass,
            When::Woken | When::Step { .. } | When::TimedStep { .. } => format::Until::Woken,
        };
        Types::of::<format::Until>().write(&until, writer)
    }

    fn samples() -> Vec<Data> {
        vec![Self::woken().write(Writer::Tree).into_tree()]
    }

    fn from_data(data: &Data) -> Result<Self, String> {
        Ok(match from_own_data(data)? {
            format::Until::Frames(count) => Self::frames(count),
            format::Until::NextLook => Self::next_look(),
            format::Until::Seconds(seconds) => Self::seconds(seconds),
            format::Until::RealSeconds(seconds) => Self::real_seconds(seconds),
            format::Until::Timeout(seconds) => Self::timeout(seconds),
            format::Until::Time(time) => Self::time(time),
            format::Until::FixedPass => Self::fixed_update(),
            #[cfg(feature = "transform")]
            format::Until::LatePass => Self::late_update(),
            #[cfg(not(feature = "transform"))]
            format::Until::LatePass => {
                return Err("waits for the late pass, which needs feature `transform`".into());
            }
            format::Until::LastPass => Self::end_of_frame(),
            format::Until::Woken => Self::woken(),
        })
    }

    fn map_entities(&mut self, _: &mut dyn EntityMapper) -> bool {
        false
    }
}
