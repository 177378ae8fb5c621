//! The settings that all the work of one run shares, and the methods that it may use.

use crate::Result;
use crate::base::Clock;
use crate::data::instance::Instance;
use crate::ground::{Grounder, Unfolding};
use crate::lang::theory::Sentence;

/// Fewer instances of a quantifier than this are as quick one by one.
const LUMPS_FROM: usize = 64;

/// What all the work of one run shares.
#[derive(Clone)]
pub(crate) struct Engine<'a> {
    pub instance: &'a Instance<'a>,
    /// Whether atoms that are written differently stay apart.
    pub columns: bool,
    /// How many of the worst groundings to keep.
    pub witnesses: usize,
    pub sums: Sums,
    /// Work ends with an error when it runs out.
    pub clock: &'a Clock,
    /// The estimated seconds that make up the whole of the monitor's progress; 0 to report none.
    pub whole: f64,
    /// Whether a soft rule is scored with its strength. If not, it is scored as a hard rule.
    pub strengths: bool,
    /// Seeds the worlds from which paths are estimated.
    pub seed: u64,
    pub tuning: Tuning,
}

/// Which [`Totals`] the caller will read, besides the number of groundings. A method may leave the
/// others out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sums {
    All,
    /// The loss, the expected violations and the witnesses.
    Soft,
    /// The violations and the premises.
    Crisp,
}

/// Which methods may be used. Tests force each in turn.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tuning {
    pub arch: pulp::Arch,
    /// It is used wherever it applies, whatever it costs.
    pub method: Option<Method>,
    /// Whether to try single precision. By default, on all but short work.
    pub single: Option<bool>,
    /// No scans, folds or hubs, and tiles only of one product: what the gradient and the unavoidable
    /// violation can run.
    pub plain: bool,
    /// Whether [`Method::Background`] may be used. It takes atoms to be independent, as the
    /// unavoidable violation must not.
    pub lumps: bool,
    /// About how often a plan will be run, which says how much compiling is worth.
    pub runs: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// Each grounding that a join finds is grounded and compiled by itself.
    Direct,
    /// The same, with the instances of a quantifier that read only unlisted atoms taken together.
    Background,
    /// The groundings that a join finds go through the kernels.
    Join,
    /// One grounding stands for all that differ only in unlisted atoms; see [`super::search`].
    Classes,
    /// The long rows of a join are summed by a series; see [`super::hub`].
    Hub,
    /// Every assignment goes through the kernels; see [`super::stream`].
    Stream,
    /// Every assignment is evaluated as in a matrix product; see [`super::tile`].
    Tile,
    /// An inner quantifier becomes a product over its objects; see [`super::fold`].
    Fold,
    /// Every assignment is evaluated as the arrays are read; see [`super::scan`].
    Scan,
    /// Paths are looked for in random worlds, and the loss is an estimate; see [`super::paths`].
    Worlds,
}

impl Method {
    /// Whether it evaluates every assignment, and does not search for those that can fail.
    pub(super) fn is_exhaustive(self) -> bool {
        matches!(self, Self::Stream | Self::Tile | Self::Fold | Self::Scan)
    }
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            arch: pulp::Arch::new(),
            method: None,
            single: None,
            plain: false,
            lumps: true,
            runs: 1.0,
        }
    }
}

impl Tuning {
    /// Whether to take `method`, which costs `seconds`, in place of one that costs `otherwise`.
    pub(super) fn prefers(self, method: Method, seconds: f64, otherwise: f64) -> bool {
        self.method
            .map_or(seconds < otherwise, |forced| forced == method)
    }
}

impl<'a> Engine<'a> {
    pub fn new(instance: &'a Instance<'a>, clock: &'a Clock) -> Self {
        Self {
            instance,
            columns: false,
            witnesses: 0,
            sums: Sums::All,
            clock,
            whole: 0.0,
            strengths: true,
            seed: 0,
            tuning: Tuning::default(),
        }
    }

    /// The same, making plans that the gradient and the unavoidable violation can run.
    pub fn plain(&self) -> Self {
        Self {
            tuning: Tuning {
                plain: true,
                ..self.tuning
            },
            ..self.clone()
        }
    }

    pub fn grounder(&self) -> Grounder<'a> {
        let mut grounder = Grounder::new(self.instance);
        grounder.columns = self.columns;
        grounder.clock = Some(self.clock);
        if self.sums == Sums::Crisp {
            grounder.unfolding = Unfolding::Nothing;
        }
        grounder.lumps_from = match self.tuning.method {
            _ if !self.tuning.lumps => None,
            None => Some(LUMPS_FROM),
            Some(Method::Background) => Some(1),
            Some(_) => None,
        };
        grounder
    }

    /// Whether the sums need the probabilities of derived atoms.
    pub(super) fn unfolds(&self, sentence: &Sentence) -> bool {
        self.sums != Sums::Crisp && self.instance.reads_derived(sentence)
    }

    /// A mirror is written differently, so it stays apart where such atoms do.
    pub fn resolve_aliases(&self, sentence: Sentence) -> Sentence {
        if self.columns {
            sentence
        } else {
            self.instance.resolve_aliases(sentence)
        }
    }

    pub(super) fn poll(&self) -> Result<()> {
        self.clock.in_time()
    }

    pub(super) fn advance(&self, seconds: f64) {
        if self.whole > 0.0 {
            self.clock.advance(seconds / self.whole);
        }
    }
}
