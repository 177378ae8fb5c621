//! A grounding as the real model sees it, scored as `check` would score it.

use rustc_hash::FxHashMap;

use super::case::Case;
use super::decoder::Setting;
use super::{AtomBelief, SentenceProof};
use crate::base::Chance;
use crate::data::instance::{Access, Instance};
use crate::ground::Grounder;
use crate::onnx::Tuples;
use crate::{Belief, Result, Theory, from_fn};

/// The proof of the theory's only sentence with these points for its witness, and no upper bounds.
pub(super) fn witnessed(
    setting: &Setting<'_>,
    theory: &Theory,
    case: &Case,
    points: &[&[f64]],
) -> Result<Option<SentenceProof>> {
    let decoded = decode(setting, theory, case, points)?;
    let structure = from_fn(case.objects.len(), |name, objects| {
        decoded
            .get(&(name, objects))
            .copied()
            .unwrap_or(Belief::from_logit(0.0))
    });
    let instance = Instance::new(theory, &structure, Access::Tabulate)?;

    let sentence = &theory.sentences[0];
    let mut grounder = Grounder::new(&instance);
    let Some(root) = grounder.ground(sentence, &case.objects)? else {
        return Ok(None);
    };
    let (circuit, chances) = grounder.circuit(sentence, root)?;
    let chance = |variable: usize| match case.formula.truth(grounder.atoms()[variable]) {
        Some(true) => Chance::TRUE,
        Some(false) => Chance::FALSE,
        None => chances[variable],
    };
    let q = circuit.chance(chance, &mut Vec::new()).q.to_f64();

    let variables = || sentence.variables.iter().zip(&case.objects);
    let variables_of = |object: usize| {
        let own = variables().filter(|&(_, &own)| own as usize == object);
        Vec::from_iter(own.map(|(variable, _)| variable.name.clone()))
    };
    let beliefs = Vec::from_iter(case.atoms.iter().map(|atom| {
        let objects = Vec::from_iter(atom.objects.iter().map(|&object| object as u32));
        let names = Vec::from_iter(
            atom.objects
                .iter()
                .map(|&object| variables_of(object).swap_remove(0)),
        );
        AtomBelief {
            atom: format!(
                "{}({})",
                theory.relations[atom.relation].name(),
                names.join(", ")
            ),
            belief: instance
                .belief(atom.relation, &objects)
                .map_or(0.5, Belief::probability),
        }
    }));
    let unavoidable = case
        .formula
        .clause()
        .filter(|_| setting.options.unavoidable)
        .map(|clause| {
            let holds = |&(atom, fails_if_true): &(usize, bool)| {
                if fails_if_true {
                    1.0 - beliefs[atom].belief
                } else {
                    beliefs[atom].belief
                }
            };
            (1.0 - clause.iter().map(holds).sum::<f64>()).max(0.0)
        });

    let witness =
        variables().map(|(own, &object)| (own.name.clone(), points[object as usize].to_vec()));
    let columns = sentence.variables.iter().filter_map(|own| {
        let names = setting
            .columns
            .get(&own.sort)?
            .iter()
            .map(|&id| theory.relations[id].name().to_owned());
        Some((own.name.clone(), names.collect()))
    });
    Ok(Some(SentenceProof {
        worst_q_bounds: [q, 1.0],
        worst_unavoidable_bounds: unavoidable.map(|least| [least, 1.0]),
        witness: Some(witness.collect()),
        columns: columns.collect(),
        coinciding: (0..points.len())
            .map(variables_of)
            .filter(|names| names.len() > 1)
            .collect(),
        beliefs,
        ..SentenceProof::open(sentence, setting.options, None)
    }))
}

/// What the model believes of each atom, by the name of its relation and by its objects.
fn decode<'a>(
    setting: &Setting<'_>,
    theory: &'a Theory,
    case: &'a Case,
    points: &[&[f64]],
) -> Result<FxHashMap<(&'a str, &'a [usize]), Belief>> {
    let mut beliefs = FxHashMap::default();
    for atom in &case.atoms {
        let tuple = Tuples::one(atom.objects.iter().map(|&object| points[object]));
        let number = setting.run(atom.relation, &tuple)?[0];

        let belief = if setting.options.logits {
            Belief::from_logit(number)
        } else if theory.categorical_of(atom.relation).is_some() {
            // The outcomes of a draw are normalised by a softmax of their logits.
            Belief::from_logit(number.ln())
        } else {
            Belief::from_probability(number)
        };
        beliefs.insert(
            (theory.relations[atom.relation].name(), &atom.objects[..]),
            belief,
        );
    }
    Ok(beliefs)
}
