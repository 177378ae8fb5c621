# Objects along a line that has no direction
#
# between(a, b, c) says that b lies strictly between a and c. The postulates are Huntington and Kline's.
theory betweenness
relation between/3

symmetric: forall a, b, c. between(a, b, c) -> between(c, b, a)
strict:    forall a, b. !between(a, a, b) & !between(a, b, a) & !between(b, a, a)
one_middle: forall a, b, c where a != b & b != c & a != c.
  exactly(1, between(a, b, c), between(b, c, a), between(c, a, b))

group transitivity {
  outer: forall a, b, c, d. between(a, b, c) & between(b, c, d) -> between(a, b, d)
  inner: forall a, b, c, d. between(a, b, d) & between(b, c, d) -> between(a, b, c)
}

test "lines, read from either end" [size 5]: models 60
test "an end is not between": entails between(a, b, c) -> !between(b, a, c)
