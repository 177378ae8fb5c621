//! The batched program against the plain interpreter, and its gradient against that of the plans.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Batched, Forms, Inputs, Layout};
use crate::base::Clock;
use crate::data::instance::{Access, Instance};
use crate::data::structure::Table;
use crate::engine::Engine;
use crate::testing::{plain_groundings, theories};
use crate::{Beliefs, Missing, Scale, Theory};

/// Random rows for a batch, and where each relation lies in them.
struct Batch {
    layout: Layout,
    shapes: Vec<Vec<usize>>,
    logits: Vec<f64>,
    facts: Vec<f64>,
    mask: Vec<bool>,
}

impl Batch {
    fn new(theory: &Theory, sizes: &[usize], items: usize, seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let shape = |sorts: &[usize]| Vec::from_iter(sorts.iter().map(|&sort| sizes[sort]));
        let shapes: Vec<Vec<usize>> = theory
            .relations()
            .iter()
            .map(|own| shape(&own.sorts))
            .collect();

        let mut ends = [0, 0];
        let mut starts = Vec::new();
        let mut is_number = Vec::new();
        for ((relation, shape), is_used) in theory
            .relations()
            .iter()
            .zip(&shapes)
            .zip(theory.used_relations())
        {
            let end = &mut ends[usize::from(relation.given)];
            starts.push(is_used.then_some(*end));
            *end += shape.iter().product::<usize>() * usize::from(is_used);
            is_number.resize(ends[1], relation.number);
        }

        let spread = [2.0, 30.0][seed as usize % 2];
        let is_masked = seed.is_multiple_of(3);
        Self {
            logits: (0..items * ends[0])
                .map(|_| spread * random.random_range(-1.0..1.0))
                .collect(),
            facts: (0..items * ends[1])
                .map(|at| {
                    f64::from(random.random_range(0..if is_number[at % ends[1]] { 5 } else { 2 }))
                })
                .collect(),
            mask: (0..items * ends[0])
                .map(|_| !is_masked || random.random_bool(0.9))
                .collect(),
            layout: Layout {
                starts,
                logits: ends[0],
                facts: ends[1],
                is_masked,
                limit: 100_000,
                allows_boxes: false,
            },
            shapes,
        }
    }

    fn item(
        &self,
        theory: &Theory,
        sizes: &[usize],
        item: usize,
        is_masked: bool,
    ) -> Beliefs<'static> {
        let mut beliefs = Beliefs::new().missing(Missing::Skip);
        for (sort, &size) in theory
            .sorts
            .iter()
            .zip(sizes)
            .filter(|_| theory.members[0].is_none())
        {
            beliefs = beliefs.objects(sort, (0..size).map(|object| object.to_string()));
        }

        for ((relation, shape), start) in theory
            .relations()
            .iter()
            .zip(&self.shapes)
            .zip(&self.layout.starts)
        {
            let Some(start) = start else { continue };
            let cells = 0..shape.iter().product::<usize>();
            let table = if relation.given {
                let values = cells
                    .clone()
                    .map(|at| self.facts[item * self.layout.facts + start + at]);
                let offsets = cells.map(|at| at as u64).collect();
                let scale = if relation.number {
                    Scale::Logit
                } else {
                    Scale::Probability
                };
                Table::listed(shape.clone(), offsets, values.collect(), scale)
            } else {
                let first = item * self.layout.logits + start;
                let kept = cells.filter(|at| !is_masked || self.mask[first + at]);
                let (offsets, values) = kept.map(|at| (at as u64, self.logits[first + at])).unzip();
                Table::listed(shape.clone(), offsets, values, Scale::Logit)
            };
            beliefs.tables.insert(relation.name().to_owned(), table);
        }
        beliefs
    }
}

