//! For a graph that is wide but has few solutions, as a Sudoku has: the trace of a search with arc
//! consistency, kept as a circuit (Huang and Darwiche, 2007).

use super::circuit::SumProduct;
use super::graph::{Entry, Factor, Graph};
use crate::base::Meter;

/// The most entries of tables that the search may read, and the most decisions on one path.
const STEP_LIMIT: usize = 1 << 27;
const DEPTH_LIMIT: usize = 512;
/// A search reads the tables at least so many times.
const FEWEST_PASSES: usize = 2;

struct Search<'a, 'c> {
    graph: &'a Graph,
    meter: &'a mut Meter<'c>,
    /// By variable: the number of its first value, and the factors that read it.
    firsts: Vec<usize>,
    readers: Vec<Vec<usize>>,
    /// By factor, every entry.
    tables: Vec<Vec<Entry>>,
    circuit: SumProduct,
}

/// By value, whether it is still possible.
type Domains = Vec<bool>;

/// `None` if the search is too long.
pub(super) fn backtrack(graph: &Graph, meter: &mut Meter<'_>) -> Option<SumProduct> {
    let entries = graph.factors.iter().map(|factor| factor.table.len());
    (entries.sum::<usize>() <= STEP_LIMIT / FEWEST_PASSES).then_some(())?;
    let spelt_out =
        |Factor { table, .. }: &Factor| (0..table.len()).map(|at| table.get(at)).collect();

    let mut readers = vec![Vec::new(); graph.values.len()];
    for (number, factor) in graph.factors.iter().enumerate() {
        factor
            .scope
            .iter()
            .for_each(|&variable| readers[variable as usize].push(number));
    }
    let mut search = Search {
        graph,
        meter,
        firsts: graph.first_values(),
        readers,
        tables: graph.factors.iter().map(spelt_out).collect(),
        circuit: SumProduct::new(),
    };

    let domains = vec![true; search.firsts[graph.values.len()]];
    let variables: Vec<usize> = (0..graph.values.len()).collect();
    let root = search.solve(domains, (0..graph.factors.len()).collect(), &variables, 0)?;
    Some(search.circuit.rooted_at(root))
}

impl Search<'_, '_> {
    fn values(&self, variable: usize, domains: &Domains) -> impl Iterator<Item = usize> {
        (self.firsts[variable]..self.firsts[variable + 1]).filter(|&value| domains[value])
    }

    /// The node for the solutions over the `open` variables. `stale` has the factors that may rule
    /// out more values.
    fn solve(
        &mut self,
        mut domains: Domains,
        stale: Vec<usize>,
        open: &[usize],
        depth: usize,
    ) -> Option<u32> {
        if !self.propagate(&mut domains, stale)? {
            return Some(SumProduct::ZERO);
        }
        (depth < DEPTH_LIMIT).then_some(())?;
        let size = |variable: usize| self.values(variable, &domains).count();
        let (forced, mut open): (Vec<usize>, Vec<usize>) =
            open.iter().partition(|&&own| size(own) == 1);

        let mut node = SumProduct::ONE;
        if let Some(place) = (0..open.len()).min_by_key(|&place| size(open[place])) {
            let variable = open.remove(place);
            let mut terms = Vec::new();
            for value in Vec::from_iter(self.values(variable, &domains)) {
                let mut chosen = domains.clone();
                chosen[self.firsts[variable]..self.firsts[variable + 1]].fill(false);
                chosen[value] = true;
                match self.solve(chosen, self.readers[variable].clone(), &open, depth + 1)? {
                    SumProduct::ZERO => {}
                    rest => terms.extend([value as u32, rest]),
                }
            }
            if terms.is_empty() {
                return Some(SumProduct::ZERO);
            }
            node = self.circuit.push(&terms, 1);
        }

        for variable in forced {
            let value = self.values(variable, &domains).next()?;
            node = self.circuit.push(&[value as u32, node], 1);
        }
        Some(node)
    }

    /// Takes away each value that some factor has no place for. False if a variable has none left.
    fn propagate(&mut self, domains: &mut Domains, mut stale: Vec<usize>) -> Option<bool> {
        let mut is_stale = vec![false; self.graph.factors.len()];
        stale.iter().for_each(|&factor| is_stale[factor] = true);
        let mut is_supported = vec![false; domains.len()];
        self.meter.spend(domains.len())?;

        while let Some(number) = stale.pop() {
            let factor = &self.graph.factors[number];
            let table = &self.tables[number];
            self.meter.spend(table.len())?;
            (self.meter.steps <= STEP_LIMIT).then_some(())?;
            if !self.mark_supported(&factor.scope, table, domains, &mut is_supported) {
                return Some(false);
            }

            for variable in factor.scope.iter().map(|&own| own as usize) {
                let mut has_shrunk = false;
                for value in self.firsts[variable]..self.firsts[variable + 1] {
                    has_shrunk |= domains[value] && !is_supported[value];
                    domains[value] = std::mem::take(&mut is_supported[value]);
                }
                let readers = self.readers[variable].iter().filter(|_| has_shrunk);
                stale.extend(readers.filter(|&&own| !std::mem::replace(&mut is_stale[own], true)));
            }
            is_stale[number] = false;
        }
        Some(true)
    }

    /// Marks the values of the entries that hold and are still possible. Returns whether there is one.
    fn mark_supported(
        &self,
        scope: &[u32],
        table: &[Entry],
        domains: &Domains,
        marks: &mut [bool],
    ) -> bool {
        let Some((&variable, later)) = scope.split_first() else {
            return table[0] == Entry::Holds;
        };
        let rows = table.chunks(table.len() / self.graph.size(variable));
        let mut has_any = false;
        for (row, value) in rows.zip(self.firsts[variable as usize]..) {
            if domains[value] && self.mark_supported(later, row, domains, marks) {
                marks[value] = true;
                has_any = true;
            }
        }
        has_any
    }
}
