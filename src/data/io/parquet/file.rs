//! The cells of a Parquet file's columns, within the limit on what it may inflate to.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result as Decoded};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::serialized_reader::SerializedPageReader;

use super::lz4;
use crate::data::io::input::{damaged, too_inflated};
use crate::{Error, Result};

/// How many packed bytes the Brotli decoder takes at a time.
const BROTLI_BUFFER: usize = 1 << 12;

fn failed(cause: ParquetError) -> Error {
    match cause {
        ParquetError::External(cause) => cause.downcast().map_or_else(damaged, |error| *error),
        cause => damaged(cause),
    }
}

pub(super) struct File {
    bytes: Arc<Bytes>,
    pub metadata: ParquetMetaData,
    pub rows: u32,
    pub limit: u64,
    /// How many bytes the pages have inflated to.
    inflated: Arc<AtomicU64>,
}

impl File {
    pub fn open(bytes: Vec<u8>, limit: u64) -> Result<Self> {
        let bytes = Arc::new(Bytes::from(bytes));
        let metadata = ParquetMetaDataReader::new()
            .parse_and_finish(&*bytes)
            .map_err(failed)?;
        let sum = |sum: u64, count: i64| sum.checked_add(count.try_into().ok()?);
        let rows = metadata
            .row_groups()
            .iter()
            .map(|group| group.num_rows())
            .try_fold(0, sum);
        let rows = rows.ok_or_else(|| damaged("its number of rows is wrong"))?;
        let cells = rows
            .saturating_mul(metadata.file_metadata().schema_descr().num_columns().max(1) as u64);
        match u32::try_from(rows) {
            Ok(rows) if cells <= limit / 8 => Ok(Self {
                bytes,
                metadata,
                rows,
                limit,
                inflated: Arc::default(),
            }),
            _ => Err(too_inflated(limit)),
        }
    }

    /// Every cell of a column. Those of lists are end to end, and `starts` is told where each row
    /// begins.
    pub fn cells<T: DataType, U>(
        &self,
        column: usize,
        starts: &mut Vec<usize>,
        mut convert: impl FnMut(&T::T) -> U,
    ) -> Result<Vec<Option<U>>> {
        const BATCH: usize = 1 << 14;
        let mut cells = Vec::new();
        let mut levels = Vec::new();
        let mut repeats = Vec::new();
        let mut values = Vec::new();

        for group in self.metadata.row_groups() {
            let chunk = group
                .columns()
                .get(column)
                .ok_or_else(|| damaged("a group of rows lacks the column"))?;
            let mut left = group.num_rows() as usize;
            let pages = self.pages(chunk, left)?;
            let present = chunk.column_descr().max_def_level();
            let mut reader = ColumnReaderImpl::<T>::new(chunk.column_descr_ptr(), Box::new(pages));

            while left > 0 {
                levels.clear();
                values.clear();
                repeats.clear();
                let (count, ..) = reader
                    .read_records(
                        left.min(BATCH),
                        Some(&mut levels),
                        Some(&mut repeats),
                        &mut values,
                    )
                    .map_err(failed)?;
                if count == 0 {
                    return Err(damaged("the footer promises more rows than the file holds"));
                }

                levels.resize(count.max(repeats.len()), present);
                if (cells.len() + levels.len()) as u64 > self.limit / 8 {
                    return Err(too_inflated(self.limit));
                }

                // A repetition level of 0 starts a row, and the top definition level marks a value.
                starts.extend(
                    (cells.len()..)
                        .zip(&repeats)
                        .filter(|&(_, &level)| level == 0)
                        .map(|(place, _)| place),
                );
                let mut values = values.iter().map(&mut convert);
                cells.extend(levels.iter().map(|&level| {
                    if level == present {
                        values.next()
                    } else {
                        None
                    }
                }));
                left = left.saturating_sub(count);
            }
        }
        Ok(cells)
    }

    /// The pages of one column in a group of so many `rows`.
    fn pages(&self, chunk: &ColumnChunkMetaData, rows: usize) -> Result<Inflater> {
        let start = chunk
            .dictionary_page_offset()
            .unwrap_or(chunk.data_page_offset());
        let end = start
            .checked_add(chunk.compressed_size())
            .filter(|&end| start >= 0 && end >= start);
        if end.is_none_or(|end| end as u64 > self.bytes.len() as u64) {
            return Err(damaged("the footer promises more data than the file holds"));
        }

        // Told that the pages are not compressed, the crate hands them over as they are.
        let stored = chunk
            .clone()
            .into_builder()
            .set_compression(Compression::UNCOMPRESSED)
            .build()
            .map_err(failed)?;
        Ok(Inflater {
            pages: SerializedPageReader::new(self.bytes.clone(), &stored, rows, None)
                .map_err(failed)?,
            codec: chunk.compression(),
            limit: self.limit,
            inflated: self.inflated.clone(),
        })
    }
}

