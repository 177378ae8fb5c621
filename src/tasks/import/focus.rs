//! Keeping only what a theory says about some of its symbols.
//!
//! An atom that is left out is replaced by what the kept symbols tell of it. Where it is a premise,
//! that is any kept symbol below it; where it is a conclusion, every kept symbol above it. So each
//! new rule follows from the old ones.

use rustc_hash::{FxHashMap, FxHashSet};

use super::draft::{Draft, Rule, Title};
use crate::lang::theory::{Atom, Count, Formula, Quantifier};

struct Focus<'a> {
    kept: &'a [bool],
    /// By symbol, those that imply it, and those that it implies.
    neighbours: [Vec<Vec<usize>>; 2],
    /// The nearest kept ones in each direction, as they are found.
    nearest: FxHashMap<(usize, bool), Vec<usize>>,
}

/// The pairs of symbols of which a rule says that the first implies the second.
fn implications(body: &Formula) -> Vec<[usize; 2]> {
    let parts = |formula: &'_ Formula, of_premise: bool| -> Vec<Atom> {
        let parts = match (formula, of_premise) {
            (Formula::Or(parts), true) | (Formula::And(parts), false) => &parts[..],
            _ => std::slice::from_ref(formula),
        };
        parts
            .iter()
            .filter_map(|part| {
                if let Formula::Atom(atom) = part {
                    Some(atom.clone())
                } else {
                    None
                }
            })
            .collect()
    };
    let ways = match body {
        Formula::Implies(a, b) => vec![(a, b)],
        Formula::Iff(a, b) => vec![(a, b), (b, a)],
        _ => Vec::new(),
    };
    let mut found = Vec::new();
    for (premise, conclusion) in ways {
        let conclusions = parts(conclusion, false);
        for a in parts(premise, true).iter().filter(|a| is_general(a)) {
            found.extend(
                conclusions
                    .iter()
                    .filter(|b| b.args == a.args)
                    .map(|b| [a.relation, b.relation]),
            );
        }
    }
    found
}

/// Whether its arguments are different variables.
fn is_general(atom: &Atom) -> bool {
    atom.args
        .iter()
        .enumerate()
        .all(|(place, term)| term.variable().is_some() && !atom.args[..place].contains(term))
}

pub(super) fn keep(draft: &mut Draft, kept: &[bool]) {
    let mut focus = Focus {
        kept,
        neighbours: [vec![Vec::new(); kept.len()], vec![Vec::new(); kept.len()]],
        nearest: FxHashMap::default(),
    };
    // A mined rule holds only so often, and that tells nothing of the rules made from it.
    let is_certain = |rule: &Rule| rule.strength.is_none_or(|strength| strength == 1.0);
    for [below, above] in draft
        .rules
        .iter()
        .filter(|rule| is_certain(rule))
        .flat_map(|rule| implications(&rule.body))
    {
        focus.neighbours[0][above].push(below);
        focus.neighbours[1][below].push(above);
    }

    for rule in std::mem::take(&mut draft.rules) {
        if rule.body.atoms().iter().all(|atom| kept[atom.relation]) {
            draft.rules.push(rule);
            continue;
        } else if !is_certain(&rule) {
            continue;
        }

        focus.rewrite(&rule, &mut draft.rules);
    }
}

impl Focus<'_> {
    /// Adds to `rules` what follows from `rule` about the kept symbols alone.
    fn rewrite(&mut self, rule: &Rule, rules: &mut Vec<Rule>) {
        let is_dropped_subsumption = |a: &Formula, b: &Formula| matches!((a, b), (Formula::Atom(a), Formula::Atom(b)) if !self.kept[a.relation] && a.args == b.args);
        let ways = match &rule.body {
            // The rules of the kept symbols below it say as much.
            Formula::Implies(a, b) if is_dropped_subsumption(a, b) => Vec::new(),
            Formula::Iff(a, b) => vec![
                Formula::Implies(a.clone(), b.clone()),
                Formula::Implies(b.clone(), a.clone()),
            ],
            body => vec![body.clone()],
        };

        for body in ways
            .iter()
            .flat_map(|way| split(self.bound(way, true).simplified()))
        {
            let Some(first) = body.atoms().first().map(|atom| atom.relation) else {
                continue;
            };
            let title = match &rule.title {
                Title::Own(name) => Title::Own(name.clone()),
                _ if !implications(&body).is_empty() => Title::Of(first, "is_a"),
                Title::Of(_, kind) => Title::Of(first, kind),
                Title::Pattern(..) => Title::Of(first, "rule"),
            };
            rules.push(Rule {
                title,
                body,
                strength: rule.strength,
            });
        }
    }
}

