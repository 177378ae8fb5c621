//! The meaning of a sentence, by enumerating worlds. It shares no code with the evaluator.

use std::collections::{BTreeMap, BTreeSet};

use crate::lang::theory::{
    Categorical, Count, Formula, Operator, Order, Origin, Quantifier, Sentence, Term, Value,
};
use crate::{Belief, Scale, SoftStructure, Theory};

/// One grounding, as the definitions have it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlainGrounding {
    /// The object of each leading variable.
    pub objects: Vec<usize>,
    /// −ln p, where p is 1 − S·q for a sentence of strength S.
    pub loss: f64,
    /// q, the probability that it fails.
    pub failure: f64,
    /// Whether it is false when a belief of 0.5 or more counts as true.
    pub violated: bool,
    /// Whether the sentence is an implication whose premise then holds.
    pub premise: bool,
}

/// A relation and its arguments.
type Ground = (usize, Vec<usize>);

/// Every grounding of the theory's sentence number `sentence`. Its time is exponential in the atoms
/// of one grounding.
///
/// The structure must fit the theory; a belief that is NaN skips the groundings that mention it. It
/// panics on a constant that names no object.
pub fn plain_groundings(
    theory: &Theory,
    structure: &dyn SoftStructure,
    sentence: usize,
) -> Vec<PlainGrounding> {
    let plain = Plain {
        theory,
        structure,
        sentence: &theory.sentences[sentence],
    };
    let leading: Vec<usize> = (0..plain.sentence.leading).collect();
    plain
        .assignments(&vec![0; plain.sentence.variables.len()], &leading)
        .iter()
        .filter_map(|objects| plain.ground(objects))
        .collect()
}

struct Plain<'a> {
    theory: &'a Theory,
    structure: &'a dyn SoftStructure,
    sentence: &'a Sentence,
}