/// Pages inflated here and not by the `parquet` crate, whose Zstandard needs a C compiler and which
/// has no limit.
struct Inflater {
    pages: SerializedPageReader<Bytes>,
    codec: Compression,
    limit: u64,
    inflated: Arc<AtomicU64>,
}

impl Inflater {
    /// Inflates `page`, but for its first `plain` bytes.
    fn inflate(&self, page: &mut Bytes, plain: usize) -> Result<()> {
        let (plain, packed) = page
            .split_at_checked(plain)
            .ok_or_else(|| damaged("a page is too short"))?;
        if packed.is_empty() || self.codec == Compression::UNCOMPRESSED {
            return Ok(());
        }

        let mut out = plain.to_vec();
        let room = self
            .limit
            .saturating_sub(self.inflated.load(Ordering::Relaxed));
        let size = self.decompress(packed, room, &mut out)? as u64;
        self.inflated.fetch_add(size, Ordering::Relaxed);
        if size > room {
            return Err(too_inflated(self.limit));
        }
        *page = out.into();
        Ok(())
    }

    /// Appends to `out`, and gives the inflated size. If that is over `room`, `out` is incomplete.
    fn decompress(&self, packed: &[u8], room: u64, out: &mut Vec<u8>) -> Result<usize> {
        let mut drain = |reader: &mut dyn Read| {
            reader
                .take(room.saturating_add(1))
                .read_to_end(out)
                .map_err(damaged)
        };

        let size = match self.codec {
            Compression::GZIP(_) => drain(&mut flate2::read::MultiGzDecoder::new(packed))?,
            Compression::ZSTD(_) => {
                drain(&mut ruzstd::decoding::StreamingDecoder::new(packed).map_err(damaged)?)?
            }
            Compression::BROTLI(_) => drain(&mut brotli_decompressor::Decompressor::new(
                packed,
                BROTLI_BUFFER,
            ))?,
            Compression::LZ4 | Compression::LZ4_RAW => {
                let decode = if self.codec == Compression::LZ4 {
                    lz4::legacy
                } else {
                    lz4::raw
                };
                let inflated = decode(packed, room.try_into().unwrap_or(usize::MAX))?;
                let inflated = inflated.ok_or_else(|| too_inflated(self.limit))?;
                out.extend_from_slice(&inflated);
                inflated.len()
            }
            Compression::SNAPPY => {
                let size = snap::raw::decompress_len(packed).map_err(damaged)?;
                // Snappy cannot pack more than 64 bytes into two.
                if size / 32 > packed.len() {
                    return Err(damaged("a page promises more data than it holds"));
                } else if size as u64 <= room {
                    let start = out.len();
                    out.resize(start + size, 0);
                    snap::raw::Decoder::new()
                        .decompress(packed, &mut out[start..])
                        .map_err(damaged)?;
                }
                size
            }
            other => {
                return Err(
                    Error::data(format!("the compression {other} is not supported"))
                        .help("save the file with compression=\"snappy\", \"zstd\" or \"gzip\""),
                );
            }
        };
        Ok(size)
    }
}

impl PageReader for Inflater {
    fn get_next_page(&mut self) -> Decoded<Option<Page>> {
        let mut page = self.pages.get_next_page()?;
        let inflated = match &mut page {
            Some(Page::DataPage { buf, .. }) => self.inflate(buf, 0),
            Some(Page::DataPageV2 {
                buf,
                is_compressed: true,
                def_levels_byte_len,
                rep_levels_byte_len,
                ..
            }) => self.inflate(
                buf,
                *def_levels_byte_len as usize + *rep_levels_byte_len as usize,
            ),
            // The decoder makes room for every entry before it reads one.
            Some(Page::DictionaryPage {
                buf, num_values, ..
            }) => self.inflate(buf, 0).and_then(|()| {
                let fits = *num_values as usize / 8 <= buf.len();
                if fits {
                    Ok(())
                } else {
                    Err(damaged("a dictionary promises more data than it holds"))
                }
            }),
            _ => Ok(()),
        };
        inflated
            .map(|()| page)
            .map_err(|error| ParquetError::External(Box::new(error)))
    }

    fn peek_next_page(&mut self) -> Decoded<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Decoded<()> {
        self.pages.skip_next_page()
    }
}

impl Iterator for Inflater {
    type Item = Decoded<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
