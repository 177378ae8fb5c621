# A small part of the UMLS Semantic Network: `isa` is a hierarchy, and links are inherited down it.
# The data set's own triples violate none of these rules.
theory umls
relation isa/2, causes/2, location_of/2, part_of/2

group hierarchy { isa is transitive, asymmetric }

group inheritance {
  causes_inherited:   isa(x, y) & causes(y, z) -> causes(x, z)
  location_inherited: isa(x, y) & location_of(z, y) -> location_of(z, x)
}

part_of is asymmetric
