//! `Einsum`, as products and sums of its operands from left to right.

use super::layout::{unsqueeze, without_axes};
use super::reduce::sum_over;
use super::step::Step;
use super::tensor::{Layout, OrUnsupported, Refusal, Tensor, Traced};
use crate::onnx::network::Network;
use crate::onnx::proto::NodeExt;

/// The most elements of one product, for one tuple.
const MOST_ELEMENTS: usize = 2_000_000;

/// An axis that an ellipsis stands for, counted from the ellipsis's end; or a letter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Unnamed(std::cmp::Reverse<usize>),
    Letter(char),
}

/// The labels of a term in which an ellipsis, if there is one, stands for `unnamed` axes.
fn labels(term: &str, unnamed: usize) -> Vec<Label> {
    let letters = |text: &str| Vec::from_iter(text.chars().map(Label::Letter));
    match term.split_once("...") {
        None => letters(term),
        Some((before, after)) => {
            let middle = (0..unnamed)
                .rev()
                .map(|at| Label::Unnamed(std::cmp::Reverse(at)));
            [letters(before), middle.collect(), letters(after)].concat()
        }
    }
}

pub(super) fn einsum(step: &Step<'_>, network: &mut Network) -> Traced<Tensor> {
    let equation = step
        .node
        .text("equation")
        .or_unsupported()?
        .replace(' ', "");
    let (left, right) = match equation.split_once("->") {
        Some((left, right)) => (left, Some(right)),
        None => (&equation[..], None),
    };

    let mut terms = Vec::new();
    let mut unnamed = 0;
    for (place, term) in left.split(',').enumerate() {
        let own = step
            .input(place)?
            .rank()
            .saturating_sub(labels(term, 0).len());
        unnamed = unnamed.max(own);
        terms.push(labels(term, own));
    }

    // The axes of the result come first, and then those that are summed over.
    let mut mentioned = terms.concat();
    mentioned.sort_unstable();
    let mut order = match right {
        Some(term) => labels(term, unnamed),
        None => {
            let is_kept = |same: &&[Label]| same.len() == 1 || matches!(same[0], Label::Unnamed(_));
            mentioned
                .chunk_by(PartialEq::eq)
                .filter(is_kept)
                .map(|same| same[0])
                .collect()
        }
    };
    let kept = order.len();
    mentioned.dedup();
    mentioned.retain(|label| !order.contains(label));
    order.extend(mentioned);

    let mut result: Option<Tensor> = None;
    for (place, term) in terms.iter().enumerate() {
        let mut product = aligned(step.input(place)?, term, &order)?;
        if let Some(earlier) = result {
            if Layout::broadcast(&[earlier.layout(), product.layout()])?.len() > MOST_ELEMENTS {
                return Err(Refusal::TooLarge);
            }
            product = earlier.zip_reals(&product, |a, b| network.times(a, b))?;
        }

        let is_done = |&axis: &usize| {
            !terms[place + 1..]
                .iter()
                .any(|later| later.contains(&order[axis]))
        };
        let done = Vec::from_iter((kept..order.len()).filter(is_done));
        result = Some(sum_over(&product, &done, network)?);
    }
    without_axes(
        &result.or_unsupported()?,
        &Vec::from_iter(kept..order.len()),
    )
}

/// An operand with an axis for each label of `order`. A diagonal, as in `ii`, is refused.
fn aligned(x: &Tensor, term: &[Label], order: &[Label]) -> Traced<Tensor> {
    let own = |label: &Label| term.iter().position(|other| other == label);
    let axes = Vec::from_iter(order.iter().filter_map(own));
    if term.len() != x.rank()
        || axes.len() != x.rank()
        || !(0..x.rank()).all(|axis| axes.contains(&axis))
    {
        return Err(Refusal::Unsupported);
    }
    let missing = (0..).zip(order).filter(|(_, label)| own(label).is_none());
    unsqueeze(
        &x.permuted(&axes),
        &Vec::from_iter(missing.map(|own| own.0)),
    )
}
