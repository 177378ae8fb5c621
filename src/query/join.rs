//! The one join: the assignments that satisfy a cube of facts.
//!
//! It is the generic join of Ngo, Ré and Rudra (2014), which is optimal in the worst case.
//! Variables are bound one at a time. Each fact about the next one offers a row of objects; the
//! shortest row is walked, and the others are probed. So a cyclic rule costs no more than its
//! shorter side, however skewed the degrees are.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Cube, Fact};
use crate::lang::theory::{Atom, Term};

/// What planning a join needs to know of the atoms.
pub(crate) trait Indexer {
    type Index;
    fn constants(&self) -> &[u32];
    fn shape(&self, relation: usize) -> &[usize];
    /// About how many of the relation's atoms hold.
    fn count(&self, relation: usize) -> f64;
    /// An index from the arguments at `keys` to the one at `target`, if one can be had.
    fn index(&self, relation: usize, keys: &[usize], target: usize) -> Option<Self::Index>;
}

/// The atoms that hold while a join runs.
pub(crate) trait Facts<I> {
    /// `key` is the row-major number of the index's keys.
    fn row<'a>(&'a self, index: &'a I, key: u64) -> Row<'a>;
    /// `offset` is the row-major number of the atom. `first` is its first argument, or 0 if it has
    /// none, which spares a sparse table part of its search.
    fn contains(&self, relation: usize, first: u32, offset: u64) -> bool;
    /// Called at each step. False ends the search.
    #[inline(always)]
    fn go_on(&self) -> bool {
        true
    }
}

/// A set of objects.
#[derive(Clone, Copy)]
pub(crate) enum Row<'a> {
    /// Ascending, and perhaps with repeats. A [`Catalog`](super::Catalog)'s rows have none, and only
    /// those may be cut into windows: two windows would each visit a repeat that they share.
    Sorted(&'a [u32]),
    Bits(&'a [usize]),
}

const WORD: usize = usize::BITS as usize;

impl Row<'_> {
    #[inline(always)]
    fn contains(self, object: u32) -> bool {
        match self {
            // Without a branch, so that many are compared at once.
            Self::Sorted(objects) if objects.len() <= 32 => objects
                .iter()
                .fold(false, |found, &other| found | (other == object)),
            Self::Sorted(objects) => objects.binary_search(&object).is_ok(),
            Self::Bits(words) => words[object as usize / WORD] >> (object as usize % WORD) & 1 == 1,
        }
    }
}

/// The row-major number of some terms.
pub(super) struct Key {
    base: u64,
    /// Variables and their strides.
    pub parts: SmallVec<[(usize, u64); 2]>,
}

impl Key {
    fn new(terms: impl DoubleEndedIterator<Item = (Term, usize)>, constants: &[u32]) -> Self {
        let mut key = Self {
            base: 0,
            parts: SmallVec::new(),
        };
        let mut stride = 1u64;
        for (term, size) in terms.rev() {
            match term {
                Term::Variable(variable) => key.parts.push((variable, stride)),
                Term::Constant(constant) => key.base += u64::from(constants[constant]) * stride,
            }
            // The last product is never used, and may overflow.
            stride = stride.wrapping_mul(size as u64);
        }
        key
    }

    /// The key that is just the term's object.
    fn of_term(term: Term, constants: &[u32]) -> Self {
        Self::new([(term, 1)].into_iter(), constants)
    }

    #[inline(always)]
    pub fn of(&self, objects: &[u32]) -> u64 {
        self.parts
            .iter()
            .fold(self.base, |key, &(variable, stride)| {
                key + u64::from(objects[variable]) * stride
            })
    }
}

/// A fact whose variables are all bound.
enum Test {
    Same(Key, Key),
    Holds {
        relation: usize,
        first: Key,
        offset: Key,
    },
}

impl Test {
    fn new(indexer: &impl Indexer, fact: &Fact) -> Self {
        let term = |term: Option<&Term>| {
            Key::new(term.map(|&term| (term, 1)).into_iter(), indexer.constants())
        };
        match fact {
            Fact::Same(a, b) => Self::Same(term(Some(a)), term(Some(b))),
            &Fact::Holds(Atom { relation, ref args }) => {
                let offset = Key::new(
                    args.iter()
                        .copied()
                        .zip(indexer.shape(relation).iter().copied()),
                    indexer.constants(),
                );
                Self::Holds {
                    relation,
                    first: term(args.first()),
                    offset,
                }
            }
        }
    }
}

