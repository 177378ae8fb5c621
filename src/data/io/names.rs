//! The names in a table: each is stored once, and rows hold its number.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::hint::black_box;

use rayon::prelude::*;
use rustc_hash::FxBuildHasher;
use unicode_normalization::UnicodeNormalization;

use super::formula::text_of;
use crate::base::text::printable;

/// The number of the empty name.
pub(super) const EMPTY: u32 = 0;

/// A name of up to eight bytes is its own `key`, so that finding it touches nothing but the slot.
#[derive(Clone, Copy, Default)]
struct Slot {
    key: u64,
    len: u32,
    id: u32,
}

/// Byte strings, numbered in order of arrival.
///
/// Reading a graph is mostly waiting for this table's cache misses. It is open-addressed so that a
/// name costs one, and so that those of many names can overlap, which a library's table gives no
/// way to ask for.
pub(super) struct Names {
    bytes: Vec<u8>,
    bounds: Vec<usize>,
    /// A power of two of them, at most half of which are taken. A free one has the empty name.
    slots: Vec<Slot>,
}

impl Names {
    pub fn new() -> Self {
        Self {
            bytes: Vec::new(),
            bounds: vec![0, 0],
            slots: vec![Slot::default(); 64],
        }
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn bytes(&self, id: u32) -> &[u8] {
        &self.bytes[self.bounds[id as usize]..self.bounds[id as usize + 1]]
    }

    /// A name that was added as text.
    pub fn get(&self, id: u32) -> &str {
        str::from_utf8(self.bytes(id)).unwrap_or_default()
    }

    /// The number of `name` once it is [cleaned](clean).
    pub fn add_text(&mut self, name: &[u8]) -> u32 {
        self.add(clean(name).as_bytes())
    }

    pub fn add(&mut self, name: &[u8]) -> u32 {
        self.add_keyed(name, key(name))
    }

    /// Appends the number of each name to `ids`, faster than [`Self::add`] would give them.
    pub fn add_all(
        &mut self,
        mut names: impl Iterator<Item = impl AsRef<[u8]>>,
        ids: &mut Vec<u32>,
    ) {
        const BATCH: usize = 128;
        let mut batch = Vec::with_capacity(BATCH);
        loop {
            batch.extend(
                names
                    .by_ref()
                    .take(BATCH)
                    .map(|name| (key(name.as_ref()), name)),
            );
            if batch.is_empty() {
                return;
            }
            // Nothing in these loops waits for a load, so the whole batch is fetched at once.
            let slots = batch.iter().map(|(key, _)| self.slots[self.home(*key)]);
            black_box(slots.clone().fold(0, |sum, slot| sum ^ slot.id));
            if batch[0].1.as_ref().len() > 8 {
                black_box(slots.fold(0, |sum, slot| {
                    sum ^ self.bytes.get(self.bounds[slot.id as usize]).unwrap_or(&0)
                }));
            }
            ids.extend(
                batch
                    .drain(..)
                    .map(|(key, name)| self.add_keyed(name.as_ref(), key)),
            );
        }
    }

    #[inline]
    fn home(&self, key: u64) -> usize {
        let product = u128::from(key ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
        let mixed = (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> (64 - self.slots.len().trailing_zeros())) as usize
    }

    #[inline]
    fn add_keyed(&mut self, name: &[u8], key: u64) -> u32 {
        let (len, mut place) = (name.len() as u32, self.home(key));
        if name.is_empty() {
            return EMPTY;
        }
        loop {
            let slot = self.slots[place];
            if slot.key == key && slot.len == len && (len <= 8 || self.bytes(slot.id) == name) {
                return slot.id;
            } else if slot.id == EMPTY {
                return self.insert(name, key, place);
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
    }

    fn insert(&mut self, name: &[u8], key: u64, place: usize) -> u32 {
        let id = self.len() as u32;
        self.bytes.extend_from_slice(name);
        self.bounds.push(self.bytes.len());
        self.slots[place] = Slot {
            key,
            len: name.len() as u32,
            id,
        };
        if 2 * self.len() > self.slots.len() {
            let larger = vec![Slot::default(); 2 * self.slots.len()];
            for slot in std::mem::replace(&mut self.slots, larger)
                .into_iter()
                .filter(|slot| slot.id != EMPTY)
            {
                let mut place = self.home(slot.key);
                while self.slots[place].id != EMPTY {
                    place = (place + 1) & (self.slots.len() - 1);
                }
                self.slots[place] = slot;
            }
        }
        id
    }

    /// Whether every name is already as [`clean`] would leave it.
    pub fn is_clean(&self) -> bool {
        let is_trimmed = |name: &[u8]| {
            [name.first(), name.last()]
                .iter()
                .flatten()
                .all(|byte| byte.is_ascii_graphic())
        };
        self.bytes.is_ascii()
            && (0..self.len() as u32)
                .map(|id| self.bytes(id))
                .all(|name| is_trimmed(name) && !name.starts_with(b"'"))
    }

    /// Adds the names of `other`, cleaned, and gives the number here of each.
    pub fn merge(&mut self, other: &Self) -> Vec<u32> {
        let (names, mut ids) = (
            (0..other.len() as u32).map(|id| other.bytes(id)),
            Vec::with_capacity(other.len()),
        );
        match other.is_clean() {
            true => self.add_all(names, &mut ids),
            false => self.add_all(names.map(|name| clean(name).into_owned()), &mut ids),
        }
        ids
    }
}

#[inline]
fn key(name: &[u8]) -> u64 {
    match (name.len(), name.first_chunk().zip(name.last_chunk())) {
        (0, _) => 0,
        (len, None) => {
            u64::from(name[0]) | u64::from(name[len / 2]) << 8 | u64::from(name[len - 1]) << 16
        }
        (..=8, Some((&first, &last))) => {
            u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << 32
        }
        _ => FxBuildHasher.hash_one(name),
    }
}

/// Bytes from a binary format as text. Those that are not UTF-8 are spelt out, so that two names
/// never become one.
pub(super) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let spelt = |chunk: std::str::Utf8Chunk<'_>| {
        format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())
    };
    str::from_utf8(bytes).map_or_else(|_| bytes.utf8_chunks().map(spelt).collect(), Cow::Borrowed)
}

/// Text without the differences that a spreadsheet does not show: spaces around it, how its accents
/// are encoded, and the apostrophe that keeps it from being a formula.
pub(super) fn clean(bytes: &[u8]) -> Cow<'_, str> {
    let is_blank = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}');
    match decode(bytes) {
        Cow::Borrowed(text) if text.is_ascii() => text_of(text.trim()).into(),
        text => text_of(text.trim_matches(is_blank)).nfc().collect(),
    }
}

