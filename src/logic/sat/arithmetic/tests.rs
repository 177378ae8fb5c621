//! The solver with arithmetic, against enumeration and Fourier–Motzkin elimination.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Arithmetic, Linear, Rational};
use crate::base::Clock;
use crate::logic::sat::{Constraints, Solver};

const UNKNOWNS: usize = 3;

/// The coefficients and then the constant of a sum that is below 0, or with `false` at most 0.
type Inequality = ([i64; UNKNOWNS + 1], bool);

fn is_feasible(mut system: Vec<Inequality>) -> bool {
    for unknown in 0..UNKNOWNS {
        let with_sign = |sign| {
            system
                .iter()
                .filter(move |(sum, _)| sum[unknown].signum() == sign)
        };
        let mut rest: Vec<Inequality> = with_sign(0).copied().collect();
        for (upper, upper_is_strict) in with_sign(1) {
            for (lower, lower_is_strict) in with_sign(-1) {
                let sum = std::array::from_fn(|at| {
                    upper[at] * -lower[unknown] + lower[at] * upper[unknown]
                });
                rest.push((sum, *upper_is_strict || *lower_is_strict));
            }
        }
        system = rest;
    }
    system
        .iter()
        .all(|&(sum, is_strict)| sum[UNKNOWNS] < i64::from(!is_strict))
}

fn whole(number: i64) -> Rational {
    Rational::from_integer(number.into())
}

#[test]
fn random_clauses_over_comparisons_are_decided_as_by_elimination() {
    const ATOMS: usize = 6;
    let clock = Clock::default();
    let mut answers = [0; 2];

    for seed in 0..150 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let sums: [[i64; UNKNOWNS + 1]; ATOMS] =
            std::array::from_fn(|_| std::array::from_fn(|_| random.random_range(-2..=2)));
        let mut pick = || (random.random_range(0..ATOMS), random.random_bool(0.5));
        let clauses: Vec<[(usize, bool); 2]> = (0..4).map(|_| [pick(), pick()]).collect();

        let mut constraints = Constraints::default();
        let mut arithmetic = Arithmetic::default();
        let unknowns: [Linear; UNKNOWNS] = std::array::from_fn(|_| arithmetic.unknown());
        let values = sums.map(|sum| {
            let constant = Linear::constant(whole(sum[UNKNOWNS]));
            (0..UNKNOWNS).fold(constant, |all, at| {
                all.plus(&unknowns[at].times(&whole(sum[at])))
            })
        });
        let atoms = values.each_ref().map(|value| {
            let is_negative = arithmetic.is_negative(value, &mut constraints);
            constraints.and(&[is_negative, is_negative])
        });
        let literal = |&(atom, truth): &(usize, bool)| atoms[atom].flip(!truth);
        for clause in &clauses {
            constraints.require(1, clause.iter().map(literal));
        }
        let bounds = arithmetic.finish(&mut constraints);
        let mut solver = Solver::new(&constraints, &[], &clock)
            .unwrap()
            .with_bounds(bounds);

        // One solver answers them all, so what it learns and takes back is tested too.
        for _ in 0..6 {
            let assumed = [pick(), pick(), pick()];
            let satisfies = |truths: [bool; ATOMS]| {
                let holds = |&(atom, truth): &(usize, bool)| truths[atom] == truth;
                assumed.iter().all(holds) && clauses.iter().all(|clause| clause.iter().any(holds))
            };
            let inequality = |(sum, is_negative): ([i64; UNKNOWNS + 1], bool)| {
                (
                    sum.map(|number| if is_negative { number } else { -number }),
                    is_negative,
                )
            };
            let expected = (0..1 << ATOMS)
                .map(|bits| std::array::from_fn(|atom| bits >> atom & 1 == 1))
                .filter(|&truths| satisfies(truths))
                .any(|truths| is_feasible(sums.into_iter().zip(truths).map(inequality).collect()));

            let found = solver.solve(&assumed.each_ref().map(literal)).unwrap();
            assert_eq!(found, expected, "seed {seed}");
            answers[usize::from(found)] += 1;
            if found {
                let point = solver.numbers().unwrap();
                assert!(
                    satisfies(values.each_ref().map(|value| value.at(&point) < whole(0))),
                    "seed {seed}"
                );
            }
        }
    }
    assert!(answers.iter().all(|&count| count > 200), "{answers:?}");
}
