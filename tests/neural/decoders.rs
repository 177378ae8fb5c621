//! Each decoder against the paper's formula, written out in scalars.

use congruo::neural::candle::{DType, Device, Tensor, Var};
use congruo::neural::{LnBeliefs, Ntn, RelationDecoder, decoder};

const WIDTH: usize = 3;
const NAMES: [&str; 6] = ["dc", "transr", "ntn", "ntn:2", "hole", "nn"];

type Formula = fn(&[Vec<f64>], &[Vec<f64>]) -> f64;

fn numbers(count: usize, salt: usize) -> Vec<f64> {
    (0..count)
        .map(|at| ((at * at + 7 * salt + 1) as f64 * 1.7).sin())
        .collect()
}

/// The parameters, then one tuple's arguments.
fn inputs(decoder: &dyn RelationDecoder, arity: usize) -> Vec<Tensor> {
    let shapes = decoder
        .parameters(WIDTH)
        .into_iter()
        .map(|one| one.shape)
        .chain(vec![vec![1, WIDTH]; arity]);
    let tensor = |(at, shape): (usize, Vec<usize>)| {
        Tensor::from_vec(numbers(shape.iter().product(), at), shape, &Device::Cpu).unwrap()
    };
    shapes.enumerate().map(tensor).collect()
}

fn flat(tensor: &Tensor) -> Vec<f64> {
    tensor
        .to_dtype(DType::F64)
        .unwrap()
        .flatten_all()
        .unwrap()
        .to_vec1()
        .unwrap()
}

