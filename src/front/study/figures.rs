//! The figures that are drawn from the rows alone.

use super::chart::{COLOURS, Canvas, INK, Panel, Scale};
use super::design::{BETAS, Decoder};
use super::results::Results;
use super::row::{LOSSES, REGIONS, Row, Scores};
use super::statistics::{extremes, mean};
use crate::neural::Ordinal;

/// By [`REGIONS`]: the paper's blue, green and red.
const REGION_COLOURS: [&str; 3] = [COLOURS[0], COLOURS[2], COLOURS[4]];

/// A loss under 0.001 is as good as none.
const FLOOR: i32 = -3;

type Domain = fn(&Row) -> &Scores;
const DOMAINS: [(&str, Domain); 2] = [
    ("MNIST", |row| &row.source),
    ("BlockStacks", |row| &row.target),
];

/// One bar: a value at each seed. It leaves a gap if there are none.
#[derive(Default)]
struct Bar {
    colour: &'static str,
    opacity: f64,
    values: Vec<f64>,
}

/// Darker for a larger β.
fn shade(beta: usize) -> f64 {
    0.31 + 0.23 * BETAS.iter().filter(|&&other| other < beta).count() as f64
}

fn bars(canvas: &mut Canvas, panel: &Panel, title: &str, groups: &[(String, Vec<Bar>)]) {
    canvas.panel(panel, title);
    let span = panel.width / groups.len() as f64;
    for (group, (label, bars)) in groups.iter().enumerate() {
        let middle = panel.left + span * (group as f64 + 0.5);
        let width = (0.84 * span / bars.len() as f64).min(30.0);
        canvas.text([middle, panel.bottom() + 16.0], "middle", label);
        for (at, bar) in bars
            .iter()
            .enumerate()
            .filter(|(_, bar)| !bar.values.is_empty())
        {
            let x = middle + width * (at as f64 + 0.5 - bars.len() as f64 / 2.0);
            let y = panel.y(mean(&bar.values));
            // A bar at the floor still shows.
            let y = y.min(panel.bottom() - 1.5);
            canvas.rectangle(
                [x - 0.46 * width, y],
                [0.92 * width, panel.bottom() - y],
                bar.colour,
                bar.opacity,
            );
            if bar.values.len() > 1 {
                canvas.line(
                    &extremes(bar.values.iter().copied()).map(|end| [x, panel.y(end)]),
                    INK,
                    1.2,
                );
            }
        }
    }
}

fn decoder_legend(canvas: &mut Canvas, results: &Results) {
    let entry = |decoder: Decoder| (decoder.title().to_owned(), COLOURS[decoder as usize], 1.0);
    canvas.legend([62.0, 22.0], results.decoders().into_iter().map(entry));
}

fn beta_legend(canvas: &mut Canvas, results: &Results) {
    canvas.legend(
        [562.0, 22.0],
        results
            .betas()
            .into_iter()
            .map(|beta| (format!("β = {beta}"), INK, shade(beta))),
    );
}

/// The paper's Figure 2.
pub fn accuracy(results: &Results) -> String {
    let mut canvas = Canvas::default();
    let scale = Scale::Linear(0.0, 1.0, 0.25);
    decoder_legend(&mut canvas, results);
    beta_legend(&mut canvas, results);
    for (column, (name, domain)) in DOMAINS.into_iter().enumerate() {
        let relation = |relation: Ordinal| {
            let bar = |decoder: Decoder| {
                let values =
                    results.by_seed(decoder, |row| domain(row).accuracy[relation as usize]);
                Bar {
                    colour: COLOURS[decoder as usize],
                    opacity: 1.0,
                    values,
                }
            };
            let role = if column == 1 && relation == Ordinal::S {
                " (the guide)"
            } else {
                ""
            };
            (
                format!("{relation}{role}"),
                results.decoders().into_iter().map(bar).collect(),
            )
        };
        let groups = [Ordinal::S, Ordinal::P, Ordinal::E, Ordinal::G, Ordinal::L].map(relation);
        bars(
            &mut canvas,
            &Panel::half(column, 64.0, 190.0, scale),
            &format!("{name}: accuracy of each relation"),
            &groups,
        );

        let (which, measure): (_, fn(&Row) -> f64) = if column == 0 {
            ("all five", Row::source_accuracy)
        } else {
            ("the held-out four", Row::held_out)
        };
        let decoder = |decoder: Decoder| {
            let colour = COLOURS[decoder as usize];
            let bar = |beta| Bar {
                colour,
                opacity: shade(beta),
                values: results.values(decoder, beta, measure),
            };
            (
                decoder.title().to_owned(),
                results.betas().into_iter().map(bar).collect(),
            )
        };
        let groups: Vec<_> = results.decoders().into_iter().map(decoder).collect();
        bars(
            &mut canvas,
            &Panel::half(column, 320.0, 190.0, scale),
            &format!("{name}: mean of {which}, by β"),
            &groups,
        );
    }
    canvas.finish(540.0)
}

