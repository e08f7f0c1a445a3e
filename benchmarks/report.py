"""Print Markdown tables. A ratio is the peer's time over ours, so above 1 fastwls is faster."""

import numpy as np
from timing import TURNS, measure


def duration(seconds):
    unit, factor = ("µs", 1e6) if seconds < 0.9995e-3 else ("ms", 1e3) if seconds < 0.9995 else ("s", 1)
    return f"{seconds * factor:.3g} {unit}"


def times(ratio):
    return f"{ratio:.{2 if ratio < 2 else 1 if ratio < 20 else 0}f}x"


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*headings):
    print_row(*headings)
    print("|---" * len(headings) + "|")


def require_agreement(case, peer, ours, theirs):
    tolerance = (1e-4 if ours.dtype == np.float32 else 1e-7) * np.abs(ours).max()
    if not np.abs(theirs - ours).max() <= tolerance:
        raise AssertionError(f"{case}: the answer of {peer} differs from ours")


def _fastest(rivals, seconds):
    return min(rivals, key=lambda name: seconds[rivals[name]])


def print_cases(suite):
    """Time the Cases that the suite yields, a row each, and return each column's ratio for each case."""
    ratios = {}
    for case in suite():
        if not ratios:
            print_header("case", "fastwls", *case.rivals)
        answer, ours = measure(case.ours)
        cells, seconds = [], {}
        for heading, rivals in case.rivals.items():
            for name, call in rivals.items():
                if call not in seconds:
                    theirs, seconds[call] = measure(call)
                    if case.comparable:
                        require_agreement(case.name, name or heading, answer, theirs)
        for _ in range(TURNS - 1):
            ours = min(ours, measure(case.ours)[1])
            for call in {rivals[_fastest(rivals, seconds)] for rivals in case.rivals.values()}:
                seconds[call] = min(seconds[call], measure(call)[1])
        for heading, rivals in case.rivals.items():
            best = _fastest(rivals, seconds)
            ratio = ratios.setdefault(heading, {})[case.name] = seconds[rivals[best]] / ours
            cells.append(times(ratio) + (f" ({best})" if best else ""))
        print_row(case.name, duration(ours), *cells)
    return ratios
