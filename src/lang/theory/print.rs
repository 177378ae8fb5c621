//! Theories and formulas as text that parses back to the same thing.

use std::fmt::{self, Display, Formatter};

use super::{
    Attributes, Categorical, Count, DEFAULT_SORT, Formula, Members, Origin, Quantifier, Relation,
    Sentence, Term, Theory, Value, Variable,
};
use crate::lang::syntax::ast::Connective;
use crate::lang::syntax::lexical::{quote, spell};

/// How tightly the operand of `!` must bind: more than any connective does.
const OPERAND: u8 = Connective::And as u8 + 2;

/// What the numbers in a formula are called.
#[derive(Clone, Copy)]
pub(crate) struct Notation<'a, 'b> {
    /// A relation with its arguments, as it is to be written.
    pub atom: &'a dyn Fn(usize, &[String]) -> String,
    pub variable: &'a dyn Fn(usize) -> String,
    /// A variable's sort, where it must be said.
    pub sort: &'a dyn Fn(usize) -> Option<&'b str>,
    pub constant: &'a dyn Fn(usize) -> &'b str,
}

impl Notation<'_, '_> {
    pub fn applied(name: &str, args: &[String]) -> String {
        if args.is_empty() {
            name.to_owned()
        } else {
            format!("{name}({})", args.join(", "))
        }
    }

    pub fn show(self, formula: &Formula) -> String {
        let mut printer = Printer {
            names: self,
            out: String::new(),
        };
        printer.formula(formula, 0);
        printer.out
    }
}

fn printed(
    theory: &Theory,
    sentence: &Sentence,
    print: impl FnOnce(&mut Printer<'_, '_>),
) -> String {
    let names = Notation {
        atom: &|relation, args| theory.write_atom(relation, args, |name| spell(name).into_owned()),
        variable: &|variable| sentence.variables[variable].name.clone(),
        sort: &|variable| {
            (theory.sorts.len() > 1).then(|| &*theory.sorts[sentence.variables[variable].sort])
        },
        constant: &|constant| &theory.constants[constant].name,
    };
    let mut printer = Printer {
        names,
        out: String::new(),
    };
    print(&mut printer);
    printer.out
}

/// With each outcome [under a parent](Theory::with_ancestors) as the one atom that it was.
fn as_written(theory: &Theory, formula: &Formula) -> Formula {
    let mut formula = formula.clone();
    formula.transform(&mut |part| {
        if let Formula::And(parts) = &*part
            && let [Formula::Atom(atom), _, ..] = &parts[..]
            && *part == theory.with_ancestors(atom)
        {
            *part = Formula::Atom(atom.clone());
        }
    });
    formula
}

/// A formula of `sentence`, as a theory would write it.
pub(crate) fn show(theory: &Theory, sentence: &Sentence, formula: &Formula) -> String {
    printed(theory, sentence, |printer| {
        printer.formula(&as_written(theory, formula), 0)
    })
}

/// The whole sentence without its name, its leading variables after a `forall`.
pub(super) fn rule(theory: &Theory, sentence: &Sentence) -> String {
    printed(theory, sentence, |printer| {
        if sentence.leading > 0 {
            printer.head(Quantifier::Forall, 0..sentence.leading, &sentence.guard);
        }
        printer.formula(&as_written(theory, &sentence.body), 0);
    })
}

fn words(count: Count) -> (&'static str, usize) {
    match count {
        Count::Exactly(k) => ("exactly", k),
        Count::AtMost(k) => ("atmost", k),
        Count::AtLeast(k) => ("atleast", k),
    }
}

fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

/// The connective at the top of `formula`, and its symbol.
fn connective(formula: &Formula) -> Option<(Connective, &'static str)> {
    Some(match formula {
        Formula::And(_) => (Connective::And, " & "),
        Formula::Xor(_) => (Connective::Xor, " xor "),
        Formula::Or(_) => (Connective::Or, " | "),
        Formula::Implies(..) => (Connective::Implies, " -> "),
        Formula::Iff(..) => (Connective::Iff, " <-> "),
        _ => return None,
    })
}

struct Printer<'a, 'b> {
    names: Notation<'a, 'b>,
    out: String,
}

impl Printer<'_, '_> {
    fn term(&self, term: Term) -> String {
        match term {
            Term::Variable(variable) => (self.names.variable)(variable),
            Term::Constant(constant) => quote((self.names.constant)(constant)),
        }
    }

