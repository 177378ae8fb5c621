"""`import_theory`, `suggest` and `score_needed`, and the two examples that use them."""

import itertools
import random
import runpy
from pathlib import Path

import numpy as np
import owlrl
import pandas as pd
import pytest
import rdflib

import congruo

EXAMPLES = Path(__file__).parents[2] / "examples"
PREFIXES = "@prefix : <http://example.org/> .\n" + "".join(
    f"@prefix {name}: <{space}> .\n"
    for name, space in [("owl", rdflib.OWL), ("rdfs", rdflib.RDFS), ("xsd", rdflib.XSD)]
)
# Those of OWL 2 RL that only add facts. Capitals are classes, and small letters properties.
AXIOMS = [
    "{A} rdfs:subClassOf {B}",
    "{A} owl:equivalentClass [ owl:intersectionOf ({B} {C}) ]",
    "[ owl:unionOf ({A} {B}) ] rdfs:subClassOf {C}",
    "[ owl:onProperty {p} ; owl:someValuesFrom {A} ] rdfs:subClassOf {B}",
    "{A} rdfs:subClassOf [ owl:onProperty {p} ; owl:allValuesFrom {B} ]",
    "{p} rdfs:domain {A}",
    "{p} rdfs:range {A}",
    "{p} rdfs:subPropertyOf {q}",
    "{p} owl:equivalentProperty {q}",
    "{p} owl:inverseOf {q}",
    "{p} a owl:TransitiveProperty",
    "{p} a owl:SymmetricProperty",
    "{p} owl:propertyChainAxiom ({q} {r})",
]
# These can only clash with facts, or make two objects one.
CONSTRAINTS = [
    "{A} owl:disjointWith {B}",
    "{A} rdfs:subClassOf [ owl:complementOf {B} ]",
    "{p} owl:propertyDisjointWith {q}",
    "{p} a owl:AsymmetricProperty",
    "{p} a owl:IrreflexiveProperty",
    "{p} a owl:FunctionalProperty",
    "{p} a owl:InverseFunctionalProperty",
    '{A} rdfs:subClassOf [ owl:onProperty {p} ; owl:maxCardinality "1"^^xsd:nonNegativeInteger ]',
]
OBJECTS, CLASSES, PROPERTIES = ["a", "b", "c"], ["K", "L", "M"], ["s", "t", "u"]


def node(name):
    return rdflib.URIRef(f"http://example.org/{name}")


ATOMS = [(node(a), rdflib.RDF.type, node(k)) for a in OBJECTS for k in CLASSES]
ATOMS += [(node(a), node(s), node(b)) for a in OBJECTS for s in PROPERTIES for b in OBJECTS]


def closure(ontology, facts):
    """The facts that the reasoner derives, and whether they clash."""
    graph = rdflib.Graph().parse(data=ontology, format="turtle")
    for fact in facts:
        graph.add(fact)
    reasoner = owlrl.OWLRL_Semantics(graph, False, False, False)
    reasoner.closure()
    merged = any((node(a), rdflib.OWL.sameAs, node(b)) in graph for a, b in itertools.permutations(OBJECTS, 2))
    return {atom for atom in ATOMS if atom in graph}, merged or bool(reasoner.error_messages)


def holds(theory, facts):
    arrays = {k: np.array([(node(a), rdflib.RDF.type, node(k)) in facts for a in OBJECTS]) for k in CLASSES}
    arrays |= {
        s: np.array([[(node(a), node(s), node(b)) in facts for b in OBJECTS] for a in OBJECTS]) for s in PROPERTIES
    }
    return congruo.check(theory, arrays).violations == 0


@pytest.mark.parametrize("form", AXIOMS + CONSTRAINTS)
def test_a_graph_is_a_model_just_if_the_reasoner_has_nothing_to_add(form, tmp_path):
    chance, verdicts = random.Random(form), set()
    for trial in range(10):
        lines = []
        for axiom in [form, *chance.sample(AXIOMS, trial % 2)]:
            names = chance.sample(CLASSES, 3) + chance.sample(PROPERTIES, 3)
            lines.append(axiom.format(**{key: f":{name}" for key, name in zip("ABCpqr", names, strict=True)}))
        ontology = PREFIXES + " .\n".join(lines) + " .\n"
        syntax, path = [("turtle", "o.ttl"), ("xml", "o.owl"), ("nt", "o.nt")][trial % 3]
        rdflib.Graph().parse(data=ontology, format="turtle").serialize(tmp_path / path, syntax, encoding="utf-8")
        theory = congruo.import_theory(tmp_path / path).theory
        facts = set(chance.sample(ATOMS, 2 + 2 * trial))
        derived, clashes = closure(ontology, facts)
        assert holds(theory, facts) == (derived == facts and not clashes), ontology
        assert holds(theory, derived) == (not clashes), ontology
        verdicts |= {holds(theory, facts), holds(theory, derived)}
    assert verdicts == {False, True}


