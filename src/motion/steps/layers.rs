//! Which layer a new step goes in, so that it runs after the older ones on its target.

use crate::trim::Trim;
use bevy_ecs::entity::{Entity, EntityHashMap};

/// This layer has all further steps on an entity, so its steps always run alone.
pub(super) const CROWDED: usize = 4;
/// Tests change nothing, so any number on one entity share the last layer.
pub(super) const TESTS: usize = 5;
pub(super) const LAYERS: usize = 6;

/// How many steps each target has in each layer.
#[derive(Default)]
pub(super) struct Occupied {
    /// By the entity's index. One that has an older entity's index may only get a higher layer by that.
    low: Vec<[u8; CROWDED]>,
    crowded: EntityHashMap<u32>,
}

impl Occupied {
    #[inline]
    pub fn layer_above_all(&self, target: Entity) -> usize {
        if !self.crowded.is_empty() && self.crowded.contains_key(&target) {
            return CROWDED;
        }
        let counts = self.low.get(target.index_u32() as usize);
        counts.and_then(|counts| counts.iter().rposition(|&count| count > 0)).map_or(0, |top| top + 1)
    }

    #[inline]
    pub fn add(&mut self, target: Entity, layer: usize) {
        let index = target.index_u32() as usize;
        match layer {
            TESTS => {}
            CROWDED => *self.crowded.entry(target).or_default() += 1,
            _ => {
                if self.low.len() <= index {
                    self.low.resize(index + 1, [0; CROWDED]);
                }
                self.low[index][layer] = self.low[index][layer].wrapping_add(1);
            }
        }
    }

    #[inline]
    pub fn remove(&mut self, target: Entity, layer: usize) {
        match layer {
            TESTS => {}
            CROWDED => {
                if let Some(count @ 2..) = self.crowded.remove(&target) {
                    self.crowded.insert(target, count - 1);
                }
            }
            _ => {
                let count = &mut self.low[target.index_u32() as usize][layer];
                *count = count.wrapping_sub(1);
            }
        }
    }

    /// Frees the room above the last target that has a step.
    pub fn trim_for(&mut self, peak: usize) {
        let used = self.low.iter().rposition(|&counts| counts != [0; CROWDED]).map_or(0, |last| last + 1);
        self.low.truncate(used);
        self.low.trim_for(peak);
        self.crowded.trim_for(peak);
    }
}
