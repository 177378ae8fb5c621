//! `mirror` declarations.

use rustc_hash::FxHashMap;

use super::errors::Result;
use super::resolver::Resolver;
use crate::lang::syntax::Diagnostic;
use crate::lang::syntax::ast::{Item, Name};

impl Resolver<'_> {
    /// Runs after the sentences and the categorical variables, which give inferred relations their
    /// arity.
    pub(super) fn mirrors(&mut self, items: &[Item]) -> Result<Vec<[usize; 2]>> {
        let mut mirrors = Vec::new();
        let mut partners = FxHashMap::default();
        for item in items {
            let Item::Mirror(one, other) = item else {
                continue;
            };
            let names = [one, other.as_ref().unwrap_or(one)];
            let pair = self.mirrored_pair(names)?;

            for (name, [own, partner]) in names.into_iter().zip([pair, [pair[1], pair[0]]]) {
                if let Some((earlier, first)) = partners.insert(own, (partner, name.span))
                    && earlier != partner
                {
                    let message = format!("`{}` has two mirrors", name.text);
                    return Err(Diagnostic::new(name.span, message).also(first, "first here"));
                }
            }
            mirrors.push(pair);
        }
        Ok(mirrors)
    }

    /// The two relations, if one can be the other with its last two arguments swapped.
    fn mirrored_pair(&mut self, names: [&Name; 2]) -> Result<[usize; 2]> {
        let one = names[0];
        let known = names
            .iter()
            .find_map(|name| self.signature.find(name))
            .ok_or_else(|| self.signature.unknown(one))?;
        let arity = self.signature.entries[known].relation.sorts.len();
        let mut find = |name: &Name| self.signature.apply(name, arity, &mut self.sorts);
        let pair = [find(names[0])?, find(names[1])?];

        let [a, b] = pair.map(|relation| self.signature.entries[relation].relation.clone());
        let swapped = |place: usize| {
            if place + 2 >= arity {
                2 * arity - 3 - place
            } else {
                place
            }
        };
        let fits = |place: usize| {
            self.sorts
                .unify(one, a.sorts[place], b.sorts[swapped(place)])
                .is_ok()
        };
        if arity < 2 || (a.given, a.number) != (b.given, b.number) || !(0..arity).all(fits) {
            return Err(Diagnostic::new(
                names[1].span,
                format!("`{}` cannot be the mirror of `{}`", names[1].text, one.text),
            )
            .help(
                "a mirror takes the same arguments with the last two swapped, and is `given` \
                     if the other is",
            ));
        }
        Ok(pair)
    }
}
