//! Random theories, and random structures for any theory.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::data::structure::{Store, Table};
use crate::lang::theory::{Categorical, Members, Origin};
use crate::models::ModelsOptions;
use crate::{Beliefs, Missing, Scale, Theory};

/// The declarations that [`formulas`] are written over: two sorts, arities 0 to 3, known facts and
/// both kinds of draw.
pub const SIGNATURE: &str = "\
sort A, B
relation rain(), U(A), R(A, A), S(A, A), M(A, B), T(A, B, A), win(A, A), tie(A, A), lose(A, A), \
                             class(A, B)
given K(A, A), J(A, B)
exclusive win, tie, lose
exclusive c in class(x, c)
";

fn term_a() -> impl Strategy<Value = &'static str> + Clone {
    select(&["x", "x", "x", "y", "y", "y", "z", "z", "z", "\"0\""][..])
}

fn term_b() -> impl Strategy<Value = &'static str> + Clone {
    select(&["u", "u", "u", "u", "\"0\""][..])
}

fn atom(forms: &'static [&'static str]) -> impl Strategy<Value = String> + Clone {
    (select(forms), term_a(), term_a(), term_b())
        .prop_map(|(form, a, b, c)| form.replace("$1", a).replace("$2", b).replace("$3", c))
}

/// A guard about `variable`, or none.
fn guard(variable: &'static str) -> impl Strategy<Value = String> {
    let forms = &[
        "",
        "",
        "",
        " where $0 != $1",
        " where K($0, $1)",
        " where !K($1, $0)",
        " where K($1, $0) | $0 = $2",
        " where J($0, $3) & $0 != $2",
    ];
    atom(forms).prop_map(move |guard| guard.replace("$0", variable))
}

/// The text of a formula over [`SIGNATURE`], with every connective. Its free variables are among
/// `x`, `y`, `z` and `u`.
pub fn formulas(quantifiers: bool) -> BoxedStrategy<String> {
    let forms = &[
        "R($1, $2)",
        "R($1, $2)",
        "R($1, $2)",
        "R($1, $2)",
        "S($1, $2)",
        "S($1, $2)",
        "U($1)",
        "M($1, $3)",
        "M($1, $3)",
        "T($1, $3, $2)",
        "rain",
        "win($1, $2)",
        "tie($1, $2)",
        "class($1, $3)",
        "K($1, $2)",
        "(U(x) & x = $1)",
    ];
    let grow = move |part: BoxedStrategy<String>| {
        let joined = |separator: &'static str| {
            vec(part.clone(), 2..4).prop_map(move |parts| parts.join(separator))
        };
        let (counts, connectives) = (
            || (select(&["exactly", "atmost", "atleast"][..]), 0..3usize),
            &["&", "&", "|", "->", "->", "<->", "xor"][..],
        );
        let quantifier = prop_oneof![2 => select(&["forall", "exists"][..]).prop_map(str::to_owned), 1 => counts().prop_map(|(word, k)| format!("exists {word} {k}"))];
        prop_oneof![
            2 => part.clone().prop_map(|part| format!("!{part}")),
            7 => (part.clone(), select(connectives), part.clone()).prop_map(|(a, connective, b)| format!("({a} {connective} {b})")),
            1 => (counts(), joined(", ")).prop_map(|((word, k), parts)| format!("{word}({k}, {parts})")),
            1 => (part.clone(), part.clone(), select(&["FF, TT", "TF", "FF, FT, TF"][..])).prop_map(|(a, b, rows)| format!("table({a}, {b}) {{ {rows} }}")),
            if quantifiers { 5 } else { 0 } => (quantifier, guard("z"), part.clone()).prop_map(|(quantifier, guard, body)| format!("({quantifier} z: A{guard}. {body})")),
        ]
    };
    atom(forms).prop_recursive(3, 8, 2, grow).boxed()
}

