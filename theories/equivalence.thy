# "Is the same as": duplicates, coreference, paraphrases, clusters
theory equivalence
relation same/2

same is reflexive, symmetric, transitive

test partitions [size 6]: models 203
test "one way only": breaks same_symmetric { same(a, a), same(b, b), same(a, b) }
