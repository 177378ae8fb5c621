//! DIMACS CNF as a theory: each variable is a label of an example, and each clause a sentence about
//! one example.

use std::collections::BTreeMap;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::{Atom, Formula, Relation, Sentence, Term, Theory, Variable, show};
use crate::Result;
use crate::base::json;
use crate::base::text::counted;
use crate::base::text::{may_head_list, thousands};
use crate::lang::syntax::{Diagnostic, Source, Span, read_text};

/// How many variables a header may declare.
const LABEL_LIMIT: usize = 1_000_000;

impl Theory {
    /// Reads a DIMACS CNF file. Each of its variables becomes a relation of one argument, the
    /// example, and each clause a sentence, `clause_1` and so on. [`joint`](Self::joint) scores
    /// them as one constraint per example.
    ///
    /// `labels` is a file with a line for each variable: its name, or its number and its name; or
    /// JSON. Without it, names come from comments such as `c 1 Pedestrian`, or else are `x1`, `x2`,
    /// ….
    pub fn load_dimacs(path: impl AsRef<Path>, labels: Option<&Path>) -> Result<Self> {
        let source =
            |path: &Path| read_text(path).map(|text| Source::new(&path.to_string_lossy(), &text));
        let listed = |labels: Source| match serde_json::from_str(&labels.text)
            .ok()
            .as_ref()
            .and_then(json::names)
        {
            Some(names) => Source::new(
                &labels.name,
                &(1..)
                    .zip(names)
                    .map(|(number, name)| format!("{number} {name}\n"))
                    .collect::<String>(),
            ),
            None => labels,
        };
        read(
            source(path.as_ref())?,
            labels.map(source).transpose()?.map(listed),
        )
    }
}

pub(super) fn is_dimacs(path: &Path, text: &str) -> bool {
    let first = text
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with(['c', 'C']));
    first.is_some_and(|line| {
        line.to_ascii_lowercase()
            .split_whitespace()
            .take(2)
            .eq(["p", "cnf"])
    }) || path.extension().is_some_and(|extension| {
        ["cnf", "dimacs"]
            .iter()
            .any(|e| extension.eq_ignore_ascii_case(e))
    })
}

pub(super) fn read(cnf: Source, labels: Option<Source>) -> Result<Theory> {
    let sources: Vec<Source> = std::iter::once(cnf).chain(labels).collect();
    build(&sources)
        .map_err(|error| error.render(&sources))?
        .with_sentences(&sources[0].name)
}

/// A piece of a source that knows where it lies.
#[derive(Clone, Copy)]
struct Piece<'a> {
    text: &'a str,
    span: Span,
}

impl<'a> Piece<'a> {
    fn lines(sources: &'a [Source], file: usize) -> impl Iterator<Item = Self> {
        let whole = Self {
            text: &sources[file].text,
            span: Span {
                file,
                start: 0,
                end: 0,
            },
        };
        whole
            .text
            .lines()
            .map(move |line| whole.part(line.trim()))
            .filter(|line| !line.text.is_empty())
    }

    /// `text` must be a slice of this piece's.
    fn part(self, text: &'a str) -> Self {
        let start = self.span.start + (text.as_ptr().addr() - self.text.as_ptr().addr());
        Self {
            text,
            span: Span {
                start,
                end: start + text.len(),
                ..self.span
            },
        }
    }

    fn words(self) -> impl Iterator<Item = Self> {
        self.text
            .split_whitespace()
            .map(move |word| self.part(word))
    }

    /// Without the blanks, separators and quotes around it.
    fn bare(self) -> Self {
        self.part(
            self.text
                .trim_matches(|c: char| c.is_whitespace() || matches!(c, '"' | ',' | ';')),
        )
    }

