# Direct causes form a graph without cycles, respect what is known to come earlier, and are usually few.
theory causal_graph
relation causes/2
given earlier/2

no_cycle: causes is acyclic
in_time:  forall a, b where earlier+(a, b). !causes(b, a)
few_causes [strength 0.5, weight 0.2]: forall b. exists atmost 3 a. causes(a, b)

test collider: allows { causes(rain, wet), causes(sprinkler, wet), earlier(rain, wet) }
test loop: breaks no_cycle { causes(a, b), causes(b, c), causes(c, a) }
test backwards: breaks in_time { earlier(a, b), earlier(b, c), causes(c, a) }
test "no two cause each other": entails causes(a, b) -> !causes(b, a)
test "something has no cause" [size 5]: entails exists b. forall a. !causes(a, b)
