//! What an app knows of the loads that are under way.

use super::{bodies::Bodies, leftovers::SharedLeftovers, names::without_paths, run::Run, shape::Root};
use crate::{
    age::Age,
    owner::Carrier,
    runtime::Runtime,
    task::{Flags, Task},
};
use bevy_ecs::prelude::*;
use std::sync::Arc;

#[derive(Resource, Default)]
pub(super) struct Loader {
    /// In the order in which they got their tasks.
    pub dormant: Vec<DormantTask>,
    /// The tasks that those have replaced.
    pub discarded: Vec<Arc<Task>>,
    pub leftovers: Vec<(Entity, Arc<SharedLeftovers>)>,
    /// The bodies of components that a load has inserted, each with its name in saves.
    pub behaviours: Vec<(Entity, String, Carrier)>,
}

pub(super) struct DormantTask {
    pub task: Arc<Task>,
    pub run: Arc<Run>,
    /// When its component was given its value.
    pub since: Age,
    /// No save names a parent that is an ordinary coroutine, so it is taken over from the task that this replaces.
    pub ordinary_parent: Option<Arc<Task>>,
}

/// Keeps a task that is about to start from beginning, if a load is open.
pub(super) fn hold_back_in_load(world: &mut World, task: &Arc<Task>, run: &Arc<Run>) {
    let Some(runtime) = Runtime::of(world).ok().filter(|runtime| runtime.hub().loads.is_open()) else {
        return;
    };
    task.with(|state| state.flags.insert(Flags::DORMANT));
    runtime.hub().loads.set_incomplete(true);
    let dormant =
        DormantTask { task: task.clone(), run: run.clone(), since: Age::now(), ordinary_parent: None };
    world.get_resource_or_init::<Loader>().dormant.push(dormant);
}

/// What nobody has registered would only be missed when a player loads.
pub(super) fn register_late(world: &mut World, root: Root, task: &Task) {
    if world.get_resource::<Bodies>().is_some_and(|bodies| bodies.root_of(root.shape).is_none()) {
        let name = root.shape.name();
        log::warn!(
            "saved body `{name}` is not registered, so a new run cannot load it. Call `app.register_saved::<{name}>()`."
        );
        Bodies::add(world, root);
    }
    for tie in task.with(|state| Some(state.saved()?.ties.states.clone())).unwrap_or_default() {
        if world.get_resource_or_init::<Bodies>().states.insert(tie.type_name.to_string()) {
            let name = without_paths(&tie.type_name);
            log::warn!(
                "a saved coroutine follows the state `{name}`, which is not registered, so a new run cannot load \
                 it. Call `app.register_saved_state::<{name}>()`."
            );
        }
    }
}
