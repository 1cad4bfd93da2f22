//! The holds and scales that are on one dial.
//!
//! Whether a hold affects a maker of holds depends on who could pause whom. That is the same for all
//! makers who follow the same dials, so their holds are kept together, and a thousand cost what one does.

use super::{Dial, Task};
use crate::{age::Age, error::Site};
use smallvec::SmallVec;
use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

/// What a guard does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    Hold,
    Scale(f64),
}

/// The two effects that stop a clock, and so could keep a maker from ever lifting its own guard.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Halt {
    Hold,
    ZeroScale,
}

impl Effect {
    pub(super) fn halt(self) -> Option<Halt> {
        match self {
            Self::Hold => Some(Halt::Hold),
            Self::Scale(0.0) => Some(Halt::ZeroScale),
            Self::Scale(_) => None,
        }
    }
}

/// A hold or a scale, as its dial knows it.
#[derive(Clone)]
pub(crate) struct Guard {
    pub id: Age,
    pub effect: Effect,
    pub site: Site,
    /// `None` for a handle's hold that no other coroutine made.
    maker: Option<Weak<Task>>,
    maker_order: Option<Age>,
}

impl Guard {
    pub fn new(effect: Effect, site: Site, maker: Option<&Arc<Task>>) -> Self {
        let maker_order = maker.map(|maker| maker.order());
        Self { id: Age::now(), effect, site, maker: maker.map(Arc::downgrade), maker_order }
    }

    pub(super) fn key(&self) -> GuardKey {
        (self.maker_order, self.id)
    }

    pub fn maker(&self) -> Option<Arc<Task>> {
        self.maker.as_ref()?.upgrade()
    }
}

/// The order of its maker, and its own id.
pub(super) type GuardKey = (Option<Age>, Age);

/// The dials through which a coroutine can be held, sorted by their ids.
#[derive(Clone, Default)]
pub(super) struct Exposure(pub SmallVec<[(Age, Weak<Dial>); 3]>);

type DialIds = SmallVec<[Age; 3]>;

impl Exposure {
    pub fn ids(&self) -> DialIds {
        self.0.iter().map(|&(id, _)| id).collect()
    }

    pub fn has(&self, dial: &Dial) -> bool {
        self.0.iter().any(|&(id, _)| id == dial.id)
    }
}

/// The makers of one kind of halt who have the same exposure.
struct Peers {
    exposure: Exposure,
    /// By their order, with how many guards each has here.
    makers: BTreeMap<Option<Age>, (Option<Weak<Task>>, u32)>,
    /// The longest line of ancestors that any of them has had, with itself.
    longest_lineage: usize,
}

/// Whose rates a change of the guards may have changed.
pub(super) enum Affected {
    /// The dial's followers. With an exposure, peers have come or gone, and a circle may have with them.
    Followers(Option<Exposure>),
    Makers(Vec<Weak<Task>>),
}

#[derive(Default)]
pub(super) struct Guards {
    all: BTreeMap<GuardKey, (Guard, DialIds)>,
    /// How many there are of each scale above zero, by its bits.
    scales: BTreeMap<u64, u32>,
    /// By [`Halt`].
    halts: [BTreeMap<DialIds, Peers>; 2],
}

impl Guards {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// `lineage` is how many ancestors the maker has, with itself.
    pub fn add(&mut self, guard: Guard, exposure: &Exposure, lineage: usize) -> Affected {
        self.all.insert(guard.key(), (guard.clone(), exposure.ids()));
        let Some(halt) = guard.effect.halt() else {
            *self.scales.entry(scale_bits(guard.effect)).or_default() += 1;
            return Affected::Followers(None);
        };
        let new = || Peers { exposure: exposure.clone(), makers: BTreeMap::new(), longest_lineage: 0 };
        let peers = self.halts[halt as usize].entry(exposure.ids()).or_insert_with(new);
        let affected = peers.affected();
        peers.longest_lineage = peers.longest_lineage.max(lineage);
        peers.makers.entry(guard.maker_order).or_insert((guard.maker, 0)).1 += 1;
        affected
    }

