//! Telling when a scene inserts a component. It writes them one at a time, so no body may begin yet.
//!
//! Only a hook is told of that, and a component's hooks belong to its author. So a component that has
//! bodies is made to require one of ours.

use crate::sync::Lock;
use bevy_ecs::{
    lifecycle::HookContext, prelude::*, relationship::RelationshipHookMode, world::DeferredWorld,
};
use core::marker::PhantomData;

pub(crate) fn is_by_scene(context: &HookContext) -> bool {
    matches!(context.relationship_hook_mode, RelationshipHookMode::Skip)
}

/// The entity that a scene is giving a `C`.
#[derive(Resource)]
struct InScene<C: Component>(Lock<Option<Entity>>, PhantomData<C>);

#[derive(Component)]
#[component(on_insert = on_insert::<C>, clone_behavior = Ignore)]
struct HasBodies<C: Component>(PhantomData<C>);

fn on_insert<C: Component>(world: DeferredWorld, context: HookContext) {
    if is_by_scene(&context) {
        note::<C>(&world, Some(context.entity));
    }
}

fn note<C: Component>(world: &World, entity: Option<Entity>) -> Option<Entity> {
    world.get_resource::<InScene<C>>()?.0.with(|noted| core::mem::replace(noted, entity))
}

pub(super) fn watch<C: Component>(world: &mut World) {
    world.insert_resource(InScene::<C>(Lock::default(), PhantomData));
    if world.try_register_required_components_with::<C, _>(|| HasBodies::<C>(PhantomData)).is_err() {
        #[cfg(any(feature = "reflect", feature = "save", feature = "scene"))]
        reflected::watch::<C>(world);
    }
}

/// Whether it is a scene that has just given the entity its `C`.
pub(super) fn has_just_inserted<C: Component>(world: &World, entity: Entity) -> bool {
    note::<C>(world, None) == Some(entity)
}

/// To be called when `C` has gone, so that the next one is told of too.
pub(super) fn forget<C: Component>(world: &mut World, entity: Entity) {
    if let Ok(mut entity) = world.get_entity_mut(entity)
        && !entity.contains::<C>()
    {
        entity.remove::<HasBodies<C>>();
    }
}

/// Once an entity has had a component, Bevy lets it require no more. But scenes insert it through
/// reflection, and that can still be wrapped.
#[cfg(any(feature = "reflect", feature = "save", feature = "scene"))]
mod reflected {
    use super::note;
    use bevy_ecs::{prelude::*, reflect::ReflectComponentFns};
    use core::any::TypeId;

    #[derive(Clone)]
    struct Unwrapped(ReflectComponent);

    pub(super) fn watch<C: Component>(world: &World) {
        let Some(registry) = world.get_resource::<AppTypeRegistry>() else { return };
        let mut registry = registry.write();
        let Some(registration) = registry.get_mut(TypeId::of::<C>()) else { return };
        let Some(unwrapped) = registration.data::<ReflectComponent>().cloned() else { return };
        if registration.contains::<Unwrapped>() {
            return;
        }
        registration.insert(ReflectComponent::new(ReflectComponentFns {
            apply_or_insert_mapped: |entity, value, registry, mapper, mode| {
                let Some(Unwrapped(unwrapped)) = registry.get_type_data(TypeId::of::<C>()) else { return };
                note::<C>(entity.world(), Some(entity.id()));
                unwrapped.apply_or_insert_mapped(entity, value, registry, mapper, mode);
                note::<C>(entity.world(), None);
            },
            ..unwrapped.fn_pointers().clone()
        }));
        registration.insert(Unwrapped(unwrapped));
    }
}
