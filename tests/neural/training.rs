//! Training, transfer and checkpoints, on bars whose length is their rank.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use congruo::neural::candle::{self, Tensor};
use congruo::neural::{
    Dataset, Images, LATENT, LnBeliefs, Model, Ordinal, Parameter, RelationDecoder, TrainOptions,
    decoder, train, transfer,
};
use congruo::regions::{Region, RegionOptions};
use congruo::{DEFAULT_SORT, ErrorKind, Monitor, SoftStructure};

use crate::data::bars;

fn split(count: usize, standing: bool) -> Images {
    let (pixels, labels) = bars(count, standing);
    Images::new(28, 1, pixels, labels.into_iter().map(u32::from).collect()).unwrap()
}

pub fn dataset(standing: bool) -> Dataset {
    Dataset::new(
        split(400, standing),
        split(20, standing),
        split(40, standing),
    )
    .unwrap()
}

pub fn tiny(mut options: TrainOptions, steps: usize, batch: usize) -> TrainOptions {
    (options.settings.steps, options.settings.batch) = (steps, batch);
    options
}

fn brief(options: &TrainOptions) -> congruo::Result<Model> {
    train(&dataset(false), decoder("hole").unwrap(), options, |_| {})
}

pub static SOURCE: LazyLock<Model> = LazyLock::new(|| {
    train(
        &dataset(false),
        decoder("dc").unwrap(),
        &tiny(TrainOptions::default(), 300, 12),
        |_| {},
    )
    .unwrap()
});

#[test]
fn the_source_is_learned_and_transfers_with_the_decoders_unmoved() {
    assert!(
        SOURCE
            .report()
            .accuracy
            .values()
            .all(|&accuracy| accuracy > 0.9),
        "{:?}",
        *SOURCE
    );
    let target = transfer(
        &SOURCE,
        &dataset(true),
        &tiny(TrainOptions::target(), 150, 12),
        |_| {},
    )
    .unwrap();
    assert!(target.report().held_out.unwrap() > 0.9, "{target:?}");
    for relation in Ordinal::ALL {
        for Parameter { name, .. } in decoder("dc").unwrap().parameters(LATENT) {
            assert_eq!(
                target.parameter(relation, &name).unwrap(),
                SOURCE.parameter(relation, &name).unwrap()
            );
        }
    }
    let (images, rebuilt) = (
        target.samples(),
        target.reconstruct(target.samples()).unwrap(),
    );
    let error = |a, b| {
        images
            .pixels(a)
            .iter()
            .zip(rebuilt.pixels(b))
            .map(|(x, y)| u32::from(x.abs_diff(*y)))
            .sum::<u32>()
    };
    assert!(error(0, 0) < error(0, 3) && error(3, 3) < error(3, 0));
}

#[test]
fn test_labels_steer_nothing() {
    let (pixels, labels) = bars(40, true);
    let reversed = Images::new(
        28,
        1,
        pixels,
        labels
            .into_iter()
            .map(|label| 3 - u32::from(label))
            .collect(),
    )
    .unwrap();
    let [true_labels, false_labels] = [split(40, true), reversed].map(|test| {
        let data = Dataset::new(split(400, true), split(20, true), test).unwrap();
        transfer(&SOURCE, &data, &tiny(TrainOptions::target(), 4, 8), |_| {}).unwrap()
    });
    assert_eq!(true_labels.embeddings(), false_labels.embeddings());
}

#[derive(Debug)]
struct StopAfter(AtomicUsize);

impl Monitor for StopAfter {
    fn interrupted(&self) -> bool {
        self.0.fetch_sub(1, Ordering::Relaxed) == 0
    }
}

#[test]
fn a_seed_gives_the_same_bytes_across_a_stop_and_at_any_thread_count() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = |options: &TrainOptions, threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| brief(options))
            .unwrap()
            .save(&folder.path().join("model"))
            .unwrap();
        fs::read(folder.path().join("model")).unwrap()
    };
    let mut options = tiny(TrainOptions::default(), 6, 20);
    let whole = bytes(&options, 1);
    options.state = Some(folder.path().join("state"));
    options.monitor = Some(Arc::new(StopAfter(AtomicUsize::new(3))));
    assert_eq!(brief(&options).unwrap_err().kind(), ErrorKind::Interrupted);
    assert!(
        Model::load(&folder.path().join("state"))
            .unwrap_err()
            .to_string()
            .contains("unfinished")
    );

    // Only the three steps that are left may be taken.
    options.monitor = Some(Arc::new(StopAfter(AtomicUsize::new(3))));
    assert!(bytes(&options, 3) == whole);
    (options.settings.seed, options.monitor) = (1, None);
    assert!(
        brief(&options)
            .unwrap_err()
            .to_string()
            .contains("unfinished run with other settings")
    );
    options.state = None;
    assert!(bytes(&options, 1) != whole);
}