/// `a | b -> c & d` as four rules, so that each can be told from the others that say it. Those like
/// `a -> a` go.
fn split(body: Formula) -> Vec<Formula> {
    let Formula::Implies(premise, conclusion) = body else {
        return vec![body];
    };
    let conclusions = if let Formula::And(parts) = *conclusion {
        parts
    } else {
        vec![*conclusion]
    };
    let premises = match *premise {
        Formula::Or(parts)
            if conclusions
                .iter()
                .all(|part| matches!(part, Formula::Atom(_))) =>
        {
            parts
        }
        premise => vec![premise],
    };
    let is_idle = |a: &Formula, b: &Formula| {
        a == b
            || matches!((a, b), (Formula::And(parts), one) | (one, Formula::Or(parts)) if parts.contains(one))
    };
    premises
        .iter()
        .flat_map(|a| {
            conclusions
                .iter()
                .filter(move |b| !is_idle(a, b))
                .map(move |b| a.clone().implies(b.clone()))
        })
        .collect()
}

impl Focus<'_> {
    fn nearest(&mut self, symbol: usize, above: bool) -> &[usize] {
        self.nearest.entry((symbol, above)).or_insert_with(|| {
            let (mut open, mut seen, mut found) = (vec![symbol], FxHashSet::default(), Vec::new());
            while let Some(symbol) = open.pop() {
                for &next in self.neighbours[usize::from(above)][symbol]
                    .iter()
                    .filter(|&&next| seen.insert(next))
                {
                    if self.kept[next] {
                        found.push(next)
                    } else {
                        open.push(next)
                    }
                }
            }
            found.sort_unstable();
            found
        })
    }

    /// A formula of kept symbols that follows from this one, if it is to be `weaker`, or else
    /// implies it.
    fn bound(&mut self, formula: &Formula, weaker: bool) -> Formula {
        let mut each = |parts: &[Formula], weaker: bool| {
            parts.iter().map(|part| self.bound(part, weaker)).collect()
        };

        match formula {
            Formula::And(parts) => Formula::And(each(parts, weaker)),
            Formula::Or(parts) => Formula::Or(each(parts, weaker)),
            // Under a negation, an upper limit or a premise, the direction turns round.
            Formula::Count(Count::AtMost(k), parts) => {
                Formula::Count(Count::AtMost(*k), each(parts, !weaker))
            }
            Formula::Not(part) => self.bound(part, !weaker).negated(),
            Formula::Implies(a, b) => self.bound(a, !weaker).implies(self.bound(b, weaker)),
            _ if formula.atoms().iter().all(|atom| self.kept[atom.relation]) => formula.clone(),
            Formula::Atom(Atom { relation, args }) => {
                let parts = self.nearest(*relation, weaker).iter().map(|&relation| {
                    Formula::Atom(Atom {
                        relation,
                        args: args.clone(),
                    })
                });
                if weaker {
                    Formula::all(parts.collect())
                } else {
                    Formula::any(parts.collect())
                }
            }
            Formula::Quantified(inner) => {
                let direction = match inner.quantifier {
                    Quantifier::Counting(Count::Exactly(_)) => return Formula::Const(weaker),
                    Quantifier::Counting(Count::AtMost(_)) => !weaker,
                    _ => weaker,
                };
                let body = self.bound(&inner.body, direction).simplified();
                // Without its role, it would only say that such an object is somewhere in the data.
                let is_linked = body.terms().iter().any(|term| {
                    term.variable()
                        .is_none_or(|variable| !inner.variables.contains(&variable))
                });
                if is_linked {
                    Formula::quantified(inner.quantifier, inner.variables.clone(), body)
                } else {
                    Formula::Const(weaker)
                }
            }
            _ => Formula::Const(weaker),
        }
    }
}
