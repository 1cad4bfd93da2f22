//! Change detection, both ways: noticing a value that was swapped in, and marking one that has moved on.

use super::{
    attach::{address_of, is_stale, running_on},
    component::SavedCoroutines,
    entry::{Entry, Live},
    writer::Writer,
};
use crate::{
    owner::query_with_disabled,
    runtime::Runtime,
    task::{Flags, Pauses},
    time::{Axis, Counters, Pass},
};
use bevy_ecs::{change_detection::Tick, prelude::*};
use core::sync::atomic::Ordering;

#[derive(Resource)]
pub(super) struct Changes {
    /// It is taken out while in use.
    query: Option<QueryState<(Entity, &'static mut SavedCoroutines)>>,
    last_look: Tick,
}

impl FromWorld for Changes {
    fn from_world(world: &mut World) -> Self {
        Self { query: Some(query_with_disabled(world)), last_look: world.change_tick() }
    }
}

/// Looks at every component, once the mail has been read. After a pass, it marks those that have moved on in it.
pub(crate) fn follow_changes(runtime: &Runtime, world: &mut World, after: Option<Pass>) {
    let Some(changes) = world.get_resource_mut::<Changes>().map(Mut::into_inner) else { return };
    let last_look = changes.last_look;
    let Some(mut query) = changes.query.take() else { return };
    let now = world.change_tick();
    let mut written = Vec::new();
    let mut has_any = false;
    for (entity, mut component) in query.iter_mut(world) {
        has_any = true;
        if component.last_changed().is_newer_than(last_look, now) {
            written.push(entity);
        }
        if after
            .is_some_and(|pass| has_moved_on(component.bypass_change_detection(), pass, &runtime.counters))
        {
            component.set_changed();
        }
    }
    for entity in written.into_iter().filter(|&entity| was_swapped_in(world, entity)) {
        address_of(runtime, entity).ask_to_load();
    }
    let last_look = if has_any { world.increment_change_tick() } else { last_look };
    *world.resource_mut() = Changes { query: Some(query), last_look };
}

/// `mem::replace` and `mem::swap` run neither a hook nor a destructor.
fn was_swapped_in(world: &World, entity: Entity) -> bool {
    let Some(component) = world.get::<SavedCoroutines>(entity) else { return false };
    let Some(address) = &component.address else { return true };
    let started =
        component.live().filter(|live| !live.task.has_ended() && live.task.entity() == entity).count();
    address.entity != entity
        || component.live().any(|live| is_stale(&live.task, entity))
        || running_on(world, entity).filter(|task| !task.has(Flags::DISCARDED)).count() != started
}

fn has_moved_on(component: &mut SavedCoroutines, pass: Pass, counters: &Counters) -> bool {
    let mut has_changed = false;
    let mut has_ended = false;
    for entry in &mut component.entries {
        let Entry::Live(live) = entry else { continue };
        // The last pass also sees to what has happened to the others outside their own.
        let is_own_pass = Pass::of(live.clock) == pass;
        if !is_own_pass && pass != Pass::Last {
            continue;
        }
        has_ended |= live.task.has_ended();
        if live.run.is_touched.load(Ordering::Relaxed) {
            live.run.is_touched.store(false, Ordering::Relaxed);
            has_changed = true;
        }
        if is_own_pass || Pass::of(live.clock) != Pass::Main {
            let digest = digest(live, counters);
            has_changed |= core::mem::replace(&mut live.digest, digest) != digest;
        }
    }
    (has_ended && component.sweep()) | has_changed
}

/// Differs if the coroutine's clock, its controls or what its links stand for do.
fn digest(live: &Live, counters: &Counters) -> u64 {
    let (digest, is_paused) = live.task.with(|state| {
        let clock = state.clock_at(counters);
        let mut digest =
            (clock.read(Axis::Frames) as u64).wrapping_add((clock.read(Axis::Time) as u64) << 20);
        if let Some(control) = &state.control {
            let controls = [
                control.pauses.contains(Pauses::HANDLE),
                control.skip.is_some(),
                state.flags.contains(Flags::STOPPED),
            ];
            let bits = controls.iter().fold(0, |bits, &is_set| bits << 1 | u64::from(is_set));
            digest = digest.wrapping_mul(8).wrapping_add(bits)
                ^ control.speed.unwrap_or(1.0).to_bits().rotate_left(7);
        }
        (digest, state.flags.contains(Flags::PAUSED))
    });
    if is_paused && live.run.has_links.load(Ordering::Relaxed) {
        return live
            .run
            .write(&live.task, Writer::CHECKSUM)
            .and_then(Result::ok)
            .map_or(digest, |it| it.hash());
    }
    digest
}
