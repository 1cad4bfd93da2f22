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
const SINGLE: &str = "$f32";
const DOUBLE: &str = "$f64";

/// JSON has no infinity, and its readers may round a long number wrongly.
fn write_float<S: Serializer>(value: f64, serializer: S) -> Result<S::Ok, S::Error> {
    let digits =
        format!("{value:e}").chars().take_while(|&it| it != 'e').filter(char::is_ascii_digit).count();
    if value == 0.0 || (digits <= 14 && (1e-7..1e14).contains(&value.abs())) {
        value.serialize(serializer)
    } else if value.is_finite() && f64::from(value as f32) == value {
        serializer.collect_map([(SINGLE, format!("{:?}", value as f32))])
    } else {
        serializer.collect_map([(DOUBLE, format!("{value:?}"))])
    }
}

/// The entity or the float that some fields stand for, if they do.
fn read_marked(fields: &Data) -> Option<Data> {
    if let Some(&Data::Unsigned(bits)) = fields.get(ENTITY) {
        return Some(Data::Entity(bits));
    }
    if let Some(single) = fields.get(SINGLE) {
        return Some(Data::Float(single.text()?.parse::<f32>().ok()?.into()));
    }
    Some(Data::Float(fields.get(DOUBLE)?.text()?.parse().ok()?))
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            _ if !serializer.is_human_readable() => Self::serialize(self, serializer),
            Self::Bool(value) => value.serialize(serializer),
            Self::Unsigned(value) => value.serialize(serializer),
            Self::Negative(value) => value.serialize(serializer),
            Self::Float(value) => write_float(*value, serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::Entity(bits) => serializer.collect_map([(ENTITY, bits)]),
            Self::List(items) => items.serialize(serializer),
            Self::Fields(fields) => fields.serialize(serializer),
            Self::Unwritable(_) => Self::serialize(self, serializer),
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
        Ok(read_marked(&fields).unwrap_or(fields))
    }
}
