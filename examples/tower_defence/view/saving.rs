//! The keys that save and load. A window keeps the save in a file, and a web page in memory.

use super::*;
use crate::game::{director::Announce, snapshot::Snapshot};
use bevy_yield::{CoroutineSystems, RunLastCoroutines};

pub fn plugin(app: &mut App) {
    // All that this frame has sent to the coroutines has reached them by then, so a save is whole.
    let keys = (save.run_if(pressed(KeyCode::KeyS)), load.run_if(pressed(KeyCode::KeyL)));
    app.add_systems(RunLastCoroutines, keys.chain().after(CoroutineSystems::Last));
}

fn save(world: &mut World) {
    let saved = ron::to_string(&Snapshot::take(world)).map_err(BevyError::from).and_then(storage::write);
    tell(world, "Saved", saved);
}

fn load(world: &mut World) {
    let snapshot = storage::read().and_then(|text| Ok(ron::from_str::<Snapshot>(&text)?));
    let loaded = snapshot.map(|snapshot| snapshot.restore(world));
    tell(world, "Loaded", loaded);
}

fn tell(world: &mut World, what: &str, outcome: Result) {
    world.trigger(Announce(match outcome {
        Ok(()) => what.into(),
        Err(error) => {
            format!("Not {}: {}", what.to_lowercase(), error.to_string().lines().next().unwrap_or_default())
        }
    }));
}

#[cfg(not(target_family = "wasm"))]
mod storage {
    use bevy::prelude::Result;
    use std::{fs, io::Write, path::PathBuf};

    fn path() -> PathBuf {
        std::env::temp_dir().join("bevy_yield_tower_defence.ron")
    }

    /// Through a temporary file, so that a crash in the middle leaves the last save whole.
    pub fn write(text: String) -> Result {
        let temporary = path().with_extension("tmp");
        let mut file = fs::File::create(&temporary)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        Ok(fs::rename(temporary, path())?)
    }

    pub fn read() -> Result<String> {
        Ok(fs::read_to_string(path())?)
    }
}

#[cfg(target_family = "wasm")]
mod storage {
    use bevy::prelude::Result;
    use std::cell::RefCell;

    thread_local!(static SAVE: RefCell<Option<String>> = const { RefCell::new(None) });

    pub fn write(text: String) -> Result {
        SAVE.set(Some(text));
        Ok(())
    }

    pub fn read() -> Result<String> {
        Ok(SAVE.with_borrow(Clone::clone).ok_or("there is no save yet")?)
    }
}
