//! Wolfe's method (1976) for the point of a polytope that is nearest to a target, given its
//! vertices one at a time.
//!
//! The *corral* is a few affinely independent models, with weights. Each is a column of a 1 over
//! its scaled offset from the target. The columns are kept as Q·R, since the scales are too far
//! apart for their Gram matrix to be of use.

#[derive(Default)]
pub(super) struct Corral {
    models: Vec<Vec<bool>>,
    weights: Vec<f64>,
    target: Vec<f64>,
    pub scales: Vec<f64>,
    /// By column.
    q: Vec<Vec<f64>>,
    r: Vec<Vec<f64>>,
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((wide, rest), (other, others), mut sums) =
        (a.as_chunks::<8>(), b.as_chunks::<8>(), [0.0; 8]);
    wide.iter()
        .zip(other)
        .for_each(|(a, b)| (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]));
    sums.iter().sum::<f64>() + rest.iter().zip(others).map(|(a, b)| a * b).sum::<f64>()
}

fn add_times(sum: &mut [f64], factor: f64, more: &[f64]) {
    sum.iter_mut()
        .zip(more)
        .for_each(|(sum, more)| *sum += factor * more);
}

impl Corral {
    pub fn len(&self) -> usize {
        self.models.len()
    }

    /// Moves on to another target and other scales, with the `most` models that have the most
    /// weight.
    pub fn aim(&mut self, target: Vec<f64>, scales: Vec<f64>, most: usize) {
        let mut old: Vec<(Vec<bool>, f64)> =
            self.models.drain(..).zip(self.weights.drain(..)).collect();
        old.sort_by(|a, b| b.1.total_cmp(&a.1));
        *self = Self {
            target,
            scales,
            ..Self::default()
        };
        old.into_iter()
            .take(most)
            .for_each(|(model, weight)| _ = self.push(model, weight));
        self.settle();
    }

    /// Whether the model brought the corral any nearer.
    pub fn add(&mut self, model: Vec<bool>) -> bool {
        let weight = f64::from(self.models.is_empty());
        self.push(model.clone(), weight) && {
            self.settle();
            self.models.last() == Some(&model)
        }
    }

    /// False if the model depends on the others.
    fn push(&mut self, model: Vec<bool>, weight: f64) -> bool {
        let offsets = model
            .iter()
            .zip(&self.target)
            .zip(&self.scales)
            .map(|((&value, target), scale)| scale * (f64::from(value) - target));
        let (mut column, mut r): (Vec<f64>, _) = (
            [1.0].into_iter().chain(offsets).collect(),
            vec![0.0; self.len()],
        );
        let (whole, mut size) = (dot(&column, &column), 0.0);
        // Gram and Schmidt's process, and once more if much has cancelled.
        for _ in 0..2 {
            for (q, r) in self.q.iter().zip(&mut r) {
                let along = dot(q, &column);
                add_times(&mut column, -along, q);
                *r += along;
            }
            size = dot(&column, &column);
            if size > 1e-4 * whole {
                break;
            }
        }
        if size <= 1e-26 * whole {
            return false;
        }
        let inverse = size.sqrt().recip();
        column.iter_mut().for_each(|entry| *entry *= inverse);
        r.push(size.sqrt());
        self.q.push(column);
        self.r.push(r);
        self.models.push(model);
        self.weights.push(weight);
        true
    }

    /// Takes a column out, and makes R triangular again by Givens's rotations.
    fn remove(&mut self, place: usize) {
        (_, _, _) = (
            self.models.remove(place),
            self.weights.remove(place),
            self.r.remove(place),
        );
        for row in place..self.len() {
            let (a, b) = (self.r[row][row], self.r[row][row + 1]);
            let length = (a * a + b * b).sqrt();
            let (cos, sin) = (a / length, b / length);
            let turn = |a: f64, b: f64| (cos * a + sin * b, cos * b - sin * a);
            self.r[row..].iter_mut().for_each(|column| {
                (column[row], column[row + 1]) = turn(column[row], column[row + 1])
            });
            self.r[row].pop();
            let (upper, lower) = self.q.split_at_mut(row + 1);
            upper[row]
                .iter_mut()
                .zip(&mut lower[0])
                .for_each(|(a, b)| (*a, *b) = turn(*a, *b));
        }
        self.q.pop();
    }

    /// Moves the weights towards those of the nearest point of the affine hull, dropping each model
    /// that reaches 0.
    fn settle(&mut self) {
        while !self.models.is_empty() {
            let mut best: Vec<f64> = self.q.iter().map(|q| q[0]).collect();
            for (place, column) in self.r.iter().enumerate().rev() {
                best[place] /= column[place];
                let own = best[place];
                add_times(&mut best[..place], -own, column);
            }
            for weights in [&mut best, &mut self.weights] {
                let total: f64 = weights.iter().sum();
                weights.iter_mut().for_each(|weight| *weight /= total);
            }
            let reach = |place: usize| {
                self.weights[place] / (self.weights[place] - best[place]).max(f64::MIN_POSITIVE)
            };
            let Some((step, place)) = (0..self.len())
                .filter(|&place| best[place] <= 0.0)
                .map(|place| (reach(place), place))
                .min_by(|a, b| a.0.total_cmp(&b.0))
            else {
                self.weights = best;
                return;
            };
            self.weights
                .iter_mut()
                .zip(best)
                .for_each(|(weight, best)| *weight = (*weight + step * (best - *weight)).max(0.0));
            self.remove(place);
        }
    }

    /// The scaled offset of its point from the target.
    pub fn offset(&self) -> Vec<f64> {
        let mut sum = vec![0.0; self.target.len() + 1];
        self.q.iter().for_each(|q| add_times(&mut sum, q[0], q));
        sum[1..].iter().map(|entry| entry / sum[0]).collect()
    }

    /// Its point, as the mixture of its models.
    pub fn point(&self) -> Vec<f64> {
        let mut sums = vec![[0.0; 2]; self.target.len()];
        self.models
            .iter()
            .zip(&self.weights)
            .for_each(|(model, weight)| {
                sums.iter_mut()
                    .zip(model)
                    .for_each(|(sum, &value)| sum[usize::from(value)] += weight)
            });
        sums.into_iter().map(|[no, yes]| yes / (no + yes)).collect()
    }
}
