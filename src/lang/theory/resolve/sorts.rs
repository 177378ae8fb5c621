//! Sort inference: whatever has a sort gets a slot, and slots that must agree are merged.

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::errors::{Result, distinct, twice};
use crate::DEFAULT_SORT;
use crate::base::text::thousands;
use crate::lang::syntax::ast::{Extent, Item, Name};
use crate::lang::syntax::{Diagnostic, Span};
use crate::lang::theory::{Members, RANGE_LIMIT};

pub(super) type Slot = usize;

fn members(sort: &Name, extent: &Extent) -> Result<Members> {
    match *extent {
        Extent::Range(low, high) if high - low >= RANGE_LIMIT => {
            let message = format!(
                "`{}` passes the limit of {} whole numbers",
                sort.text,
                thousands(RANGE_LIMIT as u128)
            );
            Err(Diagnostic::limit(sort.span, message)
                .help("for large or real values, declare a `number` relation"))
        }
        Extent::Range(low, high) if low <= high => Ok(Members::Range(low, high)),
        Extent::Listed(ref names) if !names.is_empty() => distinct("object", names)
            .map(|()| Members::Listed(names.iter().map(|name| name.text.clone()).collect())),
        _ => Err(
            Diagnostic::new(sort.span, format!("the sort `{}` is empty", sort.text))
                .help("write `0..9` with the smaller end first, or `{red, green}`"),
        ),
    }
}

pub(super) struct Sorts {
    pub names: Vec<String>,
    pub members: Vec<Option<Members>>,
    pub open_ranges: Vec<usize>,
    index: FxHashMap<String, (usize, Span)>,
    classes: UnionFind<Slot>,
    /// For the representative of each class: its sort, and the place that decided it.
    known: Vec<Option<(usize, Span)>>,
    /// What each slot was made for.
    spans: Vec<Span>,
}

impl Sorts {
    /// Two files may declare the same sort.
    pub fn declare(items: &[Item]) -> Result<Self> {
        let mut names = Vec::new();
        let mut index = FxHashMap::<String, (usize, Span)>::default();
        let mut all: Vec<Option<Members>> = Vec::new();
        let mut open = Vec::new();

        for item in items {
            let Item::Sorts(declared) = item else {
                continue;
            };
            for (name, extent) in declared {
                let is_open = matches!(extent, Some(Extent::Open));
                open.extend(is_open.then_some(name));
                let own = extent
                    .as_ref()
                    .filter(|_| !is_open)
                    .map(|extent| members(name, extent))
                    .transpose()?;
                match index.get(&name.text) {
                    Some(&(_, first)) if first.file == name.span.file => {
                        return Err(twice("sort", name, first));
                    }
                    // Only one of the files need list the members, but two lists must agree.
                    Some(&(sort, _)) if all[sort].is_none() => all[sort] = own,
                    Some(&(sort, first)) if own.is_some() && all[sort] != own => {
                        return Err(twice("sort", name, first));
                    }
                    Some(_) => {}
                    None => {
                        all.push(own);
                        index.insert(name.text.clone(), (names.len(), name.span));
                        names.push(name.text.clone());
                    }
                }
            }
        }

        let mut open_ranges = Vec::new();
        for name in open {
            let (sort, first) = index[&name.text];
            if all[sort].is_some() {
                return Err(twice("sort", name, first));
            }
            open_ranges.push(sort);
        }

        if names.is_empty() {
            names.push(DEFAULT_SORT.to_owned());
            all.push(None);
        }
        Ok(Self {
            names,
            members: all,
            open_ranges,
            index,
            classes: UnionFind::new_empty(),
            known: Vec::new(),
            spans: Vec::new(),
        })
    }

    /// A slot for the thing at `span`, whose sort is still open.
    pub fn open(&mut self, span: Span) -> Slot {
        self.known.push(None);
        self.spans.push(span);
        self.classes.new_set()
    }

    /// A slot of the sort called `name`.
    pub fn named(&mut self, name: &Name) -> Result<Slot> {
        let sort = match self.index.get(&name.text) {
            Some(&(sort, _)) => sort,
            None if name.text == self.names[0] => 0,
            None => {
                return Err(
                    Diagnostic::new(name.span, format!("unknown sort `{}`", name.text))
                        .help(format!("declare it: `sort {}`", name.text))
                        .suggest(&name.text, self.names.iter().map(String::as_str)),
                );
            }
        };
        let slot = self.open(name.span);
        self.known[slot] = Some((sort, name.span));
        Ok(slot)
    }

