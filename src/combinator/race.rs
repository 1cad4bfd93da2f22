use super::{
    arm::{Arm, Both, Together, nest},
    many::Many,
};
use crate::{error::CoroutineError, runtime::fail};
use bevy_ecs::error::{BevyError, Result};
use core::{convert::Infallible, future::poll_fn, ops::ControlFlow, panic::Location, pin::Pin, task::Poll};

/// Which arm won a [`race`], and with what. A `match` may leave out the arms that a race lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Won<A, B, C = Infallible, D = Infallible> {
    /// The first arm.
    A(A),
    /// The second arm.
    B(B),
    /// The third arm.
    C(C),
    /// The fourth arm.
    D(D),
}

impl<T> Won<T, T> {
    /// The winner's output, when both arms give the same type.
    pub fn into_inner(self) -> T {
        match self {
            Self::A(output) | Self::B(output) => output,
        }
    }
}

/// Waits for the first of two to four futures or handles to end.
///
/// The earlier arm wins a tie. The losers are dropped, and their `on_drop` clean-ups run, before
/// the code after the race does. A handle that loses only stops being awaited: its coroutine goes on.
///
/// ```
/// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
/// # async fn fire_forever(co: Co) { loop { co.seconds(0.2).await } }
/// #[derive(Component)]
/// struct Stunned;
///
/// async fn turret(co: Co) -> Result<&'static str> {
///     match race((fire_forever(co), co.me().event::<Add<Stunned>>())).await {
///         Won::A(()) => Ok("out of ammunition"),
///         Won::B(_) => Ok("stunned"),
///     }
/// }
/// # let mut runner = CoroutineRunner::new();
/// # let mut entity = runner.world_mut().spawn_empty();
/// # let handle = entity.start_coroutine(turret);
/// # entity.insert(Stunned);
/// # runner.tick(Default::default());
/// # assert_eq!(handle.take(), Some("stunned"));
/// ```
#[track_caller]
pub fn race<R: RaceArms>(arms: R) -> R::Race {
    arms.race()
}

/// A tuple of two to four futures or handles, for [`race`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be raced",
    note = "pass one tuple of two to four futures, as in `race((a, b))`, or use `race_all` for a list"
)]
pub trait RaceArms {
    /// The future of the race, which gives a [`Won`].
    type Race: Future;

    /// Makes that future.
    #[track_caller]
    fn race(self) -> Self::Race;
}

/// [`race`] for arms that each give a `Result`. The winner's `Err` is given as the race's own.
#[track_caller]
pub fn try_race<R: TryRaceArms>(arms: R) -> R::TryRace {
    arms.try_race()
}

/// A tuple of two to four futures or handles that each give a `Result`, for [`try_race`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given to `try_race`",
    note = "pass one tuple of two to four futures that each give a `Result`, or use `race`"
)]
pub trait TryRaceArms {
    /// The future of the race, which gives Bevy's `Result` of a [`Won`].
    type TryRace: Future;

    /// Makes that future.
    #[track_caller]
    fn try_race(self) -> Self::TryRace;
}

fn winner<T, Outputs>(flow: ControlFlow<T, Outputs>) -> T {
    let ControlFlow::Break(winner) = flow else {
        unreachable!("a race ends with its first arm");
    };
    winner
}

macro_rules! impl_race {
    ($outputs:ty: $($T:ident $t:ident $V:ident $E:ident)+) => {
        impl_race!(Won<$($T::Output),+>, Result<Won<$($V),+>>, $outputs: $($T $t $V $E)+);
    };
    ($won:ty, $tried:ty, $outputs:ty: $($T:ident $t:ident $V:ident $E:ident)+) => {
        impl<$($T: IntoFuture),+> RaceArms for ($($T,)+) {
            type Race = Together<
                nest!(@type $(Arm<$T::IntoFuture, $T::Output, $won, ()>),+),
                $won,
                $outputs,
                $won,
            >;

            fn race(self) -> Self::Race {
                let ($($t,)+) = self;
                $(let $t = Arm::new($t.into_future(), |output| ControlFlow::Break(Won::$T(output)));)+
                Together::new(nest!($($t),+), winner)
            }
        }

        impl<$($T: IntoFuture<Output = Result<$V, $E>>, $V, $E: Into<BevyError>),+> TryRaceArms for ($($T,)+) {
            type TryRace =
                Together<nest!(@type $(Arm<$T::IntoFuture, $T::Output, $tried, ()>),+), $tried, $outputs, $tried>;

            fn try_race(self) -> Self::TryRace {
                let ($($t,)+) = self;
                $(let $t = Arm::new($t.into_future(), |output: $T::Output| {
                    ControlFlow::Break(output.map(Won::$T).map_err(Into::into))
                });)+
                Together::new(nest!($($t),+), winner)
            }
        }
    };
}

impl_race!(((), ()): A a VA EA B b VB EB);
impl_race!(((), ((), ())): A a VA EA B b VB EB C c VC EC);
impl_race!(((), ((), ((), ()))): A a VA EA B b VB EB C c VC EC D d VD ED);

/// [`race`] for any number of arms of one type. Gives the winner's index and output.
///
/// With no arms it fails the coroutine, since nothing could win.
#[track_caller]
pub fn race_all<F: IntoFuture>(
    arms: impl IntoIterator<Item = F>,
) -> impl Future<Output = (usize, F::Output)> {
    let site = Location::caller();
    let mut all = Vec::new();
    for arm in arms {
        all.push(Arm::new(arm.into_future(), ControlFlow::<_, ()>::Break));
    }
    let is_empty = all.is_empty();
    let mut race = Together::new(Many::new(all), winner);
    poll_fn(move |cx| {
        if is_empty {
            fail(CoroutineError::EmptyRace(site));
            return Poll::Pending;
        }
        Pin::new(&mut race).poll(cx)
    })
}
