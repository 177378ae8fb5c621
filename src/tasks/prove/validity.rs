//! The proof that a decoder gives a belief at every tuple of the region.
//!
//! A bound on q means nothing where an output is undefined, or is a probability outside [0, 1].
//! `check` refuses such a number, so no sentence is proved until there is none.

use super::decoder::Setting;
use super::frontier::Frontier;
use super::objective::Objective;
use super::search::Search;
use crate::Result;
use crate::base::Clock;
use crate::base::text::printable;
use crate::onnx::Tuples;
use crate::onnx::network::{AffineExpr, Node};

/// How far past 0 or 1 a bound may lie. Outputs often reach both exactly, and bounds are rounded
/// outwards.
const SLACK: f64 = 1e-6;

pub(super) struct ValidityCheck<'a> {
    setting: &'a Setting<'a>,
    pub relation: usize,
    /// Each of its searches is for a point where the output is too small, too large or undefined.
    frontier: Frontier<'a>,
}

impl<'a> ValidityCheck<'a> {
    pub fn new(setting: &'a Setting<'a>, relation: usize, clock: &Clock) -> Result<Self> {
        let decoder = &setting.decoders[&relation];
        let regions = setting.regions_of(decoder.relation);
        let (mut network, output) = decoder.trace_alone(&regions, clock)?;

        // A node with a coefficient of 0 adds nothing, but gets a bound only where it is defined.
        let needed = network
            .cancelled
            .iter()
            .copied()
            .chain(output.terms.iter().map(|term| term.0));
        let zero = AffineExpr {
            terms: needed.map(|node| (node, 0.0)).collect(),
            constant: 0.0,
        };

        let mut excesses = Vec::new();
        if network.nodes.iter().any(Node::is_partial) {
            excesses.push(zero);
        }
        if !setting.options.logits && network.logit(&output).is_none() {
            excesses.push(output.negated());
            excesses.push(network.minus(&output, &AffineExpr::constant(1.0)));
        }

        let search = |excess| Search::over(&regions, Objective::new(&network, excess), SLACK);
        let searches = excesses.iter().map(search);
        Ok(Self {
            setting,
            relation,
            frontier: Frontier::new(searches.collect()),
        })
    }

    pub fn is_done(&self) -> bool {
        self.frontier.is_exhausted()
    }

    /// Fails if it finds a tuple at which the runtime gives no belief.
    pub fn advance(&mut self, clock: &Clock) -> Result<()> {
        let climbed = self.frontier.restart(clock);
        let from_cells = self
            .frontier
            .branch(clock)
            .into_iter()
            .filter_map(|(search, found)| Some((search, found?)));

        for (search, candidate) in climbed.into_iter().chain(from_cells) {
            if candidate.height > 0.0 {
                let points = self.frontier.searches[search]
                    .terrain
                    .points(&candidate.point);
                self.setting.run(self.relation, &Tuples::one(points))?;
            }
        }
        Ok(())
    }

    /// What is still not shown, if anything.
    pub fn doubt(&self) -> Option<String> {
        let name = printable(self.setting.decoders[&self.relation].relation.name());
        let claim = if self.setting.options.logits {
            "defined"
        } else {
            "a probability"
        };
        (self.frontier.upper_bound() > SLACK).then(|| {
            format!("the output for `{name}` was not shown to be {claim} everywhere in the region")
        })
    }
}
