//! Whether a rule follows from those that are kept.
//!
//! The rules are Horn clauses, so the chase decides it: take just the facts that would break the
//! rule, and apply the kept rules until nothing new comes. It follows if that gives its conclusion,
//! or breaks one of them. A functional rule makes two objects one, and each then has the facts of
//! both.

use rustc_hash::FxHashMap;

use super::candidate::{Body, Claim};
use super::graph::Link;

/// A relation on four objects: for each, those that it leads to, as bits.
type Matrix = [u8; 4];

fn both(a: Matrix, b: Matrix) -> Matrix {
    [0, 1, 2, 3].map(|x| a[x] & b[x])
}

fn either(a: Matrix, b: Matrix) -> Matrix {
    [0, 1, 2, 3].map(|x| a[x] | b[x])
}

fn then(a: Matrix, b: Matrix) -> Matrix {
    a.map(|row| {
        (0..4)
            .filter(|z| row >> z & 1 == 1)
            .fold(0, |ends, z| ends | b[z])
    })
}

fn turned(a: Matrix) -> Matrix {
    [0, 1, 2, 3].map(|y| (0..4).fold(0, |row, x| row | (a[x] >> y & 1) << x))
}

#[derive(Default)]
pub(super) struct Kept {
    /// By each relation in their premises.
    rules: FxHashMap<Link, Vec<Claim>>,
}

/// The facts so far, and the relations whose rules must be tried again.
struct World {
    facts: FxHashMap<Link, Matrix>,
    /// Which objects are known to be one. It is an equivalence.
    same: Matrix,
    open: Vec<Link>,
}

impl World {
    fn new() -> Self {
        Self {
            facts: FxHashMap::default(),
            same: [1, 2, 4, 8],
            open: Vec::new(),
        }
    }

    fn get(&self, link: Link) -> Matrix {
        self.facts.get(&link).copied().unwrap_or_default()
    }

    fn add(&mut self, link: Link, more: Matrix) {
        let old = self.get(link);
        let new = either(old, then(self.same, then(more, self.same)));
        if new != old {
            self.facts.extend([(link, new), (link ^ 1, turned(new))]);
            self.open.push(link / 2);
        }
    }

    /// Makes one of the objects that `link` leads to from any one object.
    fn merge_targets(&mut self, link: Link) {
        let targets = self.get(link);
        let joined = either(self.same, then(turned(targets), targets));
        if joined == self.same {
            return;
        }

        // Among four objects, no chain of equalities needs more than three steps.
        self.same = then(joined, then(joined, joined));
        for (link, facts) in self.facts.clone() {
            self.add(link, facts);
        }
    }

    /// Whether the conclusion of a claim holds of the objects that its premise was assumed of.
    fn concludes(&self, claim: &Claim) -> bool {
        match claim {
            Claim::Horn(_, head) => self.get(*head)[0] >> 1 & 1 == 1,
            Claim::Functional(_) => self.same[1] >> 2 & 1 == 1,
            Claim::Exclusion(..) => false,
        }
    }

    fn assume(&mut self, link: Link, [x, y]: [usize; 2]) {
        self.add(link, std::array::from_fn(|own| u8::from(own == x) << y));
    }
}

impl Kept {
    pub fn add(&mut self, claim: &Claim) {
        let mut links = match claim {
            Claim::Horn(body, _) => body.links().to_vec(),
            &Claim::Functional(link) => vec![link],
            &Claim::Exclusion(a, b) => vec![a, b],
        };
        links.dedup_by_key(|link| *link / 2);
        links
            .into_iter()
            .for_each(|link| self.rules.entry(link / 2).or_default().push(claim.clone()));
    }

    pub fn imply(&self, claim: &Claim) -> bool {
        let mut world = World::new();
        match claim {
            Claim::Horn(body, _) => body
                .atoms()
                .for_each(|(link, ends)| world.assume(link, ends)),
            &Claim::Functional(link) => [1, 2].into_iter().for_each(|y| world.assume(link, [0, y])),
            &Claim::Exclusion(a, b) => [a, b]
                .into_iter()
                .for_each(|link| world.assume(link, [0, 1])),
        }
        while let Some(relation) = world.open.pop() {
            for rule in self.rules.get(&relation).into_iter().flatten() {
                match rule {
                    Claim::Horn(body, head) => {
                        let combine = if let Body::Path(_) = body { then } else { both };
                        world.add(
                            *head,
                            body.links()
                                .iter()
                                .map(|&link| world.get(link))
                                .reduce(combine)
                                .unwrap_or_default(),
                        );
                    }
                    &Claim::Exclusion(a, b) if both(world.get(a), world.get(b)) != [0; 4] => {
                        return true;
                    }
                    &Claim::Functional(link) => world.merge_targets(link),
                    Claim::Exclusion(..) => {}
                }
            }
            if world.concludes(claim) {
                return true;
            }
        }
        false
    }
}
