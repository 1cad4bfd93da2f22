//! What Bevy's type data says of a variable's type, and of the types inside it.

use super::{
    data::Data,
    writer::{Writer, Written},
};
use crate::{age::Age, error::Site, sync::Lock};
use bevy_ecs::{entity::EntityIndexSet, prelude::*};
use bevy_platform::collections::{HashMap, HashSet};
use bevy_reflect::{
    CreateTypeData, FromReflect, PartialReflect, Reflect, ReflectDeserialize, ReflectFromReflect,
    ReflectSerialize, Reflectable, Type, TypeData, TypeInfo, TypeRegistry, enums::VariantInfo,
    serde::SerializationData,
};
use core::{
    any::{Any, TypeId},
    ops::Deref,
    time::Duration,
};
use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

/// A value that can be copied, written and read.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be saved: it needs `#[derive(Clone, Reflect)]`",
    label = "a saved body keeps this while it waits"
)]
pub trait Saveable: FromReflect + Reflectable + Clone {}

#[diagnostic::do_not_recommend]
impl<T: FromReflect + Reflectable + Clone> Saveable for T {}

/// A value that stands for something outside its frame: a guard, a subscription or a handle. In a snapshot
/// it is **dormant**, and only describes that thing.
pub(super) trait Link: Reflect + Sized {
    /// A dormant copy.
    fn detached(&self) -> Self;

    /// Makes a dormant one live, for the coroutine that is current.
    fn connect(&mut self, connecting: &mut Connecting);

    /// In the form that `format.rs` has for it.
    fn write(&self, writer: Writer) -> Written;

    fn from_data(data: &Data) -> Result<Self, String>;

    /// For a dormant one. Gives whether any has changed.
    fn map_entities(&mut self, mapper: &mut dyn EntityMapper) -> bool;

    /// See [`Types::samples`].
    fn samples() -> Vec<Data> {
        Vec::new()
    }

    /// Has a world keep for a load what would otherwise pass unheard before that is complete.
    fn prepare(_: &mut World) {}
}

/// What the links of one entity's load need to become live.
pub(super) struct Connecting {
    /// The entity that they were saved on, and the one that they are on now.
    pub saved_on: Option<Entity>,
    pub entity: Entity,
    /// When the component was given its value.
    pub since: Age,
    /// The line of the await, which stands in for those that a file does not hold.
    pub site: Site,
    /// Those that are live again, for their clones to share.
    pub shared: HashMap<Age, Box<dyn Any>>,
    /// The guards of the coroutine's own `on_drop`s, for their variables to take.
    pub clean_ups: HashMap<Age, Box<dyn Any>>,
}

impl Connecting {
    pub fn new(entity: Entity, since: Age) -> Self {
        let site = core::panic::Location::caller();
        Self { saved_on: None, entity, since, site, shared: HashMap::new(), clean_ups: HashMap::new() }
    }

    /// What was the coroutine's own entity still is, even if nobody has mapped it.
    pub fn entity(&self, saved: Entity) -> Entity {
        if Some(saved) == self.saved_on { self.entity } else { saved }
    }

    /// Makes a link live with `connect`, unless a clone of it has been.
    pub fn once<T: Any + Clone>(&mut self, id: Age, connect: impl FnOnce(&mut Self) -> T) -> T {
        if let Some(live) = self.shared.get(&id).and_then(|live| live.downcast_ref::<T>()) {
            return live.clone();
        }
        let live = connect(self);
        self.shared.insert(id, Box::new(live.clone()));
        live
    }
}

/// A [`Link`]'s type data.
#[derive(Clone)]
pub(super) struct ReflectLink {
    pub detach: fn(&mut dyn PartialReflect),
    pub connect: fn(&mut dyn PartialReflect, &mut Connecting),
    pub map_entities: fn(&mut dyn PartialReflect, &mut dyn EntityMapper) -> bool,
    pub write: fn(&dyn PartialReflect, Writer) -> Written,
    pub from_data: fn(&Data) -> Result<Box<dyn PartialReflect>, String>,
    pub samples: fn() -> Vec<Data>,
    pub prepare: fn(&mut World),
}

