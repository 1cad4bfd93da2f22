use smallvec::SmallVec;

/// A slab with room for one item in place, as a stack rarely has more of anything.
pub(super) struct Slots<T> {
    items: SmallVec<[Option<T>; 1]>,
    free: SmallVec<[u32; 4]>,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self { items: SmallVec::new(), free: SmallVec::new() }
    }
}

impl<T> Slots<T> {
    pub fn vacant_key(&self) -> u32 {
        self.free.last().copied().unwrap_or(self.items.len() as u32)
    }

    /// A key and its place, which the caller must fill.
    #[inline]
    pub fn vacant(&mut self) -> (u32, &mut Option<T>) {
        let key = self.vacant_key();
        if self.free.pop().is_none() {
            self.items.push(None);
        }
        (key, &mut self.items[key as usize])
    }

    #[inline]
    pub fn remove(&mut self, key: u32) -> Option<T> {
        let item = self.items.get_mut(key as usize)?.take()?;
        self.free.push(key);
        Some(item)
    }

    #[inline]
    pub fn get(&self, key: u32) -> Option<&T> {
        self.items.get(key as usize)?.as_ref()
    }

    #[inline]
    pub fn get_mut(&mut self, key: u32) -> Option<&mut T> {
        self.items.get_mut(key as usize)?.as_mut()
    }

    pub fn is_empty(&self) -> bool {
        self.items.len() == self.free.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.items).filter_map(|(key, item)| Some((key, item.as_ref()?)))
    }
}
