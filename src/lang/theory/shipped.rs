//! The theories embedded from `theories/`.

use crate::lang::syntax::Source;

/// The patterns that every theory may use.
pub(super) const PATTERNS: &str = include_str!("../../../theories/patterns.thy");

/// A theory that comes with Congruo.
#[derive(Clone, Copy, Debug)]
pub struct ShippedTheory {
    name: &'static str,
    source: &'static str,
}

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(ShippedTheory { name: $name, source: include_str!(concat!("../../../theories/", $name, ".thy")) }),*]
    };
}

impl ShippedTheory {
    /// Every shipped theory.
    pub fn all() -> &'static [Self] {
        embed![
            "ordinality",
            "ordinality_full",
            "ordinality_defined",
            "equivalence",
            "clustering",
            "partial_order",
            "total_order",
            "preference",
            "preference_mirrored",
            "preference_by_question",
            "judging",
            "taxonomy",
            "kinship",
            "cyclic_order",
            "betweenness",
            "categories",
            "intervals",
            "sudoku",
            "mini_sudoku",
            "addition",
            "monotonicity",
            "causal_graph",
        ]
    }

    /// The one called `name`, if there is one.
    pub fn named(name: &str) -> Option<Self> {
        Self::all()
            .iter()
            .find(|shipped| shipped.name == name)
            .copied()
    }

    /// The name by which commands and `import` know it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it is for, in one line.
    pub fn summary(&self) -> &'static str {
        self.source
            .lines()
            .next()
            .unwrap_or("")
            .trim_start_matches("# ")
    }

    /// The text of its `.thy` file.
    pub fn source(&self) -> &'static str {
        self.source
    }

    pub(super) fn text(&self) -> Source {
        Source::new(self.name, self.source)
    }
}