impl<T: Link> CreateTypeData<T> for ReflectLink {
    fn create_type_data((): ()) -> Self {
        const IS_T: &str = "type data is looked up by the value's type";
        Self {
            detach: |value| {
                let link = value.try_downcast_mut::<T>().expect(IS_T);
                *link = link.detached();
            },
            connect: |value, connecting| value.try_downcast_mut::<T>().expect(IS_T).connect(connecting),
            map_entities: |value, mapper| value.try_downcast_mut::<T>().expect(IS_T).map_entities(mapper),
            write: |value, writer| value.try_downcast_ref::<T>().expect(IS_T).write(writer),
            from_data: |data| Ok(Box::new(T::from_data(data)?)),
            samples: T::samples,
            prepare: T::prepare,
        }
    }
}

/// Gives the macro `$then` the types whose `BTreeSet`s are written, though Bevy cannot look into one.
macro_rules! with_set_items {
    ($then:ident) => {
        $then!(
            u8,
            u16,
            u32,
            u64,
            usize,
            i8,
            i16,
            i32,
            i64,
            isize,
            char,
            String,
            &'static str,
            Cow<'static, str>,
            Entity
        )
    };
}
pub(super) use with_set_items;

/// Whether the type has no fields that reflection can see, and is still written without serde.
pub(super) fn is_plain(ty: &Type) -> bool {
    macro_rules! is_any {
        ($($item:ty),*) => { $(ty.is::<$item>() || ty.is::<BTreeSet<$item>>())||* };
    }
    with_set_items!(is_any)
        || ty.is::<bool>()
        || ty.is::<f32>()
        || ty.is::<f64>()
        || ty.is::<Duration>()
        || ty.is::<Data>()
        || ty.is::<EntityIndexSet>()
}

/// One type, and all that reflection reaches from it.
pub struct Types {
    pub(super) info: &'static TypeInfo,
    registry: TypeRegistry,
    /// Those that are written through serde, since their fields cannot be.
    by_serde: HashSet<TypeId>,
    pub(super) has_links: bool,
    pub(super) has_entities: bool,
    /// Whether some of its values cannot be written.
    pub(super) has_unwritable: bool,
    has_skipped_fields: bool,
}

