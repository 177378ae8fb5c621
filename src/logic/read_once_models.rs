//! The models of a formula that [reads no variable twice](super::read_once): how many there are, and
//! some at random.

use num_bigint::BigUint;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::counting::draw_between;
use super::read_once::chance_of;
use super::{Lit, Node, Prop};
use crate::base::{Chance, Clock};

/// The most bits that the terms of one count may have in all.
const TERM_BITS: u64 = 1 << 32;

/// How many assignments make a formula false, and true.
type Ways = [BigUint; 2];

impl Prop {
    /// The ways of `root`, over the variables that it reads. `None` if it reads one twice, or the time
    /// or the memory runs out.
    pub fn read_once_ways(&self, root: Lit, clock: &Clock) -> Option<Ways> {
        self.is_read_once(root).then_some(())?;
        let mut found = vec![Ways::default(); root.node() + 1];
        let take = |found: &mut [Ways], lit: Lit| {
            let [no, yes] = std::mem::take(&mut found[lit.node()]);
            if lit.is_negated() {
                [yes, no]
            } else {
                [no, yes]
            }
        };

        for index in self.postorder(&[root]) {
            let node = &self.nodes()[index];
            let parts = Vec::from_iter(node.parts().iter().map(|&part| take(&mut found, part)));
            found[index] = match node {
                Node::Var(_) => [true.into(), true.into()],
                _ => ways_between(node.range(), parts, clock)?,
            };
        }
        Some(take(&mut found, root))
    }

    /// Draws `count` models of `root` with equal chances. `set` gets each variable that it reads, with
    /// its value in each. `None` if it reads one twice, or the time runs out.
    pub fn read_once_draws(
        &self,
        root: Lit,
        count: usize,
        random: &mut ChaCha8Rng,
        clock: &Clock,
        mut set: impl FnMut(usize, &[bool]),
    ) -> Option<()> {
        let chances = self.chances_of_nodes(root, |_| Chance::from_logit(0.0))?;
        let mut waiting = vec![(root, vec![true; count])];
        while let Some((lit, mut values)) = waiting.pop() {
            values.iter_mut().for_each(|own| *own ^= lit.is_negated());
            let node = &self.nodes()[lit.node()];
            if let Some(var) = node.var() {
                set(var, &values);
            } else if !node.parts().is_empty() {
                let parts = node.parts().iter().copied();
                let events = Vec::from_iter(parts.clone().map(|part| chance_of(&chances, part)));
                let uniform = || random.random();
                let drawn = draw_between(node.range(), &events, &values, uniform, clock)?;
                waiting.extend(parts.zip(drawn));
            }
        }
        Some(())
    }
}

/// The ways of "from `least` to `most` of the parts hold". No part is a constant.
fn ways_between((least, most): (usize, usize), parts: Vec<Ways>, clock: &Clock) -> Option<Ways> {
    let bits = parts.iter().map(|[no, yes]| (no + yes).bits() - 1).sum();
    let all = BigUint::from(true) << bits;

    let fewer_than = |count: usize| {
        // The shorter tail is summed.
        if count <= parts.len() / 2 {
            lower_tail(count, &parts, true, bits, clock)
        } else {
            let others = parts.len() + 1 - count;
            Some(&all - lower_tail(others, &parts, false, bits, clock)?)
        }
    };
    let inside = fewer_than(most + 1)? - fewer_than(least)?;
    Some([&all - &inside, inside])
}

