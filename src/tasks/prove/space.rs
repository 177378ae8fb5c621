//! The region of a proof, as it is asked for.

use super::bounds::width;
use super::scope;
use super::tree::{Tree, bounding, grown};
use super::unary::Range;
use crate::base::option;
use crate::base::text::{counted, listed, printable};
use crate::onnx::Embeddings;
use crate::{Error, Relation, Result, Theory};

/// Where the points may lie.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Space {
    /// From the first number to the second, on every axis.
    Box(f64, f64),
    /// A range for each of some `number` relations, and perhaps one for all other axes. The
    /// `number` relations of a sort name the axes of its points, in the order declared.
    Columns(Vec<(String, (f64, f64))>, Option<(f64, f64)>),
    /// The bounding box of the embeddings, with each face moved out by this share of its width.
    Around(Embeddings, f64),
    /// Within this distance of some embedding, on every axis.
    Balls(Embeddings, f64),
}

/// A box. `fixed` is the width that the model asks for, if it says.
fn sides(
    named: &[(String, (f64, f64))],
    others: Option<(f64, f64)>,
    sort: &str,
    fixed: Option<usize>,
    columns: &[&Relation],
) -> Result<Vec<Range>> {
    let sort = printable(sort);
    let width = fixed.or((!columns.is_empty()).then_some(columns.len()));
    let width = width.filter(|&width| width <= 1 << 16).ok_or_else(|| {
        Error::data(format!("the model does not fix the width of `{sort}`")).help(format!(
            "export it with inputs of shape [batch, d], or give {}",
            option("embeddings")
        ))
    })?;

    let own_range = |column: &Relation| named.iter().rfind(|own| column.names.contains(&own.0));
    if width != columns.len()
        && (others.is_none() || columns.iter().any(|own| own_range(own).is_some()))
    {
        let [axes, declared] = [
            counted(width, "column"),
            counted(columns.len(), "`number` relation"),
        ];
        return Err(Error::data(format!(
            "the decoder's input has {axes}, but `{sort}` has {declared}"
        ))
        .help("declare one for each column, in the order of the columns"));
    }

    let side = |axis: usize| {
        let own = columns.get(axis).and_then(|column| own_range(column));
        own.map(|own| own.1)
            .or(others)
            .map(Range::from)
            .ok_or_else(|| {
                let name = printable(columns[axis].name());
                Error::usage(format!("the column `{name}` has no range"))
                    .help(format!("add {}", option("box").pair(name, "LOW,HIGH")))
            })
    };
    (0..width).map(side).collect()
}

impl Space {
    /// Refuses a range for a column that the theory does not have.
    pub(super) fn check_names(&self, theory: &Theory) -> Result<()> {
        let Self::Columns(named, _) = self else {
            return Ok(());
        };
        let columns = (0..theory.sorts.len()).flat_map(|sort| scope::columns(theory, sort));
        let names = Vec::from_iter(
            columns
                .flat_map(|id| &theory.relations[id].names)
                .map(String::as_str),
        );
        let Some((name, _)) = named.iter().find(|own| !names.contains(&own.0.as_str())) else {
            return Ok(());
        };

        let help = match &names[..] {
            [] => "declare a `number` relation for each column of the decoder's input".to_owned(),
            _ => format!("the theory's columns are {}", listed(&names)),
        };
        Err(Error::usage(format!("there is no column `{}`", printable(name))).help(help))
    }

    /// `fixed` is the width that the model asks for, if it says. `columns` may name the axes.
    pub(super) fn tree(
        &self,
        sort: &str,
        fixed: Option<usize>,
        columns: &[&Relation],
    ) -> Result<Tree> {
        let tree = match self {
            &Self::Box(low, high) => {
                Tree::leaf(sides(&[], Some((low, high)), sort, fixed, columns)?)
            }
            Self::Columns(named, others) => {
                Tree::leaf(sides(named, *others, sort, fixed, columns)?)
            }
            Self::Around(_, margin) | Self::Balls(_, margin) if *margin < 0.0 => {
                return Err(
                    Error::usage(format!("the region's margin is {margin}")).help("give 0 or more")
                );
            }
            Self::Around(embeddings, margin) | Self::Balls(embeddings, margin) => {
                let all = embeddings.of(sort)?;
                let mut rows: Vec<&[f32]> = all.values.chunks(all.width).collect();
                match self {
                    Self::Balls(..) => Tree::of_balls(&mut rows, *margin),
                    _ => Tree::leaf(grown(bounding(&rows), |side| margin * width(side))),
                }
            }
        };

        match tree
            .sides
            .iter()
            .find(|[low, high]| !(low <= high && low.abs().max(high.abs()) < 1e30))
        {
            Some([low, high]) => Err(
                Error::usage(format!("the region runs from {low} to {high}"))
                    .help("give the lower end first, and keep both within ±1e30"),
            ),
            None => Ok(tree),
        }
    }
}
