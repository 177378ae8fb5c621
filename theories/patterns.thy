# The standard patterns. Every theory may use them without an import: `G is transitive, asymmetric`.

pattern reflexive(R):     forall i. R(i, i)
pattern irreflexive(R):   forall i. !R(i, i)
pattern symmetric(R):     forall i, j. R(i, j) -> R(j, i)
pattern asymmetric(R):    forall i, j. R(i, j) -> !R(j, i)
pattern antisymmetric(R): forall i, j where i != j. R(i, j) -> !R(j, i)
pattern transitive(R):    forall i, j, k. R(i, j) & R(j, k) -> R(i, k)
pattern antitransitive(R): forall i, j, k. R(i, j) & R(j, k) -> !R(i, k)
pattern acyclic(R):       forall i. !R+(i, i)
pattern euclidean(R):     forall i, j, k. R(i, j) & R(i, k) -> R(j, k)
pattern total(R):         forall i, j. R(i, j) | R(j, i)
pattern connected(R):     forall i, j where i != j. R(i, j) | R(j, i)
pattern serial(R):        forall i. exists j. R(i, j)
pattern surjective(R):    forall j. exists i. R(i, j)
pattern functional(R):    forall i. exists atmost 1 j. R(i, j)
pattern injective(R):     forall j. exists atmost 1 i. R(i, j)
pattern function(R):      forall i. exists exactly 1 j. R(i, j)

# With a second relation: `parent is inverse_of(child)`.
pattern inverse_of(R, S):    forall i, j. R(i, j) <-> S(j, i)
pattern subset_of(R, S):     forall i, j. R(i, j) -> S(i, j)
pattern disjoint_from(R, S): forall i, j. R(i, j) -> !S(i, j)

pattern preorder(R)           { R is reflexive, transitive }
pattern equivalence(R)        { R is reflexive, symmetric, transitive }
pattern partial_order(R)      { R is reflexive, antisymmetric, transitive }
pattern total_order(R)        { R is total, antisymmetric, transitive }
pattern strict_order(R)       { R is asymmetric, transitive }
pattern strict_total_order(R) { R is asymmetric, transitive, connected }
