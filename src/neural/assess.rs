//! Tests the weights that a run kept, and makes a model of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use candle_core::Device;

use super::model::{Header, SAMPLES};
use super::network::embed;
use super::relations::{self, Head, Scorer};
use super::stable::ln_softmax;
use super::step::Learner;
use super::weights::Weights;
use super::{
    Abandoned, Images, LATENT, Learned, Masks, Model, Ordinal, RelationDecoder, Report, Settings,
};
use crate::Result;
use crate::base::json;

/// What a finished run leaves. The fields other than the weights are those of [`Report`].
pub(super) struct Outcome {
    pub weights: Weights,
    pub steps: usize,
    pub best_step: usize,
    pub validation: f64,
    pub restarts: Vec<Abandoned>,
    pub source: Option<Settings>,
}

pub(super) fn assess(
    decoder: Arc<dyn RelationDecoder>,
    outcome: Outcome,
    learner: &Learner<'_>,
    test: &Images,
) -> Result<Model> {
    let weights = outcome.weights;
    let embeddings = embed(&weights, test, learner.device)?;

    let relations = learned(learner, &weights)?;
    let accuracy = match learner.supervision {
        Some(_) => BTreeMap::new(),
        None => Scorer::new(&weights, &embeddings)?.accuracy(
            learner.heads,
            &Ordinal::ALL,
            test.ranks(),
        )?,
    };

    let report = Report {
        format: json::FORMAT,
        steps: outcome.steps,
        held_out: held_out(&accuracy, &relations, learner.settings),
        accuracy,
        relations,
        best_step: outcome.best_step,
        validation: outcome.validation,
        restarts: outcome.restarts,
        masks: masks(&weights),
        decoder: decoder.name(),
        image: [test.side(), test.side(), test.channels()],
        settings: learner.settings.clone(),
        source: outcome.source,
    };
    let header = Header {
        report,
        ranks: test.ranks().to_vec(),
        names: test.names.clone(),
    };
    Ok(Model {
        decoder,
        heads: learner.heads.to_vec(),
        header,
        weights,
        embeddings,
        samples: test.select(0..test.count().min(SAMPLES)),
    })
}

/// After a run on facts, how each relation does on those about test images.
fn learned(learner: &Learner<'_>, weights: &Weights) -> Result<Vec<Learned>> {
    let (Some(facts), Some(signature)) = (&learner.supervision, &learner.settings.signature) else {
        return Ok(Vec::new());
    };
    let found = facts.accuracy(2, false, weights, learner.device)?;
    let learned = |Head { name, .. }: &Head| Learned {
        name: name.clone(),
        guide: signature.guides.contains(name),
        accuracy: found.get(name).copied(),
    };
    Ok(learner.heads.iter().map(learned).collect())
}

/// The mean accuracy of the relations that were not guides.
fn held_out(
    ordinal: &BTreeMap<Ordinal, f64>,
    learned: &[Learned],
    settings: &Settings,
) -> Option<f64> {
    let ordinal = ordinal
        .iter()
        .filter(|(relation, _)| !settings.guides.contains(relation))
        .map(|(_, &accuracy)| accuracy);
    let learned = learned
        .iter()
        .filter(|own| !own.guide)
        .filter_map(|own| own.accuracy);
    let all: Vec<f64> = ordinal.chain(learned).collect();
    (!all.is_empty()).then(|| all.iter().sum::<f64>() / all.len() as f64)
}

fn masks(weights: &Weights) -> Option<Masks> {
    let mut axes = BTreeMap::new();
    let mut common = [1.0f32; LATENT];
    for relation in Ordinal::ALL {
        let logits = weights
            .get(&relations::key(relation, "mask"))
            .filter(|array| array.shape == [LATENT])?;
        let mask: Vec<f32> = logits
            .tensor(&Device::Cpu)
            .and_then(|logits| ln_softmax(&logits)?.exp()?.to_vec1())
            .ok()?;
        axes.insert(
            relation,
            (0..LATENT).max_by(|&a, &b| mask[a].total_cmp(&mask[b]))?,
        );
        common
            .iter_mut()
            .zip(mask)
            .for_each(|(common, weight)| *common = common.min(weight));
    }
    Some(Masks {
        axes,
        agreement: common.iter().sum::<f32>().into(),
    })
}
