//! The operators that work on each element by itself.

use rten_onnx::onnx::DataType;

use super::logic;
use super::step::Step;
use super::tensor::{Element, OrUnsupported, Refusal, Tensor, Traced};
use crate::onnx::network::{AffineExpr, Network, UnaryOp};
use crate::onnx::proto::NodeExt;

/// All such operators, whether or not a proof can pass through them.
#[rustfmt::skip]
pub(super) const OPERATORS: &[&str] = &[
    "Abs", "Acos", "Acosh", "Add", "And", "Asin", "Asinh", "Atan", "Atanh", "Cast", "Ceil", "Celu",
    "Clip", "Cos", "Cosh", "Div", "Elu", "Equal", "Erf", "Exp", "Floor", "Gelu", "Greater",
    "GreaterOrEqual", "HardSigmoid", "HardSwish", "IsInf", "IsNaN", "LeakyRelu", "Less",
    "LessOrEqual", "Log", "Max", "Mean", "Min", "Mish", "Mod", "Mul", "Neg", "Not", "Or", "Pow",
    "PRelu", "Reciprocal", "Relu", "Round", "Selu", "Sigmoid", "Sign", "Sin", "Sinh", "Softplus",
    "Softsign", "Sqrt", "Sub", "Sum", "Swish", "Tan", "Tanh", "Where", "Xor",
];

pub(super) fn apply(step: &Step<'_>, network: &mut Network) -> Traced<Tensor> {
    let x = step.input(0)?;
    match step.operator {
        "Cast" => {
            let target = step.node.target_type().or_unsupported()?;
            Tensor::zip([x], |[element]| cast(element, target))
        }
        "CastLike" if step.input(1)?.is_real() => {
            Tensor::zip([x], |[element]| cast(element, DataType::FLOAT))
        }
        "Clip" => clip(step, network),
        "Where" => logic::choose(step, network),
        operator if step.inputs.len() > 1 || matches!(operator, "Sum" | "Max" | "Min") => {
            (1..step.inputs.len()).try_fold(x.clone(), |left, place| {
                Tensor::zip([&left, step.input(place)?], |[a, b]| {
                    binary(step.operator, network, a, b)
                })
            })
        }
        _ => Tensor::zip([x], |[element]| match (step.operator, element) {
            ("Abs", Element::PerRow(_)) => Ok(element.clone()),
            ("Abs", &Element::Integer(value)) => small_integer(value.checked_abs()),
            ("Neg", &Element::Integer(value)) => small_integer(value.checked_neg()),
            ("Not", _) => Ok(Element::truth(logic::not(network, &element.as_truth()?))),
            // A proof shows that no number is NaN, and the difference keeps this one in that proof.
            ("IsNaN", _) => Ok(Element::truth(
                network.minus(element.as_real()?, element.as_real()?),
            )),
            _ => unary(step, network, element.as_real()?).map(Element::Real),
        }),
    }
}

/// The runtime computes with integers of 32 bits, so no other result is certain to be the same.
fn small_integer(value: Option<i64>) -> Traced<Element> {
    value
        .filter(|&value| i32::try_from(value).is_ok())
        .map(Element::Integer)
        .or_unsupported()
}

fn cast(element: &Element, target: DataType) -> Traced<Element> {
    match (element, target) {
        (Element::Truth(expr), DataType::FLOAT) => Ok(Element::Real(expr.clone())),
        (Element::Truth(_), DataType::BOOL) | (Element::Real(_), DataType::FLOAT) => {
            Ok(element.clone())
        }
        (Element::Integer(_) | Element::PerRow(_), DataType::INT64) => Ok(element.clone()),
        (Element::PerRow(_), DataType::INT32) => Ok(element.clone()),
        (_, DataType::INT32) => small_integer(Some(element.as_integer()?)),
        (_, DataType::BOOL) => Ok(Element::Integer((element.as_integer()? != 0).into())),
        (_, DataType::FLOAT) => Ok(Element::real(element.as_integer()? as f32)),
        _ => Err(Refusal::Unsupported),
    }
}

