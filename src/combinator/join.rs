use super::{
    arm::{Arm, Both, Together, nest},
    many::Many,
};
use bevy_ecs::error::{BevyError, Result};
use core::{convert::Infallible, ops::ControlFlow};

/// Waits for all of two to eight futures or handles, and gives their outputs.
///
/// ```
/// # use {bevy_yield::prelude::*, core::time::Duration};
/// let mut runner = CoroutineRunner::new();
/// let both = runner.start(|co: Co| async move {
///     join((co.seconds(1.0), co.seconds(2.0))).await;
///     Ok(co.elapsed())
/// });
/// runner.tick(Duration::from_secs(1));
/// runner.tick(Duration::from_secs(1));
/// assert_eq!(both.take(), Some(Duration::from_secs(2)));
/// ```
#[track_caller]
pub fn join<J: JoinArms>(arms: J) -> J::Join {
    arms.join()
}

/// [`join`] for arms that give a `Result`. The first `Err` drops the other arms and is given at once.
#[track_caller]
pub fn try_join<J: TryJoinArms>(arms: J) -> J::TryJoin {
    arms.try_join()
}

/// [`join`] for any number of arms of one type. Gives their outputs in the same order.
#[track_caller]
pub fn join_all<F: IntoFuture>(arms: impl IntoIterator<Item = F>) -> impl Future<Output = Vec<F::Output>> {
    let mut all = Vec::new();
    // Not in a closure, which would hide the caller's line from traces.
    for arm in arms {
        all.push(Arm::new(arm.into_future(), ControlFlow::Continue));
    }
    Together::new(Many::new(all), |flow: ControlFlow<(usize, Infallible), _>| {
        let ControlFlow::Continue(outputs) = flow;
        outputs
    })
}

/// A tuple of two to eight futures or handles, for [`join`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be joined",
    note = "pass one tuple of two to eight futures, as in `join((a, b))`, or use `join_all` for a list"
)]
pub trait JoinArms {
    /// The future of the join, which gives a tuple of the outputs.
    type Join: Future;

    /// Makes that future.
    #[track_caller]
    fn join(self) -> Self::Join;
}

/// A tuple of two to eight futures or handles that each give a `Result`, for [`try_join`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given to `try_join`",
    note = "pass one tuple of two to eight futures that each give a `Result`, or use `join`"
)]
pub trait TryJoinArms {
    /// The future of the join, which gives Bevy's `Result` of a tuple of the values.
    type TryJoin: Future;

    /// Makes that future.
    #[track_caller]
    fn try_join(self) -> Self::TryJoin;
}

fn exit_on_error<T, E: Into<BevyError>>(result: Result<T, E>) -> ControlFlow<BevyError, T> {
    result.map_or_else(|error| ControlFlow::Break(error.into()), ControlFlow::Continue)
}

macro_rules! nested_tuple {
    ($last:ty) => { $last };
    ($first:ty, $($rest:ty),+) => { ($first, nested_tuple!($($rest),+)) };
}

macro_rules! impl_join {
    (($F:ident $f:ident $T:ident $E:ident)) => {};
    (@one $(($F:ident $f:ident $T:ident $E:ident))+) => {
        impl<$($F: IntoFuture),+> JoinArms for ($($F,)+) {
            type Join = Together<
                nest!(@type $(Arm<$F::IntoFuture, $F::Output, Infallible, $F::Output>),+),
                Infallible,
                nested_tuple!($($F::Output),+),
                ($($F::Output,)+),
            >;

            fn join(self) -> Self::Join {
                let ($($f,)+) = self;
                $(let $f = Arm::new($f.into_future(), ControlFlow::Continue);)+
                Together::new(nest!($($f),+), |flow| {
                    let ControlFlow::Continue(nest!(@tuple $($f)+)) = flow;
                    ($($f,)+)
                })
            }
        }

        impl<$($F: IntoFuture<Output = Result<$T, $E>>, $T, $E: Into<BevyError>),+> TryJoinArms
            for ($($F,)+)
        {
            type TryJoin = Together<
                nest!(@type $(Arm<$F::IntoFuture, $F::Output, BevyError, $T>),+),
                BevyError,
                nested_tuple!($($T),+),
                Result<($($T,)+)>,
            >;

            fn try_join(self) -> Self::TryJoin {
                let ($($f,)+) = self;
                $(let $f = Arm::new($f.into_future(), exit_on_error);)+
                Together::new(nest!($($f),+), |flow| match flow {
                    ControlFlow::Continue(nest!(@tuple $($f)+)) => Ok(($($f,)+)),
                    ControlFlow::Break(error) => Err(error),
                })
            }
        }
    };
    ($first:tt $($rest:tt)+) => {
        impl_join!(@one $first $($rest)+);
        impl_join!($($rest)+);
    };
}

impl_join!(
    (A a TA EA) (B b TB EB) (C c TC EC) (D d TD ED) (E e TE EE) (F f TF EF) (G g TG EG) (H h TH EH)
);
