//! Guards as values.

use super::{
    data::{Data, map_entity},
    format::{self, Covered, Reference, Undo},
    handles::{goes_on, unwritable_handle},
    names,
    read::{from_data, from_own_data},
    types::{Connecting, Link, ReflectLink, Saveable, Types},
    writer::{VARIABLES, Writer, Written},
};
use crate::{
    age::Age,
    co::{CleanupGuard, Despawning, KeptComponent, Restoring, TimeEffect, TimeGuard, TimeTarget},
    error::Site,
    handle::Stopper,
    owner::Crowd,
    runtime::{Tie, fail},
    sync::Lent,
    task::{Effect, Task},
};
use bevy_ecs::prelude::*;
use bevy_reflect::{PartialReflect, impl_reflect_opaque};
use core::any::{Any, type_name};
use std::sync::Arc;

/// The purpose of a guard from a saved body's own `on_drop`.
pub(super) struct OwnCleanUp;

#[derive(Clone)]
struct DormantGuard {
    age: Age,
    undo: Purpose,
}

#[derive(Clone)]
enum Purpose {
    Time { target: TimeTarget, effect: Effect, covers_maker: bool, site: Option<Site> },
    Despawn(Entity),
    Restore(Entity, Arc<dyn KeptComponent>),
    Stop(Reference),
    StopOrdinary(Arc<Task>),
    CleanUp,
    Nothing,
}

/// How to write and read a component that a guard restores.
#[derive(Clone, Copy)]
struct Restorable {
    types: fn() -> &'static Types,
    reflect: fn(&mut dyn Any) -> Option<&mut dyn PartialReflect>,
    read: fn(&Data) -> Result<Arc<dyn KeptComponent>, String>,
}

const RESTORE: &str = "restore";

pub(super) fn note_restorable<C: Component + Saveable>() {
    let restorable = Restorable {
        types: Types::of::<C>,
        reflect: |value| Some(value.downcast_mut::<C>()?),
        read: |data| Ok(Arc::new(Lent::new(from_data::<C>(data)?))),
    };
    names::add(RESTORE, type_name::<C>(), restorable);
}

/// Does nothing if the component's type is not known to be `Reflect`.
fn visit_component(kept: &dyn KeptComponent, mut f: impl FnMut(&Types, &mut dyn PartialReflect)) {
    if let Some((.., restorable)) = names::find::<Restorable>(RESTORE, kept.type_name()) {
        kept.visit_any(&mut |value| {
            if let Some(value) = (restorable.reflect)(value) {
                f((restorable.types)(), value);
            }
        });
    }
}

impl DormantGuard {
    fn of(tie: &Tie) -> Self {
        let guarded = match tie {
            Tie::Live(guarded) => guarded,
            Tie::Dormant(dormant) if let Some(dormant) = dormant.downcast_ref::<Self>() => {
                return dormant.clone();
            }
            _ => return Self { age: Age::NONE, undo: Purpose::Nothing },
        };
        let undo = if let Some(TimeEffect { target, guard, covers_maker, .. }) = tie.purpose() {
            let covers_maker = *covers_maker == Some(true);
            Purpose::Time {
                target: target.clone(),
                effect: guard.effect,
                covers_maker,
                site: Some(guard.site),
            }
        } else if let Some(&Despawning(entity)) = tie.purpose() {
            Purpose::Despawn(entity)
        } else if let Some(Restoring { entity, kept }) = tie.purpose() {
            Purpose::Restore(*entity, kept.clone())
        } else if let Some(Stopper { task, .. }) = tie.purpose().filter(|it: &&Stopper| goes_on(&it.task)) {
            Reference::to(task).map_or_else(|| Purpose::StopOrdinary(task.clone()), Purpose::Stop)
        } else if let Some(OwnCleanUp) = tie.purpose() {
            Purpose::CleanUp
        } else {
            Purpose::Nothing
        };
        Self { age: guarded.age, undo }
    }

