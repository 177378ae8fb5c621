//! Theories made from another: some of its sentences, or all of them as one.

use rustc_hash::FxHashSet;

use super::resolve::VARIABLE_LIMIT;
use super::{Formula, Sentence, Theory, Variable, print};
use crate::base::option;
use crate::base::text::{closest, printable};
use crate::{Error, Result};

impl Theory {
    /// The theory with just the sentences and groups called `names`, in its own order; all of it if
    /// there are none.
    ///
    /// The sorts and relations stay, so the domains that data gives them do too.
    pub fn only(&self, names: &[impl AsRef<str>]) -> Result<Self> {
        let known = || {
            self.sentences
                .iter()
                .flat_map(|sentence| [sentence.group(), sentence.name()])
        };
        let all: FxHashSet<&str> = known().collect();
        if let Some(name) = names
            .iter()
            .map(AsRef::as_ref)
            .find(|name| !all.contains(name))
        {
            return Err(self.unknown_name(name, closest(name, known())));
        }

        let wanted: FxHashSet<&str> = if names.is_empty() {
            all
        } else {
            names.iter().map(AsRef::as_ref).collect()
        };
        let mut theory = Self {
            expectations: Vec::new(),
            ..self.clone()
        };
        theory.sentences.retain(|sentence| {
            wanted.contains(sentence.name()) || wanted.contains(sentence.group())
        });
        Ok(theory)
    }

    fn unknown_name(&self, name: &str, meant: Option<&str>) -> Error {
        const SHOWN: usize = 12;
        let help = match meant {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => {
                let mut groups: Vec<&str> = self.sentences.iter().map(Sentence::group).collect();
                groups.dedup();
                let more = if groups.len() > SHOWN { ", …" } else { "" };
                groups.truncate(SHOWN);
                format!("it has {}{more}", groups.join(", "))
            }
        };

        let message = format!(
            "the theory has no sentence or group called `{}`",
            printable(name)
        );
        Error::usage(message).help(printable(&help))
    }

    /// The theory with its sentences conjoined on their variables' names into one, called `joint`.
    ///
    /// Each guard becomes a premise of its own sentence.
    pub fn joint(&self) -> Result<Self> {
        let mut variables = self.shared_variables()?;
        let leading = variables.len();
        let mut parts = Vec::new();
        for sentence in &self.sentences {
            let (outer, inner) = sentence.variables.split_at(sentence.leading);
            let shared = outer
                .iter()
                .filter_map(|own| variables[..leading].iter().position(|shared| shared == own));
            let place: Vec<usize> = shared
                .chain(variables.len()..variables.len() + inner.len())
                .collect();
            variables.extend_from_slice(inner);
            let mut part = match &sentence.guard {
                Formula::Const(true) => sentence.body.clone(),
                guard => Formula::Implies(Box::new(guard.clone()), Box::new(sentence.body.clone())),
            };
            part.renumber(&place);
            parts.push(part);
        }
        let mut joint = Sentence {
            name: "joint".to_owned(),
            group: "joint".to_owned(),
            variables,
            leading,
            determined: 0,

            attributes: Default::default(),
            guard: Formula::Const(true),
            body: Formula::all(parts),
            text: String::new(),
            origin: self
                .sentences
                .first()
                .map(|first| first.origin.clone())
                .unwrap_or_default(),
        };
        joint.text = print::rule(self, &joint);
        if let Some(limited) = self
            .sentences
            .iter()
            .find(|sentence| !sentence.attributes.is_empty())
        {
            let message = format!(
                "`{}` has attributes of its own, which joining would lose",
                printable(&limited.name)
            );
            return Err(Error::usage(message)
                .at(&limited.origin)
                .help(format!("leave out {}, or remove them", option("joint"))));
        }
        Ok(Self {
            sentences: vec![joint],
            ..self.clone()
        })
    }

    /// The leading variables of all sentences, each name once.
    fn shared_variables(&self) -> Result<Vec<Variable>> {
        let mut shared: Vec<(&Variable, &Sentence)> = Vec::new();
        for sentence in &self.sentences {
            for variable in &sentence.variables[..sentence.leading] {
                match shared.iter().find(|(known, _)| known.name == variable.name) {
                    Some(&(known, first)) if known.sort != variable.sort => {
                        let usage = |variable: &Variable, within: &Sentence| {
                            format!(
                                "`{}` in `{}` ({})",
                                self.sorts[variable.sort], within.name, within.origin
                            )
                        };
                        let name = &variable.name;
                        let one = usage(known, first);
                        let other = usage(variable, sentence);
                        let message = format!(
                            "cannot join the sentences: `{name}` has the sort {one} but {other}"
                        );
                        return Err(Error::theory(printable(&message))
                            .help("rename the variable in one of them"));
                    }
                    Some(_) => {}
                    None if shared.len() == VARIABLE_LIMIT => {
                        let message = format!(
                            "joined, the sentences pass the limit of {VARIABLE_LIMIT} variables"
                        );
                        return Err(Error::limit(message)
                            .help("use the same variable names in each sentence"));
                    }
                    None => shared.push((variable, sentence)),
                }
            }
        }
        Ok(shared
            .into_iter()
            .map(|(variable, _)| variable.clone())
            .collect())
    }
}