def test_the_rules_for_some_labels_hold_in_every_model_of_the_whole(tmp_path):
    chance, kept = random.Random(0), 0
    for _ in range(30):
        forms = [AXIOMS[0], AXIOMS[0], AXIOMS[7], *chance.sample(AXIOMS, 3), chance.choice(CONSTRAINTS[:3])]
        orders = [chance.sample(CLASSES, 3) + chance.sample(PROPERTIES, 3) for _ in forms]
        lines = [
            form.format(**{key: f":{name}" for key, name in zip("ABCpqr", names, strict=True)})
            for form, names in zip(forms, orders, strict=True)
        ]
        (tmp_path / "o.ttl").write_text(PREFIXES + " .\n".join(lines) + " .\n")
        data = [pd.DataFrame({"K": [0], "L": [1]}), pd.DataFrame({"head": "a", "relation": ["s", "t"], "tail": "b"})]
        whole, part = (
            congruo.import_theory(tmp_path / "o.ttl").theory,
            congruo.import_theory(tmp_path / "o.ttl", for_data=data).theory,
        )
        assert {relation.name for relation in part.relations} <= set("KLst")
        for _ in range(5):
            shapes = {relation.name: [3] * len(relation.sorts) for relation in whole.relations}
            world = congruo.repair(
                whole,
                {name: np.random.default_rng(chance.getrandbits(32)).random(shape) for name, shape in shapes.items()},
            ).world
            assert congruo.check(part, dict(world)).violations == 0, lines
        kept += len(part.sentences)
    assert kept > 60


def test_a_frame_gives_rules_with_their_held_out_counts():
    pairs = [(f"p{n}", "spouse", f"p{n ^ 1}") for n in range(200)]
    found = congruo.suggest(pd.DataFrame(pairs, columns=["head", "relation", "tail"]), holdout=0.25)
    rule = found.rules[0]
    assert (rule.text, rule.confidence, rule.holdout.confidence) == ("spouse(y, x) -> spouse(x, y)", 1, 1)
    assert rule.premises + rule.holdout.premises == 200 and 30 < rule.holdout.premises < 70
    assert found.to_pandas().holdout[0] == 1 and "spouse(y, x)" in repr(found)
    assert found.theory.to_tptp().startswith(
        "fof(spouse_symmetric, axiom, ! [X1, X2] : (spouse(X1, X2) => spouse(X2, X1)))."
    )


def test_only_the_needed_triples_are_scored_and_the_violations_are_those_of_the_whole():
    chance, names, asked = np.random.default_rng(0), [f"e{n:02}" for n in range(60)], []
    facts = [(names[a], "r", names[b]) for a, b in enumerate(chance.permutation(60))]
    model = chance.random((60, 60)) * 0.8

    def score(triples):
        asked.extend(triples)
        return np.array([model[names.index(a), names.index(b)] for a, _, b in triples])

    beliefs = congruo.score_needed("r is transitive", facts, score, batch_size=7)
    assert 60 < len(asked) == len(set(asked)) < 1200
    believed = beliefs["r"] >= 0.5
    concluded = (believed @ believed) & ~believed
    assert concluded.any() and np.array_equal(beliefs["r"][concluded], model[concluded])
    assert congruo.check("r is transitive", beliefs).violations == (believed.astype(int) @ believed)[~believed].sum()
    with pytest.raises(congruo.LimitError, match="limit="):
        congruo.score_needed("r is transitive", facts, score, limit=10)
    with pytest.raises(congruo.DataError, match="sigmoid"):
        congruo.score_needed("r is transitive", facts, lambda triples: np.full(len(triples), 3.0))


def test_a_rule_that_concludes_an_existence_asks_for_its_witnesses():
    facts = [("ann", "works_at", "acme"), ("bob", "works_at", "acme"), ("bob", "lives_in", "rome")]
    asked = []

    def score(triples):
        asked.extend(triples)
        return [0.9 if triple == ("ann", "lives_in", "rome") else 0.1 for triple in triples]

    theory = "housed: works_at(x,y) -> exists z. lives_in(x,z)\none_job: works_at is functional"
    beliefs = congruo.score_needed(theory, facts, score)
    assert sorted(asked) == [("ann", "lives_in", place) for place in ["acme", "ann", "bob", "rome"]]
    assert congruo.check(theory, beliefs).violations == 0


def test_the_road_from_a_knowledge_graph(tmp_path, monkeypatch):
    monkeypatch.setenv("PYSTOW_HOME", str(tmp_path))
    figures = runpy.run_path(str(EXAMPLES / "knowledge_graph.py"))["main"](epochs=10)
    assert figures["violations"] > 0 == figures["violations after"]
    assert figures["F1 after"] > figures["F1"]


def test_the_road_from_a_hierarchy():
    figures = runpy.run_path(str(EXAMPLES / "label_hierarchy.py"))["main"]()
    assert figures["right, imported"] == figures["right, suggested"] > figures["right"]
