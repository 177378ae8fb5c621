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
use crate::Result;
use crate::data::instance::Instance;
use crate::ground::{Column, Expander, Reader, break_sticks};
use crate::lang::theory::{Atom, Quantified, Quantifier, Sentence, Term};
use crate::logic::{Lit, Prop};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Arg {
    /// One of the kernel's variables.
    Variable(usize),
    Object(u32),
    /// A stand-in for one of the objects that are not bound; see [`super::vector::Batch::object`].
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
    /// The stick-breaking coin of an outcome in [`Kernel::categoricals`].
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
        let mut bindings = Bindings::new(instance, sentence, patterns, pattern);
        let inner = match part {
            Part::Inner(quantified) => {
                let sort = sentence.variables[quantified.variables[0]].sort;
                Some((quantified, bindings.bind_inner(sort, instance.size(sort))))
            }
            Part::Whole | Part::Outer => None,
        };
        let Bindings {
            sizes,
            bound,
            leading,
            constants,
            unequal,
        } = bindings;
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
        let mut premise = Lit::FALSE;
        let body;
        if let Some((quantified, object)) = inner {
            expander.objects[quantified.variables[0]] = Some(object);
            let is_exists = quantified.quantifier == Quantifier::Exists;
            body = expander.instance(quantified)?.flip(is_exists);
        } else {
            conditions.push(expander.expand(&sentence.guard)?);
            body = expander.expand(&sentence.body)?;
            if let Some(formula) = sentence.premise() {
                premise = expander.expand(formula)?;
            }
        }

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

    /// An atom's offset in a table of this shape, as a constant and a multiple of each variable's
    /// object. `None` if it is not linear in them.
    pub fn strides(&self, site: &Site, shape: &[usize]) -> Option<(usize, Vec<usize>)> {
        let mut first = 0;
        let mut strides = vec![0; self.sizes.len()];
        let mut stride = 1;
        for (&arg, &size) in site.args.iter().zip(shape).rev() {
            match arg {
                Arg::Variable(variable) => strides[variable] += stride,
                // A stand-in moves aside for the objects that are bound.
                Arg::Other { sort, .. } if !self.bound[sort].is_empty() => return None,
                Arg::Object(object) | Arg::Other { object, .. } => {
                    first += stride * object as usize
                }
            }
            stride *= size;
        }
        Some((first, strides))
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

/// The stand-in objects of a pattern. The first two fields become the [`Kernel`]'s.
struct Bindings {
    sizes: Vec<usize>,
    bound: Vec<Vec<Arg>>,
    /// By leading variable and by constant: what it is, and its stand-in.
    leading: Vec<(Arg, u32)>,
    constants: Vec<(Arg, u32)>,
    /// The equalities that are false at an assignment of this pattern.
    unequal: Vec<Leaf>,
}

impl Bindings {
    fn new(
        instance: &Instance<'_>,
        sentence: &Sentence,
        patterns: &Patterns,
        pattern: &Pattern,
    ) -> Self {
        let mut bindings = Self {
            sizes: Vec::new(),
            bound: vec![Vec::new(); instance.theory.sorts.len()],
            leading: Vec::new(),
            constants: vec![(Arg::Object(0), 0); instance.constants.len()],
            unequal: Vec::new(),
        };

        for &constant in &patterns.constants {
            let sort = instance.theory.constants[constant].sort;
            let object = Arg::Object(instance.constants[constant]);
            bindings.constants[constant] = bindings.bind(sort, object);
        }

        for (variable, &term) in pattern.iter().enumerate() {
            // A variable that equals an earlier term shares its stand-in.
            if term != Term::Variable(variable) {
                bindings.leading.push(bindings.of(term));
                continue;
            }

            let own = bindings.sizes.len();
            for &rival in &patterns.rivals[variable] {
                bindings.unequal.push(Leaf::Same(own, bindings.of(rival).0));
            }
            let sort = sentence.variables[variable].sort;
            bindings.sizes.push(instance.size(sort));
            let meaning = bindings.bind(sort, Arg::Variable(own));
            bindings.leading.push(meaning);
        }
        bindings
    }

    /// Adds a last variable that differs from every bound object, and gives its stand-in. The
    /// pattern's own inequalities are left to the outer kernel.
    fn bind_inner(&mut self, sort: usize, size: usize) -> u32 {
        let own = self.sizes.len();
        self.unequal = self.bound[sort]
            .iter()
            .map(|&arg| Leaf::Same(own, arg))
            .collect();
        self.sizes.push(size);
        self.bind(sort, Arg::Variable(own)).1
    }

    fn bind(&mut self, sort: usize, arg: Arg) -> (Arg, u32) {
        self.bound[sort].push(arg);
        (arg, self.bound[sort].len() as u32 - 1)
    }

    fn of(&self, term: Term) -> (Arg, u32) {
        match term {
            Term::Variable(variable) => self.leading[variable],
            Term::Constant(constant) => self.constants[constant],
        }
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
