//! Guards as values.

use super::{
    data::{Data, map_entity},
    format::{self, Covered, Reference, Undo},
    handles::{goes_on, unwritable_handle},
    names,
    read::{from_data, from_own_data},
    types::{Connecting, Link, ReflectLink, Saveable, Types},
    write::to_data,
    writer::Writer,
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
struct Dormant {
    age: Age,
    undo: Purpose,
}

#[derive(Clone)]
enum Purpose {
    Time(TimeTarget, Effect, Option<Site>),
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

impl Dormant {
    fn of(tie: &Tie) -> Self {
        let guarded = match tie {
            Tie::Live(guarded) => guarded,
            Tie::Dormant(dormant) if let Some(dormant) = dormant.downcast_ref::<Self>() => {
                return dormant.clone();
            }
            _ => return Self { age: Age::NONE, undo: Purpose::Nothing },
        };
        let undo = if let Some(TimeEffect { target, guard, .. }) = tie.purpose() {
            Purpose::Time(target.clone(), guard.effect, Some(guard.site))
        } else if let Some(&Despawning(entity)) = tie.purpose() {
            Purpose::Despawn(entity)
        } else if let Some(Restoring { entity, kept }) = tie.purpose() {
            kept.copy().map_or(Purpose::Nothing, |kept| Purpose::Restore(*entity, kept))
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
            Purpose::Time(mut target, effect, site) => {
                if let TimeTarget::Entity(entity) | TimeTarget::WithDescendants(entity) = &mut target {
                    *entity = connecting.entity(*entity);
                }
                TimeGuard::aged(target, effect, site.unwrap_or(connecting.site), age).0.clone()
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
    let mut dormant = Dormant::of(tie);
    let has_changed = match &mut dormant.undo {
        Purpose::Time(TimeTarget::Entity(entity) | TimeTarget::WithDescendants(entity), ..)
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

pub(super) fn write(tie: &Tie) -> format::Guard {
    let Dormant { age, undo } = Dormant::of(tie);
    let on_drop = match undo {
        Purpose::Time(target, effect, _) => {
            let covered = match target {
                TimeTarget::Entity(entity) => Covered::Entity(entity),
                TimeTarget::WithDescendants(entity) => Covered::WithDescendants(entity),
                TimeTarget::Crowd(Crowd::Group(name)) => Covered::Group(name.into()),
                TimeTarget::Crowd(Crowd::Gameplay) => Covered::Gameplay,
            };
            match effect {
                Effect::Hold => Undo::Hold(covered),
                Effect::Scale(scale) => Undo::Scale(covered, scale),
            }
        }
        Purpose::Despawn(entity) => Undo::Despawn(entity),
        Purpose::Restore(entity, kept) => {
            let component = kept.type_name();
            let name = names::without_paths(component);
            let mut variables = Data::Unwritable(format!(
                "a guard that restores `{name}` (which needs `Reflect`, and `app.register_saved_restore::<{name}>()` \
                 if a helper makes the guard)"
            ));
            visit_component(&*kept, |types, value| variables = types.write(value, Writer::Tree).into_tree());
            Undo::Restore { entity, component: component.into(), variables }
        }
        Purpose::Stop(reference) => Undo::Stop(reference),
        Purpose::StopOrdinary(_) => Undo::Unwritable(unwritable_handle()),
        Purpose::CleanUp => Undo::CleanUp,
        Purpose::Nothing => Undo::Nothing,
    };
    format::Guard { order: age.0, on_drop }
}

pub(super) fn read(guard: &format::Guard) -> Result<Tie, String> {
    let time = |covered: &Covered, effect| {
        let target = match covered {
            Covered::Entity(entity) => TimeTarget::Entity(*entity),
            Covered::WithDescendants(entity) => TimeTarget::WithDescendants(*entity),
            Covered::Group(name) => TimeTarget::Crowd(Crowd::Group(name.clone().into())),
            Covered::Gameplay => TimeTarget::Crowd(Crowd::Gameplay),
        };
        Purpose::Time(target, effect, None)
    };
    let undo = match &guard.on_drop {
        Undo::Hold(covered) => time(covered, Effect::Hold),
        Undo::Scale(covered, scale @ 0.0..f64::INFINITY) => time(covered, Effect::Scale(scale + 0.0)),
        Undo::Scale(..) | Undo::Unwritable(_) => return Err("has a guard that is damaged".into()),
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
    Ok(Dormant { age: Age::loaded(guard.order), undo }.into_tie())
}

impl_reflect_opaque!((in bevy_yield) Tie(Clone, Link));

impl Link for Tie {
    fn detached(&self) -> Self {
        if let Self::Live(_) = self { Dormant::of(self).into_tie() } else { self.clone() }
    }

    fn connect(&mut self, connecting: &mut Connecting) {
        if let Self::Dormant(_) = self {
            let dormant = Dormant::of(self);
            *self = connecting.once(dormant.age, |connecting| dormant.connect(connecting));
        }
    }

    fn to_data(&self) -> Data {
        to_data(&write(self))
    }

    fn samples() -> Vec<Data> {
        vec![Self::None.to_data()]
    }

    fn from_data(data: &Data) -> Result<Self, String> {
        read(&from_own_data(data)?)
    }

    fn map_entities(&mut self, mapper: &mut dyn EntityMapper) -> bool {
        map_entities(self, mapper)
    }
}
