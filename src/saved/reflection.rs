//! From any reflected value to [`Data`], and back by its type.

use super::data::Data;
use crate::sync::Lock;
use bevy_ecs::entity::Entity;
use bevy_reflect::{
    FromReflect, NamedField, PartialReflect, ReflectFromReflect, ReflectRef, Reflectable, Type, TypeInfo,
    TypeRegistry, UnnamedField,
    array::DynamicArray,
    enums::{DynamicEnum, DynamicVariant, VariantInfo, VariantType},
    list::DynamicList,
    map::DynamicMap,
    set::DynamicSet,
    structs::DynamicStruct,
    tuple::DynamicTuple,
    tuple_struct::DynamicTupleStruct,
};
use core::{cell::LazyCell, time::Duration};
use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

type Value = Box<dyn PartialReflect>;

pub(super) fn to_data(value: &dyn PartialReflect) -> Data {
    let list =
        |items: &mut dyn Iterator<Item = &dyn PartialReflect>| Data::List(items.map(to_data).collect());
    // Sorted, since the order in a hash table differs from run to run.
    let sorted = |mut items: Vec<Data>| {
        items.sort_by_cached_key(|item| (item.bytes(false), item.bytes(true)));
        Data::List(items)
    };
    // Bevy can only build a table again if it can hash the keys.
    let can_hash = |key: &dyn PartialReflect| key.reflect_hash().is_some();
    match value.reflect_ref() {
        ReflectRef::Struct(it) => {
            Data::Fields(it.iter_fields().map(|(name, field)| (name.into(), to_data(field))).collect())
        }
        ReflectRef::TupleStruct(it) => list(&mut it.iter_fields()),
        ReflectRef::Tuple(it) => list(&mut it.iter_fields()),
        ReflectRef::List(it) => list(&mut it.iter()),
        ReflectRef::Array(it) => list(&mut it.iter()),
        ReflectRef::Map(it) if it.iter().all(|(key, _)| can_hash(key)) => {
            sorted(it.iter().map(|(key, value)| list(&mut [key, value].into_iter())).collect())
        }
        ReflectRef::Set(it) if it.iter().all(can_hash) => sorted(it.iter().map(to_data).collect()),
        ReflectRef::Enum(it) => match it.variant_type() {
            VariantType::Unit => Data::Text(it.variant_name().into()),
            VariantType::Tuple => {
                Data::field(it.variant_name(), list(&mut it.iter_fields().map(|field| field.value())))
            }
            VariantType::Struct => {
                let fields = it
                    .iter_fields()
                    .map(|field| (field.name().unwrap_or_default().into(), to_data(field.value())));
                Data::field(it.variant_name(), Data::Fields(fields.collect()))
            }
        },
        _ => plain_to_data(value).unwrap_or_else(|| {
            let copy = value.reflect_clone().ok().map(|copy| copy.into_partial_reflect().into());
            Data::Opaque(format!("a `{}`", value.reflect_short_type_path()), copy)
        }),
    }
}

/// Writes both directions for the types that have no fields.
macro_rules! plain_types {
    ($($($ty:ty),+: |$value:ident| $to_data:expr, $pattern:pat => $from_data:expr;)*) => {
        fn plain_to_data(value: &dyn PartialReflect) -> Option<Data> {
            $($(if let Some($value) = value.try_downcast_ref::<$ty>() {
                return Some($to_data);
            })+)*
            None
        }

        fn plain_from_data(data: &Data, ty: &Type) -> Option<Value> {
            $($(if ty.is::<$ty>() && let $pattern = data {
                let value: $ty = $from_data;
                return Some(Box::new(value));
            })+)*
            None
        }
    };
}

