//! Constant folding: the runtime computes whatever does not depend on the points, by any operator.

use rten_onnx::onnx::NodeProto;
use rustc_hash::{FxHashMap, FxHashSet};

use super::tensor::{Element, Tensor};
use crate::onnx::file::{File, Numbers};
use crate::onnx::proto::NodeExt;

/// Whether the node gives the same on every run, and reads nothing but its inputs.
fn is_pure(node: &NodeProto) -> bool {
    let is_random = |operator: &str| operator.starts_with("Random") || operator == "Multinomial";
    node.operator().is_some_and(|operator| !is_random(operator))
        && node.attribute.iter().all(|attribute| attribute.g.is_none())
}

/// Takes the constant nodes out of `nodes`, and gives the values of theirs that the others read. If
/// those are not all tensors, or have more than `limit` numbers, the nodes are left as they are.
pub(super) fn fold(
    file: &File,
    nodes: &mut Vec<NodeProto>,
    limit: usize,
) -> Option<FxHashMap<String, Tensor>> {
    let mut varying: FxHashSet<&str> = file
        .inputs
        .iter()
        .map(|input| input.name.as_str())
        .collect();
    let mut folded = FxHashSet::default();
    let mut read = Vec::new();
    let mut is_kept = Vec::new();
    for node in nodes.iter() {
        let inputs = || node.input.iter().map(String::as_str);
        let outputs = node
            .output
            .iter()
            .map(String::as_str)
            .filter(|name| !name.is_empty());
        let varies = !is_pure(node) || inputs().any(|name| varying.contains(name));
        if varies {
            read.extend(inputs().filter(|name| folded.remove(name)));
            varying.extend(outputs);
        } else {
            folded.extend(outputs);
        }
        is_kept.push(varies);
    }
    read.extend(
        file.outputs
            .iter()
            .map(String::as_str)
            .filter(|name| folded.contains(name)),
    );

    let values = file.constants(&read)?;
    let size: usize = values
        .iter()
        .map(|(shape, _)| shape.iter().product::<usize>())
        .sum();
    (size <= limit).then_some(())?;
    let tensor = |(name, (shape, numbers)): (&&str, (Vec<usize>, Numbers))| {
        let elements: Vec<Element> = match numbers {
            Numbers::Reals(reals) => reals.into_iter().map(Element::real).collect(),
            Numbers::Integers(own) => own
                .into_iter()
                .map(|own| Element::Integer(own.into()))
                .collect(),
        };
        Some((
            (*name).to_owned(),
            Tensor::new(&shape, elements, None).ok()?,
        ))
    };
    let constants = read.iter().zip(values).map(tensor).collect::<Option<_>>()?;

    let mut is_kept = is_kept.into_iter();
    nodes.retain(|_| is_kept.next() == Some(true));
    Some(constants)
}
