//! A judge's ranking, over a graph of comparisons that may be in pieces.

use rustc_hash::FxHashMap;

use super::bootstrap::Bootstrap;
use super::bradley_terry::fit;
use super::components::{Component, Components, Tier};
use super::sandwich::{EXACT_LIMIT, Method, Sandwich};
use super::{Auditor, Ranked};
use crate::Result;
use crate::base::text::{listed, thousands};
use crate::data::io::votes::{Log, Pair};

const TOLERANCE: f64 = 1e-9;

pub(super) struct Standing {
    pub answer: u32,
    pub tier: Tier,
    /// Its score within its own component.
    pub score: f64,
    pub interval: [f64; 2],
    pub piece: usize,
    /// The standard error of its lead over the next in its component, if that is known.
    pub error_of_lead: Option<f64>,
}

impl Standing {
    /// Its score against the main component of its piece.
    fn reported_score(&self) -> Option<f64> {
        match self.tier {
            Tier::Above => Some(f64::INFINITY),
            Tier::Main => Some(self.score),
            Tier::Unplaced => None,
            Tier::Below => Some(f64::NEG_INFINITY),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intervals {
    Wanted,
    Skipped,
}

pub(super) struct Ranking {
    /// Best first within each piece, and the largest piece first.
    pub standings: Vec<Standing>,
}

impl Ranking {
    pub fn new(auditor: Auditor<'_>, pairs: &[Pair], intervals: Intervals) -> Result<Self> {
        let mut components = Components::new(auditor.log.answers.len(), pairs);
        if intervals == Intervals::Wanted {
            components.observe(auditor.log, pairs);
        }
        let pieces = components.pieces();
        let tiers = components.tiers(&pieces);

        let mut standings = Vec::new();
        for (piece, members) in pieces.iter().enumerate() {
            for &member in members {
                standings.extend(rank_component(
                    auditor,
                    &components.all[member],
                    piece,
                    tiers[member],
                    intervals,
                )?);
            }
        }
        standings.sort_by_key(|standing| (standing.piece, standing.tier));
        Ok(Self { standings })
    }

    /// `consistent` is the ranking without the inconsistent verdicts.
    pub fn report(
        &self,
        Auditor { log, judge, .. }: Auditor<'_>,
        consistent: &Self,
    ) -> Vec<Ranked> {
        let mut verdicts = vec![0; log.answers.len()];
        for pair in judge.pairs.iter().filter(|pair| pair.is_proper()) {
            for answer in pair.answers {
                verdicts[answer as usize] += u64::from(pair.verdicts());
            }
        }
        let consistent_places: FxHashMap<u32, usize> = consistent
            .standings
            .iter()
            .map(|standing| standing.answer)
            .zip(1..)
            .collect();

        let ranked = |standing: &Standing| Ranked {
            name: log.answers[standing.answer as usize].clone(),
            score: standing.reported_score(),
            interval: standing.interval,
            piece: standing.piece,
            verdicts: verdicts[standing.answer as usize],
            place_if_consistent: consistent_places.get(&standing.answer).copied(),
        };
        self.standings.iter().map(ranked).collect()
    }

    pub fn warnings(&self, log: &Log) -> Vec<String> {
        let mut warnings = Vec::new();
        let pieces = self.standings.last().map_or(0, |last| last.piece + 1);
        if pieces > 1 {
            let pieces = thousands(pieces as u128);
            warnings.push(format!(
                "the comparisons fall into {pieces} pieces, whose scores cannot be compared"
            ));
        }

        for (tier, reason) in [
            (Tier::Above, "unbeaten by the rest, so no finite score fits"),
            (
                Tier::Below,
                "without a win over the rest, so no finite score fits",
            ),
            (
                Tier::Unplaced,
                "not placed by the verdicts, so there is no score",
            ),
        ] {
            let members = self
                .standings
                .iter()
                .filter(|standing| standing.tier == tier);
            let names: Vec<&str> = members
                .map(|standing| log.answers[standing.answer as usize].as_str())
                .collect();
            if !names.is_empty() {
                let verb = if names.len() == 1 { "is" } else { "are" };
                warnings.push(format!("{} {verb} {reason}", listed(&names)));
            }
        }
        warnings
    }
}

/// The component's answers, best first.
fn rank_component(
    Auditor { options, clock, .. }: Auditor<'_>,
    component: &Component,
    piece: usize,
    tier: Tier,
    intervals: Intervals,
) -> Result<Vec<Standing>> {
    clock.poll()?;
    let Component {
        answers,
        matches,
        observations,
        ..
    } = component;
    let mut scores = vec![0.0; answers.len()];
    if answers.len() > 1 {
        fit(matches, &mut scores, 0.0, TOLERANCE);
    }

    // Scores that differ only by rounding keep the order of their names.
    let mut order = Vec::from_iter(0..answers.len());
    order.sort_by_cached_key(|&player| (-(scores[player] * 1e8).round() as i64, answers[player]));
    let standing = |&player: &usize| Standing {
        answer: answers[player],
        tier,
        score: scores[player],
        interval: [f64::NEG_INFINITY, f64::INFINITY],
        piece,
        error_of_lead: None,
    };
    let mut standings: Vec<Standing> = order.iter().map(standing).collect();
    if intervals == Intervals::Skipped || tier != Tier::Main {
        return Ok(standings);
    }

    let method = if answers.len() <= EXACT_LIMIT {
        Method::Exact
    } else {
        Method::Sketch { seed: options.seed }
    };
    let uncertainties =
        Sandwich::new(matches, observations, &scores, &order, clock).uncertainties(method)?;
    for (standing, uncertainty) in standings.iter_mut().zip(uncertainties) {
        standing.interval = [
            standing.score - uncertainty.half_width,
            standing.score + uncertainty.half_width,
        ];
        standing.error_of_lead = uncertainty.error_of_lead;
    }

    if options.bootstrap > 0 {
        let resampled = Bootstrap::new(matches, observations).intervals(
            &scores,
            options.bootstrap,
            options.seed,
            clock,
        )?;
        for (standing, &player) in standings.iter_mut().zip(&order) {
            standing.interval = resampled[player];
        }
    }
    Ok(standings)
}
