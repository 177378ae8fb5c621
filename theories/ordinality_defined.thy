# Ordinality, with every relation defined from the successor
#
# The clauses of ordinality_full say where G and L must hold, and never where they must not. These two say both. They
# suit data in which no rank between two objects is missing.
theory ordinality_defined
import ordinality_full

group defined {
  greater_defined: forall i, j. G(i, j) <-> S+(i, j)
  less_defined:    forall i, j. L(i, j) <-> G(j, i)
}

test "two numbers": allows { E(one, one), E(two, two), G(two, one), S(two, one), L(one, two), P(one, two) }
test "a gap in the ranks": breaks greater_defined { E(one, one), E(six, six), G(six, one), L(one, six) }
test "equal is what is left" [size 4]: entails E(i, j) <-> !S+(i, j) & !S+(j, i)
