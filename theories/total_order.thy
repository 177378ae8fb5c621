# "Comes before", where every pair is ordered: a ranking without ties
theory total_order
import partial_order

before is connected
