# Ordinality, and the six clauses that derive the other relations from the successor
#
# The clauses are those of the paper's Appendix F. S(i, j) says that i comes right after j.
theory ordinality_full
import ordinality

group successor {
  successor_unique:    forall i, j, k. S(i, j) & S(k, j) -> E(i, k)
  successor_greater:   forall i, j. S(i, j) -> G(i, j)
  successor_chain:     forall i, j, k. S(i, j) & G(j, k) -> G(i, k)
  successor_inverse:   forall i, j. S(i, j) <-> P(j, i)
  predecessor_less:    forall i, j. P(i, j) -> L(i, j)
  predecessor_chain:   forall i, j, k. P(i, j) & L(j, k) -> L(i, k)
}

test "successor and predecessor are tied": entails S(i, j) -> P(j, i)
test "a greater number need not be a successor": not entails G(i, j) -> S(i, j)
