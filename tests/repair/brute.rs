//! Random theories with an evaluator of their own, over `R/2`, `A/1`, `rain/0` and a given `F/2`.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

pub fn config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    }
}

/// A term is a number, taken modulo the terms in scope: the constant "0", `x1`, `x2`, then the
/// inner variables.
#[derive(Clone, Debug)]
pub enum Formula {
    Atom(&'static str, Vec<usize>),
    Equal(usize, usize),
    Not(Box<Formula>),
    Binary(&'static str, Box<Formula>, Box<Formula>),
    Count(&'static str, usize, Vec<Formula>),
    /// `forall`, or `exists` with a way of counting. If the flag is set, `F(x1, it)` guards it.
    Quantified(&'static str, usize, bool, Box<Formula>),
}

pub fn formula() -> impl Strategy<Value = Formula> {
    let atom = |name, arity| vec(0..12usize, arity).prop_map(move |args| Formula::Atom(name, args));
    let leaf = prop_oneof![
        8 => atom("R", 2),
        3 => atom("A", 1),
        1 => atom("rain", 0),
        1 => atom("F", 2),
        1 => (0..12usize, 0..12usize).prop_map(|(a, b)| Formula::Equal(a, b)),
    ];
    leaf.prop_recursive(4, 14, 3, |part| {
        let connective = prop::sample::select(vec!["&", "|", "|", "->", "->", "<->", "xor"]);
        let count = prop::sample::select(vec!["exactly", "atmost", "atleast"]);
        let quantifier = prop::sample::select(vec!["forall", "exists", "exactly", "atmost", "atleast"]);
        prop_oneof![
            1 => part.clone().prop_map(|f| Formula::Not(f.into())),
            5 => (connective, part.clone(), part.clone()).prop_map(|(op, a, b)| Formula::Binary(op, a.into(), b.into())),
            1 => (count, 1..3usize, vec(part.clone(), 2..5)).prop_map(|(how, k, parts)| Formula::Count(how, k, parts)),
            2 => (quantifier, 1..3usize, prop::bool::weighted(0.2), part)
                .prop_map(|(how, k, guarded, body)| Formula::Quantified(how, k, guarded, body.into())),
        ]
    })
}

/// The place of an atom in a world: `R`, `A`, `rain`, then `F`.
pub fn place(n: usize, relation: &str, args: &[usize]) -> usize {
    let start = match relation {
        "R" => 0,
        "A" => n * n,
        "rain" => n * n + n,
        _ => n * n + n + 1,
    };
    start + args.iter().fold(0, |offset, arg| offset * n + arg)
}

fn counts(how: &str, k: usize, held: usize) -> bool {
    match how {
        "exactly" => held == k,
        "atmost" => held <= k,
        "atleast" => held >= k,
        _ => held > 0,
    }
}

impl Formula {
    fn text(&self, scope: usize) -> String {
        let term = |t: &usize| {
            if t.is_multiple_of(scope) {
                "\"0\"".to_owned()
            } else {
                format!("x{}", t % scope)
            }
        };
        match self {
            Self::Atom("rain", _) => "rain".to_owned(),
            Self::Atom(name, args) => format!(
                "{name}({})",
                args.iter().map(term).collect::<Vec<_>>().join(", ")
            ),
            Self::Equal(a, b) => format!("({} = {})", term(a), term(b)),
            Self::Not(part) => format!("!{}", part.text(scope)),
            Self::Binary(op, a, b) => format!("({} {op} {})", a.text(scope), b.text(scope)),
            Self::Count(how, k, parts) => {
                format!(
                    "{how}({k}, {})",
                    parts
                        .iter()
                        .map(|part| part.text(scope))
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            Self::Quantified(how, k, guarded, body) => {
                let how = if matches!(*how, "forall" | "exists") {
                    how.to_string()
                } else {
                    format!("exists {how} {k}")
                };
                let guard = if *guarded {
                    format!(" where F(x1, x{scope})")
                } else {
                    String::new()
                };
                format!("({how} x{scope}{guard}. {})", body.text(scope + 1))
            }
        }
    }

    fn holds(&self, n: usize, world: u64, scope: &mut Vec<usize>) -> bool {
        let object = |t: usize| scope[t % scope.len()];
        match self {
            Self::Atom(name, args) => {
                let offset = args.iter().fold(0, |offset, &t| offset * n + object(t));
                world >> (place(n, name, &[]) + offset) & 1 == 1
            }
            Self::Equal(a, b) => object(*a) == object(*b),
            Self::Not(part) => !part.holds(n, world, scope),
            Self::Binary(op, a, b) => {
                match (*op, a.holds(n, world, scope), b.holds(n, world, scope)) {
                    ("&", a, b) => a && b,
                    ("|", a, b) => a || b,
                    ("->", a, b) => !a || b,
                    ("<->", a, b) => a == b,
                    (_, a, b) => a != b,
                }
            }
            Self::Count(how, k, parts) => counts(
                how,
                *k,
                parts.iter().filter(|p| p.holds(n, world, scope)).count(),
            ),
            Self::Quantified(how, k, guarded, body) => {
                let (mut range, mut held) = (0, 0);
                for object in 0..n {
                    if !guarded || world >> place(n, "F", &[scope[1], object]) & 1 == 1 {
                        scope.push(object);
                        (range, held) =
                            (range + 1, held + usize::from(body.holds(n, world, scope)));
                        scope.pop();
                    }
                }
                if *how == "forall" {
                    held == range
                } else {
                    counts(how, *k, held)
                }
            }
        }
    }

    pub fn always(&self, n: usize, world: u64) -> bool {
        (0..n * n).all(|pair| self.holds(n, world, &mut vec![0, pair / n, pair % n]))
    }
}

/// Sentences `s0`, `s1`, …, and then a tautology `all` that reads every relation.
pub fn theory_text(sentences: &[Formula]) -> String {
    let rules = sentences
        .iter()
        .enumerate()
        .map(|(index, f)| format!("s{index}: forall x1, x2. {};\n", f.text(3)));
    let all = "all: R(x, x) | A(\"0\") | F(x, x) | rain | !rain";
    format!(
        "relation R/2, A/1, rain/0\ngiven F/2\n{}{all}",
        rules.collect::<String>()
    )
}

/// Whether an error says that no world satisfies the theory. The known facts may be to blame.
pub fn says_unsatisfiable(error: &congruo::Error) -> bool {
    let blames_facts =
        error.kind() == congruo::ErrorKind::Data && error.to_string().contains("known facts");
    blames_facts || error.kind() == congruo::ErrorKind::Theory
}
