//! The figures that need trained models. None shows an image of MNIST itself, so that all can be
//! passed on.

use super::chart::{COLOURS, Canvas, INK, Panel, Scale};
use super::design::{Cell, Decoder};
use super::folder::Folder;
use super::results::Results;
use super::statistics::{extremes, mean};
use crate::front::page::data_url;
use crate::neural::{Images, LATENT, Model, Ordinal, png};
use crate::{Belief, Result};

/// How many points a curve has on each side of 0, and how many ranks it reaches.
const SAMPLES: usize = 120;
const REACH: f64 = 4.0;

/// The side of a reconstruction in the figure.
const TILE: f64 = 84.0;

/// The source and the target of a cell.
pub struct Pair {
    pub cell: Cell,
    models: [Model; 2],
}

/// For each decoder, the models of its first seed at its largest β, which is chosen without a look
/// at the results. A decoder is left out if no folder has them.
pub fn examples(results: &Results, folders: &[Folder]) -> Result<Vec<Pair>> {
    let mut pairs = Vec::new();
    for decoder in results.decoders() {
        let cells = results
            .grid()
            .map(|row| row.cell)
            .filter(|cell| cell.decoder == decoder);
        let Some(cell) = cells.min_by_key(|cell| (std::cmp::Reverse(cell.beta), cell.seed)) else {
            continue;
        };
        let mut paths = folders
            .iter()
            .map(|folder| [cell.source(), cell.to_string()].map(|name| folder.model(&name)));
        if let Some([source, target]) = paths.find(|paths| paths.iter().all(|path| path.exists())) {
            pairs.push(Pair {
                cell,
                models: [Model::load(&source)?, Model::load(&target)?],
            });
        }
    }
    Ok(pairs)
}

/// The places on an axis of the test images of each rank, from rank 0 up to the first that has
/// none.
fn by_rank(model: &Model, axis: usize) -> Vec<Vec<f64>> {
    let placed = || model.ranks().iter().zip(model.embeddings().chunks(LATENT));
    let of = |rank| {
        placed()
            .filter(|(own, _)| **own == rank)
            .map(|(_, z)| z[axis])
            .collect::<Vec<_>>()
    };
    (0..10)
        .map(of)
        .take_while(|places| !places.is_empty())
        .collect()
}

/// The paper's Figure 6, from a trained DC; and how both domains lie on its axis. There is none
/// without a DC.
pub fn comparator(pairs: &[Pair]) -> Result<Option<String>> {
    let Some(Pair { cell, models }) = pairs.iter().find(|pair| pair.cell.decoder == Decoder::Dc)
    else {
        return Ok(None);
    };
    let Some(&axis) = models[0]
        .report()
        .masks
        .as_ref()
        .and_then(|masks| masks.axes.get(&Ordinal::S))
    else {
        return Ok(None);
    };

    let centres: Vec<f64> = by_rank(&models[0], axis)
        .iter()
        .map(|places| mean(places))
        .collect();
    let gaps: Vec<f64> = centres.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let Some(step) = Some(mean(&gaps)).filter(|step| step.is_normal()) else {
        return Ok(None);
    };

    let mut canvas = Canvas::default();
    draw_beliefs(&mut canvas, *cell, &models[0], axis, step)?;
    draw_ranks(&mut canvas, models, axis, step);
    Ok(Some(canvas.finish(372.0)))
}

/// The left panel: each relation's belief, by the difference on `axis` in units of `step`.
fn draw_beliefs(
    canvas: &mut Canvas,
    cell: Cell,
    source: &Model,
    axis: usize,
    step: f64,
) -> Result<()> {
    let name = |relation: Ordinal| {
        (
            relation.long_name().to_owned(),
            COLOURS[relation as usize],
            1.0,
        )
    };
    canvas.legend([62.0, 22.0], Ordinal::ALL.map(name));

    let panel = Panel::half(0, 64.0, 260.0, Scale::Linear(0.0, 1.0, 0.25));
    let across = Scale::Linear(-REACH, REACH, 1.0);
    canvas.panel(
        &panel,
        &format!("DC's beliefs at β = {}, seed {}", cell.beta, cell.seed),
    );
    canvas.across(
        &panel,
        across,
        &format!("difference on axis {axis}, in mean steps from one digit to the next"),
    );

    let differences: Vec<f64> = (0..=2 * SAMPLES)
        .map(|at| REACH * (at as f64 / SAMPLES as f64 - 1.0))
        .collect();
    let mut points = vec![0.0; differences.len() * LATENT];
    points
        .chunks_mut(LATENT)
        .zip(&differences)
        .for_each(|(point, difference)| point[axis] = difference * step);

    for relation in Ordinal::ALL {
        // Each point against the middle one, which is the origin.
        let logits = source
            .logits(relation, &points)?
            .into_iter()
            .skip(SAMPLES)
            .step_by(differences.len());
        let place = |(&x, logit): (&f64, f64)| {
            panel.at(across, [x, Belief::from_logit(logit).probability()])
        };
        canvas.line(
            &differences
                .iter()
                .zip(logits)
                .map(place)
                .collect::<Vec<_>>(),
            COLOURS[relation as usize],
            2.0,
        );
    }
    Ok(())
}

