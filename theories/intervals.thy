# Allen's thirteen relations between intervals of time.
theory intervals
relation before/2, meets/2, overlaps/2, starts/2, during/2, finishes/2, equals/2
relation after/2, met_by/2, overlapped_by/2, started_by/2, contains/2, finished_by/2
exclusive before, meets, overlaps, starts, during, finishes, equals,
          after, met_by, overlapped_by, started_by, contains, finished_by

group converses {
  before is inverse_of(after)
  meets is inverse_of(met_by)
  overlaps is inverse_of(overlapped_by)
  starts is inverse_of(started_by)
  during is inverse_of(contains)
  finishes is inverse_of(finished_by)
  equals is symmetric
}

# Each says that an end of x is no later than an end of y.
define end_start(x, y):   before(x, y) | meets(x, y)
define start_end(x, y):   !after(x, y)
define both_ends(x, y):   end_start(x, y) | overlaps(x, y) | starts(x, y) | finished_by(x, y) | equals(x, y)
define start_start(x, y): both_ends(x, y) | contains(x, y) | started_by(x, y)
define end_end(x, y):     both_ends(x, y) | during(x, y) | finishes(x, y)

# Allen's table of 169 compositions says no more than that this order of the ends is transitive.
group composition {
  start_start_start: start_start(x, y) & start_start(y, z) -> start_start(x, z)
  start_start_end:   start_start(x, y) & start_end(y, z) -> start_end(x, z)
  start_end_start:   start_end(x, y) & end_start(y, z) -> start_start(x, z)
  start_end_end:     start_end(x, y) & end_end(y, z) -> start_end(x, z)
  end_start_start:   end_start(x, y) & start_start(y, z) -> end_start(x, z)
  end_start_end:     end_start(x, y) & start_end(y, z) -> end_end(x, z)
  end_end_start:     end_end(x, y) & end_start(y, z) -> end_start(x, z)
  end_end_end:       end_end(x, y) & end_end(y, z) -> end_end(x, z)
}

test pairs [size 2]: models 13
test triples [size 3]: models 409
test "an interval equals itself": entails equals(x, x)
test "overlaps, then during": entails overlaps(x, y) & during(y, z) -> overlaps(x, z) | starts(x, z) | during(x, z)
test "overlapping does not carry over": not entails overlaps(x, y) & overlaps(y, z) -> overlaps(x, z)
