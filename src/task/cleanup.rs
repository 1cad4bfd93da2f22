use crate::age::Age;
use bevy_ecs::world::World;

pub(crate) struct Cleanup {
    /// Clean-ups that are due together run newest first.
    pub age: Age,
    pub run: Box<dyn FnOnce(&mut World) + Send>,
}

impl Cleanup {
    pub fn new(run: impl FnOnce(&mut World) + Send + 'static) -> Self {
        Self { age: Age::now(), run: Box::new(run) }
    }
}