    /// The first number and the first other field of a table's row, such as `Ped,1,agent`.
    fn row(self) -> Option<(usize, Self)> {
        let separator = ['\t', ';', '|', ',']
            .into_iter()
            .find(|&separator| self.text.contains(separator))?;
        let mut quoted = false;
        let fields = self.text.split(|c| {
            quoted ^= c == '"';
            c == separator && !quoted
        });
        let fields: Vec<Self> = fields
            .map(|field| self.part(field).bare())
            .filter(|f| !f.text.is_empty())
            .collect();
        let number = fields.iter().find_map(|field| field.text.parse().ok())?;
        Some((
            number,
            *fields
                .iter()
                .find(|field| field.text.parse::<usize>().is_err())?,
        ))
    }

    /// The number and the name of `1 Ped`, `1,Ped` or `1: Ped`.
    fn numbered(self) -> Option<(usize, Self)> {
        let (number, name) = self
            .bare()
            .text
            .split_once(|c: char| c.is_whitespace() || ",;:=|".contains(c))?;
        let name = self
            .part(name.trim_start().trim_start_matches([':', '=', '|']))
            .bare();
        Some((number.trim_matches('"').parse().ok()?, name)).filter(|_| !name.text.is_empty())
    }
}

struct Cnf<'a> {
    variables: usize,
    header: Span,
    /// Each with its first token.
    clauses: Vec<(Vec<i64>, Span)>,
    comments: Vec<Piece<'a>>,
}

const WEIGHTS: &str = "the weights of literals are ignored: beliefs come from the data";
const PROJECTION: &str = "the projection is ignored: every variable is a label, and needs beliefs";

/// What to say of a line that model counters read.
fn extension(line: &Piece) -> Option<&'static str> {
    match line.text.split_whitespace().take(3).collect::<Vec<_>>()[..] {
        ["c", "p", "weight"] | ["c", "weights", _] | ["w", _, _] => Some(WEIGHTS),
        ["c", "p", "show"] | ["c", "ind", _] | ["vp", _, _] => Some(PROJECTION),
        _ => None,
    }
}

fn header(line: Piece) -> Result<(usize, usize), Diagnostic> {
    let lower = line.text.to_ascii_lowercase();
    let counts = match lower.split_whitespace().take(5).collect::<Vec<_>>()[..] {
        ["p", "cnf", variables, clauses] => variables.parse().ok().zip(clauses.parse().ok()),
        _ => None,
    };
    match counts {
        None => Err(Diagnostic::new(line.span, "expected a DIMACS header")
            .help("write `p cnf VARIABLES CLAUSES`")),
        Some((variables, _)) if variables > LABEL_LIMIT => {
            let limit = thousands(LABEL_LIMIT as u128);
            Err(Diagnostic::limit(
                line.span,
                format!("more than the size limit of {limit} variables"),
            ))
        }
        Some(counts) => Ok(counts),
    }
}

fn parse(sources: &[Source]) -> Result<Cnf<'_>, Diagnostic> {
    // SATLIB's files end in `%` and a stray 0.
    let lines = Piece::lines(sources, 0).take_while(|line| line.text != "%");
    let (comments, lines): (Vec<_>, Vec<_>) =
        lines.partition(|line| line.text.starts_with(['c', 'C']) || extension(line).is_some());

    let first = lines.first().copied().unwrap_or(Piece {
        text: "",
        span: Span {
            file: 0,
            start: 0,
            end: 0,
        },
    });
    let (variables, promised) = header(first)?;
    let clauses = clauses(&lines[1..], first.span, variables, promised)?;
    Ok(Cnf {
        variables,
        header: first.span,
        clauses,
        comments,
    })
}

