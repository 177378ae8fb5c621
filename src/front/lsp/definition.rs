//! Where a name is declared, in this file or in one that it imports.

use std::path::PathBuf;

use lsp_types::{GotoDefinitionParams, Location, Uri};

use super::documents::{Document, Documents};
use super::positions::Positions;
use super::{Refusal, uris};
use crate::base::cache_folder;
use crate::data::io::write_atomically;
use crate::lang::syntax::Span;
use crate::lang::theory::draft::{Draft, Home, Kind, Mention};

pub(super) fn locate(
    documents: &Documents,
    asked: &GotoDefinitionParams,
) -> Result<Option<Location>, Refusal> {
    let Some((document, mention)) = documents.mention(&asked.text_document_position_params) else {
        return Ok(None);
    };
    let Some(span) = declared_at(&document.draft, mention) else {
        return Ok(None);
    };

    let range = Positions::new(&document.draft, span.file).range(span);
    Ok(uri_of(documents, document, span.file)?.map(|uri| Location::new(uri, range)))
}

fn declared_at(draft: &Draft, mention: &Mention) -> Option<Span> {
    if mention.kind == Kind::Import {
        return draft.imported_source(mention).map(Span::start_of);
    }

    // A sentence that a pattern makes is named nowhere.
    let made = || {
        draft
            .rules
            .iter()
            .find(|(name, _)| mention.kind == Kind::Rule && *name == mention.name)
    };
    draft
        .declaration_of(mention)
        .map(|declaration| declaration.span)
        .or_else(|| Some(made()?.1))
}

/// A file that is open keeps the editor's own name for it, which may go through a link.
pub(super) fn uri_of(
    documents: &Documents,
    document: &Document,
    file: usize,
) -> Result<Option<Uri>, Refusal> {
    let written = &document.draft.written[file];
    Ok(match &written.home {
        _ if file == 0 => Some(document.uri.clone()),
        Home::File(path) => match documents.at(&written.home) {
            Some(open) => Some(open.uri.clone()),
            None => uris::from_path(path),
        },
        Home::Shipped(name) => uris::from_path(&copy_in_cache(name, &written.text)?),
        Home::Nowhere => None,
    })
}

/// An editor can only open a file, and the shipped theories are inside the program.
fn copy_in_cache(name: &str, text: &str) -> Result<PathBuf, Refusal> {
    let cache = cache_folder()
        .ok_or("there is no cache to show a shipped theory from: set CONGRUO_CACHE")?;
    let folder = cache.join("theories");
    std::fs::create_dir_all(&folder).map_err(|cause| format!("{}: {cause}", folder.display()))?;

    let path = folder.join(format!("{name}.thy"));
    if !std::fs::read_to_string(&path).is_ok_and(|copy| copy == text) {
        write_atomically(&path, |out| out.write_all(text.as_bytes()))
            .map_err(|error| error.to_string())?;
    }
    Ok(path)
}
