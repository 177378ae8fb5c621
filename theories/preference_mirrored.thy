# The theory preference, for verdicts that were asked in one order only
#
# Where a pair has a verdict in one order, the other order is taken to have the opposite one.
theory preference_mirrored
import preference
mirror win, lose
mirror tie

test "the first wins twice": breaks swap { win(a, b), win(b, a), tie(a, a), tie(b, b) }
test "no two beat each other": entails forall a, b where a != b. win(a, b) -> !win(b, a)