/// Each clause's literals and where it begins. They must be as the `header` promised.
fn clauses(
    lines: &[Piece],
    header: Span,
    variables: usize,
    promised: usize,
) -> Result<Vec<(Vec<i64>, Span)>, Diagnostic> {
    let mut clauses = Vec::new();
    let mut open: Option<(Vec<i64>, Span)> = None;
    for word in lines.iter().flat_map(|line| line.words()) {
        let literal: i64 = word.text.parse().map_err(|_| {
            Diagnostic::new(
                word.span,
                format!("expected a literal, found `{}`", word.text),
            )
            .help("a clause is whole numbers and then 0: `1 -2 0`")
        })?;
        if literal.unsigned_abs() > variables as u64 {
            return Err(Diagnostic::new(
                word.span,
                format!("there is no variable {}", literal.unsigned_abs()),
            )
            .also(header, format!("the header declares {variables}")));
        }
        match literal {
            0 => clauses.push(open.take().unwrap_or((Vec::new(), word.span))),
            _ => open.get_or_insert((Vec::new(), word.span)).0.push(literal),
        }
    }

    // The format lets the last clause go without its 0.
    let unended = open.as_ref().map(|&(_, span)| span);
    clauses.extend(open);
    if clauses.len() != promised {
        let message = format!(
            "the header declares {}, but the file has {}",
            counted(promised, "clause"),
            thousands(clauses.len() as u128)
        );
        let error = Diagnostic::new(header, message)
            .help("each clause ends in 0; if none is lost, fix the header");
        return Err(unended.into_iter().fold(error, |error, span| {
            error.also(span, "this clause has no end")
        }));
    }
    Ok(clauses)
}

/// The names in a labels file, by variable. It may have a header, and may count from 0.
fn listed_names<'a>(
    sources: &'a [Source],
    cnf: &Cnf,
) -> Result<Vec<(usize, Piece<'a>)>, Diagnostic> {
    let lines: Vec<Piece> = Piece::lines(sources, 1)
        .filter(|line| !line.bare().text.is_empty())
        .collect();
    let numbered: Vec<(usize, Piece)> = lines
        .iter()
        .filter_map(|line| line.row().or_else(|| line.numbered()))
        .collect();

    // Either most lines have a number, or a line's place is its number.
    let names: Vec<(usize, Piece)> =
        if numbered.len() >= cnf.variables || 2 * numbered.len() > lines.len() {
            let shift = usize::from(numbered.iter().any(|&(number, _)| number == 0));
            numbered
                .into_iter()
                .map(|(number, name)| (number.saturating_add(shift), name))
                .collect()
        } else {
            let is_heading = |line: &Piece| may_head_list(line.bare().text);
            let heading = lines.len() == cnf.variables + 1 && is_heading(&lines[0]);
            (1..)
                .zip(
                    lines
                        .into_iter()
                        .map(Piece::bare)
                        .skip(usize::from(heading)),
                )
                .collect()
        };

    if names.len() != cnf.variables {
        let message = format!(
            "{} has {} for {}",
            sources[1].name,
            counted(names.len(), "label"),
            counted(cnf.variables, "variable")
        );
        let cure = match (1..=cnf.variables)
            .zip(&names)
            .find(|(place, (number, _))| place != number)
        {
            Some((place, _)) => {
                format!("look at the line for variable {place}; write it as `{place} Car`")
            }
            None => "give each variable a line: `Car`, or `2 Car`".to_owned(),
        };
        return Err(Diagnostic::new(cnf.header, message).help(cure));
    }
    Ok(names)
}

/// The names in comments such as `c 1 Ped` or `c var 1 Ped`.
fn commented_names<'a>(cnf: &Cnf<'a>) -> Vec<(usize, Piece<'a>)> {
    let named = cnf
        .comments
        .iter()
        .filter(|line| extension(line).is_none())
        .filter_map(|line| {
            let rest = line.text[1..].trim_start();
            line.part(rest.strip_prefix("var ").unwrap_or(rest))
                .numbered()
        });
    // Prose such as `c 41 labels and 243 clauses` starts the same way, so it yields to a name of
    // one word.
    let (words, phrases): (Vec<_>, Vec<_>) = named
        .filter(|(number, _)| (1..=cnf.variables).contains(number))
        .partition(|(_, name)| !name.text.contains(char::is_whitespace));
    let mut names: BTreeMap<usize, Piece> = phrases.into_iter().collect();
    words
        .iter()
        .for_each(|(number, _)| _ = names.remove(number));
    if names.len() + words.len() < cnf.variables {
        names.clear();
    }
    words.into_iter().chain(names).collect()
}

