//! The tree of plain values that a save is made of. It needs no types to be read, so a coroutine that
//! this build does not understand can still be kept, mapped and written again.

use bevy_ecs::entity::{Entity, EntityMapper};
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Deep enough for any game's values, and shallow enough for RON's own limit and for the native stack.
pub(super) const MAX_DEPTH: u32 = 48;

/// A value of any type. Binary formats know the variants by their order, which must never change.
#[derive(Clone, Debug, PartialEq, Reflect, Serialize, Deserialize)]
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
    /// Says what stands here that cannot be written.
    #[serde(skip)]
    Unwritable(String),
}

impl Default for Data {
    fn default() -> Self {
        Self::Fields(BTreeMap::new())
    }
}

impl Data {
    pub(super) fn field(name: &str, value: Self) -> Self {
        Self::Fields([(name.to_owned(), value)].into())
    }

    pub(super) fn get(&self, name: &str) -> Option<&Self> {
        if let Self::Fields(fields) = self { fields.get(name) } else { None }
    }

    pub(super) fn get_mut(&mut self, name: &str) -> Option<&mut Self> {
        if let Self::Fields(fields) = self { fields.get_mut(name) } else { None }
    }

    /// Does nothing unless this has fields.
    pub(super) fn set(&mut self, name: &str, value: Self) {
        if let Self::Fields(fields) = self {
            fields.insert(name.to_owned(), value);
        }
    }

    pub(super) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(super) fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = (&String, &Self)> {
        if let Self::Fields(fields) = self { Some(fields) } else { None }.into_iter().flatten()
    }

    /// Shows `f` this value, and then all that are inside it.
    pub(super) fn visit<'a>(&'a self, f: &mut impl FnMut(&'a Self)) {
        f(self);
        for inner in self.items().iter().chain(self.fields().map(|(_, value)| value)) {
            inner.visit(f);
        }
    }

    /// Gives whether any entity has changed.
    pub(super) fn map_entities(&mut self, mapper: &mut dyn EntityMapper) -> bool {
        let mut has_changed = false;
        match self {
            Self::List(items) => {
                for item in items {
                    has_changed |= item.map_entities(mapper);
                }
            }
            Self::Fields(fields) => {
                for value in fields.values_mut() {
                    has_changed |= value.map_entities(mapper);
                }
            }
            Self::Entity(bits) => {
                if let Some(mut entity) = Entity::try_from_bits(*bits) {
                    has_changed = map_entity(&mut entity, mapper);
                    *bits = entity.to_bits();
                }
            }
            _ => {}
        }
        has_changed
    }

    /// The path to the first value that cannot be written, and what that is.
    pub(super) fn find_unwritable(&self, depth: u32) -> Option<(String, String)> {
        let inside = |name: &dyn core::fmt::Display, inner: &Self| {
            inner.find_unwritable(depth + 1).map(|(path, what)| (format!(".{name}{path}"), what))
        };
        match self {
            _ if depth >= MAX_DEPTH => Some((String::new(), "too many values inside each other".into())),
            Self::Unwritable(what) => Some((String::new(), what.clone())),
            Self::List(items) => items.iter().enumerate().find_map(|(index, item)| inside(&index, item)),
            Self::Fields(fields) => fields.iter().find_map(|(name, value)| inside(name, value)),
            _ => None,
        }
    }

    /// A few words that say what it is, for an error.
    pub(super) fn brief(&self) -> String {
        match self {
            Self::Bool(value) => value.to_string(),
            Self::Unsigned(value) => value.to_string(),
            Self::Negative(value) => value.to_string(),
            Self::Float(value) => format!("{value:?}"),
            Self::Text(text) => format!("{:?}", text.chars().take(40).collect::<String>()),
            Self::Entity(_) => "an entity".into(),
            Self::List(items) => format!("a list of {}", items.len()),
            Self::Fields(fields) => format!("fields {:?}", fields.keys().take(4).collect::<Vec<_>>()),
            Self::Unwritable(what) => what.clone(),
        }
    }
}

/// Gives whether the entity has changed.
pub(super) fn map_entity(entity: &mut Entity, mapper: &mut dyn EntityMapper) -> bool {
    let old = *entity;
    if old != Entity::PLACEHOLDER {
        *entity = mapper.get_mapped(old);
    }
    *entity != old
}
