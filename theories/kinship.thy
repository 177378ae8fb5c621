# Family relations: parents, siblings, spouses, uncles and aunts
#
# father(x, y) says that x is the father of y, and so on.
theory kinship
relation father/2, mother/2, son/2, daughter/2, husband/2, wife/2
relation brother/2, sister/2, uncle/2, aunt/2, nephew/2, niece/2

group generations {
  father, mother, son, daughter are asymmetric
  parent_of_child: forall x, y. father(x, y) | mother(x, y) <-> son(y, x) | daughter(y, x)
  uncle_of_nephew: forall x, y. uncle(x, y) | aunt(x, y) <-> nephew(y, x) | niece(y, x)
}

group peers {
  brother, sister, husband are irreflexive
  siblings: forall x, y. brother(x, y) | sister(x, y) -> brother(y, x) | sister(y, x)
  husbands: forall x, y. husband(x, y) -> wife(y, x) | husband(y, x)
  wives:    forall x, y. wife(x, y) -> husband(y, x) | wife(y, x)
}

group roles {
  father is disjoint_from(mother)
  son is disjoint_from(daughter)
  brother is disjoint_from(sister)
}

group chains {
  fathers_brother: forall x, y, z. brother(x, y) & father(y, z) -> uncle(x, z)
  mothers_brother: forall x, y, z. brother(x, y) & mother(y, z) -> uncle(x, z)
  fathers_sister:  forall x, y, z. sister(x, y) & father(y, z) -> aunt(x, z)
  mothers_sister:  forall x, y, z. sister(x, y) & mother(y, z) -> aunt(x, z)
}

test "a mother and her son": allows { mother(ann, bo), son(bo, ann) }
test "a mother without a child": breaks parent_of_child { mother(ann, bo) }
test "nobody is their own father": entails !father(x, x)
