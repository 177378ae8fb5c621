//! The search for a witness where the decoders have no bounds, and can only be run.

use std::cell::RefCell;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::bounds::width;
use super::case::{Atom, Case};
use super::climb::{CLIMB_STEPS, Candidate, Landscape, Pin, Terrain, snap};
use super::comparisons::Placement;
use super::decoder::Setting;
use super::measure::Measure;
use super::objective::Objective;
use super::unary::Range;
use crate::onnx::Tuples;
use crate::onnx::network::Network;
use crate::{Error, Result};

/// Each climb starts from the best of so many random points, which are run as one batch.
const SAMPLES: usize = 128;

pub(super) struct Probe<'a> {
    setting: &'a Setting<'a>,
    atoms: Vec<Atom>,
    pub terrain: Terrain<'a>,
    /// The objective, with the atoms' outputs for its inputs.
    head: Objective,
    /// What went wrong during a climb.
    failure: RefCell<Option<Error>>,
}

impl<'a> Probe<'a> {
    /// `None` if the case cannot fail.
    pub fn new(setting: &'a Setting<'a>, case: &Case) -> Option<Self> {
        let terrain = Placement::new(setting, case, &mut Network::default())?.terrain;
        let mut network = Network::default();
        let outputs = network.inputs(case.atoms.len());
        let root = Measure::of(setting.options).objective(
            &mut network,
            case,
            &outputs,
            &[],
            setting.options.logits,
        )?;
        Some(Self {
            setting,
            atoms: case.atoms.clone(),
            terrain,
            head: Objective::new(&network, &root),
            failure: RefCell::default(),
        })
    }

    /// Climbs from the best of some random points. `None` if none of them met the guards.
    pub fn restart(&self, random: &mut ChaCha8Rng) -> Result<Option<Candidate>> {
        // The worst points often lie on faces of the region, which a uniform sample would miss.
        let on_faces = [0.0, 0.0, 0.3, 1.0][random.random_range(0..4)];
        let sample = |_| {
            let (mut point, boxes) = self.terrain.sample(random);
            let sides = Vec::from_iter(boxes.iter().flat_map(|leaf| leaf.sides.iter().copied()));
            for (x, &side) in point.iter_mut().zip(&sides) {
                let end = side[usize::from(random.random::<bool>())];
                *x = snap(
                    if random.random_bool(on_faces) {
                        end
                    } else {
                        *x
                    },
                    side,
                );
            }
            self.terrain.settle(&mut point, &sides).then_some(point)
        };
        let mut points = Vec::from_iter((0..SAMPLES).filter_map(sample));
        points.dedup();
        if points.is_empty() {
            return Ok(None);
        }

        let heights = self
            .outputs(&points)?
            .into_iter()
            .map(|outputs| self.head.at(&outputs));
        let best = points
            .iter()
            .zip(heights)
            .max_by(|a, b| a.1.total_cmp(&b.1));
        let end = best.map(|(start, _)| {
            self.terrain
                .climb(self, start, &self.terrain.regions, CLIMB_STEPS)
        });
        self.failure.take().map_or(Ok(end), Err)
    }

    /// The places in a point of the numbers that an atom's decoder reads.
    fn inputs_of(&self, atom: &Atom) -> Vec<std::ops::Range<usize>> {
        let regions = &self.terrain.regions;
        let start = |object: usize| {
            regions[..object]
                .iter()
                .map(|own| own.sides.len())
                .sum::<usize>()
        };
        atom.objects
            .iter()
            .map(|&object| start(object)..start(object + 1))
            .collect()
    }

    fn tuples(&self, atom: &Atom, points: &[Vec<f64>]) -> Tuples {
        let matrix = |inputs: std::ops::Range<usize>| {
            points
                .iter()
                .flat_map(|point| &point[inputs.clone()])
                .map(|&x| x as f32)
                .collect()
        };
        Tuples::new(
            self.inputs_of(atom).into_iter().map(matrix).collect(),
            points.len(),
        )
    }

