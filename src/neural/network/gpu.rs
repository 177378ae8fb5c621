//! The layers and the pixel loss on a GPU, in a few large ops of candle's.
//!
//! Without cuDNN, candle's convolutions and their gradients leave most of a GPU idle. Here a layer
//! is a table lookup and a matrix product (im2col). The backward passes are written out, since
//! candle's own would launch several kernels for each op, and launches are most of a step's time.
//! The tests run all of this on the CPU.

use candle_core::backend::BackendStorage;
use candle_core::{
    CpuStorage, CudaStorage, CustomOp3, Device, Layout, MetalStorage, Result, Shape, Tensor,
};

use super::layer::Layer;

/// For this index, `index_select` gives zeros.
const PADDING: u32 = u32::MAX;

/// A layer, with its tables on a device.
#[derive(Clone, Debug)]
pub(super) struct DeviceLayer {
    layer: Layer,
    /// For each window and each place in it, the fine pixel that lies there.
    pixels: Tensor,
    /// The inverse: for each fine pixel, where `pixels` lists it. Windows overlap, so there are
    /// several tables like that, one after another.
    listings: Tensor,
}

impl DeviceLayer {
    pub fn new(layer: Layer, device: &Device) -> Result<Self> {
        let side = layer.fine.side;
        let along_axis = |window: usize, place: usize| {
            let padded = window * Layer::STRIDE + place;
            padded.checked_sub(layer.padding).filter(|&at| at < side)
        };
        let square = |side: usize| (0..side * side).map(move |at| (at / side, at % side));

        let mut pixels = Vec::new();
        let mut listed_at = vec![Vec::new(); side * side];
        for (window_y, window_x) in square(layer.coarse.side) {
            for (y, x) in square(layer.kernel) {
                let (Some(y), Some(x)) = (along_axis(window_y, y), along_axis(window_x, x)) else {
                    pixels.push(PADDING);
                    continue;
                };
                listed_at[y * side + x].push(pixels.len() as u32);
                pixels.push((y * side + x) as u32);
            }
        }

        let overlap = listed_at.iter().map(Vec::len).max().unwrap_or(0);
        let listings = (0..overlap).flat_map(|nth| {
            let listing = move |places: &Vec<u32>| places.get(nth).copied().unwrap_or(PADDING);
            listed_at.iter().map(listing)
        });
        Ok(Self {
            layer,
            pixels: Tensor::new(pixels, device)?,
            listings: Tensor::from_iter(listings, device)?,
        })
    }

    fn is_dense(&self) -> bool {
        self.layer.kernel == 1
    }

    /// From a row for each fine image to a row for each window.
    fn windows(&self, fine: &Tensor) -> Result<Tensor> {
        if self.is_dense() {
            return Ok(fine.clone());
        }
        let channels = self.layer.fine.channels;
        fine.reshape((fine.dim(0)?, (), channels))?
            .index_select(&self.pixels, 1)?
            .reshape(((), self.layer.kernel.pow(2) * channels))
    }

    /// The adjoint of [`Self::windows`]: lays them over each other, and adds.
    fn overlay(&self, windows: &Tensor, images: usize) -> Result<Tensor> {
        if self.is_dense() {
            return Ok(windows.clone());
        }
        let sheets = windows
            .reshape((images, (), self.layer.fine.channels))?
            .index_select(&self.listings, 1)?
            .reshape((images, (), self.layer.fine.len()))?;
        let ones = Tensor::ones((images, 1, sheets.dim(1)?), sheets.dtype(), sheets.device())?;
        ones.matmul(&sheets)?.reshape((images, ()))
    }

    /// The weights, with a row for each number of a window and a column for each coarse channel.
    fn matrix(&self, parameters: &Tensor) -> Result<Tensor> {
        parameters
            .narrow(0, 0, self.layer.weight_count())?
            .reshape(((), self.layer.coarse.channels))
    }

    /// From coarse images to fine ones.
    fn scatter(&self, coarse: &Tensor, matrix: &Tensor) -> Result<Tensor> {
        let rows = coarse.reshape(((), self.layer.coarse.channels))?;
        self.overlay(&rows.matmul(&matrix.t()?)?, coarse.dim(0)?)
    }

    fn forward(&self, parameters: Tensor, input: Tensor) -> Result<Visit> {
        let matrix = self.matrix(&parameters)?;
        let (windows, sums) = if self.layer.transposed {
            (None, self.scatter(&input, &matrix)?)
        } else {
            let windows = self.windows(&input)?;
            let sums = windows.matmul(&matrix)?;
            (Some(windows), sums)
        };

        let channels = self.layer.output().channels;
        let biases = parameters.narrow(0, self.layer.weight_count(), channels)?;
        let mut output = sums.reshape(((), channels))?.broadcast_add(&biases)?;
        if self.layer.relu {
            output = output.relu()?;
        }
        Ok(Visit {
            matrix,
            windows,
            output: output.reshape((input.dim(0)?, ()))?,
            input,
        })
    }