#[inline(always)]
fn pass<I>(tests: &[(Test, bool)], facts: &impl Facts<I>, objects: &[u32]) -> bool {
    tests.iter().all(|(test, wanted)| {
        *wanted
            == match test {
                Test::Same(a, b) => a.of(objects) == b.of(objects),
                Test::Holds {
                    relation,
                    first,
                    offset,
                } => facts.contains(*relation, first.of(objects) as u32, offset.of(objects)),
            }
    })
}

/// A row that the variable must be in, or must not.
pub(super) struct Source<I> {
    pub index: I,
    pub key: Key,
    pub wanted: bool,
}

/// How one variable is bound.
pub(super) struct Level<I> {
    pub variable: usize,
    /// The term that it equals, if any.
    copy: Option<Key>,
    pub sources: Vec<Source<I>>,
    tests: Vec<(Test, bool)>,
}

/// The objects that a level goes through.
#[derive(Clone, Copy)]
pub(super) enum Choices<'a> {
    Span(u32, usize),
    Listed(&'a [u32]),
}

impl Choices<'_> {
    #[inline(always)]
    pub fn len(self) -> usize {
        match self {
            Self::Span(_, len) => len,
            Self::Listed(objects) => objects.len(),
        }
    }

    #[inline(always)]
    pub fn get(self, place: usize) -> u32 {
        match self {
            Self::Span(first, _) => first + place as u32,
            Self::Listed(objects) => objects[place],
        }
    }
}

/// The rows that each choice is probed in, with the answer that is wanted.
pub(super) type Probes<'a> = SmallVec<[(Row<'a>, bool); 4]>;

impl<I> Level<I> {
    /// Takes from `cube` the facts whose last unbound variable is `variable`. `unbound` are those
    /// that later levels bind, and `lead` is the place of the fact for which [`narrowest`] chose it.
    fn new(
        indexer: &impl Indexer<Index = I>,
        cube: &mut Cube,
        unbound: &[usize],
        (variable, lead): (usize, Option<usize>),
    ) -> Self {
        let mut level = Self {
            variable,
            copy: None,
            sources: Vec::new(),
            tests: Vec::new(),
        };

        for (place, (fact, wanted)) in std::mem::take(cube).into_iter().enumerate() {
            let variables = fact.variables();
            let is_bound = !variables.iter().any(|other| unbound.contains(other));
            let is_lead = lead == Some(place);

            let is_enforced = match &fact {
                &Fact::Same(a, b) if is_lead => {
                    let other = if a == Term::Variable(variable) { b } else { a };
                    level.copy = Some(Key::of_term(other, indexer.constants()));
                    true
                }
                // An atom that must hold narrows the choices even before all its arguments are bound.
                Fact::Holds(atom) if variables.contains(&variable) && (is_bound || wanted) => {
                    level.add_source(indexer, atom, wanted, unbound, is_lead)
                }
                _ => false,
            };

            if !is_bound {
                cube.push((fact, wanted));
            } else if !is_enforced {
                level.tests.push((Test::new(indexer, &fact), wanted));
            }
        }
        level
    }

    /// Adds a row of the atom's relation, if one is of use. Returns whether that row decides the atom.
    /// It does not if an argument is unbound, or the variable stands twice, as in `R(x, x)`.
    fn add_source(
        &mut self,
        indexer: &impl Indexer<Index = I>,
        atom: &Atom,
        wanted: bool,
        unbound: &[usize],
        is_lead: bool,
    ) -> bool {
        let Atom { relation, ref args } = *atom;
        let own = Term::Variable(self.variable);
        let is_unbound = |term: Term| {
            term.variable()
                .is_some_and(|other| unbound.contains(&other))
        };
        let keys: Vec<usize> = (0..args.len())
            .filter(|&at| args[at] != own && !is_unbound(args[at]))
            .collect();
        let target = args.iter().position(|&term| term == own).unwrap_or(0);
        let decides = keys.len() + 1 == args.len();

        // That an object occurs somewhere in a relation is slow to probe, and the next level finds it
        // out.
        let is_useful = decides || wanted && (!keys.is_empty() || is_lead);
        if !is_useful {
            return false;
        }
        let Some(index) = indexer.index(relation, &keys, target) else {
            return false;
        };

        let terms = keys
            .iter()
            .map(|&at| (args[at], indexer.shape(relation)[at]));
        let key = Key::new(terms, indexer.constants());
        self.sources.push(Source { index, key, wanted });
        decides
    }

