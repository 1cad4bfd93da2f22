//! One moment of the fight, in memory or in a file. The coroutines are just one more component of it.

use crate::fight::{Boss, Hero};
use bevy_ecs::{entity::MapEntities, prelude::*};
use bevy_yield::prelude::*;
use serde::{Deserialize, Serialize};
use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub boss: Boss,
    pub hero: Hero,
    /// The coroutines know the hero by this id, which another run may not give it.
    hero_id: u64,
    coroutines: SavedCoroutines,
}

pub fn save_file() -> PathBuf {
    std::env::temp_dir().join("bevy_yield_save_and_rewind.ron")
}

impl Snapshot {
    pub fn take(world: &mut World) -> Result<Self> {
        let (hero_id, hero) = world.query::<(Entity, &Hero)>().single(world)?;
        let (hero_id, hero) = (hero_id.to_bits(), hero.clone());
        let (boss, coroutines) = world.query::<(&Boss, &SavedCoroutines)>().single(world)?;
        Ok(Self { boss: boss.clone(), hero, hero_id, coroutines: coroutines.clone() })
    }

    pub fn restore(mut self, world: &mut World) -> Result {
        let old_hero = Entity::try_from_bits(self.hero_id).ok_or("the hero's id is not valid")?;
        let hero = world.query_filtered::<Entity, With<Hero>>().single(world)?;
        let boss = world.query_filtered::<Entity, With<Boss>>().single(world)?;
        self.coroutines.map_entities(&mut (old_hero, hero));
        world.entity_mut(hero).insert(self.hero);
        world.entity_mut(boss).insert((self.boss, self.coroutines));
        Ok(())
    }

    /// Through a temporary file, so that a crash in the middle leaves the last save whole.
    pub fn write(&self, path: &Path) -> Result {
        let (text, temporary) =
            (ron::ser::to_string_pretty(self, Default::default())?, path.with_extension("tmp"));
        let mut file = fs::File::create(&temporary)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        Ok(fs::rename(temporary, path)?)
    }

    pub fn read(path: &Path) -> Result<Self> {
        Ok(ron::from_str(&fs::read_to_string(path)?)?)
    }
}