fn decode(decoder: &dyn RelationDecoder, inputs: &[Tensor]) -> [Tensor; 2] {
    let (parameters, arguments) = inputs.split_at(decoder.parameters(WIDTH).len());
    let LnBeliefs { belief, disbelief } = decoder.decode(parameters, arguments).unwrap();
    [belief, disbelief]
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn sum(count: usize, term: impl Fn(usize) -> f64) -> f64 {
    (0..count).map(term).sum()
}

fn softmax(x: &[f64]) -> Vec<f64> {
    x.iter()
        .map(|one| one.exp() / sum(x.len(), |at| x[at].exp()))
        .collect()
}

fn dc(p: &[Vec<f64>], z: &[Vec<f64>]) -> f64 {
    let (u, a) = (softmax(&p[0]), softmax(&p[1]));
    let norm = sum(WIDTH, |m| (u[m] * (z[0][m] - z[1][m] + p[2][m])).powi(2)).sqrt();
    let along = sum(WIDTH, |m| u[m] * (z[0][m] - z[1][m] + p[4][m]));
    a[0] * (-p[3][0].exp() * norm).exp() + a[1] * sigmoid(p[5][0] * along)
}

fn transr(p: &[Vec<f64>], z: &[Vec<f64>]) -> f64 {
    let project = |row: usize, z: &[f64]| sum(WIDTH, |m| p[0][row * WIDTH + m] * z[m]);
    sigmoid(
        10.0 - sum(WIDTH, |row| {
            (project(row, &z[0]) + p[1][row] - project(row, &z[1])).powi(2)
        }),
    )
}

fn ntn(p: &[Vec<f64>], z: &[Vec<f64>]) -> f64 {
    let (z, k) = (z.concat(), p[2].len());
    let n = z.len();
    let form = |s: usize| {
        sum(n, |a| {
            z[a] * (p[1][a * k + s] + sum(n, |b| p[0][(a * k + s) * n + b] * z[b]))
        })
    };
    sigmoid(sum(k, |s| p[3][s] * (form(s) + p[2][s]).tanh()))
}

fn hole(p: &[Vec<f64>], z: &[Vec<f64>]) -> f64 {
    sigmoid(sum(WIDTH, |k| {
        p[0][k] * sum(WIDTH, |m| z[0][m] * z[1][(k + m) % WIDTH])
    }))
}

fn nn(p: &[Vec<f64>], z: &[Vec<f64>]) -> f64 {
    let layer = |x: Vec<f64>, w: &[f64], b: &[f64], floor: f64| -> Vec<f64> {
        (0..b.len())
            .map(|out| (b[out] + sum(x.len(), |at| x[at] * w[at * b.len() + out])).max(floor))
            .collect()
    };
    let hidden = layer(layer(z.concat(), &p[0], &p[1], 0.0), &p[2], &p[3], 0.0);
    assert!(hidden.iter().any(|&unit| unit > 0.0));
    sigmoid(layer(hidden, &p[4], &p[5], f64::MIN)[0])
}

#[test]
fn beliefs_follow_the_formulas() {
    let check = |decoder: &dyn RelationDecoder, arity: usize, formula: Formula| {
        let inputs = inputs(decoder, arity);
        let plain: Vec<_> = inputs.iter().map(flat).collect();
        let (parameters, arguments) = plain.split_at(plain.len() - arity);
        let expected = formula(parameters, arguments);
        for (ln, expected) in decode(decoder, &inputs)
            .iter()
            .zip([expected, 1.0 - expected])
        {
            assert!(
                (flat(ln)[0].exp() / expected - 1.0).abs() < 1e-8,
                "{decoder:?}: {ln}, not ln {expected}"
            );
        }
    };
    for (name, formula) in NAMES
        .into_iter()
        .zip([dc as Formula, transr, ntn, ntn, hole, nn])
    {
        check(&*decoder(name).unwrap(), 2, formula);
    }
    check(&Ntn::new(1, 1), 1, ntn);
    check(&Ntn::new(3, 4), 3, ntn);
}

#[test]
fn gradients_match_finite_differences() {
    for name in NAMES {
        let decoder = &*decoder(name).unwrap();
        let inputs: Vec<_> = inputs(decoder, 2)
            .iter()
            .map(|one| Var::from_tensor(one).unwrap().into_inner())
            .collect();
        for (truth, ln) in decode(decoder, &inputs).iter().enumerate() {
            let gradients = ln.backward().unwrap();
            for (at, input) in inputs.iter().enumerate() {
                let direction = numbers(input.elem_count(), 99);
                let moved = |step: f64| {
                    let mut inputs = inputs.clone();
                    let direction =
                        Tensor::from_slice(&direction, input.shape(), &Device::Cpu).unwrap();
                    inputs[at] = (input + direction * step).unwrap();
                    flat(&decode(decoder, &inputs)[truth])[0]
                };
                let gradient = flat(gradients.get(input).unwrap());
                let slope = sum(direction.len(), |at| gradient[at] * direction[at]);
                assert!(
                    (slope - (moved(1e-6) - moved(-1e-6)) / 2e-6).abs() < 1e-6,
                    "{name}, input {at}"
                );
            }
        }
    }
}

#[test]
fn equal_and_distant_arguments_give_finite_logarithms_and_gradients() {
    for (name, gap) in NAMES
        .into_iter()
        .flat_map(|name| [(name, 0.0), (name, 1e4), (name, -1e4)])
    {
        let decoder = &*decoder(name).unwrap();
        let mut inputs = inputs(decoder, 2);
        let last = inputs.len() - 1;
        inputs[last] = (&inputs[last - 1] + gap).unwrap();
        if name == "dc" {
            // With no offset the norm is at its cusp.
            inputs[2] = inputs[2].zeros_like().unwrap();
        }
        let variable = |one: &Tensor| {
            Var::from_tensor(&one.to_dtype(DType::F32).unwrap())
                .unwrap()
                .into_inner()
        };
        let inputs: Vec<_> = inputs.iter().map(variable).collect();
        for ln in decode(decoder, &inputs) {
            let gradients = ln.backward().unwrap();
            let numbers = inputs
                .iter()
                .flat_map(|input| flat(gradients.get(input).unwrap()));
            assert!(
                numbers.chain(flat(&ln)).all(f64::is_finite),
                "{name} at {gap}"
            );
        }
    }
}

#[test]
fn logits_do_not_saturate_and_have_their_slope_at_zero() {
    let logits = Var::new(&[0.0f32, 50.0, -10_000.0], &Device::Cpu).unwrap();
    let ln = LnBeliefs::from_logits(&logits).unwrap();
    assert!((flat(&ln.belief)[1] / -(-50f64).exp() - 1.0).abs() < 1e-6);
    assert_eq!(
        (flat(&ln.belief)[2], flat(&ln.disbelief)[1]),
        (-10_000.0, -50.0)
    );
    let slopes = |ln: &Tensor| flat(ln.backward().unwrap().get(&logits).unwrap());
    assert_eq!(
        (
            slopes(&ln.belief)[0],
            slopes(&ln.disbelief)[0],
            slopes(&ln.belief)[2]
        ),
        (0.5, -0.5, 1.0)
    );
}
