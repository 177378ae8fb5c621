//! Theories: named first-order sentences over a signature of sorts and relations.

pub(crate) mod columns;
mod derived;
mod dimacs;
#[cfg(feature = "lsp")]
pub(crate) mod draft;
mod expectation;
mod formula;
mod imports;
mod load;
mod merge;
pub(crate) mod naming;
#[cfg(feature = "python")]
mod padding;
mod print;
mod resolve;
mod rewrite;
mod select;
mod shipped;
mod tptp;
mod value;

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

pub(crate) use derived::{Definition, Recursion};
pub(crate) use expectation::{Expectation, Expected, WorldAtom};
pub(crate) use formula::{Atom, Count, Formula, Quantified, Quantifier, Term};
pub(crate) use print::{Notation, show};
pub(crate) use rewrite::NEARLY_EVEN;
pub use shipped::ShippedTheory;
pub(crate) use value::{Operator, Order, Test, Value};

pub(crate) use super::syntax::Attributes;

/// The name of the one sort of a theory that declares none.
pub const DEFAULT_SORT: &str = "objects";

/// The most whole numbers in a sort.
const RANGE_LIMIT: i64 = 1_000_000;

/// A list of named sentences, with the sorts and relations that they speak of.
#[derive(Clone, Debug)]
pub struct Theory {
    pub(crate) name: Option<String>,
    /// Never empty: [`DEFAULT_SORT`] alone where none is declared.
    pub(crate) sorts: Vec<String>,
    /// By sort, its objects if the theory gives them.
    pub(crate) members: Vec<Option<Members>>,
    /// The sorts declared as `0..`. They have no members, since the data says where they end.
    pub(crate) open_ranges: Vec<usize>,
    /// Those that have names, and then the [hidden](Relation::is_hidden) ones.
    pub(crate) relations: Vec<Relation>,
    /// Each relation by each of its names, once one is looked for.
    pub(crate) by_name: Arc<OnceLock<FxHashMap<String, usize>>>,
    /// A categorical variable comes after that of its parent.
    pub(crate) categoricals: Vec<Categorical>,
    /// Pairs of relations, each of which is the other with its last two arguments swapped.
    pub(crate) mirrors: Vec<[usize; 2]>,
    pub(crate) constants: Vec<Constant>,
    pub(crate) sentences: Vec<Sentence>,
    pub(crate) warnings: Vec<String>,
    /// The free variables whose names are words, each with its place. The data may show that an
    /// object was meant.
    pub(crate) words: Vec<(String, Variable)>,
    /// Whether it was read from DIMACS, whose variables are the columns of a matrix that does not
    /// name them.
    pub(crate) is_dimacs: bool,
    /// Whether its relations were declared, and not inferred from their use.
    pub(crate) is_declared: bool,
    /// Its own patterns and definitions as written, which a claim about it may use.
    pub(crate) library: String,
    pub(crate) expectations: Vec<Expectation>,
}

/// The objects of a sort that needs no data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Members {
    /// Whole numbers, both ends included.
    Range(i64, i64),
    Listed(Vec<String>),
}

/// Where a relation's atoms come from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Origin {
    Data,
    /// The theory lists them, with their numbers.
    Written(Vec<(Vec<String>, f64)>),
    /// A comparison of numbers.
    Test(Test),
    /// A comparison of numbers that nothing fixes, and so an atom at even odds.
    OpenTest(Test),
    /// The atoms of this relation that are one variable with their mirrors.
    Aliases(usize),
    /// The atoms that the data lists for this relation.
    Listed(usize),
    /// The closure of another relation. With one argument, it says that a path leads from that
    /// object to itself.
    Paths(usize),
    Defined(Box<Definition>),
    /// Every atom has this logit.
    Bernoulli(f64),
    /// One atom with this probability, which counts as true whatever that is: that a grounding is
    /// enforced.
    Enforced(f64),
}

// The numbers of a theory are never NaN.
impl Eq for Origin {}
impl Eq for Relation {}

/// A relation of a theory's signature.
#[derive(Clone, Debug, PartialEq)]
pub struct Relation {
    /// The declared name, then each one after `as`.
    pub(crate) names: Vec<String>,
    pub(crate) sorts: Vec<usize>,
    /// Whether its atoms are known, as numbers are too.
    pub(crate) given: bool,
    pub(crate) number: bool,
    /// Whether it is of numbers that nothing fixes; see [`Theory::opened`].
    pub(crate) unknown: bool,
    pub(crate) origin: Origin,
    /// The belief in its unlisted atoms, unless the run gives one.
    pub(crate) missing: Option<f64>,
    /// For an outcome of a categorical variable that stands under another relation. Its table is
    /// then of chances given that one.
    pub(crate) parent: Option<usize>,
}

