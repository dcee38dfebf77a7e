"""From rows of scores to the chance that one class outscores another.

Once every sample's own-class score is known, wins add up over any blocks of rows. So the same two
passes serve a batch, a file larger than memory, and ranks that never see each other's rows.
"""

from torch import Tensor

from tensormetrics._formulas.pairs import Ranking, win_chances
from tensormetrics._kernels.layout import OwnScores
from tensormetrics._statistics.base import formula_array
from tensormetrics._statistics.rows import Rows


def rank(rows: Rows, pooled: bool) -> Ranking:
    own = rows.of_all_ranks(rows.own_scores())
    weighted, wins = own.weight is not None, rows.kernels.pair_wins(own, rows.columns, pooled)
    del own
    for block in rows:
        wins.add(block)
    return win_chances(formula_array(rows.total(wins.table)), formula_array(wins.support), weighted)


def place(rows: Rows, shares: Tensor) -> tuple[Tensor, OwnScores]:
    """Return the placement of each of this rank's rows, beside their classes and weights."""
    own = rows.own_scores()
    if rows.columns == 1:  # the lone column stands for both
        shares = (shares + shares.T)[1:]
    finder = rows.kernels.placements(rows.of_all_ranks(own), shares.to(own.scores.device))
    places, done = finder.beaten.new_empty(len(own.labels)), 0
    for block in rows:
        places[done : (done := done + len(block.labels))] = finder.as_rival(block)
    places += finder.as_owner(own.scores, own.labels, rows.total(finder.beaten).cumsum_(0))
    return places, own
