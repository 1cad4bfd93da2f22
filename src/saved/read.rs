//! Reading a tree as a value of some type.
//!
//! Each part becomes a real value before the one around it does. Bevy would otherwise replace a part that
//! does not fit with the default of the whole, and say nothing.

use super::{
    data::Data,
    types::{ReflectLink, Saveable, Types, with_set_items},
    write::SERDE,
    writer::LINK,
};
use crate::sync::Lock;
use bevy_ecs::entity::{Entity, EntityIndexSet};
use bevy_reflect::{
    NamedField, PartialReflect, ReflectDeserialize, ReflectFromReflect, ReflectMut, Type, TypeInfo,
    UnnamedField,
    array::DynamicArray,
    enums::{DynamicEnum, DynamicVariant, EnumInfo, VariantInfo},
    list::DynamicList,
    map::DynamicMap,
    serde::SerializationData,
    set::DynamicSet,
    std_traits::ReflectDefault,
    structs::DynamicStruct,
    tuple::DynamicTuple,
    tuple_struct::DynamicTupleStruct,
};
use core::time::Duration;
use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

type Value = Box<dyn PartialReflect>;

/// The error completes a sentence about the value, such as "has no field `x`".
type Read<T> = Result<T, String>;

/// For a user's value, whose type may have been patched.
pub(super) fn from_data<T: Saveable>(data: &Data) -> Read<T> {
    typed(Types::of::<T>().read(data)?)
}

/// For the library's own data, in which an unknown field is damage.
pub(super) fn from_own_data<T: Saveable>(data: &Data) -> Read<T> {
    let types = Types::of::<T>();
    typed(Reader { types, is_strict: true }.value(data, types.info.ty())?)
}

fn typed<T: Saveable>(value: Value) -> Read<T> {
    T::take_from_reflect(value).map_err(|_| format!("is no `{}`", T::short_type_path()))
}

impl Types {
    pub(super) fn read(&self, data: &Data) -> Read<Value> {
        Reader { types: self, is_strict: false }.value(data, self.info.ty())
    }
}

struct Reader<'a> {
    types: &'a Types,
    is_strict: bool,
}

fn wrong(data: &Data, ty: &Type) -> String {
    format!("has {} where a `{}` belongs", data.brief(), ty.short_path())
}

/// No patch of a game changes the fields of Bevy's types, so data with others is of another type.
fn is_bevys(ty: &Type) -> bool {
    const CRATES: [&str; 9] = [
        "glam",
        "bevy_math",
        "bevy_color",
        "bevy_transform",
        "bevy_time",
        "bevy_ui",
        "bevy_ecs",
        "bevy_curve",
        "bevy_shape",
    ];
    ty.crate_name().is_some_and(|name| CRATES.contains(&name))
}