/// In how many ways fewer than `count` of the parts have the value `truth`. They read `bits` variables.
fn lower_tail(
    count: usize,
    parts: &[Ways],
    truth: bool,
    bits: u64,
    clock: &Clock,
) -> Option<BigUint> {
    if count == 0 {
        return Some(BigUint::ZERO);
    }
    (count as u64 * bits <= TERM_BITS).then_some(())?;
    let [miss, hit] = [!truth, truth].map(usize::from);

    // The commonest kind of part has binomial terms, and the others are multiplied in one by one.
    let mut sorted = Vec::from_iter(parts);
    sorted.sort_unstable();
    let alike = sorted.chunk_by(|a, b| a == b).max_by_key(|run| run.len())?;
    let (common, trials) = (alike[0], alike.len());

    let mut terms = vec![common[miss].pow(trials as u32)];
    for hits in 1..count {
        (!clock.expired()).then_some(())?;
        let gained = &common[hit] * (trials + 1).saturating_sub(hits);
        terms.push(&terms[hits - 1] * gained / (&common[miss] * hits));
    }
    for part in parts.iter().filter(|&part| part != common) {
        (!clock.expired()).then_some(())?;
        for hits in (1..count).rev() {
            terms[hits] = &terms[hits] * &part[miss] + &terms[hits - 1] * &part[hit];
        }
        terms[0] *= &part[miss];
    }
    Some(terms.into_iter().sum())
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    /// A count over parts of three kinds, on nine variables.
    fn formula(range: (usize, usize), is_negated: bool) -> (Prop, Lit) {
        let mut prop = Prop::default();
        let vars = Vec::from_iter((0..9).map(|var| prop.var(var)));
        let mut parts = vec![vars[0], !vars[1]];
        parts.push(prop.and(vec![vars[2], !vars[3]]));
        parts.push(prop.xor(vars[4], vars[5]));
        parts.push(prop.count((2, 2), vars[6..].to_vec()));
        let root = prop.count(range, parts).flip(is_negated);
        (prop, root)
    }

    fn models(prop: &Prop, root: Lit) -> Vec<usize> {
        let holds = |world: &usize| prop.evaluate(root, |var| world >> var & 1 == 1);
        (0..512).filter(holds).collect()
    }

    #[test]
    fn the_ways_are_those_of_every_world() {
        for range in (0..=5).flat_map(|least| (least..=5).map(move |most| (least, most))) {
            let (prop, root) = formula(range, range.0 % 2 == 1);
            let [no, yes] = prop.read_once_ways(root, &Clock::default()).unwrap();
            let expected = BigUint::from(models(&prop, root).len());
            assert_eq!(&yes * 512u32, expected * (no + &yes), "{range:?}");
        }
    }

    #[test]
    fn each_of_many_variables_is_drawn_true_as_often() {
        let mut prop = Prop::default();
        let vars = Vec::from_iter((0..100).map(|var| prop.var(var)));
        let root = prop.count((10, 10), vars);

        let mut counts = [0; 10_000];
        let set = |var: usize, values: &[bool]| {
            let held = values.iter().filter(|&&value| value).count();
            assert!(held.abs_diff(1000) < 130, "{var}: {held}");
            for (count, &value) in counts.iter_mut().zip(values) {
                *count += u32::from(value);
            }
        };
        let mut random = ChaCha8Rng::seed_from_u64(0);
        prop.read_once_draws(root, 10_000, &mut random, &Clock::default(), set)
            .unwrap();
        assert_eq!(counts, [10; 10_000]);
    }

    #[test]
    fn each_model_is_drawn_as_often_as_another() {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        for (range, is_negated) in [((0, 1), false), ((4, 4), false), ((1, 3), true)] {
            let (prop, root) = formula(range, is_negated);
            let models = models(&prop, root);
            let mut worlds = vec![0; 200 * models.len()];
            let count = worlds.len();
            let set = |var: usize, values: &[bool]| {
                for (world, &value) in worlds.iter_mut().zip(values) {
                    *world |= usize::from(value) << var;
                }
            };
            prop.read_once_draws(root, count, &mut random, &Clock::default(), set)
                .unwrap();

            let mut seen = vec![0.0f64; models.len()];
            for world in worlds {
                seen[models.binary_search(&world).expect("a model")] += 1.0;
            }
            let chi_squared: f64 = seen.iter().map(|own| (own - 200.0).powi(2) / 200.0).sum();
            let freedom = models.len() as f64 - 1.0;
            assert!(chi_squared < freedom + 4.0 * (2.0 * freedom).sqrt());
        }
    }
}
