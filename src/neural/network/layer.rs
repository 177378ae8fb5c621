//! One layer on the CPU, forward and backward, on images stored with their channels last.
//!
//! A layer joins a fine grid to a coarse one. A convolution goes from fine to coarse and its
//! transpose goes back, so each is the other's backward pass. A dense layer is a convolution of an
//! image of one pixel.
//!
//! No matrix of windows is built. Each pass is a [`Product`], which reads and writes through tables
//! of offsets: `out[targets[i] + c] += Σₖ left[rows[i] + depth[k]] · right[k · width + c]`.

use super::product::Product;

/// So many windows are scattered at a time, so that the rows they write stay in the cache.
const WINDOW_BLOCK: usize = 64;

/// The shape of a square image.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub side: usize,
    pub channels: usize,
}

impl Grid {
    pub fn len(self) -> usize {
        self.side * self.side * self.channels
    }
}

/// Its parameters are the weights, by window row, window column, fine channel and coarse channel;
/// then the biases.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layer {
    pub fine: Grid,
    pub coarse: Grid,
    pub kernel: usize,
    pub padding: usize,
    pub transposed: bool,
    pub relu: bool,
}

impl Layer {
    pub const STRIDE: usize = 2;

    pub fn convolution(fine: Grid, channels: usize, kernel: usize) -> Self {
        let padding = 1;
        let coarse = Grid {
            side: (fine.side + 2 * padding - kernel) / Self::STRIDE + 1,
            channels,
        };
        Self {
            fine,
            coarse,
            kernel,
            padding,
            transposed: false,
            relu: true,
        }
    }

    pub fn dense(inputs: usize, outputs: usize, relu: bool) -> Self {
        let [fine, coarse] = [inputs, outputs].map(|channels| Grid { side: 1, channels });
        Self {
            fine,
            coarse,
            kernel: 1,
            padding: 0,
            transposed: false,
            relu,
        }
    }

    /// The layer that goes back from this one's output to its input.
    pub fn transpose(self, relu: bool) -> Self {
        Self {
            transposed: true,
            relu,
            ..self
        }
    }

    pub fn input(&self) -> Grid {
        if self.transposed {
            self.coarse
        } else {
            self.fine
        }
    }

    pub fn output(&self) -> Grid {
        if self.transposed {
            self.fine
        } else {
            self.coarse
        }
    }

    pub fn weight_count(&self) -> usize {
        self.kernel * self.window_row() * self.coarse.channels
    }

    pub fn parameter_count(&self) -> usize {
        self.weight_count() + self.output().channels
    }

    /// How many inputs an output sums, on average.
    pub fn fan_in(&self) -> usize {
        let window = self.kernel * self.kernel * self.input().channels;
        if self.transposed {
            window / Self::STRIDE.pow(2)
        } else {
            window
        }
    }

    /// The weights as [`Self::scatter`] reads them: by window row, coarse channel, and place in the
    /// row.
    pub fn rearrange(&self, parameters: &[f32]) -> Vec<f32> {
        let run = self.window_row();
        let channels = self.coarse.channels;
        let mut rearranged = Vec::with_capacity(self.weight_count());
        for row in parameters[..self.weight_count()].chunks(run * channels) {
            for channel in 0..channels {
                rearranged.extend(row.chunks_exact(channels).map(|place| place[channel]));
            }
        }
        rearranged
    }

    /// `rearranged` is read only by a transposed layer.
    pub fn forward(&self, parameters: &[f32], rearranged: &[f32], input: &[f32]) -> Vec<f32> {
        let (weights, biases) = parameters.split_at(self.weight_count());
        let mut output = if self.transposed {
            self.scatter(rearranged, input)
        } else {
            self.gather(weights, &self.pad(input))
        };
        let floor = if self.relu { 0.0 } else { f32::NEG_INFINITY };
        // A whole row of the image vectorises, where three channels would not.
        let biases = biases.repeat(self.output().side);
        for row in output.chunks_exact_mut(biases.len()) {
            for (value, bias) in row.iter_mut().zip(&biases) {
                // Unlike `max`, this lets a NaN through to the loss.
                *value = if *value + bias < floor {
                    floor
                } else {
                    *value + bias
                };
            }
        }
        output
    }

    /// Turns the gradient of the layer's `output` into that of the sum before its activation.
    pub fn undo_activation(&self, output: &[f32], gradient: &mut [f32]) {
        if self.relu {
            for (gradient, &output) in gradient.iter_mut().zip(output) {
                *gradient = if output > 0.0 { *gradient } else { 0.0 };
            }
        }
    }

