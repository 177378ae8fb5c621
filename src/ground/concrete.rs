//! Grounds sentences on an instance's own objects, with known atoms folded away.
//!
//! Over sparse data, most instances of a quantifier read only unlisted atoms, and so are alike.
//! They can be *lumped*: [`Concrete::instances`] lists the others and then one representative, and
//! [`Concrete::complete`] replaces its formula by a few coins for their binomial count. This rests
//! on [`Background::new`], which takes only a sentence's sole inner variable, and no categorical
//! variable under it.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::background::{Background, binomial_coins};
use super::expand::ATOM_LIMIT;
use super::numbering::Vars;
use super::recursion::dependencies_first;
use super::{Column, Expander, Reader, break_sticks, too_large};
use crate::base::{Chance, Clock};
use crate::data::instance::{GroundAtom, Instance};
use crate::logic::{Circuit, Effort, Lit, Prop, compile};
use crate::query::Instances;

use crate::base::text::printable;
use crate::lang::theory::{Atom, Formula, Quantified, Quantifier, Sentence, Term};
use crate::{Belief, Error, Result};

/// A formula of derived atoms gets less effort than others, since an estimate can take its place.
const DERIVED_STEPS: usize = 400_000;
/// For each atom, about how long it takes to weigh a formula that reads none twice.
pub(crate) const WEIGHING: Duration = Duration::from_nanos(250);
/// The most atoms of a recursive definition that one atom is unfolded through.
const UNFOLD_LIMIT: usize = 20_000;

/// Which derived atoms become formulas over the atoms that decide them. The others are variables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unfolding {
    All,
    Nothing,
}

/// Why an atom is no variable of a formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fixed {
    Certain(bool),
    /// The data does not list it, or a decoder gave no valid belief.
    Skipped,
}

#[inline]
pub(super) fn fixed(
    instance: &Instance<'_>,
    relation: usize,
    args: &[u32],
    fold_certain: bool,
) -> Option<Fixed> {
    fixed_by(
        instance,
        relation,
        instance.belief(relation, args),
        fold_certain,
    )
}

/// As [`fixed`], given the atom's belief.
#[inline]
pub(super) fn fixed_by(
    instance: &Instance<'_>,
    relation: usize,
    belief: Option<Belief>,
    fold_certain: bool,
) -> Option<Fixed> {
    let is_given = instance.theory.relations[relation].given;
    let Some(belief) = belief else {
        return Some(Fixed::Skipped);
    };
    match belief.certain() {
        Some(truth) => (is_given || fold_certain).then_some(Fixed::Certain(truth)),
        None => is_given.then_some(Fixed::Skipped),
    }
}

/// Builds ground formulas in one arena. Variable `v` of `prop` stands for `atoms()[v]`.
pub(crate) struct Grounder<'a> {
    pub prop: Prop,
    /// Whether beliefs of exactly 0 or 1 become constants. `given` atoms always do. On at first.
    pub fold_certain: bool,
    /// Whether atoms that are written differently stay apart. Off at first.
    pub columns: bool,
    /// The least number of alike instances that are lumped. `None` at first, for never. A lump is
    /// known by its first atom alone, so [clear](Self::clear) the grounder between groundings.
    pub lumps_from: Option<usize>,
    /// Can end a long compilation. None at first.
    pub clock: Option<&'a Clock>,
    /// [`Unfolding::All`] at first.
    pub unfolding: Unfolding,
    instance: &'a Instance<'a>,
    vars: Vars,
    listings: FxHashMap<ListingKey, Listing>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ListingKey {
    /// The sentence's address.
    sentence: usize,
    /// The quantifier's first variable, which no other quantifier of the sentence binds.
    variable: usize,
    /// Whether the body may rule instances out, as well as the guard.
    with_body: bool,
}

/// How a quantifier's instances are listed.
enum Listing {
    /// A join finds those that can matter.
    Joined(Instances),
    Background(Background),
    Every,
}

