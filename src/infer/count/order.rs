//! The orders in which the search branches, as a rank for each coin.

use super::network::{Lists, Network};
use crate::base::Meter;
use crate::logic::order::Decomposition;
use std::cmp::Reverse;

fn ranks_by<K: Ord>(coins: usize, key: impl Fn(usize) -> K) -> Vec<u32> {
    let mut order: Vec<usize> = (0..coins).collect();
    order.sort_by_cached_key(|&coin| key(coin));
    let mut ranks = vec![0; coins];
    order
        .into_iter()
        .zip(0..)
        .for_each(|(coin, rank)| ranks[coin] = rank);
    ranks
}

/// One object after another. Once every atom about an object is known, what is left is the same
/// theory on the other objects with some atoms fixed, so few different components arise. Under an
/// order, for instance, the objects below and above fall apart as in quicksort.
pub(crate) fn by_object(network: &Network) -> Vec<u32> {
    let varies = |position: usize| {
        network
            .objects
            .iter()
            .any(|objects| objects[position] != network.objects[0][position])
    };
    let varying = [0, 1, 2].map(varies);
    ranks_by(network.coins(), |coin| {
        let mut objects = [0, 1, 2].map(|at| {
            if varying[at] {
                network.objects[coin][at]
            } else {
                u32::MAX
            }
        });
        let lead = (0..3).min_by_key(|&position| objects[position]);
        objects.sort_unstable();
        (objects[0], lead, objects)
    })
}

/// Separators first, from a tree decomposition by least degree, and that decomposition's width.
/// `None` if the network is too dense to have a narrow one.
pub(crate) fn by_separator(network: &Network, meter: &mut Meter<'_>) -> Option<(Vec<u32>, usize)> {
    let coins = network.coins();
    let open = |c: u32| {
        network
            .scopes
            .get(c)
            .iter()
            .copied()
            .filter(|&coin| network.certain(coin).is_none())
            .collect()
    };
    let tree = Decomposition::new(coins, network.constraints().map(open), meter)?;
    let Decomposition { times, bags } = &tree;
    let width = bags.iter().map(Vec::len).max().unwrap_or(0);
    // Halving keeps the search shallow, but a part then borders on several bags, which only narrow
    // ones can afford.
    let mut levels = vec![0; coins];
    if width <= 6 {
        let links = (0..coins).filter_map(|coin| Some((coin as u32, tree.parent(coin)?)));
        let of_bag = centroid_levels(&Lists::grouped(
            coins,
            links.flat_map(|(a, b)| [(a, b), (b, a)]),
        ));
        levels.clone_from(&of_bag);
        for (bag, level) in bags.iter().zip(of_bag) {
            bag.iter()
                .for_each(|&coin| levels[coin as usize] = level.min(levels[coin as usize]));
        }
    }
    Some((
        ranks_by(coins, |coin| (levels[coin], Reverse(times[coin]))),
        width,
    ))
}

/// For each node of a forest, how many times its tree is cut at the centre before the node is that
/// centre.
fn centroid_levels(forest: &Lists<u32>) -> Vec<u32> {
    const UNCUT: u32 = u32::MAX;
    let (mut levels, mut sizes) = (vec![UNCUT; forest.len()], vec![0; forest.len()]);
    let mut open: Vec<(u32, u32)> = (0..forest.len() as u32).map(|node| (node, 0)).collect();
    while let Some((root, level)) = open.pop() {
        if levels[root as usize] != UNCUT {
            continue;
        }
        let mut tree = vec![(root, root)];
        for index in 0.. {
            let Some(&(node, parent)) = tree.get(index) else {
                break;
            };
            sizes[node as usize] = 1;
            let children = forest
                .get(node)
                .iter()
                .filter(|&&next| next != parent && levels[next as usize] == UNCUT);
            tree.extend(children.map(|&child| (child, node)));
        }
        for &(node, parent) in tree.iter().rev() {
            if 2 * sizes[node as usize] > tree.len() {
                levels[node as usize] = level;
                open.extend(forest.get(node).iter().map(|&next| (next, level + 1)));
                break;
            }
            sizes[parent as usize] += sizes[node as usize];
        }
    }
    levels
}
