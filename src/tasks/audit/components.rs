//! The strongly connected components of the graph of wins.
//!
//! Finite Bradley–Terry scores exist just within such a component (Ford's condition): its answers
//! each beat each other by some chain of wins or ties. Components that any verdict joins make a
//! *piece*. The largest component of a piece has its scores reported, and what lies only above or
//! only below that one is infinitely far.

use std::cmp::Reverse;

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::bradley_terry::{Match, Observation};
use super::graph::{breadth_first_order, membership, strong_components};
use crate::data::io::votes::{Log, Pair};

/// Its players are places in `answers`.
#[derive(Default)]
pub(super) struct Component {
    /// Rivals are near each other here, so that the solvers find them in the cache.
    pub answers: Vec<u32>,
    pub matches: Vec<Match>,
    /// Empty until [`Components::observe`] is called.
    pub observations: Vec<Observation>,
    /// The other components that it beats.
    beats: Vec<usize>,
}

/// Where a component stands in its piece, in the order that a ranking lists them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tier {
    Above,
    /// The largest component, whose scores are finite.
    Main,
    /// The verdicts put it neither above nor below.
    Unplaced,
    Below,
}

pub(super) struct Components {
    /// Each comes before those that it beats.
    pub all: Vec<Component>,
    /// For two answers in one component: that component, and the index of their match in it.
    homes: FxHashMap<[u32; 2], (usize, u32)>,
}

impl Components {
    pub fn new(answer_count: usize, pairs: &[Pair]) -> Self {
        let matches = matches(pairs);
        let wins = matches.iter().flat_map(|game| {
            let winners = (0..2).filter(|&side| game.wins[side] > 0.0);
            winners.map(|side| [game.players[side], game.players[1 - side]])
        });

        let members = strong_components(answer_count, wins);
        let component_of = membership(&members);

        let mut all: Vec<Component> = members.iter().map(|_| Component::default()).collect();
        let mut player_of = vec![0; answer_count];
        for answer in breadth_first_order(answer_count, matches.iter().map(|game| game.players)) {
            let answers = &mut all[component_of[answer as usize]].answers;
            player_of[answer as usize] = answers.len() as u32;
            answers.push(answer);
        }

        let mut homes = FxHashMap::default();
        for game in matches {
            let [a, b] = game.players.map(|answer| component_of[answer as usize]);
            if a == b {
                homes.insert(game.players, (a, all[a].matches.len() as u32));
                let players = game.players.map(|answer| player_of[answer as usize]);
                all[a].matches.push(Match { players, ..game });
            } else {
                all[a.min(b)].beats.push(a.max(b));
            }
        }
        Self { all, homes }
    }

    /// Gives each component its verdicts cluster by cluster, which intervals need.
    pub fn observe(&mut self, log: &Log, pairs: &[Pair]) {
        for pair in pairs {
            let Some(&(component, game)) = self.homes.get(&pair.answers) else {
                continue;
            };
            let observations = &mut self.all[component].observations;

            if log.has_one_cluster() {
                // Nothing shows how verdicts depend on each other, so each stands alone.
                let kinds = [
                    (pair.wins(0), [1.0, 0.0]),
                    (pair.ties(), [0.5, 0.5]),
                    (pair.wins(1), [0.0, 1.0]),
                ];
                for (count, wins) in kinds {
                    let start = observations.len() as u32;
                    observations.extend((start..start + count).map(|cluster| Observation {
                        cluster,
                        game,
                        wins,
                    }));
                }
            } else {
                let cluster = log.clusters[pair.question as usize];
                observations.push(Observation {
                    cluster,
                    game,
                    wins: points(pair).map(|wins| wins as f32),
                });
            }
        }
    }

    /// Each piece's components, ascending. The piece with the most answers is first. An answer that
    /// was compared with no other is in none.
    pub fn pieces(&self) -> Vec<Vec<usize>> {
        let mut joined = UnionFind::new(self.all.len());
        for (index, component) in self.all.iter().enumerate() {
            for &beaten in &component.beats {
                joined.union(index, beaten);
            }
        }
        let mut by_root: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
        for index in 0..self.all.len() {
            by_root
                .entry(joined.find_mut(index))
                .or_default()
                .push(index);
        }

        let size = |piece: &[usize]| {
            piece
                .iter()
                .map(|&index| self.all[index].answers.len())
                .sum::<usize>()
        };
        let least_answer = |piece: &[usize]| {
            piece
                .iter()
                .flat_map(|&index| &self.all[index].answers)
                .min()
                .copied()
        };
        let mut pieces: Vec<Vec<usize>> = by_root
            .into_values()
            .filter(|piece| size(piece) > 1)
            .collect();
        pieces.sort_by_cached_key(|piece| (Reverse(size(piece)), least_answer(piece)));
        pieces
    }

    /// By component.
    pub fn tiers(&self, pieces: &[Vec<usize>]) -> Vec<Tier> {
        let mut tiers = vec![Tier::Unplaced; self.all.len()];
        for piece in pieces {
            self.place_round_main(piece, &mut tiers);
        }

        // One that the main component does not place may still have never lost, or never won.
        let mut is_beaten = vec![false; self.all.len()];
        for &beaten in self.all.iter().flat_map(|component| &component.beats) {
            is_beaten[beaten] = true;
        }
        for (index, tier) in tiers
            .iter_mut()
            .enumerate()
            .filter(|(_, tier)| **tier == Tier::Unplaced)
        {
            if !is_beaten[index] {
                *tier = Tier::Above;
            } else if self.all[index].beats.is_empty() {
                *tier = Tier::Below;
            }
        }
        tiers
    }

    fn place_round_main(&self, piece: &[usize], tiers: &mut [Tier]) {
        let size = |index: usize| self.all[index].answers.len();
        let largest = piece
            .iter()
            .copied()
            .min_by_key(|&index| Reverse(size(index)));
        let Some(main) = largest.filter(|&index| size(index) > 1) else {
            return;
        };
        tiers[main] = Tier::Main;

        let (earlier, from_main) = piece.split_at(piece.partition_point(|&index| index < main));
        for &index in from_main {
            if tiers[index] != Tier::Unplaced {
                for &beaten in &self.all[index].beats {
                    tiers[beaten] = Tier::Below;
                }
            }
        }
        for &index in earlier.iter().rev() {
            if self.all[index]
                .beats
                .iter()
                .any(|&beaten| tiers[beaten] <= Tier::Main)
            {
                tiers[index] = Tier::Above;
            }
        }
    }
}

/// The verdicts of all questions, summed for each two answers. The players are the answers.
fn matches(pairs: &[Pair]) -> Vec<Match> {
    let mut matches = Vec::new();
    let mut indices = FxHashMap::default();
    for pair in pairs.iter().filter(|pair| pair.is_proper()) {
        let index = *indices.entry(pair.answers).or_insert_with(|| {
            matches.push(Match {
                players: pair.answers,
                wins: [0.0; 2],
            });
            matches.len() - 1
        });
        for (sum, points) in matches[index].wins.iter_mut().zip(points(pair)) {
            *sum += points;
        }
    }
    matches
}

/// Each answer's wins, a tie being half a win.
fn points(pair: &Pair) -> [f64; 2] {
    [0, 1].map(|side| f64::from(pair.wins(side)) + f64::from(pair.ties()) / 2.0)
}
