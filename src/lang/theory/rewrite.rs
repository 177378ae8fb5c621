//! Strengths, categorical variables, closures and known facts, said again in plainer terms for the
//! tasks that need that.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{
    Atom, Categorical, Count, Formula, Order, Origin, Quantified, Quantifier, Relation, Sentence,
    Term, Theory, Value,
};

/// The logit of an auxiliary atom that is free to be true, but starts out false.
pub(crate) const NEARLY_EVEN: f64 = -1e-12;

impl Sentence {
    /// The sentence as one that also holds wherever `excuse` does. It keeps its premise, and loses
    /// its strength.
    fn excused(&mut self, excuse: Formula) {
        let part = if let Formula::Implies(_, conclusion) = &mut self.body {
            &mut **conclusion
        } else {
            &mut self.body
        };
        *part = Formula::Or(vec![part.take(), excuse]);
        self.attributes.strength = None;
    }

    /// A sentence whose p at each grounding is this one's 1 − S·q. Its violations are the same.
    pub(crate) fn softened(mut self, theory: &Theory) -> Self {
        let hidden = theory.relations().len()..theory.relations.len();
        if let Some(coin) = hidden.into_iter().find(|&relation| {
            theory.relations[relation].origin == Origin::Enforced(self.strength())
        }) {
            self.excused(Formula::atom(coin, []).negated());
        }
        self
    }

    /// The same groundings, with each argument such as `a + b` as one more leading variable, where
    /// it is sure to lie in its sort. Joins and kernels then serve it as they serve a table of
    /// sums.
    pub(crate) fn flattened(&self, theory: &Theory) -> Self {
        let mut sentence = self.clone();
        let mut moved = Vec::new();
        let mut guards = Vec::new();
        if self.variables.len() == self.leading || theory.members.iter().all(Option::is_none) {
            return sentence;
        }

        sentence.body.transform(&mut |part| {
            if let Formula::Quantified(inner) = part
                && self.is_determined(theory, inner)
            {
                moved.push(inner.variables[0]);
                guards.push(inner.guard.take());
                *part = inner.body.take();
            }
        });
        guards.extend(Some(sentence.guard.take()).filter(|guard| *guard != Formula::Const(true)));
        sentence.guard = Formula::all(guards);

        // The moved variables come after the leading ones, and before the remaining inner ones.
        let inner =
            (self.leading..self.variables.len()).filter(|variable| !moved.contains(variable));
        let order: Vec<usize> = (0..self.leading)
            .chain(moved.iter().copied())
            .chain(inner)
            .collect();
        let mut place = vec![0; order.len()];
        order
            .iter()
            .enumerate()
            .for_each(|(new, &old)| place[old] = new);
        [&mut sentence.guard, &mut sentence.body]
            .into_iter()
            .for_each(|part| part.renumber(&place));

        let variables = order
            .iter()
            .map(|&old| self.variables[old].clone())
            .collect();
        Self {
            variables,
            leading: self.leading + moved.len(),
            determined: self.determined + moved.len(),
            ..sentence
        }
    }

    /// Whether the quantifier has just one instance under each grounding:
    /// `exists n where a + b = n`.
    fn is_determined(&self, theory: &Theory, inner: &Quantified) -> bool {
        let (Quantifier::Exists, &[variable], Formula::Atom(atom)) =
            (inner.quantifier, &inner.variables[..], &inner.guard)
        else {
            return false;
        };
        let Relation {
            origin: Origin::Test(test),
            sorts,
            ..
        } = &theory.relations[atom.relation]
        else {
            return false;
        };
        let is_own = |side: &Value| matches!(*side, Value::Object(place) if atom.args[place] == Term::Variable(variable));
        let Some(own) = test
            .sides
            .iter()
            .position(is_own)
            .filter(|_| test.order == Order::Equal)
        else {
            return false;
        };
        let range = |place: usize| {
            theory.range(sorts[place]).filter(|_| {
                atom.args[place]
                    .variable()
                    .is_none_or(|other| other < self.leading)
            })
        };
        let bounds = test.sides[1 - own]
            .bounds(&range)
            .zip(theory.range(self.variables[variable].sort));
        bounds.is_some_and(|((least, most), (low, high))| low <= least && most <= high)
    }
}