#[test]
fn a_run_that_does_not_learn_is_restarted_or_stopped_early() {
    let mut options = tiny(TrainOptions::target(), 1000, 2);
    let settings = &mut options.settings;
    (
        settings.warm_up,
        settings.trial,
        settings.restarts,
        settings.patience,
    ) = (0, 100, 1, 1);
    let blank = |count: usize| {
        Images::new(28, 1, vec![0; count * 784], (0..count as u32).collect()).unwrap()
    };
    let (data, mut steps) = (Dataset::new(blank(100), blank(2), blank(2)).unwrap(), 0);
    let report = transfer(&SOURCE, &data, &options, |_| steps += 1)
        .unwrap()
        .report()
        .clone();
    assert_eq!(
        (
            report.restarts.len(),
            report.restarts[0].steps,
            report.restarts[0].validation
        ),
        (1, 100, 0.5)
    );
    assert_eq!((report.steps, steps), (200, 300));
}

#[test]
fn divergence_and_bad_settings_are_errors() {
    let mut options = tiny(TrainOptions::default(), 20, 4);
    options.settings.learning_rate = 100.0;
    assert!(
        brief(&options)
            .unwrap_err()
            .to_string()
            .contains("the loss is not finite at step")
    );
    options.settings.beta = f64::NAN;
    assert!(
        brief(&options)
            .unwrap_err()
            .to_string()
            .contains("beta is NaN")
    );
}

#[test]
fn a_checkpoint_reads_back_and_any_damage_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.safetensors");
    SOURCE.save(&path).unwrap();
    let loaded = Model::load(&path).unwrap();
    assert_eq!(
        (loaded.report(), loaded.embeddings()),
        (SOURCE.report(), SOURCE.embeddings())
    );
    assert_eq!(
        loaded.embed(&split(40, false)).unwrap(),
        SOURCE.embeddings()
    );

    let bytes = fs::read(&path).unwrap();
    let error = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        Model::load(&path).unwrap_err().to_string()
    };
    for at in (0..2500)
        .step_by(97)
        .chain([bytes.len() / 2, bytes.len() - 1])
    {
        let mut flipped = bytes.clone();
        flipped[at] ^= 1;
        assert!(
            error(&flipped).contains("checkpoint")
                && error(&bytes[..at]).contains("model.safetensors")
        );
    }
    let mut newer = bytes.clone();
    newer[bytes
        .windows(9)
        .position(|text| text == br#"format\":"#)
        .unwrap()
        + 9] = b'2';
    assert!(error(&newer).contains("format 2"));
}

#[test]
fn a_model_is_a_soft_structure_over_each_region() {
    let mut options = RegionOptions::default();
    let beliefs = SOURCE.beliefs(&options).unwrap();
    assert_eq!(beliefs.names(DEFAULT_SORT).unwrap()[6], "6 (rank 2)");
    assert!(
        beliefs.belief("G", &[3, 0]).probability() > 0.5
            && beliefs.belief("G", &[0, 3]).probability() < 0.5
    );
    (options.region, options.points) = (Region::Extrapolation, 50);
    assert_eq!(SOURCE.beliefs(&options).unwrap().size(DEFAULT_SORT), 50);
}

#[derive(Debug)]
struct Difference;

impl RelationDecoder for Difference {
    fn name(&self) -> String {
        "difference".into()
    }

    fn parameters(&self, latent: usize) -> Vec<Parameter> {
        vec![Parameter::constant("direction", &[latent, 1], 0.0)]
    }

    fn decode(&self, parameters: &[Tensor], z: &[Tensor]) -> candle::Result<LnBeliefs> {
        LnBeliefs::from_logits(&(&z[0] - &z[1])?.matmul(&parameters[0])?)
    }
}

#[test]
fn a_decoder_of_ones_own_trains_and_loads() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model");
    let model = train(
        &dataset(false),
        Arc::new(Difference),
        &tiny(TrainOptions::default(), 20, 12),
        |_| {},
    )
    .unwrap();
    assert!(model.report().accuracy[&Ordinal::G] > 0.8);
    model.save(&path).unwrap();
    assert!(
        Model::load(&path)
            .unwrap_err()
            .to_string()
            .contains("needs the decoder `difference`")
    );
    assert_eq!(
        Model::load_with(&path, Arc::new(Difference))
            .unwrap()
            .report(),
        model.report()
    );
}
