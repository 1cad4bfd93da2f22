//! Writing values either as a tree, or straight into the hash that the tree would have.

use super::data::Data;
use crate::age::Age;
use bevy_ecs::entity::Entity;

/// The field that holds the library's own data, inside a user's value.
pub(super) const LINK: &str = "$link";
/// The field that holds a user's values, inside the library's own data.
pub(super) const VARIABLES: &str = "variables";

/// The library's own fields that two equal coroutines may differ in. No hash includes them.
fn is_unhashed(name: &str) -> bool {
    matches!(name, "order" | "skip_order" | "stop_order" | "marks" | "module" | "arguments")
}

#[derive(Clone, Copy)]
pub(super) enum Writer {
    Tree,
    Hash(Hasher),
}

#[derive(Clone, Copy)]
pub(super) struct Hasher {
    pub seed: u64,
    /// Entity ids and Bevy's own hashes differ between machines.
    pub is_local: bool,
}

pub(super) enum Written {
    Tree(Data),
    Hash(u64),
}

impl Written {
    pub fn into_tree(self) -> Data {
        match self {
            Self::Tree(data) => data,
            Self::Hash(hash) => Data::Unsigned(hash),
        }
    }

    #[inline]
    pub fn hash(&self) -> u64 {
        if let Self::Hash(hash) = self { *hash } else { 0 }
    }
}

#[inline]
fn mix(a: u64, b: u64) -> u64 {
    let mixed =
        (a.rotate_left(23) ^ b).wrapping_add(0x9e37_79b9_7f4a_7c15).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (mixed ^ (mixed >> 31)).wrapping_mul(0x94d0_49bb_1331_11eb)
}

#[inline]
fn hash_text(seed: u64, text: &str) -> u64 {
    let (words, rest) = text.as_bytes().as_chunks::<8>();
    let mut hash = mix(seed, text.len() as u64);
    for word in words {
        hash = mix(hash, u64::from_le_bytes(*word));
    }
    mix(hash, rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)))
}

impl Writer {
    pub const CHECKSUM: Self = Self::Hash(Hasher { seed: 0, is_local: false });

    /// Two values count as equal if these give the same for both.
    pub const COMPARISONS: [Self; 2] = [
        Self::Hash(Hasher { seed: 1 << 32, is_local: true }),
        Self::Hash(Hasher { seed: 2 << 32, is_local: true }),
    ];

    /// `kind` is the number of the tree's variant.
    #[inline]
    fn plain(self, kind: u64, bits: u64, tree: impl FnOnce() -> Data) -> Written {
        match self {
            Self::Tree => Written::Tree(tree()),
            Self::Hash(hasher) => Written::Hash(mix(hasher.seed + kind, bits)),
        }
    }

    pub fn is_local(self) -> bool {
        matches!(self, Self::Hash(Hasher { is_local: true, .. }))
    }

    #[inline]
    pub fn bool(self, value: bool) -> Written {
        self.plain(0, value.into(), || Data::Bool(value))
    }

    #[inline]
    pub fn unsigned(self, value: u64) -> Written {
        self.plain(1, value, || Data::Unsigned(value))
    }

    pub fn signed(self, value: i64) -> Written {
        match u64::try_from(value) {
            Ok(value) => self.unsigned(value),
            Err(_) => self.plain(2, value.cast_unsigned(), || Data::Negative(value)),
        }
    }

    #[inline]
    pub fn float(self, value: f64) -> Written {
        self.plain(3, if value.is_nan() { u64::MAX } else { value.to_bits() }, || Data::Float(value))
    }

    #[inline]
    pub fn text(self, text: &str) -> Written {
        match self {
            Self::Tree => Written::Tree(Data::Text(text.to_owned())),
            Self::Hash(hasher) => Written::Hash(hash_text(hasher.seed + 4, text)),
        }
    }

    pub fn entity(self, entity: Entity) -> Written {
        self.entity_bits(entity.to_bits())
    }

    fn entity_bits(self, bits: u64) -> Written {
        self.plain(5, if self.is_local() { bits } else { 0 }, || Data::Entity(bits))
    }

