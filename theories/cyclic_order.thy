# Objects round a circle: hours, hues, headings
#
# cyclic(a, b, c) says that going round from a, one meets b before c.
theory cyclic_order
relation cyclic/3

rotation:   forall a, b, c. cyclic(a, b, c) -> cyclic(b, c, a)
asymmetric: forall a, b, c. cyclic(a, b, c) -> !cyclic(c, b, a)
transitive: forall a, b, c, d. cyclic(a, b, c) & cyclic(a, c, d) -> cyclic(a, b, d)
total:      forall a, b, c where a != b & b != c & a != c. cyclic(a, b, c) | cyclic(c, b, a)

test circles [size 5]: models 24
test "three objects": entails cyclic(a, b, c) -> distinct(a, b, c)
