//! Files of named arrays: `.npz` and safetensors. Only the arrays that are asked for are read.

use std::collections::BTreeMap;
use std::io::{Read, SeekFrom};

use serde::Deserialize;
use zip::{CompressionMethod, ZipArchive};

use super::input::{Seekable, damaged, too_inflated, unreadable};
use super::names::{clean, quoted};
use super::npy;
use super::tensor::{Element, Header, Tensor, unknown_type};
use crate::{Error, Result};

/// Arrays by name.
pub(super) trait Archive {
    fn names(&self) -> Vec<String>;

    /// The shape of the array at this place in [`Self::names`], if it can be read.
    fn shape(&mut self, entry: usize) -> Option<Vec<usize>>;

    fn read(&mut self, entry: usize) -> Result<Tensor>;
}

/// As [`Archive::read`], with the array's name in an error.
pub(super) fn read_named(archive: &mut dyn Archive, entry: usize) -> Result<Tensor> {
    let tensor = archive.read(entry);
    tensor.map_err(|error| error.at(format!("array {}", quoted(&archive.names()[entry]))))
}

pub(super) struct Npz {
    zip: ZipArchive<Box<dyn Seekable>>,
    entries: Vec<(String, usize)>,
}

/// Refuses the other formats that are zip files, by the name of an entry.
fn refuse_other_format(entry: &str) -> Result<()> {
    if entry.ends_with("data.pkl") {
        return Err(Error::data("this is a PyTorch pickle, which can run code when it is read").help(
            "save plain tensors: safetensors.torch.save_file({\"G\": G}, \"beliefs.safetensors\")",
        ));
    }
    if entry.starts_with("xl/") || entry == "content.xml" {
        return Err(Error::data("this is a workbook").help("save the sheet as CSV"));
    }
    Ok(())
}

impl Npz {
    pub fn open(data: Box<dyn Seekable>, len: u64, limit: u64) -> Result<Self> {
        let mut zip = ZipArchive::new(data).map_err(damaged)?;
        let mut entries = Vec::new();
        let mut inflated = 0u64;
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index).map_err(damaged)?;
            let name = clean(entry.name_raw()).into_owned();

            let stored = entry.compression() == CompressionMethod::Stored;
            if !stored {
                inflated = inflated.saturating_add(entry.size());
            }
            if inflated > limit {
                return Err(too_inflated(limit));
            }

            // Deflate cannot pack more than 1,032 bytes into one.
            if entry.compressed_size() > len
                || entry.size() / if stored { 1 } else { 1032 } > entry.compressed_size()
            {
                return Err(damaged(format!(
                    "{} promises more data than the file holds",
                    quoted(&name)
                )));
            }

            refuse_other_format(&name)?;
            entries.extend(
                name.strip_suffix(".npy")
                    .map(|name| (name.to_owned(), index)),
            );
        }

        if entries.is_empty() {
            return Err(Error::data("the archive holds no .npy array")
                .help("unpack it, and give the files in it"));
        }
        Ok(Self { zip, entries })
    }
}

impl Archive for Npz {
    fn names(&self) -> Vec<String> {
        self.entries.iter().map(|(name, _)| name.clone()).collect()
    }

    fn shape(&mut self, entry: usize) -> Option<Vec<usize>> {
        let mut file = self.zip.by_index(self.entries[entry].1).ok()?;
        let len = file.size();
        Some(npy::header(&mut file, len).ok()?.0.shape)
    }

    fn read(&mut self, entry: usize) -> Result<Tensor> {
        let mut file = self.zip.by_index(self.entries[entry].1).map_err(damaged)?;
        let len = file.size();
        let tensor = npy::read(&mut InPieces(&mut file), len)?;
        // The checksum is compared on reaching the end.
        match file.read(&mut [0]).map_err(unreadable)? {
            0 => Ok(tensor),
            _ => Err(damaged("an array is longer than the archive says")),
        }
    }
}

