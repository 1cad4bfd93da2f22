/// Where a coroutine is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(any(feature = "reflect", feature = "save"), derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub enum CoroutineStatus {
    /// It is executing, waiting, or about to begin.
    Running,
    /// Something keeps it from running. Its trace says what.
    Paused,
    /// Its body returned.
    Finished,
    /// It was stopped, or its entity went.
    Stopped,
    /// Its body returned an error or panicked.
    Failed,
}

impl CoroutineStatus {
    /// Whether it is `Finished`, `Stopped` or `Failed`. Such a status never changes.
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Running | Self::Paused)
    }
}
