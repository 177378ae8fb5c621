//! Describes a grounding by name. It is evaluated afresh by the grounder, apart from the fast path
//! that found it.

use rustc_hash::FxHashSet;

use serde::{Deserialize, Serialize};

use super::Engine;
use crate::Result;
use crate::base::json;
use crate::base::{Chance, Wide, epsilon};
use crate::data::instance::GroundAtom;
use crate::ground::{Grounder, Worlds, reason};
use crate::lang::theory::Sentence;

/// The most atoms that are listed.
const ATOMS_SHOWN: usize = 12;

/// One grounding, and the beliefs that it reads.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Witness {
    /// Each leading variable and its object.
    #[serde(serialize_with = "json::pairs", deserialize_with = "json::read_pairs")]
    #[cfg_attr(feature = "python", schemars(with = "json::Object<String>"))]
    pub bindings: Vec<(String, String)>,
    /// The probability p that the sentence holds here.
    pub probability: f64,
    /// −ln p, which stays precise where p rounds to 0 or 1.
    #[serde(serialize_with = "json::real", deserialize_with = "json::read_real")]
    pub loss: f64,
    /// Whether it is false when a belief of 0.5 or more counts as true.
    pub violated: bool,
    /// Atoms and their beliefs, as written. Of a long list, only those that break the sentence or
    /// sway the loss most.
    #[serde(serialize_with = "json::pairs", deserialize_with = "json::read_pairs")]
    #[cfg_attr(feature = "python", schemars(with = "json::Object<f64>"))]
    pub atoms: Vec<(String, f64)>,
    /// The atoms of `number` relations that it compares, and their values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(serialize_with = "json::pairs", deserialize_with = "json::read_pairs")]
    #[cfg_attr(feature = "python", schemars(with = "json::Object<f64>"))]
    pub numbers: Vec<(String, f64)>,
    /// How many further uncertain atoms it reads.
    pub more_atoms: usize,
    /// Where a sentence with a quantifier or a closure is violated: how many of `atoms`, the first,
    /// break it, and how many more do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub breaking: Option<(usize, usize)>,
}

impl Witness {
    /// The numbers, each as `income(ann) = 30`.
    pub(crate) fn values(&self) -> impl Iterator<Item = String> {
        self.numbers
            .iter()
            .map(|(atom, value)| format!("{atom} = {value}"))
    }

    /// The atoms that a reader needs, and how many more there are of their kind.
    #[cfg(feature = "cli")]
    pub(crate) fn shown(&self) -> (&[(String, f64)], usize) {
        let (count, more) = self.breaking.unwrap_or((self.atoms.len(), self.more_atoms));
        (&self.atoms[..count.min(self.atoms.len())], more)
    }

    /// The bindings, as `x = ann, y = bo`.
    pub(crate) fn place(&self) -> String {
        self.bindings
            .iter()
            .map(|(variable, object)| format!("{variable} = {object}"))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

/// `None` if the objects are not a grounding.
pub(crate) fn describe<'a>(
    engine: &Engine<'a>,
    sentence: &'a Sentence,
    objects: &[u32],
) -> Result<Option<Witness>> {
    let instance = engine.instance;
    let (objects, mut grounder) = (&objects[..sentence.leading], engine.grounder());
    // Beliefs of 0 and 1 are shown too, unless there may be a great many of them.
    grounder.fold_certain = instance.mentions(sentence, &sentence.body) > 2.0 * ATOMS_SHOWN as f64;
    let has_paths = sentence
        .atoms()
        .iter()
        .any(|atom| instance.paths.contains_key(&atom.relation));
    let compile = |grounder: &mut Grounder<'a>| {
        grounder.clear();
        let Some(root) = grounder.ground(sentence, objects)? else {
            return Ok(None);
        };
        Ok::<_, crate::Error>(Some((
            !grounder.holds(root),
            grounder.circuit(sentence, root)?,
        )))
    };
    let (compiled, estimate) = match compile(&mut grounder) {
        Err(_) if instance.has_open_paths(sentence) => {
            grounder.follows_paths = false;
            (
                compile(&mut grounder)?,
                Worlds::new(instance, engine.seed).holding(sentence, objects)?,
            )
        }
        compiled => (compiled?, None),
    };
    let Some((violated, (circuit, chances))) = compiled else {
        return Ok(None);
    };
    let chance = match estimate.map(|holding| super::paths::loss(&holding)) {
        Some(loss) => Chance {
            p: Wide::exp(-loss),
            q: Wide::new(epsilon(loss)),
        },
        None => circuit.chance(|var| chances[var], &mut Vec::new()),
    };
    let mut seen = FxHashSet::default();
    let is_shown = |atom: GroundAtom| {
        !instance.theory.relations[atom.relation].is_hidden() && seen.insert(atom)
    };
    let mut vars: Vec<usize> = grounder
        .atoms()
        .iter()
        .copied()
        .map(is_shown)
        .enumerate()
        .filter_map(|(var, shown)| shown.then_some(var))
        .collect();
    let reason = (violated && (sentence.body.has_quantifier() || has_paths))
        .then(|| reason(instance, sentence, objects, ATOMS_SHOWN))
        .flatten();
    let breaking = reason
        .as_ref()
        .map(|reason| (reason.atoms.len(), reason.more))
        .filter(|&(count, _)| count > 0);
    let mut atoms = reason.map_or(Vec::new(), |reason| reason.atoms);
    vars.retain(|&var| !atoms.contains(&grounder.atoms()[var]));
    let room = ATOMS_SHOWN - atoms.len();
    let more_atoms = vars.len().saturating_sub(room) + grounder.lumped();
    if more_atoms > 0 {
        let gradient = circuit.gradient(&chances);
        vars.sort_by(|&a, &b| gradient[b].abs().total_cmp(&gradient[a].abs()));
        vars.truncate(room);
    }
    atoms.extend(vars.into_iter().map(|var| grounder.atoms()[var]));
    let show = |atom: GroundAtom| {
        (
            instance.show(atom.relation, &instance.args(atom)),
            instance.marginal(atom),
        )
    };
    let name = |(variable, &object): (&crate::lang::theory::Variable, &u32)| {
        (
            variable.name.clone(),
            instance.domains[variable.sort]
                .name(object as usize)
                .into_owned(),
        )
    };
    Ok(Some(Witness {
        bindings: sentence
            .variables
            .iter()
            .zip(objects)
            .take(sentence.leading - sentence.determined)
            .map(name)
            .collect(),
        probability: chance.p.to_f64().min(1.0),
        loss: chance.loss(),
        violated,
        atoms: atoms.into_iter().map(show).collect(),
        numbers: numbers_read(engine, sentence, objects),
        more_atoms,
        breaking,
    }))
}

/// The numbers of the comparisons whose objects the grounding fixes.
fn numbers_read(engine: &Engine<'_>, sentence: &Sentence, objects: &[u32]) -> Vec<(String, f64)> {
    let instance = engine.instance;
    let mut numbers = Vec::new();
    for atom in sentence.atoms() {
        if atom
            .args
            .iter()
            .filter_map(|term| term.variable())
            .any(|variable| variable >= objects.len())
        {
            continue;
        }
        let args: Vec<u32> = atom
            .args
            .iter()
            .map(|term| term.object(objects, &instance.constants))
            .collect();
        for number in instance.numbers_read(atom.relation, &args) {
            if numbers.len() < ATOMS_SHOWN && !numbers.contains(&number) {
                numbers.push(number);
            }
        }
    }
    numbers
}