fn unary(step: &Step<'_>, network: &mut Network, x: &AffineExpr) -> Traced<AffineExpr> {
    let attribute = |name, default| {
        Element::real(step.node.real(name).unwrap_or(default))
            .as_real()
            .cloned()
    };
    Ok(match step.operator {
        "Neg" => x.negated(),
        "Relu" => network.unary(UnaryOp::Relu, x),
        "Abs" => network.unary(UnaryOp::Abs, x),
        "Sqrt" => network.unary(UnaryOp::Sqrt, x),
        "Reciprocal" => network.unary(UnaryOp::Reciprocal, x),
        "Exp" => network.unary(UnaryOp::Exp, x),
        "Log" => network.unary(UnaryOp::Ln, x),
        "Sigmoid" => network.unary(UnaryOp::Sigmoid, x),
        "Softplus" => network.unary(UnaryOp::Softplus, x),
        "Erf" => network.unary(UnaryOp::Erf, x),
        "Sin" => network.unary(UnaryOp::Sin, x),
        "Cos" => network.unary(UnaryOp::Cos, x),
        "Gelu" if step.node.text("approximate") == Some("tanh") => {
            network.unary(UnaryOp::GeluTanh, x)
        }
        "Gelu" => network.unary(UnaryOp::Gelu, x),
        "Tanh" => network.tanh(x),
        "LeakyRelu" => leaky_relu(network, x, &attribute("alpha", 0.01)?),
        "Elu" => elu(network, x, &attribute("alpha", 1.0)?),
        "Selu" => {
            let [alpha, gamma] = step.node.selu_scales().map(Element::real);
            let elu = elu(network, x, alpha.as_real()?);
            network.times(gamma.as_real()?, &elu)
        }
        "Celu" => {
            let alpha = attribute("alpha", 1.0)?;
            (alpha.constant > 0.0).then_some(()).or_unsupported()?;
            let scaled = network.divide(x, &alpha);
            let elu = network.unary(UnaryOp::Elu, &scaled);
            network.times(&alpha, &elu)
        }
        "Swish" => {
            let scaled = network.times(&attribute("alpha", 1.0)?, x);
            let gate = network.unary(UnaryOp::Sigmoid, &scaled);
            network.times(x, &gate)
        }
        "Mish" => network.unary(UnaryOp::Mish, x),
        "HardSigmoid" => hard_sigmoid(
            network,
            x,
            &attribute("alpha", 0.2)?,
            &attribute("beta", 0.5)?,
        ),
        "HardSwish" => network.unary(UnaryOp::HardSwish, x),
        "Softsign" => {
            let size = network.unary(UnaryOp::Abs, x);
            let divisor = network.plus(&size, &AffineExpr::constant(1.0));
            network.divide(x, &divisor)
        }
        "Sign" => {
            let [above, below] = [x, &x.negated()].map(|own| network.unary(UnaryOp::Step, own));
            network.minus(&above, &below)
        }
        _ => return Err(Refusal::Unsupported),
    })
}

/// The plain ELU times α, and then what that has added above 0 taken off again.
fn elu(network: &mut Network, x: &AffineExpr, alpha: &AffineExpr) -> AffineExpr {
    let plain = network.unary(UnaryOp::Elu, x);
    let above = network.unary(UnaryOp::Relu, x);
    network.combine(&[
        (alpha.constant, &plain),
        (1.0, &above),
        (-alpha.constant, &above),
    ])
}

fn hard_sigmoid(
    network: &mut Network,
    x: &AffineExpr,
    slope: &AffineExpr,
    shift: &AffineExpr,
) -> AffineExpr {
    let line = network.combine(&[(slope.constant, x), (1.0, shift)]);
    let above = network.unary(UnaryOp::Relu, &line);
    network.min(&above, &AffineExpr::constant(1.0))
}

fn leaky_relu(network: &mut Network, x: &AffineExpr, slope: &AffineExpr) -> AffineExpr {
    let above = network.unary(UnaryOp::Relu, x);
    let below = network.minus(x, &above);
    let leak = network.times(slope, &below);
    network.plus(&above, &leak)
}

