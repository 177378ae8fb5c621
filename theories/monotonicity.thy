# A decision never goes against someone who is at least as well placed as one who got it.
theory monotonicity
sort Person
number income(Person), debt(Person)
relation approved(Person)

define no_worse(b, a): income(b) >= income(a) & debt(b) <= debt(a)

monotone: forall a, b where no_worse(b, a). approved(a) -> approved(b)

test unfair: breaks monotone { income(ann) = 30, debt(ann) = 5, approved(ann), income(bo) = 40, debt(bo) = 5 }
test "more debt": allows { income(ann) = 30, debt(ann) = 5, approved(ann), income(bo) = 40, debt(bo) = 9 }
test "income alone does not decide": not entails income(b) > income(a) & approved(a) -> approved(b)
