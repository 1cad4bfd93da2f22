//! Made-up data of a type, which between them have all its variants and the ends of its ranges. A later
//! build that reads them all reads any save of that type.

use super::{
    data::Data,
    types::{ReflectLink, Types},
    writer::{LINK, Writer},
};
use bevy_ecs::entity::Entity;
use bevy_reflect::{
    NamedField, Type, TypeInfo, UnnamedField, enums::VariantInfo, std_traits::ReflectDefault,
};
use core::time::Duration;
use std::{borrow::Cow, collections::BTreeSet};

impl Types {
    /// There are none if a part can only be written from a real value.
    pub(super) fn samples(&self) -> Vec<Data> {
        Sampler { types: self, inside: Vec::new() }.of(self.info.ty())
    }
}

struct Sampler<'a> {
    types: &'a Types,
    /// The types whose samples are being made, so that a recursion ends.
    inside: Vec<Type>,
}

/// As many rows as the longest column needs.
fn rows(columns: &[Vec<Data>]) -> Vec<Vec<Data>> {
    if columns.iter().any(Vec::is_empty) {
        return Vec::new();
    }
    let count = columns.iter().map(Vec::len).max().unwrap_or(1);
    (0..count).map(|row| columns.iter().map(|column| column[row % column.len()].clone()).collect()).collect()
}

/// A collection of each item, or an empty one.
fn collections(items: Vec<Data>) -> Vec<Data> {
    if items.is_empty() {
        return vec![Data::List(items)];
    }
    items.into_iter().map(|item| Data::List(vec![item])).collect()
}

fn plain(ty: &Type) -> Option<Vec<Data>> {
    macro_rules! sample {
        ($($ty:ty),+ => |$it:ident| $samples:expr) => {$({
            #[allow(dead_code, reason = "some samples do not depend on the type")]
            type $it = $ty;
            if ty.is::<$ty>() {
                return Some($samples);
            } else if ty.is::<BTreeSet<$ty>>() {
                return Some(collections($samples));
            }
        })+};
    }
    sample!(u8, u16, u32, usize => |It| vec![Data::Unsigned(It::MAX as u64)]);
    sample!(u64 => |It| vec![Data::Unsigned(It::MAX)]);
    sample!(i8, i16, i32, isize => |It| vec![Data::Negative(It::MIN as i64)]);
    sample!(i64 => |It| vec![Data::Negative(It::MIN)]);
    sample!(f32, f64 => |It| vec![Data::Float(0.5)]);
    sample!(bool => |It| vec![Data::Bool(true)]);
    sample!(char => |It| vec![Data::Text("c".into())]);
    sample!(String, &'static str, Cow<'static, str> => |It| vec![Data::Text("any text".into())]);
    sample!(Entity => |It| vec![Data::Entity(Entity::PLACEHOLDER.to_bits())]);
    sample!(Duration => |It| vec![Data::List(vec![Data::Unsigned(1), Data::Unsigned(0)])]);
    None
}

impl Sampler<'_> {
    fn of(&mut self, ty: &Type) -> Vec<Data> {
        if let Some(samples) = plain(ty) {
            return samples;
        }
        if let Some(link) = self.types.data::<ReflectLink>(ty) {
            return (link.samples)().into_iter().map(|sample| Data::field(LINK, sample)).collect();
        }
        if self.types.is_by_serde(ty) {
            let default = self.types.data::<ReflectDefault>(ty).map(ReflectDefault::default);
            return default
                .iter()
                .map(|it| self.types.write(it.as_partial_reflect(), Writer::Tree).into_tree())
                .collect();
        }
        let Some(info) = self.types.info_of(ty).filter(|_| !self.inside.contains(ty)) else {
            return Vec::new();
        };
        self.inside.push(*ty);
        let samples = match info {
            TypeInfo::Struct(it) => self.named(it.iter().as_slice(), ty),
            TypeInfo::TupleStruct(it) => self.unnamed(it.iter().as_slice(), ty),
            TypeInfo::Tuple(it) => self.unnamed(it.iter().as_slice(), ty),
            TypeInfo::List(it) => collections(self.of(&it.item_ty())),
            TypeInfo::Set(it) => collections(self.of(&it.value_ty())),
            TypeInfo::Array(it) => {
                self.of(&it.item_ty()).into_iter().map(|item| Data::List(vec![item; it.capacity()])).collect()
            }
            TypeInfo::Map(it) => {
                let pairs = rows(&[self.of(&it.key_ty()), self.of(&it.value_ty())]);
                collections(pairs.into_iter().map(Data::List).collect())
            }
            TypeInfo::Enum(it) => it.iter().flat_map(|variant| self.variant(variant, ty)).collect(),
            TypeInfo::Opaque(_) => Vec::new(),
        };
        self.inside.pop();
        samples
    }

    fn variant(&mut self, variant: &VariantInfo, ty: &Type) -> Vec<Data> {
        let inner = match variant {
            VariantInfo::Unit(_) => return vec![Data::Text(variant.name().into())],
            VariantInfo::Struct(it) => self.named(it.iter().as_slice(), ty),
            VariantInfo::Tuple(it) => self.unnamed(it.iter().as_slice(), ty),
        };
        inner.into_iter().map(|inner| Data::field(variant.name(), inner)).collect()
    }

    fn named(&mut self, fields: &[NamedField], ty: &Type) -> Vec<Data> {
        let written: Vec<_> =
            (0..fields.len()).filter(|&it| !self.types.is_skipped(ty, it)).map(|it| &fields[it]).collect();
        let columns: Vec<_> = written.iter().map(|field| self.of(field.ty())).collect();
        let names = || written.iter().map(|field| field.name().to_owned());
        rows(&columns).into_iter().map(|row| Data::Fields(names().zip(row).collect())).collect()
    }

    fn unnamed(&mut self, fields: &[UnnamedField], ty: &Type) -> Vec<Data> {
        let types = self.types;
        let written = fields.iter().filter(|field| !types.is_skipped(ty, field.index()));
        let columns: Vec<_> = written.map(|field| self.of(field.ty())).collect();
        rows(&columns).into_iter().map(Data::List).collect()
    }
}