/// A theory over [`SIGNATURE`] of one sentence, which may have a guard.
pub fn theories(quantifiers: bool) -> impl Strategy<Value = Theory> {
    let leading = prop_oneof![
        Just(String::new()),
        guard("x").prop_map(|guard| format!("forall x: A, y: A, z: A{guard}. "))
    ];
    (leading, formulas(quantifiers)).prop_map(|(leading, body)| {
        Theory::parse(&format!("{SIGNATURE}rule: {leading}{body}"))
            .unwrap_or_else(|error| panic!("a random theory must parse: {error}"))
    })
}

/// Beliefs for every relation of `theory`, over domains of these `sizes`, one for each sort. Those
/// of sorts that the theory lists are not read. Numbers are halves from −1 to 3.
///
/// Each structure is in one style: uniform, coin flips and certainties, logits from mild to
/// ±10,000, or very nearly false. It is in single or in double precision.
pub fn structures(theory: &Theory, sizes: &[usize]) -> BoxedStrategy<Beliefs<'static>> {
    build(theory, sizes, (0..8u8).boxed(), Just(None).boxed())
}

/// As [`structures`], with every belief 0 or 1.
pub fn crisp_structures(theory: &Theory, sizes: &[usize]) -> BoxedStrategy<Beliefs<'static>> {
    build(theory, sizes, Just(CRISP).boxed(), Just(None).boxed())
}

/// As [`structures`], with some atoms unlisted: skipped, false, true, or at 0.25. In some,
/// relations differ in this.
pub fn sparse_structures(theory: &Theory, sizes: &[usize]) -> BoxedStrategy<Beliefs<'static>> {
    let missing = [
        Missing::Skip,
        Missing::Skip,
        Missing::Probability(0.0),
        Missing::Probability(0.0),
        Missing::Probability(1.0),
        Missing::Probability(0.25),
    ];
    build(
        theory,
        sizes,
        (0..8u8).boxed(),
        select(missing.to_vec()).prop_map(Some).boxed(),
    )
}

const CRISP: u8 = 8;

/// A number in a style, from one that is uniform on [0, 1).
fn styled(style: u8, uniform: f64) -> (f64, Scale) {
    let signed = 2.0 * uniform - 1.0;
    match style {
        0 | 1 => (uniform, Scale::Probability),
        2 => (
            [0.0, 0.5, 0.5, 0.75, 1.0][(uniform * 5.0) as usize],
            Scale::Probability,
        ),
        3 => (6.0 * signed, Scale::Logit),
        4 => (25.0 * signed, Scale::Logit),
        5 => (40.0 * signed.signum() + 160.0 * signed, Scale::Logit),
        6 => (1e4 * signed.powi(5), Scale::Logit),
        7 => (-10.0 - 30.0 * uniform, Scale::Logit),
        _ => (uniform.round(), Scale::Probability),
    }
}