    /// The shortest row that the variable must be in, with the others in `probes`.
    #[inline(always)]
    pub fn open<'a>(
        &'a self,
        facts: &'a impl Facts<I>,
        size: usize,
        objects: &[u32],
        probes: &mut Probes<'a>,
    ) -> Choices<'a> {
        let mut choices = match &self.copy {
            Some(term) => Choices::Span(
                term.of(objects) as u32,
                usize::from(term.of(objects) < size as u64),
            ),
            None => Choices::Span(0, size),
        };
        for Source { index, key, wanted } in &self.sources {
            match facts.row(index, key.of(objects)) {
                Row::Sorted(row)
                    if *wanted && self.copy.is_none() && row.len() <= choices.len() =>
                {
                    if let Choices::Listed(longer) =
                        std::mem::replace(&mut choices, Choices::Listed(row))
                    {
                        probes.push((Row::Sorted(longer), true));
                    }
                }
                row => probes.push((row, *wanted)),
            }
        }

        // The variable may range over only the first objects of its sort.
        match choices {
            Choices::Listed(row) if row.last().is_some_and(|&last| last as usize >= size) => {
                Choices::Listed(&row[..row.partition_point(|&object| (object as usize) < size)])
            }
            _ => choices,
        }
    }

    /// Binds the variable, and says whether every fact allows it.
    #[inline(always)]
    pub fn take(
        &self,
        facts: &impl Facts<I>,
        probes: &Probes<'_>,
        object: u32,
        objects: &mut [u32],
    ) -> bool {
        objects[self.variable] = object;
        probes
            .iter()
            .all(|&(row, wanted)| row.contains(object) == wanted)
            && pass(&self.tests, facts, objects)
    }

    /// Whether every choice is taken.
    #[inline(always)]
    pub fn takes_all(&self, probes: &Probes<'_>) -> bool {
        probes.is_empty() && self.tests.is_empty()
    }
}

pub(crate) struct Join<I> {
    /// The facts that are settled from the start.
    tests: Vec<(Test, bool)>,
    pub(super) levels: Vec<Level<I>>,
}

impl<I> Join<I> {
    /// A join that binds `variables`. Any others in the cube must be bound when it runs.
    pub fn new(indexer: &impl Indexer<Index = I>, mut cube: Cube, variables: &[usize]) -> Self {
        let ready = cube.extract_if(.., |(fact, _)| {
            !fact.variables().iter().any(|v| variables.contains(v))
        });
        let mut join = Self {
            tests: ready
                .map(|(fact, wanted)| (Test::new(indexer, &fact), wanted))
                .collect(),
            levels: Vec::new(),
        };
        let mut open = variables.to_vec();
        while !open.is_empty() {
            let next = narrowest(indexer, &cube, &open);
            open.retain(|&variable| variable != next.0);
            join.levels
                .push(Level::new(indexer, &mut cube, &open, next));
        }
        join
    }

    /// The variables, in the order that they are bound.
    pub fn order(&self) -> Vec<usize> {
        self.levels.iter().map(|level| level.variable).collect()
    }

    pub fn begins(&self, facts: &impl Facts<I>, objects: &[u32]) -> bool {
        pass(&self.tests, facts, objects)
    }

    /// Visits each assignment, until `visit` returns false. Returns whether it saw them all.
    ///
    /// `sizes` says how many of its sort's first objects each variable ranges over.
    pub fn each(
        &self,
        facts: &impl Facts<I>,
        sizes: &[usize],
        objects: &mut [u32],
        visit: &mut impl FnMut(&mut [u32]) -> bool,
    ) -> bool {
        !self.begins(facts, objects)
            || self.descend(
                facts,
                sizes,
                0..self.levels.len(),
                0..usize::MAX,
                objects,
                visit,
            )
    }

