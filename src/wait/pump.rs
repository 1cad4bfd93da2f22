//! Work that turns what has happened in the world into wakes, before each round of a pass.

use crate::time::Pass;
use bevy_ecs::prelude::*;

type Pump = fn(&mut World, Pass);

#[derive(Resource, Default)]
struct Pumps(Vec<Pump>);

pub(super) fn add_pump(world: &mut World, pump: Pump) {
    world.get_resource_or_init::<Pumps>().0.push(pump);
}

pub(crate) fn run_pumps(world: &mut World, pass: Pass) {
    let mut index = 0;
    while let Some(&pump) = world.get_resource::<Pumps>().and_then(|pumps| pumps.0.get(index)) {
        pump(world, pass);
        index += 1;
    }
}
