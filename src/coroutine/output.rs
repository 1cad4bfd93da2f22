use bevy_ecs::error::Result;

/// What the body of a coroutine may return: `()`, `!` or Bevy's `Result<T>`.
#[diagnostic::on_unimplemented(
    message = "a coroutine cannot return `{Self}`",
    label = "this body returns `{Self}`",
    note = "return `()`, `!` or Bevy's `Result<T>`: to give a value, declare `-> Result<T>` and wrap it in `Ok`",
    note = "a body run with `co.call(body).await` may return any type"
)]
pub trait BodyOutput: sealed::Sealed {
    /// The value that the coroutine's handle gives.
    type Value: Send + 'static;

    /// Tells success from failure.
    fn into_result(self) -> Result<Self::Value>;
}

impl BodyOutput for () {
    type Value = ();

    fn into_result(self) -> Result {
        Ok(())
    }
}

impl<T: Send + 'static> BodyOutput for Result<T> {
    type Value = T;

    fn into_result(self) -> Self {
        self
    }
}

impl BodyOutput for sealed::Never {
    type Value = ();

    fn into_result(self) -> Result {
        self
    }
}

#[cfg(feature = "save")]
pub use sealed::Never;

mod sealed {
    pub trait Sealed {}
    impl Sealed for () {}
    impl<T> Sealed for super::Result<T> {}
    impl Sealed for Never {}

    /// `!`, which stable Rust only lets us write as a return type. Bevy's alias fails coherence.
    pub type Never = <fn() -> ! as Returns>::Output;

    pub trait Returns {
        type Output;
    }

    impl<R> Returns for fn() -> R {
        type Output = R;
    }
}