    /// From the gradient of the output, those of the weights and the biases. Also that of the
    /// input, if `onward`.
    fn backward(
        &self,
        visit: &Visit,
        gradient: &Tensor,
        onward: bool,
    ) -> Result<([Tensor; 2], Option<Tensor>)> {
        let images = gradient.dim(0)?;
        let gradient = match self.layer.relu {
            true => (gradient * visit.output.sign()?)?,
            false => gradient.clone(),
        };

        let by_pixel = column_sums(&gradient)?.reshape(((), self.layer.output().channels))?;
        let of_biases = column_sums(&by_pixel)?;

        let (windows, coarse) = match &visit.windows {
            Some(windows) => (windows.clone(), &gradient),
            None => (self.windows(&gradient)?, &visit.input),
        };
        // One product over all the windows would be too long and thin to share out among the cores.
        let parts = if self.is_dense() { 1 } else { images };
        let left = windows.reshape((parts, (), windows.dim(1)?))?.t()?;
        let right = coarse.reshape((parts, (), self.layer.coarse.channels))?;
        let of_weights = column_sums(&left.matmul(&right)?.reshape((parts, ()))?)?;

        let of_input = match (onward, self.layer.transposed) {
            (false, _) => None,
            (true, true) => Some(windows.matmul(&visit.matrix)?.reshape((images, ()))?),
            (true, false) => Some(self.scatter(&gradient, &visit.matrix)?),
        };
        Ok(([of_weights, of_biases], of_input))
    }
}

/// What a layer's forward pass leaves for its backward pass.
struct Visit {
    matrix: Tensor,
    input: Tensor,
    /// Those of the input, unless the layer is transposed.
    windows: Option<Tensor>,
    output: Tensor,
}

/// A product with ones, which is far quicker than candle's sum over a leading axis.
fn column_sums(matrix: &Tensor) -> Result<Tensor> {
    match matrix.dim(0)? {
        1 => matrix.squeeze(0),
        rows => Tensor::ones((1, rows), matrix.dtype(), matrix.device())?
            .matmul(matrix)?
            .squeeze(0),
    }
}

/// Takes a matrix with an image in each row through the layers, whose parameters follow each other.
pub(super) fn apply(layers: &[DeviceLayer], input: &Tensor, parameters: &Tensor) -> Result<Tensor> {
    let mut visits = Vec::new();
    let mut images = input.detach().contiguous()?;
    let mut start = 0;
    for layer in layers {
        let count = layer.layer.parameter_count();
        let visit = layer.forward(parameters.detach().narrow(0, start, count)?, images)?;
        images = visit.output.clone();
        visits.push((layer.clone(), visit));
        start += count;
    }

    let input_learns = input.track_op();
    with_backward([input, parameters], &images, move |gradient| {
        let mut onward = Some(gradient.contiguous()?);
        let mut of_parameters = Vec::new();
        for (at, (layer, visit)) in visits.iter().enumerate().rev() {
            let Some(gradient) = &onward else { break };
            let (own, of_input) = layer.backward(visit, gradient, at > 0 || input_learns)?;
            of_parameters.splice(0..0, own);
            onward = of_input;
        }
        Ok([onward, Some(Tensor::cat(&of_parameters, 0)?)])
    })
}

/// The sum of the binary cross-entropies of `pixels` under the sigmoids of `logits`.
pub(super) fn cross_entropy(logits: &Tensor, pixels: &Tensor) -> Result<Tensor> {
    let x = logits.detach();
    let softplus = (x.relu()? + (x.abs()?.neg()?.exp()? + 1.0)?.log()?)?;
    // By rows first, since candle gives each sum to a single block of threads.
    let total = (softplus - (&x * pixels)?)?.sum(1)?.sum_all()?;

    let slopes = ((x.neg()?.exp()? + 1.0)?.recip()? - pixels)?;
    with_backward([logits, pixels], &total, move |gradient| {
        Ok([Some(slopes.broadcast_mul(gradient)?), None])
    })
}

/// Makes `output` a function of `inputs` in candle's graph. `backward` turns its gradient into
/// theirs.
fn with_backward(
    [first, second]: [&Tensor; 2],
    output: &Tensor,
    backward: impl Fn(&Tensor) -> Result<[Option<Tensor>; 2]> + Send + Sync + 'static,
) -> Result<Tensor> {
    first.apply_op3(second, output, Computed(backward))
}

/// An op whose result is its third argument, which must fill its storage.
struct Computed<F>(F);

fn copy<S: BackendStorage>(storage: &S, layout: &Layout) -> Result<(S, Shape)> {
    Ok((storage.try_clone(layout)?, layout.shape().clone()))
}

impl<F: Fn(&Tensor) -> Result<[Option<Tensor>; 2]>> CustomOp3 for Computed<F> {
    fn name(&self) -> &'static str {
        "computed"
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
        output: &CpuStorage,
        layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        copy(output, layout)
    }

    fn cuda_fwd(
        &self,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
        output: &CudaStorage,
        layout: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        copy(output, layout)
    }

    fn metal_fwd(
        &self,
        _: &MetalStorage,
        _: &Layout,
        _: &MetalStorage,
        _: &Layout,
        output: &MetalStorage,
        layout: &Layout,
    ) -> Result<(MetalStorage, Shape)> {
        copy(output, layout)
    }

    fn bwd(
        &self,
        _: &Tensor,
        _: &Tensor,
        _: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let [first, second] = self.0(gradient)?;
        Ok((first, second, None))
    }
}
