//! Bounds on how badly a decoder can break each sentence, over every finite set of points in a
//! region.
//!
//! ```no_run
//! use congruo::prove::{ProveOptions, Space, Verdict, prove};
//!
//! let theory = congruo::Theory::parse("G is transitive")?;
//! let decoder = congruo::onnx::Decoder::load("model.onnx")?;
//! let mut options = ProveOptions::default();
//! options.epsilon = 0.05;
//! let proof = prove(&theory, &decoder, &Space::Box(-1.0, 1.0), &options)?;
//! assert_eq!(proof.verdict, Verdict::Proved);
//! # Ok::<(), congruo::Error>(())
//! ```

mod bounds;
mod case;
mod climb;
mod comparisons;
mod decoder;
mod excerpt;
mod frontier;
mod lemmas;
mod links;
mod measure;
mod monotone;
mod objective;
mod options;
mod polytope;
mod probe;
mod relaxation;
mod report;
mod scope;
mod search;
mod sentence;
mod simplex;
mod slopes;
mod space;
#[cfg(test)]
mod tests;
mod tree;
mod unary;
mod validity;
mod violation;
mod waves;
mod witness;

use std::time::Duration;

use crate::base::{Clock, json};
use crate::onnx::Decoder;
use crate::{Error, Result, Theory};
#[cfg(feature = "python")]
pub(crate) use decoder::Callable;
pub(crate) use decoder::Callables;
use decoder::Setting;
pub use options::ProveOptions;
pub use report::{AtomBelief, Proof, SentenceProof, Verdict};
use scope::obstacle;
use sentence::Prover;
pub use space::Space;
use validity::ValidityCheck;

/// Bounds each sentence's largest q over every grounding of every finite set of points in `space`.
///
/// The upper bounds are certain for the network in real arithmetic. A witness has been run through
/// the real model. A decoder that has no bounds is still searched for a witness.
pub fn prove(
    theory: &Theory,
    decoder: &Decoder,
    space: &Space,
    options: &ProveOptions,
) -> Result<Proof> {
    prove_with(theory, decoder, &Callables::new(), space, options)
}

/// As [`prove`], where some relations are decoded by `callables`.
pub(crate) fn prove_with(
    theory: &Theory,
    decoder: &Decoder,
    callables: &Callables,
    space: &Space,
    options: &ProveOptions,
) -> Result<Proof> {
    space.check_names(theory)?;
    if !(0.0..=1.0).contains(&options.epsilon) {
        return Err(Error::usage(format!("epsilon is {}", options.epsilon))
            .help("give a probability from 0 to 1"));
    }
    let clock = Clock::new(&options.monitor).lasting(options.budget);
    let mut sentences: Vec<SentenceProof> = theory
        .sentences
        .iter()
        .map(|sentence| SentenceProof::open(sentence, options, obstacle(theory, sentence)))
        .collect();
    let examined =
        Vec::from_iter((0..sentences.len()).filter(|&at| sentences[at].obstacle.is_none()));
    let single_sentences: Vec<Theory> = examined
        .iter()
        .map(|&at| Theory {
            sentences: vec![theory.sentences[at].clone()],
            ..theory.clone()
        })
        // The points give the numbers, so a comparison is an atom of its own until it is settled.
        .map(|own| own.opened(|relation| !theory.relations[relation].number))
        .collect();
    let setting = Setting::new(
        &single_sentences,
        decoder,
        callables,
        space,
        options,
        &clock,
    )?;

    // Each search has one round at once, however small the budget.
    let first_round = || clock.share(1.0 / examined.len() as f64);
    let mut checks = Vec::new();
    for (&relation, _) in setting.decoders.iter().filter(|(_, own)| own.is_traced()) {
        let mut check = ValidityCheck::new(&setting, relation, &clock)?;
        check.advance(&first_round())?;
        checks.push(check);
    }
    let regions = typed_arena::Arena::new();
    let mut provers = Vec::new();
    for theory in &single_sentences {
        let mut prover = Prover::new(&setting, theory, &regions, &first_round().share(0.5))?;
        prover.advance(&first_round())?;
        provers.push(prover);
    }
    share_budget(&mut provers, &mut checks, &clock)?;

    for (at, prover) in examined.iter().zip(provers) {
        let doubt = checks
            .iter()
            .filter(|check| prover.relies_on(check.relation))
            .find_map(ValidityCheck::doubt);
        sentences[*at] = prover.finish(doubt);
    }
    let verdict = sentences
        .iter()
        .map(|sentence| sentence.verdict)
        .max()
        .unwrap_or(Verdict::Unknown);
    Ok(Proof {
        format: json::FORMAT,
        verdict,
        epsilon: options.epsilon,
        sentences,
    })
}

/// Keeps advancing whichever unfinished search has had the least time.
fn share_budget(
    provers: &mut [Prover<'_>],
    checks: &mut [ValidityCheck<'_>],
    clock: &Clock,
) -> Result<()> {
    let mut spent = vec![Duration::ZERO; provers.len() + checks.len()];
    while !clock.expired() {
        // A witness stands whatever the decoder does elsewhere.
        let is_needed = |check: &ValidityCheck<'_>| {
            provers
                .iter()
                .any(|prover| !prover.is_refuted() && prover.relies_on(check.relation))
        };
        let open_provers = provers.iter().map(|prover| !prover.is_done());
        let open_checks = checks
            .iter()
            .map(|check| !check.is_done() && is_needed(check));
        let open = open_provers
            .chain(open_checks)
            .enumerate()
            .filter_map(|(at, is_open)| is_open.then_some(at));
        let Some(next) = open.min_by_key(|&at| spent[at]) else {
            break;
        };

        let start = clock.now();
        match next.checked_sub(provers.len()) {
            None => provers[next].advance(clock)?,
            Some(check) => checks[check].advance(clock)?,
        }
        spent[next] += clock.now() - start;
    }
    clock.poll()
}
