//! One join of a [search](super::search): the groundings of a cube, or of one class of it.

use std::ops::Range;

use super::hub::Hub;
use super::pattern::Patterns;
use super::route::Router;
use super::{Engine, Method, Visitor, Worst, cost};
use crate::Result;
use crate::lang::theory::Sentence;
use crate::query::{Catalog, Class, Counter, Cube, Estimate, ListedJoin, classes};

/// About how long a grounding takes, before its kernel is known.
const GUESS: f64 = 3e-8;
/// A join that takes less time than this is not worth splitting into classes.
const SPLITTING: f64 = 2e-3;

/// The groundings of one cube, or of one class of it.
pub(crate) struct JoinPart {
    pub join: ListedJoin,
    pub cube: Cube,
    pub estimate: Estimate,
    pub idle: Option<Idle>,
    pub hub: Option<Hub>,
    /// How long a full batch takes. A task that is shorter would leave lanes empty.
    pub batch_seconds: f64,
}

/// The variables of a class that its value does not depend on.
pub(crate) struct Idle {
    join: ListedJoin,
    counter: Counter,
    factors: Vec<u128>,
}

impl JoinPart {
    /// The cube whole, or its classes if they are quicker.
    pub(super) fn split(
        engine: &Engine<'_>,
        catalog: &Catalog<'_>,
        sentence: &Sentence,
        cube: Cube,
        patterns: Option<&Patterns>,
    ) -> Result<Vec<Self>> {
        let part_of = |class| Self::new(engine, catalog, sentence, class);
        let whole = part_of(Class::whole(sentence, cube))?.expect("nothing is idle");
        let beats_whole = |seconds: f64| {
            engine
                .tuning
                .prefers(Method::Classes, seconds, whole.seconds(GUESS))
        };

        if let Some(patterns) = patterns
            && beats_whole(SPLITTING)
            && let Some(classes) = classes(catalog, sentence, &whole.cube, &patterns.pairs())
        {
            let parts: Result<Option<Vec<Self>>> = classes.into_iter().map(part_of).collect();
            if let Some(parts) = parts?
                && beats_whole(parts.iter().map(|part| part.seconds(GUESS)).sum())
            {
                return Ok(parts);
            }
        }
        Ok(vec![whole])
    }

    /// `None` if the idle variables cannot be counted.
    fn new(
        engine: &Engine<'_>,
        catalog: &Catalog<'_>,
        sentence: &Sentence,
        class: Class,
    ) -> Result<Option<Self>> {
        let sizes = engine.instance.sizes(sentence);
        let join = ListedJoin::new(catalog, &sizes, class.cube.clone(), &class.live);
        let mut part = Self {
            estimate: join.estimate(catalog),
            join,
            cube: class.cube,
            idle: None,
            hub: None,
            batch_seconds: 0.0,
        };
        if class.idle.is_empty() {
            return Ok(Some(part));
        }

        let Ok(counter) = Counter::new(catalog, &sizes, vec![class.rest.clone()], &class.idle)
        else {
            return Ok(None);
        };
        part.idle = Some(Idle {
            join: ListedJoin::new(catalog, &sizes, class.rest, &class.idle),
            factors: counter.factors(catalog, engine.clock)?,
            counter,
        });
        Ok(Some(part))
    }

    /// How long it takes to visit every grounding, given how long `each` takes.
    pub(super) fn seconds(&self, each: f64) -> f64 {
        let counting = self.idle.as_ref().map_or(0.0, |idle| {
            (2 + idle.counter.open_joins()) as f64 * cost::COUNT
        });
        self.estimate.steps * cost::JOIN_STEP + self.estimate.found * (each + counting)
    }

    /// The same, if a [`Hub`] sums the long rows. `listed` is how many atoms the sentence reads.
    pub(super) fn seconds_with_hub(&self, each: f64, listed: f64) -> f64 {
        let Estimate {
            in_long_rows,
            long_rows,
            long_steps,
            ..
        } = self.estimate;
        let spared = in_long_rows * each + long_steps * cost::JOIN_STEP;
        self.seconds(each) - spared
            + long_rows * cost::HUB_ROW
            + listed.min(in_long_rows) * cost::HUB_SPOKE
    }

    /// Routes the groundings under some of the join's first choices.
    pub fn route(
        &self,
        catalog: &Catalog<'_>,
        units: Range<u64>,
        router: &mut Router<'_, impl Visitor>,
    ) {
        let window = units.start as usize..units.end as usize;
        let objects = &mut vec![0; self.join.sizes.len()];
        self.join.each_run(
            catalog,
            0,
            window,
            objects,
            &mut |objects, run| match (&self.idle, run) {
                (None, None) => router.push(objects, None),
                (None, Some((variable, row))) => router.push_run(objects, variable, row),
                (Some(idle), None) => idle.route(catalog, objects, router),
                (Some(idle), Some((variable, row))) => row.iter().all(|&object| {
                    objects[variable] = object;
                    idle.route(catalog, objects, router)
                }),
            },
        );
    }
}

impl Idle {
    /// Routes one of the groundings that have these live objects, with their number as its weight.
    fn route(
        &self,
        catalog: &Catalog<'_>,
        objects: &mut [u32],
        router: &mut Router<'_, impl Visitor>,
    ) -> bool {
        let weight = self.counter.count_at(catalog, &self.factors, objects);
        let mut go_on = router.tick(16);
        if weight > 0 && go_on {
            self.join.each(catalog, objects, |objects| {
                go_on = router.push(objects, Some(weight));
                false
            });
        }
        go_on
    }

    /// Adds to the worst groundings the others that each stands for, as far as there is room.
    pub fn add_ties(&self, catalog: &Catalog<'_>, worst: &mut Worst<Vec<u32>>) {
        for (loss, mut objects) in worst.items.clone() {
            self.join.each(catalog, &mut objects, |objects| {
                worst.offer(loss, || objects.to_vec());
                loss > worst.threshold()
            });
        }
    }
}