    /// As [`Self::each`], for just some `levels`, and for a `window` of the choices at the first of
    /// them.
    pub fn descend(
        &self,
        facts: &impl Facts<I>,
        sizes: &[usize],
        levels: Range<usize>,
        window: Range<usize>,
        objects: &mut [u32],
        visit: &mut impl FnMut(&mut [u32]) -> bool,
    ) -> bool {
        let Some(level) = self.levels[levels.clone()].first() else {
            // With no level there is one assignment, and so a width of 1.
            return window.is_empty() || visit(objects);
        };

        let mut probes = Probes::new();
        let size = sizes[level.variable];
        let mut choices = level.open(facts, size, objects, &mut probes);
        // Where no row has narrowed the whole sort, rows of bits do so a word at a time.
        let sifted;
        if level.copy.is_none()
            && matches!(choices, Choices::Span(..))
            && probes.iter().any(|(row, _)| matches!(row, Row::Bits(_)))
        {
            sifted = sift(&probes, size);
            choices = Choices::Listed(&sifted);
        }

        let rest = levels.start + 1..levels.end;

        let window = window.start..window.end.min(choices.len());
        self.touch(facts, rest.start, choices, window.clone(), objects);

        let mut previous = None;
        for object in window.map(|place| choices.get(place)) {
            if !facts.go_on() {
                return false;
            }
            let is_repeat = previous.replace(object) == Some(object);
            if !is_repeat && level.take(facts, &probes, object, objects) {
                let whole = if rest.is_empty() {
                    visit(objects)
                } else {
                    self.descend(facts, sizes, rest.clone(), 0..usize::MAX, objects, visit)
                };
                if !whole {
                    return false;
                }
            }
        }
        true
    }

    /// Reads the start of the next level's rows under each of a few choices, so that the cache
    /// misses overlap.
    #[inline(always)]
    fn touch(
        &self,
        facts: &impl Facts<I>,
        next: usize,
        choices: Choices<'_>,
        window: Range<usize>,
        objects: &mut [u32],
    ) {
        let Some(level) = self
            .levels
            .get(next)
            .filter(|_| matches!(choices, Choices::Listed(_)))
        else {
            return;
        };
        let variable = self.levels[next - 1].variable;
        let mut touched = 0;
        for source in level
            .sources
            .iter()
            .filter(|source| source.key.parts.iter().any(|part| part.0 == variable))
        {
            for place in window.clone().take(32) {
                objects[variable] = choices.get(place);
                if let Row::Sorted(&[first, ..]) = facts.row(&source.index, source.key.of(objects))
                {
                    touched ^= first;
                }
            }
        }
        std::hint::black_box(touched);
    }

    /// Whether the objects, which are all bound, pass the levels from `first` on. The earlier
    /// levels, the sizes and [`Self::begins`] are for the caller to check.
    pub fn accepts(&self, facts: &impl Facts<I>, first: usize, objects: &[u32]) -> bool {
        self.levels[first..].iter().all(
            |Level {
                 variable,
                 copy,
                 sources,
                 tests,
             }| {
                let object = objects[*variable];
                copy.as_ref()
                    .is_none_or(|term| term.of(objects) == u64::from(object))
                    && sources.iter().all(|s| {
                        facts.row(&s.index, s.key.of(objects)).contains(object) == s.wanted
                    })
                    && pass(tests, facts, objects)
            },
        )
    }
}

/// The objects below `size` that the rows of bits allow, found a word at a time.
fn sift(probes: &Probes<'_>, size: usize) -> Vec<u32> {
    let mut objects = Vec::new();
    for place in 0..size.div_ceil(WORD) {
        let below_size = usize::MAX >> ((place + 1) * WORD).saturating_sub(size);
        let mut word = probes.iter().fold(below_size, |word, probe| match *probe {
            (Row::Bits(words), wanted) => word & if wanted { words[place] } else { !words[place] },
            (Row::Sorted(_), _) => word,
        });
        while word != 0 {
            objects.push((place * WORD) as u32 + word.trailing_zeros());
            word &= word - 1;
        }
    }
    objects
}

/// The open variable that is expected to have the fewest choices, and the place of the fact that
/// limits them.
fn narrowest(indexer: &impl Indexer, cube: &Cube, open: &[usize]) -> (usize, Option<usize>) {
    let unbound = |term: &Term| term.variable().filter(|variable| open.contains(variable));
    let offer = |(place, (fact, wanted)): (usize, &(Fact, bool))| match fact {
        _ if !wanted => None,
        // An equality with just one side unbound leaves one choice for no work, so it beats any row.
        Fact::Same(a, b) => Some((-1.0, unbound(a).xor(unbound(b))?, place)),
        Fact::Holds(atom) => {
            let keys = atom
                .args
                .iter()
                .zip(indexer.shape(atom.relation))
                .filter(|(term, _)| unbound(term).is_none());
            let rows: f64 = keys.map(|(_, &size)| size.max(1) as f64).product();
            Some((
                indexer.count(atom.relation) / rows,
                atom.args.iter().find_map(unbound)?,
                place,
            ))
        }
    };
    let best = cube
        .iter()
        .enumerate()
        .filter_map(offer)
        .min_by(|a, b| a.0.total_cmp(&b.0));
    best.map_or((open[0], None), |(_, variable, place)| {
        (variable, Some(place))
    })
}