    pub fn remove(&mut self, key: GuardKey) -> Option<(Guard, Affected)> {
        let (guard, ids) = self.all.remove(&key)?;
        let Some(halt) = guard.effect.halt() else {
            let bits = scale_bits(guard.effect);
            *self.scales.get_mut(&bits)? -= 1;
            if self.scales[&bits] == 0 {
                self.scales.remove(&bits);
            }
            return Some((guard, Affected::Followers(None)));
        };
        let all_peers = &mut self.halts[halt as usize];
        let peers = all_peers.get_mut(&ids)?;
        let (_, count) = peers.makers.get_mut(&guard.maker_order)?;
        *count -= 1;
        if *count == 0 {
            peers.makers.remove(&guard.maker_order);
        }
        let affected = peers.affected();
        if peers.makers.is_empty() {
            all_peers.remove(&ids);
        }
        Some((guard, affected))
    }

    /// The product of the scales above zero, without those that these coroutines have made.
    pub fn scale_beside(&self, lineage: &[Age]) -> f64 {
        let own = lineage.iter().flat_map(|&maker| self.made_by(maker));
        let own: SmallVec<[u64; 2]> = own.map(|guard| scale_bits(guard.effect)).collect();
        let mut product: f64 = 1.0;
        for (&bits, &count) in &self.scales {
            let others = count as usize - own.iter().filter(|&&own| own == bits).count();
            product = (product * power(f64::from_bits(bits), others)).min(f64::MAX);
        }
        product
    }

    fn made_by(&self, maker: Age) -> impl Iterator<Item = &Guard> {
        let range = (Some(maker), Age(0))..=(Some(maker), Age(u64::MAX));
        self.all.range(range).map(|(_, (guard, _))| guard)
    }

    pub fn has(&self, halt: Halt) -> bool {
        !self.halts[halt as usize].is_empty()
    }

    pub fn has_halt_by(&self, maker: Age) -> bool {
        self.halts.iter().flat_map(BTreeMap::values).any(|peers| peers.makers.contains_key(&Some(maker)))
    }

    /// The exposures of the makers of this halt, other than these coroutines.
    pub fn exposures_beside(&self, halt: Halt, lineage: &[Age]) -> SmallVec<[Exposure; 1]> {
        let has_another = |peers: &&Peers| peers.makers.keys().any(|&maker| !is_among(maker, lineage));
        self.halts[halt as usize].values().filter(has_another).map(|peers| peers.exposure.clone()).collect()
    }

    /// The holds that others than these coroutines have made, each with its maker's exposure.
    pub fn holds_beside(&self, lineage: &[Age]) -> Vec<(Guard, Exposure)> {
        let mut holds = Vec::new();
        for (guard, ids) in self.all.values() {
            if guard.effect == Effect::Hold && !is_among(guard.maker_order, lineage) {
                holds.push((guard.clone(), self.halts[Halt::Hold as usize][ids].exposure.clone()));
            }
        }
        holds
    }
}

impl Peers {
    /// For one maker that is about to join these, or has just left.
    fn affected(&self) -> Affected {
        if self.makers.is_empty() {
            return Affected::Followers(Some(self.exposure.clone()));
        }
        // Only a branch of all the others is spared by them, and so can notice one more.
        if self.makers.len() > self.longest_lineage {
            return Affected::Makers(Vec::new());
        }
        Affected::Makers(self.makers.values().filter_map(|(maker, _)| maker.clone()).collect())
    }
}

fn is_among(maker: Option<Age>, lineage: &[Age]) -> bool {
    maker.is_some_and(|maker| lineage.contains(&maker))
}

fn scale_bits(effect: Effect) -> u64 {
    match effect {
        Effect::Hold => 0,
        Effect::Scale(scale) => scale.to_bits(),
    }
}

/// Unlike `powi`, it gives the same bits on every machine. It stays finite.
fn power(base: f64, exponent: usize) -> f64 {
    if exponent == 0 {
        return 1.0;
    }
    let half = power(base, exponent / 2);
    let square = (half * half).min(f64::MAX);
    if exponent.is_multiple_of(2) { square } else { (square * base).min(f64::MAX) }
}
