//! Random theories and beliefs, with Γ by going through every world. It shares no logic with the
//! product.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::data::structure::Table;
use crate::lang::theory::Categorical;
use crate::{Beliefs, Missing, Scale, Theory};

const SIGNATURE: &str = "relation R/2, Q/2, S/2, A/1, z/0\ngiven K/2\n";
const NAMES: [&str; 6] = ["R", "Q", "S", "A", "z", "K"];
const ARITIES: [usize; 6] = [2, 2, 2, 1, 0, 2];
const GIVEN: usize = 5;

/// A relation, and its arguments as one number.
type Atom = (usize, usize);
type World = [[bool; 9]; 6];

enum Rule {
    Atom(usize, Vec<usize>),
    Differ(usize, usize),
    Not(Box<Rule>),
    Binary(&'static str, Box<[Rule; 2]>),
    /// Binds the next variable.
    Inner(&'static str, Box<Rule>),
}

impl Rule {
    fn text(&self, bound: usize) -> String {
        match self {
            Self::Atom(relation, args) if args.is_empty() => NAMES[*relation].to_owned(),
            Self::Atom(relation, args) => {
                format!(
                    "{}({})",
                    NAMES[*relation],
                    args.iter()
                        .map(|v| format!("v{v}"))
                        .collect::<Vec<_>>()
                        .join(",")
                )
            }
            Self::Differ(a, b) => format!("(v{a} != v{b})"),
            Self::Not(part) => format!("!{}", part.text(bound)),
            Self::Binary(sign, parts) => {
                format!("({} {sign} {})", parts[0].text(bound), parts[1].text(bound))
            }
            Self::Inner(word, body) => format!("({word} v{bound}. {})", body.text(bound + 1)),
        }
    }

    /// Reads every atom, even where the value is already known.
    fn holds(
        &self,
        n: usize,
        objects: &mut Vec<usize>,
        read: &mut dyn FnMut(Atom) -> bool,
    ) -> bool {
        match self {
            Self::Atom(relation, args) => read((
                *relation,
                args.iter().fold(0, |offset, &v| offset * n + objects[v]),
            )),
            Self::Differ(a, b) => objects[*a] != objects[*b],
            Self::Not(part) => !part.holds(n, objects, read),
            Self::Binary(sign, parts) => {
                let (a, b) = (
                    parts[0].holds(n, objects, read),
                    parts[1].holds(n, objects, read),
                );
                match *sign {
                    "&" => a && b,
                    "|" => a || b,
                    "->" => !a || b,
                    _ => a != b,
                }
            }
            Self::Inner(word, body) => {
                let mut count = 0;
                for object in 0..n {
                    objects.push(object);
                    count += usize::from(body.holds(n, objects, read));
                    objects.pop();
                }
                match *word {
                    "forall" => count == n,
                    "exists" => count > 0,
                    "exists exactly 1" => count == 1,
                    _ => count <= 2,
                }
            }
        }
    }
}

struct Maker {
    random: ChaCha8Rng,
    relations: Vec<usize>,
    /// Whether every atom is to mention both of two variables.
    pairwise: bool,
}

impl Maker {
    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.random.random_range(0..options.len())]
    }

    fn rule(&mut self, depth: usize, bound: usize) -> Rule {
        match self
            .random
            .random_range(if depth == 0 { 0..1 } else { 0..10 })
        {
            0 if self.pairwise => {
                let relation = self.pick(&self.relations.clone());
                Rule::Atom(
                    if ARITIES[relation] == 2 { relation } else { 0 },
                    self.pick(&[[0, 1], [1, 0]]).to_vec(),
                )
            }
            0 => {
                let relation = self.pick(&self.relations.clone());
                Rule::Atom(
                    relation,
                    (0..ARITIES[relation])
                        .map(|_| self.random.random_range(0..bound))
                        .collect(),
                )
            }
            1 => Rule::Not(Box::new(self.rule(depth - 1, bound))),
            2 | 3 if !self.pairwise && bound < 3 => {
                let word = self.pick(&["forall", "exists", "exists exactly 1", "exists atmost 2"]);
                Rule::Inner(word, Box::new(self.rule(depth - 1, bound + 1)))
            }
            _ => {
                let sign = self.pick(&["&", "|", "|", "->", "->", "xor"]);
                Rule::Binary(
                    sign,
                    Box::new([self.rule(depth - 1, bound), self.rule(depth - 1, bound)]),
                )
            }
        }
    }
}

