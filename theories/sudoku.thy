# The rules of Sudoku, for a model that fills in a batch of 9 by 9 puzzles.
theory sudoku
sort Puzzle, Line = 0..8, Digit = 1..9
relation cell(Puzzle, Line, Line, Digit)    # the row, and then the column
exclusive d in cell(p, r, c, d)

rows:    forall p, r, d. exists exactly 1 c. cell(p, r, c, d)
columns: forall p, c, d. exists exactly 1 r. cell(p, r, c, d)
boxes:   forall p, box: Line, d. exists exactly 1 r, c where r div 3 * 3 + c div 3 = box. cell(p, r, c, d)

test "a box has no digit twice" [size 1]: entails !(cell(p, 3, 3, 7) & cell(p, 5, 5, 7))
test "a diagonal may" [size 1]: not entails !(cell(p, 2, 2, 7) & cell(p, 3, 3, 7))
