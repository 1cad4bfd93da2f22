//! The tree of plain values that a save is made of. It needs no types to be read, so a coroutine that
//! this build does not understand can still be kept, mapped and written again.

use bevy_ecs::entity::{Entity, EntityMapper};
use bevy_reflect::{PartialReflect, Reflect};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::Arc};

/// Deep enough for any game's values, and shallow enough for RON's own limit and for the native stack.
pub(super) const MAX_DEPTH: u32 = 48;

/// A value of any type. Binary formats know the variants by their order, which must never change.
#[derive(Clone, Debug, Reflect, Serialize, Deserialize)]
#[reflect(opaque, Clone)]
#[serde(remote = "Self")]
pub enum Data {
    Bool(bool),
    Unsigned(u64),
    Negative(i64),
    Float(f64),
    Text(String),
    Entity(u64),
    List(Vec<Data>),
    Fields(BTreeMap<String, Data>),
    /// What it is, and a copy if one could be made. It can be rolled back, but not written.
    #[serde(skip)]
    Opaque(String, Option<Arc<dyn PartialReflect>>),
}

impl Data {
    pub(super) fn field(name: &str, value: Self) -> Self {
        Self::Fields([(name.to_owned(), value)].into())
    }

    pub(super) fn get(&self, name: &str) -> Option<&Self> {
        if let Self::Fields(fields) = self { fields.get(name) } else { None }
    }

    /// Gives whether any entity has changed.
    pub(super) fn map_entities(&mut self, mapper: &mut dyn EntityMapper) -> bool {
        let map_next = |has_changed, inner: &mut Self| inner.map_entities(mapper) | has_changed;
        match self {
            Self::List(items) => items.iter_mut().fold(false, map_next),
            Self::Fields(fields) => fields.values_mut().fold(false, map_next),
            Self::Entity(bits) => {
                let entity = Entity::try_from_bits(*bits).filter(|&entity| entity != Entity::PLACEHOLDER);
                let mapped = entity.map_or(*bits, |entity| mapper.get_mapped(entity).to_bits());
                core::mem::replace(bits, mapped) != mapped
            }
            _ => false,
        }
    }

    /// The path to the first value that cannot be written, and what that is.
    pub(super) fn find_unwritable(&self, depth: u32) -> Option<(String, String)> {
        let inside = |name: &dyn core::fmt::Display, inner: &Self| {
            inner.find_unwritable(depth + 1).map(|(path, what)| (format!(".{name}{path}"), what))
        };
        match self {
            _ if depth >= MAX_DEPTH => Some((String::new(), "too many values inside each other".into())),
            Self::Opaque(what, _) => Some((String::new(), what.clone())),
            Self::List(items) => items.iter().enumerate().find_map(|(index, item)| inside(&index, item)),
            Self::Fields(fields) => fields.iter().find_map(|(name, value)| inside(name, value)),
            _ => None,
        }
    }

    /// Bytes that tell values apart on any machine, but for opaque ones. `docs/saving.md` specifies them.
    pub(super) fn bytes(&self, with_entities: bool) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(with_entities, &mut bytes);
        bytes
    }

    fn write(&self, with_entities: bool, bytes: &mut Vec<u8>) {
        let (variant, number) = match self {
            Self::Bool(value) => (0, u64::from(*value)),
            Self::Unsigned(value) => (1, *value),
            Self::Negative(value) => (2, value.cast_unsigned()),
            Self::Float(value) => (3, if value.is_nan() { u64::MAX } else { value.to_bits() }),
            Self::Text(text) => (4, text.len() as u64),
            Self::Entity(bits) => (5, if with_entities { *bits } else { 0 }),
            Self::List(items) => (6, items.len() as u64),
            Self::Fields(fields) => (7, fields.len() as u64),
            // A hash of Bevy's need not be the same on another machine, as an entity need not.
            Self::Opaque(_, value) => {
                (8, value.as_deref().filter(|_| with_entities).and_then(|it| it.reflect_hash()).unwrap_or(0))
            }
        };
        bytes.push(variant);
        bytes.extend(number.to_le_bytes());
        match self {
            Self::Text(text) => bytes.extend(text.as_bytes()),
            Self::List(items) => items.iter().for_each(|item| item.write(with_entities, bytes)),
            Self::Fields(fields) => {
                for (name, value) in fields {
                    bytes.extend(name.bytes().chain([0]));
                    value.write(with_entities, bytes);
                }
            }
            _ => {}
        }
    }
}
