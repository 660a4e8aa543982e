//! Tables that give each distinct key a number, counting from 0. Each takes the next free number from its caller.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;

const FIRST_SIZE: usize = 1024;

/// How many keys it takes for a table with a slot for every integer in a range to be worth its memory.
fn keys_needed(range: u64) -> u64 {
    match range {
        ..0x4_0000 => 0,
        0x4_0000..0x100_0000 => range / 128,
        _ => range / 16,
    }
}

/// Takes the next number. Slots hold a number plus one, so that zeroed memory is an empty table.
#[inline]
pub(super) fn claim(count: &mut u32) -> u32 {
    *count += 1;
    *count
}

/// Open addressing with the keys in the slots, so that a look-up touches one line of the cache.
#[derive(Default)]
pub(super) struct Hashed<K> {
    slots: Vec<(K, u32)>,
    used: usize,
    hasher: RandomState,
}

impl<K: Copy + Default + Eq + Hash> Hashed<K> {
    #[inline(always)]
    pub(super) fn number(&mut self, key: K, count: &mut u32) -> usize {
        let mut at = self.hasher.hash_one(key) as usize;
        loop {
            match self.slots.get(at & self.slots.len().wrapping_sub(1)) {
                Some((_, 0)) | None => return self.add(key, claim(count)) as usize - 1,
                Some((known, held)) if *known == key => return *held as usize - 1,
                Some(_) => at = at.wrapping_add(1),
            }
        }
    }

    #[inline(never)]
    fn add(&mut self, key: K, held: u32) -> u32 {
        self.used += 1;
        if 2 * self.used > self.slots.len() {
            let larger = vec![(K::default(), 0); (2 * self.slots.len()).max(FIRST_SIZE)];
            for (key, held) in std::mem::replace(&mut self.slots, larger).into_iter().filter(|(_, held)| *held > 0) {
                self.place(key, held);
            }
        }
        self.place(key, held);
        held
    }

    fn place(&mut self, key: K, held: u32) {
        let mask = self.slots.len() - 1;
        let mut at = self.hasher.hash_one(key) as usize & mask;
        while self.slots[at].1 > 0 {
            at = (at + 1) & mask;
        }
        self.slots[at] = (key, held);
    }

    pub(super) fn size(&self) -> usize {
        size_of_val(self.slots.as_slice())
    }
}

/// Integers index their slots directly while they lie close together, and are hashed otherwise.
#[derive(Default)]
pub(super) struct Integers {
    /// The key of the first of `direct`.
    least: i64,
    direct: Vec<u32>,
    hashed: Hashed<i64>,
    /// While hashing, the number of keys at which to see whether they have come to lie close together.
    next_look: usize,
}

impl Integers {
    pub(super) fn number(&mut self, keys: &[i64], count: &mut u32) -> Vec<usize> {
        let mut numbers = vec![0; keys.len()];
        let done = self.number_directly(keys, &mut numbers, count);
        let (keys, rest) = (&keys[done..], &mut numbers[done..]);
        if !keys.is_empty() && (!self.direct.is_empty() || self.hashed.used >= self.next_look) {
            self.rebuild(keys, &|key| key);
        }
        if self.direct.is_empty() {
            rest.iter_mut().zip(keys).for_each(|(number, key)| *number = self.hashed.number(*key, count));
        } else {
            self.number_directly(keys, rest, count);
        }
        numbers
    }

    /// Stops at the first key that has no slot, and gives how many came before it.
    fn number_directly(&mut self, keys: &[i64], numbers: &mut [usize], count: &mut u32) -> usize {
        let (least, slots) = (self.least, self.direct.as_mut_slice());
        for (done, (key, number)) in keys.iter().zip(numbers).enumerate() {
            let at = usize::try_from(key.wrapping_sub(least).cast_unsigned());
            let Some(slot) = at.ok().and_then(|at| slots.get_mut(at)) else { return done };
            if *slot == 0 {
                *slot = claim(count);
            }
            *number = *slot as usize - 1;
        }
        keys.len()
    }

    /// Chooses the kind of table anew, for the keys that are coming and for the known ones, which it renames.
    pub(super) fn rebuild(&mut self, coming: &[i64], rename: &dyn Fn(i64) -> i64) {
        let old = std::mem::take(self);
        let direct = (0..).zip(&old.direct).map(|(at, held)| (old.least.wrapping_add(at), *held));
        let known = direct.chain(old.hashed.slots.iter().copied()).filter(|(_, held)| *held > 0);
        let known: Vec<_> = known.map(|(key, held)| (rename(key), held)).collect();
        let keys = known.iter().map(|(key, _)| key).chain(coming);
        let (least, greatest) = keys.fold((i64::MAX, i64::MIN), |(low, high), key| (low.min(*key), high.max(*key)));
        let range = greatest.abs_diff(least);
        if keys_needed(range) <= (known.len() + coming.len()) as u64 {
            let margin = range / 4 + 64;
            self.least = least.wrapping_sub_unsigned(margin);
            self.direct = vec![0; (range + 2 * margin) as usize];
            known.into_iter().for_each(|(key, held)| self.direct[key.wrapping_sub(self.least) as usize] = held);
        } else {
            self.next_look = usize::try_from(keys_needed(range)).unwrap_or(usize::MAX).max(2 * known.len());
            known.into_iter().for_each(|(key, held)| _ = self.hashed.add(key, held));
        }
    }

    pub(super) fn size(&self) -> usize {
        size_of_val(self.direct.as_slice()) + self.hashed.size()
    }
}
