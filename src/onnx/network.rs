//! A network over the reals, one number at a time: linear forms, and the curves and products between them.
//!
//! Nothing here is rounded. Where merging two linear steps would round a coefficient, they stay apart. Equal nodes are
//! made once, so atoms that read the same point share what they compute from it.

use rustc_hash::FxHashMap;

/// A constant plus multiples of nodes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Form {
    pub terms: Vec<(u32, f64)>,
    pub constant: f64,
}

impl Form {
    pub fn of(constant: f64) -> Self {
        Self { terms: Vec::new(), constant }
    }

    fn node(node: u32) -> Self {
        Self { terms: vec![(node, 1.0)], constant: 0.0 }
    }

    pub fn known(&self) -> Option<f64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn negated(&self) -> Self {
        Self { terms: self.terms.iter().map(|&(node, factor)| (node, -factor)).collect(), constant: -self.constant }
    }

    pub fn at(&self, values: &[f64]) -> f64 {
        self.terms.iter().fold(self.constant, |sum, &(node, factor)| sum + factor * values[node as usize])
    }

    fn bits(&self) -> impl Iterator<Item = u64> {
        let terms = self.terms.iter().flat_map(|&(node, factor)| [node.into(), factor.to_bits()]);
        [self.terms.len() as u64, (self.constant + 0.0).to_bits()].into_iter().chain(terms)
    }
}

/// A function of one number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Curve {
    /// The number divided by this one.
    Over(f64),
    Relu,
    Abs,
    Square,
    Sqrt,
    Reciprocal,
    Exp,
    Ln,
    Sigmoid,
    Softplus,
}

#[derive(Clone, Debug)]
pub(crate) enum Node {
    Input,
    Curve(Curve, [Form; 1]),
    Product([Form; 2]),
}

impl Node {
    pub fn args(&self) -> &[Form] {
        match self {
            Self::Input => &[],
            Self::Curve(_, args) => args,
            Self::Product(args) => args,
        }
    }

    fn key(&self) -> (String, Vec<u64>) {
        let kind = if let Self::Curve(curve, _) = self { format!("{curve:?}") } else { String::new() };
        (kind, self.args().iter().flat_map(Form::bits).collect())
    }
}

/// The inputs come first, and each node after those that it reads.
#[derive(Default)]
pub(crate) struct Network {
    pub nodes: Vec<Node>,
    /// How many terms the nodes have in all.
    pub terms: usize,
    made: FxHashMap<(String, Vec<u64>), u32>,
}

fn exact_product(a: f64, b: f64) -> Option<f64> {
    let product = a * b;
    (a == 0.0 || b == 0.0 || product.abs() > 1e-200 && a.mul_add(b, -product) == 0.0).then_some(product)
}

fn exact_sum(a: f64, b: f64) -> Option<f64> {
    let sum = a + b;
    (sum - a == b && sum - b == a).then_some(sum)
}

fn merged(parts: &[(f64, &Form)]) -> Option<Form> {
    let (mut all, mut form) = (Vec::new(), Form::default());
    for &(scale, part) in parts {
        form.constant = exact_sum(form.constant, exact_product(scale, part.constant)?)?;
        for &(node, factor) in &part.terms {
            all.push((node, exact_product(scale, factor)?));
        }
    }
    all.sort_by_key(|term| term.0);
    for same in all.chunk_by(|a, b| a.0 == b.0) {
        let factor = same.iter().try_fold(0.0, |sum, term| exact_sum(sum, term.1))?;
        form.terms.extend((factor != 0.0).then_some((same[0].0, factor)));
    }
    Some(form)
}

impl Network {
    pub fn input(&mut self) -> Form {
        self.nodes.push(Node::Input);
        Form::node(self.nodes.len() as u32 - 1)
    }

    fn add(&mut self, node: Node) -> u32 {
        *self.made.entry(node.key()).or_insert_with(|| {
            self.terms += node.args().iter().map(|arg| arg.terms.len()).sum::<usize>();
            self.nodes.push(node);
            self.nodes.len() as u32 - 1
        })
    }

    pub fn combine(&mut self, parts: &[(f64, &Form)]) -> Form {
        merged(parts).unwrap_or_else(|| {
            let term = |&(scale, part): &(f64, &Form)| match part.terms[..] {
                [(node, 1.0)] if part.constant == 0.0 => (node, scale),
                _ => (self.add(Node::Curve(Curve::Over(1.0), [part.clone()])), scale),
            };
            Form { terms: parts.iter().map(term).collect(), constant: 0.0 }
        })
    }

    pub fn plus(&mut self, a: &Form, b: &Form) -> Form {
        self.combine(&[(1.0, a), (1.0, b)])
    }

    pub fn minus(&mut self, a: &Form, b: &Form) -> Form {
        self.combine(&[(1.0, a), (-1.0, b)])
    }

    pub fn sum(&mut self, parts: &[Form]) -> Form {
        self.combine(&Vec::from_iter(parts.iter().map(|part| (1.0, part))))
    }

    pub fn times(&mut self, a: &Form, b: &Form) -> Form {
        match (a.known(), b.known()) {
            (Some(scale), _) => self.combine(&[(scale, b)]),
            (_, Some(scale)) => self.combine(&[(scale, a)]),
            _ if a.bits().eq(b.bits()) => self.curve(Curve::Square, a),
            _ if a.bits().lt(b.bits()) => Form::node(self.add(Node::Product([a.clone(), b.clone()]))),
            _ => Form::node(self.add(Node::Product([b.clone(), a.clone()]))),
        }
    }

    pub fn over(&mut self, a: &Form, b: &Form) -> Form {
        match b.known() {
            Some(divisor) if exact_product(divisor, divisor.recip()) == Some(1.0) => {
                self.combine(&[(divisor.recip(), a)])
            }
            Some(divisor) => self.curve(Curve::Over(divisor), a),
            None => {
                let reciprocal = self.curve(Curve::Reciprocal, b);
                self.times(a, &reciprocal)
            }
        }
    }

    pub fn curve(&mut self, curve: Curve, arg: &Form) -> Form {
        let mirrored = self.made.get(&Node::Curve(curve, [arg.negated()]).key()).map(|&node| Form::node(node));
        match (curve, arg.known(), mirrored) {
            (Curve::Relu, Some(value), _) => Form::of(value.max(0.0)),
            (Curve::Abs, Some(value), _) => Form::of(value.abs()),
            (Curve::Abs | Curve::Square, _, Some(same)) => same,
            (Curve::Relu, _, Some(other)) => self.plus(&other, arg),
            _ => Form::node(self.add(Node::Curve(curve, [arg.clone()]))),
        }
    }

    pub fn max(&mut self, a: &Form, b: &Form) -> Form {
        self.soft(Curve::Relu, a, b)
    }

    /// ln(exp(a) + exp(b)).
    pub fn ln_add(&mut self, a: &Form, b: &Form) -> Form {
        self.soft(Curve::Softplus, a, b)
    }

    fn soft(&mut self, curve: Curve, a: &Form, b: &Form) -> Form {
        let gap = self.minus(a, b);
        let excess = self.curve(curve, &gap);
        self.plus(b, &excess)
    }

    /// The argument of `form`, if that is just a sigmoid.
    pub fn logit(&self, form: &Form) -> Option<Form> {
        let [(node, 1.0)] = form.terms[..] else { return None };
        let Node::Curve(Curve::Sigmoid, [logit]) = &self.nodes[node as usize] else { return None };
        (form.constant == 0.0).then(|| logit.clone())
    }
}
