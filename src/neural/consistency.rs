//! The theory loss as a candle op, and as a term of the training loss.

use candle_core::{CpuStorage, CustomOp1, DType, Device, Layout, Shape, Tensor};
use serde::{Deserialize, Serialize};

use super::relations::{Head, head_of};
use super::weights::Tensors;
use crate::base::option;
use crate::base::text::printable;
use crate::lang::theory::Origin;
use crate::{
    Beliefs, CheckOptions, Error, ErrorKind, GradientOptions, Result, Theory, Values, check,
    gradient,
};

/// A theory that would take one core longer than this at every step is refused.
const MOST_SECONDS: f64 = 10.0;
const MOST_TUPLES: usize = 1 << 20;

/// The [theory loss](crate::gradient()) of a tensor of logits for each relation, as a scalar that
/// candle can differentiate once. The tensors share a device and a type, and have their axes in
/// argument order.
///
/// ```
/// use congruo::neural::candle::{DType, Device, Var};
/// use congruo::neural::theory_loss;
/// use congruo::{GradientOptions, Theory};
///
/// let theory = Theory::parse("reflexive: R(x, x)")?;
/// let logits = Var::zeros((2, 2), DType::F32, &Device::Cpu)?;
/// let loss = theory_loss(&theory, &[("R", &logits)], &GradientOptions::default())?;
/// let slopes = loss.backward()?.get(&logits).unwrap().to_vec2::<f32>()?;
/// assert_eq!(slopes, [[-0.25, 0.0], [0.0, -0.25]]);
/// # Ok::<(), congruo::Error>(())
/// ```
pub fn theory_loss(
    theory: &Theory,
    logits: &[(&str, &Tensor)],
    options: &GradientOptions,
) -> Result<Tensor> {
    let Some(&(_, first)) = logits.first() else {
        return Err(Error::data("there are no logits")
            .help("give a tensor for each of the theory's relations"));
    };

    let mut beliefs = Beliefs::new();
    let mut flat = Vec::new();
    for (at, &(name, tensor)) in logits.iter().enumerate() {
        if logits[..at].iter().any(|(other, _)| *other == name) {
            return Err(Error::data(format!("`{}` is given twice", printable(name)))
                .help("give each relation once"));
        }
        let row = tensor.flatten_all()?.to_device(&Device::Cpu)?;
        let values: Values = match row.dtype() {
            DType::F64 => row.to_vec1::<f64>()?.into(),
            _ => row.to_dtype(DType::F32)?.to_vec1::<f32>()?.into(),
        };
        beliefs = beliefs.logits(name, tensor.dims(), values);
        flat.push(row.to_dtype(DType::F64)?);
    }

    let mut found = gradient(theory, &beliefs, options)?;
    let mut slopes = Vec::new();
    for &(name, tensor) in logits {
        let own = theory
            .relation_named(name)
            .and_then(|at| found.relations.remove(theory.relations()[at].name()));
        slopes.extend(own.unwrap_or_else(|| vec![0.0; tensor.elem_count()]));
    }

    let op = Differentiated {
        loss: found.loss,
        slopes: Tensor::new(slopes, &Device::Cpu)?,
    };
    Ok(Tensor::cat(&flat, 0)?
        .apply_op1(op)?
        .to_dtype(first.dtype())?
        .to_device(first.device())?)
}

/// The engine finds the loss and its gradient in one call, before the op is made, so that its
/// errors keep their kind.
struct Differentiated {
    loss: f64,
    slopes: Tensor,
}

impl CustomOp1 for Differentiated {
    fn name(&self) -> &'static str {
        "theory-loss"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> candle_core::Result<(CpuStorage, Shape)> {
        Ok((CpuStorage::F64(vec![self.loss]), Shape::from(())))
    }

    fn bwd(
        &self,
        _: &Tensor,
        _: &Tensor,
        upstream: &Tensor,
    ) -> candle_core::Result<Option<Tensor>> {
        Ok(Some((&self.slopes * upstream.to_scalar::<f64>()?)?))
    }
}

/// A theory to train with. Its loss reads no label, but it does consult the decoders of held-out
/// relations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Consistency {
    /// The theory, with its imports written out. It speaks of the model's relations.
    pub theory: String,
    /// The weight of its loss: 1 by default.
    pub weight: f64,
    /// It waits so many steps, but at most a quarter of all, and comes in over half as many again:
    /// 300 by default. Calling all objects equal obeys a theory of order, and an encoder that meets
    /// the theory at once may settle for that.
    pub delay: usize,
    /// It is grounded on at most so many images of each batch: 64 by default, or 12 if a relation
    /// has three arguments.
    pub objects: usize,
}

impl Consistency {
    /// The default settings for a theory.
    pub fn new(theory: &Theory) -> Self {
        let objects = if theory
            .relations()
            .iter()
            .any(|relation| relation.sorts().len() > 2)
        {
            12
        } else {
            64
        };
        Self {
            theory: theory.to_string(),
            weight: 1.0,
            delay: 300,
            objects,
        }
    }
}

