//! Heat maps of beliefs and blame. They have a bounded number of cells, whatever the number of
//! objects.

use maud::{Markup, html};

use super::order::{Order, each_pair, order};
use super::{data_url, visible};
use crate::base::text::{belief, thousands};
use crate::data::instance::Instance;
use crate::data::structure::Table;
use crate::tasks::explain::{Blame, Blames, with_blames};
use crate::{Belief, Check, CheckOptions, Result, SoftStructure, Theory};

/// The most cells along one edge.
const CELLS: usize = 150;

/// The most relations that are drawn, and the length of the lists of blame.
const RELATIONS: usize = 8;
const CULPRITS: usize = 6;

/// Up to this many objects, each is named beside the map.
const NAMED: usize = 12;

/// From nothing to most.
const BLUES: [[u8; 3]; 3] = [[244, 248, 253], [96, 158, 214], [8, 48, 107]];
const REDS: [[u8; 3]; 3] = [[255, 247, 240], [244, 124, 66], [110, 10, 10]];

/// The colour of a cell that has no belief. The shades come before it in the palette.
const ABSENT: u8 = 64;

/// What a page shows beyond the check itself.
pub(crate) struct Pictures {
    pub(super) maps: Vec<Markup>,
    pub(super) blame: Option<Blame>,
    pub(super) notes: Vec<String>,
}

impl Pictures {
    /// The blame takes a further pass. It is left out for a sample, and past the limit on work.
    pub fn new(
        theory: &Theory,
        structure: &dyn SoftStructure,
        check: &Check,
        options: &CheckOptions,
    ) -> Result<Self> {
        with_blames(
            theory,
            structure,
            check.loss,
            options,
            |instance, blames| Self::draw(theory, instance, blames),
        )
    }

    fn draw(theory: &Theory, instance: &Instance<'_>, blames: Option<&Blames>) -> Self {
        let used = theory.used_relations();
        let drawn = |&relation: &usize| {
            let table = &instance.tables[relation];
            used[relation]
                && !theory.relations[relation].given
                && !theory.relations[relation].is_hidden()
                && table.shape.len() >= 2
                && table.cells() > 0
        };
        let mut relations: Vec<usize> = (0..used.len()).filter(drawn).collect();
        let orders: Vec<Order> = (0..theory.sorts.len())
            .map(|sort| order(instance, &relations, sort))
            .collect();

        let mut notes = blames.map_or(
            vec!["Blame needs an exact pass, which was not made.".to_owned()],
            |blames| blames.notes.clone(),
        );
        if relations.len() > RELATIONS {
            notes.push(format!(
                "{RELATIONS} of {} relations are drawn, those with the most blame.",
                relations.len()
            ));
            let blame = |relation: usize| {
                blames.map_or(0.0, |blames| blames.atoms[relation].iter().sum::<f64>())
            };
            relations.sort_by(|&a, &b| blame(b).total_cmp(&blame(a)));
            relations.truncate(RELATIONS);
        }

        let maps = relations
            .iter()
            .map(|&relation| figure(instance, relation, &orders, blames))
            .collect();
        Self {
            maps,
            blame: blames.map(|blames| blames.summary(instance, CULPRITS)),
            notes,
        }
    }

    pub(super) fn html(&self) -> Markup {
        html! {
            p.hint {
                "Rows are a relation's first argument and columns its second. Darker blue is a \
                 stronger belief, and "
                "grey none given. Darker red is more of the loss, on each map's own scale."
            }
            div.maps { @for map in &self.maps { (map) } }
        }
    }
}

/// One edge of a map.
struct Axis<'a> {
    order: &'a Order,
    /// By object.
    cell: Vec<usize>,
    /// By cell, how many objects it has.
    members: Vec<f64>,
}

impl<'a> Axis<'a> {
    fn new(order: &'a Order) -> Self {
        let size = order.objects.len();
        let mut cell = vec![0; size];
        let mut members = vec![0.0; size.min(CELLS)];
        for (place, &object) in order.objects.iter().enumerate() {
            cell[object] = place * members.len() / size;
            members[cell[object]] += 1.0;
        }
        Self {
            order,
            cell,
            members,
        }
    }
}

