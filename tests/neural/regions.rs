use congruo::regions::{Points, Region, RegionOptions, sample};
use congruo::{Belief, SoftStructure};

/// Four objects. The axes span [0, 2], [10, 14] and nothing.
const EMBEDDINGS: [f64; 12] = [
    0.0, 10.0, 7.0, 2.0, 10.0, 7.0, 0.0, 14.0, 7.0, 2.0, 14.0, 7.0,
];

fn options(region: Region, points: usize) -> RegionOptions {
    let mut options = RegionOptions::default();
    (options.region, options.points) = (region, points);
    options
}

fn share(points: &Points, test: impl Fn(&[f64]) -> bool) -> f64 {
    points
        .values()
        .chunks(3)
        .filter(|point| test(point))
        .count() as f64
        / points.count() as f64
}

#[test]
fn the_data_region_is_a_subset_of_the_embeddings() {
    assert_eq!(
        sample(&EMBEDDINGS, 3, &options(Region::Data, 9))
            .unwrap()
            .values(),
        EMBEDDINGS
    );
    let two = sample(&EMBEDDINGS, 3, &options(Region::Data, 2)).unwrap();
    let rows = two.rows().unwrap();
    assert_eq!(
        two.values(),
        [
            &EMBEDDINGS[rows[0] * 3..][..3],
            &EMBEDDINGS[rows[1] * 3..][..3]
        ]
        .concat()
    );
    let structure = two.structure(|_, z| Belief::from_logit(z[0][1] + 100.0 * z[1][0]));
    assert_eq!(
        structure.belief("R", &[1, 0]).logit(),
        two.values()[4] + 100.0 * two.values()[0]
    );
}

#[test]
fn interpolation_is_gaussian_on_each_axis() {
    let points = sample(&EMBEDDINGS, 3, &options(Region::Interpolation, 40_000)).unwrap();
    assert!((share(&points, |z| (z[0] - 1.0).abs() < 1.0) - 0.6827).abs() < 0.01);
    assert!((share(&points, |z| z[1] > 16.0) - 0.0228).abs() < 0.003);
    assert_eq!(share(&points, |z| z[2] == 7.0), 1.0);
}

#[test]
fn extrapolation_is_uniform_in_the_shell() {
    let outside = |z: &[f64]| [(z[0] - 1.0).abs() > 1.0, (z[1] - 12.0).abs() > 2.0];
    let mut options = options(Region::Extrapolation, 40_000);
    let points = sample(&EMBEDDINGS, 3, &options).unwrap();
    assert_eq!(
        share(&points, |z| (z[0] - 1.0).abs() <= 2.0
            && (z[1] - 12.0).abs() <= 4.0),
        1.0
    );
    for part in [[true, true], [true, false], [false, true]] {
        assert!((share(&points, |z| outside(z) == part) - 1.0 / 3.0).abs() < 0.01);
    }
    options.reach = 1e-300;
    let near = sample(&EMBEDDINGS, 3, &options).unwrap();
    assert_eq!(
        share(&near, |z| (0.0..=2.0).contains(&z[0])
            && (10.0..=14.0).contains(&z[1])),
        0.0
    );
}

#[test]
fn the_seed_fixes_the_points() {
    let mut options = options(Region::Interpolation, 5);
    let first = sample(&EMBEDDINGS, 3, &options).unwrap();
    assert_eq!(first, sample(&EMBEDDINGS, 3, &options).unwrap());
    options.seed = 1;
    assert_ne!(first, sample(&EMBEDDINGS, 3, &options).unwrap());
}

#[test]
fn bad_embeddings_are_errors() {
    let error = |values: &[f64], width, points| {
        sample(values, width, &options(Region::Extrapolation, points))
            .unwrap_err()
            .to_string()
    };
    assert!(error(&EMBEDDINGS, 5, 1).contains("width 5"));
    assert!(error(&EMBEDDINGS, 0, 1).contains("width 0"));
    assert!(error(&[0.0, f64::NAN], 1, 1).contains("embedding 1 holds NaN"));
    assert!(error(&[1.0, 1.0], 1, 1).contains("all one point"));
    assert!(error(&EMBEDDINGS, 3, usize::MAX).contains("too many"));
}