/// Reads a little at a time, so that the checksum finds each piece still in the cache.
struct InPieces<R>(R);

impl<R: Read> Read for InPieces<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let len = buffer.len().min(1 << 18);
        self.0.read(&mut buffer[..len])
    }
}

#[derive(Deserialize)]
struct Stored {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (u64, u64),
}

enum Entry {
    Stored(Stored),
    /// The format has no strings, so names go in its metadata, as a JSON list.
    Names(Vec<String>),
}

pub(super) struct Safetensors {
    data: Box<dyn Seekable>,
    /// Where the tensors' bytes begin, and how many there are.
    body: (u64, u64),
    entries: Vec<(String, Entry)>,
}

impl Safetensors {
    pub fn open(mut data: Box<dyn Seekable>, len: u64) -> Result<Self> {
        let mut size = [0; 8];
        data.read_exact(&mut size).map_err(unreadable)?;
        let size = u64::from_le_bytes(size);
        if size > len.saturating_sub(8).min(100_000_000) {
            return Err(damaged(format!("it promises a header of {size} bytes")));
        }
        let mut text = vec![0; size as usize];
        data.read_exact(&mut text).map_err(unreadable)?;
        let mut entries = Vec::new();
        for (name, value) in
            serde_json::from_slice::<BTreeMap<String, serde_json::Value>>(&text).map_err(damaged)?
        {
            if name != "__metadata__" {
                entries.push((
                    name,
                    Entry::Stored(serde_json::from_value(value).map_err(damaged)?),
                ));
                continue;
            }
            for (name, value) in value.as_object().into_iter().flatten() {
                if let Some(names) = value
                    .as_str()
                    .and_then(|list| serde_json::from_str::<Vec<String>>(list).ok())
                {
                    let names = names
                        .iter()
                        .map(|name| clean(name.as_bytes()).into_owned())
                        .collect();
                    entries.push((name.clone(), Entry::Names(names)));
                }
            }
        }
        Ok(Self {
            data,
            body: (8 + size, len - 8 - size),
            entries,
        })
    }
}

impl Archive for Safetensors {
    fn names(&self) -> Vec<String> {
        self.entries.iter().map(|(name, _)| name.clone()).collect()
    }

    fn shape(&mut self, entry: usize) -> Option<Vec<usize>> {
        match &self.entries[entry].1 {
            Entry::Stored(stored) => Some(stored.shape.clone()),
            Entry::Names(names) => Some(vec![names.len()]),
        }
    }

    fn read(&mut self, entry: usize) -> Result<Tensor> {
        let Stored {
            dtype,
            shape,
            data_offsets: (start, end),
        } = match &self.entries[entry].1 {
            Entry::Stored(stored) => stored,
            Entry::Names(names) => return Ok(Tensor::Names(names.clone())),
        };
        let (element, bits) = match (
            dtype.trim_end_matches(char::is_numeric),
            dtype.trim_start_matches(char::is_alphabetic).parse(),
        ) {
            ("BOOL", _) => (Element::Bool, 8),
            ("BF", Ok(16)) => (Element::BrainFloat, 16),
            ("F", Ok(bits @ (16 | 32 | 64))) => (Element::Float, bits),
            ("I", Ok(bits @ (8 | 16 | 32 | 64))) => (Element::Signed, bits),
            ("U", Ok(bits @ (8 | 16 | 32 | 64))) => (Element::Unsigned, bits),
            _ => return Err(unknown_type(&format!("elements of type {}", quoted(dtype)))),
        };
        if start > end || *end > self.body.1 {
            return Err(damaged("the header promises more data than the file holds"));
        }
        self.data
            .seek(SeekFrom::Start(self.body.0 + start))
            .map_err(unreadable)?;
        let header = Header {
            element,
            width: bits / 8,
            big_endian: false,
            fortran: false,
            shape: shape.clone(),
        };
        header.read(&mut self.data, end - start)
    }
}