    fn head(
        &mut self,
        quantifier: Quantifier,
        variables: impl Iterator<Item = usize>,
        guard: &Formula,
    ) {
        self.out += &match quantifier {
            Quantifier::Forall => "forall ".to_owned(),
            Quantifier::Exists => "exists ".to_owned(),
            Quantifier::Counting(count) => format!("exists {} {} ", words(count).0, words(count).1),
        };
        self.out += &listed(variables.map(|variable| {
            match ((self.names.variable)(variable), (self.names.sort)(variable)) {
                (name, None) => name,
                (name, Some(sort)) => format!("{name}: {}", spell(sort)),
            }
        }));
        if *guard != Formula::Const(true) {
            self.out += " where ";
            self.formula(guard, 0);
        }
        self.out += ". ";
    }

    /// Writes `formula`, in brackets if it binds less tightly than `least`. A quantifier binds at
    /// 0.
    fn formula(&mut self, formula: &Formula, least: u8) {
        let level = match connective(formula) {
            Some((connective, _)) => connective as u8 + 1,
            None if matches!(formula, Formula::Quantified(_)) => 0,
            None => OPERAND,
        };
        if level < least {
            self.out.push('(');
        }
        match connective(formula) {
            Some((connective, symbol)) => {
                for (index, part) in formula.parts().into_iter().enumerate() {
                    self.out += if index > 0 { symbol } else { "" };
                    let groups_this_way = connective == Connective::Implies && index > 0;
                    self.formula(part, level + u8::from(!groups_this_way));
                }
            }
            None => self.operand(formula),
        }
        if level < least {
            self.out.push(')');
        }
    }

    fn list(&mut self, opening: &str, parts: &[Formula]) {
        for (index, part) in parts.iter().enumerate() {
            self.out += if index > 0 { ", " } else { opening };
            self.formula(part, 0);
        }
        self.out.push(')');
    }

    fn operand(&mut self, formula: &Formula) {
        match formula {
            Formula::Const(value) => self.out += &value.to_string(),
            Formula::Atom(atom) => {
                let args: Vec<_> = atom.args.iter().map(|&term| self.term(term)).collect();
                self.out += &(self.names.atom)(atom.relation, &args);
            }
            Formula::Equal(a, b) => self.out += &format!("{} = {}", self.term(*a), self.term(*b)),
            Formula::Not(part) => match **part {
                Formula::Equal(a, b) => {
                    self.out += &format!("{} != {}", self.term(a), self.term(b))
                }
                _ => {
                    self.out.push('!');
                    self.formula(part, OPERAND);
                }
            },
            Formula::Count(count, parts) => {
                let (word, number) = words(*count);
                self.list(&format!("{word}({number}, "), parts);
            }
            Formula::Table { columns, rows } => {
                self.list("table(", columns);
                let letters = |row: &Vec<bool>| {
                    row.iter()
                        .map(|&v| if v { 'T' } else { 'F' })
                        .collect::<String>()
                };
                self.out += &format!(" {{ {} }}", listed(rows.iter().map(letters)));
            }
            Formula::Quantified(inner) => {
                self.head(
                    inner.quantifier,
                    inner.variables.iter().copied(),
                    &inner.guard,
                );
                self.formula(&inner.body, 0);
            }
            _ => self.formula(formula, 0),
        }
    }
}

impl Theory {
    /// An atom of any relation, a hidden one too. `spelt` says how to write a relation's name.
    pub(crate) fn write_atom(
        &self,
        relation: usize,
        args: &[String],
        spelt: fn(&str) -> String,
    ) -> String {
        match &self.relations[relation].origin {
            Origin::Test(test) => {
                let [left, right] = test.write(args, &|relation, args| {
                    self.write_atom(relation, args, spelt)
                });
                match test.sides[0] {
                    Value::Read(read, _) if !self.relations[read].number => left,
                    _ => format!("{left} {} {right}", test.order.symbol()),
                }
            }
            &Origin::Paths(of) => {
                format!(
                    "{}+({}, {})",
                    spelt(self.relations[of].name()),
                    args[0],
                    args[args.len() - 1]
                )
            }
            _ => Notation::applied(&spelt(self.relations[relation].name()), args),
        }
    }

    /// What a claim about the theory is read after. A categorical variable is left out, since it
    /// says something of the world.
    pub(super) fn prelude(&self) -> String {
        self.signature(self.is_declared) + &self.library
    }

    fn signature(&self, with_relations: bool) -> String {
        let sort = |(sort, name): (usize, &String)| match &self.members[sort] {
            None if self.is_open_range(sort) => format!("{} = 0..", spell(name)),
            None => spell(name).into_owned(),
            Some(Members::Range(low, high)) => format!("{} = {low}..{high}", spell(name)),
            Some(Members::Listed(names)) => {
                format!(
                    "{} = {{{}}}",
                    spell(name),
                    listed(names.iter().map(|name| spell(name)))
                )
            }
        };
        let has_sorts =
            self.sorts != [DEFAULT_SORT] || self.members[0].is_some() || self.is_open_range(0);
        let sorts =
            has_sorts.then(|| format!("sort {}", listed(self.sorts.iter().enumerate().map(sort))));
        let relations = self
            .relations()
            .iter()
            .filter(|_| with_relations)
            .map(|relation| self.declaration(relation));
        sorts
            .into_iter()
            .chain(relations)
            .map(|line| line + "\n")
            .collect()
    }

