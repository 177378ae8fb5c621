//! Routines against the interpreter, which the engine's tests hold to the plain one.

use pulp::Arch;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::code::Code;
use super::routine::Avx512;
use super::stretch::{STRETCH, Stretch};
use super::summer::Summer;
use super::sums::Outputs;
use crate::engine::vector::Lanes;
use crate::logic::{Circuit, Effort, Lit, Prop, compile};

/// A kernel's circuit for a random formula, in which a leaf may occur several times.
fn random_circuit(leaves: usize, random: &mut ChaCha8Rng) -> Circuit {
    let mut prop = Prop::default();
    let repeated = Vec::from_iter((0..leaves / 3).map(|_| random.random_range(0..leaves)));
    let mut parts = Vec::from_iter((0..leaves).chain(repeated).map(|leaf| prop.var(leaf)));
    let premise = parts[0];

    while parts.len() > 1 {
        let [a, b] = [(); 2].map(|()| {
            let part = parts.swap_remove(random.random_range(0..parts.len()));
            part.flip(random.random())
        });
        parts.push(match random.random_range(0..3) {
            0 => prop.xor(a, b),
            _ => prop.and(vec![a, b]),
        });
    }

    let roots = [parts[0], !parts[0], Lit::TRUE, premise];
    let (bdd, edges) = compile(&prop, &roots, |var| var, Effort::ANY).ok().unwrap();
    Circuit::new(&bdd, &edges)
}

/// Whether the circuit has routines.
fn agrees<T: Lanes>(seed: u64) -> bool {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let leaves = 1 + seed as usize % 20;
    let mut circuits = std::iter::repeat_with(|| random_circuit(leaves, &mut random));
    let circuit = circuits.find(|own| own.roots[0] > Circuit::TRUE).unwrap();
    let code = Code::new(&circuit, vec![false; leaves], None);

    let len = [1, 100, 128, 2500, 4097, STRETCH][random.random_range(0..6)];
    let mut line = || Vec::from_iter((0..len + 128).map(|_| T::of(random.random_range(0.1..0.9))));
    let mut tables = Vec::from_iter((0..leaves).map(|_| line()));
    if seed.is_multiple_of(7) {
        tables[0][len / 2] = T::of(1.5);
    }
    let stretch = Stretch {
        lines: &Vec::from_iter(tables.iter().map(|table| &table[..])),
        len,
        gaps: &Vec::from_iter((1..len).filter(|_| random.random_bool(0.01))),
    };

    let arch = Arch::new();
    let mut summer = Summer::<T>::new(&code);
    for outputs in [Outputs::Fails, Outputs::Holds, Outputs::Both] {
        for with_counts in [true, false] {
            let Some(routine) = code.routine::<T>(arch, outputs, with_counts) else {
                return false;
            };
            let found = summer.execute(arch, &code, &stretch, routine);
            let expected = summer.interpret(arch, &code, &stretch, outputs, with_counts);
            // As text, since a number that is out of range may lead to NaN.
            assert_eq!(
                format!("{found:?}"),
                format!("{expected:?}"),
                "seed {seed}, {outputs:?}"
            );
        }
    }
    true
}

#[test]
fn routines_agree_with_the_interpreter_to_the_last_bit() {
    let agrees = |&seed: &u64| agrees::<f32>(seed) && agrees::<f64>(seed);
    let written = (0..120).filter(agrees).count();

    // The widest circuits have too many values for the registers.
    let expected = match Avx512::of(Arch::new()) {
        Some(_) => 60..120,
        None => 0..1,
    };
    assert!(expected.contains(&written), "{written} have routines");
}