/// A theory that is known to fit the model.
pub(super) struct Regulariser {
    theory: Theory,
    /// By the theory's name for each.
    relations: Vec<(String, Head)>,
    objects: usize,
    pub weight: f64,
    pub delay: usize,
}

/// Each relation that the theory reads, by its name there, with the head that decodes it.
fn learned_relations(theory: &Theory, heads: &[Head]) -> Result<Vec<(String, Head)>> {
    let names = printable(&Vec::from_iter(heads.iter().map(|head| head.name.as_str())).join(", "));
    let arities = if heads.iter().all(|head| head.arity == 2) {
        "each of two arguments"
    } else {
        "as its own theory declares them"
    };

    let mut relations = Vec::new();
    for (relation, is_used) in theory.relations().iter().zip(theory.used_relations()) {
        if !is_used || relation.origin != Origin::Data {
            continue;
        }
        let fits = |head: &&Head| relation.sorts().len() == head.arity && !relation.is_given();
        let Some(head) = head_of(heads, relation).filter(fits) else {
            let name = printable(relation.name());
            let error = Error::usage(format!("the model cannot learn the theory's `{name}`"));
            return Err(error.help(format!(
                "it has {names}, {arities}, and no given facts; for other relations, train with {}",
                option("facts")
            )));
        };
        relations.push((relation.name().to_owned(), head.clone()));
    }
    if relations.is_empty() {
        let error = Error::usage("the theory speaks of no relation");
        return Err(error.help(format!("write rules about {names}")));
    }

    // The order of the decoders in the graph decides how their gradients are rounded.
    relations.sort_by_key(|(_, own)| heads.iter().position(|head| head.name == own.name));
    Ok(relations)
}

/// Checks the theory once at even odds, to learn that a step is affordable and its loss finite.
fn try_out(theory: &Theory, relations: &[(String, Head)], objects: usize) -> Result<()> {
    let fewer = option("theory-objects");
    let mut undecided = Beliefs::new();
    for (name, head) in relations {
        let count = objects.pow(head.arity as u32);
        if count > MOST_TUPLES {
            let error = Error::limit(format!("every step would decode {count} tuples"));
            return Err(error.help(format!("ground the theory on fewer {fewer}")));
        }
        undecided = undecided.logits(name, &vec![objects; head.arity], vec![0.0f32; count]);
    }

    let options = CheckOptions {
        limit: MOST_SECONDS,
        ..CheckOptions::default()
    };
    let trial = check(theory, &undecided, &options).map_err(|error| match error.kind() {
        ErrorKind::Limit => error.help(format!(
            "every step would take that long: ground it on fewer {fewer}"
        )),
        _ => error,
    })?;

    let Some(sentence) = trial.sentences.iter().find(|own| own.loss.is_infinite()) else {
        return Ok(());
    };
    let name = printable(&sentence.name);
    let error = Error::usage(format!(
        "no beliefs can satisfy `{name}` on {objects} objects"
    ));
    Err(error.help("its loss is infinite: mend it, or leave it out"))
}

impl Regulariser {
    /// Finds every fault of the theory before the first step.
    pub fn new(settings: &Consistency, heads: &[Head], batch: usize) -> Result<Self> {
        let theory = Theory::parse(&settings.theory)?;
        if let Some(constant) = theory.constants.first() {
            let name = printable(&constant.name);
            return Err(Error::usage(format!("the theory names the object `{name}`")).help(
                "its objects are the images of a random batch, so train with a theory that has no \
                 constants",
            ));
        }

        let objects = settings.objects.min(batch);
        let relations = learned_relations(&theory, heads)?;
        try_out(&theory, &relations, objects)?;
        Ok(Self {
            theory,
            relations,
            objects,
            weight: settings.weight,
            delay: settings.delay,
        })
    }

    /// The theory's loss on the first rows of `latent`. It is NaN if the beliefs are not numbers.
    pub fn loss(&self, tensors: &Tensors, latent: &Tensor) -> Result<Tensor> {
        let mut logits = Vec::new();
        for (name, head) in &self.relations {
            let ln = head.decode(
                tensors,
                latent,
                self.objects.pow(head.arity as u32),
                head.every(self.objects),
            )?;
            let square = (ln.belief - ln.disbelief)?.reshape(vec![self.objects; head.arity])?;
            if !square.sum_all()?.to_scalar::<f32>()?.is_finite() {
                return Ok(Tensor::new(f32::NAN, latent.device())?);
            }
            logits.push((name.as_str(), square));
        }
        let logits: Vec<_> = logits
            .iter()
            .map(|(name, square)| (*name, square))
            .collect();
        theory_loss(&self.theory, &logits, &GradientOptions::default())
    }
}
