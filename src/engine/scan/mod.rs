//! Sentences whose work is no larger than their input, evaluated as the arrays are read.
//!
//! With two variables each atom is used about once, so the limit is the speed of memory. A scan
//! reads every number once and where it lies, and in the same pass checks its range, evaluates the
//! circuit and counts the violations. One variable runs along the lanes. The assignments to the
//! others are *rows*, a few of which make a *band*, and a row is cut into *stretches*.

mod lines;
mod machine;
mod prefetch;
mod program;
mod scanner;
mod stretch;
mod truths;

use std::ops::Range;

use program::Program;
use stretch::{Code, STRETCH};

use super::compiled::{COUNTED, Compiled, FAILS, HOLDS, PREMISE};
use super::cost;
use super::kernel::{Arg, Kernel, Leaf, Site};
use super::stream::assign;
use crate::Scale;
use crate::data::instance::Instance;
use crate::data::structure::Store;
use crate::logic::Circuit;

/// Rows in a band. A transposed atom is read across them, two cache lines at a time.
const BAND: usize = 32;
/// The most nodes of a circuit, whose slots must stay in the first cache.
const NODE_LIMIT: usize = 256;
/// About how many groundings a task has. It does not depend on the sentence, so that the tasks of
/// several sentences read the same part of an array.
const TASK_GROUNDINGS: f64 = 262_144.0;

pub(crate) struct Scan {
    /// The variable along the lanes.
    lane: usize,
    /// The other variables, the fastest first. A band runs along the first.
    others: Vec<usize>,
    sizes: Vec<usize>,
    /// By variable of the circuit.
    leaves: Vec<Strided>,
    /// The kernel's, for the assignments that are groundings.
    circuit: Circuit,
    /// A variable, and what it must differ from.
    unequal: Vec<(usize, Arg)>,
    /// The relations of which it reads, and so checks, every number.
    pub covered: Vec<usize>,
    /// About how long it all takes.
    pub seconds: f64,
}

/// Where an atom lies in its array.
struct Strided {
    relation: usize,
    first: usize,
    /// By variable.
    strides: Vec<usize>,
}

impl Strided {
    /// `None` unless it is an independent atom of an array, whose place is linear in the objects.
    fn new(instance: &Instance<'_>, kernel: &Kernel, site: &Site) -> Option<Self> {
        let table = &instance.tables[site.relation];
        let is_plain = matches!(table.store, Store::Dense(_))
            && !instance.theory.relations[site.relation].given
            && instance.likeliest[site.relation].is_none();
        let (first, strides) = kernel.strides(site, &table.shape).filter(|_| is_plain)?;
        Some(Self {
            relation: site.relation,
            first,
            strides,
        })
    }

    fn offset(&self, objects: &[u32]) -> usize {
        let steps = self.strides.iter().zip(objects);
        steps.fold(self.first, |sum, (stride, &object)| {
            sum + stride * object as usize
        })
    }
}

impl Scan {
    /// With `lane` along the lanes, if one is given. `None` if some leaf is not in an array.
    pub fn new(instance: &Instance<'_>, compiled: &Compiled, lane: Option<usize>) -> Option<Self> {
        let kernel = &compiled.kernel;
        if !compiled.shallow || compiled.circuit.nodes.len() > NODE_LIMIT {
            return None;
        }

        let mut unequal = Vec::new();
        let mut sites = Vec::new();
        let mut numbers = Vec::new();
        for leaf in &kernel.leaves {
            numbers.push(matches!(leaf, Leaf::Atom(_)).then_some(sites.len() as u32));
            match leaf {
                Leaf::Atom(site) => sites.push(site),
                &Leaf::Same(variable, other) => unequal.push((variable, other)),
                Leaf::Coin { .. } | Leaf::Listed(_) | Leaf::Folded => return None,
            }
        }
        let circuit = compiled.circuit.restricted(|var| numbers[var]);
        if sites.is_empty() || circuit.roots[COUNTED] != Circuit::TRUE {
            return None;
        }

        let strided = sites
            .iter()
            .map(|site| Strided::new(instance, kernel, site));
        let leaves: Vec<Strided> = strided.collect::<Option<_>>()?;
        let seconds_along = |lane: usize| seconds(kernel, &leaves, &circuit, lane);
        let cheapest = (0..kernel.sizes.len())
            .rev()
            .min_by(|&a, &b| seconds_along(a).total_cmp(&seconds_along(b)));
        let lane = lane.or(cheapest)?;

        // A band runs along the variable by which the most transposed atoms lie side by side.
        let mut others: Vec<usize> = (0..kernel.sizes.len()).rev().collect();
        others.retain(|&variable| variable != lane);
        others.sort_by_key(|&variable| {
            let gains = |leaf: &&Strided| leaf.strides[lane] > 1 && leaf.strides[variable] == 1;
            std::cmp::Reverse(leaves.iter().filter(gains).count())
        });

        let skips_rows = unequal
            .iter()
            .any(|&(variable, other)| variable != lane && other != Arg::Variable(lane));
        let tested = circuit.with_roots(&[FAILS]);
        let covered = tested.nodes[2..]
            .iter()
            .map(|node| sites[node.var as usize])
            .filter(|site| !skips_rows && has_distinct_variables(site))
            .map(|site| site.relation);

        Some(Self {
            lane,
            others,
            sizes: kernel.sizes.clone(),
            seconds: seconds_along(lane),
            covered: covered.collect(),
            leaves,
            circuit,
            unequal,
        })
    }

