# "Is the same as": duplicates, coreference, paraphrases, clusters
theory equivalence
relation same/2

same is reflexive, symmetric, transitive
