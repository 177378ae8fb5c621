//! One-to-one links: theories that allow each row and each column of a relation at most one true
//! atom, and perhaps ask for one.

use rayon::prelude::*;

use super::{has_constants, holds_in};
use crate::base::Clock;
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::Grounder;
use crate::infer::optimise::{Failure, Found, Prices};
use crate::lang::theory::{Formula, Quantifier, Sentence, Term};
use crate::query::{each_candidate, each_tuple};

/// The most atoms, whose costs are all held.
const ATOM_LIMIT: u64 = 1 << 26;
/// The most objects that a rule about one line may tell apart.
const RANK_LIMIT: usize = 5;
/// Past this cost, sums of costs would lose the small ones.
const DEAREST: f64 = 1e6;

pub(crate) struct Assignment {
    relation: usize,
    sizes: [usize; 2],
    /// For the rows and for the columns, whether each needs a link.
    needs: [bool; 2],
    /// The offsets of the atoms that other rules make false.
    forbidden: Vec<u64>,
}

impl Assignment {
    pub fn new(instance: &Instance<'_>, clock: &Clock) -> Option<Self> {
        let theory = instance.theory;
        let atoms = theory.sentences.iter().flat_map(Sentence::atoms);
        let mut read = atoms
            .map(|atom| atom.relation)
            .filter(|&own| !theory.relations[own].given);
        let relation = read
            .next()
            .filter(|&first| read.all(|other| other == first))?;
        let table = &instance.tables[relation];
        let sizes: [usize; 2] = table.shape[..].try_into().ok()?;
        let is_plain = theory.family(relation).len() == 1 && !table.skips();
        (is_plain && (1..=ATOM_LIMIT).contains(&table.cells())).then_some(())?;

        // For the rows and the columns: whether a line may have no true atom, one, and more.
        let mut allowed = [[true; 3]; 2];
        if let Some(outcome) = theory.outcome_position(relation) {
            allowed[1 - outcome] = [false, true, false];
        }
        let mut others = Vec::new();
        for sentence in &theory.sentences {
            match (0..2).find_map(|axis| {
                Some((
                    axis,
                    counts_allowed(sentence, relation, axis, sizes[1 - axis])?,
                ))
            }) {
                Some((axis, own)) => {
                    allowed[axis] = std::array::from_fn(|count| allowed[axis][count] & own[count])
                }
                None => others.push(sentence),
            }
        }
        allowed.iter().all(|own| own[1] && !own[2]).then_some(())?;

        Some(Self {
            relation,
            sizes,
            needs: allowed.map(|own| !own[0]),
            forbidden: forbidden_atoms(instance, &others, clock)?,
        })
    }

    /// `None` if the time runs out, or the costs do not suit.
    pub fn cheapest(&self, prices: &Prices<'_>, clock: &Clock) -> Option<Result<Found, Failure>> {
        let atom = |offset: usize| GroundAtom {
            relation: self.relation,
            offset: offset as u64,
        };
        let [height, width] = self.sizes;
        let priced: Vec<(bool, f64)> = (0..height * width)
            .into_par_iter()
            .map(|at| prices.of(atom(at)))
            .collect();
        let dearest = priced
            .iter()
            .map(|own| own.1)
            .filter(|cost| cost.is_finite())
            .fold(1.0, f64::max);
        (dearest <= DEAREST).then_some(())?;

        // What each link adds to the cost. One that is certain gains more than all others can.
        let certain = 4.0 * height.min(width) as f64 * dearest;
        let added =
            |&(likelier, cost): &(bool, f64)| if likelier { -cost.min(certain) } else { cost };
        let mut costs: Vec<f64> = priced.iter().map(added).collect();
        self.forbidden
            .iter()
            .for_each(|&offset| costs[offset as usize] = f64::INFINITY);

        let links = match self.solve(&costs, clock) {
            Err(Failure::Exhausted) => return None,
            links => links,
        };
        Some(links.and_then(|links| {
            let mut is_linked = vec![false; priced.len()];
            links
                .into_iter()
                .for_each(|offset| is_linked[offset] = true);
            let flipped = (0..priced.len()).filter(|&offset| is_linked[offset] != priced[offset].0);
            let flips: Vec<GroundAtom> = flipped.map(atom).collect();

            let is_possible = flips
                .iter()
                .all(|flip| priced[flip.offset as usize].1.is_finite());
            is_possible
                .then_some(Found { flips, gap: None })
                .ok_or(Failure::Impossible)
        }))
    }

    /// The offsets of the cheapest links.
    fn solve(&self, costs: &[f64], clock: &Clock) -> Result<Vec<usize>, Failure> {
        // Every line along the shorter side gets a link. If it needs none, one that gains nothing
        // is dropped afterwards.
        let [height, width] = self.sizes;
        let short = usize::from(width < height || width == height && self.needs[1]);
        let [few, many] = [self.sizes[short], self.sizes[1 - short]];
        if self.needs[1 - short] && few < many {
            return Err(Failure::Impossible);
        }

        let offset =
            |line: usize, partner: usize| [line * width + partner, partner * width + line][short];
        let most = if self.needs[short] {
            f64::INFINITY
        } else {
            0.0
        };
        let by_line: Vec<f64> = (0..few * many)
            .map(|at| costs[offset(at / many, at % many)].min(most))
            .collect();
        let partners = shortest_augmenting_paths(&by_line, many, clock)?;
        let links = partners
            .into_iter()
            .enumerate()
            .map(|(line, partner)| offset(line, partner));
        Ok(links.filter(|&link| costs[link] < most).collect())
    }
}