    /// An atom's output at each point. An infinite logit becomes a large one, which has a gradient.
    fn run(&self, atom: &Atom, points: &[Vec<f64>]) -> Result<Vec<f64>> {
        let numbers = self
            .setting
            .run(atom.relation, &self.tuples(atom, points))?;
        Ok(numbers
            .into_iter()
            .map(|number| number.clamp(-1e30, 1e30))
            .collect())
    }

    /// By point, each atom's output.
    fn outputs(&self, points: &[Vec<f64>]) -> Result<Vec<Vec<f64>>> {
        let mut outputs = vec![Vec::new(); points.len()];
        for atom in &self.atoms {
            outputs
                .iter_mut()
                .zip(self.run(atom, points)?)
                .for_each(|(own, number)| own.push(number));
        }
        Ok(outputs)
    }

    fn gradient(&self, point: &[f64], sides: &[Range]) -> Result<Vec<f64>> {
        let alone = [point.to_vec()];
        let weights = self.head.gradient(&self.outputs(&alone)?[0]);
        let mut gradient = vec![0.0; point.len()];

        for (atom, weight) in self.atoms.iter().zip(weights) {
            let mut inputs = Vec::from_iter(self.inputs_of(atom).into_iter().flatten());
            let slopes = match self
                .setting
                .gradient(atom.relation, &self.tuples(atom, &alone))?
            {
                Some(slopes) if slopes.iter().any(|slope| slope.is_normal()) => slopes,
                _ => {
                    inputs.sort_unstable();
                    inputs.dedup();
                    inputs.retain(|&input| width(sides[input]) > 0.0);
                    if inputs.is_empty() {
                        continue;
                    }
                    self.differences(atom, point, &inputs, sides)?
                }
            };
            for (input, slope) in inputs
                .into_iter()
                .zip(slopes)
                .filter(|own| own.1.is_finite())
            {
                gradient[input] += weight * slope;
            }
        }

        for &(input, pin) in &self.terrain.pins {
            let slope = std::mem::take(&mut gradient[input]);
            if let Pin::Input(other) = pin {
                gradient[other] += slope;
            }
        }
        Ok(gradient)
    }

    /// An atom's slopes by central differences. Longer steps are tried while the model is flat, as
    /// a decision tree is.
    fn differences(
        &self,
        atom: &Atom,
        point: &[f64],
        inputs: &[usize],
        sides: &[Range],
    ) -> Result<Vec<f64>> {
        let mut slopes = Vec::new();
        for share in [1e-3, 0.1, 1.0] {
            let moved = |input: usize, sign: f64| {
                let mut moved = point.to_vec();
                moved[input] = snap(
                    point[input] + sign * share * width(sides[input]),
                    sides[input],
                );
                moved
            };
            let points = Vec::from_iter(
                inputs
                    .iter()
                    .flat_map(|&input| [-1.0, 1.0].map(|sign| moved(input, sign))),
            );
            let numbers = self.run(atom, &points)?;

            let pairs = inputs.iter().zip(points.chunks(2).zip(numbers.chunks(2)));
            slopes = pairs
                .map(|(&input, (at, own))| (own[1] - own[0]) / (at[1][input] - at[0][input]))
                .collect();
            if slopes.iter().any(|slope| slope.is_normal()) {
                break;
            }
        }
        Ok(slopes)
    }

    /// Does some work, unless earlier work has failed. A failure is kept for the end of the climb.
    fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        let mut failure = self.failure.borrow_mut();
        failure
            .is_none()
            .then(work)?
            .map_err(|error| *failure = Some(error))
            .ok()
    }
}

impl Landscape for Probe<'_> {
    fn height(&self, point: &[f64]) -> f64 {
        let outputs = self.attempt(|| self.outputs(&[point.to_vec()]));
        outputs.map_or(f64::NAN, |outputs| self.head.at(&outputs[0]))
    }

    fn slopes(&self, point: &[f64], sides: &[Range]) -> Vec<f64> {
        self.attempt(|| self.gradient(point, sides))
            .unwrap_or_default()
    }
}
