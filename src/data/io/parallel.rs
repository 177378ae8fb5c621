//! Reads large parts of a file on all the threads. From the page cache the copying takes longer than
//! a scan of the numbers does.

use std::fs::File;
use std::io::{Read, Result, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use rayon::prelude::*;

/// What one thread reads at a time: a few huge pages, so that two seldom fault on the same one.
const PIECE: usize = 8 << 20;

pub(super) struct ParallelFile(pub File);

impl Read for ParallelFile {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.0.read(buffer)
    }

    fn read_exact(&mut self, buffer: &mut [u8]) -> Result<()> {
        if buffer.len() <= PIECE {
            return self.0.read_exact(buffer);
        }

        let start = self.0.stream_position()?;
        let end = start + buffer.len() as u64;
        let read = |(number, piece)| self.0.read_exact_at(piece, start + (number * PIECE) as u64);
        buffer
            .par_chunks_mut(PIECE)
            .enumerate()
            .try_for_each(read)?;
        self.0.seek(SeekFrom::Start(end)).map(drop)
    }
}

impl Seek for ParallelFile {
    fn seek(&mut self, place: SeekFrom) -> Result<u64> {
        self.0.seek(place)
    }
}

#[test]
fn it_reads_what_a_plain_file_does() {
    let bytes = Vec::from_iter((0..2 * PIECE + 100).map(|place| (place % 251) as u8));
    let mut file = tempfile::tempfile().unwrap();
    std::io::Write::write_all(&mut file, &bytes).unwrap();
    let mut file = ParallelFile(file);

    file.seek(SeekFrom::Start(7)).unwrap();
    let mut found = vec![0; 2 * PIECE + 50];
    file.read_exact(&mut found).unwrap();
    file.read_to_end(&mut found).unwrap();
    assert!(found == bytes[7..]);

    file.seek(SeekFrom::Start(200)).unwrap();
    assert!(file.read_exact(&mut found).is_err());
}
