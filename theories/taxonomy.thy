# A hierarchy of classes, and items that belong to every class above their own
#
# isa(c, d) says that c lies anywhere below d. Select `hierarchy` if there are no items.
theory taxonomy
sort Class, Item
relation isa(Class, Class), instance_of(Item, Class)

group hierarchy { isa is asymmetric, transitive }

inherited: forall x, c, d. instance_of(x, c) & isa(c, d) -> instance_of(x, d)