plain_types! {
    bool: |it| Data::Bool(*it), Data::Bool(it) => *it;
    u8, u16, u32, u64, usize, i8, i16, i32, i64, isize: |it| from_integer(*it as i128), it => to_integer(it)?.try_into().ok()?;
    f32: |it| Data::Float((*it).into()), it => to_float(it)? as f32;
    f64: |it| Data::Float(*it), it => to_float(it)?;
    char, String: |it| Data::Text(it.to_string()), Data::Text(it) => it.parse().ok()?;
    Cow<'static, str>: |it| Data::Text(it.to_string()), Data::Text(it) => it.clone().into();
    &'static str: |it| Data::Text(it.to_string()), Data::Text(it) => lasting(it);
    Entity: |it| Data::Entity(it.to_bits()), Data::Entity(it) => Entity::try_from_bits(*it)?;
    Duration: |it| to_data(&(it.as_secs(), it.subsec_nanos())), it => to_duration(it)?;
    Data: |it| it.clone(), it => it.clone();
}

fn from_integer(value: i128) -> Data {
    u64::try_from(value).map_or(Data::Negative(value as i64), Data::Unsigned)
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

fn to_duration(data: &Data) -> Option<Duration> {
    let (seconds, nanos): (u64, u32) = from_data(data).ok()?;
    Duration::from_secs(seconds).checked_add(Duration::from_nanos(nanos.into()))
}

/// Each text is leaked once, however often it is loaded.
fn lasting(text: &str) -> &'static str {
    static TEXTS: Lock<BTreeSet<&str>> = Lock::new(BTreeSet::new());
    TEXTS.with(|texts| {
        let lasting = texts.get(text).copied().unwrap_or_else(|| text.to_owned().leak());
        texts.insert(lasting);
        lasting
    })
}

/// The error completes a sentence about the value, such as "has no field `x`".
pub(super) fn from_data<T: FromReflect + Reflectable>(data: &Data) -> Result<T, String> {
    let types: fn() -> TypeRegistry = || {
        let mut types = TypeRegistry::empty();
        types.register::<T>();
        types
    };
    let mut reader = Reader { types: LazyCell::new(types), missing: None };
    let value = reader.value(data, Some(T::type_info()))?;
    // A missing field is only an error if its type has no default for it.
    T::from_reflect(&*value)
        .ok_or_else(|| reader.missing.unwrap_or_else(|| format!("is no `{}`", T::short_type_path())))
}

struct Reader {
    /// Only the keys of tables need it.
    types: LazyCell<TypeRegistry>,
    missing: Option<String>,
}

impl Reader {
    fn value(&mut self, data: &Data, info: Option<&'static TypeInfo>) -> Result<Value, String> {
        let info = info.ok_or("has no fixed type")?;
        let wrong = || format!("has {} where a `{}` belongs", brief(data), info.ty().short_path());
        Ok(match (info, data) {
            (TypeInfo::Opaque(_), _) if let Some(value) = plain_from_data(data, info.ty()) => value,
            (_, Data::Opaque(_, Some(value))) => {
                (**value).reflect_clone().map_err(|_| wrong())?.into_partial_reflect()
            }
            (TypeInfo::Struct(it), Data::Fields(fields)) => {
                Box::new(self.named(fields, it.iter().as_slice())?)
            }
            (TypeInfo::Tuple(it), Data::List(items)) if it.field_len() == items.len() => {
                Box::new(self.unnamed(items, it.iter().as_slice())?)
            }
            (TypeInfo::TupleStruct(it), Data::List(items)) if it.field_len() == items.len() => {
                Box::new(DynamicTupleStruct::from(self.unnamed(items, it.iter().as_slice())?))
            }
            (TypeInfo::List(it), Data::List(items)) => {
                Box::new(DynamicList::from_iter(self.items(items, it.item_info())?))
            }
            (TypeInfo::Array(it), Data::List(items)) if it.capacity() == items.len() => {
                Box::new(DynamicArray::new(self.items(items, it.item_info())?.into()))
            }
            (TypeInfo::Set(it), Data::List(items)) => Box::new(
                items.iter().map(|item| self.key(item, it.value_ty())).collect::<Result<DynamicSet, _>>()?,
            ),
            (TypeInfo::Map(it), Data::List(entries)) => {
                let entry = |entry: &Data| match entry {
                    Data::List(pair) if let [key, value] = &pair[..] => {
                        Ok((self.key(key, it.key_ty())?, self.value(value, it.value_info())?))
                    }
                    _ => Err(wrong()),
                };
                Box::new(entries.iter().map(entry).collect::<Result<DynamicMap, _>>()?)
            }
            (TypeInfo::Enum(it), Data::Text(name)) if let Some(VariantInfo::Unit(_)) = it.variant(name) => {
                Box::new(DynamicEnum::new(name, DynamicVariant::Unit))
            }
            (TypeInfo::Enum(it), Data::Fields(variant))
                if let [(name, inner)] = variant.iter().collect::<Vec<_>>()[..] =>
            {
                let variant = match (it.variant(name), inner) {
                    (Some(VariantInfo::Struct(it)), Data::Fields(fields)) => {
                        self.named(fields, it.iter().as_slice())?.into()
                    }
                    (Some(VariantInfo::Tuple(it)), Data::List(items)) if it.field_len() == items.len() => {
                        DynamicVariant::from(self.unnamed(items, it.iter().as_slice())?)
                    }
                    _ => return Err(wrong()),
                };
                Box::new(DynamicEnum::new(name, variant))
            }
            _ => return Err(wrong()),
        })
    }

