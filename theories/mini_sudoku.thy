# The rules of Sudoku on a grid of 4 by 4.
theory mini_sudoku
sort Puzzle, Line = 0..3, Digit = 1..4
relation cell(Puzzle, Line, Line, Digit)    # the row, and then the column
exclusive d in cell(p, r, c, d)

rows:    forall p, r, d. exists exactly 1 c. cell(p, r, c, d)
columns: forall p, c, d. exists exactly 1 r. cell(p, r, c, d)
boxes:   forall p, box: Line, d. exists exactly 1 r, c where r div 2 * 2 + c div 2 = box. cell(p, r, c, d)

test grids [size 1]: models 288
test "a box has no digit twice": entails !(cell(p, 0, 0, d) & cell(p, 1, 1, d))