/// Atoms of which exactly one is true: the outcomes of a softmax. No relation is in two categorical
/// variables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Categorical {
    /// For each tuple, one of these relations holds. They have the same sorts.
    Relations(Vec<usize>),
    /// For each choice of the other arguments, one object at `position` makes the relation hold.
    Argument { relation: usize, position: usize },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Constant {
    pub name: String,
    pub sort: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Variable {
    pub name: String,
    pub sort: usize,
}

/// One named rule of a theory.
#[derive(Clone, Debug, PartialEq)]
pub struct Sentence {
    pub(crate) name: String,
    pub(crate) group: String,
    /// The leading variables, then those of inner quantifiers. Each is bound once.
    pub(crate) variables: Vec<Variable>,
    /// How many variables a grounding assigns: the free ones and those of leading `forall`s.
    pub(crate) leading: usize,
    /// How many of those, the last, are fixed by the others and so are not shown; see
    /// [`Self::flattened`].
    pub(crate) determined: usize,

    pub(crate) attributes: Attributes,
    /// The leading guards, conjoined.
    pub(crate) guard: Formula,
    pub(crate) body: Formula,
    /// The rule as its author wrote it, without its name.
    pub(crate) text: String,
    /// `file:line`, for messages.
    pub(crate) origin: String,
}

impl Theory {
    /// A theory over one sort that says nothing yet.
    pub(crate) fn over(relations: Vec<Relation>) -> Self {
        let (
            name,
            by_name,
            categoricals,
            mirrors,
            constants,
            sentences,
            warnings,
            words,
            library,
            expectations,
        ) = Default::default();
        let sorts = vec![DEFAULT_SORT.to_owned()];
        let members = vec![None];
        Self {
            name,
            sorts,
            members,
            open_ranges: Vec::new(),
            relations,
            by_name,
            categoricals,
            mirrors,
            constants,
            sentences,
            warnings,
            words,
            is_dimacs: false,
            is_declared: true,
            library,
            expectations,
        }
    }

    /// The name after `theory`, if there is one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The names of the sorts; [`DEFAULT_SORT`] alone where none is declared.
    pub fn sorts(&self) -> &[String] {
        &self.sorts
    }

    /// The relations, in the order declared or first used.
    pub fn relations(&self) -> &[Relation] {
        &self.relations[..self
            .relations
            .partition_point(|relation| !relation.is_hidden())]
    }

    /// The sentences, in the file's order.
    pub fn sentences(&self) -> &[Sentence] {
        &self.sentences
    }

    /// What is legal but probably not meant, such as a quantified variable that is never used.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The index of the relation that goes by `name`.
    pub(crate) fn relation_named(&self, name: &str) -> Option<usize> {
        let names = || {
            self.relations()
                .iter()
                .enumerate()
                .flat_map(|(place, own)| own.names.iter().map(move |name| (name.clone(), place)))
        };
        self.by_name
            .get_or_init(|| names().collect())
            .get(name)
            .copied()
    }

    /// The index of the categorical variable that has `relation`'s atoms among its outcomes.
    pub(crate) fn categorical_of(&self, relation: usize) -> Option<usize> {
        self.categoricals
            .iter()
            .position(|categorical| categorical.relations().contains(&relation))
    }

    /// The relations that share a categorical variable with `relation`, itself among them, or else
    /// it alone.
    pub(crate) fn family(&self, relation: usize) -> Vec<usize> {
        self.categorical_of(relation).map_or_else(
            || vec![relation],
            |categorical| self.categoricals[categorical].relations().to_vec(),
        )
    }

    /// Each mirrored relation, once, with its mirror.
    pub(crate) fn mirror_directions(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let both_ways = self.mirrors.iter().flat_map(|&[a, b]| [[a, b], [b, a]]);
        both_ways
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
    }

    /// The relations of beliefs that a sentence reads, through closures and definitions too.
    pub(crate) fn beliefs_read(&self, sentence: &Sentence) -> Vec<usize> {
        let mut relations: Vec<usize> = sentence
            .atoms()
            .iter()
            .flat_map(|atom| self.beliefs_behind(atom.relation))
            .collect();
        relations.sort_unstable();
        relations.dedup();
        relations
    }

    /// Whether a sentence reads facts or numbers that come from the data.
    pub(crate) fn reads_known_data(&self, sentence: &Sentence) -> bool {
        let is_data = |relation: usize| {
            self.relations[relation].given && self.relations[relation].origin == Origin::Data
        };
        sentence.atoms().iter().any(|atom| {
            is_data(atom.relation) || self.all_inputs(atom.relation).into_iter().any(is_data)
        })
    }

    /// The argument that picks an outcome, if the relation is a categorical variable over one.
    pub(crate) fn outcome_position(&self, relation: usize) -> Option<usize> {
        if let Categorical::Argument { position, .. } =
            self.categoricals[self.categorical_of(relation)?]
        {
            Some(position)
        } else {
            None
        }
    }

    /// Each sentence's weight in the theory loss: its share of its group's.
    pub(crate) fn weights(&self) -> Vec<f64> {
        let own = |sentence: &Sentence| sentence.attributes.weight.unwrap_or(1.0);
        let mut sums: FxHashMap<&str, f64> = Default::default();
        self.sentences
            .iter()
            .for_each(|sentence| *sums.entry(&sentence.group).or_default() += own(sentence));
        let share = |sentence: &Sentence| own(sentence) / sums[sentence.group.as_str()];
        self.sentences
            .iter()
            .map(|sentence| share(sentence) * sentence.attributes.group_weight.unwrap_or(1.0))
            .collect()
    }

    /// By sort, the objects that constants and listed facts name.
    pub(crate) fn named_objects(&self) -> Vec<Vec<String>> {
        let facts = self.relations.iter().flat_map(|relation| {
            let facts = if let Origin::Written(facts) = &relation.origin {
                &facts[..]
            } else {
                &[]
            };
            facts
                .iter()
                .flat_map(|(objects, _)| relation.sorts.iter().copied().zip(objects))
        });
        let mut named = vec![Vec::new(); self.sorts.len()];
        let mut seen = rustc_hash::FxHashSet::default();
        let all = self
            .constants
            .iter()
            .map(|constant| (constant.sort, &constant.name))
            .chain(facts);
        all.filter(|&object| seen.insert(object))
            .for_each(|(sort, name)| named[sort].push(name.clone()));
        named
    }

    /// The whole numbers that a sort consists of, if it does.
    pub(crate) fn range(&self, sort: usize) -> Option<(i64, i64)> {
        if let Some(Members::Range(low, high)) = self.members[sort] {
            Some((low, high))
        } else {
            None
        }
    }

    pub(crate) fn is_open_range(&self, sort: usize) -> bool {
        self.open_ranges.contains(&sort)
    }

    /// What an outcome under a parent means: that it is drawn, and that the parent is true.
    pub(crate) fn with_ancestors(&self, atom: &Atom) -> Formula {
        let parent = |atom: &Atom| {
            Some(Atom {
                relation: self.relations[atom.relation].parent?,
                args: self.parent_args(atom.relation, &atom.args),
            })
        };
        Formula::And(
            std::iter::successors(Some(atom.clone()), parent)
                .map(Formula::Atom)
                .collect(),
        )
    }

    /// The arguments of the atom that an outcome with these `args` stands under.
    pub(crate) fn parent_args<T: Copy>(&self, relation: usize, args: &[T]) -> Vec<T> {
        let outcome = self.outcome_position(relation);
        args.iter()
            .enumerate()
            .filter(|&(place, _)| Some(place) != outcome)
            .map(|(_, &arg)| arg)
            .collect()
    }

    /// Whether the sentence keeps the value `truth` at a grounding when other objects of the `sorts`
    /// are taken away. A universal sentence keeps both values.
    pub(crate) fn survives_removal(
        &self,
        sorts: &[usize],
        sentence: &Sentence,
        truth: bool,
    ) -> bool {
        let shrinks = |&variable: &usize| sorts.contains(&sentence.variables[variable].sort);
        // Taking a number out of a range would change what the others are.
        let mut survives = !sorts.iter().any(|&sort| self.is_open_range(sort));
        sentence.body.walk_signed(Some(truth), &mut |part, sign| {
            survives &= match part {
                Formula::Quantified(inner) if inner.variables.iter().any(shrinks) => {
                    let (least, most) = inner.quantifier.range();
                    match sign {
                        Some(true) => least == 0,
                        Some(false) => most == usize::MAX,
                        None => false,
                    }
                }
                Formula::Atom(atom) if self.reads_definition(atom.relation) => false,
                Formula::Atom(atom) if self.doubtful_paths(atom.relation).is_some() => {
                    sign == Some(false) || !sorts.contains(&self.relations[atom.relation].sorts[0])
                }
                _ => true,
            }
        });
        survives
    }

    /// Whether a sentence compares numbers that nothing fixes.
    pub(crate) fn has_open_comparisons(&self) -> bool {
        let is_open = |relation: &Relation| matches!(relation.origin, Origin::OpenTest(_));
        self.relations.iter().any(is_open)
            && self
                .relations
                .iter()
                .zip(self.used_relations())
                .any(|(relation, used)| used && is_open(relation))
    }

    /// Whether each relation is read by a sentence, or by a hidden relation that is, or shares a
    /// categorical variable with such a one.
    pub(crate) fn used_relations(&self) -> Vec<bool> {
        let mut used = vec![false; self.relations.len()];
        for atom in self.sentences.iter().flat_map(Sentence::atoms) {
            used[atom.relation] = true;
        }
        for (index, relation) in self
            .relations
            .iter()
            .enumerate()
            .skip(self.relations().len())
            .rev()
        {
            if used[index] {
                relation
                    .inputs()
                    .into_iter()
                    .for_each(|input| used[input] = true);
            }
        }
        for categorical in &self.categoricals {
            if categorical
                .relations()
                .iter()
                .any(|&relation| used[relation])
            {
                categorical
                    .relations()
                    .iter()
                    .for_each(|&relation| used[relation] = true);
            }
        }
        used
    }
}

impl Relation {
    /// The name that reports use: the last after `as`, or else the declared one.
    pub fn name(&self) -> &str {
        &self.names[self.names.len() - 1]
    }

    /// Every name that sentences and data may use.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Each argument's sort, as an index into [`Theory::sorts`].
    pub fn sorts(&self) -> &[usize] {
        &self.sorts
    }

    /// Whether it holds known facts, or numbers, and not beliefs.
    pub fn is_given(&self) -> bool {
        self.given
    }

    /// Whether it was declared with `number`.
    pub fn is_number(&self) -> bool {
        self.number
    }

    /// A relation of beliefs that the data gives.
    pub(crate) fn new(name: String, sorts: Vec<usize>) -> Self {
        Self {
            names: vec![name],
            sorts,
            given: false,
            number: false,
            unknown: false,
            origin: Origin::Data,
            missing: None,
            parent: None,
        }
    }

    /// Whether it stands for a part of a formula, and was not named by the theory's author.
    pub(crate) fn is_hidden(&self) -> bool {
        !matches!(self.origin, Origin::Data | Origin::Written(_))
    }

    /// The relations that it is computed from. A recursive definition is among its own.
    pub(crate) fn inputs(&self) -> Vec<usize> {
        match &self.origin {
            Origin::Test(test) | Origin::OpenTest(test) => test.reads(),
            &Origin::Paths(of) | &Origin::Listed(of) => vec![of],
            Origin::Defined(definition) => {
                let atoms = definition.sentence.atoms();
                atoms.iter().map(|atom| atom.relation).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Members {
    /// The most that an open range can have.
    pub const WIDEST: Self = Self::Range(0, RANGE_LIMIT - 1);

    /// The open range that ends at the largest of these objects. The error is a name that no such
    /// range has.
    pub fn up_to_largest<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self, &'a str> {
        let number = |name: &'a str| {
            name.parse()
                .ok()
                .filter(|_| Self::WIDEST.contains(name))
                .ok_or(name)
        };
        let largest = names
            .into_iter()
            .try_fold(-1, |most: i64, name| number(name).map(|own| most.max(own)))?;
        Ok(Self::Range(0, largest))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Range(low, high) => (high - low + 1) as usize,
            Self::Listed(names) => names.len(),
        }
    }

    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Range(low, high) => (*low..=*high).map(|number| number.to_string()).collect(),
            Self::Listed(names) => names.clone(),
        }
    }

    pub fn contains(&self, name: &str) -> bool {
        match self {
            Self::Range(low, high) => name.parse().is_ok_and(|number: i64| {
                (*low..=*high).contains(&number) && number.to_string() == name
            }),
            Self::Listed(names) => names.iter().any(|known| known == name),
        }
    }
}