    /// Adds the gradient of the parameters to `sums`. Returns that of the input, if `onward`.
    ///
    /// `gradient` has been through [`Self::undo_activation`]. Going back is the other direction, so
    /// here `rearranged` is read only by a layer that is not transposed.
    pub fn backward(
        &self,
        (parameters, rearranged): (&[f32], &[f32]),
        input: &[f32],
        gradient: &[f32],
        sums: &mut [f32],
        onward: bool,
    ) -> Vec<f32> {
        let (weight_sums, bias_sums) = sums.split_at_mut(self.weight_count());
        // First over rows of the image, which are long enough to vectorise.
        let mut row_sums = vec![0.0; self.output().side * bias_sums.len()];
        add_rows(&mut row_sums, gradient);
        add_rows(bias_sums, &row_sums);

        let (fine, coarse) = if self.transposed {
            (gradient, input)
        } else {
            (input, gradient)
        };
        let padded = self.pad(fine);
        let width = self.coarse.channels;
        let places = self.places();
        let corners = self.corners(coarse.len() / self.coarse.len());
        let targets = &multiples(places.len(), width);
        Product {
            left: &padded,
            rows: &places,
            depth: &corners,
            right: coarse,
            width,
            out: weight_sums,
            targets,
        }
        .run();
        match (onward, self.transposed) {
            (false, _) => Vec::new(),
            (true, true) => self.gather(&parameters[..self.weight_count()], &padded),
            (true, false) => self.scatter(rearranged, gradient),
        }
    }

    /// How many numbers one row of a window has.
    fn window_row(&self) -> usize {
        self.kernel * self.fine.channels
    }

    fn padded(&self) -> Grid {
        Grid {
            side: self.fine.side + 2 * self.padding,
            channels: self.fine.channels,
        }
    }

    /// How many numbers one row of a padded image has.
    fn padded_row(&self) -> usize {
        self.padded().side * self.fine.channels
    }

    /// Where each row of so many fine images starts in their padded form.
    fn padded_rows(&self, images: usize) -> impl Iterator<Item = usize> {
        let corner = self.padding * (self.padded_row() + self.fine.channels);
        (0..images).flat_map(move |image| {
            (0..self.fine.side)
                .map(move |y| image * self.padded().len() + corner + y * self.padded_row())
        })
    }

    fn pad(&self, fine: &[f32]) -> Vec<f32> {
        let images = fine.len() / self.fine.len();
        let mut padded = Vec::with_capacity(images * self.padded().len());
        for (start, row) in self
            .padded_rows(images)
            .zip(fine.chunks(self.fine.side * self.fine.channels))
        {
            padded.resize(start, 0.0);
            padded.extend_from_slice(row);
        }
        padded.resize(images * self.padded().len(), 0.0);
        padded
    }

    /// Where each window starts in so many padded images.
    fn corners(&self, images: usize) -> Vec<usize> {
        let mut corners = Vec::with_capacity(images * self.coarse.side.pow(2));
        for image in 0..images {
            for y in 0..self.coarse.side {
                let start = image * self.padded().len() + y * Self::STRIDE * self.padded_row();
                corners.extend(
                    (0..self.coarse.side).map(|x| start + x * Self::STRIDE * self.fine.channels),
                );
            }
        }
        corners
    }

    /// Where each number of a window lies, from its corner.
    fn places(&self) -> Vec<usize> {
        (0..self.kernel)
            .flat_map(|y| (0..self.window_row()).map(move |at| y * self.padded_row() + at))
            .collect()
    }

    /// From padded fine images to coarse ones.
    fn gather(&self, weights: &[f32], padded: &[f32]) -> Vec<f32> {
        let rows = &self.corners(padded.len() / self.padded().len());
        let width = self.coarse.channels;
        let mut coarse = vec![0.0; rows.len() * width];
        let targets = &multiples(rows.len(), width);
        Product {
            left: padded,
            rows,
            depth: &self.places(),
            right: weights,
            width,
            out: &mut coarse,
            targets,
        }
        .run();
        coarse
    }

    /// From coarse images to fine ones.
    fn scatter(&self, rearranged: &[f32], coarse: &[f32]) -> Vec<f32> {
        let images = coarse.len() / self.coarse.len();
        let channels = self.coarse.channels;
        let width = self.window_row();
        let corners = self.corners(images);
        let depth = &multiples(channels, 1);
        let mut padded = vec![0.0; images * self.padded().len()];
        for (rows, targets) in multiples(corners.len(), channels)
            .chunks(WINDOW_BLOCK)
            .zip(corners.chunks(WINDOW_BLOCK))
        {
            for (y, right) in rearranged.chunks(channels * width).enumerate() {
                let out = &mut padded[y * self.padded_row()..];
                Product {
                    left: coarse,
                    rows,
                    depth,
                    right,
                    width,
                    out,
                    targets,
                }
                .run();
            }
        }
        self.unpad(padded)
    }

    /// In place: a row only ever moves towards the start.
    fn unpad(&self, mut padded: Vec<f32>) -> Vec<f32> {
        let images = padded.len() / self.padded().len();
        let row = self.fine.side * self.fine.channels;
        for (y, start) in self.padded_rows(images).enumerate() {
            padded.copy_within(start..start + row, y * row);
        }
        padded.truncate(images * self.fine.len());
        padded
    }
}

fn multiples(count: usize, step: usize) -> Vec<usize> {
    (0..count).map(|at| at * step).collect()
}

/// Adds each row of `rows` to `sums`.
pub(super) fn add_rows(sums: &mut [f32], rows: &[f32]) {
    for row in rows.chunks_exact(sums.len()) {
        sums.iter_mut()
            .zip(row)
            .for_each(|(sum, value)| *sum += value);
    }
}