impl Reader<'_> {
    fn value(&self, data: &Data, ty: &Type) -> Read<Value> {
        if let Some(value) = read_plain(data, ty) {
            return Ok(value);
        }
        if let Some(link) = self.types.data::<ReflectLink>(ty) {
            return (link.from_data)(data.get(LINK).unwrap_or(data));
        }
        if let Some(text) = data.get(SERDE).and_then(Data::text) {
            return self.by_serde(text, ty);
        }
        let Some(info) = self.types.info_of(ty) else { return Err(wrong(data, ty)) };
        let mut missing = None;
        let dynamic: Value = match (info, data) {
            (TypeInfo::Struct(it), Data::Fields(fields)) => {
                Box::new(self.named(fields, it.iter().as_slice(), ty, &mut missing)?)
            }
            (TypeInfo::Tuple(it), Data::List(items)) if it.field_len() == items.len() => {
                Box::new(self.unnamed(items, it.iter().as_slice(), ty, &mut missing)?)
            }
            (TypeInfo::TupleStruct(it), Data::List(items)) => Box::new(DynamicTupleStruct::from(
                self.unnamed(items, it.iter().as_slice(), ty, &mut missing)?,
            )),
            (TypeInfo::List(it), Data::List(items)) => {
                Box::new(DynamicList::from_iter(self.items(items, &it.item_ty())?))
            }
            (TypeInfo::Array(it), Data::List(items)) if it.capacity() == items.len() => {
                Box::new(DynamicArray::new(self.items(items, &it.item_ty())?.into()))
            }
            (TypeInfo::Set(it), Data::List(items)) => return self.set(items, ty, &it.value_ty()),
            (TypeInfo::Map(it), Data::List(items)) => {
                return self.map(items, ty, [it.key_ty(), it.value_ty()]);
            }
            (TypeInfo::Enum(it), _) => Box::new(self.variant(data, it, &mut missing)?),
            _ => return Err(wrong(data, ty)),
        };
        // Bevy has no type data for these, and no default to fall back on either.
        if matches!(info, TypeInfo::Tuple(_) | TypeInfo::Array(_)) {
            return Ok(dynamic);
        }
        let value = self.real(&*dynamic, ty);
        let Some(missing) = missing else { return value.ok_or_else(|| wrong(data, ty)) };
        let hint = if self.is_strict || is_bevys(ty) {
            ""
        } else {
            ": if it is new, mark it with `#[reflect(default)]`"
        };
        let value =
            value.filter(|_| !is_bevys(ty)).ok_or_else(|| format!("has no field `{missing}`{hint}"))?;
        if !self.is_strict && self.types.data::<ReflectDefault>(ty).is_some() {
            log::warn!("a saved `{}` has no field `{missing}`, which takes its default.", ty.short_path());
        }
        Ok(value)
    }

    fn real(&self, dynamic: &dyn PartialReflect, ty: &Type) -> Option<Value> {
        Some(self.types.data::<ReflectFromReflect>(ty)?.from_reflect(dynamic)?.into_partial_reflect())
    }

    fn by_serde(&self, text: &str, ty: &Type) -> Read<Value> {
        let refused =
            |why: &dyn core::fmt::Display| format!("has `{text}`, which is no `{}`: {why}", ty.short_path());
        let serde =
            self.types.data::<ReflectDeserialize>(ty).ok_or_else(|| refused(&"that has no `Deserialize`"))?;
        let mut deserializer = ron::Deserializer::from_str(text).map_err(|error| refused(&error))?;
        Ok(serde.deserialize(&mut deserializer).map_err(|error| refused(&error))?.into_partial_reflect())
    }

    fn skipped(&self, ty: &Type, field: usize) -> Option<Value> {
        Some(self.types.data::<SerializationData>(ty)?.generate_default(field)?.into_partial_reflect())
    }

    /// `missing` gets the first field that the data lacks. That is only an error if it has no default.
    fn named(
        &self,
        fields: &BTreeMap<String, Data>,
        known: &[NamedField],
        ty: &Type,
        missing: &mut Option<String>,
    ) -> Read<DynamicStruct> {
        let mut value = DynamicStruct::default();
        for (index, field) in known.iter().enumerate() {
            let name = field.name();
            if let Some(data) = fields.get(name) {
                value.insert_boxed(
                    name,
                    self.value(data, field.ty()).map_err(|why| format!("{why}, in `{name}`"))?,
                );
            } else if let Some(default) = self.skipped(ty, index) {
                value.insert_boxed(name, default);
            } else {
                missing.get_or_insert_with(|| name.to_owned());
            }
        }
        let unknown = fields.keys().find(|name| known.iter().all(|field| field.name() != *name));
        match (unknown, missing) {
            (Some(unknown), _) if self.is_strict || is_bevys(ty) => {
                Err(format!("has an unknown field `{unknown}`"))
            }
            (Some(unknown), Some(missing)) => Err(format!(
                "has a field `{unknown}` and no `{missing}`, as if that were renamed: keep the old field until \
                 no save has it"
            )),
            _ => Ok(value),
        }
    }

    /// Fields that have no names can only be added at the end.
    fn unnamed(
        &self,
        items: &[Data],
        known: &[UnnamedField],
        ty: &Type,
        missing: &mut Option<String>,
    ) -> Read<DynamicTuple> {
        let mut value = DynamicTuple::default();
        let mut rest = items.iter();
        for (index, field) in known.iter().enumerate() {
            if let Some(default) = self.skipped(ty, index).filter(|_| items.len() < known.len()) {
                value.insert_boxed(default);
            } else if let Some(item) = rest.next() {
                value.insert_boxed(self.value(item, field.ty())?);
            } else {
                *missing = Some(index.to_string());
                break;
            }
        }
        match rest.next() {
            Some(_) => Err(format!("has a list of {} where a `{}` belongs", items.len(), ty.short_path())),
            None => Ok(value),
        }
    }

    fn variant(&self, data: &Data, info: &EnumInfo, missing: &mut Option<String>) -> Read<DynamicEnum> {
        let ty = info.ty();
        let (name, inner) = match data {
            Data::Text(name) => (name, None),
            _ if let [(name, inner)] = data.fields().collect::<Vec<_>>()[..] => (name, Some(inner)),
            _ => return Err(wrong(data, ty)),
        };
        let variant = match (info.variant(name), inner) {
            (Some(VariantInfo::Unit(_)), None) => DynamicVariant::Unit,
            (Some(VariantInfo::Struct(it)), Some(Data::Fields(fields))) => {
                self.named(fields, it.iter().as_slice(), ty, missing)?.into()
            }
            (Some(VariantInfo::Tuple(it)), Some(Data::List(items))) => {
                self.unnamed(items, it.iter().as_slice(), ty, missing)?.into()
            }
            (None, _) => {
                let ty = ty.short_path();
                return Err(format!(
                    "has \"{name}\" where a `{ty}` belongs: if that was a variant, put it back"
                ));
            }
            _ => return Err(wrong(data, ty)),
        };
        Ok(DynamicEnum::new(name, variant))
    }

    fn items(&self, items: &[Data], ty: &Type) -> Read<Vec<Value>> {
        items.iter().map(|item| self.value(item, ty)).collect()
    }

    /// A real table is filled, since a dynamic one has an order of its own, and cannot hash all keys.
    fn set(&self, items: &[Data], ty: &Type, item_type: &Type) -> Read<Value> {
        // Format 1 wrote sets that Bevy has no way to make.
        let mut set =
            self.real(&DynamicSet::default(), ty).unwrap_or_else(|| Box::new(DynamicSet::default()));
        if let ReflectMut::Set(set) = set.reflect_mut() {
            for item in self.items(items, item_type)? {
                if !set.insert_boxed(item) {
                    return Err(format!("has two items that are now the same `{}`", item_type.short_path()));
                }
            }
        }
        Ok(set)
    }

    fn map(&self, pairs: &[Data], ty: &Type, [key_type, value_type]: [Type; 2]) -> Read<Value> {
        let mut map = self.real(&DynamicMap::default(), ty).ok_or("has a table that cannot be made")?;
        if let ReflectMut::Map(map) = map.reflect_mut() {
            for pair in pairs {
                let [key, value] = pair.items() else { return Err(wrong(pair, ty)) };
                if map.insert_boxed(self.value(key, &key_type)?, self.value(value, &value_type)?).is_some() {
                    return Err(format!("has two keys that are now the same `{}`", key_type.short_path()));
                }
            }
        }
        Ok(map)
    }
}