/// The name of each variable, and how many of them were made up.
fn names(sources: &[Source], cnf: &Cnf) -> Result<(Vec<String>, usize), Diagnostic> {
    let given = if sources.len() > 1 {
        listed_names(sources, cnf)?
    } else {
        commented_names(cnf)
    };
    let mut names: Vec<Option<Piece>> = vec![None; cnf.variables];
    let mut seen = FxHashMap::default();
    for &(number, name) in &given {
        let error = |message: String| Diagnostic::new(name.span, message);
        let Some(slot) = names.get_mut(number - 1) else {
            return Err(
                error(format!("there is no variable {number}")).also(cnf.header, "declared here")
            );
        };
        if let Some(first) = slot.replace(name) {
            return Err(
                error(format!("variable {number} is named twice")).also(first.span, "first here")
            );
        } else if let Some(first) = seen.insert(name.text, name.span) {
            return Err(error(format!("two variables are called `{}`", name.text))
                .also(first, "first here"));
        }
    }
    let name = |(index, name): (usize, &Option<Piece>)| match name {
        Some(name) => name.text.to_owned(),
        None => {
            let mut made_up = format!("x{}", index + 1);
            while seen.contains_key(&*made_up) {
                made_up.push('_');
            }
            made_up
        }
    };
    Ok((
        names.iter().enumerate().map(name).collect(),
        cnf.variables - given.len(),
    ))
}

fn clause(literals: &[i64]) -> Formula {
    let literal = |&literal: &i64| {
        let atom = Formula::Atom(Atom {
            relation: literal.unsigned_abs() as usize - 1,
            args: vec![Term::Variable(0)],
        });
        if literal < 0 {
            Formula::Not(Box::new(atom))
        } else {
            atom
        }
    };
    match literals {
        [] => Formula::Const(false),
        [only] => literal(only),
        _ => Formula::Or(literals.iter().map(literal).collect()),
    }
}

fn build(sources: &[Source]) -> Result<Theory, Diagnostic> {
    let cnf = parse(sources)?;
    let (names, made_up) = names(sources, &cnf)?;
    let warning = (made_up > 0).then(|| {
        let cure = "give a labels file, or add comments such as `c 1 Car`";
        let unnamed = if made_up == 1 {
            "has no name, and goes by x and its number"
        } else {
            "have no name, and go by x and their number"
        };
        format!(
            "{}: {} {unnamed}; {cure}",
            sources[0].name,
            counted(made_up, "variable")
        )
    });
    let ignored = [WEIGHTS, PROJECTION].into_iter().filter_map(|kind| {
        let first = cnf
            .comments
            .iter()
            .find(|line| extension(line) == Some(kind))?;
        Some(format!("{}: {kind}", sources[0].place(first.span.start)))
    });
    let mut theory = Theory {
        warnings: warning.into_iter().chain(ignored).collect(),
        is_dimacs: true,
        ..Theory::over(
            names
                .into_iter()
                .map(|name| Relation::new(name, vec![0]))
                .collect(),
        )
    };
    for (number, (literals, span)) in (1..).zip(&cnf.clauses) {
        let mut sentence = Sentence {
            name: format!("clause_{number}"),
            group: format!("clause_{number}"),
            variables: vec![Variable {
                name: "x".to_owned(),
                sort: 0,
            }],
            leading: 1,
            determined: 0,

            attributes: Default::default(),
            guard: Formula::Const(true),
            body: clause(literals),
            text: String::new(),
            origin: sources[0].place(span.start),
        };
        sentence.text = show(&theory, &sentence, &sentence.body);
        theory.sentences.push(sentence);
    }
    Ok(theory)
}
