//! Some nodes of a network as layers of small matrix products, on one tile of lanes.

use pulp::Simd;

use crate::engine::Lanes;
use crate::onnx::network::{AffineExpr, Network, Node, UnaryOp};

/// A product keeps `HEIGHT × VECTORS` sums in registers, of which AVX2 has sixteen.
pub(super) const VECTORS: usize = 2;
const HEIGHT: usize = 6;

pub(super) type Tile<S> = [<S as Simd>::f32s; VECTORS];

/// Consecutive sums over the same nodes.
struct Product<const N: usize> {
    first: usize,
    constants: [f32; N],
    /// If the sums are those of consecutive ReLUs, the first of these nodes. They are then computed
    /// while the sums are in registers.
    rectified: Option<usize>,
    /// Each node that is read, with its weight in each sum.
    terms: Vec<(u32, [f32; N])>,
}

#[derive(Clone, Copy)]
enum Activation {
    Copy,
    Relu,
    Abs,
    Square,
    Sigmoid,
    Silu,
    /// Of its sum and the next.
    Times,
}

/// Nodes that do not read one another.
#[derive(Default)]
struct Layer {
    tall: Vec<Product<HEIGHT>>,
    pairs: Vec<Product<2>>,
    single: Vec<Product<1>>,
    /// Each node that no product computes, with the number of its first sum.
    nodes: Vec<(u32, Activation, u32)>,
}

pub(super) struct Stage {
    layers: Vec<Layer>,
    /// The number of each result's sum.
    pub results: Vec<usize>,
    nodes: usize,
    sums: usize,
}

pub(super) struct Memory<S: Simd> {
    pub nodes: Vec<Tile<S>>,
    pub sums: Vec<Tile<S>>,
}

impl Stage {
    /// Computes the nodes that are its `own`, and then the `results`. Also gives every sum that it
    /// takes, whose terms in other nodes the caller must supply. `None` if an operator does not
    /// suit.
    pub fn new(
        network: &Network,
        results: &[AffineExpr],
        is_own: impl Fn(usize) -> bool,
    ) -> Option<(Self, Vec<AffineExpr>)> {
        let mut depths = vec![0; network.nodes.len()];
        let mut by_depth: Vec<Vec<usize>> = Vec::new();
        for (number, node) in network.nodes.iter().enumerate() {
            if is_own(number) && !matches!(node, Node::Input) {
                let terms = node.args().iter().flat_map(|arg| &arg.terms);
                let depth = terms.map(|term| depths[term.0 as usize]).max().unwrap_or(0);
                depths[number] = depth + 1;
                by_depth.resize(by_depth.len().max(depth + 1), Vec::new());
                by_depth[depth].push(number);
            }
        }

        let mut sums: Vec<AffineExpr> = Vec::new();
        let mut layers = Vec::new();
        for numbers in by_depth {
            let first = sums.len();
            let mut nodes = Vec::new();
            for number in numbers {
                let node = &network.nodes[number];
                nodes.push((number as u32, Activation::of(node)?, sums.len() as u32));
                sums.extend_from_slice(node.args());
            }
            layers.push(Layer::new(&sums, first, nodes, &is_own));
        }

        let first = sums.len();
        sums.extend_from_slice(results);
        layers.push(Layer::new(&sums, first, Vec::new(), &is_own));
        let stage = Self {
            layers,
            results: (first..sums.len()).collect(),
            nodes: network.nodes.len(),
            sums: sums.len(),
        };
        Some((stage, sums))
    }

    /// About how many one lane takes, with a few for each sum's start and end.
    pub fn multiplications(&self) -> usize {
        let of_layer = |layer: &Layer| {
            let tall = layer.tall.iter().map(|own| HEIGHT * own.terms.len());
            let pairs = layer.pairs.iter().map(|own| 2 * own.terms.len());
            tall.chain(pairs)
                .chain(layer.single.iter().map(|own| own.terms.len()))
                .sum::<usize>()
        };
        self.layers.iter().map(of_layer).sum::<usize>() + 8 * self.sums
    }

    #[inline(always)]
    pub fn memory<S: Simd>(&self, simd: S) -> Memory<S> {
        let zeros = [simd.splat_f32s(0.0); VECTORS];
        Memory {
            nodes: vec![zeros; self.nodes],
            sums: vec![zeros; self.sums],
        }
    }

    /// `shares` gives what the other nodes add to a sum: one number for all the lanes, and one for
    /// each.
    #[inline(always)]
    pub fn run<'s, S: Simd>(
        &self,
        simd: S,
        memory: &mut Memory<S>,
        shares: impl Fn(usize) -> Option<(f32, &'s Tile<S>)>,
    ) {
        for layer in &self.layers {
            for product in &layer.tall {
                product.run(simd, memory, &shares);
            }
            for product in &layer.pairs {
                product.run(simd, memory, &shares);
            }
            for product in &layer.single {
                product.run(simd, memory, &shares);
            }
            for &(node, activation, sum) in &layer.nodes {
                memory.nodes[node as usize] = activation.apply(simd, &memory.sums[sum as usize..]);
            }
        }
    }
}

impl Layer {
    /// For the sums from `first` on, and the nodes that take them.
    fn new(
        sums: &[AffineExpr],
        mut first: usize,
        mut nodes: Vec<(u32, Activation, u32)>,
        is_own: &impl Fn(usize) -> bool,
    ) -> Self {
        let mut layer = Self::default();
        while first < sums.len() {
            if let Some(tall) = Product::new(sums, first, is_own).filter(Product::is_dense) {
                layer.tall.push(tall.rectifying(&mut nodes));
                first += HEIGHT;
            } else if let Some(pair) = Product::new(sums, first, is_own).filter(Product::is_dense) {
                layer.pairs.push(pair.rectifying(&mut nodes));
                first += 2;
            } else {
                layer.single.extend(Product::new(sums, first, is_own));
                first += 1;
            }
        }
        Self { nodes, ..layer }
    }
}

