//! From a propositional formula to constraints.
//!
//! A formula of few variables becomes its prime implicates, with mutual exclusions merged into "at
//! most one". These need no new variables, propagate fully, and have a tight linear relaxation.
//! Larger formulas get Tseitin's encoding.

use rustc_hash::FxHashMap;

use super::{Constraints, Literal};
use crate::logic::{Lit, Node, Prop};

/// The truth table of each of six variables.
const COLUMNS: [u64; 6] = [
    0xaaaa_aaaa_aaaa_aaaa,
    0xcccc_cccc_cccc_cccc,
    0xf0f0_f0f0_f0f0_f0f0,
    0xff00_ff00_ff00_ff00,
    0xffff_0000_ffff_0000,
    0xffff_ffff_0000_0000,
];

#[derive(Default)]
pub(crate) struct Encoder {
    by_table: FxHashMap<u64, Constraints>,
    tables: Vec<u64>,
    defined: Vec<Option<Literal>>,
}

impl Encoder {
    /// Requires `root`, whose variable `v` stands for `vars[v]`.
    pub fn require(&mut self, prop: &Prop, root: Lit, vars: &[Literal], out: &mut Constraints) {
        if vars.len() > COLUMNS.len() {
            self.forget(prop);
            return self.assert(prop, root, vars, out);
        }
        let table = self.truth_table(prop, root);
        let pattern = self
            .by_table
            .entry(table)
            .or_insert_with(|| implicates(table));
        out.contradictory |= pattern.contradictory;
        for (literals, least) in pattern.iter() {
            out.require(
                least,
                literals
                    .iter()
                    .map(|literal| vars[literal.var()].flip(!literal.value())),
            );
        }
    }

    /// A literal that holds just when `root` does.
    pub fn define(
        &mut self,
        prop: &Prop,
        root: Lit,
        vars: &[Literal],
        out: &mut Constraints,
    ) -> Literal {
        self.forget(prop);
        self.literal(prop, root, vars, out)
    }

    fn forget(&mut self, prop: &Prop) {
        self.defined.clear();
        self.defined.resize(prop.nodes().len(), None);
    }

    fn truth_table(&mut self, prop: &Prop, root: Lit) -> u64 {
        self.tables.clear();
        let signed = |table: u64, lit: Lit| if lit.is_negated() { !table } else { table };
        for node in &prop.nodes()[..=root.node()] {
            let parts = || {
                node.parts()
                    .iter()
                    .map(|&part| signed(self.tables[part.node()], part))
            };
            self.tables.push(match *node {
                Node::True => u64::MAX,
                Node::Var(var) => COLUMNS[var as usize],
                Node::And(_) => parts().fold(u64::MAX, |all, part| all & part),
                Node::Xor(_) => parts().fold(0, |odd, part| odd ^ part),
                Node::Count { least, most, .. } => (0..64)
                    .filter(|row| {
                        (least..=most)
                            .contains(&parts().filter(|part| part >> row & 1 == 1).count())
                    })
                    .fold(0, |table, row| table | 1 << row),
            });
        }
        signed(self.tables[root.node()], root)
    }

    fn assert(&mut self, prop: &Prop, root: Lit, vars: &[Literal], out: &mut Constraints) {
        match (&prop.nodes()[root.node()], root.is_negated()) {
            (Node::True, negated) => out.contradictory |= negated,
            (Node::And(parts), false) => parts
                .iter()
                .for_each(|&part| self.assert(prop, part, vars, out)),
            (Node::Count { least, most, parts }, false) => {
                let parts = self.literals(prop, parts, vars, out);
                out.require_between(*least, *most, &parts);
            }
            _ => {
                let mut clause = Vec::new();
                let mut open = vec![root];
                while let Some(lit) = open.pop() {
                    match &prop.nodes()[lit.node()] {
                        Node::And(parts) if lit.is_negated() => {
                            open.extend(parts.iter().map(|&part| !part))
                        }
                        _ => clause.push(self.literal(prop, lit, vars, out)),
                    }
                }
                clause.sort_unstable();
                clause.dedup();
                if clause.windows(2).all(|pair| pair[0] != !pair[1]) {
                    out.require(1, clause);
                }
            }
        }
    }

