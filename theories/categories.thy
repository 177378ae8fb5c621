# Unordered categories: any two objects are of the same kind or of different kinds
theory categories
relation same/2, different/2

opposite: forall i, j. same(i, j) xor different(i, j)

group sameness { same is equivalence }

group difference {
  different is irreflexive, symmetric
  carried_over: forall i, j, k. same(i, j) & different(j, k) -> different(i, k)
}

test partitions [size 5]: models 52
test "differences do not carry over": not entails different(i, j) & different(j, k) -> different(i, k)
