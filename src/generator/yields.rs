//! Unity's enumerator model: a coroutine as an iterator of instructions.

use super::Generator;
use crate::{
    coroutine::{BodyKind, Co, Coroutine, last_segment},
    error::Site,
    task::Timing,
    wait::{Call, SystemTest, Timer, until_gives},
};
use bevy_ecs::{prelude::*, system::BoxedSystem};
use bevy_platform::cell::SyncCell;
use core::{any::Any, fmt, future::poll_fn, panic::Location, pin::Pin};

/// An instruction to wait, as after Unity's `yield return`. See [`Coroutine::from_yields`].
#[non_exhaustive]
pub enum Yield {
    /// [`Co::next_frame`].
    NextFrame,
    /// [`Co::frames`].
    Frames(u32),
    /// [`Co::seconds`].
    Seconds(f64),
    /// [`Co::real_seconds`].
    RealSeconds(f64),
    /// [`Co::fixed_update`].
    FixedUpdate,
    /// [`Co::end_of_frame`].
    EndOfFrame,
    /// [`Co::call`]. The body runs on this yield stack, so its own options do not apply, and its
    /// error fails this coroutine.
    Nested(Coroutine),
    /// [`Co::until`]. Make it with [`Yield::until`].
    Until(BoxedSystem<(), bool>),
    /// [`Co::wait_while`]. Make it with [`Yield::wait_while`].
    While(BoxedSystem<(), bool>),
    /// Any future. Make it with [`Yield::future`].
    Future(Pin<Box<dyn Future<Output = ()> + Send>>),
}

impl Yield {
    /// Waits until a system gives `true`.
    pub fn until<M>(test: impl IntoSystem<(), bool, M>) -> Self {
        Self::Until(SystemTest::boxed(test))
    }

    /// Waits while a system gives `true`.
    pub fn wait_while<M>(test: impl IntoSystem<(), bool, M>) -> Self {
        Self::While(SystemTest::boxed(test))
    }

    /// Waits for a future or handle, and discards its output.
    pub fn future(future: impl IntoFuture<IntoFuture: Send + 'static>) -> Self {
        let future = future.into_future();
        Self::Future(Box::pin(async { _ = future.await }))
    }
}

impl fmt::Debug for Yield {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NextFrame => write!(f, "NextFrame"),
            Self::Frames(frames) => write!(f, "Frames({frames})"),
            Self::Seconds(seconds) => write!(f, "Seconds({seconds})"),
            Self::RealSeconds(seconds) => write!(f, "RealSeconds({seconds})"),
            Self::FixedUpdate => write!(f, "FixedUpdate"),
            Self::EndOfFrame => write!(f, "EndOfFrame"),
            Self::Nested(coroutine) => write!(f, "Nested({coroutine:?})"),
            Self::Until(_) => write!(f, "Until(..)"),
            Self::While(_) => write!(f, "While(..)"),
            Self::Future(_) => write!(f, "Future(..)"),
        }
    }
}

impl Coroutine {
    /// Makes a coroutine that asks an iterator for its next instruction each time the last is over.
    ///
    /// With a [`Generator`](crate::Generator), that is a C# iterator method line for line. The
    /// coroutine then has the name of the function that holds the generator, and `replace` finds the
    /// earlier runs of that generator. Any other iterator is known by the line that calls this.
    ///
    /// ```
    /// # use {bevy_yield::prelude::*, core::time::Duration};
    /// let steps = Generator::new(async |out: Yielder<Yield>| {
    ///     println!("now");
    ///     out.give(Yield::Seconds(1.0)).await;
    ///     println!("a second later");
    /// });
    ///
    /// let mut runner = CoroutineRunner::new();
    /// let handle = runner.start(Coroutine::from_yields(steps));
    /// runner.tick(Duration::from_secs(1));
    /// assert_eq!(handle.status(), CoroutineStatus::Finished);
    /// ```
    #[track_caller]
    pub fn from_yields(instructions: impl IntoIterator<Item = Yield, IntoIter: Send + 'static>) -> Self {
        let instructions = instructions.into_iter();
        let site = Location::caller();
        let kind = match (&instructions as &dyn Any).downcast_ref::<Generator<Yield>>() {
            Some(&Generator { origin: (body, made_at), .. }) => {
                BodyKind::made_at(last_segment(body), made_at)
            }
            None => BodyKind::made_at(&format!("yields at {}:{}", site.file(), site.line()), site),
        };
        let mut coroutine = Self::new(move |co: Co| yields(co, instructions, site));
        coroutine.kind = kind;
        coroutine
    }
}

async fn yields(co: Co, instructions: impl Iterator<Item = Yield>, site: Site) -> Result {
    for instruction in instructions {
        match instruction {
            Yield::NextFrame => Timer::Frames(1).at(site).await,
            Yield::Frames(frames) => Timer::Frames(frames).at(site).await,
            Yield::Seconds(seconds) => Timer::seconds(seconds, Timing::Plain).at(site).await,
            Yield::RealSeconds(seconds) => Timer::seconds(seconds, Timing::Real).at(site).await,
            Yield::FixedUpdate => Timer::FixedPass.at(site).await,
            Yield::EndOfFrame => Timer::LastPass.at(site).await,
            Yield::Nested(nested) => {
                let mut call = Call::<()>::new(co, SyncCell::to_inner(nested.body), nested.kind);
                poll_fn(|cx| call.poll_outcome(cx)).await.transpose()?;
            }
            Yield::Until(test) => until_gives(true, true, SystemTest::of_boxed(test, true), site).await,
            Yield::While(test) => until_gives(false, true, SystemTest::of_boxed(test, true), site).await,
            Yield::Future(future) => {
                // It may be ready at once, and the iterator endless.
                Timer::Frames(0).at(site).await;
                future.await;
            }
        }
    }
    Ok(())
}