    fn named(
        &mut self,
        fields: &BTreeMap<String, Data>,
        known: &[NamedField],
    ) -> Result<DynamicStruct, String> {
        let mut value = DynamicStruct::default();
        for (name, data) in fields {
            let field = known
                .iter()
                .find(|field| field.name() == name)
                .ok_or_else(|| format!("has an unknown field `{name}`"))?;
            let inner = self.value(data, field.type_info()).map_err(|why| format!("{why}, in `{name}`"))?;
            value.insert_boxed(field.name(), inner);
        }
        if let Some(field) = known.iter().find(|field| !fields.contains_key(field.name())) {
            self.missing.get_or_insert_with(|| format!("has no field `{}`", field.name()));
        }
        Ok(value)
    }

    fn unnamed(&mut self, items: &[Data], known: &[UnnamedField]) -> Result<DynamicTuple, String> {
        items.iter().zip(known).map(|(item, field)| self.value(item, field.type_info())).collect()
    }

    fn items(&mut self, items: &[Data], info: Option<&'static TypeInfo>) -> Result<Vec<Value>, String> {
        items.iter().map(|item| self.value(item, info)).collect()
    }

    /// A key has to be of its real type, to be hashed.
    fn key(&mut self, data: &Data, ty: Type) -> Result<Value, String> {
        let key = self.value(data, self.types.get_type_info(ty.id()))?;
        let real =
            self.types.get_type_data::<ReflectFromReflect>(ty.id()).and_then(|it| it.from_reflect(&*key));
        let key = real.map_or(key, |real| real.into_partial_reflect());
        key.reflect_hash()
            .map(|_| key)
            .ok_or_else(|| format!("has a key of type `{}`, which cannot be hashed", ty.short_path()))
    }
}

fn brief(data: &Data) -> String {
    match data {
        Data::Bool(value) => value.to_string(),
        Data::Unsigned(value) => value.to_string(),
        Data::Negative(value) => value.to_string(),
        Data::Float(value) => format!("{value:?}"),
        Data::Text(text) => format!("{:?}", text.chars().take(40).collect::<String>()),
        Data::Entity(_) => "an entity".into(),
        Data::List(items) => format!("a list of {}", items.len()),
        Data::Fields(fields) => format!("fields {:?}", fields.keys().take(4).collect::<Vec<_>>()),
        Data::Opaque(what, _) => what.clone(),
    }
}
