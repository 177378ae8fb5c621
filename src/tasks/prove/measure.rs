//! What ε is a limit on, and the search for its largest value in one case.

use super::ProveOptions;
use super::case::Case;
use super::comparisons::Placement;
use super::decoder::Setting;
use super::monotone::{at_least, never_falls};
use super::search::Search;
use crate::base::Clock;
use crate::base::text::thousands;
use crate::onnx::network::{AffineExpr, Network, UnaryOp};
use crate::{Error, Result};

/// The most terms in all the networks of one sentence.
pub(super) const MOST_TERMS: usize = 20_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Measure {
    /// Its objective is its logarithm.
    Q,
    /// Its objective is the same, but may be negative.
    Unavoidable,
}

impl Measure {
    pub fn of(options: &ProveOptions) -> Self {
        if options.unavoidable {
            Self::Unavoidable
        } else {
            Self::Q
        }
    }

    /// The most that it can be, given the most that its objective can.
    pub fn bound(self, objective: f64) -> f64 {
        match self {
            Self::Unavoidable => objective.clamp(0.0, 1.0),
            Self::Q if objective == f64::NEG_INFINITY => 0.0,
            Self::Q => (objective.exp() * (1.0 + 1e-12)).clamp(f64::MIN_POSITIVE, 1.0),
        }
    }

    /// Its objective, given each atom's output. `None` if the case cannot fail.
    ///
    /// `rises` has pairs of atoms such that the output [never falls](never_falls) from one to the
    /// other.
    pub fn objective(
        self,
        network: &mut Network,
        case: &Case,
        outputs: &[AffineExpr],
        rises: &[[usize; 2]],
        logits: bool,
    ) -> Option<AffineExpr> {
        let mut outputs = outputs.to_vec();
        if self == Self::Unavoidable {
            for output in outputs.iter_mut().filter(|_| logits) {
                *output = network.unary(UnaryOp::Sigmoid, output);
            }
            // A sigmoid falls by less than its argument does.
            for &[low, high] in rises {
                outputs[high] = at_least(network, &outputs[low], &outputs[high]);
            }
            return case.formula.shortfall(network, &outputs);
        }

        for &[low, high] in rises {
            outputs[high] = match [low, high].map(|atom| network.logit(&outputs[atom])) {
                [Some(low), Some(high)] => {
                    let logit = at_least(network, &low, &high);
                    network.unary(UnaryOp::Sigmoid, &logit)
                }
                _ => at_least(network, &outputs[low], &outputs[high]),
            };
        }
        case.formula.ln_q(network, &outputs, logits)
    }
}

/// A case with its decoders traced.
pub(super) struct TracedCase<'a, 'b> {
    pub setting: &'a Setting<'a>,
    pub case: &'b Case,
    pub network: Network,
    pub placement: Placement<'a>,
    /// By atom.
    pub outputs: Vec<AffineExpr>,
    rises: Vec<[usize; 2]>,
}

impl<'a, 'b> TracedCase<'a, 'b> {
    /// `None` if the case has no points.
    pub fn new(
        setting: &'a Setting<'a>,
        case: &'b Case,
        terms_left: &mut usize,
        clock: &Clock,
    ) -> Result<Option<Self>> {
        let mut network = Network::default();
        let Some(placement) = Placement::new(setting, case, &mut network) else {
            return Ok(None);
        };

        let mut outputs = Vec::new();
        for atom in &case.atoms {
            let arguments = Vec::from_iter(
                atom.objects
                    .iter()
                    .map(|&object| &placement.points[object][..]),
            );
            outputs.push(setting.decoders[&atom.relation].trace(
                &mut network,
                &arguments,
                clock,
            )?);
            if network.terms > *terms_left {
                let limit = thousands(MOST_TERMS as u128);
                return Err(Error::limit(format!(
                    "it has more than the limit of {limit} terms for a proof"
                )));
            }
        }
        *terms_left -= network.terms;

        let mut rises = Vec::new();
        let count = if placement.excesses.is_empty() {
            0
        } else {
            case.atoms.len()
        };
        for pair in (0..count).flat_map(|low| (0..count).map(move |high| [low, high])) {
            let of_logit = pair
                .iter()
                .all(|&atom| network.logit(&outputs[atom]).is_some());
            if never_falls(
                setting,
                &placement,
                pair.map(|atom| &case.atoms[atom]),
                of_logit,
                clock,
            )? {
                rises.push(pair);
            }
        }
        Ok(Some(Self {
            setting,
            case,
            network,
            placement,
            outputs,
            rises,
        }))
    }

    /// The search for a value above `epsilon`. `None` if the case cannot fail.
    pub fn search(&mut self, measure: Measure, epsilon: f64) -> Option<Search<'a>> {
        let logits = self.setting.options.logits;
        let root = measure.objective(
            &mut self.network,
            self.case,
            &self.outputs,
            &self.rises,
            logits,
        )?;

        let (target, ceiling) = match measure {
            // The margin covers the rounding of this logarithm, and of the exponential that undoes it.
            Measure::Q => (epsilon.ln() - 1e-11, 0.0),
            Measure::Unavoidable => (epsilon, 1.0),
        };
        let Placement {
            excesses, terrain, ..
        } = &self.placement;
        Some(Search {
            ceiling,
            ..Search::guarded(&mut self.network, &root, excesses, terrain.clone(), target)
        })
    }
}
