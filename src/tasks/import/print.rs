//! A draft as the text of a theory.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use super::draft::{Draft, Rule, Title};
use crate::base::text::{printable, thousands};
use crate::lang::syntax::lexical::spell;
use crate::lang::theory::naming::{Taken, word};
use crate::lang::theory::{Formula, Notation};

/// Past so many rules, each label is given once and not again beside its rules, which keeps the
/// text small.
const GLOSSED: usize = 5000;

/// Drops the rules that always hold, and those that are there twice.
pub(super) fn tidy(draft: &mut Draft) {
    let mut seen = FxHashSet::default();
    for Rule {
        title,
        body,
        strength,
    } in std::mem::take(&mut draft.rules)
    {
        let body = body.simplified();
        // A chain stays a chain, even where it says what a pattern does.
        let kind = if let Title::Of(_, "chain") = title {
            "chain"
        } else {
            ""
        };
        let about = match &title {
            Title::Of(symbol, _) | Title::Pattern(symbol, ..) => {
                draft.symbols[*symbol].name.clone()
            }
            Title::Own(name) => name.clone(),
        };
        if body == Formula::Const(true) {
            draft.skip("axiom that always holds", about);
        } else if seen.insert((kind, body.clone())) {
            draft.rules.push(Rule {
                title,
                body,
                strength,
            });
        } else if strength.is_some() {
            // A repeated axiom says nothing new, but a mined rule may come with another confidence.
            draft.skip("repeated rule", about);
        }
    }
}

/// What the data and the rules call each symbol that is used.
fn names(draft: &Draft, used: &[usize]) -> FxHashMap<usize, [String; 2]> {
    let (mut uses, mut taken) = (FxHashMap::<&str, usize>::default(), Taken::default());
    used.iter()
        .for_each(|&symbol| *uses.entry(&draft.symbols[symbol].name).or_default() += 1);
    let outer = |&symbol: &usize| {
        let symbol = &draft.symbols[symbol];
        taken.fresh(if uses[&*symbol.name] > 1 {
            &symbol.whole
        } else {
            &symbol.name
        })
    };
    let outer: Vec<String> = used.iter().map(outer).collect();
    let both = |(&symbol, outer): (&usize, String)| {
        let inner = if word(&outer) == outer {
            outer.clone()
        } else {
            taken.fresh(&word(&draft.symbols[symbol].name))
        };
        (symbol, [outer, inner])
    };
    used.iter().zip(outer).map(both).collect()
}

/// `sorted` puts the rules in the order of their names, for sources that have no order of their
/// own.
pub(super) fn text(draft: &Draft, source: &str, sorted: bool) -> String {
    let mut used = Vec::from_iter(draft.used());
    used.sort_by_key(|&symbol| {
        (
            draft.symbols[symbol].arity,
            &draft.symbols[symbol].name,
            &draft.symbols[symbol].whole,
        )
    });
    let (names, mut out) = (
        names(draft, &used),
        format!("# Imported from {}\n", printable(source)),
    );
    draft
        .preamble
        .iter()
        .for_each(|line| _ = writeln!(out, "# {line}"));
    draft.skipped.iter().for_each(|(kind, items)| {
        _ = writeln!(
            out,
            "# Not translated: {} ({})",
            printable(kind),
            thousands(items.len() as u128)
        )
    });

    // A label that only respells the name tells nothing.
    let letters = |text: &str| {
        text.to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
    };
    let label = |symbol: usize| {
        draft.symbols[symbol]
            .label
            .as_deref()
            .filter(|label| letters(label) != letters(&names[&symbol][1]))
    };
    let comment = |text: Option<String>| {
        text.map(|text| format!("  # {}", printable(&text)))
            .unwrap_or_default()
    };
    out.push('\n');
    let own_names: FxHashSet<&String> = names.values().flatten().collect();
    for &symbol in &used {
        // Reports use the last name.
        let [outer, inner] = &names[&symbol];
        let aliases = draft.symbols[symbol]
            .aliases
            .iter()
            .filter(|alias| !own_names.contains(alias));
        let mut all: Vec<&String> = Some(outer)
            .filter(|&outer| outer != inner)
            .into_iter()
            .chain(aliases)
            .chain([inner])
            .collect();
        let first = all.remove(0);
        let alias: String = all
            .iter()
            .map(|name| format!(" as {}", spell(name)))
            .collect();
        _ = writeln!(
            out,
            "relation {}/{}{alias}{}",
            spell(first),
            draft.symbols[symbol].arity,
            comment(label(symbol).map(str::to_owned))
        );
    }

    let name = |symbol: usize| {
        names.get(&symbol).map_or_else(
            || word(&draft.symbols[symbol].name),
            |names| names[1].clone(),
        )
    };
    let gloss = |symbol: usize| label(symbol).map_or_else(|| name(symbol), str::to_owned);
    let variable = |variable: usize| {
        ["x", "y", "z", "u", "v", "w"]
            .get(variable)
            .map_or(format!("x{}", variable + 1), |name| (*name).to_owned())
    };
    let show = |body: &Formula, relation: &dyn Fn(usize) -> String| {
        Notation {
            atom: &|number, args| Notation::applied(&relation(number), args),
            variable: &variable,
            sort: &|_| None,
            constant: &|constant| &draft.constants[constant].name,
        }
        .show(body)
    };
    let pattern = |rule: &Rule, name: &dyn Fn(usize) -> String| match rule.title {
        Title::Pattern(subject, kind, other) => Some(format!(
            "{} is {kind}{}",
            name(subject),
            other
                .map(|other| format!("({})", name(other)))
                .unwrap_or_default()
        )),
        _ => None,
    };
    let title = |rule: &Rule| match &rule.title {
        Title::Own(own) => word(own),
        Title::Pattern(subject, kind, Some(other)) => {
            format!("{}_{kind}_{}", name(*subject), name(*other))
        }
        Title::Of(subject, "is_a") => format!(
            "{}_is_a_{}",
            name(*subject),
            rule.body
                .atoms()
                .last()
                .map_or(String::new(), |atom| name(atom.relation))
        ),
        Title::Of(subject, kind) | Title::Pattern(subject, kind, None) => {
            format!("{}_{kind}", name(*subject))
        }
    };
    let mut lines: Vec<(String, String, &Rule)> = draft
        .rules
        .iter()
        .map(|rule| (title(rule), show(&rule.body, &name), rule))
        .collect();
    if sorted {
        lines.sort_by(|a, b| (&a.0, &a.1).cmp(&(&b.0, &b.1)));
    }
    out.push('\n');
    let mut taken = Taken::default();
    for (title, formula, rule) in lines {
        let claim = pattern(rule, &name).filter(|_| taken.claim(&title));
        let has_labels = draft.rules.len() <= GLOSSED
            && rule
                .body
                .atoms()
                .iter()
                .any(|atom| label(atom.relation).is_some());
        let words =
            has_labels.then(|| pattern(rule, &gloss).unwrap_or_else(|| show(&rule.body, &gloss)));
        let strength = rule
            .strength
            .filter(|&strength| strength < 1.0)
            .map(|strength| format!(" [strength {strength}]"))
            .unwrap_or_default();
        let line = claim.map_or_else(
            || format!("{}{strength}: {formula}", taken.fresh(&title)),
            |claim| claim + &strength,
        );
        _ = writeln!(out, "{line}{}", comment(words));
    }
    out
}