fn read_plain(data: &Data, ty: &Type) -> Option<Value> {
    macro_rules! read_as {
        ($($ty:ty),+ => $value:expr) => {$(
            if ty.is::<$ty>() {
                let value: $ty = $value;
                return Some(Box::new(value));
            }
        )+};
    }
    read_as!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize => to_integer(data)?.try_into().ok()?);
    read_as!(bool => if let Data::Bool(value) = data { *value } else { return None });
    read_as!(f32 => to_single(to_float(data)?)?);
    read_as!(f64 => to_float(data)?);
    read_as!(char, String => data.text()?.parse().ok()?);
    read_as!(Cow<'static, str> => data.text()?.to_owned().into());
    read_as!(&'static str => lasting(data.text()?));
    read_as!(Entity => if let Data::Entity(bits) = data { Entity::try_from_bits(*bits)? } else { return None });
    read_as!(Duration => to_duration(data)?);
    read_as!(Data => data.clone());
    read_as!(EntityIndexSet => if let [items] = data.items() { to_set(items)? } else { return None });
    macro_rules! read_sets {
        ($($item:ty),*) => { read_as!($(BTreeSet<$item>),* => to_set(data)?) };
    }
    with_set_items!(read_sets);
    None
}

fn to_set<T: Saveable, Set: FromIterator<T> + IntoIterator<Item = T>>(data: &Data) -> Option<Set> {
    let Data::List(items) = data else { return None };
    items.iter().map(|item| typed(read_plain(item, T::type_info().ty())?).ok()).collect()
}

fn to_integer(data: &Data) -> Option<i128> {
    match *data {
        Data::Unsigned(value) => Some(value.into()),
        Data::Negative(value) => Some(value.into()),
        _ => None,
    }
}

fn to_float(data: &Data) -> Option<f64> {
    if let Data::Float(value) = data { Some(*value) } else { to_integer(data).map(|value| value as f64) }
}

fn to_single(value: f64) -> Option<f32> {
    Some(value as f32).filter(|single| single.is_finite() || !value.is_finite())
}

fn to_duration(data: &Data) -> Option<Duration> {
    let [Data::Unsigned(seconds), Data::Unsigned(nanos)] = *data.items() else { return None };
    Duration::from_secs(seconds).checked_add(Duration::from_nanos(nanos))
}

/// Each text is leaked once, however often it is loaded.
pub(super) fn lasting(text: &str) -> &'static str {
    static TEXTS: Lock<BTreeSet<&str>> = Lock::new(BTreeSet::new());
    TEXTS.with(|texts| {
        let lasting = texts.get(text).copied().unwrap_or_else(|| text.to_owned().leak());
        texts.insert(lasting);
        lasting
    })
}
