//! The two shapes that every `race` and `join` is nested from.

use super::chain::Chain;
use core::{
    ops::ControlFlow,
    pin::Pin,
    task::{Context, Poll},
};
use pin_project_lite::pin_project;

/// One or more arms that are polled together.
pub trait Arms {
    /// What ends them all early.
    type Exit;
    type Outputs;

    /// Polls the arms that are not done, in order, up to the first that exits.
    fn poll_arms(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        chain: &mut Chain,
    ) -> ControlFlow<Self::Exit, bool>;

    fn take_outputs(self: Pin<&mut Self>) -> Option<Self::Outputs>;
}

pin_project! {
    /// A future, and then what `sort` has kept of its output.
    pub struct Arm<F, Output, Exit, Kept> {
        #[pin]
        future: Option<F>,
        kept: Option<Kept>,
        sort: fn(Output) -> ControlFlow<Exit, Kept>,
    }
}

impl<F, Output, Exit, Kept> Arm<F, Output, Exit, Kept> {
    pub fn new(future: F, sort: fn(Output) -> ControlFlow<Exit, Kept>) -> Self {
        Self { future: Some(future), kept: None, sort }
    }
}

impl<F: Future<Output = Output>, Output, Exit, Kept> Arms for Arm<F, Output, Exit, Kept> {
    type Exit = Exit;
    type Outputs = Kept;

    fn poll_arms(self: Pin<&mut Self>, cx: &mut Context<'_>, chain: &mut Chain) -> ControlFlow<Exit, bool> {
        let mut this = self.project();
        chain.before_arm();
        if let Some(future) = this.future.as_mut().as_pin_mut()
            && let Poll::Ready(output) = future.poll(cx)
        {
            chain.after_arm_ends();
            this.future.set(None);
            *this.kept = Some((this.sort)(output)?);
        }
        ControlFlow::Continue(this.kept.is_some())
    }

    fn take_outputs(self: Pin<&mut Self>) -> Option<Kept> {
        self.project().kept.take()
    }
}

pin_project! {
    pub struct Both<A, B> {
        #[pin]
        pub first: A,
        #[pin]
        pub rest: B,
    }
}

impl<A: Arms, B: Arms<Exit = A::Exit>> Arms for Both<A, B> {
    type Exit = A::Exit;
    type Outputs = (A::Outputs, B::Outputs);

    fn poll_arms(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        chain: &mut Chain,
    ) -> ControlFlow<A::Exit, bool> {
        let this = self.project();
        ControlFlow::Continue(this.first.poll_arms(cx, chain)? & this.rest.poll_arms(cx, chain)?)
    }

    fn take_outputs(self: Pin<&mut Self>) -> Option<Self::Outputs> {
        let this = self.project();
        this.first.take_outputs().zip(this.rest.take_outputs())
    }
}

pin_project! {
    /// Runs arms until one exits or all are done, and drops the rest before it is ready.
    #[must_use = "futures do nothing unless they are awaited"]
    pub struct Together<A, Exit, Outputs, T> {
        #[pin]
        arms: Option<A>,
        finish: fn(ControlFlow<Exit, Outputs>) -> T,
        is_first_poll: bool,
    }
}

impl<A, Exit, Outputs, T> Together<A, Exit, Outputs, T> {
    pub fn new(arms: A, finish: fn(ControlFlow<Exit, Outputs>) -> T) -> Self {
        Self { arms: Some(arms), finish, is_first_poll: true }
    }
}

impl<A: Arms<Exit = Exit, Outputs = Outputs>, Exit, Outputs, T> Future for Together<A, Exit, Outputs, T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let mut this = self.project();
        let Some(mut arms) = this.arms.as_mut().as_pin_mut() else {
            return Poll::Pending;
        };
        let mut chain = Chain::new(core::mem::take(this.is_first_poll));
        let flow = match arms.as_mut().poll_arms(cx, &mut chain) {
            ControlFlow::Break(exit) => Some(ControlFlow::Break(exit)),
            ControlFlow::Continue(true) => {
                chain.after_all_end();
                arms.take_outputs().map(ControlFlow::Continue)
            }
            ControlFlow::Continue(false) => None,
        };
        let Some(flow) = flow else {
            return Poll::Pending;
        };
        this.arms.set(None);
        Poll::Ready((this.finish)(flow))
    }
}

/// Nests values in [`Both`], or with `@tuple` writes the pattern of their outputs.
macro_rules! nest {
    (@tuple $last:ident) => { $last };
    (@tuple $first:ident $($rest:ident)+) => { ($first, nest!(@tuple $($rest)+)) };
    (@type $last:ty) => { $last };
    (@type $first:ty, $($rest:ty),+) => { Both<$first, nest!(@type $($rest),+)> };
    ($last:expr) => { $last };
    ($first:expr, $($rest:expr),+) => { Both { first: $first, rest: nest!($($rest),+) } };
}

pub(super) use nest;