fn agrees(theory: &Theory, sizes: &[usize], seed: u64) {
    let items = [1, 3, 19][seed as usize / 6 % 3];
    let batch = Batch::new(theory, sizes, items, seed);
    let example = batch.item(theory, sizes, 0, false);
    let instance = Instance::new(theory, &example, Access::Tabulate).unwrap();
    let sentence = &theory.sentences[0];
    if batch.layout.logits == 0 || instance.mentions(sentence, &sentence.body) > 12.0 {
        return;
    }

    let clock = Clock::default();
    let engine = Engine::new(&instance, &clock);
    let batched = Batched::new(&engine, batch.layout.clone(), &Forms::default()).unwrap();
    let batched = batched.unwrap_or_else(|reason| panic!("{reason:?}: {}", sentence.text));
    let inputs = Inputs {
        logits: &batch.logits,
        facts: &batch.facts,
        mask: batch.layout.is_masked.then_some(&batch.mask),
    };
    let mut losses = vec![0.0; items];
    let mut slopes = vec![0.0; batch.logits.len()];
    let arch = [pulp::Arch::new(), pulp::Arch::Scalar][seed as usize / 18 % 2];
    let is_sound = batched.evaluate(arch, &inputs, &mut losses, &mut slopes);

    let beliefs = |item| batch.item(theory, sizes, item, true);
    let plain = |item| {
        let all = plain_groundings(theory, &beliefs(item), 0);
        all.iter().map(|own| own.loss).sum::<f64>() / all.len().max(1) as f64
    };
    if !is_sound {
        assert!(
            (0..items).any(|item| plain(item) > 1e3),
            "{}",
            sentence.text
        );
        return;
    }

    // Single precision has lanes and kernels of its own.
    let singles: Vec<f32> = batch.logits.iter().map(|&own| own as f32).collect();
    let inputs = Inputs {
        logits: &singles,
        facts: &batch.facts,
        mask: batch.layout.is_masked.then_some(&batch.mask),
    };
    let mut rough_losses = vec![0.0; items];
    let mut rough_slopes = vec![0.0f32; singles.len()];
    if batched.evaluate(arch, &inputs, &mut rough_losses, &mut rough_slopes) {
        for (rough, loss) in rough_losses.iter().zip(&losses) {
            assert!(
                (rough - loss).abs() <= 2e-5 * loss + 1e-35,
                "{}: {rough} is not {loss}",
                sentence.text
            );
        }
        for (&rough, slope) in rough_slopes.iter().zip(&slopes) {
            assert!(
                (f64::from(rough) - slope).abs() <= 1e-5,
                "{}: {rough} is not {slope}",
                sentence.text
            );
        }
    }

    for item in [0, items - 1] {
        let expected = plain(item);
        let error = (losses[item] - expected).abs();
        assert!(
            error <= 1e-9 * expected + 1e-40,
            "{}: {losses:?}, {expected}",
            sentence.text
        );

        let beliefs = beliefs(item);
        let instance = Instance::new(theory, &beliefs, Access::Tabulate).unwrap();
        let mut engine = Engine::new(&instance, &clock).plain();
        engine.tuning.single = Some(false);
        let (_, derivatives) = engine
            .differentiate(&engine.plans().unwrap(), &[1.0])
            .unwrap();
        for relation in theory.beliefs_read(sentence) {
            let own = &derivatives[relation];
            let start = batch.layout.starts[relation].unwrap();
            let places = (item * batch.layout.logits + start..).filter(|&at| batch.mask[at]);
            for (slope, at) in own.iter().zip(places) {
                let slack = 1e-7 * slope.abs() + 1e-11 * expected.min(1.0) + 1e-40;
                assert!(
                    (slopes[at] - slope).abs() <= slack,
                    "{}: {} is not {slope}",
                    sentence.text,
                    slopes[at]
                );
            }
        }
    }
}

