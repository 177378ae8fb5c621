//! A check's counts by the objects of one sort, such as the questions that a judge was asked.

use serde::Serialize;

use crate::base::statistics::clustered;
use crate::base::text::{listed, printable};
use crate::base::{Clock, option};
use crate::data::instance::{Access, Instance};
use crate::engine::{Engine, Slices};
use crate::{Check, CheckOptions, Error, Result, SoftStructure, Theory};

/// A count, what it is out of, and a 95% interval for their ratio.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Rate {
    /// The numerator.
    pub count: u64,
    /// The denominator.
    pub of: u64,
    /// It is from 0 to 1 where nothing is known.
    pub interval: [f64; 2],
}

impl Rate {
    /// From the count and the denominator of the whole, and of each cluster.
    pub(crate) fn clustered(total: [u64; 2], clusters: impl Iterator<Item = [u64; 2]>) -> Self {
        Self {
            count: total[0],
            of: total[1],
            interval: clustered(total, clusters),
        }
    }

    /// For a count that is worth so many independent trials.
    pub(crate) fn independent([count, of]: [u64; 2], trials: u64) -> Self {
        let interval = crate::base::statistics::wilson(
            count as f64 / of.max(1) as f64 * trials as f64,
            trials as f64,
        );
        Self {
            count,
            of,
            interval,
        }
    }

    /// The count over the denominator, unless that is 0.
    pub fn share(&self) -> Option<f64> {
        (self.of > 0).then(|| self.count as f64 / self.of as f64)
    }
}

/// The groundings of a sentence that bind one object.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Slice {
    /// The object's name.
    pub object: String,
    /// How many are violated.
    pub violations: u64,
    /// In how many the premise holds. Without a premise, how many there are.
    pub applies: u64,
}

/// A sentence's violations, by the objects of [`CheckOptions::cluster`].
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Sliced {
    /// The violations among the groundings where it applies. The interval takes those that share an
    /// object as dependent.
    pub broken: Rate,
    /// The objects at which it applies.
    pub slices: Vec<Slice>,
}

impl Check {
    pub(super) fn slice(
        &mut self,
        theory: &Theory,
        structure: &dyn SoftStructure,
        name: &str,
        options: &CheckOptions,
    ) -> Result<()> {
        let sort = cluster_sort(theory, name)?;
        if options.sample.is_some() {
            return Err(Error::usage("a sample cannot be counted object by object")
                .help(format!("leave out {}", option("sample"))));
        }

        let instance = Instance::new(theory, structure, Access::Tabulate)?;
        let clock = Clock::new(&options.monitor);
        let counts = Engine::new(&instance, &clock).slices(sort, options.limit)?;

        let slice = |(object, &[violations, applies]): (usize, &[u64; 2])| {
            (applies > 0).then(|| Slice {
                object: instance.domains[sort].name(object).into_owned(),
                violations,
                applies,
            })
        };
        for (sentence, Slices { total, by_object }) in self.sentences.iter_mut().zip(counts) {
            let slices = by_object.iter().enumerate().filter_map(slice).collect();
            sentence.sliced = Some(Sliced {
                broken: Rate::clustered(total, by_object.into_iter()),
                slices,
            });
        }
        Ok(())
    }
}

/// The sort of this name. Every sentence must have a leading variable of it.
fn cluster_sort(theory: &Theory, name: &str) -> Result<usize> {
    let sort = theory
        .sorts
        .iter()
        .position(|sort| sort.eq_ignore_ascii_case(name));
    let name = printable(name);
    let Some(sort) = sort else {
        let sorts: Vec<&str> = theory.sorts.iter().map(String::as_str).collect();
        return Err(Error::usage(format!("the theory has no sort `{name}`"))
            .help(format!("it has {}", listed(&sorts))));
    };

    for sentence in &theory.sentences {
        let leading = &sentence.variables[..sentence.leading];
        if leading.iter().all(|variable| variable.sort != sort) {
            let message = format!(
                "`{}` has no leading variable of the sort `{name}`",
                printable(&sentence.name)
            );
            return Err(Error::usage(message).help(format!(
                "choose the other sentences with {}",
                option("only")
            )));
        }
    }
    Ok(sort)
}