impl Categorical {
    pub fn relations(&self) -> &[usize] {
        match self {
            Self::Relations(relations) => relations,
            Self::Argument { relation, .. } => std::slice::from_ref(relation),
        }
    }
}

impl Sentence {
    /// The sentence's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its group's name; its own if it stands outside any group.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// The rule as written.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The chance that a grounding is enforced: 1 for a hard rule, and less for a soft rule.
    pub fn strength(&self) -> f64 {
        self.attributes.strength.unwrap_or(1.0)
    }

    /// A sentence that no author wrote, whose `variables` are all leading but the last `inner`.
    pub(crate) fn made(name: String, sorts: &[usize], inner: usize, body: Formula) -> Self {
        let variables = sorts
            .iter()
            .zip(1..)
            .map(|(&sort, number)| Variable {
                name: format!("x{number}"),
                sort,
            })
            .collect();
        let (attributes, text, origin) = Default::default();
        Self {
            group: name.clone(),
            name,
            variables,
            leading: sorts.len() - inner,
            determined: 0,
            attributes,
            guard: Formula::Const(true),
            body,
            text,
            origin,
        }
    }

    /// The left side of a sentence that is an implication.
    pub(crate) fn premise(&self) -> Option<&Formula> {
        if let Formula::Implies(premise, _) = &self.body {
            Some(premise)
        } else {
            None
        }
    }

    /// Every occurrence of an atom in the guard and the body.
    pub(crate) fn atoms(&self) -> Vec<&Atom> {
        [self.guard.atoms(), self.body.atoms()].concat()
    }
}