impl Theory {
    /// What to tell the user of a task that takes just the [hard rules](Self::hard_rules).
    pub(crate) fn note_on_soft_rules(&self) -> Option<String> {
        let names: Vec<&str> = self
            .sentences
            .iter()
            .filter(|sentence| sentence.strength() < 1.0)
            .map(Sentence::name)
            .collect();
        (!names.is_empty()).then(|| {
            format!(
                "left out {}: a rule with a strength below 1 rules out no world",
                crate::base::text::listed(&names)
            )
        })
    }

    /// Just the sentences that every model obeys.
    pub(crate) fn hard_rules(&self) -> Cow<'_, Self> {
        let mut theory = Cow::Borrowed(self);
        if self
            .sentences
            .iter()
            .any(|sentence| sentence.strength() < 1.0)
        {
            theory
                .to_mut()
                .sentences
                .retain(|sentence| sentence.strength() == 1.0);
        }
        theory
    }

    fn add_bernoulli(&mut self, name: String, sorts: Vec<usize>, logit: f64) -> usize {
        self.relations.push(Relation {
            origin: Origin::Bernoulli(logit),
            ..Relation::new(name, sorts)
        });
        self.relations.len() - 1
    }

    /// A theory of hard rules alone, in which each grounding of a soft rule has a coin that waives
    /// it. `logit` gives the coin's from the strength.
    pub(crate) fn with_relaxation_variables(&self, logit: fn(f64) -> f64) -> Cow<'_, Self> {
        let mut theory = Cow::Borrowed(self);
        for (number, sentence) in self
            .sentences
            .iter()
            .enumerate()
            .filter(|(_, sentence)| sentence.strength() < 1.0)
        {
            let theory = theory.to_mut();
            let sorts = sentence.variables[..sentence.leading]
                .iter()
                .map(|variable| variable.sort);
            let coin = theory.add_bernoulli(
                format!("{} is waived", sentence.name),
                sorts.collect(),
                logit(sentence.strength()),
            );
            theory.sentences[number].excused(Formula::atom(coin, 0..sentence.leading));
        }
        theory
    }

    /// A theory of hard rules alone that has this one's Γ.
    pub(crate) fn weighed(&self) -> Cow<'_, Self> {
        self.with_relaxation_variables(|strength| (-strength).ln_1p() - strength.ln())
    }

    /// The same models, with each `chosen` categorical variable as a sentence about atoms that are
    /// independent.
    pub(crate) fn without_categoricals(
        &self,
        chosen: impl Fn(&Categorical) -> bool,
    ) -> Cow<'_, Self> {
        let mut theory = Cow::Borrowed(self);
        for categorical in self
            .categoricals
            .iter()
            .filter(|categorical| chosen(categorical))
        {
            let theory = theory.to_mut();
            theory.categoricals.retain(|other| other != categorical);
            categorical
                .relations()
                .iter()
                .for_each(|&relation| theory.relations[relation].parent = None);
            theory
                .sentences
                .push(self.categorical_as_sentence(categorical));
        }
        theory
    }

    /// The same for the categorical variables that stand under a parent, and that a sentence reads.
    pub(crate) fn without_nested_categoricals(&self) -> Cow<'_, Self> {
        let used = self.used_relations();
        self.without_categoricals(|categorical| {
            used[categorical.relations()[0]]
                && self.relations[categorical.relations()[0]].parent.is_some()
        })
    }

    fn categorical_as_sentence(&self, categorical: &Categorical) -> Sentence {
        let first = categorical.relations()[0];
        let Relation { sorts, parent, .. } = &self.relations[first];
        let (mut sorts, mut args) = (
            self.parent_args(first, sorts),
            Vec::from_iter(0..sorts.len()),
        );
        let outer = sorts.len();
        if let Categorical::Argument { position, .. } = *categorical {
            sorts.push(self.relations[first].sorts[position]);
            args[position..].rotate_right(1);
        }
        let atom = |&relation: &usize| Formula::atom(relation, args.iter().copied());
        let count = |count: Count, variable: usize| match categorical {
            Categorical::Relations(relations) => {
                Formula::Count(count, relations.iter().map(atom).collect())
            }
            Categorical::Argument { relation, .. } => {
                let args = args
                    .iter()
                    .map(|&arg| if arg == outer { variable } else { arg });
                Formula::quantified(
                    Quantifier::Counting(count),
                    vec![variable],
                    Formula::atom(*relation, args),
                )
            }
        };
        let mut body = count(Count::Exactly(1), outer);
        if let Some(parent) = parent.map(|parent| Formula::atom(parent, 0..outer)) {
            body = Formula::And(vec![
                parent.clone().implies(body),
                parent
                    .negated()
                    .implies(count(Count::Exactly(0), outer + 1)),
            ]);
            sorts.extend(sorts.get(outer).copied());
        }
        Sentence::made("draw".to_owned(), &sorts, sorts.len() - outer, body)
    }

    /// The same models on domains of these `sizes`, with auxiliary relations in place of the
    /// closures of beliefs.
    ///
    /// Where a path can only break a rule, any transitive relation that holds of the edges will do.
    /// Elsewhere the paths of at most 1, 2, 4, … steps are defined in turn. `skips` tells the
    /// relations whose unlisted atoms are skipped, and so are no edges.
    pub(crate) fn without_paths(
        &self,
        sizes: &[usize],
        skips: impl Fn(usize) -> bool,
    ) -> Cow<'_, Self> {
        let mut theory = Cow::Borrowed(self);
        for (edges, may_help) in self.closure_signs() {
            let theory = theory.to_mut();
            let (paths, rules) = if may_help {
                let steps = if skips(edges) {
                    theory.add_listed_edges(edges)
                } else {
                    edges
                };
                let size = sizes[self.relations[edges].sorts[0]];
                theory.add_paths_by_doubling(edges, steps, size)
            } else {
                theory.add_transitive_cover(edges)
            };

            for sentence in &mut theory.sentences {
                sentence.body.transform(&mut |part| {
                    if let Formula::Atom(atom) = part
                        && self.relations.get(atom.relation).is_some()
                        && self.doubtful_paths(atom.relation) == Some(edges)
                    {
                        *atom = Atom {
                            relation: paths,
                            args: vec![atom.args[0], atom.args[atom.args.len() - 1]],
                        };
                    }
                });
            }
            theory.sentences.extend(rules);
        }
        theory
    }

    /// For each relation of beliefs whose closure is read, whether a path can ever help a rule hold.
    fn closure_signs(&self) -> BTreeMap<usize, bool> {
        let mut may_help = BTreeMap::<usize, bool>::new();
        for sentence in &self.sentences {
            sentence.body.walk_signed(Some(true), &mut |part, sign| {
                if let Formula::Atom(atom) = part
                    && let Some(of) = self.doubtful_paths(atom.relation)
                {
                    *may_help.entry(of).or_default() |= sign != Some(false);
                }
            });
        }
        may_help
    }

    /// A transitive relation that holds of the edges, and the rules that make it so.
    fn add_transitive_cover(&mut self, edges: usize) -> (usize, Vec<Sentence>) {
        let sort = self.relations[edges].sorts[0];
        let name = format!("{}+", self.relations[edges].name());
        let cover = self.add_bernoulli(name.clone(), vec![sort; 2], NEARLY_EVEN);

        let holds = Formula::atom(cover, [0, 1]);
        let rules = vec![
            Sentence::made(
                name.clone(),
                &[sort; 2],
                0,
                Formula::atom(edges, [0, 1]).implies(holds.clone()),
            ),
            Sentence::made(name, &[sort; 3], 0, two_steps(cover).implies(holds)),
        ];
        (cover, rules)
    }

    /// The relation that holds just where a path of `steps` leads, among `size` objects, and the rules
    /// that define it.
    fn add_paths_by_doubling(
        &mut self,
        edges: usize,
        steps: usize,
        size: usize,
    ) -> (usize, Vec<Sentence>) {
        let sort = self.relations[edges].sorts[0];
        let name = format!("{}+", self.relations[edges].name());
        let rule = |variables: usize, inner: usize, body| {
            Sentence::made(name.clone(), &vec![sort; variables], inner, body)
        };

        let mut paths = steps;
        let mut rules = Vec::new();
        for _ in 0..size.next_power_of_two().ilog2() {
            let doubled = self.add_bernoulli(name.clone(), vec![sort; 2], NEARLY_EVEN);
            let [short, long] = [paths, doubled].map(|relation| Formula::atom(relation, [0, 1]));
            let through_some = Formula::quantified(Quantifier::Exists, vec![2], two_steps(paths));
            rules.extend([
                rule(2, 0, short.clone().implies(long.clone())),
                rule(3, 0, two_steps(paths).implies(long.clone())),
                rule(3, 1, long.implies(Formula::Or(vec![short, through_some]))),
            ]);
            paths = doubled;
        }
        (paths, rules)
    }

    /// Adds a relation that equals `edges` where the data lists it, and is false elsewhere. A rule
    /// that mentioned a skipped edge itself would be dropped, and leave the paths undefined.
    fn add_listed_edges(&mut self, edges: usize) -> usize {
        let sorts = self.relations[edges].sorts.clone();
        let name = format!("{}+", self.relations[edges].name());
        let listed = Relation {
            given: true,
            origin: Origin::Listed(edges),
            ..Relation::new(name.clone(), sorts.clone())
        };
        self.relations.push(listed);

        let is_listed = Formula::atom(self.relations.len() - 1, [0, 1]);
        let present = self.add_bernoulli(name.clone(), sorts.clone(), NEARLY_EVEN);
        let is_present = Formula::atom(present, [0, 1]);
        let agrees = Formula::Iff(
            Box::new(Formula::atom(edges, [0, 1])),
            Box::new(is_present.clone()),
        );

        self.sentences.push(Sentence {
            guard: is_listed.clone(),
            ..Sentence::made(name.clone(), &sorts, 0, agrees)
        });
        self.sentences.push(Sentence::made(
            name,
            &sorts,
            0,
            is_present.implies(is_listed),
        ));
        present
    }

    /// The same theory with the `given` relations that are not `fixed` left open, so with its
    /// guards as premises.
    ///
    /// A comparison that reads such a relation becomes an atom of its own, to which the solver
    /// gives its meaning.
    pub(crate) fn opened(&self, fixed: impl Fn(usize) -> bool) -> Self {
        let mut theory = self.clone();
        let mut open = Vec::new();
        for (index, relation) in theory.relations.iter_mut().enumerate() {
            open.push(
                relation.given
                    && if relation.origin == Origin::Data {
                        !fixed(index)
                    } else {
                        let inputs = relation.inputs();
                        inputs.iter().any(|&input| input != index && open[input])
                    },
            );
            relation.given &= !open[index] || relation.number;
            relation.unknown = open[index] && relation.number;
            if let (true, Origin::Test(test)) = (open[index], &relation.origin) {
                relation.origin = Origin::OpenTest(test.clone());
            }
        }
        let open_guard = |guard: &mut Formula, body: &mut Formula, quantifier: Quantifier| {
            if guard.atoms().iter().any(|atom| open[atom.relation]) {
                let premise = guard.take();
                let rest = body.take();
                *body = if quantifier == Quantifier::Forall {
                    premise.implies(rest)
                } else {
                    Formula::And(vec![premise, rest])
                };
            }
        };
        let definitions = theory
            .relations
            .iter_mut()
            .filter_map(|own| match &mut own.origin {
                Origin::Defined(definition) => Some(&mut definition.sentence),
                _ => None,
            });
        for sentence in theory.sentences.iter_mut().chain(definitions) {
            sentence.body.transform(&mut |part| {
                if let Formula::Quantified(inner) = part {
                    open_guard(&mut inner.guard, &mut inner.body, inner.quantifier)
                }
            });
            open_guard(&mut sentence.guard, &mut sentence.body, Quantifier::Forall);
        }
        theory
    }
}

/// The relation leads from variable 0 to variable 1 by way of variable 2.
fn two_steps(relation: usize) -> Formula {
    Formula::And(vec![
        Formula::atom(relation, [0, 2]),
        Formula::atom(relation, [2, 1]),
    ])
}
