//! Comparisons, the connectives, and the choice that they lead to.

use super::step::Step;
use super::tensor::{Element, Refusal, Tensor, Traced};
use crate::onnx::network::{AffineExpr, Network, UnaryOp};

pub(super) fn not(network: &mut Network, truth: &AffineExpr) -> AffineExpr {
    network.minus(&AffineExpr::constant(1.0), truth)
}

/// A comparison of two reals, or a connective of two Booleans.
pub(super) fn binary(
    operator: &str,
    network: &mut Network,
    a: &Element,
    b: &Element,
) -> Traced<Element> {
    if let "And" | "Or" | "Xor" = operator {
        let [a, b] = [a.as_truth()?, b.as_truth()?];
        let both = network.times(&a, &b);
        let (each, overlap) = match operator {
            "And" => (0.0, 1.0),
            "Or" => (1.0, -1.0),
            _ => (1.0, -2.0),
        };
        return Ok(Element::truth(network.combine(&[
            (each, &a),
            (each, &b),
            (overlap, &both),
        ])));
    }

    let gap = network.minus(a.as_real()?, b.as_real()?);
    let (lead, is_negated) = match operator {
        "Greater" => (gap, false),
        "LessOrEqual" => (gap, true),
        "Less" => (gap.negated(), false),
        "GreaterOrEqual" => (gap.negated(), true),
        "Equal" => (network.unary(UnaryOp::Abs, &gap), true),
        _ => return Err(Refusal::Unsupported),
    };
    let step = network.unary(UnaryOp::Step, &lead);
    Ok(Element::truth(if is_negated {
        not(network, &step)
    } else {
        step
    }))
}

/// `Where`.
pub(super) fn choose(step: &Step<'_>, network: &mut Network) -> Traced<Tensor> {
    let inputs = [step.input(0)?, step.input(1)?, step.input(2)?];
    Tensor::zip(inputs, |[condition, yes, no]| {
        let Element::Truth(truth) = condition else {
            return Ok(if condition.as_integer()? == 0 {
                no
            } else {
                yes
            }
            .clone());
        };
        // The network knows a product with a plain step, and so a negation is undone.
        let (truth, yes, no) = if truth.constant == 1.0 {
            (not(network, truth), no, yes)
        } else {
            (truth.clone(), yes, no)
        };

        let gain = network.minus(yes.as_real()?, no.as_real()?);
        let gained = network.times(&truth, &gain);
        Ok(Element::Real(network.plus(no.as_real()?, &gained)))
    })
}
