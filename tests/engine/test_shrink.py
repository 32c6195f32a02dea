from tornlog.core.choices import RandomChoices, ReplayedChoices, Trace
from tornlog.engine.shrink import shrink, weight


def rows(choices):
    return [
        [cell.integer(0, 20) for cell in row.many("cells", 6)] for row in choices.many("rows", 6)
    ]


def smallest(is_interesting, seed):
    choices = RandomChoices.seeded(seed)
    while not is_interesting(rows(choices)):
        choices = RandomChoices.seeded(seed := seed + 100)
    best = [choices.trace]

    def attempt(trace):
        replayed = ReplayedChoices(trace)
        if is_interesting(rows(replayed)) and weight(replayed.trace) < weight(best[0]):
            best[0] = replayed.trace
            return replayed.trace
        return None

    shrink(best[0], attempt)
    return rows(ReplayedChoices(best[0]))


def test_shrinking_reaches_the_minimum():
    for seed in range(10):
        assert smallest(lambda table: any(cell >= 13 for row in table for cell in row), seed) == [
            [13]
        ]
        assert smallest(lambda table: sum(len(row) > 1 for row in table) > 1, seed) == [
            [0, 0],
            [0, 0],
        ]


def test_exhausted_choices_give_the_simplest():
    choices = ReplayedChoices(Trace([], {}))
    drawn = choices.integer(3, 9), choices.pick("ab"), choices.chance(0.9), choices.bytes("b", 5, 9)
    assert drawn == (3, "a", False, b"")