    fn literals(
        &mut self,
        prop: &Prop,
        parts: &[Lit],
        vars: &[Literal],
        out: &mut Constraints,
    ) -> Vec<Literal> {
        parts
            .iter()
            .map(|&part| self.literal(prop, part, vars, out))
            .collect()
    }

    fn literal(
        &mut self,
        prop: &Prop,
        lit: Lit,
        vars: &[Literal],
        out: &mut Constraints,
    ) -> Literal {
        if let Some(literal) = self.defined[lit.node()] {
            return literal.flip(lit.is_negated());
        }
        let node = &prop.nodes()[lit.node()];
        let parts = self.literals(prop, node.parts(), vars, out);
        let literal = match *node {
            Node::Var(var) => vars[var as usize],
            Node::True | Node::And(_) => out.and(&parts),
            Node::Xor(_) => out.xor(parts[0], parts[1]),
            Node::Count { least, most, .. } => {
                let enough = (least > 0).then(|| out.at_least(least, &parts));
                let not_too_many = (most < parts.len()).then(|| !out.at_least(most + 1, &parts));
                out.and(&enough.into_iter().chain(not_too_many).collect::<Vec<_>>())
            }
        };
        self.defined[lit.node()] = Some(literal);
        literal.flip(lit.is_negated())
    }
}

/// Constraints over six variables that have the truth table `table`.
fn implicates(table: u64) -> Constraints {
    let (pairs, others): (Vec<_>, Vec<_>) = prime_implicates(table)
        .into_iter()
        .partition(|clause| clause.len() == 2);

    let mut out = Constraints::over(COLUMNS.len());
    for clause in others {
        out.require(1, clause);
    }
    // If every two of some literals form a clause, then at most one of them fails.
    for clique in cover_by_cliques(&pairs) {
        out.require(clique.len() - 1, clique);
    }
    out
}

/// The clauses that follow from `table`, and would not without any one of their literals.
fn prime_implicates(table: u64) -> Vec<Vec<Literal>> {
    let rows = |literal: Literal| {
        if literal.value() {
            COLUMNS[literal.var()]
        } else {
            !COLUMNS[literal.var()]
        }
    };

    // Six variables have only 729 clauses, so all are tried.
    let mut clauses: Vec<Vec<Literal>> = vec![Vec::new()];
    for var in 0..COLUMNS.len() {
        for index in 0..clauses.len() {
            let longer = [false, true]
                .map(|value| [&clauses[index][..], &[Literal::new(var, value)]].concat());
            clauses.extend(longer);
        }
    }

    let follows = |clause: &[Literal], without: Option<Literal>| {
        clause
            .iter()
            .filter(|&&literal| Some(literal) != without)
            .fold(table, |left, &l| left & !rows(l))
            == 0
    };
    clauses.retain(|clause| {
        follows(clause, None) && !clause.iter().any(|&literal| follows(clause, Some(literal)))
    });
    clauses
}

/// Maximal cliques, found greedily, that between them hold each of the `pairs`.
fn cover_by_cliques(pairs: &[Vec<Literal>]) -> Vec<Vec<Literal>> {
    let mut cliques: Vec<Vec<Literal>> = Vec::new();
    for pair in pairs {
        if cliques
            .iter()
            .any(|clique| pair.iter().all(|literal| clique.contains(literal)))
        {
            continue;
        }

        let mut clique = pair.clone();
        for &next in pairs.iter().flatten() {
            if clique.iter().all(|&member| {
                pairs
                    .iter()
                    .any(|pair| *pair == [member.min(next), member.max(next)])
            }) {
                clique.push(next);
            }
        }
        cliques.push(clique);
    }
    cliques
}
