//! Writing any reflected value.

use super::{
    data::Data,
    types::{Saveable, Types, keeps_order, with_set_items},
    writer::{LINK, Writer, Written},
};
use bevy_ecs::entity::Entity;
use bevy_reflect::{PartialReflect, ReflectRef, ReflectSerialize, Type, enums::VariantType};
use core::time::Duration;
use std::{borrow::Cow, collections::BTreeSet};

/// The field that holds a value as serde writes it in RON.
pub(super) const SERDE: &str = "$serde";

pub(super) fn to_data<T: Saveable>(value: &T) -> Data {
    Types::of::<T>().write(value, Writer::Tree).into_tree()
}

impl Types {
    pub(super) fn write(&self, value: &dyn PartialReflect, writer: Writer) -> Written {
        let ty =
            if self.has_exceptions() { value.get_represented_type_info().map(|it| it.ty()) } else { None };
        if let Some(ty) = ty.filter(|ty| self.is_by_serde(ty)) {
            return self.write_by_serde(value, ty, writer);
        }
        let is_written = |index: usize| !ty.is_some_and(|ty| self.is_skipped(ty, index));
        let list = |items: &mut dyn Iterator<Item = &dyn PartialReflect>| {
            writer.list(items.map(|item| self.write(item, writer)))
        };
        match value.reflect_ref() {
            ReflectRef::Struct(it) => {
                let mut fields = writer.fields();
                for (_, (name, field)) in it.iter_fields().enumerate().filter(|&(index, _)| is_written(index))
                {
                    fields.add(name, self.write(field, writer));
                }
                fields.end()
            }
            ReflectRef::TupleStruct(it) => {
                list(&mut it.iter_fields().enumerate().filter(|&(index, _)| is_written(index)).map(|it| it.1))
            }
            ReflectRef::Tuple(it) => list(&mut it.iter_fields()),
            ReflectRef::List(it) => list(&mut it.iter()),
            ReflectRef::Array(it) => list(&mut it.iter()),
            ReflectRef::Map(it) => write_table(value, it.iter().collect(), writer, |(key, value), writer| {
                writer.list([self.write(*key, writer), self.write(*value, writer)])
            }),
            ReflectRef::Set(it)
                if value.get_represented_type_info().is_none_or(|info| self.can_make(info)) =>
            {
                write_table(value, it.iter().collect(), writer, |item, writer| self.write(*item, writer))
            }
            ReflectRef::Enum(it) => match it.variant_type() {
                VariantType::Unit => writer.text(it.variant_name()),
                VariantType::Tuple => writer
                    .one_field(it.variant_name(), list(&mut it.iter_fields().map(|field| field.value()))),
                VariantType::Struct => {
                    let mut fields = writer.fields();
                    for field in it.iter_fields() {
                        fields.add(field.name().unwrap_or_default(), self.write(field.value(), writer));
                    }
                    writer.one_field(it.variant_name(), fields.end())
                }
            },
            _ => self.write_opaque(value, writer),
        }
    }

    fn write_opaque(&self, value: &dyn PartialReflect, writer: Writer) -> Written {
        if let Some(written) = self.write_plain(value, writer) {
            return written;
        }
        if let Some(link) = self.link(value) {
            return writer.one_field(LINK, (link.write)(value, writer));
        }
        let hash = if writer.is_local() { value.reflect_hash().unwrap_or(0) } else { 0 };
        writer.unwritable(hash, || format!("a `{}`", value.reflect_short_type_path()))
    }

    fn write_plain(&self, value: &dyn PartialReflect, writer: Writer) -> Option<Written> {
        let any = value.try_as_reflect()?.as_any();
        let id = any.type_id();
        macro_rules! write_as {
            ($($ty:ty),+ => |$it:ident| $written:expr) => {$(
                if id == core::any::TypeId::of::<$ty>() {
                    let $it = any.downcast_ref::<$ty>()?;
                    return Some($written);
                }
            )+};
        }
        write_as!(u32, usize, u8, u16 => |it| writer.unsigned(*it as u64));
        write_as!(u64 => |it| writer.unsigned(*it));
        write_as!(f32 => |it| writer.float((*it).into()));
        write_as!(bool => |it| writer.bool(*it));
        write_as!(Entity => |it| writer.entity(*it));
        write_as!(i32, isize, i8, i16 => |it| writer.signed(*it as i64));
        write_as!(i64 => |it| writer.signed(*it));
        write_as!(f64 => |it| writer.float(*it));
        write_as!(String, &'static str, Cow<'static, str> => |it| writer.text(it));
        write_as!(char => |it| writer.text(it.encode_utf8(&mut [0; 4])));
        write_as!(Duration => |it| writer.list([it.as_secs(), it.subsec_nanos().into()].map(|it| writer.unsigned(it))));
        write_as!(Data => |it| writer.data(it, false));
        macro_rules! write_sets {
            ($($item:ty),*) => {
                write_as!($(BTreeSet<$item>),* => |it| writer.list(it.iter().map(|item| self.write(item, writer))))
            };
        }
        with_set_items!(write_sets);
        None
    }

    fn write_by_serde(&self, value: &dyn PartialReflect, ty: &Type, writer: Writer) -> Written {
        let serde = self.data::<ReflectSerialize>(ty).zip(value.try_as_reflect());
        match serde.map(|(serde, value)| ron::to_string(&*serde.get_serializable(value))) {
            Some(Ok(text)) => writer.one_field(SERDE, writer.text(&text)),
            Some(Err(error)) => {
                writer.unwritable(0, || format!("a `{}` that serde refuses ({error})", ty.short_path()))
            }
            None => writer.unwritable(0, || format!("a `{}`", ty.short_path())),
        }
    }
}

/// The order in a hash table differs from run to run, so its items are sorted.
fn write_table<T>(
    table: &dyn PartialReflect,
    mut items: Vec<T>,
    writer: Writer,
    write: impl Fn(&T, Writer) -> Written,
) -> Written {
    if !keeps_order(table) {
        items.sort_by_cached_key(|item| {
            [Writer::CHECKSUM, Writer::COMPARISONS[0]].map(|by| write(item, by).hash())
        });
    }
    writer.list(items.iter().map(|item| write(item, writer)))
}