impl<const N: usize> Product<N> {
    /// `None` if fewer than `N` sums are left.
    fn new(sums: &[AffineExpr], first: usize, is_own: &impl Fn(usize) -> bool) -> Option<Self> {
        let own: &[AffineExpr; N] = sums[first..].first_chunk()?;
        let mut terms = std::collections::BTreeMap::new();
        for (row, sum) in own.iter().enumerate() {
            for &(node, weight) in sum.terms.iter().filter(|term| is_own(term.0 as usize)) {
                terms.entry(node).or_insert([0.0; N])[row] += weight as f32;
            }
        }
        Some(Self {
            first,
            constants: own.each_ref().map(|sum| sum.constant as f32),
            rectified: None,
            terms: terms.into_iter().collect(),
        })
    }

    /// Whether its sums read mostly the same nodes.
    fn is_dense(&self) -> bool {
        let weights = self.terms.iter().flat_map(|term| term.1);
        2 * weights.filter(|&weight| weight != 0.0).count() >= N * self.terms.len()
    }

    /// Takes the nodes of its sums out of `nodes`, if they are consecutive ReLUs.
    fn rectifying(mut self, nodes: &mut Vec<(u32, Activation, u32)>) -> Self {
        let own = nodes.partition_point(|node| (node.2 as usize) < self.first);
        let Some(own_nodes) = nodes[own..].first_chunk::<N>() else {
            return self;
        };
        let first = own_nodes[0].0;
        let is_next = |(row, node): (u32, &(u32, Activation, u32))| {
            matches!(node.1, Activation::Relu)
                && (node.0, node.2) == (first + row, self.first as u32 + row)
        };
        if (0..).zip(own_nodes).all(is_next) {
            self.rectified = Some(first as usize);
            nodes.drain(own..own + N);
        }
        self
    }

    #[inline(always)]
    fn run<'s, S: Simd>(
        &self,
        simd: S,
        memory: &mut Memory<S>,
        shares: &impl Fn(usize) -> Option<(f32, &'s Tile<S>)>,
    ) {
        let mut sums = [[simd.splat_f32s(0.0); VECTORS]; N];
        for (row, sum) in sums.iter_mut().enumerate() {
            if let Some((of_all, of_each)) = shares(self.first + row) {
                for k in 0..VECTORS {
                    sum[k] = simd.add_f32s(simd.splat_f32s(of_all), of_each[k]);
                }
            }
        }

        for (node, weights) in &self.terms {
            let values = memory.nodes[*node as usize];
            for row in 0..N {
                let weight = simd.splat_f32s(weights[row]);
                for k in 0..VECTORS {
                    sums[row][k] = simd.mul_add_e_f32s(weight, values[k], sums[row][k]);
                }
            }
        }

        // The constant comes last, so that shares which are opposite cancel exactly.
        for (sum, constant) in sums.iter_mut().zip(self.constants) {
            for vector in sum {
                *vector = simd.add_f32s(*vector, simd.splat_f32s(constant));
            }
        }
        match self.rectified {
            None => memory.sums[self.first..][..N].copy_from_slice(&sums),
            Some(first) => {
                for (node, sum) in memory.nodes[first..][..N].iter_mut().zip(sums) {
                    *node = relu(simd, sum);
                }
            }
        }
    }
}

impl Activation {
    fn of(node: &Node) -> Option<Self> {
        match node {
            Node::Unary(UnaryOp::DivideBy(1.0), _) => Some(Self::Copy),
            Node::Unary(UnaryOp::Relu, _) => Some(Self::Relu),
            Node::Unary(UnaryOp::Abs, _) => Some(Self::Abs),
            Node::Unary(UnaryOp::Square, _) => Some(Self::Square),
            Node::Unary(UnaryOp::Sigmoid, _) => Some(Self::Sigmoid),
            Node::Unary(UnaryOp::Silu, _) => Some(Self::Silu),
            Node::Product(_) => Some(Self::Times),
            Node::Unary(..) | Node::Input => None,
        }
    }

    /// To the first of `sums`. NaN stays NaN.
    #[inline(always)]
    fn apply<S: Simd>(self, simd: S, sums: &[Tile<S>]) -> Tile<S> {
        let mut tile = sums[0];
        match self {
            Self::Copy => {}
            Self::Relu => tile = relu(simd, tile),
            Self::Abs => {
                for vector in &mut tile {
                    *vector = simd.abs_f32s(*vector);
                }
            }
            Self::Square | Self::Times => {
                let other = sums[usize::from(matches!(self, Self::Times))];
                for k in 0..VECTORS {
                    tile[k] = simd.mul_f32s(tile[k], other[k]);
                }
            }
            Self::Sigmoid => {
                for x in f32::numbers_mut::<S>(&mut tile) {
                    let (belief, _) = crate::engine::Real::sigmoid::<false>(*x);
                    *x = if x.is_nan() { *x } else { belief };
                }
            }
            Self::Silu => {
                for x in f32::numbers_mut::<S>(&mut tile) {
                    *x *= crate::engine::Real::sigmoid::<false>(*x).0;
                }
            }
        }
        tile
    }
}

#[inline(always)]
fn relu<S: Simd>(simd: S, mut tile: Tile<S>) -> Tile<S> {
    let zero = simd.splat_f32s(0.0);
    for vector in &mut tile {
        *vector = f32::if_less(simd, [*vector, zero], zero, *vector);
    }
    tile
}
