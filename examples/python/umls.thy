# A small part of the UMLS Semantic Network: `isa` is a hierarchy, and links are inherited down it.
theory umls
relation isa/2, affects/2, causes/2, part_of/2, process_of/2

group hierarchy { isa is transitive, asymmetric }

group inheritance {
  causes_inherited:  isa(x, y) & causes(y, z) -> causes(x, z)
  affects_inherited: isa(x, y) & affects(z, y) -> affects(z, x)
  process_inherited: isa(x, y) & process_of(z, y) -> process_of(z, x)
}

part_of is asymmetric