    pub fn sort(&self, slot: Slot) -> Option<usize> {
        let only = (self.names.len() == 1).then_some(0);
        self.known[self.classes.find(slot)]
            .map(|(sort, _)| sort)
            .or(only)
    }

    /// The objects of the slot's sort, if that is known by now and the theory gives them.
    pub fn members_of(&self, slot: Slot) -> Option<&Members> {
        self.members[self.sort(slot)?].as_ref()
    }

    /// Whether the slot's sort is known to list an object of this name.
    pub fn lists(&self, slot: Slot, name: &str) -> bool {
        matches!(self.members_of(slot), Some(members @ Members::Listed(_)) if members.contains(name))
    }

    pub fn any_lists(&self, name: &str) -> bool {
        self.members
            .iter()
            .flatten()
            .any(|members| matches!(members, Members::Listed(_)) && members.contains(name))
    }

    pub fn is_whole(&self, slot: Slot) -> bool {
        self.is_open_range(slot) || matches!(self.members_of(slot), Some(Members::Range(..)))
    }

    fn is_open_range(&self, slot: Slot) -> bool {
        self.sort(slot)
            .is_some_and(|sort| self.open_ranges.contains(&sort))
    }

    /// Whether the two are different sorts of whole numbers, whose objects are matched by value.
    pub fn are_distinct_number_sorts(&self, a: Slot, b: Slot) -> bool {
        self.is_whole(a) && self.is_whole(b) && self.sort(a) != self.sort(b)
    }

    /// A new slot that has the sort of `slot`.
    pub fn alike(&mut self, name: &Name, slot: Slot) -> Result<Slot> {
        let new = self.open(name.span);
        self.unify(name, new, slot).map(|()| new)
    }

    /// Refuses an object that the slot's sort is known not to have.
    pub fn admit(&self, name: &str, span: Span, slot: Slot) -> Result<()> {
        let widest = self.is_open_range(slot).then_some(&Members::WIDEST);
        let Some((members, sort)) = widest
            .or(self.members_of(slot))
            .filter(|members| !members.contains(name))
            .zip(self.sort(slot))
        else {
            return Ok(());
        };
        let error = Diagnostic::new(
            span,
            format!("the sort `{}` has no object `{name}`", self.names[sort]),
        );
        Err(match members {
            Members::Range(low, high) => {
                error.help(format!("it has the whole numbers from {low} to {high}"))
            }
            Members::Listed(names) => error
                .help("add it to the sort's list")
                .suggest(name, names.iter().map(String::as_str)),
        })
    }

    /// Records that `name`, whose slot is `slot`, is used where the sort of `wanted` is needed.
    pub fn unify(&mut self, name: &Name, slot: Slot, wanted: Slot) -> Result<()> {
        let slot = self.classes.find_mut(slot);
        let wanted = self.classes.find_mut(wanted);
        match (self.known[slot], self.known[wanted]) {
            (Some((had, first)), Some((needs, _))) if had != needs => {
                let had = &self.names[had];
                let needs = &self.names[needs];
                let message = format!(
                    "`{}` is used with two sorts, `{had}` and `{needs}`",
                    name.text
                );
                return Err(Diagnostic::new(name.span, message)
                    .label(format!("`{needs}` here"))
                    .also(first, format!("`{had}` here"))
                    .help("check the order of the arguments, or use two variables"));
            }
            (Some(_), Some(_)) => {}
            // Classes with a sort are kept apart, so that each remembers the use that decided it.
            (None, Some((sort, _))) => self.known[slot] = Some((sort, name.span)),
            (Some((sort, _)), None) => self.known[wanted] = Some((sort, name.span)),
            (None, None) => drop(self.classes.union(slot, wanted)),
        }
        Ok(())
    }

    /// The sort of every slot.
    pub fn settle(&self) -> Result<Vec<usize>> {
        let undecided = |slot: Slot| {
            Diagnostic::new(self.spans[slot], "nothing says which sort this has").help(format!(
                "give a variable its sort, as in `forall x: {}.`",
                self.names[0]
            ))
        };
        (0..self.spans.len())
            .map(|slot| self.sort(slot).ok_or_else(|| undecided(slot)))
            .collect()
    }
}
