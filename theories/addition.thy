# A model that reads digits agrees with one that adds pairs of them.
theory addition
sort Image, Digit = 0..9, Total = 0..18
relation digit(Image, Digit), sum(Image, Image, Total)
exclusive d in digit(x, d)
exclusive t in sum(x, y, t)

adds: digit(x, a) & digit(y, b) -> sum(x, y, a + b)

test doubling: allows { digit(seven, 7), sum(seven, seven, 14) }
test "off by one": breaks adds { digit(seven, 7), sum(seven, seven, 15) }
test "the digits fix the sums" [size 2]: models 100
test commutes [size 2]: entails sum(x, y, t) -> sum(y, x, t)