impl Types {
    pub(super) fn of<T: Reflectable>() -> &'static Self {
        // There is one for each type in a program's text, so they are never freed.
        static ALL: Lock<BTreeMap<TypeId, &Types>> = Lock::new(BTreeMap::new());
        if let Some(types) = ALL.with(|all| all.get(&TypeId::of::<T>()).copied()) {
            return types;
        }
        let mut registry = TypeRegistry::empty();
        registry.register::<T>();
        let types = Self::new(T::type_info(), registry);
        ALL.with(|all| *all.entry(TypeId::of::<T>()).or_insert_with(|| Box::leak(Box::new(types))))
    }

    fn new(info: &'static TypeInfo, registry: TypeRegistry) -> Self {
        let has_links = registry.iter_with_data::<ReflectLink>().next().is_some();
        let has_skipped_fields = registry.iter_with_data::<SerializationData>().next().is_some();
        let mut types = Self {
            info,
            by_serde: HashSet::new(),
            has_links,
            has_entities: false,
            has_unwritable: false,
            has_skipped_fields,
            registry,
        };
        types.has_unwritable = !types.study(info.ty(), &mut HashMap::new());
        let holds_entities = |ty: &Type| ty.is::<Entity>() || ty.is::<BTreeSet<Entity>>();
        types.has_entities = types.has_links
            || types.registry.iter().any(|registration| {
                let info = registration.type_info();
                holds_entities(info.ty())
                    || matches!(info, TypeInfo::Set(set) if holds_entities(&set.value_ty()))
            });
        types
    }

    /// Notes which types need serde, and gives whether every value of this one can be written.
    fn study(&mut self, ty: &Type, seen: &mut HashMap<TypeId, bool>) -> bool {
        if is_plain(ty) || self.data::<ReflectLink>(ty).is_some() {
            return true;
        }
        if let Some(&is_writable) = seen.get(&ty.id()) {
            return is_writable;
        }
        seen.insert(ty.id(), true);
        let mut is_writable = false;
        if let Some(info) = self.info_of(ty).filter(|info| !matches!(info, TypeInfo::Opaque(_))) {
            is_writable = self.can_make(info);
            for inner in self.inner_types(info) {
                is_writable &= self.study(&inner, seen);
            }
        }
        if !is_writable
            && self.data::<ReflectSerialize>(ty).is_some()
            && self.data::<ReflectDeserialize>(ty).is_some()
        {
            self.by_serde.insert(ty.id());
            is_writable = true;
        }
        seen.insert(ty.id(), is_writable);
        is_writable
    }

    /// An `IndexSet` can only be made from a dynamic set, which has lost the order.
    pub(super) fn can_make(&self, info: &TypeInfo) -> bool {
        !matches!(info, TypeInfo::Set(_))
            || self.data::<ReflectFromReflect>(info.ty()).is_some()
            || info.is::<<EntityIndexSet as Deref>::Target>()
    }

    fn inner_types(&self, info: &TypeInfo) -> Vec<Type> {
        let is_written = |(index, _): &(usize, Type)| !self.is_skipped(info.ty(), *index);
        let written =
            |fields: Vec<Type>| fields.into_iter().enumerate().filter(is_written).map(|(_, ty)| ty).collect();
        match info {
            TypeInfo::Struct(it) => written(it.iter().map(|field| *field.ty()).collect()),
            TypeInfo::TupleStruct(it) => written(it.iter().map(|field| *field.ty()).collect()),
            TypeInfo::Tuple(it) => it.iter().map(|field| *field.ty()).collect(),
            TypeInfo::List(it) => vec![it.item_ty()],
            TypeInfo::Array(it) => vec![it.item_ty()],
            TypeInfo::Set(it) => vec![it.value_ty()],
            TypeInfo::Map(it) => vec![it.key_ty(), it.value_ty()],
            TypeInfo::Enum(it) => {
                let mut all = Vec::new();
                for variant in it.iter() {
                    match variant {
                        VariantInfo::Struct(it) => all.extend(it.iter().map(|field| *field.ty())),
                        VariantInfo::Tuple(it) => all.extend(it.iter().map(|field| *field.ty())),
                        VariantInfo::Unit(_) => {}
                    }
                }
                all
            }
            TypeInfo::Opaque(_) => Vec::new(),
        }
    }

    pub(super) fn info_of(&self, ty: &Type) -> Option<&'static TypeInfo> {
        self.registry.get_type_info(ty.id())
    }

    pub(super) fn data<D: TypeData>(&self, ty: &Type) -> Option<&D> {
        self.registry.get_type_data(ty.id())
    }

    pub(super) fn link(&self, value: &dyn PartialReflect) -> Option<&ReflectLink> {
        self.data(value.get_represented_type_info().filter(|_| self.has_links)?.ty())
    }

    pub(super) fn links(&self) -> impl Iterator<Item = &ReflectLink> {
        self.registry.iter_with_data::<ReflectLink>().map(|(_, link)| link)
    }

    /// Whether any type here is written in another way than by all its fields.
    pub(super) fn has_exceptions(&self) -> bool {
        self.has_skipped_fields || !self.by_serde.is_empty()
    }

    pub(super) fn is_by_serde(&self, ty: &Type) -> bool {
        self.by_serde.contains(&ty.id())
    }

    /// Whether a field has `#[reflect(skip_serializing)]`.
    pub(super) fn is_skipped(&self, ty: &Type, field: usize) -> bool {
        self.has_skipped_fields
            && self.data::<SerializationData>(ty).is_some_and(|it| it.is_field_skipped(field))
    }
}

impl core::fmt::Debug for Types {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(self.info.type_path())
    }
}

/// Whether the order of a table's items is part of its value.
pub(super) fn keeps_order(table: &dyn PartialReflect) -> bool {
    table.reflect_crate_name() == Some("indexmap")
}
