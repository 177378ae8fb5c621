//! A network over the reals, one number at a time: affine expressions, and the unary operators
//! and products between them.
//!
//! Nothing here is rounded. Where merging two linear steps would round a coefficient, they stay
//! apart. Equal nodes are made once (hash-consing), so atoms that read the same point share what
//! they compute from it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

/// A constant plus multiples of nodes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct AffineExpr {
    /// Each node with its coefficient.
    pub terms: Vec<(u32, f64)>,
    pub constant: f64,
}

impl AffineExpr {
    pub fn constant(constant: f64) -> Self {
        Self {
            terms: Vec::new(),
            constant,
        }
    }

    pub fn node(node: u32) -> Self {
        Self {
            terms: vec![(node, 1.0)],
            constant: 0.0,
        }
    }

    pub fn as_constant(&self) -> Option<f64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn as_node(&self) -> Option<u32> {
        match self.terms[..] {
            [(node, 1.0)] if self.constant == 0.0 => Some(node),
            _ => None,
        }
    }

    pub fn negated(&self) -> Self {
        let terms = self
            .terms
            .iter()
            .map(|&(node, factor)| (node, -factor))
            .collect();
        Self {
            terms,
            constant: -self.constant,
        }
    }

    /// The number that `other` must be multiplied by to give exactly this, if there is one.
    fn ratio_to(&self, other: &Self) -> Option<f64> {
        let scale = self.terms.first()?.1 / other.terms.first()?.1;
        (merge_exactly(&[(scale, other)])? == *self).then_some(scale)
    }

    /// Its value, given that of each node.
    pub fn at(&self, values: &[f64]) -> f64 {
        self.terms
            .iter()
            .fold(self.constant, |sum, &(node, factor)| {
                sum + factor * values[node as usize]
            })
    }

    /// A key for hashing and ordering. Adding 0 makes the two signs of zero one.
    fn bits(&self) -> impl Iterator<Item = u64> {
        let terms = self
            .terms
            .iter()
            .flat_map(|&(node, factor)| [node.into(), factor.to_bits()]);
        [self.terms.len() as u64, (self.constant + 0.0).to_bits()]
            .into_iter()
            .chain(terms)
    }
}

/// A function of one number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum UnaryOp {
    DivideBy(f64),
    Relu,
    Abs,
    Square,
    Sqrt,
    Reciprocal,
    Exp,
    Ln,
    Sigmoid,
    Softplus,
    /// 1 above 0, and otherwise 0.
    Step,
    /// With this exponent, of a number that is not negative.
    Power(f64),
    /// With α = 1.
    Elu,
    Silu,
    Mish,
    HardSwish,
    Gelu,
    /// GELU's approximation by tanh.
    GeluTanh,
    Erf,
    Sin,
    Cos,
}

#[derive(Clone, Debug)]
pub(crate) enum Node {
    Input,
    Unary(UnaryOp, [AffineExpr; 1]),
    Product([AffineExpr; 2]),
}

/// What equal nodes have in common: the operator's name, and the bits of the arguments.
type NodeKey = (String, Vec<u64>);

impl Node {
    pub fn args(&self) -> &[AffineExpr] {
        match self {
            Self::Input => &[],
            Self::Unary(_, args) => args,
            Self::Product(args) => args,
        }
    }

    /// Whether some real argument leaves it undefined.
    pub fn is_partial(&self) -> bool {
        use UnaryOp::{DivideBy, Ln, Power, Reciprocal, Sqrt};
        matches!(
            self,
            Self::Unary(Sqrt | Reciprocal | Ln | Power(_) | DivideBy(0.0), _)
        )
    }

    fn key(&self) -> NodeKey {
        let operator = if let Self::Unary(op, _) = self {
            format!("{op:?}")
        } else {
            String::new()
        };
        (
            operator,
            self.args().iter().flat_map(AffineExpr::bits).collect(),
        )
    }
}

/// The inputs come first, and each node after those that it reads.
#[derive(Default)]
pub(crate) struct Network {
    pub nodes: Vec<Node>,
    /// How many terms the nodes have in all.
    pub terms: usize,
    /// The nodes that dropped out of a sum, as in x − x. Where one is undefined, the runtime still
    /// gives NaN.
    pub cancelled: BTreeSet<u32>,
    by_key: FxHashMap<NodeKey, u32>,
}

fn exact_product(a: f64, b: f64) -> Option<f64> {
    let product = a * b;
    // Near underflow, the fused remainder could itself round to 0.
    let is_exact = a == 0.0 || b == 0.0 || product.abs() > 1e-200 && a.mul_add(b, -product) == 0.0;
    is_exact.then_some(product)
}

fn exact_sum(a: f64, b: f64) -> Option<f64> {
    let sum = a + b;
    (sum - a == b && sum - b == a).then_some(sum)
}