    /// A plan does not know the tables' scales, so this is made for each run.
    fn code(&self, instance: &Instance<'_>) -> Code {
        let is_logit = |leaf: &Strided| instance.tables[leaf.relation].scale == Scale::Logit;
        let logits: Vec<bool> = self.leaves.iter().map(is_logit).collect();
        let [holds, fails] = [HOLDS, FAILS].map(|root| self.circuit.roots[root]);
        let programs = [&[fails][..], &[holds], &[holds, fails]]
            .map(|roots| Program::new(&self.circuit, roots, &logits));

        Code {
            logits,
            programs,
            crisp: self.circuit.with_roots(&[FAILS, PREMISE]),
        }
    }

    fn rows_along_band(&self) -> usize {
        self.others.first().map_or(1, |&row| self.sizes[row])
    }

    pub fn bands(&self) -> u64 {
        let slower = self.others.iter().skip(1);
        slower.fold(self.rows_along_band().div_ceil(BAND) as u64, |bands, &v| {
            bands.saturating_mul(self.sizes[v] as u64)
        })
    }

    fn spans(&self) -> u64 {
        self.sizes[self.lane].div_ceil(STRETCH) as u64
    }

    /// A unit is one band, as wide as one stretch.
    pub fn units(&self) -> u64 {
        self.bands().saturating_mul(self.spans())
    }

    /// Into how many tasks it should be cut.
    pub fn pieces(&self) -> u64 {
        let volume: f64 = self.sizes.iter().map(|&size| size as f64).product();
        (volume / TASK_GROUNDINGS).round() as u64
    }

    /// The objects of a band's first row, and how many rows it has.
    fn band(&self, number: u64) -> (Vec<u32>, usize) {
        let mut objects = vec![0; self.sizes.len()];
        let Some((&row, slower)) = self.others.split_first() else {
            return (objects, 1);
        };
        let along = self.sizes[row].div_ceil(BAND) as u64;
        let first = (number % along) as usize * BAND;
        objects[row] = first as u32;
        assign(&mut objects, slower, &self.sizes, number / along);
        (objects, BAND.min(self.sizes[row] - first))
    }

    fn span(&self, number: u64) -> Range<usize> {
        let first = number as usize * STRETCH;
        first..self.sizes[self.lane].min(first + STRETCH)
    }

    /// Sets `gaps` to the places in a stretch that are no groundings. False if none is one.
    fn find_gaps(&self, first: &[u32], len: usize, gaps: &mut Vec<usize>) -> bool {
        gaps.clear();
        for &(variable, other) in &self.unequal {
            let theirs = match other {
                Arg::Variable(other) => first[other],
                Arg::Object(object) => object,
                Arg::Other { .. } => unreachable!("a variable differs from bound objects only"),
            };
            let avoided = match (variable == self.lane, other == Arg::Variable(self.lane)) {
                (true, _) => theirs,
                (_, true) => first[variable],
                _ if first[variable] == theirs => return false,
                _ => continue,
            };

            let place = avoided.wrapping_sub(first[self.lane]) as usize;
            if place < len && !gaps.contains(&place) {
                gaps.push(place);
            }
        }
        true
    }
}

fn has_distinct_variables(site: &Site) -> bool {
    let is_new = |(place, arg): (usize, &Arg)| {
        matches!(arg, Arg::Variable(_)) && !site.args[..place].contains(arg)
    };
    site.args.iter().enumerate().all(is_new)
}

fn seconds(kernel: &Kernel, leaves: &[Strided], circuit: &Circuit, lane: usize) -> f64 {
    let of_leaf = |leaf: &Strided| match leaf.strides[lane] {
        0 | 1 => cost::SCAN_LEAF,
        _ => cost::SCAN_TRANSPOSED,
    };
    let each = leaves.iter().map(of_leaf).sum::<f64>()
        + circuit.nodes.len() as f64 * cost::SCAN_NODE
        + cost::SCAN_STRETCH / kernel.sizes[lane].min(STRETCH) as f64;
    cost::SCAN_START + kernel.volume() * each
}
