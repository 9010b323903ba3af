"""A sum that vectorises without `fastmath`, and so has the same bits on every CPU."""

from cellswarm.arrays import Floats
from cellswarm.compiling import kernel


@kernel(inline=True)
def total(terms: Floats) -> float:
    """A loop that adds as it goes waits for each addition. This folds the terms onto themselves, and spoils them."""
    count = len(terms)
    while count >= 64:
        folded = count // 64 * 32
        count -= folded
        tail = terms[count:]
        for i in range(folded):
            terms[i] += tail[i]
    a = b = c = d = 0.0
    for four in range(count // 4):
        a, b, c, d = a + terms[4 * four], b + terms[4 * four + 1], c + terms[4 * four + 2], d + terms[4 * four + 3]
    for term in terms[count // 4 * 4 : count]:
        a += term
    return (a + b) + (c + d)