impl Listing {
    fn new(
        instance: &Instance<'_>,
        sentence: &Sentence,
        quantified: &Quantified,
        with_body: bool,
        objects: &[Option<u32>],
    ) -> Self {
        let is_bound = |variable: usize| objects[variable].is_some();
        if let Some(instances) = Instances::new(instance, sentence, quantified, with_body, is_bound)
        {
            Self::Joined(instances)
        } else if with_body
            && let Some(background) = Background::new(instance, sentence, quantified)
        {
            Self::Background(background)
        } else {
            Self::Every
        }
    }
}

impl<'a> Grounder<'a> {
    pub fn new(instance: &'a Instance<'a>) -> Self {
        Self {
            prop: Prop::default(),
            fold_certain: true,
            columns: false,
            lumps_from: None,
            clock: None,
            unfolding: Unfolding::All,
            instance,
            vars: Vars::default(),
            listings: FxHashMap::default(),
        }
    }

    pub fn atoms(&self) -> &[GroundAtom] {
        &self.vars.atoms
    }

    /// The variable of a ground atom, whether or not a formula mentions it.
    pub fn variable(&mut self, atom: GroundAtom) -> Lit {
        self.prop
            .var(self.vars.number(atom, Column::default(), || None))
    }

    /// Forgets all formulas and variables.
    pub fn clear(&mut self) {
        self.prop.clear();
        self.vars.clear();
    }

    /// How many uncertain atoms have no variable of their own; see [`Self::lumps_from`].
    pub fn lumped(&self) -> usize {
        self.vars.lumped
    }

    /// The body under `objects`, one for each leading variable. `None` if that is not a grounding:
    /// the guard fails, or a skipped atom is mentioned. The outcomes of a categorical variable are
    /// plain variables here.
    pub fn ground(&mut self, sentence: &'a Sentence, objects: &[u32]) -> Result<Option<Lit>> {
        self.ground_part(sentence, &sentence.body, objects)
    }

    /// As [`Self::ground`], for a part of the body that has no free inner variable.
    pub fn ground_part(
        &mut self,
        sentence: &'a Sentence,
        part: &Formula,
        objects: &[u32],
    ) -> Result<Option<Lit>> {
        let Self {
            instance,
            fold_certain,
            columns,
            lumps_from,
            unfolding,
            ..
        } = *self;
        let mut reader = Concrete {
            instance,
            sentence,
            fold_certain,
            columns,
            vars: &mut self.vars,
            listings: &mut self.listings,
            skipped: false,
            unfolding,
            stage: None,
            lumps_from,
            alike: None,
        };
        let mut expander = Expander::new(
            sentence,
            objects,
            &instance.constants,
            &mut self.prop,
            &mut reader,
        );
        expander.clock = self.clock;
        if expander.expand(&sentence.guard)? != Lit::TRUE {
            return Ok(None);
        }
        let body = expander.expand(part)?;
        Ok((!reader.skipped).then_some(body))
    }

    /// The variables that are outcomes of categorical variables, one list for each categorical
    /// variable, in the order of their coins.
    pub fn categoricals(&self) -> Vec<Vec<usize>> {
        let mut categoricals: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (var, &atom) in self.vars.atoms.iter().enumerate() {
            if let Some(key) = self.instance.categorical_key(atom) {
                let column = self
                    .vars
                    .column(var)
                    .of_categorical(self.instance.theory, atom.relation);
                categoricals.entry((key, column)).or_default().push(var);
            }
        }
        // With `columns`, one outcome may have several variables. Only the first belongs to the
        // categorical variable, and the rest stay plain coins.
        for vars in categoricals.values_mut().filter(|_| self.columns) {
            let mut seen = rustc_hash::FxHashSet::default();
            vars.retain(|&var| seen.insert(self.vars.atoms[var]));
        }
        categoricals
            .into_values()
            .map(|vars| vars.into_iter().rev().collect())
            .collect()
    }