impl Plain<'_> {
    fn ground(&self, objects: &[usize]) -> Option<PlainGrounding> {
        let Sentence { guard, body, .. } = self.sentence;
        if !self.holds(guard, objects, &|_| false) {
            return None;
        }

        let mut atoms = BTreeSet::new();
        self.mentioned(body, objects, &mut atoms);
        if atoms.iter().any(|atom| self.belief(atom).value.is_nan()) {
            return None;
        }

        let (worlds, crisp) = self.worlds(&atoms);
        let (good, bad): (Vec<_>, Vec<_>) = worlds
            .iter()
            .partition(|(truths, _)| self.holds(body, objects, &|atom| truths.contains(atom)));
        let failure = log_sum(bad.iter().map(|world| world.1)).exp();
        let strength = self.sentence.strength();

        let crisply =
            |formula: &Formula| self.holds(formula, objects, &|atom| crisp.contains(atom));
        Some(PlainGrounding {
            objects: objects[..self.sentence.leading].to_vec(),
            loss: if strength * failure < 0.5 {
                -(-strength * failure).ln_1p()
            } else {
                -log_sum(
                    good.iter()
                        .map(|world| world.1)
                        .chain([(failure * (1.0 - strength)).ln()]),
                )
            },
            failure,
            violated: !crisply(body),
            premise: matches!(body, Formula::Implies(premise, _) if crisply(premise)),
        })
    }

    /// Each world over the atoms, as its true atoms and the logarithm of its probability; and the true
    /// atoms of the likeliest.
    fn worlds(&self, atoms: &BTreeSet<Ground>) -> (Vec<(Vec<Ground>, f64)>, Vec<Ground>) {
        // The atoms of one categorical variable have the same outcomes, and so make one entry.
        let variables: BTreeMap<_, _> = atoms
            .iter()
            .map(|atom| (self.outcomes(atom), atom))
            .collect();

        let mut worlds = vec![(Vec::new(), 0.0)];
        let mut likeliest = Vec::new();
        for (outcomes, atom) in variables {
            let mut choices = self.choices(outcomes, atom);
            let best = choices.iter().fold(
                &choices[0],
                |best, next| if next.1 > best.1 { next } else { best },
            );
            likeliest.extend(best.0.clone());
            choices.retain(|choice| choice.1 != f64::NEG_INFINITY);

            let extend = |(truths, ln): &(Vec<Ground>, f64)| {
                choices
                    .iter()
                    .map(|(atom, more)| ([&truths[..], atom.as_slice()].concat(), ln + more))
                    .collect::<Vec<_>>()
            };
            worlds = worlds.iter().flat_map(extend).collect();
        }
        (worlds, likeliest)
    }

    fn belief(&self, (relation, args): &Ground) -> Belief {
        self.structure
            .belief(self.theory.relations[*relation].name(), args)
    }

    /// The outcomes of the atom's draw, or else the atom alone.
    fn outcomes(&self, atom: &Ground) -> Vec<Ground> {
        match self
            .theory
            .categoricals
            .iter()
            .find(|draw| draw.relations().contains(&atom.0))
        {
            None => vec![atom.clone()],
            Some(Categorical::Relations(relations)) => relations
                .iter()
                .map(|&relation| (relation, atom.1.clone()))
                .collect(),
            Some(&Categorical::Argument { relation, position }) => {
                let with = |object: usize| {
                    (
                        relation,
                        [&atom.1[..position], &[object], &atom.1[position + 1..]].concat(),
                    )
                };
                (0..self.size(self.theory.relations[relation].sorts[position]))
                    .map(with)
                    .collect()
            }
        }
    }

    /// Each way that a coin or a draw can fall: the atom that it makes true, and the logarithm of
    /// its probability.
    fn choices(&self, outcomes: Vec<Ground>, atom: &Ground) -> Vec<(Option<Ground>, f64)> {
        if self
            .theory
            .categoricals
            .iter()
            .all(|draw| !draw.relations().contains(&atom.0))
        {
            let (yes, no) = ln_chances(self.belief(atom));
            return vec![(Some(atom.clone()), yes), (None, no)];
        }

        let power = |outcome: &Ground| match self.belief(outcome) {
            Belief { value, .. } if value.is_nan() => f64::NEG_INFINITY,
            Belief { value, scale } => {
                if scale == Scale::Logit {
                    value
                } else {
                    value.ln()
                }
            }
        };
        let total = log_sum(outcomes.iter().map(power));
        outcomes
            .iter()
            .map(|outcome| (Some(outcome.clone()), power(outcome) - total))
            .collect()
    }

    fn size(&self, sort: usize) -> usize {
        self.theory.members[sort].as_ref().map_or_else(
            || self.structure.size(&self.theory.sorts[sort]),
            |members| members.len(),
        )
    }

    fn names(&self, sort: usize) -> Vec<String> {
        let numbered = || {
            (0..self.size(sort))
                .map(|object| object.to_string())
                .collect()
        };
        self.structure
            .names(&self.theory.sorts[sort])
            .or_else(|| Some(self.theory.members[sort].as_ref()?.names()))
            .unwrap_or_else(numbered)
    }

    /// The value of an atom of a `number` relation, or of a `given` one as 0 or 1.
    fn known(&self, (relation, args): &Ground) -> f64 {
        let own = &self.theory.relations[*relation];
        let names = || {
            args.iter()
                .zip(&own.sorts)
                .map(|(&arg, &sort)| self.names(sort).swap_remove(arg))
                .collect::<Vec<_>>()
        };
        match &own.origin {
            Origin::Written(facts) => facts
                .iter()
                .find(|fact| fact.0 == names())
                .map_or(0.0, |fact| fact.1),
            Origin::Test(test) => {
                let [Some(a), Some(b)] = test
                    .sides
                    .each_ref()
                    .map(|side| self.value(side, &own.sorts, args))
                else {
                    return 0.0;
                };
                f64::from(match test.order {
                    Order::Equal => a == b,
                    Order::Unequal => a != b,
                    Order::Less => a < b,
                    Order::AtMost => a <= b,
                    Order::Greater => a > b,
                    Order::AtLeast => a >= b,
                })
            }
            &Origin::Paths(of) => f64::from(self.leads(of, args, &|edge| self.known(edge) == 1.0)),
            Origin::Defined(_) => f64::from(self.truth(&(*relation, args.clone()), &|_| false)),
            _ if own.number => self.belief(&(*relation, args.clone())).value,
            _ => f64::from(self.belief(&(*relation, args.clone())).probability() > 0.5),
        }
    }

    fn value(&self, value: &Value, sorts: &[usize], args: &[usize]) -> Option<f64> {
        Some(match value {
            Value::Literal(value) => *value,
            &Value::Object(place) => self.names(sorts[place])[args[place]].parse().ok()?,
            Value::Absolute(part) => self.value(part, sorts, args)?.abs(),
            Value::Read(relation, own) => {
                let object = |(arg, &sort): (&Value, &usize)| match *arg {
                    Value::Object(place) if sorts[place] == sort => Some(args[place]),
                    _ => self.value(arg, sorts, args).and_then(|value| {
                        self.names(sort)
                            .iter()
                            .position(|name| name.parse() == Ok(value))
                    }),
                };
                self.known(&(
                    *relation,
                    own.iter()
                        .zip(&self.theory.relations[*relation].sorts)
                        .map(object)
                        .collect::<Option<_>>()?,
                ))
            }
            Value::Binary(operator, sides) => {
                match (
                    operator,
                    self.value(&sides[0], sorts, args)?,
                    self.value(&sides[1], sorts, args)?,
                ) {
                    (Operator::Plus, a, b) => a + b,
                    (Operator::Minus, a, b) => a - b,
                    (Operator::Times, a, b) => a * b,
                    (_, _, 0.0) => return None,
                    (Operator::Div, a, b) => (a / b).floor(),
                    (Operator::Mod, a, b) => a - b * (a / b).floor(),
                }
            }
        })
    }

    /// Whether the edges that `hold` lead from the first of `ends` to the last.
    fn leads(&self, edges: usize, ends: &[usize], hold: &dyn Fn(&Ground) -> bool) -> bool {
        let (size, mut reached) = (
            self.size(self.theory.relations[edges].sorts[0]),
            BTreeSet::new(),
        );
        for _ in 0..size {
            reached = (0..size)
                .filter(|&to| {
                    reached
                        .iter()
                        .chain(&ends[..1])
                        .any(|&from| hold(&(edges, vec![from, to])))
                })
                .collect();
        }
        reached.contains(&ends[ends.len() - 1])
    }

    fn assignments(&self, objects: &[usize], variables: &[usize]) -> Vec<Vec<usize>> {
        variables
            .iter()
            .fold(vec![objects.to_vec()], |all, &variable| {
                let each = |objects: Vec<usize>| {
                    (0..self.size(self.sentence.variables[variable].sort)).map(move |object| {
                        [&objects[..variable], &[object], &objects[variable + 1..]].concat()
                    })
                };
                all.into_iter().flat_map(each).collect()
            })
    }

    fn object(&self, term: &Term, objects: &[usize]) -> usize {
        match *term {
            Term::Variable(variable) => objects[variable],
            Term::Constant(constant) => {
                let constant = &self.theory.constants[constant];
                self.names(constant.sort)
                    .iter()
                    .position(|name| *name == constant.name)
                    .expect("every constant names an object")
            }
        }
    }

    /// What evaluates the body of a defined atom, and the objects for it.
    fn unfolded(&self, (relation, args): &Ground) -> Option<(Plain<'_>, Vec<usize>)> {
        let sentence = &self.theory.definition(*relation)?.sentence;
        let mut objects = args.clone();
        objects.resize(sentence.variables.len(), 0);
        Some((Plain { sentence, ..*self }, objects))
    }

    /// The atoms with beliefs that an atom stands for.
    fn behind(&self, atom: Ground) -> BTreeSet<Ground> {
        let mut atoms = BTreeSet::new();
        if self.theory.relations[atom.0].given {
            return atoms;
        }

        if let Some((plain, objects)) = self.unfolded(&atom) {
            plain.mentioned(&plain.sentence.body, &objects, &mut atoms);
        } else if let Some(edges) = self.theory.doubtful_paths(atom.0) {
            let size = self.size(self.theory.relations[edges].sorts[0]);
            let pairs = (0..size * size).map(|pair| (edges, vec![pair / size, pair % size]));
            for edge in pairs.filter(|edge| !self.is_skipped(edge)) {
                atoms.extend(self.behind(edge));
            }
        } else {
            atoms.insert(atom);
        }
        atoms
    }

    fn is_skipped(&self, atom: &Ground) -> bool {
        let atoms = self.behind(atom.clone());
        atoms.iter().any(|own| self.belief(own).value.is_nan())
    }

    fn truth(&self, atom: &Ground, world: &dyn Fn(&Ground) -> bool) -> bool {
        if let Some((plain, objects)) = self.unfolded(atom) {
            return plain.holds(&plain.sentence.body, &objects, world);
        }

        let is_edge = |edge: &Ground| !self.is_skipped(edge) && self.truth(edge, world);
        match self.theory.doubtful_paths(atom.0) {
            Some(edges) => self.leads(edges, &atom.1, &is_edge),
            None if self.theory.relations[atom.0].given => self.known(atom) == 1.0,
            None => world(atom),
        }
    }

    fn mentioned(&self, formula: &Formula, objects: &[usize], atoms: &mut BTreeSet<Ground>) {
        match formula {
            Formula::Atom(atom) => {
                let args = atom.args.iter().map(|term| self.object(term, objects));
                atoms.extend(self.behind((atom.relation, args.collect())));
            }
            Formula::Quantified(inner) => {
                for objects in self.assignments(objects, &inner.variables) {
                    if self.holds(&inner.guard, &objects, &|_| false) {
                        self.mentioned(&inner.body, &objects, atoms);
                    }
                }
            }
            _ => formula
                .parts()
                .into_iter()
                .for_each(|part| self.mentioned(part, objects, atoms)),
        }
    }

    fn holds(&self, formula: &Formula, objects: &[usize], world: &dyn Fn(&Ground) -> bool) -> bool {
        let holds = |part: &Formula| self.holds(part, objects, world);
        let allows = |count: Count, held: usize| match count {
            Count::Exactly(k) => held == k,
            Count::AtMost(k) => held <= k,
            Count::AtLeast(k) => held >= k,
        };

        match formula {
            Formula::Const(truth) => *truth,
            Formula::Atom(atom) => {
                let ground: Ground = (
                    atom.relation,
                    atom.args
                        .iter()
                        .map(|term| self.object(term, objects))
                        .collect(),
                );
                self.truth(&ground, world)
            }
            Formula::Equal(a, b) => self.object(a, objects) == self.object(b, objects),
            Formula::Not(part) => !holds(part),
            Formula::And(parts) => parts.iter().all(holds),
            Formula::Or(parts) => parts.iter().any(holds),
            Formula::Xor(parts) => parts.iter().filter(|part| holds(part)).count() % 2 == 1,
            Formula::Implies(a, b) => !holds(a) || holds(b),
            Formula::Iff(a, b) => holds(a) == holds(b),
            Formula::Count(count, parts) => {
                allows(*count, parts.iter().filter(|part| holds(part)).count())
            }
            Formula::Table { columns, rows } => rows.contains(&columns.iter().map(holds).collect()),
            Formula::Quantified(inner) => {
                let mut range = self.assignments(objects, &inner.variables);
                range.retain(|objects| self.holds(&inner.guard, objects, world));
                let held = range
                    .iter()
                    .filter(|objects| self.holds(&inner.body, objects, world))
                    .count();
                match inner.quantifier {
                    Quantifier::Forall => held == range.len(),
                    Quantifier::Exists => held > 0,
                    Quantifier::Counting(count) => allows(count, held),
                }
            }
        }
    }
}

