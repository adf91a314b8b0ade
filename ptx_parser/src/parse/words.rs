//! A map from words of the source, which is asked several times for each instruction.

use rustc_hash::FxHashMap;

/// Nearly all words are short enough to be compared as one or two integers.
pub struct Words<V> {
    short: FxHashMap<u64, V>,
    medium: FxHashMap<(u64, u64, u8), V>,
    long: FxHashMap<Box<[u8]>, V>,
}

impl<V> Default for Words<V> {
    fn default() -> Self {
        Self { short: FxHashMap::default(), medium: FxHashMap::default(), long: FxHashMap::default() }
    }
}

impl<V> Words<V> {
    #[inline(always)]
    pub fn get(&self, word: &[u8]) -> Option<&V> {
        match Key::of(word) {
            Key::Short(key) => self.short.get(&key),
            Key::Medium(key) => self.medium.get(&key),
            Key::Long => self.long.get(word),
        }
    }

    pub fn insert(&mut self, word: &[u8], value: V) {
        match Key::of(word) {
            Key::Short(key) => self.short.insert(key, value),
            Key::Medium(key) => self.medium.insert(key, value),
            Key::Long => self.long.insert(word.into(), value),
        };
    }
}

/// The start and the end of a word, which may overlap, and its length.
enum Key {
    Short(u64),
    Medium((u64, u64, u8)),
    Long,
}

impl Key {
    #[inline]
    fn of(word: &[u8]) -> Self {
        let length = word.len() as u8;
        match (word, word.first_chunk().zip(word.last_chunk())) {
            (_, Some((&start, &end))) if word.len() <= 16 => {
                Self::Medium((u64::from_le_bytes(start), u64::from_le_bytes(end), length))
            }
            ([], _) | (_, Some(_)) => Self::Long,
            (&[a, b, c, d, ..], _) => {
                let end = &word[word.len() - 3..];
                Self::Short(u64::from_le_bytes([a, b, c, d, end[0], end[1], end[2], length]))
            }
            _ => Self::Short(u64::from_le_bytes([
                word[0],
                word[word.len() / 2],
                word[word.len() - 1],
                0,
                0,
                0,
                0,
                length,
            ])),
        }
    }
}

#[test]
fn words_that_differ_in_any_byte_or_in_length_are_apart() {
    let all = (0..20)
        .flat_map(|length| (0..=length).map(move |odd| Vec::from_iter((0..length).map(|at| u8::from(at == odd)))));
    let mut words = Words::default();
    all.clone().enumerate().for_each(|(index, word)| words.insert(&word, index));
    assert!(all.enumerate().all(|(index, word)| words.get(&word) == Some(&index)));
}
