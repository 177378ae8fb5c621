# Pairwise verdicts that come from one ranking with ties for each question
#
# win(q, a, b) says that on question q the answer a, shown first, beats b.
theory preference_by_question
sort Question, Answer
relation win(Question, Answer, Answer), tie(Question, Answer, Answer), lose(Question, Answer, Answer)
exclusive win, tie, lose

# The verdict does not depend on which is shown first.
group swap {
  win_mirrored: forall q, a, b where a != b. win(q, a, b) <-> lose(q, b, a)
  tie_mirrored: forall q, a, b where a != b. tie(q, a, b) <-> tie(q, b, a)
}

group transitivity {
  win_win: forall q, a, b, c where a != b & b != c & a != c. win(q, a, b) & win(q, b, c) -> win(q, a, c)
  win_tie: forall q, a, b, c where a != b & b != c & a != c. win(q, a, b) & tie(q, b, c) -> win(q, a, c)
  tie_win: forall q, a, b, c where a != b & b != c & a != c. tie(q, a, b) & win(q, b, c) -> win(q, a, c)
  tie_tie: forall q, a, b, c where a != b & b != c & a != c. tie(q, a, b) & tie(q, b, c) -> tie(q, a, c)
}

test "no two beat each other" [size 3]: entails forall q, a, b where a != b. win(q, a, b) -> !win(q, b, a)
test "questions are apart" [size 2]: not entails forall q, r, a, b where a != b. win(q, a, b) -> win(r, a, b)
