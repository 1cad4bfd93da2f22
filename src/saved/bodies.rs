//! The bodies that an app can load.

use super::{
    error::SaveError,
    shape::{Root, Shape},
};
use crate::error::Site;
use bevy_ecs::prelude::*;
use bevy_platform::collections::{HashMap, HashSet};
use core::ptr;

#[derive(Resource, Default)]
pub(super) struct Bodies {
    /// In the order in which they became known.
    pub shapes: Vec<&'static Shape>,
    /// By their present and former names. Those of different modules may share one.
    by_name: HashMap<&'static str, Vec<&'static Shape>>,
    /// By the address of their shape.
    roots: HashMap<usize, Root>,
    pub states: HashSet<String>,
    /// The lines that have been reported for keeping what cannot be written.
    pub reported: HashSet<Site>,
}

fn address(shape: &Shape) -> usize {
    ptr::from_ref(shape).addr()
}

impl Bodies {
    pub fn root_of(&self, shape: &Shape) -> Option<Root> {
        self.roots.get(&address(shape)).copied()
    }

    /// A name of this body that another has too.
    pub fn shared_name(&self, shape: &Shape) -> Option<&'static str> {
        let is_shared = |name: &&str| self.named(name).iter().any(|&other| !ptr::eq(other, shape));
        shape.names.iter().copied().find(is_shared)
    }

    fn named(&self, name: &str) -> &[&'static Shape] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// Adds a body, and all that it calls, starts or branches.
    pub fn add(world: &mut World, root: Root) {
        let mut bodies = world.get_resource_or_init::<Self>();
        bodies.roots.insert(address(root.shape), root);
        let known = bodies.shapes.len();
        let mut to_add = vec![root.shape];
        while let Some(shape) = to_add.pop() {
            if bodies.named(shape.name()).iter().any(|&known| ptr::eq(known, shape)) {
                continue;
            }
            bodies.shapes.push(shape);
            for &name in shape.names {
                bodies.by_name.entry(name).or_default().push(shape);
            }
            let layout = shape.layout();
            to_add.extend(layout.places.iter().flat_map(|place| place.callees.iter().flatten()));
            for &started in &layout.started {
                bodies.roots.insert(address(started.shape), started);
                to_add.push(started.shape);
            }
        }
        let added = bodies.shapes[known..].to_vec();
        for shape in added {
            let layout = shape.layout();
            let of_links = layout.types.iter().flat_map(|types| types.links()).map(|link| link.prepare);
            for prepare in of_links.chain(layout.preparations.iter().copied()) {
                prepare(world);
            }
        }
    }

    /// The module only decides between namesakes, so a body that has none can move.
    pub fn find(
        &self,
        name: &str,
        module: &str,
        is_wanted: impl Fn(&Shape) -> bool,
    ) -> Result<&'static Shape, SaveError> {
        let mut found: Vec<_> = self.named(name).iter().copied().filter(|shape| is_wanted(shape)).collect();
        if found.len() > 1 {
            found.retain(|shape| shape.module == module);
        }
        match found[..] {
            [shape] => Ok(shape),
            _ => Err(SaveError::Unregistered(name.to_owned())),
        }
    }
}