fn figure(
    instance: &Instance<'_>,
    relation: usize,
    orders: &[Order],
    blames: Option<&Blames>,
) -> Markup {
    let table = &instance.tables[relation];
    let signature = &instance.theory.relations[relation];
    let sorts = &signature.sorts[signature.sorts.len() - 2..];
    let rows = Axis::new(&orders[sorts[0]]);
    let columns = Axis::new(&orders[sorts[1]]);
    let width = columns.members.len();
    let cells = cells(
        table,
        [&rows, &columns],
        blames.map_or(&[], |blames| &blames.atoms[relation]),
    );

    // Earlier arguments make layers, over which a cell's belief is averaged.
    let layers = table.cells() as f64 / (rows.cell.len() as f64 * columns.cell.len() as f64);
    let mean = |(place, cell): (usize, &Cell)| {
        let all = rows.members[place / width] * columns.members[place % width] * layers;
        if table.fill.is_nan() {
            cell.beliefs / cell.stored
        } else {
            (cell.beliefs + (all - cell.stored) * probability(table, table.fill)) / all
        }
    };
    let means: Vec<f64> = cells.iter().enumerate().map(mean).collect();

    // The means of a sparse relation are all near 0, and would draw a blank map.
    let top = Some(means.iter().copied().fold(0.0, f64::max))
        .filter(|&top| top > 0.0 && top < 0.25)
        .unwrap_or(1.0);
    let name = visible(signature.name());
    let most = cells
        .iter()
        .map(|cell| cell.blame)
        .fold(f64::MIN_POSITIVE, f64::max);

    html! {
        figure {
            figcaption { b { (name) } " " small { (visible(&caption(&rows, &columns, layers, top))) } }
            div {
                @if rows.cell.len() <= NAMED {
                    ol { @for &object in &rows.order.objects { li { (visible(&instance.domains[sorts[0]].name(object))) } } }
                }
                img alt={ "Beliefs in " (name) } src=(image(width, means.iter().map(|mean| mean / top), BLUES));
                @if blames.is_some() {
                    img alt={ "Blame in " (name) } src=(image(width, cells.iter().map(|cell| (cell.blame / most).sqrt()), REDS));
                }
            }
        }
    }
}

fn caption(rows: &Axis<'_>, columns: &Axis<'_>, layers: f64, top: f64) -> String {
    let height = rows.cell.len();
    let width = columns.cell.len();
    let mut parts = vec![
        format!(
            "{} × {}",
            thousands(height as u128),
            thousands(width as u128)
        ),
        rows.order.reason.clone(),
    ];
    parts.extend((layers > 1.0).then(|| "last two arguments, averaged over the others".to_owned()));
    parts.extend((height.max(width) > CELLS).then(|| "averaged in blocks".to_owned()));
    parts.extend((top < 1.0).then(|| format!("darkest is {}", belief(top))));
    parts.join(", ")
}

/// A PNG as a data URL, from shades in [0, 1] or NaN.
fn image(width: usize, shades: impl Iterator<Item = f64>, ramp: [[u8; 3]; 3]) -> String {
    let last = f64::from(ABSENT - 1);
    let pixels: Vec<u8> = shades
        .map(|shade| {
            if shade.is_nan() {
                ABSENT
            } else {
                (shade.clamp(0.0, 1.0) * last).round() as u8
            }
        })
        .collect();
    let colour = |index: u8| {
        let place = 2.0 * f64::from(index) / last;
        let (from, along) = if place < 1.0 {
            (0, place)
        } else {
            (1, place - 1.0)
        };
        [0, 1, 2].map(|channel| {
            (f64::from(ramp[from][channel]) * (1.0 - along)
                + f64::from(ramp[from + 1][channel]) * along) as u8
        })
    };
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, (pixels.len() / width) as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(
        (0..ABSENT)
            .flat_map(colour)
            .chain([200; 3])
            .collect::<Vec<u8>>(),
    );
    encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(&pixels))
        .expect("the image is whole, and goes to memory");
    data_url("png", &bytes)
}

/// Sums over the stored atoms that fall in one cell of a map.
#[derive(Clone, Copy, Default)]
struct Cell {
    beliefs: f64,
    stored: f64,
    blame: f64,
}

/// The map's cells, row by row. `blames` are by stored atom, or empty.
fn cells(table: &Table<'_>, [rows, columns]: [&Axis; 2], blames: &[f64]) -> Vec<Cell> {
    let width = columns.members.len();
    let mut cells = vec![Cell::default(); rows.members.len() * width];
    let mut blames = blames.iter();
    each_pair(table, |row, column, value| {
        let cell = &mut cells[rows.cell[row] * width + columns.cell[column]];
        cell.beliefs += probability(table, value);
        cell.stored += 1.0;
        cell.blame += blames.next().unwrap_or(&0.0);
    });
    cells
}

fn probability(table: &Table<'_>, value: f64) -> f64 {
    Belief {
        value,
        scale: table.scale,
    }
    .probability()
}
