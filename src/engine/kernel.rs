//! A sentence expanded once for all the groundings of one pattern.
//!
//! The expansion runs on stand-in objects: those that are bound come first in each sort, and the
//! rest follow. Guards, skipped atoms and the pattern's own inequalities become leaves that are 0
//! or 1, so one formula covers a whole box of assignments, and holds for certain at those that are
//! not its groundings.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Engine;
use super::pattern::{Pattern, Patterns};
use super::vector::Batch;
use crate::Result;
use crate::base::Chance;
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::{Column, Expander, Reader, break_sticks};
use crate::lang::theory::{Atom, Quantified, Quantifier, Sentence, Term};
use crate::logic::{Lit, Prop};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Arg {
    /// One of the kernel's variables.
    Variable(usize),
    Object(u32),
    /// A stand-in for one of the objects that are not bound; see [`Batch::object`].
    Other {
        sort: usize,
        object: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Site {
    pub relation: usize,
    pub args: Vec<Arg>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Leaf {
    Atom(Site),
    /// The stick-breaking coin of an outcome in [`Kernel::categorical variables`].
    Coin {
        categorical: usize,
        place: usize,
    },
    /// The atom is not skipped.
    Listed(Site),
    /// A variable equals another, or an object.
    Same(usize, Arg),
    /// No unbound object changes the inner quantifier's value.
    Folded,
}

/// Which part of a sentence to expand.
#[derive(Clone, Copy)]
pub(crate) enum Part<'a> {
    Whole,
    /// The whole, with [`Leaf::Folded`] for the unbound objects of its one inner quantifier.
    Outer,
    /// That quantifier at one unbound object, the kernel's last variable. It fails if the object
    /// changes the value.
    Inner(&'a Quantified),
}

pub(crate) struct Kernel {
    /// By variable: one for each set of equal leading variables.
    pub sizes: Vec<usize>,
    /// What each leading variable is.
    pub leading: Vec<Arg>,
    /// By sort, what the first stand-ins are.
    pub bound: Vec<Vec<Arg>>,
    /// By variable of `prop`.
    pub leaves: Vec<Leaf>,
    /// The outcomes of each categorical variable of which several are mentioned.
    pub categoricals: Vec<Vec<Site>>,
    pub prop: Prop,
    /// The assignment is a grounding of this pattern, and the sentence fails there.
    pub fails: Lit,
    /// It is a grounding of this pattern.
    pub counted: Lit,
    /// It is one, and the sentence's premise holds there.
    pub premise: Lit,
}

impl Kernel {
    pub fn new(
        engine: &Engine<'_>,
        sentence: &Sentence,
        patterns: &Patterns,
        pattern: &Pattern,
        part: Part<'_>,
    ) -> Result<Self> {
        let instance = engine.instance;
        let mut bound = vec![Vec::new(); instance.theory.sorts.len()];
        let mut bind = |sort: usize, arg: Arg| {
            bound[sort].push(arg);
            (arg, bound[sort].len() as u32 - 1)
        };
        // By term: what it is, and its stand-in.
        let mut constants = vec![(Arg::Object(0), 0); instance.constants.len()];
        for &constant in &patterns.constants {
            constants[constant] = bind(
                instance.theory.constants[constant].sort,
                Arg::Object(instance.constants[constant]),
            );
        }
        let (mut sizes, mut leading, mut unequal) =
            (Vec::new(), Vec::<(Arg, u32)>::new(), Vec::new());
        for (variable, &term) in pattern.iter().enumerate() {
            let known = |term: Term| match term {
                Term::Variable(other) => leading[other],
                Term::Constant(constant) => constants[constant],
            };
            let sort = sentence.variables[variable].sort;
            let meaning = if term == Term::Variable(variable) {
                unequal.extend(
                    patterns.rivals[variable]
                        .iter()
                        .map(|&rival| Leaf::Same(sizes.len(), known(rival).0)),
                );
                sizes.push(instance.size(sort));
                bind(sort, Arg::Variable(sizes.len() - 1))
            } else {
                known(term)
            };
            leading.push(meaning);
        }
        let mut inner = None;
        if let Part::Inner(quantified) = part {
            let sort = sentence.variables[quantified.variables[0]].sort;
            unequal = bound[sort]
                .iter()
                .map(|&arg| Leaf::Same(sizes.len(), arg))
                .collect();
            inner = Some((quantified, bound[sort].len() as u32));
            bound[sort].push(Arg::Variable(sizes.len()));
            sizes.push(instance.size(sort));
        }

        let (leading, objects): (Vec<Arg>, Vec<u32>) = leading.into_iter().unzip();
        let constants: Vec<u32> = constants.into_iter().map(|(_, object)| object).collect();
        let mut prop = Prop::default();
        let folded = matches!(part, Part::Outer);
        let mut reader = Symbolic {
            engine,
            sentence,
            bound: &bound,
            folded,
            leaves: Leaves::default(),
            listed: Vec::new(),
        };
        let mut conditions: Vec<Lit> = unequal
            .into_iter()
            .map(|leaf| !reader.leaves.lit(&mut prop, leaf, Column::default()))
            .collect();
        let mut expander = Expander::new(sentence, &objects, &constants, &mut prop, &mut reader);
        let (body, premise) = if let Some((quantified, object)) = inner {
            expander.objects[quantified.variables[0]] = Some(object);
            (
                expander
                    .instance(quantified)?
                    .flip(quantified.quantifier == Quantifier::Exists),
                Lit::FALSE,
            )
        } else {
            conditions.push(expander.expand(&sentence.guard)?);
            let body = expander.expand(&sentence.body)?;
            (
                body,
                sentence
                    .premise()
                    .map_or(Ok(Lit::FALSE), |premise| expander.expand(premise))?,
            )
        };
        conditions.extend(reader.listed);
        let counted = prop.and(conditions);
        let roots = [
            prop.and(vec![counted, !body]),
            counted,
            prop.and(vec![counted, premise]),
        ];
        let (mut leaves, columns): (Vec<Leaf>, Vec<Column>) = reader.leaves.all.into_iter().unzip();
        let (groups, categoricals) = take_categoricals(instance, &mut leaves, &columns);
        let roots = break_sticks(&mut prop, &roots, &groups);
        Ok(Self {
            sizes,
            leading,
            bound,
            leaves,
            categoricals,
            prop,
            fails: roots[0],
            counted: roots[1],
            premise: roots[2],
        })
    }

    /// The number of assignments to its variables.
    pub fn volume(&self) -> f64 {
        self.sizes.iter().map(|&size| size as f64).product()
    }

    /// The atoms that a leaf reads.
    pub fn sites<'a>(&'a self, leaf: &'a Leaf) -> &'a [Site] {
        match leaf {
            Leaf::Atom(site) | Leaf::Listed(site) => std::slice::from_ref(site),
            Leaf::Coin { categorical, .. } => &self.categoricals[*categorical],
            Leaf::Same(..) | Leaf::Folded => &[],
        }
    }

    pub fn outcomes(
        &self,
        instance: &Instance<'_>,
        categorical: usize,
        batch: &Batch,
        lane: usize,
    ) -> Vec<GroundAtom> {
        self.categoricals[categorical]
            .iter()
            .map(|site| instance.atom(site.relation, &batch.args(self, site, lane)))
            .collect()
    }

    /// Every leaf's chance in one lane, with no underflow.
    pub fn chances(&self, instance: &Instance<'_>, batch: &Batch, lane: usize) -> Vec<Chance> {
        let coins: Vec<Vec<Chance>> = (0..self.categoricals.len())
            .map(|categorical| instance.sticks(&self.outcomes(instance, categorical, batch, lane)))
            .collect();
        let chance = |leaf: &Leaf| match *leaf {
            Leaf::Coin { categorical, place } => coins[categorical][place],
            _ => self.read(instance, leaf, batch, lane).0,
        };
        self.leaves.iter().map(chance).collect()
    }

    /// A leaf's chance and crisp value in one lane. For a coin they are those of its outcome.
    pub fn read(
        &self,
        instance: &Instance<'_>,
        leaf: &Leaf,
        batch: &Batch,
        lane: usize,
    ) -> (Chance, bool) {
        let certain = |truth: bool| (Chance::TRUE.of(truth), truth);
        let atom = |site: &Site| {
            let args = batch.args(self, site, lane);
            (
                instance.chance(site.relation, &args),
                instance.holds(site.relation, &args),
            )
        };
        match *leaf {
            Leaf::Atom(ref site) => atom(site),
            Leaf::Coin { categorical, place } => atom(&self.categoricals[categorical][place]),
            Leaf::Listed(ref site) => certain(
                instance
                    .belief(site.relation, &batch.args(self, site, lane))
                    .is_some(),
            ),
            Leaf::Same(variable, other) => {
                certain(batch.columns[variable][lane] == batch.object(self, other, lane))
            }
            Leaf::Folded => unreachable!("a fold leaves the lanes that underflow to the grounder"),
        }
    }

    /// The variables that a leaf reads. `None` if it may read any.
    pub fn reads(&self, leaf: &Leaf) -> Option<Vec<usize>> {
        let args: Vec<Arg> = match *leaf {
            Leaf::Same(variable, other) => vec![Arg::Variable(variable), other],
            Leaf::Folded => return None,
            _ => self
                .sites(leaf)
                .iter()
                .flat_map(|site| site.args.iter().copied())
                .collect(),
        };
        let variables = args.iter().filter_map(|&arg| {
            if let Arg::Variable(variable) = arg {
                Some(variable)
            } else {
                None
            }
        });
        (!args.iter().any(|arg| matches!(arg, Arg::Other { .. }))).then(|| variables.collect())
    }
}

/// Turns outcomes of one categorical variable into coins. Gives each such categorical variable's
/// leaves, and its atoms.
fn take_categoricals(
    instance: &Instance<'_>,
    leaves: &mut [Leaf],
    columns: &[Column],
) -> (Vec<Vec<usize>>, Vec<Vec<Site>>) {
    let theory = instance.theory;
    let mut categoricals: BTreeMap<_, Vec<(usize, Site)>> = BTreeMap::new();
    let mut seen = rustc_hash::FxHashSet::default();
    for (var, leaf) in leaves.iter().enumerate() {
        let Leaf::Atom(site) = leaf else { continue };
        let Some(categorical) = theory.categorical_of(site.relation) else {
            continue;
        };
        let mut args = site.args.clone();
        if let Some(position) = theory.outcome_position(site.relation) {
            args.remove(position);
        }
        let column = columns[var].of_categorical(theory, site.relation);
        // Under `--columns` one outcome may stand in several columns. They are independent of the
        // first.
        if seen.insert((site, column.clone())) {
            categoricals
                .entry((categorical, args, column))
                .or_default()
                .push((var, site.clone()));
        }
    }
    let (groups, sites): (Vec<Vec<usize>>, Vec<Vec<Site>>) = categoricals
        .into_values()
        .filter(|outcomes| outcomes.len() > 1)
        .map(|outcomes| outcomes.into_iter().rev().unzip())
        .unzip();
    for (categorical, group) in groups.iter().enumerate() {
        group
            .iter()
            .enumerate()
            .for_each(|(place, &var)| leaves[var] = Leaf::Coin { categorical, place });
    }
    (groups, sites)
}

#[derive(Default)]
struct Leaves {
    all: Vec<(Leaf, Column)>,
    numbers: FxHashMap<(Leaf, Column), usize>,
}

impl Leaves {
    fn lit(&mut self, prop: &mut Prop, leaf: Leaf, column: Column) -> Lit {
        prop.var(
            *self
                .numbers
                .entry((leaf, column))
                .or_insert_with_key(|key| {
                    self.all.push(key.clone());
                    self.all.len() - 1
                }),
        )
    }
}

struct Symbolic<'a> {
    engine: &'a Engine<'a>,
    sentence: &'a Sentence,
    bound: &'a [Vec<Arg>],
    folded: bool,
    leaves: Leaves,
    /// What must hold for the grounding not to be skipped.
    listed: Vec<Lit>,
}

impl Reader for Symbolic<'_> {
    fn atom(&mut self, prop: &mut Prop, atom: &Atom, args: &[u32], guards: &[Lit]) -> Result<Lit> {
        let relation = &self.engine.instance.theory.relations[atom.relation];
        let arg = |(&sort, &object): (&usize, &u32)| {
            self.bound[sort]
                .get(object as usize)
                .copied()
                .unwrap_or(Arg::Other { sort, object })
        };
        let site = Site {
            relation: atom.relation,
            args: relation.sorts.iter().zip(args).map(arg).collect(),
        };
        if self.engine.instance.tables[atom.relation].skips() {
            let listed = self
                .leaves
                .lit(prop, Leaf::Listed(site.clone()), Column::default());
            let mentioned = prop.and(guards.to_vec());
            self.listed.push(prop.implies(mentioned, listed));
        }
        let column = if self.engine.columns && !relation.given {
            Column::of(atom, self.sentence)
        } else {
            Column::default()
        };
        Ok(self.leaves.lit(prop, Leaf::Atom(site), column))
    }

    fn size(&self, sort: usize) -> usize {
        if self.folded {
            self.bound[sort].len()
        } else {
            self.engine.instance.size(sort)
        }
    }

    fn complete(
        &mut self,
        prop: &mut Prop,
        quantified: &Quantified,
        parts: &mut Vec<Lit>,
    ) -> Result<()> {
        let negate = quantified.quantifier == Quantifier::Exists;
        parts.extend(self.folded.then(|| {
            self.leaves
                .lit(prop, Leaf::Folded, Column::default())
                .flip(negate)
        }));
        Ok(())
    }

    fn reads_all(&self) -> bool {
        true
    }
}
