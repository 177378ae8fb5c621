# What `congruo audit` counts in a judge's log, read with --votes
#
# For one question, win(q, a, b) says that a won more of the verdicts than it lost when it was shown before b, and
# beats(q, a, b) that it did better than b over both orders. pair(q, a, b) lists each pair that was judged, once, and
# both(q, a, b) those of them that were judged in both orders.
theory judging
sort Question, Answer, Verdict
given pair(Question, Answer, Answer), both(Question, Answer, Answer)
given win(Question, Answer, Answer), lose(Question, Answer, Answer), beats(Question, Answer, Answer)
given decided(Verdict), first_won(Verdict)

# This is only a count: a fair judge breaks it half the time.
first_wins: forall v where decided(v). !first_won(v)

swaps:       forall q, a, b where both(q, a, b). (win(q, a, b) <-> lose(q, b, a)) & (lose(q, a, b) <-> win(q, b, a))
both_first:  forall q, a, b where both(q, a, b). !(win(q, a, b) & win(q, b, a))
both_second: forall q, a, b where both(q, a, b). !(lose(q, a, b) & lose(q, b, a))

cycles: forall q, a, b, c where pair(q, a, b) & pair(q, b, c) & pair(q, a, c).
        !(beats(q, a, b) & beats(q, b, c) & beats(q, c, a)) & !(beats(q, b, a) & beats(q, c, b) & beats(q, a, c))

test "the first wins twice": breaks swaps, both_first { both(q, a, b), win(q, a, b), win(q, b, a) }
test "the same answer wins twice": allows { both(q, a, b), win(q, a, b), lose(q, b, a) }
