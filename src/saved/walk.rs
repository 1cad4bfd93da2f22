//! Changing the entities and links inside a value, wherever reflection reaches them.

use super::{
    data::map_entity,
    types::{Connecting, Types},
};
use bevy_ecs::prelude::*;
use bevy_reflect::{PartialReflect, ReflectMut};
use std::collections::BTreeSet;

impl Types {
    /// For a value whose links are dormant. Gives whether any entity has changed.
    pub(super) fn map_entities(&self, value: &mut dyn PartialReflect, mapper: &mut dyn EntityMapper) -> bool {
        let mut has_changed = false;
        if !self.has_entities {
            return false;
        }
        walk(value, &mut |leaf| {
            if let Some(entity) = leaf.try_downcast_mut::<Entity>() {
                has_changed |= map_entity(entity, mapper);
            } else if let Some(set) = leaf.try_downcast_mut::<BTreeSet<Entity>>() {
                for mut entity in core::mem::take(set) {
                    has_changed |= map_entity(&mut entity, mapper);
                    set.insert(entity);
                }
            } else if let Some(link) = self.link(leaf) {
                has_changed |= (link.map_entities)(leaf, mapper);
            }
        });
        has_changed
    }

    pub(super) fn detach(&self, value: &mut dyn PartialReflect) {
        if self.has_links {
            walk(value, &mut |leaf| {
                if let Some(link) = self.link(leaf) {
                    (link.detach)(leaf);
                }
            });
        }
    }

    pub(super) fn connect(&self, value: &mut dyn PartialReflect, connecting: &mut Connecting) {
        if self.has_links {
            walk(value, &mut |leaf| {
                if let Some(link) = self.link(leaf) {
                    (link.connect)(leaf, connecting);
                }
            });
        }
    }
}

/// Shows `f` each part that has no parts of its own.
fn walk(value: &mut dyn PartialReflect, f: &mut dyn FnMut(&mut dyn PartialReflect)) {
    macro_rules! walk_parts {
        ($whole:ident, $len:ident, $get:ident) => {
            for index in 0..$whole.$len() {
                if let Some(part) = $whole.$get(index) {
                    walk(part, f);
                }
            }
        };
    }
    match value.reflect_mut() {
        ReflectMut::Struct(it) => walk_parts!(it, field_len, field_at_mut),
        ReflectMut::TupleStruct(it) => walk_parts!(it, field_len, field_mut),
        ReflectMut::Tuple(it) => walk_parts!(it, field_len, field_mut),
        ReflectMut::Enum(it) => walk_parts!(it, field_len, field_at_mut),
        ReflectMut::List(it) => walk_parts!(it, len, get_mut),
        ReflectMut::Array(it) => walk_parts!(it, len, get_mut),
        // A key can only change outside its table. They all go back in the order that they had.
        ReflectMut::Map(map) => {
            for (mut key, mut value) in map.drain() {
                walk(&mut *key, f);
                walk(&mut *value, f);
                map.insert_boxed(key, value);
            }
        }
        ReflectMut::Set(set) => {
            for mut item in set.drain() {
                walk(&mut *item, f);
                set.insert_boxed(item);
            }
        }
        _ => f(value),
    }
}
