//! Splits constraints into parts that share no variable.

use petgraph::unionfind::UnionFind;

use super::{Constraints, Literal};

#[derive(Default)]
pub(crate) struct Component {
    /// Ascending.
    pub vars: Vec<u32>,
    pub constraints: Vec<u32>,
}

pub(crate) struct Components {
    pub list: Vec<Component>,
    /// Each variable's place in its component.
    places: Vec<u32>,
}

impl Components {
    /// The components that have a `wanted` variable.
    pub fn new(constraints: &Constraints, wanted: impl Fn(usize) -> bool) -> Self {
        let mut sets = UnionFind::<u32>::new(constraints.vars());
        for (literals, _) in constraints.iter() {
            for literal in &literals[1..] {
                sets.union(literals[0].var() as u32, literal.var() as u32);
            }
        }
        let roots = sets.into_labeling();
        let mut list = Vec::new();
        let mut numbers = vec![u32::MAX; roots.len()];
        for var in (0..roots.len()).filter(|&var| !constraints.is_known(var) && wanted(var)) {
            if numbers[roots[var] as usize] == u32::MAX {
                numbers[roots[var] as usize] = list.len() as u32;
                list.push(Component::default());
            }
        }
        let number = |var: usize| numbers[roots[var] as usize] as usize;
        let mut places = vec![0; roots.len()];
        for (var, place) in places.iter_mut().enumerate() {
            if let Some(component) = list.get_mut(number(var)) {
                *place = component.vars.len() as u32;
                component.vars.push(var as u32);
            }
        }
        for (index, (literals, _)) in constraints.iter().enumerate() {
            if let Some(component) = list.get_mut(number(literals[0].var())) {
                component.constraints.push(index as u32);
            }
        }
        Self { list, places }
    }

    /// A component's constraints over variables of its own, each negated if `negate` says so of the
    /// original.
    pub fn extract(
        &self,
        component: &Component,
        from: &Constraints,
        negate: impl Fn(usize) -> bool,
    ) -> Constraints {
        let local = |literal: &Literal| {
            Literal::new(self.places[literal.var()] as usize, literal.value())
                .flip(negate(literal.var()))
        };
        let mut constraints = Constraints::over(component.vars.len());
        for &index in &component.constraints {
            let (literals, least) = from.get(index as usize);
            constraints.require(least, literals.iter().map(local));
        }
        constraints
    }
}
