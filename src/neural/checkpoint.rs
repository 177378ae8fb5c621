//! The checkpoint format: a safetensors file whose metadata has one entry, a JSON object with the
//! format's version, the kind of file and its header. A tensor holds the SHA-256 of that text and
//! of all the other tensors.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::weights::{Array, Weights};
use crate::base::text::printable;
use crate::{Error, Result, io};

const FORMAT: u32 = 1;
const ENTRY: &str = "congruo.checkpoint";
const CHECKSUM: &str = "checksum";
const PIXELS: &str = "pixels";

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: u32,
    kind: String,
    header: T,
}

type Views<'a> = BTreeMap<String, TensorView<'a>>;

fn checksum(text: &str, views: &Views) -> Vec<u8> {
    let mut digest = Sha256::new_with_prefix(text);
    for (name, view) in views {
        digest.update(format!("{name}{:?}", view.shape()));
        digest.update(view.data());
    }
    digest.finalize().to_vec()
}

pub(super) fn write<'a>(
    path: &Path,
    kind: &str,
    header: &impl Serialize,
    arrays: impl Iterator<Item = (String, &'a Array)>,
    pixels: &[u8],
) -> Result<()> {
    let envelope = Envelope {
        format: FORMAT,
        kind: kind.to_owned(),
        header,
    };
    let arrays: Vec<_> = arrays.collect();
    io::write_atomically(path, |out| {
        let file = encode(&envelope, &arrays, pixels).map_err(std::io::Error::other)?;
        out.write_all(&file)
    })
}

fn encode(
    envelope: &Envelope<impl Serialize>,
    arrays: &[(String, &Array)],
    pixels: &[u8],
) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>> {
    let text = serde_json::to_string(envelope)?;
    let to_bytes = |array: &Array| {
        array
            .values
            .iter()
            .flat_map(|value| value.to_le_bytes())
            .collect()
    };
    let bytes: Vec<Vec<u8>> = arrays.iter().map(|(_, array)| to_bytes(array)).collect();

    let mut views = Views::new();
    views.insert(
        PIXELS.into(),
        TensorView::new(Dtype::U8, vec![pixels.len()], pixels)?,
    );
    for ((name, array), bytes) in arrays.iter().zip(&bytes) {
        views.insert(
            name.clone(),
            TensorView::new(Dtype::F32, array.shape.clone(), bytes)?,
        );
    }
    let sum = checksum(&text, &views);
    views.insert(
        CHECKSUM.into(),
        TensorView::new(Dtype::U8, vec![sum.len()], &sum)?,
    );

    let metadata = HashMap::from([(ENTRY.into(), text)]);
    Ok(safetensors::serialize(views, Some(metadata))?)
}

/// The header, the arrays and the pixels.
pub(super) fn read<T: DeserializeOwned>(path: &Path, kind: &str) -> Result<(T, Weights, Vec<u8>)> {
    let bytes = std::fs::read(path).map_err(|cause| Error::io(path, &cause))?;
    parse(&bytes, kind).map_err(|error| error.at(path.display()))
}

pub(super) fn damaged(why: impl ToString) -> Error {
    Error::data(format!(
        "the checkpoint is damaged ({})",
        printable(&why.to_string())
    ))
    .help("copy it again, or train it again")
}

pub(super) fn parse<T: DeserializeOwned>(
    bytes: &[u8],
    kind: &str,
) -> Result<(T, Weights, Vec<u8>)> {
    let (envelope, mut views) = open(bytes)?;
    if envelope.kind != kind {
        return Err(Error::data(format!(
            "this file holds a run's {}, not its {kind}",
            printable(&envelope.kind)
        ))
        .help("repeat the command that was stopped, and it will finish the model"));
    }

    let pixels = views
        .remove(PIXELS)
        .map_or(Vec::new(), |view| view.data().to_vec());
    let weights = views.into_iter().map(decode_array).collect::<Result<_>>()?;
    Ok((
        serde_json::from_value(envelope.header).map_err(damaged)?,
        weights,
        pixels,
    ))
}

/// How many of a file's first bytes hold the name of the entry, which safetensors writes before the
/// tensors.
const OPENING: usize = 64;

fn starts_like_one(bytes: &[u8]) -> bool {
    memchr::memmem::find(
        &bytes[..bytes.len().min(OPENING)],
        format!("\"{ENTRY}\":").as_bytes(),
    )
    .is_some()
}

/// Whether `path` is a plain file that starts as a checkpoint does. A pipe is left unread.
pub(super) fn is_one(path: &Path) -> bool {
    let mut opening = Vec::new();
    path.is_file()
        && std::fs::File::open(path)
            .and_then(|file| file.take(OPENING as u64).read_to_end(&mut opening))
            .is_ok()
        && starts_like_one(&opening)
}

/// The envelope and the tensors of a file that is whole, and of this format.
fn open(bytes: &[u8]) -> Result<(Envelope<serde_json::Value>, Views<'_>)> {
    if !starts_like_one(bytes) {
        return Err(Error::data("not a checkpoint")
            .help("give a file that `congruo train` or `congruo transfer` wrote"));
    }

    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
    let text = metadata
        .metadata()
        .as_ref()
        .and_then(|entries| entries.get(ENTRY))
        .ok_or_else(|| damaged("no header"))?;
    let envelope: Envelope<serde_json::Value> = serde_json::from_str(text).map_err(damaged)?;
    if envelope.format != FORMAT {
        return Err(Error::data(format!(
            "the checkpoint is in format {}, not {FORMAT}",
            envelope.format
        ))
        .help("read it with the version of Congruo that wrote it"));
    }

    let mut views: Views = SafeTensors::deserialize(bytes)
        .map_err(damaged)?
        .tensors()
        .into_iter()
        .collect();
    if views
        .remove(CHECKSUM)
        .is_none_or(|sum| sum.data() != checksum(text, &views))
    {
        return Err(damaged("its checksum differs"));
    }
    Ok((envelope, views))
}

fn decode_array((name, view): (String, TensorView)) -> Result<(String, Array)> {
    if view.dtype() != Dtype::F32 {
        return Err(damaged(format!("{name} is not float32")));
    }
    let (words, _) = view.data().as_chunks();
    let array = Array {
        shape: view.shape().to_vec(),
        values: words.iter().map(|&word| f32::from_le_bytes(word)).collect(),
    };
    Ok((name, array))
}