/// A weighted sum as one expression, unless that would round. Coefficients may be 0.
fn merge_exactly(parts: &[(f64, &AffineExpr)]) -> Option<AffineExpr> {
    let mut merged = AffineExpr::default();
    let mut terms = Vec::new();
    for &(scale, part) in parts {
        merged.constant = exact_sum(merged.constant, exact_product(scale, part.constant)?)?;
        for &(node, factor) in &part.terms {
            terms.push((node, exact_product(scale, factor)?));
        }
    }

    terms.sort_by_key(|term| term.0);
    for same_node in terms.chunk_by(|a, b| a.0 == b.0) {
        let factor = same_node
            .iter()
            .try_fold(0.0, |sum, term| exact_sum(sum, term.1))?;
        merged.terms.push((same_node[0].0, factor));
    }
    Some(merged)
}

impl Network {
    /// A point of `width` new inputs.
    pub fn inputs(&mut self, width: usize) -> Vec<AffineExpr> {
        let first = self.nodes.len();
        self.nodes.resize(first + width, Node::Input);
        (first..first + width)
            .map(|node| AffineExpr::node(node as u32))
            .collect()
    }

    fn intern(&mut self, node: Node) -> u32 {
        *self.by_key.entry(node.key()).or_insert_with(|| {
            self.terms += node.args().iter().map(|arg| arg.terms.len()).sum::<usize>();
            self.nodes.push(node);
            self.nodes.len() as u32 - 1
        })
    }

    /// The sum of the parts, each times its scale.
    pub fn combine(&mut self, parts: &[(f64, &AffineExpr)]) -> AffineExpr {
        if let Some(mut merged) = merge_exactly(parts) {
            self.cancelled.extend(
                merged
                    .terms
                    .extract_if(.., |term| term.1 == 0.0)
                    .map(|term| term.0),
            );
            return merged;
        }

        // Each part gets a node of its own, whose coefficient is then just the scale.
        let terms = parts.iter().map(|&(scale, part)| {
            let copy = || Node::Unary(UnaryOp::DivideBy(1.0), [part.clone()]);
            (part.as_node().unwrap_or_else(|| self.intern(copy())), scale)
        });
        AffineExpr {
            terms: terms.collect(),
            constant: 0.0,
        }
    }

    pub fn plus(&mut self, a: &AffineExpr, b: &AffineExpr) -> AffineExpr {
        self.combine(&[(1.0, a), (1.0, b)])
    }

    pub fn minus(&mut self, a: &AffineExpr, b: &AffineExpr) -> AffineExpr {
        self.combine(&[(1.0, a), (-1.0, b)])
    }

    pub fn sum(&mut self, parts: &[AffineExpr]) -> AffineExpr {
        self.combine(&Vec::from_iter(parts.iter().map(|part| (1.0, part))))
    }

    pub fn times(&mut self, a: &AffineExpr, b: &AffineExpr) -> AffineExpr {
        if let Some(product) = self.gated(a, b).or_else(|| self.gated(b, a)) {
            return product;
        }

        // A weight is taken out of its factor, so that (ra)b and (rb)a are one node too.
        for (weighted, other) in [(a, b), (b, a)] {
            if let [(node, weight)] = weighted.terms[..]
                && weight != 1.0
                && weighted.constant == 0.0
                && other.as_node().is_some()
            {
                let product = self.times(&AffineExpr::node(node), other);
                return self.combine(&[(weight, &product)]);
            }
        }

        // The factors are ordered, so that ab and ba are one node.
        let factors = match (a.as_constant(), b.as_constant(), a.bits().cmp(b.bits())) {
            (Some(scale), ..) => return self.combine(&[(scale, b)]),
            (_, Some(scale), _) => return self.combine(&[(scale, a)]),
            (.., std::cmp::Ordering::Equal) => return self.unary(UnaryOp::Square, a),
            (.., std::cmp::Ordering::Less) => [a.clone(), b.clone()],
            (.., std::cmp::Ordering::Greater) => [b.clone(), a.clone()],
        };
        AffineExpr::node(self.intern(Node::Product(factors)))
    }

    /// A product in which `gate` is a function of the other factor, as one function of that factor.
    /// Its bounds are far tighter so.
    fn gated(&mut self, gate: &AffineExpr, other: &AffineExpr) -> Option<AffineExpr> {
        if let Some(x) = self.argument(UnaryOp::Sigmoid, gate) {
            return (x == other).then(|| self.unary(UnaryOp::Silu, other));
        }

        if self
            .argument_of_tanh(gate)
            .is_some_and(|soft| self.argument(UnaryOp::Softplus, &soft) == Some(other))
        {
            return Some(self.unary(UnaryOp::Mish, other));
        }

        let x = self.argument(UnaryOp::Step, gate)?.clone();
        if let Some(scale) = other.ratio_to(&x) {
            let above = self.unary(UnaryOp::Relu, &x);
            return Some(self.combine(&[(scale, &above)]));
        }
        let base = self.argument(UnaryOp::Square, other)?;
        (base.ratio_to(&x)?.abs() == 1.0).then(|| {
            let above = self.unary(UnaryOp::Relu, &x);
            self.unary(UnaryOp::Square, &above)
        })
    }

