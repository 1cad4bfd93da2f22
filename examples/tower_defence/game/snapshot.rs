//! One moment of the game. Its coroutines are one more component of the entities.

use super::{
    effects::Aura,
    enemies::{Boss, Enemy, Heading, Health},
    towers::{Shot, Tower},
    *,
};
use bevy_ecs::entity::SceneEntityMapper;

#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    score: Score,
    entities: Vec<Saved>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Saved {
    id: Entity,
    is_piece: bool,
    is_disabled: bool,
    parent: Option<Entity>,
    transform: Option<([f32; 3], [f32; 4])>,
    health: Option<Health>,
    heading: Option<Heading>,
    enemy: Option<Enemy>,
    boss: Option<Boss>,
    tower: Option<Tower>,
    shot: Option<Shot>,
    aura: Option<Aura>,
    coroutines: Option<SavedCoroutines>,
}

fn entities_of_game(world: &mut World) -> Vec<Entity> {
    type OfGame = Or<(With<Piece>, With<Aura>, With<SavedCoroutines>)>;
    world.query_filtered::<Entity, (OfGame, Allow<Disabled>)>().iter(world).collect()
}

impl Snapshot {
    pub fn take(world: &mut World) -> Self {
        let entities =
            entities_of_game(world).into_iter().map(|entity| Saved::of(world.entity(entity))).collect();
        Self { score: world.resource::<Score>().clone(), entities }
    }

    /// Puts this in the place of the game that is being played.
    pub fn restore(self, world: &mut World) {
        bevy_yield::begin_load(world);
        for entity in entities_of_game(world) {
            _ = world.try_despawn(entity);
        }
        *world.resource_mut() = self.score;
        let mut new_ids = self.entities.iter().map(|saved| (saved.id, world.spawn_empty().id())).collect();
        // This mapper sees to it that a target which had gone is not taken for one of the new entities.
        SceneEntityMapper::world_scope(&mut new_ids, world, |world, new_ids| {
            for saved in self.entities {
                saved.restore(world, new_ids);
            }
        });
        bevy_yield::end_load(world);
    }
}

impl Saved {
    fn of(entity: EntityRef) -> Self {
        Self {
            id: entity.id(),
            is_piece: entity.contains::<Piece>(),
            is_disabled: entity.contains::<Disabled>(),
            parent: entity.get().map(ChildOf::parent),
            transform: entity.get().map(|it: &Transform| (it.translation.to_array(), it.rotation.to_array())),
            health: entity.get().copied(),
            heading: entity.get().copied(),
            enemy: entity.get().copied(),
            boss: entity.get().copied(),
            tower: entity.get().copied(),
            shot: entity.get().copied(),
            aura: entity.get().copied(),
            coroutines: entity.get().cloned(),
        }
    }

    fn restore(self, world: &mut World, new_ids: &mut SceneEntityMapper) {
        fn insert<C: Component>(
            entity: &mut EntityWorldMut,
            new_ids: &mut SceneEntityMapper,
            component: Option<C>,
        ) {
            if let Some(mut component) = component {
                C::map_entities(&mut component, new_ids);
                entity.insert(component);
            }
        }

        let entity = &mut world.entity_mut(new_ids.get_mapped(self.id));
        let transform = |(at, turn)| {
            Transform::from_translation(Vec3::from_array(at)).with_rotation(Quat::from_array(turn))
        };
        insert(entity, new_ids, self.is_piece.then_some(Piece));
        insert(entity, new_ids, self.is_disabled.then_some(Disabled));
        insert(entity, new_ids, self.parent.map(ChildOf));
        insert(entity, new_ids, self.transform.map(transform));
        insert(entity, new_ids, self.health);
        insert(entity, new_ids, self.heading);
        // The view's coroutines for these begin at once, and read those above.
        insert(entity, new_ids, self.enemy);
        insert(entity, new_ids, self.boss);
        insert(entity, new_ids, self.tower);
        insert(entity, new_ids, self.shot);
        insert(entity, new_ids, self.aura);
        insert(entity, new_ids, self.coroutines);
    }
}