    fn into_tie(self) -> Tie {
        Tie::Dormant(Arc::new(self))
    }

    fn connect(self, connecting: &mut Connecting) -> Tie {
        let age = self.age;
        match self.undo {
            Purpose::Time { mut target, effect, covers_maker, site } => {
                if let TimeTarget::Entity(entity) | TimeTarget::WithDescendants(entity) = &mut target {
                    *entity = connecting.entity(*entity);
                }
                TimeGuard::aged(target, effect, Some(covers_maker), site.unwrap_or(connecting.site), age)
                    .0
                    .clone()
            }
            Purpose::Despawn(entity) => Despawning(connecting.entity(entity)).guard(age).0.clone(),
            Purpose::Restore(entity, kept) => {
                match kept.copy().map(|kept| kept.guard(connecting.entity(entity), age)) {
                    Some(Ok(guard)) => return guard.0.clone(),
                    Some(Err(error)) => fail(error),
                    None => {}
                }
                Tie::None
            }
            Purpose::Stop(reference) => Stopper::tie(reference.connect(connecting), age),
            Purpose::StopOrdinary(task) => Stopper::tie(Some(task), age),
            Purpose::CleanUp => {
                let guard = connecting.clean_ups.remove(&age).and_then(|it| it.downcast::<MakeGuard>().ok());
                guard.map_or(Tie::None, |make| make().0.clone())
            }
            Purpose::Nothing => Tie::None,
        }
    }
}

/// What [`Connecting::clean_ups`] holds.
pub(super) type MakeGuard = Box<dyn FnOnce() -> CleanupGuard>;

fn map_entities(tie: &mut Tie, mapper: &mut dyn EntityMapper) -> bool {
    let mut dormant = DormantGuard::of(tie);
    let has_changed = match &mut dormant.undo {
        Purpose::Time {
            target: TimeTarget::Entity(entity) | TimeTarget::WithDescendants(entity), ..
        }
        | Purpose::Despawn(entity)
        | Purpose::Stop(Reference { entity, .. }) => map_entity(entity, mapper),
        Purpose::Restore(entity, kept) => {
            let mut has_changed = map_entity(entity, mapper);
            if let Some(copy) = kept.copy() {
                visit_component(&*copy, |types, value| has_changed |= types.map_entities(value, mapper));
                *kept = copy;
            }
            has_changed
        }
        _ => false,
    };
    *tie = dormant.into_tie();
    has_changed
}

fn write_time(target: &TimeTarget, effect: Effect, writer: Writer) -> Written {
    let covered = match target {
        TimeTarget::Entity(entity) => writer.variant("Entity", [writer.entity(*entity)]),
        TimeTarget::WithDescendants(entity) => writer.variant("WithDescendants", [writer.entity(*entity)]),
        TimeTarget::Crowd(Crowd::Group(name)) => writer.variant("Group", [writer.text(name)]),
        TimeTarget::Crowd(Crowd::Gameplay) => writer.text("Gameplay"),
    };
    match effect {
        Effect::Hold => writer.variant("Hold", [covered]),
        Effect::Scale(scale) => writer.variant("Scale", [covered, writer.float(scale)]),
    }
}

fn write_restore(entity: Entity, kept: &dyn KeptComponent, writer: Writer) -> Written {
    let mut value = None;
    visit_component(kept, |types, component| value = Some(types.write(component, writer)));
    let unknown = || {
        let name = names::without_paths(kept.type_name());
        format!(
            "a guard that restores `{name}` (which needs `Reflect`, and `app.register_saved_restore::<{name}>()` \
             if a helper makes the guard)"
        )
    };
    let mut fields = writer.fields();
    fields.add("entity", writer.entity(entity));
    fields.add("component", writer.text(kept.type_name()));
    fields.add(VARIABLES, value.unwrap_or_else(|| writer.unwritable(0, unknown)));
    writer.one_field("Restore", fields.end())
}

