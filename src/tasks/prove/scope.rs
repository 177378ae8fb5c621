//! The sentences that a proof can be about.

use crate::base::text::printable;
use crate::lang::theory::{Operator, Origin, Test, Value};
use crate::{Relation, Sentence, Theory};

/// Six variables can coincide in 203 ways, and seven in 877.
const MOST_VARIABLES: usize = 6;

fn is_column(relation: &Relation) -> bool {
    relation.number && relation.origin == Origin::Data && relation.sorts.len() == 1
}

/// The `number` relations that may name the axes of a sort's points, in order.
pub(super) fn columns(theory: &Theory, sort: usize) -> Vec<usize> {
    let relations = theory.relations().iter().enumerate();
    let own = relations.filter(|(_, relation)| is_column(relation) && relation.sorts[0] == sort);
    own.map(|(id, _)| id).collect()
}

/// Why a comparison is not a continuous function of the points; if so.
fn comparison_obstacle(theory: &Theory, test: &Test) -> Option<String> {
    let mut obstacle = None;
    for side in &test.sides {
        side.walk(&mut |part| match part {
            &Value::Read(relation, _) if !is_column(&theory.relations[relation]) => {
                let name = printable(theory.relations[relation].name());
                obstacle = Some(format!(
                    "it compares `{name}`, which is not a column of a decoder's input"
                ));
            }
            Value::Binary(Operator::Div | Operator::Mod, _) => {
                obstacle =
                    Some("it has `div` or `mod`, which a proof cannot pass through".to_owned());
            }
            _ => {}
        });
    }
    obstacle
}

/// Why a sentence's worst case is not one of finitely many functions of points; if so.
pub(super) fn obstacle(theory: &Theory, sentence: &Sentence) -> Option<String> {
    let formulas = [&sentence.guard, &sentence.body];
    let of_relation = |relation: usize| {
        let declared = &theory.relations[relation];
        match declared.origin {
            Origin::Bernoulli(_)
            | Origin::Enforced(_)
            | Origin::OpenTest(_)
            | Origin::Aliases(_)
            | Origin::Listed(_) => None,
            Origin::Paths(_) => Some("its closure has no bound over all domains".to_owned()),
            Origin::Defined(_) => Some("its recursion has no bound over all domains".to_owned()),
            Origin::Test(ref test) => comparison_obstacle(theory, test),
            _ if declared.given => Some(format!(
                "it reads the facts of `{}`, which the points do not settle",
                printable(declared.name())
            )),
            _ if declared.parent.is_some() || theory.outcome_position(relation).is_some() => {
                Some(format!(
                    "the categorical variable of `{}` is over objects, or under another relation",
                    printable(declared.name())
                ))
            }
            _ => None,
        }
    };

    if formulas.iter().any(|formula| formula.has_quantifier()) {
        Some("its inner quantifier has no bound over all domains".to_owned())
    } else if sentence.variables.len() > MOST_VARIABLES {
        Some(format!(
            "it has more than the limit of {MOST_VARIABLES} variables"
        ))
    } else if formulas
        .iter()
        .flat_map(|formula| formula.terms())
        .any(|term| term.variable().is_none())
        || sentence.variables.iter().any(|variable| {
            theory.members[variable.sort].is_some() || theory.is_open_range(variable.sort)
        })
    {
        Some("it names objects, which are not points of the region".to_owned())
    } else {
        formulas
            .iter()
            .flat_map(|formula| formula.atoms())
            .find_map(|atom| of_relation(atom.relation))
    }
}