pub struct Case {
    pub text: String,
    pub theory: Theory,
    pub beliefs: Beliefs<'static>,
    /// Γ and ε.
    pub truth: [f64; 2],
    /// The specification's bounds on Γ: the union bound and Finner's.
    pub promised: [f64; 2],
}

pub fn case(seed: u64) -> Case {
    let mut maker = Maker {
        random: ChaCha8Rng::seed_from_u64(seed),
        relations: Vec::new(),
        pairwise: false,
    };
    let (n, relations, draw) = match maker.pick(&[0, 0, 1, 2, 3]) {
        0 => (3usize, vec![0, 0, 0, 3, GIVEN], None),
        1 => (2, vec![0, 1, 3, 4, GIVEN], None),
        2 => (
            2,
            vec![0, 1, 2, 3],
            Some(Categorical::Relations(vec![0, 1, 2])),
        ),
        _ => (
            3,
            vec![0, 0, 3, 4],
            Some(Categorical::Argument {
                relation: 0,
                position: 1,
            }),
        ),
    };
    (maker.relations, maker.pairwise) = (relations, maker.pick(&[false, false, true]));
    let missing = maker.pick(&[
        Missing::Error,
        Missing::Error,
        Missing::Skip,
        Missing::Probability(0.0),
    ]);
    let confident = maker.pick(&[false, true]);

    // A die is a list of outcomes, of which one comes up: an atom that is then true, or none.
    let mut dice: Vec<Vec<(Option<Atom>, f64)>> = Vec::new();
    let mut listed: BTreeMap<Atom, f64> = BTreeMap::new();
    for relation in (0..6)
        .filter(|relation| maker.relations.contains(relation))
        .collect::<Vec<_>>()
    {
        for offset in 0..n.pow(ARITIES[relation] as u32) {
            let outcomes: Vec<Atom> = match &draw {
                Some(Categorical::Relations(_)) if relation == 0 => {
                    (0..3).map(|other| (other, offset)).collect()
                }
                Some(_) if relation == 0 && offset % n == 0 => {
                    (0..n).map(|other| (0, offset + other)).collect()
                }
                Some(_) if relation < 3 => continue,
                _ => Vec::new(),
            };
            if !outcomes.is_empty() {
                let mut weights = [0; 3].map(|_| maker.pick(&[0.0, 1e-6, 0.3, 1.0, 2.0]));
                weights[maker.pick(&[0, 1, 2])] = 1.0;
                let die = outcomes
                    .iter()
                    .zip(weights)
                    .map(|(&atom, w)| (atom, w / weights.iter().sum::<f64>()));
                listed.extend(
                    die.clone()
                        .filter(|&(_, p)| p > 0.0 || missing == Missing::Error),
                );
                dice.push(die.map(|(atom, p)| (Some(atom), p)).collect());
            } else if missing == Missing::Error
                || relation == GIVEN
                || maker.random.random_bool(0.85)
            {
                let p = match relation {
                    GIVEN => maker.pick(&[0.0, 1.0]),
                    _ if confident => maker.pick(&[1e-9, 1e-3, 0.02, 0.99, 1.0 - 1e-7]),
                    _ => {
                        maker.pick(&[0.0, 0.1, 0.2, 0.35, 0.4, 0.5, 0.5, 0.6, 0.75, 0.8, 0.9, 1.0])
                    }
                };
                listed.insert((relation, offset), p);
                dice.push(vec![(Some((relation, offset)), p), (None, 1.0 - p)]);
            }
        }
    }

    let (mut text, mut rules, mut groundings) = (SIGNATURE.to_owned(), Vec::new(), Vec::new());
    for index in 0..maker.pick(&[1, 2, 2, 3]) {
        let leading = if maker.pairwise {
            2
        } else {
            maker.pick(&[1, 2, 2, 3])
        };
        let guard = match maker.pick(&[0, 0, 1, 2]) {
            1 if leading > 1 => Some(Rule::Differ(0, 1)),
            2 if leading > 1 && maker.relations.contains(&GIVEN) => {
                Some(Rule::Atom(GIVEN, vec![1, 0]))
            }
            _ => None,
        };
        let rule = Rule::Binary(
            "|",
            Box::new([maker.rule(1, leading), maker.rule(2, leading)]),
        );
        let variables = ["v0", "v1", "v2"][..leading].join(", ");
        let restriction = guard.as_ref().map_or(String::new(), |guard| {
            format!(" where {}", guard.text(leading))
        });
        text += &format!(
            "s{index}: forall {variables}{restriction}. {};\n",
            rule.text(leading)
        );
        for code in 0..n.pow(leading as u32) {
            let mut objects: Vec<usize> =
                (0..leading).map(|v| code / n.pow(v as u32) % n).collect();
            let mut read = Vec::new();
            rule.holds(n, &mut objects, &mut |atom| (read.push(atom), true).1);
            let skipped =
                missing == Missing::Skip && read.iter().any(|atom| !listed.contains_key(atom));
            if !skipped
                && guard
                    .as_ref()
                    .is_none_or(|g| g.holds(n, &mut objects, &mut |atom| listed[&atom] == 1.0))
            {
                groundings.push((index, objects, read));
            }
        }
        rules.push(rule);
    }

    let (mut truth, mut each) = ([0.0; 2], vec![[0.0; 2]; groundings.len()]);
    each_world(&dice, World::default(), 1.0, &mut |world, weight| {
        let mut fails = false;
        for ((index, objects, _), sums) in groundings.iter_mut().zip(&mut each) {
            let holds = rules[*index].holds(n, objects, &mut |(relation, offset)| {
                world[relation][offset]
            });
            sums[usize::from(!holds)] += weight;
            fails |= !holds;
        }
        truth[usize::from(fails)] += weight;
    });
    let reads = |die: &Vec<(Option<Atom>, f64)>| {
        groundings
            .iter()
            .filter(|(.., read)| {
                die.iter()
                    .any(|(atom, _)| atom.is_some_and(|a| read.contains(&a)))
            })
            .count()
    };
    let degree = dice.iter().map(reads).fold(1, usize::max) as f64;
    let finner = (each.iter().map(|[p, _]| p.ln()).sum::<f64>() / degree).exp();
    let promised = [1.0 - each.iter().map(|[_, q]| q).sum::<f64>(), finner];

    let mut theory = Theory::parse(&text).unwrap_or_else(|error| panic!("{text}\n{error}"));
    theory.categoricals.extend(draw);
    let mut beliefs = Beliefs::new().missing(missing);
    for &relation in &maker.relations {
        let (offsets, values) = listed
            .iter()
            .filter(|(a, _)| a.0 == relation)
            .map(|(a, &p)| (a.1 as u64, p))
            .unzip();
        let table = Table::listed(
            vec![n; ARITIES[relation]],
            offsets,
            values,
            Scale::Probability,
        );
        beliefs.tables.insert(NAMES[relation].to_owned(), table);
    }
    Case {
        text,
        theory,
        beliefs,
        truth,
        promised,
    }
}

fn each_world(
    dice: &[Vec<(Option<Atom>, f64)>],
    world: World,
    weight: f64,
    visit: &mut dyn FnMut(&World, f64),
) {
    let Some((die, rest)) = dice.split_first() else {
        return visit(&world, weight);
    };
    for &(atom, p) in die.iter().filter(|&&(_, p)| p > 0.0) {
        let mut world = world;
        if let Some((relation, offset)) = atom {
            world[relation][offset] = true;
        }
        each_world(rest, world, weight * p, visit);
    }
}