    #[inline]
    pub fn list(self, items: impl IntoIterator<Item = Written>) -> Written {
        let mut list = self.items();
        for item in items {
            list.add(item);
        }
        list.end()
    }

    #[inline]
    pub fn items(self) -> Items {
        Items { writer: self, tree: Vec::new(), hash: 0 }
    }

    #[inline]
    pub fn fields(self) -> Fields {
        Fields { writer: self, tree: Vec::new(), sum: 0 }
    }

    #[inline]
    pub fn one_field(self, name: &str, value: Written) -> Written {
        let mut fields = self.fields();
        fields.add(name, value);
        fields.end()
    }

    /// A variant of an enum, with fields that have no names.
    #[inline]
    pub fn variant<const N: usize>(self, name: &str, fields: [Written; N]) -> Written {
        self.one_field(name, self.list(fields))
    }

    #[inline]
    pub fn option(self, value: Option<Written>) -> Written {
        match value {
            Some(value) => self.variant("Some", [value]),
            None => self.text("None"),
        }
    }

    pub fn unwritable(self, local_hash: u64, what: impl FnOnce() -> String) -> Written {
        self.plain(8, if self.is_local() { local_hash } else { 0 }, || Data::Unwritable(what()))
    }

    /// Writes a tree again. `is_ours` says that its fields are the library's, and not a user's.
    pub fn data(self, data: &Data, is_ours: bool) -> Written {
        match data {
            _ if matches!(self, Self::Tree) => Written::Tree(data.clone()),
            Data::Bool(value) => self.bool(*value),
            Data::Unsigned(value) => self.unsigned(*value),
            Data::Negative(value) => self.signed(*value),
            Data::Float(value) => self.float(*value),
            Data::Text(text) => self.text(text),
            Data::Entity(bits) => self.entity_bits(*bits),
            Data::List(items) => self.list(items.iter().map(|item| self.data(item, is_ours))),
            Data::Fields(all) => {
                let mut fields = self.fields();
                for (name, value) in all.iter().filter(|(name, _)| !(is_ours && is_unhashed(name))) {
                    fields
                        .add(name, self.data(value, if is_ours { name != VARIABLES } else { name == LINK }));
                }
                fields.end()
            }
            Data::Unwritable(what) => self.unwritable(0, || what.clone()),
        }
    }
}

pub(super) struct Items {
    writer: Writer,
    tree: Vec<Data>,
    hash: u64,
}

impl Items {
    #[inline]
    pub fn add(&mut self, item: Written) {
        match item {
            Written::Tree(data) => self.tree.push(data),
            Written::Hash(hash) => self.hash = mix(self.hash, hash),
        }
    }

    #[inline]
    pub fn end(self) -> Written {
        self.writer.plain(6, self.hash, || Data::List(self.tree))
    }
}

/// Their order does not matter.
pub(super) struct Fields {
    writer: Writer,
    tree: Vec<(String, Data)>,
    sum: u64,
}

impl Fields {
    #[inline(always)]
    pub fn add(&mut self, name: &str, value: Written) {
        match value {
            Written::Tree(data) => self.insert(name, data),
            Written::Hash(hash) => self.sum = self.sum.wrapping_add(mix(hash_text(0, name), hash)),
        }
    }

    /// For one of the library's own that no hash includes.
    #[inline]
    pub fn add_unhashed(&mut self, name: &str, value: impl FnOnce() -> Option<Data>) {
        debug_assert!(is_unhashed(name));
        if let Writer::Tree = self.writer
            && let Some(data) = value()
        {
            self.insert(name, data);
        }
    }

    /// A place among all starts, which no hash includes.
    #[inline]
    pub fn add_order(&mut self, order: Age) {
        self.add_unhashed("order", || Some(Data::Unsigned(order.0)));
    }

    #[inline(never)]
    fn insert(&mut self, name: &str, data: Data) {
        self.tree.push((name.to_owned(), data));
    }

    #[inline]
    pub fn end(self) -> Written {
        self.writer.plain(7, self.sum, || Data::Fields(self.tree.into_iter().collect()))
    }
}
