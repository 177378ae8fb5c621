//! [Local search](super::local) on the whole ground theory, beside the cutting planes.
//!
//! Those add only violated groundings, so on a tight problem such as a colouring they may take many
//! rounds to reach any solution. This side grounds everything at once, if that is not too much.

use super::local::LocalSearch;
use super::prices::Prices;
use super::search::PricedFlips;
use crate::base::Clock;
use crate::data::instance::GroundAtom;
use crate::ground::Clauses;
use crate::logic::sat::{Components, Constraints};
use crate::query::each_candidate;

/// The most literals and groundings that it takes on.
const SIZE_LIMIT: usize = 2_000_000;
/// The work of a component's turn: for each of its literals, and at most.
const TURN: usize = 40;
const LONGEST_TURN: usize = 2_000_000;

/// One component, in which a variable is true if its atom is flipped.
struct Component {
    constraints: Constraints,
    /// By variable. Those that stand for subformulas have no atom, and no cost.
    atoms: Vec<Option<GroundAtom>>,
    costs: Vec<f64>,
}

/// The best solution that it has found once it `is_over`. The prices must keep certain beliefs.
pub(crate) fn wander(
    prices: &Prices<'_>,
    is_over: &dyn Fn() -> bool,
    clock: &Clock,
) -> Option<PricedFlips> {
    let components = components(prices, is_over, clock)?;
    let turn = |own: &Component, search: &mut LocalSearch<'_>| {
        let work = LONGEST_TURN.min(TURN * own.constraints.size());
        search
            .run(&own.costs, work + own.costs.len(), clock)
            .is_some()
    };

    // There is no answer until every component has a solution, so that comes first.
    let mut searches = Vec::new();
    for own in &components {
        let vars = own.costs.len();
        let mut search = LocalSearch::new(&own.constraints, &vec![None; vars], &vec![false; vars]);
        while !turn(own, &mut search) {
            (!is_over()).then_some(())?;
        }
        searches.push(search);
        (!is_over()).then_some(())?;
    }

    for number in (0..components.len()).cycle().take_while(|_| !is_over()) {
        turn(&components[number], &mut searches[number]);
    }

    let mut flips = PricedFlips::new();
    for (own, search) in components.iter().zip(&searches) {
        let flipped = search
            .best()?
            .iter()
            .enumerate()
            .filter(|(_, value)| **value);
        flips.extend(flipped.filter_map(|(var, _)| Some((own.atoms[var]?, own.costs[var]))));
    }
    flips.sort_unstable_by_key(|flip| flip.0);
    Some(flips)
}

/// `None` if the theory is too large, or plainly has no solution.
fn components(
    prices: &Prices<'_>,
    is_over: &dyn Fn() -> bool,
    clock: &Clock,
) -> Option<Vec<Component>> {
    let instance = prices.instance;
    let mut ground = Clauses::new(instance, true).within(clock);
    ground.constraints.limit = Some(SIZE_LIMIT);
    let mut groundings = 0;
    for sentence in &instance.theory.sentences {
        let mut goes_on = !is_over();
        goes_on.then_some(())?;
        each_candidate(instance, sentence, &mut |objects| {
            groundings += 1;
            goes_on = ground.require(sentence, objects, &|_| None).is_ok()
                && groundings <= SIZE_LIMIT
                && !ground.constraints.is_full()
                && !is_over();
            goes_on
        });
        (goes_on && !ground.constraints.contradictory).then_some(())?;
    }

    // By variable: its atom, the likelier value, and the cost of the other.
    let mut priced = vec![(None, false, 0.0); ground.constraints.vars()];
    for &(atom, var) in &ground.atoms {
        let (likelier, cost) = prices.of(atom);
        priced[var] = (Some(atom), likelier, cost);
    }

    let all = Components::new(&ground.constraints, |_| true);
    let constrained = all.list.iter().filter(|own| !own.constraints.is_empty());
    let components = constrained.map(|own| {
        let vars = || own.vars.iter().map(|&var| priced[var as usize]);
        Component {
            constraints: all.extract(own, &ground.constraints, |var| priced[var].1),
            atoms: vars().map(|(atom, _, _)| atom).collect(),
            costs: vars().map(|(_, _, cost)| cost).collect(),
        }
    });
    Some(components.collect())
}