fn clip(step: &Step<'_>, network: &mut Network) -> Traced<Tensor> {
    // The limits are attributes before opset 11.
    let limit = |name, place| {
        let attribute = || {
            step.node
                .real(name)
                .map(|value| Tensor::scalar(Element::real(value)))
        };
        step.optional_input(place).cloned().or_else(attribute)
    };

    // Exporters write the largest number, or infinity, for a limit that is left out.
    let is_limit = |limit: &Tensor, none: f64| !matches!(limit.elements.first(), Some(Element::Real(own)) if own.terms.is_empty() && own.constant / none >= 1.0);

    let mut clipped = step.input(0)?.clone();
    if let Some(least) = limit("min", 1).filter(|own| is_limit(own, f32::MIN.into())) {
        clipped = clipped.zip_reals(&least, |x, least| network.max(x, least))?;
    }
    if let Some(most) = limit("max", 2).filter(|own| is_limit(own, f32::MAX.into())) {
        clipped = clipped.zip_reals(&most, |x, most| network.min(x, most))?;
    }
    Ok(clipped)
}

fn binary(operator: &str, network: &mut Network, a: &Element, b: &Element) -> Traced<Element> {
    if matches!(operator, "And" | "Or" | "Xor") {
        return logic::binary(operator, network, a, b);
    } else if !matches!(a, Element::Real(_)) {
        return integer_binary(operator, a, b);
    }
    // An exponent may be an integer, though its base is real.
    let b = if operator == "Pow" {
        &cast(b, DataType::FLOAT)?
    } else {
        b
    };
    let elements = [a, b];
    let [a, b] = [a.as_real()?, b.as_real()?];

    Ok(Element::Real(match operator {
        "Add" | "Sum" => network.plus(a, b),
        "Sub" => network.minus(a, b),
        "Mul" => network.times(a, b),
        "Div" => network.divide(a, b),
        "Max" => network.max(a, b),
        "Min" => network.min(a, b),
        "PRelu" => leaky_relu(network, a, b),
        "Pow" => power(network, a, b.as_constant().or_unsupported()?)?,
        _ => return logic::binary(operator, network, elements[0], elements[1]),
    }))
}

fn power(network: &mut Network, base: &AffineExpr, exponent: f64) -> Traced<AffineExpr> {
    Ok(match exponent {
        1.0 => base.clone(),
        0.0 => return Err(Refusal::Unsupported),
        0.5 => network.unary(UnaryOp::Sqrt, base),
        _ if exponent.fract() != 0.0 || exponent.abs() > 64.0 => {
            network.unary(UnaryOp::Power(exponent), base)
        }
        // A whole exponent allows a negative base.
        ..0.0 => {
            let inverse = power(network, base, -exponent)?;
            network.unary(UnaryOp::Reciprocal, &inverse)
        }
        _ => {
            let root = power(network, base, (exponent / 2.0).floor())?;
            let square = network.unary(UnaryOp::Square, &root);
            if exponent % 2.0 == 0.0 {
                square
            } else {
                network.times(&square, base)
            }
        }
    })
}

/// The arithmetic that exporters do on shapes.
fn integer_binary(operator: &str, a: &Element, b: &Element) -> Traced<Element> {
    use Element::{Integer, PerRow};
    match (operator, a, b) {
        ("Mul", &PerRow(size), &Integer(factor @ 1..))
        | ("Mul", &Integer(factor @ 1..), &PerRow(size)) => {
            return size.checked_mul(factor).map(PerRow).or_unsupported();
        }
        // An `expand` is exported with a test of each size against −1.
        ("Equal", PerRow(_), Integer(..=0)) | ("Equal", Integer(..=0), PerRow(_)) => {
            return Ok(Integer(0));
        }
        _ => {}
    }

    let [a, b] = [a.as_integer()?, b.as_integer()?];
    small_integer(match operator {
        "Add" | "Sum" => a.checked_add(b),
        "Sub" => a.checked_sub(b),
        "Mul" => a.checked_mul(b),
        "Div" => a.checked_div(b),
        "Max" => Some(a.max(b)),
        "Min" => Some(a.min(b)),
        // With no negative number, both kinds of remainder are the same.
        "Mod" if a >= 0 && b > 0 => Some(a % b),
        "Equal" => Some((a == b).into()),
        "Less" => Some((a < b).into()),
        "Greater" => Some((a > b).into()),
        _ => None,
    })
}
