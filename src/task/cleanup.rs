use crate::age::Age;
use bevy_ecs::world::World;

pub(crate) struct Cleanup {
    /// Clean-ups that are due together run newest first.
    pub age: Age,
    /// It only puts the library's own records right, so it also runs for a coroutine that a load has discarded.
    pub is_internal: bool,
    pub run: Box<dyn FnOnce(&mut World) + Send>,
}

impl Cleanup {
    pub fn new(run: impl FnOnce(&mut World) + Send + 'static) -> Self {
        Self::aged(Age::now(), run)
    }

    pub fn aged(age: Age, run: impl FnOnce(&mut World) + Send + 'static) -> Self {
        Self { age, is_internal: false, run: Box::new(run) }
    }

    pub fn internal(self) -> Self {
        Self { is_internal: true, ..self }
    }
}
