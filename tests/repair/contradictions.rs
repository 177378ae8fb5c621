//! Beliefs of 0 or 1 that contradict one part of a theory leave the others as they would be.

use congruo::repair::{condition, posterior};
use congruo::{Beliefs, ErrorKind, Inference, SoftStructure, Theory};

use super::unlimited;

/// The first `certain` atoms of the relation become true, and must be all that stays as it was.
#[track_caller]
fn only_the_first_row_stays(text: &str, shape: &[usize], certain: usize, method: Inference) {
    let theory = Theory::parse(text).unwrap();
    let cells: usize = shape.iter().product();
    let healthy = Vec::from_iter((0..cells).map(|place| 0.1 + 0.008 * (place * 37 % 100) as f64));
    let mut contradicted = healthy.clone();
    contradicted[..certain].fill(1.0);
    let beliefs = |values: &[f64]| Beliefs::new().probabilities("R", shape, values.to_vec());

    let expected = condition(&theory, &beliefs(&healthy), &unlimited()).unwrap();
    let found = posterior(&theory, &beliefs(&contradicted), &unlimited()).unwrap();
    assert_eq!(found.impossible, ["0"], "{text}");
    assert_eq!((found.inference, found.estimated.len()), (method, 0));

    for (place, &before) in contradicted.iter().enumerate() {
        let mut atom = vec![0; shape.len()];
        let mut rest = place;
        for (object, size) in atom.iter_mut().zip(shape).rev() {
            (*object, rest) = (rest % size, rest / size);
        }
        let expected = match atom[0] {
            0 => before,
            _ => expected.beliefs().belief("R", &atom).probability(),
        };
        let found = found.revised.beliefs().belief("R", &atom).probability();
        assert!((found - expected).abs() < 1e-12, "{text} at {atom:?}");
    }

    let error = condition(&theory, &beliefs(&contradicted), &unlimited()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Theory);
}

#[test]
fn under_a_long_count() {
    let text = "sort A, B relation R(A, B) r: exists atmost 600 y. R(x, y)";
    only_the_first_row_stays(text, &[2, 2000], 601, Inference::Counts);
}

#[test]
fn under_the_search() {
    let text = "sort I, B relation R(I, B, B)
                f: exists atmost 1 y. R(i, x, y)
                g: exists atmost 1 x. R(i, x, y)";
    only_the_first_row_stays(text, &[2, 11, 11], 2, Inference::Search);
}

#[test]
fn a_soft_count_stays_exact_beside_a_rule_that_cannot_hold() {
    let soft = "a [strength 0.99]: exists atleast 180 x. P(x)";
    let alone = Theory::parse(soft).unwrap();
    let both = Theory::parse(&format!("{soft} b: exists atmost 2 x. Q(x)")).unwrap();
    let beliefs = Beliefs::new()
        .probabilities("P", &[300], vec![0.55; 300])
        .probabilities("Q", &[300], [vec![1.0; 5], vec![0.3; 295]].concat());

    let found = posterior(&both, &beliefs, &unlimited()).unwrap();
    assert_eq!(found.impossible, ["Q(0)"]);
    assert!(found.estimated.is_empty());

    let expected = condition(&alone, &beliefs, &unlimited()).unwrap();
    let [found, expected] =
        [&found.revised, &expected].map(|own| own.beliefs().belief("P", &[7]).probability());
    assert!(expected > 0.56 && (found - expected).abs() < 1e-12);

    let error = condition(&both, &beliefs, &unlimited()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Theory);
}
