//! Finding a theory's text.

use std::path::Path;

use super::expectation::Excerpt;
use super::imports::{Loader, Origin, shipped_names, similar_file};
use super::shipped::ShippedTheory;
use super::{Theory, dimacs};
use crate::base::text::{closest, printable};
use crate::lang::syntax::{Source, lexical, read_text};
use crate::{Error, ErrorKind, Result};

impl Theory {
    /// Reads the text of a `.thy` file, or one rule without a name, which is then called `rule`.
    ///
    /// Imported files are found from the working directory.
    ///
    /// ```
    /// let theory = congruo::Theory::parse("G is transitive, asymmetric")?;
    /// assert_eq!(theory.sentences()[1].name(), "G_asymmetric");
    /// assert_eq!(theory.sentences()[1].text(), "forall i, j. G(i, j) -> !G(j, i)");
    /// # Ok::<(), congruo::Error>(())
    /// ```
    pub fn parse(text: &str) -> Result<Self> {
        Loader::run(Source::new("<theory>", text), Origin::Inline)
    }

    /// Reads a `.thy` file, or a DIMACS CNF file as [`load_dimacs`](Self::load_dimacs) does.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_beside(path.as_ref(), None)
    }

    fn load_beside(path: &Path, beside: Option<&Self>) -> Result<Self> {
        let source = Source::new(&path.to_string_lossy(), &read_text(path)?);
        if dimacs::is_dimacs(path, &source.text) {
            return dimacs::read(source, None);
        }
        let name = source.name.clone();
        Loader::run_beside(source, Origin::file(path), beside)?.with_sentences(&name)
    }

    /// Reads what a command line calls a theory: a path, or else a shipped theory's name, or else a
    /// rule.
    pub fn resolve(theory: &str) -> Result<Self> {
        Self::find(theory, None)
    }

    /// Reads a claim about this theory, for [`entails`](crate::entails::entails): a path, a shipped
    /// theory's name, or a rule.
    ///
    /// The claim need not declare again this theory's sorts, relations, definitions and patterns.
    pub fn claim(&self, claim: &str) -> Result<Self> {
        // Its own declarations may differ in form, as by a second name.
        Self::find(claim, Some(self)).or_else(|error| {
            Self::resolve(claim)
                .ok()
                .filter(|own| own.is_declared)
                .ok_or(error)
        })
    }

    fn find(theory: &str, beside: Option<&Self>) -> Result<Self> {
        let path = Path::new(theory);
        if path.exists() && !path.is_dir() {
            Self::load_beside(path, beside)
        } else if let Some(shipped) = ShippedTheory::named(theory) {
            Ok(shipped.theory())
        } else if path.is_dir() {
            Err(
                Error::usage(format!("{} is a folder, not a theory", printable(theory)))
                    .help("give the theory first and the data after it"),
            )
        } else if is_rule(theory) {
            Loader::run_beside(Source::new("<rule>", theory), Origin::Inline, beside)?
                .with_sentences("<rule>")
        } else {
            Err(not_found(theory))
        }
    }

    /// An empty theory would pass every check.
    pub(super) fn with_sentences(self, source: &str) -> Result<Self> {
        if self.sentences.is_empty() {
            return Err(
                Error::theory(format!("{source}: the theory has no sentences"))
                    .help("a sentence is a name and a rule: `asymmetric: G(i, j) -> !G(j, i)`"),
            );
        }
        Ok(self)
    }
}

impl ShippedTheory {
    /// The theory itself.
    pub fn theory(&self) -> Theory {
        Loader::run(self.text(), Origin::Shipped(self.name()))
            .expect("shipped theories are well formed")
    }
}

impl Excerpt {
    pub fn claim(&self, theory: &Theory) -> Result<Theory> {
        Loader::run_beside(self.source(), Origin::Inline, Some(theory))
    }
}

/// Whether `text` is meant as logic, and not as a path or a name.
fn is_rule(text: &str) -> bool {
    let extension = text
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension)
        .to_ascii_lowercase();
    let code: String = lexical::code(text).map(|(_, c)| c).collect();
    // In a theory a slash comes only before an arity, or in `/\` and `\/` written by mistake.
    let has_folder =
        (code.split(['/', '\\']).skip(1)).any(|after| after.starts_with(char::is_alphabetic));
    let is_keyword = |word| matches!(word, "is" | "are" | "and" | "or" | "not" | "xor" | "import");
    let has_logic = code.contains(|c| "(:&|!<>=≤≥¬∧∨⊕⊻→⇒↔⇔∀∃≠".contains(c))
        || code.split_whitespace().any(is_keyword);
    has_logic
        && !has_folder
        && !matches!(
            &*extension,
            "thy" | "congruo" | "cnf" | "dimacs" | "txt" | "csv" | "npy" | "npz"
        )
}

fn not_found(theory: &str) -> Error {
    let file = similar_file(Path::new(theory)).map(|path| path.to_string_lossy().into_owned());
    let shipped = || closest(theory.trim_end_matches(".thy"), shipped_names()).map(str::to_owned);
    let help = match file.or_else(shipped) {
        Some(meant) => format!("did you mean `{}`?", printable(&meant)),
        None => format!(
            "give a file, a rule such as 'G(i,j) -> !G(j,i)', or one of: {}",
            shipped_names().collect::<Vec<_>>().join(", ")
        ),
    };
    Error::new(
        ErrorKind::Io,
        format!(
            "no file or shipped theory is called `{}`",
            printable(theory)
        ),
    )
    .help(help)
}