    fn declaration(&self, relation: &Relation) -> String {
        let shape = match self.sorts == [DEFAULT_SORT] || relation.sorts.is_empty() {
            true => format!("/{}", relation.sorts.len()),
            false => format!(
                "({})",
                listed(relation.sorts.iter().map(|&sort| spell(&self.sorts[sort])))
            ),
        };
        let aliases: String = relation.names[1..]
            .iter()
            .map(|alias| format!(" as {}", spell(alias)))
            .collect();
        let fact = |(objects, value): &(Vec<String>, f64)| {
            let objects = format!("({})", listed(objects.iter().map(|name| spell(name))));
            if relation.number {
                format!("{objects}: {value}")
            } else {
                objects
            }
        };
        let facts = match &relation.origin {
            Origin::Written(facts) => format!(" = {{{}}}", listed(facts.iter().map(fact))),
            _ => String::new(),
        };
        let missing = relation
            .missing
            .map_or_else(String::new, |belief| format!(" [missing {belief}]"));
        let keyword = ["relation", "given", "number"]
            [usize::from(relation.given) + usize::from(relation.number)];
        format!(
            "{keyword} {}{shape}{aliases}{facts}{missing}",
            spell(&relation.names[0])
        )
    }

    fn outcomes(&self, categorical: &Categorical) -> String {
        let names = listed(
            categorical
                .relations()
                .iter()
                .map(|&relation| spell(self.relations[relation].name())),
        );
        let parent = self.relations[categorical.relations()[0]].parent;
        let under = parent
            .map(|parent| format!(" under {}", spell(self.relations[parent].name())))
            .unwrap_or_default();
        match *categorical {
            Categorical::Relations(_) => names + &under,
            Categorical::Argument { relation, position } => {
                let args = (0..self.relations[relation].sorts.len())
                    .map(|arg| if arg == position { "x" } else { "_" });
                format!("x in {names}({}){under}", listed(args))
            }
        }
    }
}

/// A `.thy` file that states the same theory, with imports, patterns and definitions written out,
/// and without its tests.
impl Display for Theory {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.name {
            writeln!(f, "theory {}", spell(name))?;
        }
        f.write_str(&self.signature(true))?;
        self.categoricals
            .iter()
            .try_for_each(|categorical| writeln!(f, "exclusive {}", self.outcomes(categorical)))?;
        for mirror in &self.mirrors {
            let [one, other] = mirror.map(|relation| spell(self.relations[relation].name()));
            writeln!(f, "mirror {one}, {other}")?;
        }
        for definition in (0..self.relations.len()).filter_map(|own| self.definition(own)) {
            write_definition(f, self, &definition.sentence)?;
        }
        writeln!(f)?;

        for group in self.sentences.chunk_by(|a, b| a.group == b.group) {
            write_group(f, self, group)?;
        }
        Ok(())
    }
}

fn write_definition(f: &mut Formatter<'_>, theory: &Theory, sentence: &Sentence) -> fmt::Result {
    let parameter = |own: &Variable| match theory.sorts.len() {
        1 => own.name.clone(),
        _ => format!("{}: {}", own.name, spell(&theory.sorts[own.sort])),
    };
    let parameters = listed(sentence.variables[..sentence.leading].iter().map(parameter));
    let body = show(theory, sentence, &sentence.body);
    writeln!(f, "define {}({parameters}): {body}", spell(&sentence.name))
}

fn write_group(f: &mut Formatter<'_>, theory: &Theory, group: &[Sentence]) -> fmt::Result {
    let line = |sentence: &Sentence| {
        format!(
            "{}{}: {}",
            spell(&sentence.name),
            sentence.attributes,
            rule(theory, sentence)
        )
    };

    // A sentence outside any group is read as a group of its own name and weight.
    if let [alone] = group
        && alone.name == alone.group
        && alone.attributes.weight == alone.attributes.group_weight
    {
        return writeln!(f, "{}", line(alone));
    }

    let attributes = Attributes {
        weight: group[0].attributes.group_weight,
        ..Attributes::default()
    };
    writeln!(f, "group {}{attributes} {{", spell(&group[0].group))?;
    for sentence in group {
        writeln!(f, "  {}", line(sentence))?;
    }
    writeln!(f, "}}")
}
