//! The join and the counter against a loop over every assignment.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::base::Clock;
use crate::data::instance::{Access, Instance};
use crate::data::structure::Table;
use crate::lang::theory::{Atom, Term};
use crate::{Beliefs, Missing, Scale, Theory};

const VARIABLES: usize = 4;

#[test]
fn random_cubes_are_joined_and_counted_as_by_a_loop() {
    let theory = Theory::parse("rule: Z | A(x) | B(x, \"1\") | C(x, x, x)").unwrap();
    let mut matched = 0;
    for seed in 0..1500 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let size = rng.random_range(2..6usize);
        let share = rng.random_range(0.1..0.9);
        let mut beliefs = Beliefs::new().missing(Missing::Probability(0.0));
        let mut listed: Vec<Vec<u64>> = Vec::new();
        for (arity, name) in ["Z", "A", "B", "C"].into_iter().enumerate() {
            // The last atom is never listed, so that the table stays sparse.
            listed.push(
                (0..size.pow(arity as u32) as u64 - 1)
                    .filter(|_| rng.random_bool(share))
                    .collect(),
            );
            let table = Table::listed(
                vec![size; arity],
                listed[arity].clone(),
                vec![0.5; listed[arity].len()],
                Scale::Probability,
            );
            beliefs.tables.insert(name.to_owned(), table);
        }
        let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
        let literal = |rng: &mut ChaCha8Rng| {
            let relation = rng.random_range(0..5);
            let value = rng.random_bool(0.65);
            let mut term = || {
                Some(rng.random_range(0..=VARIABLES))
                    .filter(|&v| v < VARIABLES)
                    .map_or(Term::Constant(0), Term::Variable)
            };
            (
                if relation == 4 {
                    Fact::Same(term(), term())
                } else {
                    Fact::Holds(Atom {
                        relation,
                        args: (0..relation).map(|_| term()).collect(),
                    })
                },
                value,
            )
        };
        let cube: Cube = (0..rng.random_range(0..6))
            .map(|_| literal(&mut rng))
            .collect();
        let bound = rng.random_range(0..3);
        let sizes = [size; VARIABLES];
        let start: Vec<u32> = (0..VARIABLES)
            .map(|_| rng.random_range(0..size as u32))
            .collect();
        let mut expected = Vec::new();
        each_tuple(&sizes, |objects| {
            let object = |term: &Term| u64::from(term.object(objects, &[1]));
            let holds = |fact: &Fact| match fact {
                Fact::Same(a, b) => object(a) == object(b),
                Fact::Holds(atom) => listed[atom.relation].contains(
                    &atom
                        .args
                        .iter()
                        .fold(0, |at, term| at * size as u64 + object(term)),
                ),
            };
            if objects[..bound] == start[..bound]
                && cube.iter().all(|(fact, value)| holds(fact) == *value)
            {
                expected.push(objects.to_vec());
            }
            Ok(true)
        })
        .unwrap();
        let catalog = Catalog::new(&instance);
        let open = (bound..VARIABLES).collect::<Vec<_>>();
        let mut found = Vec::new();
        ListedJoin::new(&catalog, &sizes, cube.clone(), &open).each(
            &catalog,
            &mut start.clone(),
            |objects| {
                found.push(objects.to_vec());
                true
            },
        );
        found.sort();
        assert_eq!(found, expected, "{cube:?}");
        let counter = Counter::new(&catalog, &sizes, vec![cube.clone()], &open).unwrap();
        let factors = counter.factors(&catalog, &Clock::default()).unwrap();
        assert_eq!(
            counter.count_at(&catalog, &factors, &mut start.clone()),
            expected.len() as u128,
            "{cube:?}"
        );
        matched += usize::from(!expected.is_empty() && cube.len() > 1);
    }
    assert!(
        matched > 200,
        "only {matched} cubes of several facts had a match"
    );
}