pub(super) fn read(guard: &format::Guard) -> Result<Tie, String> {
    let time = |covered: &Covered, effect| {
        let target = match covered {
            Covered::Entity(entity) => TimeTarget::Entity(*entity),
            Covered::WithDescendants(entity) => TimeTarget::WithDescendants(*entity),
            Covered::Group(name) => TimeTarget::Crowd(Crowd::Group(name.clone().into())),
            Covered::Gameplay => TimeTarget::Crowd(Crowd::Gameplay),
        };
        Purpose::Time { target, effect, covers_maker: guard.covers_maker, site: None }
    };
    let undo = match &guard.on_drop {
        Undo::Hold(covered) => time(covered, Effect::Hold),
        Undo::Scale(covered, scale @ 0.0..f64::INFINITY) => time(covered, Effect::Scale(scale + 0.0)),
        Undo::Scale(..) => return Err("has a guard that is damaged".into()),
        Undo::Despawn(entity) => Purpose::Despawn(*entity),
        Undo::Restore { entity, component, variables } => {
            let name = names::without_paths(component);
            let Some((.., restorable)) = names::find::<Restorable>(RESTORE, component) else {
                return Err(format!(
                    "has a guard that restores `{name}`: call `app.register_saved_restore::<{name}>()`"
                ));
            };
            Purpose::Restore(
                *entity,
                (restorable.read)(variables).map_err(|why| format!("keeps a `{name}` that {why}"))?,
            )
        }
        Undo::Stop(reference) => Purpose::Stop(*reference),
        Undo::CleanUp => Purpose::CleanUp,
        Undo::Nothing => Purpose::Nothing,
    };
    Ok(DormantGuard { age: Age::loaded(guard.order), undo }.into_tie())
}

impl_reflect_opaque!((in bevy_yield) Tie(Clone, Link));

impl Link for Tie {
    fn detached(&self) -> Self {
        let Self::Live(_) = self else { return self.clone() };
        let mut dormant = DormantGuard::of(self);
        if let Purpose::Restore(entity, kept) = dormant.undo {
            dormant.undo = kept.copy().map_or(Purpose::Nothing, |kept| Purpose::Restore(entity, kept));
        }
        dormant.into_tie()
    }

    fn connect(&mut self, connecting: &mut Connecting) {
        if let Self::Dormant(_) = self {
            let dormant = DormantGuard::of(self);
            *self = connecting.once(dormant.age, |connecting| dormant.connect(connecting));
        }
    }

    fn write(&self, writer: Writer) -> Written {
        let DormantGuard { age, undo } = DormantGuard::of(self);
        let mut fields = writer.fields();
        if let Purpose::Time { covers_maker: true, .. } = undo {
            fields.add("covers_maker", writer.bool(true));
        }
        let on_drop = match undo {
            Purpose::Time { target, effect, .. } => write_time(&target, effect, writer),
            Purpose::Despawn(entity) => writer.variant("Despawn", [writer.entity(entity)]),
            Purpose::Restore(entity, kept) => write_restore(entity, &*kept, writer),
            Purpose::Stop(reference) => writer.variant("Stop", [reference.write(writer)]),
            Purpose::StopOrdinary(_) => unwritable_handle(writer),
            Purpose::CleanUp => writer.text("CleanUp"),
            Purpose::Nothing => writer.text("Nothing"),
        };
        fields.add_order(age);
        fields.add("on_drop", on_drop);
        fields.end()
    }

    fn samples() -> Vec<Data> {
        vec![Self::None.write(Writer::Tree).into_tree()]
    }

    fn from_data(data: &Data) -> Result<Self, String> {
        read(&from_own_data(data)?)
    }

    fn map_entities(&mut self, mapper: &mut dyn EntityMapper) -> bool {
        map_entities(self, mapper)
    }
}