/// ln Σ exp, with the largest term apart so that a sum near 1 keeps its small part.
fn log_sum(powers: impl Iterator<Item = f64>) -> f64 {
    let mut powers: Vec<f64> = powers.collect();
    powers.sort_by(f64::total_cmp);
    match powers.pop() {
        Some(top) if top > f64::NEG_INFINITY => {
            top + powers
                .iter()
                .map(|power| (power - top).exp())
                .sum::<f64>()
                .ln_1p()
        }
        _ => f64::NEG_INFINITY,
    }
}

/// The logarithms of the chances that a Bernoulli variable is true and that it is false. The second
/// is the larger just when the belief rounds to false.
fn ln_chances(Belief { value, scale }: Belief) -> (f64, f64) {
    if scale != Scale::Logit {
        let yes = value.ln();
        let no = if value == 0.5 { yes } else { (-value).ln_1p() };
        return (yes, no);
    }

    let softplus = |x: f64| {
        if x > 0.0 {
            x + (-x).exp().ln_1p()
        } else {
            x.exp().ln_1p()
        }
    };
    let yes = -softplus(-value);
    let no = -softplus(value);
    // A logit just below 0 counts as false, though its two logarithms round to the same.
    if value < 0.0 {
        (yes, no.max(yes.next_up()))
    } else {
        (yes, no)
    }
}