/// The right panel: where the test images of each rank lie on `axis`, in units of `step`.
fn draw_ranks(canvas: &mut Canvas, models: &[Model; 2], axis: usize, step: f64) {
    // DC reads only differences, so each domain is measured from its own rank 0.
    let domains = models.each_ref().map(|model| {
        let ranks = by_rank(model, axis);
        let origin = ranks.first().map_or(0.0, |places| mean(places));
        let middle = |places: Vec<f64>| {
            let mut places: Vec<f64> = places.iter().map(|place| (place - origin) / step).collect();
            places.sort_by(f64::total_cmp);
            [5, 50, 95].map(|percent| places[(places.len() - 1) * percent / 100])
        };
        ranks.into_iter().map(middle).collect::<Vec<_>>()
    });

    let [low, high] =
        extremes(domains.iter().flatten().flatten().copied()).map(|end| end.clamp(-12.0, 24.0));
    let panel = Panel::half(
        1,
        64.0,
        260.0,
        Scale::Linear(low.floor(), high.ceil().max(low.floor() + 1.0), 1.0),
    );
    let across = Scale::Linear(0.0, 9.0, 1.0);
    canvas.panel(&panel, "The test images on that axis, in those steps");
    canvas.across(
        &panel,
        across,
        "the digit, or the red cube's height: medians, and the middle 90%",
    );

    let colours = [INK, "#ad2323"];
    canvas.legend(
        [700.0, 22.0],
        ["MNIST", "BlockStacks"]
            .iter()
            .zip(colours)
            .map(|(name, c)| (name.to_string(), c, 1.0)),
    );

    for ((ranks, colour), shift) in domains.iter().zip(colours).zip([0.0, 6.0]) {
        for (rank, places) in ranks.iter().enumerate() {
            let [low, median, high] = places
                .map(|y| panel.at(across, [rank as f64, y]))
                .map(|[x, y]| [x + shift, y]);
            canvas.line(&[low, high], colour, 1.5);
            canvas.dot(median, 3.0, colour, 1.0);
        }
    }
}

pub fn reconstructions(pairs: &[Pair]) -> Result<Option<String>> {
    let Some(first) = pairs.first() else {
        return Ok(None);
    };

    let mut canvas = Canvas::default();
    let mut top = 0.0;
    let mut section = |title: &str, tile: f64, rows: Vec<(String, Images)>| -> Result<()> {
        canvas.title([140.0, top + 26.0], title);
        top += 36.0;
        for (label, images) in rows {
            let tiles: Vec<_> = (0..images.ranks().len())
                .map(|image| images.pixels(image))
                .collect();
            let url = data_url("png", &png(&tiles, images.side(), tiles.len())?);
            canvas.text([130.0, top + tile / 2.0 + 4.0], "end", &label);
            canvas.image([140.0, top], [tile * tiles.len() as f64, tile], &url);
            top += tile + 3.0;
        }
        Ok(())
    };

    let label = |pair: &Pair| format!("{}, β = {}", pair.cell.decoder.title(), pair.cell.beta);
    let digits = |pair: &Pair| {
        let model = &pair.models[0];
        let firsts = (0..10)
            .filter_map(|rank| Some((rank, model.ranks().iter().position(|&own| own == rank)?)));
        let (ranks, places): (Vec<u32>, Vec<usize>) = firsts.unzip();
        let embeddings: Vec<f64> = places
            .iter()
            .flat_map(|at| &model.embeddings()[at * LATENT..][..LATENT])
            .copied()
            .collect();
        Ok((label(pair), model.draw(&embeddings, &ranks)?))
    };
    let rows = pairs.iter().map(digits).collect::<Result<_>>()?;
    section(
        "MNIST: the first test image of each digit, as it comes back",
        TILE / 2.0,
        rows,
    )?;

    let stacks = first.models[1].samples();
    let back = pairs
        .iter()
        .map(|pair| Ok((label(pair), pair.models[1].reconstruct(stacks)?)));
    let rows = [Ok(("the images".to_owned(), stacks.clone()))]
        .into_iter()
        .chain(back)
        .collect::<Result<_>>()?;
    section(
        "BlockStacks: ten test images, and how they come back",
        TILE,
        rows,
    )?;
    Ok(Some(canvas.finish(top + 14.0)))
}
