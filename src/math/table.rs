//! A hash table that is quick on the keys that the crate itself makes.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

/// A table with small whole numbers for keys, of which there can be millions.
pub type Table<K, V> = HashMap<K, V, BuildHasherDefault<Scrambler>>;

#[derive(Default)]
pub struct Scrambler(u64);

impl Hasher for Scrambler {
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            let word = chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
            self.0 = (self.0 ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        }
    }

    fn finish(&self) -> u64 {
        self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
    }
}
