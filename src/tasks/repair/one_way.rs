//! Refuses a table that lists the pairs of a symmetric relation in one order only.
//!
//! The other order would get the belief of an unlisted atom, and so outvote every listed pair; or
//! it would be skipped, and the symmetry with it. Either way the repair would be of no use.

use std::time::Duration;

use crate::base::Clock;
use crate::base::text::printable;
use crate::data::instance::{Blank, Instance};
use crate::data::structure::Table;
use crate::engine::{Query, WorldSearch, find_world};
use crate::lang::theory::{Formula, Sentence, Term};
use crate::{Belief, Error, Result, ShippedTheory, Theory};

/// The share of the listed pairs that must lack their reverse. A few may be there twice by chance.
const ONE_WAY_SHARE: f64 = 0.9;

/// With fewer objects, rules that only ask for some partner would look like symmetry.
const OBJECTS: usize = 3;

/// The question is tiny, unless the theory lists a great many objects.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) fn refuse_one_way_tables(instance: &Instance<'_>, clock: &Clock) -> Result<()> {
    let theory = instance.theory;
    for (index, relation) in theory.relations().iter().enumerate() {
        let is_pairwise = matches!(relation.sorts[..], [.., a, b] if a == b);
        let has_mirror = theory
            .mirror_directions()
            .any(|[mirrored, _]| mirrored == index);
        if relation.given || !is_pairwise || has_mirror || !lists_one_way(&instance.tables[index]) {
            continue;
        }

        let Some(rules) = OwnRules::new(theory, index, clock.lasting(PATIENCE)) else {
            continue;
        };
        if rules.make_symmetric() {
            let name = printable(relation.name());
            let message = format!(
                "`{name}` must be symmetric, but the data lists its pairs in one order only, so \
                 the other order would not share their beliefs"
            );
            return Err(Error::data(message).help(cure(theory, &name, &rules)));
        }
    }
    Ok(())
}

fn cure(theory: &Theory, name: &str, rules: &OwnRules) -> String {
    let mut cure = format!("add `mirror {name}` to the theory");
    if rules.tie_pairs_to_diagonal() {
        // Otherwise each pair would still be charged for the unlisted atoms of its objects.
        cure += &format!(", with the rule `{name} is reflexive`");
    } else if let Some(shipped) = theory
        .name()
        .filter(|name| ShippedTheory::named(name).is_some())
    {
        cure += &format!(", as in 'import {shipped} mirror {name}'");
    }
    cure + "; or list both orders"
}

fn lists_one_way(table: &Table<'_>) -> bool {
    // An unlisted belief of a half is no evidence either way.
    if !table.is_sparse()
        || (Belief {
            value: table.fill,
            scale: table.scale,
        })
        .logit()
            == 0.0
    {
        return false;
    }

    let mut pairs = 0.0;
    let mut one_way = 0.0;
    for (offset, _) in table.entries() {
        let mut args = table.args(offset);
        let last = args.len() - 1;
        args.swap(last - 1, last);

        let reverse = table.offset(&args);
        pairs += f64::from(reverse != offset);
        one_way += f64::from(!table.lists(reverse));
    }
    one_way > ONE_WAY_SHARE * pairs
}

/// The hard rules that read one relation alone. What they imply is asked of a solver, so it does
/// not matter how they are worded.
struct OwnRules {
    theory: Theory,
    relation: usize,
    clock: Clock,
}

impl OwnRules {
    fn new(theory: &Theory, relation: usize, clock: Clock) -> Option<Self> {
        let mut theory = theory.hard_rules().into_owned();
        theory.sentences.retain(|sentence| {
            let atoms = sentence.atoms();
            !atoms.is_empty() && atoms.iter().all(|atom| atom.relation == relation)
        });
        (!theory.sentences.is_empty()).then_some(Self {
            theory,
            relation,
            clock,
        })
    }

    fn make_symmetric(&self) -> bool {
        let [a, b] = self.last_two();
        // A relation that can join no two objects is symmetric only for want of pairs.
        let joins_none = self
            .atom(a, b)
            .implies(Formula::Equal(Term::Variable(a), Term::Variable(b)));
        self.imply(self.atom(a, b).implies(self.atom(b, a))) && !self.imply(joins_none)
    }

    /// Whether an object is related to itself just if it is in some pair.
    fn tie_pairs_to_diagonal(&self) -> bool {
        let [a, b] = self.last_two();
        self.imply(self.atom(a, b).implies(self.atom(a, a))) && !self.imply(self.atom(a, a))
    }

    fn sorts(&self) -> &[usize] {
        &self.theory.relations[self.relation].sorts
    }

    fn last_two(&self) -> [usize; 2] {
        [self.sorts().len() - 2, self.sorts().len() - 1]
    }

    /// The relation, with these variables as its last two arguments.
    fn atom(&self, first: usize, second: usize) -> Formula {
        Formula::atom(
            self.relation,
            (0..self.sorts().len() - 2).chain([first, second]),
        )
    }

    /// False also if that cannot be told.
    fn imply(&self, claim: Formula) -> bool {
        let mut theory = self.theory.clone();
        let rules = theory.sentences.len();
        theory
            .sentences
            .push(Sentence::made("claim".to_owned(), self.sorts(), 0, claim));

        let search = Blank::new(&theory, None).and_then(|blank| {
            let query = Query {
                held: (0..rules).collect(),
                broken: Some(rules),
            };
            find_world(
                &theory,
                &blank,
                &blank.sizes(OBJECTS, &[])?,
                &[query],
                &self.clock,
            )
        });
        matches!(search, Ok(WorldSearch::NoWorld))
    }
}
