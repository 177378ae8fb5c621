# "Comes before", where some pairs may be unordered: dependencies, events, containment
#
# The order is strict. For one in which each object is related to itself, write `R is partial_order`.
theory partial_order
relation before/2

before is asymmetric, transitive

test "partial orders" [size 5]: models 4231
test "no cycles": entails !before+(i, i)
test "a missing shortcut": breaks before_transitive { before(a, b), before(b, c) }
