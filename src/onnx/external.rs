//! Weights that a model keeps in other files.

use std::cell::RefCell;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use rten_onnx::onnx::{DataLocation, GraphProto, TensorProto};

use crate::base::folder_of;
use crate::base::text::printable;
use crate::{Error, Result};

/// Reads all the external data of a graph into it. `model` is the file that the graph came from.
pub(super) fn inline(graph: &mut GraphProto, model: &Path) -> Result<()> {
    for tensor in &mut graph.initializer {
        inline_tensor(tensor, model)?;
    }
    for attribute in graph.node.iter_mut().flat_map(|node| &mut node.attribute) {
        if let Some(tensor) = &mut attribute.t {
            inline_tensor(tensor, model)?;
        }
        if let Some(subgraph) = &mut attribute.g {
            inline(subgraph, model)?;
        }
    }
    Ok(())
}

fn inline_tensor(tensor: &mut TensorProto, model: &Path) -> Result<()> {
    if tensor.data_location.take() != Some(DataLocation::EXTERNAL) {
        return Ok(());
    }
    let entries = std::mem::take(&mut tensor.external_data);
    let entry = |key: &str| {
        entries
            .iter()
            .find(|entry| entry.key.as_deref() == Some(key))?
            .value
            .as_deref()
    };
    let number = |key| {
        entry(key)
            .map(str::parse::<u64>)
            .transpose()
            .map_err(io::Error::other)
    };
    let location = entry("location").unwrap_or_default();

    let read = || {
        read_part(
            &locate(location, model)?,
            number("offset")?.unwrap_or(0),
            number("length")?,
        )
    };
    let bytes = read().map_err(|cause| {
        Error::data(format!(
            "cannot read the weights in `{}`: {cause}",
            printable(location)
        ))
        .help("keep a model's external data beside it")
    })?;
    tensor.raw_data = Some(RefCell::new(bytes));
    Ok(())
}

/// A model from a stranger must not read other files, so `location` has to stay in the model's
/// folder even after links are followed.
fn locate(location: &str, model: &Path) -> io::Result<PathBuf> {
    let outside = || io::Error::other("it is not a file in the model's folder");
    if !Path::new(location)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    {
        return Err(outside());
    }

    let folder = folder_of(model);
    let path = folder.join(location).canonicalize()?;

    // A download cache keeps both the model and its weights as links into one other folder.
    let is_beside_target = model
        .canonicalize()?
        .parent()
        .is_some_and(|folder| path.starts_with(folder));
    let is_inside = is_beside_target || path.starts_with(folder.canonicalize()?);
    if is_inside && path.is_file() {
        Ok(path)
    } else {
        Err(outside())
    }
}

fn read_part(path: &Path, offset: u64, length: Option<u64>) -> io::Result<Vec<u8>> {
    let mut file = std::fs::File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;

    let mut bytes = Vec::new();
    file.take(length.unwrap_or(u64::MAX))
        .read_to_end(&mut bytes)?;
    if length.is_some_and(|length| (bytes.len() as u64) < length) {
        return Err(io::Error::other("the file is cut short"));
    }
    Ok(bytes)
}