    /// `roots` over independent coins, and each variable's chance. The coins depend on which
    /// outcomes have variables, so they serve only the formulas that are grounded so far.
    pub fn independent(&mut self, roots: &[Lit]) -> (Vec<Lit>, Vec<Chance>) {
        let instance = self.instance;
        let atoms = &self.vars.atoms;
        let categoricals = self.categoricals();
        let mut chances: Vec<Chance> = (0..atoms.len())
            .map(|var| self.vars.chance(instance, var))
            .collect();
        for vars in &categoricals {
            let outcomes: Vec<GroundAtom> = vars.iter().map(|&var| atoms[var]).collect();
            vars.iter()
                .zip(instance.sticks(&outcomes))
                .for_each(|(&var, coin)| chances[var] = coin);
        }
        (break_sticks(&mut self.prop, roots, &categoricals), chances)
    }

    /// The circuit of `root`, and the chances of its variables.
    pub fn circuit(&mut self, sentence: &Sentence, root: Lit) -> Result<(Circuit, Vec<Chance>)> {
        if self.prop.counting_nodes() > Effort::ANY.steps {
            return Err(too_large(sentence));
        }
        let (roots, chances) = self.independent(&[root]);
        let rank = |var: usize| (self.vars.ranks[var], self.vars.atoms[var]);
        let steps = if self.instance.reads_derived(sentence) {
            DERIVED_STEPS
        } else {
            Effort::ANY.steps
        };
        let compiled = compile(
            &self.prop,
            &roots,
            rank,
            Effort {
                clock: self.clock,
                steps,
                ..Effort::ANY
            },
        );
        let (bdd, edges) = compiled.map_err(|_| {
            self.clock
                .and_then(|clock| clock.in_time().err())
                .unwrap_or_else(|| too_large(sentence))
        })?;
        Ok((Circuit::new(&bdd, &edges), chances))
    }

    /// The chance that `root` holds.
    pub fn chance(&mut self, sentence: &Sentence, root: Lit) -> Result<Chance> {
        let instance = self.instance;
        let atoms = &self.vars.atoms;
        if let Some(clock) = self.clock {
            clock.afford("the weight", atoms.len(), WEIGHING)?;
        }

        let independent = root.constant().is_some()
            || atoms
                .iter()
                .all(|atom| instance.theory.categorical_of(atom.relation).is_none());
        let coin = |var: usize| self.vars.chance(instance, var);
        if let Some(chance) = independent
            .then(|| self.prop.read_once(root, coin))
            .flatten()
        {
            return Ok(chance);
        }
        let (circuit, chances) = self.circuit(sentence, root)?;
        Ok(circuit.chance(|var| chances[var], &mut Vec::new()))
    }

    /// Whether `root`, as [`Self::ground`] gave it, holds when beliefs of 0.5 or more count as
    /// true.
    pub fn holds(&self, root: Lit) -> bool {
        self.prop
            .evaluate(root, |var| self.vars.holds(self.instance, var))
    }
}

struct Concrete<'a> {
    instance: &'a Instance<'a>,
    sentence: &'a Sentence,
    fold_certain: bool,
    columns: bool,
    vars: &'a mut Vars,
    listings: &'a mut FxHashMap<ListingKey, Listing>,
    skipped: bool,
    unfolding: Unfolding,
    /// Within a definition, the rank of the atoms that its body reads.
    stage: Option<u32>,
    lumps_from: Option<usize>,
    /// Left by `instances` for `complete`, if the last instance is a representative: how many it
    /// stands for, itself included.
    alike: Option<usize>,
}

