# Pairwise verdicts (win, tie or lose) that come from one ranking with ties
#
# win(a, b) says that a, shown first, beats b. No sentence reads the verdict on an object against itself.
theory preference
relation win/2, tie/2, lose/2
exclusive win, tie, lose

# The verdict does not depend on which is shown first.
group swap {
  win_mirrored: forall a, b where a != b. win(a, b) <-> lose(b, a)
  tie_mirrored: forall a, b where a != b. tie(a, b) <-> tie(b, a)
}

group transitivity {
  win_win: forall a, b, c where a != b & b != c & a != c. win(a, b) & win(b, c) -> win(a, c)
  win_tie: forall a, b, c where a != b & b != c & a != c. win(a, b) & tie(b, c) -> win(a, c)
  tie_win: forall a, b, c where a != b & b != c & a != c. tie(a, b) & win(b, c) -> win(a, c)
  tie_tie: forall a, b, c where a != b & b != c & a != c. tie(a, b) & tie(b, c) -> tie(a, c)
}

test "13 rankings, and any verdict on an answer against itself" [size 3]: models 351
test "losing carries over": entails forall a, b, c where distinct(a, b, c). lose(a, b) & lose(b, c) -> lose(a, c)
