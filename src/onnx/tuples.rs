//! A batch of tuples of points, as the runtime reads it.

/// For each argument, a row-major matrix with a row for each tuple.
pub(crate) struct Tuples {
    matrices: Vec<Vec<f32>>,
    len: usize,
}

impl Tuples {
    /// There must be at least one tuple.
    pub fn new(matrices: Vec<Vec<f32>>, len: usize) -> Self {
        Self { matrices, len }
    }

    /// One tuple, with its points rounded to single precision.
    pub fn one<'a>(points: impl IntoIterator<Item = &'a [f64]>) -> Self {
        let rounded = |point: &[f64]| point.iter().map(|&x| x as f32).collect();
        Self::new(points.into_iter().map(rounded).collect(), 1)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Each argument's matrix, with its width.
    pub fn arguments(&self) -> impl Iterator<Item = (&[f32], usize)> {
        self.matrices
            .iter()
            .map(|matrix| (&matrix[..], matrix.len() / self.len))
    }

    /// The points of one tuple.
    pub fn points(&self, row: usize) -> Vec<&[f32]> {
        self.arguments()
            .map(|(matrix, width)| &matrix[row * width..][..width])
            .collect()
    }

    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows = Vec::from_iter(rows);
        let matrices = self.arguments().map(|(matrix, width)| {
            Vec::from_iter(rows.iter().map(|row| &matrix[row * width..][..width])).concat()
        });
        Self::new(matrices.collect(), rows.len())
    }

    /// These tuples, and then the others.
    pub fn followed_by(&self, others: &Self) -> Self {
        let matrices = self
            .matrices
            .iter()
            .zip(&others.matrices)
            .map(|(a, b)| [&a[..], b].concat());
        Self::new(matrices.collect(), self.len + others.len)
    }
}
