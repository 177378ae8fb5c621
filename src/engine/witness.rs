//! Describes a grounding by name. It is evaluated afresh by the grounder, apart from the fast path
//! that found it.

use rustc_hash::{FxBuildHasher, FxHashSet};

use serde::{Deserialize, Serialize};

use super::Engine;
use crate::Result;
use crate::base::json;
use crate::base::{Chance, Wide, epsilon};
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::{Grounder, Unfolding, Worlds, reason};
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
    let objects = &objects[..sentence.leading];
    let mut grounder = engine.grounder();
    // Beliefs of 0 and 1 are shown too, unless there may be a great many of them.
    grounder.fold_certain = instance.mentions(sentence, &sentence.body) > 2.0 * ATOMS_SHOWN as f64;

    let Some(grounding) = Evaluated::new(engine, &mut grounder, sentence, objects)? else {
        return Ok(None);
    };

    // The atoms that break the sentence come first, and the others fill what room is left.
    let reason = (grounding.violated && needs_reason(instance, sentence))
        .then(|| reason(instance, sentence, objects, ATOMS_SHOWN))
        .flatten();
    let breaking = reason
        .as_ref()
        .map(|reason| (reason.atoms.len(), reason.more))
        .filter(|&(count, _)| count > 0);
    let mut atoms = reason.map_or(Vec::new(), |reason| reason.atoms.to_vec());

    let mut others = visible_vars(instance, grounder.atoms());
    others.retain(|&var| !atoms.contains(&grounder.atoms()[var]));
    let room = ATOMS_SHOWN - atoms.len();
    let more_atoms = others.len().saturating_sub(room) + grounder.lumped();
    if more_atoms > 0 {
        grounding.keep_most_influential(&mut others, room);
    }
    atoms.extend(others.into_iter().map(|var| grounder.atoms()[var]));

    let show = |atom: GroundAtom| {
        let name = instance.show(atom.relation, &instance.args(atom));
        (name, instance.marginal(atom))
    };
    Ok(Some(Witness {
        bindings: bindings(instance, sentence, objects),
        probability: grounding.chance.p.to_f64().min(1.0),
        loss: grounding.chance.loss(),
        violated: grounding.violated,
        atoms: atoms.into_iter().map(show).collect(),
        numbers: numbers_read(engine, sentence, objects),
        more_atoms,
        breaking,
    }))
}

/// A count whose circuit has more nodes than this is not compiled for a witness.
const LONG_COUNT: usize = 100_000;

/// One grounding, compiled.
struct Evaluated {
    violated: bool,
    chance: Chance,
    /// By variable, about how much it sways the loss.
    influences: Vec<f64>,
}

impl Evaluated {
    /// Where derived atoms have no small circuit, the chance is estimated from random worlds.
    fn new<'a>(
        engine: &Engine<'a>,
        grounder: &mut Grounder<'a>,
        sentence: &'a Sentence,
        objects: &[u32],
    ) -> Result<Option<Self>> {
        let exact = Self::exactly(grounder, sentence, objects);
        if exact.is_ok() || !engine.instance.reads_derived(sentence) {
            return exact;
        }

        grounder.unfolding = Unfolding::Nothing;
        let mut evaluated = Self::exactly(grounder, sentence, objects)?;
        let holding = Worlds::new(engine.instance, engine.seed).holding(sentence, objects)?;
        if let (Some(evaluated), Some(holding)) = (&mut evaluated, holding) {
            let loss = super::paths::loss(&holding);
            evaluated.chance = Chance {
                p: Wide::exp(-loss),
                q: Wide::new(epsilon(loss)),
            };
        }
        Ok(evaluated)
    }

    fn exactly<'a>(
        grounder: &mut Grounder<'a>,
        sentence: &'a Sentence,
        objects: &[u32],
    ) -> Result<Option<Self>> {
        grounder.clear();
        let Some(root) = grounder.ground(sentence, objects)? else {
            return Ok(None);
        };

        let violated = !grounder.holds(root);
        // In a long count every atom has nearly the same sway for each unit of its variance.
        if grounder.prop.counting_nodes() > LONG_COUNT {
            let chance = grounder.chance(sentence, root)?;
            let (_, chances) = grounder.independent(&[root]);
            let influences = chances.iter().map(|own| (own.p * own.q).to_f64()).collect();
            return Ok(Some(Self {
                violated,
                chance,
                influences,
            }));
        }

        if grounder.prop.counting_nodes() == 0 && grounder.prop.is_read_once(root) {
            let (roots, chances) = grounder.independent(&[root]);
            let found = grounder.prop.read_once_influences(roots[0], &chances);
            if let Some((chance, influences)) = found {
                return Ok(Some(Self {
                    violated,
                    chance,
                    influences,
                }));
            }
        }

        let (circuit, chances) = grounder.circuit(sentence, root)?;
        Ok(Some(Self {
            violated,
            chance: circuit.chance(|var| chances[var], &mut Vec::new()),
            influences: circuit.gradient(&chances),
        }))
    }

    /// Keeps the `count` variables that sway the loss most, in that order.
    fn keep_most_influential(&self, vars: &mut Vec<usize>, count: usize) {
        let influence = |var: usize| self.influences[var].abs();
        let order = |&a: &usize, &b: &usize| influence(b).total_cmp(&influence(a)).then(a.cmp(&b));
        if count < vars.len() {
            vars.select_nth_unstable_by(count, order);
            vars.truncate(count);
        }
        vars.sort_unstable_by(order);
    }
}

/// Whether a violation may be the work of a few among many atoms.
fn needs_reason(instance: &Instance<'_>, sentence: &Sentence) -> bool {
    sentence.body.has_quantifier()
        || sentence
            .atoms()
            .iter()
            .any(|atom| instance.paths.contains_key(&atom.relation))
        || instance.reads_derived(sentence)
}

/// The first place of each atom that is not of a hidden relation.
fn visible_vars(instance: &Instance<'_>, atoms: &[GroundAtom]) -> Vec<usize> {
    let mut seen = FxHashSet::with_capacity_and_hasher(atoms.len(), FxBuildHasher);
    let is_visible = |&var: &usize| {
        let atom = atoms[var];
        !instance.theory.relations[atom.relation].is_hidden() && seen.insert(atom)
    };
    (0..atoms.len()).filter(is_visible).collect()
}

/// The names of the leading variables and their objects, without those that the others determine.
fn bindings(
    instance: &Instance<'_>,
    sentence: &Sentence,
    objects: &[u32],
) -> Vec<(String, String)> {
    let shown = &sentence.variables[..sentence.leading - sentence.determined];
    shown
        .iter()
        .zip(objects)
        .map(|(variable, &object)| {
            let object = instance.domains[variable.sort].name(object as usize);
            (variable.name.clone(), object.into_owned())
        })
        .collect()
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