    pub fn divide(&mut self, a: &AffineExpr, b: &AffineExpr) -> AffineExpr {
        match b.as_constant() {
            Some(divisor) if exact_product(divisor, divisor.recip()) == Some(1.0) => {
                self.combine(&[(divisor.recip(), a)])
            }
            Some(divisor) => self.unary(UnaryOp::DivideBy(divisor), a),
            None => {
                let reciprocal = self.unary(UnaryOp::Reciprocal, b);
                self.times(a, &reciprocal)
            }
        }
    }

    pub fn unary(&mut self, op: UnaryOp, arg: &AffineExpr) -> AffineExpr {
        // G(x, y) and G(y, x) often meet opposite arguments. One node for both keeps the relaxation
        // from choosing their values independently.
        let mirror_key = Node::Unary(op, [arg.negated()]).key();
        let mirror = self
            .by_key
            .get(&mirror_key)
            .map(|&node| AffineExpr::node(node));

        match (op, arg.as_constant(), mirror) {
            (UnaryOp::Relu, Some(value), _) => AffineExpr::constant(value.max(0.0)),
            (UnaryOp::Abs, Some(value), _) => AffineExpr::constant(value.abs()),
            (UnaryOp::Step, Some(value), _) => AffineExpr::constant((value > 0.0).into()),
            (UnaryOp::Abs | UnaryOp::Square | UnaryOp::Cos, _, Some(mirror)) => mirror,
            (UnaryOp::Sin | UnaryOp::Erf, _, Some(mirror)) => mirror.negated(),
            (UnaryOp::Relu, _, Some(mirror)) => self.plus(&mirror, arg),
            _ => AffineExpr::node(self.intern(Node::Unary(op, [arg.clone()]))),
        }
    }

    pub fn max(&mut self, a: &AffineExpr, b: &AffineExpr) -> AffineExpr {
        self.plus_excess(UnaryOp::Relu, a, b)
    }

    pub fn min(&mut self, a: &AffineExpr, b: &AffineExpr) -> AffineExpr {
        self.max(&a.negated(), &b.negated()).negated()
    }

    /// ln(exp(a) + exp(b)).
    pub fn ln_add(&mut self, a: &AffineExpr, b: &AffineExpr) -> AffineExpr {
        self.plus_excess(UnaryOp::Softplus, a, b)
    }

    /// b + op(a − b).
    fn plus_excess(&mut self, op: UnaryOp, a: &AffineExpr, b: &AffineExpr) -> AffineExpr {
        let gap = self.minus(a, b);
        let excess = self.unary(op, &gap);
        self.plus(b, &excess)
    }

    /// tanh x = 2σ(2x) − 1.
    pub fn tanh(&mut self, x: &AffineExpr) -> AffineExpr {
        let double = self.combine(&[(2.0, x)]);
        let sigmoid = self.unary(UnaryOp::Sigmoid, &double);
        self.combine(&[(2.0, &sigmoid), (-1.0, &AffineExpr::constant(1.0))])
    }

    /// The argument of `expr`, if that is just a [`Self::tanh`].
    fn argument_of_tanh(&self, expr: &AffineExpr) -> Option<AffineExpr> {
        let ([(node, 2.0)], -1.0) = (&expr.terms[..], expr.constant) else {
            return None;
        };
        merge_exactly(&[(
            0.5,
            self.argument(UnaryOp::Sigmoid, &AffineExpr::node(*node))?,
        )])
    }

    /// ln σ(x).
    pub fn ln_sigmoid(&mut self, x: &AffineExpr) -> AffineExpr {
        self.unary(UnaryOp::Softplus, &x.negated()).negated()
    }

    /// The argument of `expr`, if that is just a sigmoid.
    pub fn logit(&self, expr: &AffineExpr) -> Option<AffineExpr> {
        self.argument(UnaryOp::Sigmoid, expr).cloned()
    }

    /// The argument of `expr`, if that is just a node of this operator.
    pub fn argument(&self, op: UnaryOp, expr: &AffineExpr) -> Option<&AffineExpr> {
        match &self.nodes[expr.as_node()? as usize] {
            Node::Unary(own, [arg]) if *own == op => Some(arg),
            _ => None,
        }
    }
}
