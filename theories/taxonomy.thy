# A hierarchy of classes, and items that belong to every class above their own
#
# isa(c, d) says that c lies anywhere below d. Select `hierarchy` if there are no items.
theory taxonomy
sort Class, Item
relation isa(Class, Class), instance_of(Item, Class)

group hierarchy { isa is asymmetric, transitive }

inherited: forall x, c, d. instance_of(x, c) & isa(c, d) -> instance_of(x, d)

test "a dog is an animal": allows { isa(dog, animal), instance_of(rex, dog), instance_of(rex, animal) }
test "a dog that is not": breaks inherited { isa(dog, animal), instance_of(rex, dog) }
