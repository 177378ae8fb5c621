//! Preparing RDF/XML for its parser.

use crate::{Error, Result};

const ENTITY: &str = "<!ENTITY";

/// The document as the parser can take it. Entities that could expand without end are refused.
pub(super) fn prepare(xml: &str) -> Result<String> {
    check_expansion(xml)?;

    // The text is decoded already, so the declaration's encoding no longer holds.
    let xml = xml.trim_start();
    let body = xml
        .strip_prefix("<?xml")
        .and_then(|rest| rest.split_once("?>"))
        .map_or(xml, |(_, body)| body);
    Ok(with_double_quotes(body))
}

fn check_expansion(xml: &str) -> Result<()> {
    let references = |text: &str| text.matches('&').count() as f64;
    let declarations = xml.split('<').filter(|tag| tag.starts_with("!ENTITY"));
    let longest = declarations.fold(0.0, |longest: f64, tag| {
        longest
            .max(tag.len() as f64 + references(tag) * longest)
            .min(1e30)
    });

    if longest * references(xml) > 100.0 * xml.len() as f64 + 1e6 {
        return Err(Error::limit(
            "its XML entities could expand past the size limit of 100 times the file",
        )
        .help("if you trust the file, write the entities out, or save it as Turtle"));
    }
    Ok(())
}

/// XML allows either quote round an entity's value, but the parser knows only the double one.
fn with_double_quotes(xml: &str) -> String {
    let mut pieces = xml.split(ENTITY);
    let mut out = pieces.next().unwrap_or_default().to_owned();

    for declaration in pieces {
        out += ENTITY;
        match single_quoted(declaration) {
            Some([name, value, rest]) => {
                out += &format!("{name}\"{}\"{rest}", value.replace('"', "&quot;"))
            }
            None => out += declaration,
        }
    }
    out
}

/// What stands before, within and after a declaration's single quotes, if it has such.
fn single_quoted(declaration: &str) -> Option<[&str; 3]> {
    let (name, rest) = declaration
        .split_once('\'')
        .filter(|(name, _)| !name.contains(['"', '>']))?;
    let (value, rest) = rest.split_once('\'')?;
    Some([name, value, rest])
}
