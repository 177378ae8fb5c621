//! `define`: formulas with names. A use is resolved as its body, with the parameters bound to the
//! arguments.

use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

use super::formulas::Scope;
use super::signature::Signature;
use super::{Result, distinct, twice};
use crate::lang::syntax::Diagnostic;
use crate::lang::syntax::ast::{Definition, Item, Name, Operand};
use crate::lang::theory::{Formula, Value};

pub(super) type Definitions<'a> = FxHashMap<&'a str, &'a Definition>;

/// Refuses what is wrong with a definition whether or not it is used.
pub(super) fn declare<'a>(items: &'a [Item], signature: &Signature) -> Result<Definitions<'a>> {
    let all: Vec<&Definition> = items
        .iter()
        .filter_map(|item| {
            if let Item::Definition(own) = item {
                Some(own)
            } else {
                None
            }
        })
        .collect();
    let mut places = FxHashMap::<&str, usize>::default();
    for (
        place,
        Definition {
            name,
            parameters,
            text,
            ..
        },
    ) in all.iter().enumerate()
    {
        distinct("parameter", parameters.iter().map(|(name, _)| name))?;
        // Two files may define a name alike.
        let first = places
            .insert(&name.text, place)
            .map(|first| all[first])
            .filter(|first| first.name.span.file == name.span.file || first.text != *text);
        if let Some(first) = first.map(|first| first.name.span).or(signature
            .find(name)
            .map(|index| signature.entries[index].span))
        {
            return Err(twice("name", name, first));
        }
    }
    let (mut uses, mut unknown) = (DiGraph::<(), ()>::new(), None);
    all.iter().for_each(|_| _ = uses.add_node(()));
    for (place, definition) in all.iter().enumerate() {
        definition
            .body
            .each_name(&mut |name| match places.get(&*name.text) {
                Some(&used) => _ = uses.add_edge(NodeIndex::new(place), NodeIndex::new(used), ()),
                None => {
                    unknown = unknown.or(Some(name).filter(|name| {
                        signature.closed
                            && signature.find(name).is_none()
                            && name.text != "distinct"
                    }))
                }
            });
    }
    if let Err(cycle) = petgraph::algo::toposort(&uses, None) {
        let name = &all[cycle.node_id().index()].name;
        return Err(Diagnostic::new(
            name.span,
            format!("the definition of `{}` uses itself", name.text),
        )
        .help("for a path of one or more steps of R, write `R+(a, b)`"));
    }
    unknown.map_or_else(
        || {
            Ok(places
                .into_iter()
                .map(|(name, place)| (name, all[place]))
                .collect())
        },
        |name| Err(signature.unknown(name)),
    )
}

/// The definition whose body is being resolved.
pub(super) struct Frame<'a> {
    pub name: &'a Name,
    pub parameters: Vec<(&'a str, Value)>,
    /// How many of the quantified variables in scope are outside it, and so out of its sight.
    pub outside: usize,
}

impl<'a> Scope<'a, '_> {
    pub(super) fn defined(
        &mut self,
        name: &Name,
        definition: &'a Definition,
        args: &'a [Operand],
    ) -> Result<Formula> {
        let takes = definition.parameters.len();
        if args.len() != takes {
            return Err(Diagnostic::new(
                name.span,
                format!(
                    "`{}` takes {takes} argument(s), not {}",
                    name.text,
                    args.len()
                ),
            )
            .also(definition.name.span, "defined here"));
        }
        let mut parameters = Vec::new();
        for ((parameter, sort), arg) in definition.parameters.iter().zip(args) {
            let value = self.value(arg)?;
            if let Some(sort) = sort {
                let wanted = self.resolver.sorts.named(sort)?;
                self.fit(&value, arg.span, wanted)?;
            }
            parameters.push((&*parameter.text, value));
        }
        let outer = self.frame.replace(Frame {
            name: &definition.name,
            parameters,
            outside: self.bound.len(),
        });
        let substitution = std::mem::take(&mut self.substitution);
        let body = self.formula(&definition.body);
        let is_outermost = outer.is_none();
        (self.frame, self.substitution) = (outer, substitution);
        body.map_err(|error| {
            if is_outermost {
                error.also(name.span, "in this use")
            } else {
                error
            }
        })
    }
}
