//! Whether an infinite loss is the theory's fault.

use super::questions::Questions;
use crate::base::Clock;
use crate::base::text::printable;
use crate::data::instance::Instance;
use crate::lang::theory::Sentence;

/// How many groundings are tried in all, and how many literals they may come to.
const GROUNDINGS: f64 = 20_000.0;
const LITERALS: usize = 1_000_000;

/// A message for the user if no world on these domains and given facts satisfies the theory. `None` if one does, or
/// if that is not known before the clock runs out.
///
/// On large domains only the groundings over the first few objects are tried. If they clash, so does the whole.
pub(crate) fn theory_at_fault(instance: &Instance<'_>, clock: &Clock) -> Option<String> {
    let sentences = &instance.theory.sentences;
    let share = (GROUNDINGS / sentences.len() as f64).max(8.0);

    // Which paths can exist depends on the beliefs.
    let is_law = |sentence: &Sentence| sentence.strength() == 1.0 && !instance.theory.has_doubtful_paths(sentence);
    let all: Vec<usize> = (0..sentences.len()).filter(|&number| is_law(&sentences[number])).collect();
    // A handful of objects first: most clashes show there, and a refutation is far easier to find.
    [64.0, share].into_iter().find_map(|groundings| {
        let sizes = |sentence: &Sentence| first_objects(instance.sizes(sentence), groundings);
        let mut questions = Questions::new(instance, &all, sizes, (&[], None), LITERALS, clock).ok()??;

        if questions.possible(&all, None)? {
            return None;
        }
        let (clash, _) = questions.shrink(&all, None);
        let names: Vec<String> = clash.iter().map(|&s| format!("`{}`", printable(&sentences[s].name))).collect();
        let (last, others) = names.split_last()?;
        let clash = match others {
            [] => format!("{last} cannot hold"),
            _ => format!("{} and {last} cannot hold together", others.join(", ")),
        };
        let given = instance.theory.relations.iter().any(|relation| relation.given);
        let setting = if given { "these objects and given facts" } else { "these objects" };
        Some(format!("the theory is at fault, not the model: on {setting}, {clash}, whatever the beliefs"))
    })
}

/// `sizes`, the largest cut down until they make at most `groundings`.
fn first_objects(mut sizes: Vec<usize>, groundings: f64) -> Vec<usize> {
    while sizes.iter().map(|&size| size as f64).product::<f64>() > groundings {
        if let Some(largest) = sizes.iter_mut().max() {
            *largest -= (*largest / 8).max(1);
        }
    }
    sizes
}
