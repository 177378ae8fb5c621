# A matcher's scored pairs, in either order: records to link, duplicates to merge
theory clustering
relation same/2 [missing 0.5]    # a pair that was not scored is no evidence either way
mirror same

same is reflexive, symmetric, transitive

test partitions [size 4]: models 15
test "a chain of matches": entails same(a, b) & same(c, b) -> same(a, c)