impl<'a> Concrete<'a> {
    /// The formula of an atom whose definition is `body`.
    fn defined(&mut self, prop: &mut Prop, body: &'a Sentence, atom: GroundAtom) -> Result<Lit> {
        let instance = self.instance;
        let belief = instance.belief_of(atom);
        let Some(belief) = belief else {
            self.skipped = true;
            return Ok(Lit::FALSE);
        };
        if let Some(truth) = belief.certain().filter(|_| self.fold_certain) {
            return Ok(Lit::from(truth));
        }

        if !self.vars.unfolded.contains_key(&atom) {
            let is_done = |own| self.vars.unfolded.contains_key(&own);
            let order =
                dependencies_first(instance, atom, self.fold_certain, UNFOLD_LIMIT, is_done)?;
            for own in order.ok_or_else(|| too_large(self.sentence))? {
                let formula = self.unfold(prop, body, own)?;
                self.vars.unfolded.insert(own, formula);
            }
        }
        Ok(self.vars.unfolded[&atom])
    }

    fn unfold(&mut self, prop: &mut Prop, body: &'a Sentence, atom: GroundAtom) -> Result<Lit> {
        let instance = self.instance;
        let mut reader = Concrete {
            sentence: body,
            columns: false,
            // A later stage is tested first, so its diagram stands on top of the earlier ones.
            stage: Some(u32::MAX - self.vars.unfolded.len() as u32),
            lumps_from: None,
            alike: None,
            vars: &mut *self.vars,
            listings: &mut *self.listings,
            ..*self
        };
        let args = instance.args(atom);
        Expander::new(body, &args, &instance.constants, prop, &mut reader).expand(&body.body)
    }
}

