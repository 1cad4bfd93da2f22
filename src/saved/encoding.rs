//! [`Data`] in serde's formats: as it is in those that people read, and with its variant in binary ones.

use super::data::{Data, MAX_DEPTH};
use core::{cell::Cell, fmt};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use std::collections::BTreeMap;

/// No field of a Rust type can have this name.
const ENTITY: &str = "$entity";

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            _ if !serializer.is_human_readable() => Self::serialize(self, serializer),
            Self::Bool(value) => value.serialize(serializer),
            Self::Unsigned(value) => value.serialize(serializer),
            Self::Negative(value) => value.serialize(serializer),
            Self::Float(value) => value.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::Entity(bits) => serializer.collect_map([(ENTITY, bits)]),
            Self::List(items) => items.serialize(serializer),
            Self::Fields(fields) => fields.serialize(serializer),
            Self::Opaque(..) => Self::serialize(self, serializer),
        }
    }
}

thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Beyond what is written: the list of coroutines, and the number inside an entity.
        let depth = DEPTH.get();
        if depth > MAX_DEPTH + 2 {
            return Err(Error::custom("a saved coroutine has too many values inside each other"));
        }
        DEPTH.set(depth + 1);
        let data = match deserializer.is_human_readable() {
            true => deserializer.deserialize_any(AnyValue),
            false => Self::deserialize(deserializer),
        };
        DEPTH.set(depth);
        data
    }
}

/// It also takes what is never written, so that foreign data fails one coroutine and not the whole file.
struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Data;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the data of saved coroutines")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Data, E> {
        Ok(Data::Bool(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Data, E> {
        Ok(Data::Unsigned(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Data, E> {
        Ok(value.try_into().map_or(Data::Negative(value), Data::Unsigned))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Data, E> {
        Ok(Data::Float(value))
    }

    fn visit_str<E>(self, text: &str) -> Result<Data, E> {
        Ok(Data::Text(text.to_owned()))
    }

    fn visit_unit<E>(self) -> Result<Data, E> {
        Ok(Data::Fields(BTreeMap::new()))
    }

    fn visit_none<E>(self) -> Result<Data, E> {
        Ok(Data::Text("None".into()))
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Data, D::Error> {
        Ok(Data::field("Some", Data::List(vec![Deserialize::deserialize(inner)?])))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Data, A::Error> {
        core::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Data::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Data, A::Error> {
        let fields = core::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Data::Fields)?;
        Ok(if let Some(&Data::Unsigned(bits)) = fields.get(ENTITY) { Data::Entity(bits) } else { fields })
    }
}
