//! Sentences whose work is no larger than their input, evaluated as the arrays are read.
//!
//! With two variables each atom is used about once, so the limit is the speed of memory. A scan
//! reads every number once and where it lies, and in the same pass checks its range, evaluates the
//! circuit and counts the violations. One variable runs along the lanes, and the assignments to the
//! others are *rows*. They are [cut](layout) into pieces that suit the caches.

mod code;
mod layout;
mod lines;
mod machine;
mod prefetch;
mod program;
mod routine;
mod scanner;
mod stretch;
mod summer;
mod sums;
mod sweeper;
mod symmetry;
#[cfg(test)]
mod tests;
mod transpose;
mod truths;

use std::sync::{Arc, Mutex, PoisonError};

use code::Code;
use layout::{Layout, Place, Rows};
use symmetry::Symmetry;

use super::compiled::{COUNTED, Compiled, FAILS};
use super::kernel::{Arg, Kernel, Leaf, Site};
use super::{Engine, Method};
use crate::Scale;
use crate::data::instance::Instance;
use crate::data::structure::Store;
use crate::logic::Circuit;

/// The most nodes of a circuit, whose slots must stay in the first cache.
const NODE_LIMIT: usize = 256;
/// About how many groundings a task has. It does not depend on the sentence, so that the tasks of
/// several sentences read the same part of an array.
const TASK_GROUNDINGS: f64 = 262_144.0;

pub(crate) struct Scan {
    layout: Layout,
    /// By variable of the circuit.
    leaves: Vec<Strided>,
    /// The kernel's, for the assignments that are groundings.
    circuit: Circuit,
    /// That of the last run.
    code: Mutex<Option<Arc<Code>>>,
    /// A variable, and what it must differ from.
    unequal: Vec<(usize, Arg)>,
    /// If the rows are [halved](Rows::Halved).
    symmetry: Option<Symmetry>,
    /// The relations of which it reads, and so checks, every number.
    pub covered: Vec<usize>,
    /// About how long it all takes.
    pub seconds: f64,
}

/// Where an atom lies in its array.
#[derive(Clone, PartialEq)]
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
    /// If a `lane` is given it runs along the lanes, and each row has sums of its own. `None` if some
    /// leaf is not in an array.
    pub fn new(engine: &Engine<'_>, compiled: &Compiled, lane: Option<usize>) -> Option<Self> {
        let instance = engine.instance;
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
        let symmetry = Symmetry::find(&leaves, &circuit, &unequal).filter(|_| lane.is_none());
        let is_forced = engine.tuning.method == Some(Method::Scan);
        let ways = ways_to_cut(kernel, lane, symmetry.as_ref(), is_forced);
        let seconds = |layout: &Layout| layout.seconds(&leaves, &circuit);
        let layout = ways
            .into_iter()
            .map(|(lane, rows)| Layout::new(kernel, &leaves, &unequal, lane, rows))
            .min_by(|a, b| seconds(a).total_cmp(&seconds(b)))?;

        let skips_rows = skips_rows(&unequal, layout.lane);
        let tested = circuit.with_roots(&[FAILS]);
        let covered = tested.nodes[2..]
            .iter()
            .map(|node| sites[node.var as usize])
            .filter(|site| !skips_rows && has_distinct_variables(site))
            .map(|site| site.relation);

        Some(Self {
            seconds: seconds(&layout),
            covered: covered.collect(),
            symmetry: symmetry.filter(|_| layout.is_halved),
            layout,
            leaves,
            circuit,
            code: Mutex::default(),
            unequal,
        })
    }

    /// A plan does not know the tables' scales, so this is made again when they change.
    fn code(&self, instance: &Instance<'_>) -> Arc<Code> {
        let is_logit = |leaf: &Strided| instance.tables[leaf.relation].scale == Scale::Logit;
        let logits: Vec<bool> = self.leaves.iter().map(is_logit).collect();

        let mut last = self.code.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|code| code.logits != logits);
        let code = || Arc::new(Code::new(&self.circuit, logits, self.symmetry.as_ref()));
        Arc::clone(last.get_or_insert_with(code))
    }

    pub fn bands(&self) -> u64 {
        self.layout.bands()
    }

    pub fn units(&self) -> u64 {
        self.bands().saturating_mul(self.layout.spans())
    }

    /// Into how many tasks it should be cut: a power of two, which most numbers of cores share evenly.
    pub fn pieces(&self) -> u64 {
        (self.layout.visits() / TASK_GROUNDINGS)
            .log2()
            .round()
            .exp2() as u64
    }

    /// Sets `gaps` to the places in a stretch that are no groundings. False if none is one.
    fn find_gaps(&self, place: &Place, gaps: &mut Vec<usize>) -> bool {
        let Place { first, rows, len } = place;
        let lane = self.layout.lane;
        gaps.clear();
        if self.layout.is_halved {
            gaps.extend(0..self.layout.lanes_to_diagonal(place));
            // A row with no grounding is read too, since that checks its numbers.
            return true;
        }

        for &(variable, other) in &self.unequal {
            let is_lane = |arg: Arg| arg == Arg::Variable(lane);
            let object = |arg: Arg, row: usize| match arg {
                Arg::Variable(own) if self.layout.down() == Some(own) => first[own] + row as u32,
                Arg::Variable(own) => first[own],
                Arg::Object(object) => object,
                Arg::Other { .. } => unreachable!("a variable differs from bound objects only"),
            };
            let avoided = match Arg::Variable(variable) {
                own if is_lane(own) => other,
                own if is_lane(other) => own,
                // A stretch is then one row.
                own if object(own, 0) == object(other, 0) => return false,
                _ => continue,
            };

            for row in 0..*rows {
                let along = object(avoided, row).wrapping_sub(first[lane]) as usize;
                gaps.extend((along < *len).then_some(row * len + along));
            }
        }
        gaps.sort_unstable();
        gaps.dedup();
        true
    }
}

/// Each variable that may run along the lanes, with what becomes of the rows. A scan that is forced
/// takes any symmetry, so that tests meet it on few objects.
fn ways_to_cut(
    kernel: &Kernel,
    lane: Option<usize>,
    symmetry: Option<&Symmetry>,
    is_forced: bool,
) -> Vec<(usize, Rows)> {
    if let Some(lane) = lane {
        return vec![(lane, Rows::Apart)];
    }

    let mut ways = Vec::new();
    if let Some(&Symmetry { variables, .. }) = symmetry {
        let [one, other] = variables;
        ways.push((one, Rows::Halved { down: other }));
    }
    if ways.is_empty() || !is_forced {
        let lanes = (0..kernel.sizes.len()).rev();
        ways.extend(lanes.map(|lane| (lane, Rows::Joined)));
    }
    ways
}

/// Whether some rows have no grounding, since a variable must differ from what is not the `lane`.
fn skips_rows(unequal: &[(usize, Arg)], lane: usize) -> bool {
    let mut pairs = unequal.iter();
    pairs.any(|&(variable, other)| variable != lane && other != Arg::Variable(lane))
}

fn has_distinct_variables(site: &Site) -> bool {
    let is_new = |(place, arg): (usize, &Arg)| {
        matches!(arg, Arg::Variable(_)) && !site.args[..place].contains(arg)
    };
    site.args.iter().enumerate().all(is_new)
}
