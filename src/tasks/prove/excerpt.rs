//! A part of a network as a network of its own, so that it can be bounded by itself.

use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::objective::Objective;
use crate::onnx::network::{AffineExpr, Network, Node, UnaryOp};

/// Some of the nodes that a few sums add up. They share no input with the other such nodes.
pub(super) struct Block {
    summands: Vec<u32>,
    pub inputs: Vec<u32>,
    /// The sums' constants go to just one block.
    has_constants: bool,
}

fn is_linear(node: &Node) -> bool {
    matches!(node, Node::Unary(UnaryOp::DivideBy(_), _))
}

fn reads<'e>(exprs: impl IntoIterator<Item = &'e AffineExpr>) -> Vec<u32> {
    let terms = exprs.into_iter().flat_map(|expr| &expr.terms);
    terms.map(|term| term.0).collect()
}

/// The `roots` and all that they read through nodes which `passes` accepts, ascending.
fn reach(network: &Network, mut roots: Vec<u32>, passes: impl Fn(&Node) -> bool) -> Vec<u32> {
    let mut seen = FxHashSet::default();
    while let Some(at) = roots.pop() {
        let node = &network.nodes[at as usize];
        if seen.insert(at) && passes(node) {
            roots.extend(reads(node.args()));
        }
    }
    let mut nodes = Vec::from_iter(seen);
    nodes.sort_unstable();
    nodes
}

/// How many nodes the expressions depend on, beside the inputs.
pub(super) fn node_count(network: &Network, exprs: &[AffineExpr]) -> usize {
    let nodes = reach(network, reads(exprs), |_| true).into_iter();
    nodes
        .filter(|&at| !matches!(network.nodes[at as usize], Node::Input))
        .count()
}

impl Block {
    /// The finest split of the `sums`. A block lists its inputs as `order` does, which must have
    /// them all. There is no block if the sums read no input.
    pub fn split(network: &Network, sums: &[AffineExpr], order: &[u32]) -> Vec<Self> {
        let mut summands = reach(network, reads(sums), is_linear);
        summands.retain(|&at| !is_linear(&network.nodes[at as usize]));

        let mut sets = UnionFind::<u32>::new(network.nodes.len());
        let mut unlisted = FxHashSet::default();
        for at in reach(network, summands.clone(), |_| true) {
            unlisted.insert(at);
            for read in reads(network.nodes[at as usize].args()) {
                sets.union(at, read);
            }
        }

        let mut blocks: Vec<Self> = Vec::new();
        let mut places = FxHashMap::default();
        for &input in order.iter().filter(|input| unlisted.remove(input)) {
            let place = *places.entry(sets.find(input)).or_insert(blocks.len());
            if place == blocks.len() {
                blocks.push(Self {
                    summands: Vec::new(),
                    inputs: Vec::new(),
                    has_constants: place == 0,
                });
            }
            blocks[place].inputs.push(input);
        }
        // A summand that reads no input is one more constant.
        for at in summands {
            if let Some(block) = blocks.get_mut(places.get(&sets.find(at)).copied().unwrap_or(0)) {
                block.summands.push(at);
            }
        }
        blocks
    }

    /// The block's share of the `sums`, each times its factor, as a function of its own inputs. The
    /// shares of all the blocks add up to the whole, with no rounding.
    pub fn share(&self, network: &Network, sums: &[AffineExpr], factors: &[f64]) -> Objective {
        let mut copier = Copier::default();
        let inputs = copier.network.inputs(self.inputs.len());
        copier
            .images
            .extend(self.inputs.iter().copied().zip(inputs));
        for at in reach(network, self.summands.clone(), |_| true) {
            copier.node(network, at, true);
        }

        // Above the summands, whatever belongs to another block counts as 0.
        let own = FxHashSet::from_iter(&self.summands);
        copier.images.retain(|at, _| own.contains(at));
        for at in reach(network, reads(sums), is_linear) {
            if is_linear(&network.nodes[at as usize]) {
                copier.node(network, at, self.has_constants);
            }
        }

        let shares = Vec::from_iter(sums.iter().map(|sum| copier.expr(sum, self.has_constants)));
        let mut parts = Vec::from_iter(factors.iter().copied().zip(&shares));
        parts.retain(|part| part.0 != 0.0);
        let root = copier.network.combine(&parts);
        Objective::new(&copier.network, &root)
    }
}

#[derive(Default)]
struct Copier {
    network: Network,
    /// By node of the source, its value here. A node that has none counts as 0.
    images: FxHashMap<u32, AffineExpr>,
}

impl Copier {
    fn expr(&mut self, expr: &AffineExpr, with_constant: bool) -> AffineExpr {
        let constant = AffineExpr::constant(if with_constant { expr.constant } else { 0.0 });
        let terms = expr.terms.iter();
        let parts = terms.filter_map(|(at, factor)| Some((*factor, self.images.get(at)?)));
        self.network
            .combine(&Vec::from_iter(parts.chain([(1.0, &constant)])))
    }

    fn node(&mut self, source: &Network, at: u32, with_constants: bool) {
        let image = match &source.nodes[at as usize] {
            Node::Input => return,
            Node::Unary(op, [x]) => match self.expr(x, with_constants) {
                x if x == AffineExpr::default() && matches!(op, UnaryOp::DivideBy(_)) => return,
                x => self.network.unary(*op, &x),
            },
            Node::Product(factors) => {
                let [a, b] = factors.each_ref().map(|own| self.expr(own, true));
                self.network.times(&a, &b)
            }
        };
        self.images.insert(at, image);
    }
}
