//! Parquet's two LZ4 codecs.

use lz4_flex::block::{DecompressError, decompress_into};

use crate::Result;
use crate::data::io::input::damaged;

/// LZ4 cannot pack more bytes than this into one.
const BEST_RATIO: usize = 255;

/// The page of the codec `LZ4_RAW`, which is one block. `None` if it is longer than `room`.
pub(super) fn raw(packed: &[u8], room: usize) -> Result<Option<Vec<u8>>> {
    // A block does not tell its size, so the buffer grows until it fits.
    let mut page = vec![0; packed.len().saturating_mul(4).min(room)];
    loop {
        match decompress_into(packed, &mut page) {
            Ok(size) => {
                page.truncate(size);
                return Ok(Some(page));
            }
            Err(DecompressError::OutputTooSmall { .. }) if page.len() == room => return Ok(None),
            Err(DecompressError::OutputTooSmall { .. })
                if page.len() / BEST_RATIO <= packed.len() =>
            {
                page.resize(page.len().saturating_mul(4).min(room), 0);
            }
            Err(cause) => return Err(damaged(cause)),
        }
    }
}

/// The page of the older codec `LZ4`. Hadoop frames its blocks, and other writers do not.
pub(super) fn legacy(packed: &[u8], room: usize) -> Result<Option<Vec<u8>>> {
    let Some(blocks) = hadoop_blocks(packed) else {
        return raw(packed, room);
    };

    let mut page = Vec::new();
    for block in blocks {
        let Some(part) = raw(block, room - page.len())? else {
            return Ok(None);
        };
        page.extend(part);
    }
    Ok(Some(page))
}

/// Each block follows its two sizes, inflated and packed. `None` unless they fill the page exactly.
fn hadoop_blocks(mut packed: &[u8]) -> Option<Vec<&[u8]>> {
    let mut blocks = Vec::new();
    while !packed.is_empty() {
        let (size, rest) = packed.get(4..)?.split_first_chunk()?;
        let (block, rest) = rest.split_at_checked(u32::from_be_bytes(*size) as usize)?;
        blocks.push(block);
        packed = rest;
    }
    Some(blocks)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The literal `a`, a copy of 274 bytes from one back, and the literals `bcdef`.
    const BLOCK: &[u8] = b"\x1fa\x01\x00\xff\x00\x50bcdef";

    fn text() -> Vec<u8> {
        [&[b'a'; 275][..], b"bcdef"].concat()
    }

    #[test]
    fn the_older_codec_may_have_frames_or_none() {
        let frame = [
            &280u32.to_be_bytes()[..],
            &(BLOCK.len() as u32).to_be_bytes(),
            BLOCK,
        ]
        .concat();

        assert_eq!(legacy(BLOCK, 1000).unwrap(), Some(text()));
        assert_eq!(
            legacy(&frame.repeat(2), 1000).unwrap(),
            Some(text().repeat(2))
        );
        assert_eq!(legacy(&frame.repeat(2), 559).unwrap(), None);
    }

    #[test]
    fn a_block_must_fit_its_room() {
        assert_eq!(raw(BLOCK, 280).unwrap(), Some(text()));
        assert_eq!(raw(BLOCK, 279).unwrap(), None);
        assert!(raw(&BLOCK[..9], 1000).is_err());
    }
}
