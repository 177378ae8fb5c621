//! Facts of two arguments as a graph that the engine's join can walk.

use rayon::prelude::*;

use crate::lang::theory::{Atom, Term};
use crate::query::{Fact, Facts, Indexer, Join, Row};

/// A relation and a direction: twice the relation's place, and one more if it is read backwards.
pub(super) type Link = u32;

/// Any link at all.
pub(super) const NEAR: Link = Link::MAX;

/// By object, pairs of numbers that ascend, stored as two columns.
struct Rows {
    starts: Vec<usize>,
    columns: [Vec<u32>; 2],
}

impl Rows {
    fn new(size: usize, mut entries: Vec<[u32; 3]>) -> Self {
        entries.par_sort_unstable();
        let mut starts = vec![0; size + 1];
        entries
            .iter()
            .for_each(|entry| starts[entry[0] as usize + 1] += 1);
        (0..size).for_each(|object| starts[object + 1] += starts[object]);
        Self {
            starts,
            columns: [1, 2].map(|column| entries.iter().map(|entry| entry[column]).collect()),
        }
    }

    fn of(&self, object: u32) -> [&[u32]; 2] {
        [0, 1].map(|column| {
            &self.columns[column][self.starts[object as usize]..self.starts[object as usize + 1]]
        })
    }

    /// The second numbers of the pairs that start with `key`.
    #[inline]
    fn find(&self, object: u32, key: u32) -> &[u32] {
        let [keys, values] = self.of(object);
        let start = keys.partition_point(|&other| other < key);
        &values[start..start + keys[start..].partition_point(|&other| other == key)]
    }
}

pub(super) struct Graph {
    shape: [usize; 2],
    by_link: Rows,
    by_neighbour: Rows,
    /// By link, the objects that it leads from.
    pub subjects: Vec<Vec<u32>>,
}

impl Graph {
    pub fn new(size: usize, relations: &[(String, Vec<[u32; 2]>)]) -> Self {
        let edges = || {
            (0..)
                .step_by(2)
                .zip(relations)
                .flat_map(|(link, (_, facts))| {
                    facts
                        .iter()
                        .flat_map(move |&[x, y]| [[x, link, y], [y, link + 1, x]])
                })
        };
        let (by_link, by_neighbour) = rayon::join(
            || Rows::new(size, edges().collect()),
            || Rows::new(size, edges().map(|[x, link, y]| [x, y, link]).collect()),
        );
        let mut graph = Self {
            shape: [size; 2],
            by_link,
            by_neighbour,
            subjects: Vec::new(),
        };
        let mut subjects = vec![Vec::new(); 2 * relations.len()];
        (0..size as u32).for_each(|x| {
            graph
                .degrees(x)
                .for_each(|(link, _)| subjects[link as usize].push(x))
        });
        graph.subjects = subjects;
        graph
    }

    pub fn size(&self) -> usize {
        self.shape[0]
    }

    /// Where a link leads from `x`.
    pub fn targets(&self, x: u32, link: Link) -> &[u32] {
        self.by_link.find(x, link)
    }

    /// The links from `x` to `y`.
    pub fn links(&self, x: u32, y: u32) -> &[Link] {
        self.by_neighbour.find(x, y)
    }

    /// Each once for every link to it.
    pub fn neighbours(&self, x: u32) -> &[u32] {
        self.by_neighbour.of(x)[0]
    }

    /// The links that lead from `x`, each with how many objects it leads to.
    pub fn degrees(&self, x: u32) -> impl Iterator<Item = (Link, usize)> {
        self.by_link.of(x)[0]
            .chunk_by(PartialEq::eq)
            .map(|same| (same[0], same.len()))
    }

    /// A join of links between variables, which binds those that are `open`.
    pub fn join(
        &self,
        atoms: impl Iterator<Item = (Link, [usize; 2])>,
        open: &[usize],
    ) -> Join<Link> {
        let fact = |(link, ends): (Link, [usize; 2])| {
            (
                Fact::Holds(Atom {
                    relation: link as usize,
                    args: ends.map(Term::Variable).to_vec(),
                }),
                true,
            )
        };
        Join::new(self, atoms.map(fact).collect(), open)
    }
}

impl Indexer for Graph {
    type Index = Link;

    fn constants(&self) -> &[u32] {
        &[]
    }

    fn shape(&self, _: usize) -> &[usize] {
        &self.shape
    }

    /// All alike, so that a join walks on from what is bound.
    fn count(&self, _: usize) -> f64 {
        1.0
    }

    fn index(&self, link: usize, keys: &[usize], target: usize) -> Option<Link> {
        (keys.len() == 1).then(|| {
            if link as Link == NEAR {
                NEAR
            } else {
                link as Link ^ Link::from(target == 0)
            }
        })
    }
}

impl Facts<Link> for Graph {
    #[inline]
    fn row<'a>(&'a self, &link: &'a Link, key: u64) -> Row<'a> {
        Row::Sorted(if link == NEAR {
            self.neighbours(key as u32)
        } else {
            self.targets(key as u32, link)
        })
    }

    fn contains(&self, link: usize, first: u32, offset: u64) -> bool {
        let links = self.links(first, (offset % self.size() as u64) as u32);
        links
            .iter()
            .any(|&own| own == link as Link || link as Link == NEAR)
    }
}
