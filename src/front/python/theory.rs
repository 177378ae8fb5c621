//! A parsed theory, which can be sent to another process.

use std::path::PathBuf;

use pyo3::prelude::*;

use super::work::run;

/// The theory as text; each sentence as its author wrote it, and where; and the warnings.
type State = (String, Vec<(String, String)>, Vec<String>);

/// A relation's names, its arguments' sorts, whether it is `given`, whether a sentence reads it,
/// whether it is of numbers, and whether the theory lists it.
type Signature = (Vec<String>, Vec<usize>, bool, bool, bool, bool);

#[pyclass(frozen, module = "congruo._native")]
pub(super) struct Theory(pub crate::Theory);

#[pymethods]
impl Theory {
    /// From what `__getnewargs__` gave, which is how it is unpickled.
    #[new]
    fn new(
        py: Python<'_>,
        text: &str,
        written: Vec<(String, String)>,
        warnings: Vec<String>,
    ) -> PyResult<Self> {
        let mut theory = run(py, |_| crate::Theory::parse(text))?;
        for (sentence, (text, origin)) in theory.sentences.iter_mut().zip(written) {
            (sentence.text, sentence.origin) = (text, origin);
        }
        Ok(Self(crate::Theory { warnings, ..theory }))
    }

    fn __getnewargs__(&self, py: Python<'_>) -> PyResult<State> {
        let written = self
            .0
            .sentences
            .iter()
            .map(|sentence| (sentence.text.clone(), sentence.origin.clone()));
        Ok((
            self.__str__(py)?,
            written.collect(),
            self.0.warnings.clone(),
        ))
    }

    fn __str__(&self, py: Python<'_>) -> PyResult<String> {
        run(py, |_| Ok(self.0.to_string()))
    }

    #[staticmethod]
    fn resolve(py: Python<'_>, source: &str) -> PyResult<Self> {
        run(py, |_| crate::Theory::resolve(source)).map(Self)
    }

    #[staticmethod]
    fn parse(py: Python<'_>, text: &str) -> PyResult<Self> {
        run(py, |_| crate::Theory::parse(text)).map(Self)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, labels: Option<PathBuf>) -> PyResult<Self> {
        let load = |_| match &labels {
            Some(labels) => crate::Theory::load_dimacs(&path, Some(labels)),
            None => crate::Theory::load(&path),
        };
        run(py, load).map(Self)
    }

    fn only(&self, py: Python<'_>, names: Vec<String>) -> PyResult<Self> {
        run(py, |_| self.0.only(&names)).map(Self)
    }

    fn claim(&self, py: Python<'_>, claim: &str) -> PyResult<Self> {
        run(py, |_| self.0.claim(claim)).map(Self)
    }

    fn joint(&self, py: Python<'_>) -> PyResult<Self> {
        run(py, |_| self.0.joint()).map(Self)
    }

    fn with_lengths(&self, py: Python<'_>) -> PyResult<Self> {
        run(py, |_| self.0.with_lengths()).map(Self)
    }

    fn with_items(&self, py: Python<'_>) -> PyResult<Self> {
        run(py, |_| self.0.with_items()).map(Self)
    }

    fn reads_padding(&self, relation: &str) -> bool {
        let relation = self.0.relation_named(relation);
        relation.is_some_and(|relation| self.0.reads_padding(relation))
    }

    /// With these `given` relations as beliefs. `None` if a comparison reads one.
    fn opened(&self, relations: Vec<String>) -> Option<Self> {
        let is_fixed = |own: usize| {
            !relations
                .iter()
                .any(|name| name == self.0.relations[own].name())
        };
        let opened = self.0.opened(is_fixed);
        (!opened.has_open_comparisons()).then_some(Self(opened))
    }

    fn to_tptp(&self, py: Python<'_>, conjecture: Option<&Self>) -> PyResult<String> {
        run(py, |_| match conjecture {
            Some(claim) => self.0.to_tptp_with_conjecture(&claim.0),
            None => self.0.to_tptp(),
        })
    }

    /// By sentence, whether it stays true when objects of the open sorts are taken away.
    fn universal(&self) -> Vec<bool> {
        let theory = &self.0;
        let open =
            Vec::from_iter((0..theory.sorts.len()).filter(|&sort| theory.members[sort].is_none()));
        let sentences = theory.sentences.iter();
        sentences
            .map(|sentence| theory.survives_removal(&open, sentence, true))
            .collect()
    }

    fn sorts(&self) -> Vec<String> {
        self.0.sorts.clone()
    }

    fn open_ranges(&self) -> Vec<usize> {
        self.0.open_ranges.clone()
    }

    /// By sort, its objects if the theory gives them.
    fn members(&self) -> Vec<Option<Vec<String>>> {
        self.0
            .members
            .iter()
            .map(|members| members.as_ref().map(|members| members.names()))
            .collect()
    }

    fn relations(&self) -> Vec<Signature> {
        let relations = self.0.relations().iter().zip(self.0.used_relations());
        relations
            .map(|(relation, used)| {
                (
                    relation.names.clone(),
                    relation.sorts.clone(),
                    relation.given,
                    used,
                    relation.number,
                    relation.origin != crate::lang::theory::Origin::Data,
                )
            })
            .collect()
    }

    /// Each sentence's name, group, text and strength.
    fn sentences(&self) -> Vec<(&str, &str, &str, f64)> {
        self.0
            .sentences
            .iter()
            .map(|sentence| {
                (
                    sentence.name(),
                    sentence.group(),
                    sentence.text(),
                    sentence.strength(),
                )
            })
            .collect()
    }

    /// The outcomes of an atom's categorical variable, if it has one. `shape` is that of its
    /// relation.
    fn rivals(
        &self,
        relation: &str,
        shape: Vec<usize>,
        args: Vec<usize>,
    ) -> Vec<(&str, Vec<usize>)> {
        let Some(relation) = self
            .0
            .relation_named(relation)
            .filter(|&relation| self.0.categorical_of(relation).is_some())
        else {
            return Vec::new();
        };
        let name = |relation: usize| self.0.relations[relation].name();
        match self
            .0
            .outcome_position(relation)
            .filter(|&position| position < shape.len().min(args.len()))
        {
            Some(position) => (0..shape[position])
                .map(|outcome| {
                    (
                        name(relation),
                        [&args[..position], &[outcome], &args[position + 1..]].concat(),
                    )
                })
                .collect(),
            None => self
                .0
                .family(relation)
                .into_iter()
                .map(|other| (name(other), args.clone()))
                .collect(),
        }
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings.clone()
    }
}