impl Reader for Concrete<'_> {
    fn atom(&mut self, prop: &mut Prop, atom: &Atom, args: &[u32], _guards: &[Lit]) -> Result<Lit> {
        let Self {
            instance, sentence, ..
        } = *self;
        let unfolds = self.unfolding == Unfolding::All;
        if unfolds && let Some(definition) = instance.open_definition(atom.relation) {
            return self.defined(
                prop,
                &definition.sentence,
                instance.atom(atom.relation, args),
            );
        }
        if unfolds && let Some(paths) = instance.open_paths(atom.relation) {
            // An edge is written nowhere. With no arguments, it gets no rank and no column.
            let written = Atom {
                relation: paths.of,
                args: Vec::new(),
            };
            let mut invalid = None;
            let edge = |prop: &mut Prop, ends: [u32; 2]| {
                self.atom(prop, &written, &ends, &[])
                    .map_err(|error| invalid = Some(error))
                    .ok()
            };
            // A closure from a term to itself has one argument.
            let ends = [args[0], args[args.len() - 1]];
            let path = super::paths::path(prop, paths, ends, edge);
            return path.ok_or_else(|| invalid.unwrap_or_else(|| too_large(sentence)));
        }

        // An alias is read as the atom that it mirrors.
        if let Some((relation, args)) = instance
            .alias_of(atom.relation, args)
            .filter(|_| !self.columns)
        {
            let mut mirror = Atom {
                relation,
                ..atom.clone()
            };
            if let [.., a, b] = &mut mirror.args[..] {
                std::mem::swap(a, b);
            }
            return self.atom(prop, &mirror, &args, &[]);
        }

        match fixed(instance, atom.relation, args, self.fold_certain) {
            None => {}
            Some(Fixed::Certain(truth)) => return Ok(Lit::from(truth)),
            Some(Fixed::Skipped) if instance.tables[atom.relation].is_lazy() => {
                let atom = printable(&instance.show(atom.relation, args));
                return Err(
                    Error::data(format!("the decoder's belief in {atom} is not valid")).help(
                        "give a logit or a probability in [0, 1]; a `given` atom is 0 or 1, and a \
                         categorical variable's outcomes sum to 1",
                    ),
                );
            }
            Some(Fixed::Skipped) => {
                self.skipped = true;
                return Ok(Lit::FALSE);
            }
        }

        let ground = self.instance.atom(atom.relation, args);
        let column = if self.columns {
            Column::of(atom, self.sentence)
        } else {
            Column::default()
        };
        let inner = |term: &Term| {
            term.variable()
                .is_some_and(|variable| variable >= sentence.leading)
        };
        Ok(prop.var(self.vars.number(ground, column, || {
            let position = atom.args.iter().position(inner);
            self.stage.or(position.map(|position| args[position]))
        })))
    }

    fn instances(
        &mut self,
        quantified: &Quantified,
        objects: &[Option<u32>],
    ) -> Result<Option<Vec<u32>>> {
        let Self {
            instance, sentence, ..
        } = *self;
        let key = ListingKey {
            sentence: std::ptr::from_ref(sentence).addr(),
            variable: quantified.variables[0],
            with_body: !self.reads_all(),
        };
        let listing = self.listings.entry(key).or_insert_with(|| {
            Listing::new(instance, sentence, quantified, key.with_body, objects)
        });

        // A join overwrites the places that are not bound.
        let bound = || Vec::from_iter(objects.iter().map(|object| object.unwrap_or(0)));
        match (listing, self.lumps_from) {
            (Listing::Joined(instances), _) => {
                let found = instances.find(
                    instance,
                    &quantified.variables,
                    &mut bound(),
                    2 * ATOM_LIMIT,
                );
                found.map(Some).ok_or_else(|| too_large(sentence))
            }
            (Listing::Background(background), Some(least)) => {
                let Some((objects, alike)) = background.split(instance, &mut bound(), least) else {
                    return Ok(None);
                };
                self.alike = Some(alike);
                Ok(Some(objects))
            }
            _ => Ok(None),
        }
    }

    fn complete(
        &mut self,
        prop: &mut Prop,
        quantified: &Quantified,
        parts: &mut Vec<Lit>,
    ) -> Result<()> {
        let Some(trials) = self.alike.take() else {
            return Ok(());
        };
        // A `forall` counts its counterexamples.
        let universal = quantified.quantifier == Quantifier::Forall;
        let Some(event) = parts.pop().map(|part| part.flip(universal)) else {
            return Ok(());
        };

        // The quantifier can tell apart only so many successes among the like instances.
        let (least, most) = quantified.quantifier.range();
        let coins = trials.min(if most == usize::MAX { least } else { most + 1 });
        let instance = self.instance;
        let vars = &mut *self.vars;
        let read: Vec<usize> = prop
            .postorder(&[event])
            .into_iter()
            .filter_map(|node| prop.nodes()[node].var())
            .collect();
        let Some(&first) = read.first() else {
            parts.extend(vec![event.flip(universal); coins]);
            return Ok(());
        };

        let coin = |var: usize| vars.chance(instance, var);
        let compiled = || {
            compile(prop, &[event], |var| var, Effort::ANY)
                .ok()
                .map(|(bdd, edges)| Circuit::new(&bdd, &edges).chance(coin, &mut Vec::new()))
        };
        let chance = prop
            .read_once(event, coin)
            .or_else(compiled)
            .ok_or_else(|| too_large(self.sentence))?;
        let holds = prop.evaluate(event, |var| vars.holds(instance, var));

        // Instance k becomes "more than k of them succeed", a chain of independent variables.
        let mut so_many = Lit::TRUE;
        // A caller may ground the premise too, after the whole body. Its atoms are the same ones.
        vars.lumped = vars.lumped.max((trials - 1) * read.len());
        for (k, coin) in binomial_coins(chance, trials, coins)
            .into_iter()
            .enumerate()
        {
            let var = vars.number(vars.atoms[first], Column::of_lump(k), || None);
            vars.lumps.insert(var, (coin, holds));
            let more = prop.var(var);
            so_many = prop.and(vec![so_many, more]);
            parts.push(so_many.flip(universal));
        }
        Ok(())
    }

    fn size(&self, sort: usize) -> usize {
        self.instance.size(sort)
    }

    fn reads_all(&self) -> bool {
        self.instance.any_skips || !self.fold_certain
    }
}
