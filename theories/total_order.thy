# "Comes before", where every pair is ordered: a ranking without ties
theory total_order
import partial_order

before is connected

test orders [size 18]: models 6402373705728000
test "there is a first": entails exists i. forall j. !before(j, i)