/// The paper's Figures 3 and 4: a row of panels for each of the chosen [`LOSSES`].
pub fn consistency(results: &Results, losses: &[usize]) -> String {
    let mut canvas = Canvas::default();
    canvas.legend(
        [62.0, 22.0],
        REGIONS
            .iter()
            .zip(REGION_COLOURS)
            .map(|(region, colour)| (region.to_string(), colour, 1.0)),
    );
    beta_legend(&mut canvas, results);
    for (line, &loss) in losses.iter().enumerate() {
        let all = results
            .grid()
            .flat_map(|row| row.source.losses.iter().chain(&row.target.losses));
        let scale = Scale::decades(extremes(all.map(|losses| losses[loss])), FLOOR);
        for (column, (name, domain)) in DOMAINS.into_iter().enumerate() {
            let decoder = |decoder: Decoder| {
                let mut bars = Vec::new();
                for (region, colour) in REGION_COLOURS.into_iter().enumerate() {
                    bars.extend(results.betas().into_iter().map(|beta| Bar {
                        colour,
                        opacity: shade(beta),
                        values:
                            results.values(decoder, beta, |row| domain(row).losses[region][loss]),
                    }));
                }
                (decoder.title().to_owned(), bars)
            };
            let groups: Vec<_> = results.decoders().into_iter().map(decoder).collect();
            let panel = Panel::half(column, 64.0 + 256.0 * line as f64, 190.0, scale);
            bars(
                &mut canvas,
                &panel,
                &format!("{name}: {}", LOSSES[loss].1),
                &groups,
            );
        }
    }
    canvas.finish(28.0 + 256.0 * losses.len() as f64)
}

/// Each run's held-out accuracy, against two things that are known before the transfer.
pub fn predictors(results: &Results) -> String {
    let mut canvas = Canvas::default();
    decoder_legend(&mut canvas, results);
    beta_legend(&mut canvas, results);
    let range = |measure: fn(&Row) -> f64| extremes(results.grid().map(measure));
    let tenths = |measure| {
        let low = (range(measure)[0] * 10.0).floor().min(9.0) / 10.0;
        Scale::Linear(low, 1.0, if low < 0.75 { 0.1 } else { 0.02 })
    };
    let interpolation: fn(&Row) -> f64 = |row| row.source.losses[1][0];
    let sides = [
        (
            "source accuracy",
            Row::source_accuracy as fn(&Row) -> f64,
            tenths(Row::source_accuracy),
        ),
        (
            "Con-A under interpolation",
            interpolation,
            Scale::decades(range(interpolation), FLOOR),
        ),
    ];
    for (column, (name, measure, across)) in sides.into_iter().enumerate() {
        let panel = Panel::half(column, 64.0, 260.0, tenths(Row::held_out));
        canvas.panel(&panel, &format!("Held-out accuracy against {name}"));
        canvas.across(&panel, across, &format!("{name}, on MNIST"));
        for row in results.grid() {
            let point = panel.at(across, [measure(row), row.held_out()]);
            canvas.dot(
                point,
                4.5,
                COLOURS[row.cell.decoder as usize],
                shade(row.cell.beta),
            );
        }
    }
    canvas.finish(372.0)
}