/// What two spellings of one header share.
pub(super) fn fold(name: &str) -> String {
    clean(name.as_bytes())
        .to_lowercase()
        .replace(|c: char| c.is_whitespace() || c == '-', "_")
}

/// A user's text for a message: in backticks, and cut short if it is long.
pub(super) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("`{}…`", printable(&text[..end])),
        None => format!("`{}`", printable(text)),
    }
}

/// The first few of `items`, for a message.
pub(super) fn some_of(items: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 8;
    let shown = items
        .iter()
        .take(SHOWN)
        .map(|item| quoted(item.as_ref()))
        .collect::<Vec<_>>()
        .join(", ");
    if items.len() > SHOWN {
        format!("{shown} and {} more", items.len() - SHOWN)
    } else {
        shown
    }
}

/// The places of `names` in natural order, in which runs of digits compare as numbers: `a2` before
/// `a10`.
pub(super) fn natural_order(names: &[&str]) -> Vec<u32> {
    let (mut keys, mut bounds) = (Vec::new(), vec![0]);
    for name in names {
        for run in name
            .as_bytes()
            .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
        {
            if run[0].is_ascii_digit() {
                let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
                keys.extend([b'0', digits.len().min(255) as u8]);
                keys.extend_from_slice(digits);
            } else {
                keys.extend_from_slice(run);
            }
        }
        bounds.push(keys.len());
    }
    let whole = |place: u32| {
        (
            &keys[bounds[place as usize]..bounds[place as usize + 1]],
            names[place as usize],
        )
    };
    // Most comparisons end within the first twelve bytes, which travel with the place.
    let packed = |place: u32| {
        let (key, mut word) = (whole(place).0, [0; 16]);
        word[..key.len().min(12)].copy_from_slice(&key[..key.len().min(12)]);
        u128::from_be_bytes(word) | u128::from(place)
    };
    let mut order: Vec<u128> = (0..names.len() as u32).map(packed).collect();
    order.par_sort_unstable_by(|&a, &b| {
        (a >> 32)
            .cmp(&(b >> 32))
            .then_with(|| whole(a as u32).cmp(&whole(b as u32)))
    });
    order.into_iter().map(|word| word as u32).collect()
}
