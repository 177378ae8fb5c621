//! Sentences that say the same of (x, y) as of (y, x), such as asymmetry and totality.
//!
//! A scan of one visits each pair once, and counts it for both orders.

use super::Strided;
use crate::engine::kernel::Arg;
use crate::logic::{Circuit, Decision};

/// The most leaves whose truth table is compared with that of their images.
const LEAF_LIMIT: usize = 12;

/// Two variables whose objects can be exchanged without changing the chance that a grounding holds.
pub(super) struct Symmetry {
    /// The first runs along the lanes.
    pub variables: [usize; 2],
    /// By leaf, the one that it becomes.
    images: Vec<usize>,
}

impl Symmetry {
    /// The first root of the `circuit` says whether a grounding holds.
    pub fn find(leaves: &[Strided], circuit: &Circuit, unequal: &[(usize, Arg)]) -> Option<Self> {
        let [(one, Arg::Variable(other))] = *unequal else {
            return None;
        };
        (leaves.len() <= LEAF_LIMIT).then_some(())?;

        let image = |leaf: &Strided| {
            let mut exchanged = leaf.clone();
            exchanged.strides.swap(one, other);
            leaves.iter().position(|own| *own == exchanged)
        };
        let images: Vec<usize> = leaves.iter().map(image).collect::<Option<_>>()?;

        // Under `--columns` two leaves may be one atom, and would then share an image.
        let is_permutation = (0..leaves.len()).all(|leaf| images[images[leaf]] == leaf);
        let is_unchanged = |world: u32| {
            let truth = |leaf: usize| world >> leaf & 1 == 1;
            circuit.holds(truth) == circuit.holds(|leaf| truth(images[leaf]))
        };
        (is_permutation && (0..1 << leaves.len()).all(is_unchanged)).then_some(Self {
            variables: [one, other],
            images,
        })
    }

    /// The circuit with one more root: its last, for the objects in the other order.
    pub fn with_image_of_last_root(&self, circuit: &Circuit) -> Circuit {
        let last = circuit.with_roots(&[circuit.roots.len() - 1]);
        let shift = (circuit.nodes.len() - Circuit::ENDS.len()) as u32;
        let moved = |node: u32| match node {
            Circuit::FALSE | Circuit::TRUE => node,
            _ => node + shift,
        };
        let image = |node: &Decision| Decision {
            var: self.images[node.var as usize] as u32,
            next: node.next.map(moved),
        };

        let mut both = circuit.clone();
        both.nodes.extend(last.nodes[2..].iter().map(image));
        both.roots.push(moved(last.root()));
        both
    }
}