fn build(
    theory: &Theory,
    sizes: &[usize],
    styles: BoxedStrategy<u8>,
    missing: BoxedStrategy<Option<Missing>>,
) -> BoxedStrategy<Beliefs<'static>> {
    use rand::{RngExt, SeedableRng};

    let size =
        |(members, &size): (&Option<Members>, &usize)| members.as_ref().map_or(size, Members::len);
    let (theory, sizes) = (
        theory.clone(),
        theory
            .members
            .iter()
            .zip(sizes.iter().chain(std::iter::repeat(&0)))
            .map(size)
            .collect::<Vec<_>>(),
    );
    let structure = move |(style, missing, single, seed): (u8, Option<Missing>, bool, u64)| {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
        let mut beliefs = Beliefs::new().missing(missing.unwrap_or_default());
        for ((sort, &size), _) in theory
            .sorts
            .iter()
            .zip(&sizes)
            .zip(&theory.members)
            .filter(|(_, members)| members.is_none())
        {
            beliefs = beliefs.objects(sort, (0..size).map(|object| object.to_string()));
        }
        let used = theory.used_relations();
        for (index, relation) in theory
            .relations
            .iter()
            .enumerate()
            .filter(|&(index, relation)| used[index] && relation.origin == Origin::Data)
        {
            let shape: Vec<usize> = relation.sorts.iter().map(|&sort| sizes[sort]).collect();
            if relation.number {
                let halves: Vec<f64> = (0..shape.iter().product())
                    .map(|_| f64::from(rng.random_range(-2..7)) / 2.0)
                    .collect();
                beliefs = beliefs.numbers(relation.name(), &shape, halves);
                continue;
            }
            let draw = theory
                .categorical_of(index)
                .map(|draw| &theory.categoricals[draw]);
            let style = if relation.given {
                CRISP
            } else if draw.is_some() && style < 3 {
                3
            } else {
                style
            };
            let mut values: Vec<f64> = (0..shape.iter().product())
                .map(|_| styled(style, rng.random()).0)
                .collect();
            let mut scale = styled(style, 0.0).1;
            if let (Some(draw), CRISP) = (draw, style) {
                // The outcome is a function of the seed and the draw's other arguments.
                let (stride, outcomes, own) = match *draw {
                    Categorical::Relations(ref all) => {
                        (1, all.len(), all.iter().position(|&other| other == index))
                    }
                    Categorical::Argument { position, .. } => (
                        shape[position + 1..].iter().product(),
                        shape[position],
                        None,
                    ),
                };
                for (offset, value) in values.iter_mut().enumerate() {
                    let own_outcome = own.unwrap_or(offset / stride % outcomes);
                    let key = if own.is_some() {
                        offset
                    } else {
                        offset - own_outcome * stride
                    };
                    *value = f64::from(
                        rand_chacha::ChaCha8Rng::seed_from_u64(seed ^ key as u64)
                            .random_range(0..outcomes)
                            == own_outcome,
                    );
                }
                scale = Scale::Probability;
                // Under a parent these are the chances given it, which only logits can say.
                if relation.parent.is_some() {
                    (values, scale) = (values.into_iter().map(f64::ln).collect(), Scale::Logit);
                }
            }
            let is_parent = theory
                .relations
                .iter()
                .any(|other| other.parent == Some(index));
            let table = if missing.is_some() && draw.is_none() && !relation.given && !is_parent {
                let own = [
                    Missing::Skip,
                    Missing::Probability(0.0),
                    Missing::Probability(0.25),
                ]
                .get(rng.random_range(0..6));
                let own = own.copied().filter(|_| seed % 4 == 0);
                beliefs
                    .missing_for
                    .extend(own.map(|own| (relation.name().to_owned(), own)));
                let missing = own.or(missing);
                let share = if missing == Some(Missing::Skip) {
                    0.85
                } else {
                    0.4
                };
                let (offsets, values) =
                    (0..).zip(values).filter(|_| rng.random_bool(share)).unzip();
                Table::listed(shape, offsets, values, scale)
            } else if single {
                Table::new(
                    shape,
                    Store::Dense(
                        values
                            .iter()
                            .map(|&value| value as f32)
                            .collect::<Vec<f32>>()
                            .into(),
                    ),
                    scale,
                )
            } else {
                Table::new(shape, Store::Dense(values.into()), scale)
            };
            beliefs.tables.insert(relation.name().to_owned(), table);
        }
        beliefs
    };
    (styles, missing, any::<bool>(), any::<u64>())
        .prop_map(structure)
        .boxed()
}

/// Models of `theory` with `size` objects in each open sort, drawn with equal chances.
///
/// It panics if the theory has none, or if they cannot be [counted](crate::models::models).
pub fn models(theory: &Theory, size: usize) -> BoxedStrategy<Beliefs<'static>> {
    let theory = theory.clone();
    let draw = move |seed: u64| {
        let found = crate::models::models(
            &theory,
            &ModelsOptions {
                size,
                draw: 1,
                seed,
                ..ModelsOptions::default()
            },
        );
        found
            .unwrap_or_else(|error| panic!("{error}"))
            .drawn
            .pop()
            .expect("the theory has a model of this size")
            .beliefs
    };
    any::<u64>().prop_map(draw).boxed()
}