/// If the sentence speaks of each line along `axis` by itself: whether it lets one have no true
/// atom, one, and more.
///
/// With no constant and no fact, it can tell only how many of a line's `len` atoms are true, and
/// cannot count further than its variables and its counts reach.
fn counts_allowed(
    sentence: &Sentence,
    relation: usize,
    axis: usize,
    len: usize,
) -> Option<[bool; 3]> {
    let atoms = sentence.atoms();
    let is_own = |atom: &&crate::lang::theory::Atom| atom.relation == relation;
    (atoms.iter().all(is_own) && !has_constants(sentence)).then_some(())?;
    let line = atoms.first()?.args[axis];
    let variable = line
        .variable()
        .filter(|&variable| variable < sentence.leading)?;
    let mut suits = atoms
        .iter()
        .all(|atom| atom.args[axis] == line && atom.args[1 - axis] != line);

    let across = sentence.variables[atoms[0].args[1 - axis].variable()?].sort;
    suits &= (0..sentence.variables.len())
        .all(|own| own == variable || sentence.variables[own].sort == across);
    let mut rank = sentence.variables.len() - 1;
    for formula in [&sentence.guard, &sentence.body] {
        formula.walk(&mut |part| match part {
            Formula::Equal(a, b) => suits &= ![a, b].contains(&&Term::Variable(variable)),
            Formula::Quantified(inner) if matches!(inner.quantifier, Quantifier::Counting(_)) => {
                let (least, most) = inner.quantifier.range();
                suits &= inner.variables.len() == 1;
                rank += if most == usize::MAX { least } else { most };
            }
            _ => {}
        });
    }
    (suits && rank <= RANK_LIMIT).then_some(())?;

    let size = len.min(2 * rank + 2);
    let mut sizes = vec![size; sentence.leading];
    sizes[variable] = 1;
    let allows = |count: usize| {
        let truth = |_: &_, args: &[u32]| (args[1 - axis] as usize) < count;
        each_tuple(&sizes, |objects| {
            Ok(holds_in(sentence, objects, size, truth) == Some(true))
        })
        .unwrap_or(false)
    };
    Some([allows(0), allows(1), (2..=size).any(allows)])
}

/// `None` unless each grounding of the sentences at most makes one atom false.
fn forbidden_atoms<'a>(
    instance: &'a Instance<'a>,
    sentences: &[&'a Sentence],
    clock: &Clock,
) -> Option<Vec<u64>> {
    let mut grounder = Grounder::new(instance);
    let mut forbidden = Vec::new();
    for &sentence in sentences {
        let mut suits = sentence.leading <= 2;
        suits.then_some(())?;
        each_candidate(instance, sentence, &mut |objects| {
            grounder.clear();
            suits = match grounder.ground(sentence, objects) {
                Ok(Some(root)) if grounder.atoms().len() <= 1 => {
                    if !grounder.prop.evaluate(root, |_| true) {
                        forbidden.extend(grounder.atoms().iter().map(|atom| atom.offset));
                    }
                    grounder.prop.evaluate(root, |_| false)
                }
                outcome => matches!(outcome, Ok(None)),
            };
            suits &= objects.last().is_none_or(|&last| last % 1024 != 0) || !clock.expired();
            suits
        });
        suits.then_some(())?;
    }
    Some(forbidden)
}

/// Each row's column in the cheapest matching of all the rows (Jonker and Volgenant, 1987).
///
/// Rows come one by one. Each finds a free column by Dijkstra's method, under potentials that keep
/// every reduced cost from being negative.
fn shortest_augmenting_paths(
    costs: &[f64],
    width: usize,
    clock: &Clock,
) -> Result<Vec<usize>, Failure> {
    const FREE: usize = usize::MAX;
    let height = costs.len() / width;
    let mut row_potentials = vec![0.0; height];
    let mut column_potentials = vec![0.0; width];
    let mut column_of = vec![FREE; height];
    let mut row_of = vec![FREE; width];
    let mut reached_from = vec![0; width];

    for start in 0..height {
        if clock.expired() {
            return Err(Failure::Exhausted);
        }
        let mut distances = vec![f64::INFINITY; width];
        let mut open: Vec<usize> = (0..width).collect();
        let mut settled = Vec::new();
        let mut row = start;
        let mut radius = 0.0;

        let end = loop {
            let own = &costs[row * width..][..width];
            let base = radius - row_potentials[row];
            let mut nearest = 0;
            radius = f64::INFINITY;
            for (place, &column) in open.iter().enumerate() {
                let through = base + own[column] - column_potentials[column];
                if through < distances[column] {
                    distances[column] = through;
                    reached_from[column] = row;
                }
                // Of columns that are as near, a free one ends the search.
                if distances[column] < radius
                    || distances[column] == radius && row_of[column] == FREE
                {
                    radius = distances[column];
                    nearest = place;
                }
            }
            if radius == f64::INFINITY {
                return Err(Failure::Impossible);
            }

            let column = open.swap_remove(nearest);
            if row_of[column] == FREE {
                break column;
            }
            settled.push(column);
            row = row_of[column];
        };

        row_potentials[start] += radius;
        for column in settled {
            row_potentials[row_of[column]] += radius - distances[column];
            column_potentials[column] -= radius - distances[column];
        }
        let mut column = end;
        while column != FREE {
            row_of[column] = reached_from[column];
            column = std::mem::replace(&mut column_of[reached_from[column]], column);
        }
    }
    Ok(column_of)
}
