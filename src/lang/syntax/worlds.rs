//! Objects and facts that a theory writes out, and its tests.

use super::ast::{Expectation, Expected, Extent, Fact, Name};
use super::items::{Reader, child, children};
use super::{Diagnostic, Pair, Rule};

impl Reader<'_> {
    pub fn sort(&self, pair: &Pair) -> Result<(Name, Option<Extent>), Diagnostic> {
        let mut extent =
            child(pair, Rule::members).map(|members| Extent::Listed(self.names(&members)));
        if let Some(range) = child(pair, Rule::range) {
            let too_large = |_| {
                Diagnostic::limit(
                    self.span_of(&range),
                    format!("an end past the limit of {}", i32::MAX),
                )
            };
            let ends = children(&range, Rule::whole)
                .map(|end| end.as_str().parse::<i32>().map_err(too_large));
            let ends = ends.collect::<Result<Vec<_>, _>>()?;
            extent = Some(match ends[..] {
                [low, high] => Extent::Range(low.into(), high.into()),
                [0] => Extent::Open,
                _ => {
                    return Err(
                        Diagnostic::new(self.span_of(&range), "an open range begins at 0")
                            .help("write `0..`, or give both ends"),
                    );
                }
            });
        }
        Ok((self.name(pair).0, extent))
    }

    pub fn fact(&self, pair: &Pair) -> Result<Fact, Diagnostic> {
        let value = child(pair, Rule::signed)
            .map(|value| self.decimal(&value))
            .transpose()?;
        Ok(Fact {
            objects: self.names(pair),
            value,
            span: self.span_of(pair),
        })
    }

    pub fn expectation(&self, pair: &Pair) -> Result<Expectation, Diagnostic> {
        let literal = |pair: Pair| {
            let mut fact = self.fact(&pair)?;
            fact.value = fact.value.or(child(&pair, Rule::not).map(|_| 0.0));
            Ok((fact.objects.remove(0), fact))
        };
        let mut numbers: Vec<Pair> = children(pair, Rule::number).collect();
        let expected = match (child(pair, Rule::world), child(pair, Rule::formula)) {
            (Some(world), _) => Expected::World(
                children(&world, Rule::literal)
                    .map(literal)
                    .collect::<Result<_, _>>()?,
                children(pair, Rule::subjects)
                    .flat_map(|rules| self.names(&rules))
                    .collect(),
            ),
            (_, Some(formula)) => {
                Expected::Entails(child(pair, Rule::not).is_none(), self.span_of(&formula))
            }
            _ => Expected::Models(
                numbers
                    .pop()
                    .expect("the grammar requires a count")
                    .as_str()
                    .to_owned(),
            ),
        };
        let size = numbers.first().map(|size| self.number(size)).transpose()?;
        Ok(Expectation {
            name: self.name(pair).0,
            size,
            expected,
        })
    }
}
