//! The operators that work on each element by itself.

use rten_onnx::onnx::DataType;

use super::step::Step;
use super::tensor::{Element, OrUnsupported, Refusal, Tensor, Traced};
use crate::onnx::network::{AffineExpr, Network, UnaryOp};
use crate::onnx::proto::NodeExt;

/// All such operators, whether or not a proof can pass through them.
#[rustfmt::skip]
pub(super) const OPERATORS: &[&str] = &[
    "Abs", "Acos", "Acosh", "Add", "And", "Asin", "Asinh", "Atan", "Atanh", "Cast", "Ceil", "Clip",
    "Cos", "Cosh", "Div", "Elu", "Equal", "Erf", "Exp", "Floor", "Gelu", "Greater",
    "GreaterOrEqual", "HardSigmoid", "HardSwish", "IsInf", "IsNaN", "LeakyRelu", "Less",
    "LessOrEqual", "Log", "Max", "Mean", "Min", "Mod", "Mul", "Neg", "Not", "Or", "Pow", "PRelu",
    "Reciprocal", "Relu", "Round", "Sigmoid", "Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt",
    "Sub", "Sum", "Swish", "Tan", "Tanh", "Where", "Xor",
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
        "Add" | "Sub" | "Mul" | "Div" | "Pow" | "PRelu" | "Equal" | "Sum" | "Max" | "Min" => {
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
        (Element::Real(_), DataType::FLOAT) => Ok(element.clone()),
        (Element::Integer(_) | Element::PerRow(_), DataType::INT64) => Ok(element.clone()),
        (Element::PerRow(_), DataType::INT32) => Ok(element.clone()),
        (_, DataType::INT32) => small_integer(Some(element.as_integer()?)),
        (_, DataType::BOOL) => Ok(Element::Integer((element.as_integer()? != 0).into())),
        (_, DataType::FLOAT) => Ok(Element::real(element.as_integer()? as f32)),
        _ => Err(Refusal::Unsupported),
    }
}

fn unary(step: &Step<'_>, network: &mut Network, x: &AffineExpr) -> Traced<AffineExpr> {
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
        "LeakyRelu" => leaky_relu(
            network,
            x,
            Element::real(step.node.real("alpha").unwrap_or(0.01)).as_real()?,
        ),
        "Tanh" => {
            // tanh x = 2σ(2x) − 1.
            let double = network.combine(&[(2.0, x)]);
            let sigmoid = network.unary(UnaryOp::Sigmoid, &double);
            network.combine(&[(2.0, &sigmoid), (-1.0, &AffineExpr::constant(1.0))])
        }
        _ => return Err(Refusal::Unsupported),
    })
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

    let mut clipped = step.input(0)?.clone();
    if let Some(least) = limit("min", 1) {
        clipped = clipped.zip_reals(&least, |x, least| network.max(x, least))?;
    }
    if let Some(most) = limit("max", 2) {
        clipped = clipped.zip_reals(&most, |x, most| network.min(x, most))?;
    }
    Ok(clipped)
}

fn binary(operator: &str, network: &mut Network, a: &Element, b: &Element) -> Traced<Element> {
    if !matches!(a, Element::Real(_)) {
        return integer_binary(operator, a, b);
    }
    // An exponent may be an integer, though its base is real.
    let b = if operator == "Pow" {
        &cast(b, DataType::FLOAT)?
    } else {
        b
    };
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
        _ => return Err(Refusal::Unsupported),
    }))
}

fn power(network: &mut Network, base: &AffineExpr, exponent: f64) -> Traced<AffineExpr> {
    Ok(match exponent {
        1.0 => base.clone(),
        2.0 => network.unary(UnaryOp::Square, base),
        0.5 => network.unary(UnaryOp::Sqrt, base),
        -1.0 => network.unary(UnaryOp::Reciprocal, base),
        3.0 => {
            let square = network.unary(UnaryOp::Square, base);
            network.times(&square, base)
        }
        _ => return Err(Refusal::Unsupported),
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
        "Equal" => Some((a == b).into()),
        _ => None,
    })
}
