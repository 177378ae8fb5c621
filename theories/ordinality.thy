# Greater, equal, less, successor and predecessor, as they behave on numbers
#
# The groups are the paper's losses: Con-A, across relations, and the three Con-I, of individual ones.
theory ordinality
relation isGreater/2 as G, isEqual/2 as E, isLess/2 as L, isSuccessor/2 as S, isPredecessor/2 as P

# Across relations: one of G, E and L holds; a successor is greater, and a predecessor less.
group con_a {
  across: forall i, j. table(G(i,j), E(i,j), L(i,j), S(i,j), P(i,j)) { TFFFF, TFFTF, FTFFF, FFTFF, FFTFT }
}

# Each relation on its own: transitivity, asymmetry and reflexivity.
group con_i_t { G, E, L are transitive }
group con_i_a { G, L, S, P are asymmetric }
group con_i_r { E is reflexive }

test "two numbers": allows { E(one, one), E(two, two), G(two, one), S(two, one), L(one, two), P(one, two) }
test "a successor is greater": entails S(i, j) -> G(i, j)
test "nothing ties successor to predecessor": not entails S(i, j) -> P(j, i)
