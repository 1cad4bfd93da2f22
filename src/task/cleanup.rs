use bevy_ecs::world::World;
use core::sync::atomic::{AtomicU64, Ordering};

/// Clean-ups that are due together run newest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Age(u64);

impl Age {
    pub fn now() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(COUNT.fetch_add(1, Ordering::Relaxed))
    }
}

pub(crate) struct Cleanup {
    pub age: Age,
    pub run: Box<dyn FnOnce(&mut World) + Send>,
}

impl Cleanup {
    pub fn new(run: impl FnOnce(&mut World) + Send + 'static) -> Self {
        Self { age: Age::now(), run: Box::new(run) }
    }
}