#[test]
fn random_sentences_agree_with_the_plain_interpreter() {
    let config = Config {
        cases: 500,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let cases = (
        any::<bool>().prop_flat_map(theories),
        1..4usize,
        1..4usize,
        0..360u64,
    );
    let test = |(theory, a, b, seed)| {
        agrees(&theory, &[a, b], seed);
        Ok(())
    };
    TestRunner::new(config).run(&cases, test).unwrap();
}

#[test]
fn numbers_and_strengths_are_inputs_too() {
    let signature = "sort Place = 0..2, Digit = 0..2 relation digit(Place, Digit), odd(Place) \
                     number total(Place) exclusive d in digit(i, d)\n";
    for rule in [
        "r: digit(i, a) & digit(j, b) -> a + b = total(i) | odd(j)",
        "r: forall i. exists a. digit(i, a) & abs(a - total(i)) mod 2 = 0 | odd(i)",
        "r [strength 0.7]: forall i, j where total(i) div 2 < total(j). odd(i) -> odd(j)",
        "r: digit(i, a) & total(i + 1) * 2 > a -> odd(i + 1) | odd(i)",
    ] {
        let theory = Theory::parse(&format!("{signature}{rule}")).unwrap();
        (0..36)
            .step_by(5)
            .for_each(|seed| agrees(&theory, &[3, 3], seed));
    }
}

#[test]
fn another_graph_is_listed_without_compiling() {
    let signature = "sort Node, Colour relation has(Node, Colour), on(Node), link(Node, Node) \
                     given edge(Node, Node), meet(Node, Node, Node), may(Node, Colour) \
                     exclusive c in has(n, c)\n";
    let rules = [
        (
            "forall a, b, c where edge(a, b). !(has(a, c) & has(b, c))",
            true,
        ),
        (
            "forall a, b where edge(b, a) & a != b. link(a, b) & on(b) -> link(b, a)",
            true,
        ),
        (
            "forall a, b where edge(a, b). on(a) | exists c. has(a, c) & !has(b, c)",
            true,
        ),
        (
            "forall a, b, c, d where edge(a, b). has(a, c) & has(b, d) -> on(a)",
            true,
        ),
        (
            "forall a, b, c where meet(a, b, c). on(a) & link(b, c) -> on(c)",
            true,
        ),
        ("forall a, c where may(a, c). has(a, c) -> on(a)", false),
        (
            "forall a, b, c where edge(a, b). on(a) & on(c) -> on(b)",
            false,
        ),
        (
            "forall a, b where edge(a, b) & edge(b, a). on(a) -> on(b)",
            false,
        ),
        (
            "forall a, b where edge(a, b). on(a) -> on(b) | on(\"1\")",
            false,
        ),
    ];
    // With four colours, no mask here leaves a node just one, which would make the loss infinite.
    let sizes = [6, 4];

    for (seed, (rule, is_relistable)) in (0..27).zip(rules.into_iter().cycle()) {
        let theory = Theory::parse(&format!("{signature}r: {rule}")).unwrap();
        // With seeds a multiple of three apart, both batches have a mask or neither has.
        let seed = seed + seed / 9;
        let [first, second] = [seed, seed + 3].map(|seed| Batch::new(&theory, &sizes, 1, seed));
        let mut layout = first.layout.clone();
        layout.facts = 0;
        for (start, relation) in layout.starts.iter_mut().zip(theory.relations()) {
            *start = start.filter(|_| !relation.given);
        }

        let example = first.item(&theory, &sizes, 0, false);
        let instance = Instance::new(&theory, &example, Access::Tabulate).unwrap();
        let clock = Clock::default();
        let compiled = Batched::new(&Engine::new(&instance, &clock), layout, &Forms::default());
        let compiled = compiled.unwrap().unwrap();

        let facts = (0..).zip(&second.facts).filter(|fact| *fact.1 == 1.0);
        let offsets = Vec::from_iter(facts.map(|fact| fact.0));
        let relisted = compiled.relisted(|_| Some(&offsets));
        assert_eq!(relisted.is_some(), is_relistable, "{rule}");

        for (program, batch) in [(&compiled, &first)]
            .into_iter()
            .chain(relisted.iter().zip([&second]))
        {
            let inputs = Inputs {
                logits: &batch.logits,
                facts: &[],
                mask: batch.layout.is_masked.then_some(&batch.mask),
            };
            let mut loss = [0.0];
            assert!(program.evaluate(pulp::Arch::new(), &inputs, &mut loss, &mut []));

            let plain = plain_groundings(&theory, &batch.item(&theory, &sizes, 0, true), 0);
            let expected = plain.iter().map(|own| own.loss).sum::<f64>() / plain.len() as f64;
            assert!(
                (loss[0] - expected).abs() <= 1e-9 * expected,
                "{rule}: {loss:?}, {expected}"
            );
        }
    }
}
