"""Prints a measurement beside its target, and stops if two answers disagree."""


def at_most(target, what, ours, theirs=None):
    figure = ours if theirs is None else ours / theirs
    _print(what, ours, theirs, figure, f"at most {target}", met=figure <= target)


def at_least(target, what, theirs, ours):
    _print(what, theirs, ours, theirs / ours, f"at least {target}", met=theirs / ours >= target)


def beside(what, ours, theirs):
    """A ratio that has no target."""
    print(_measured(what, ours, theirs, ours / theirs), flush=True)


def agree(what, difference, allowed):
    print(f"    agreement, {what}: {difference:.2g}", flush=True)
    if not difference <= allowed:
        raise SystemExit(f"The answers disagree by more than {allowed}.")


def _print(what, above, below, figure, target, *, met):
    verdict = "met" if met else "MISSED"
    print(f"{_measured(what, above, below, figure)}  {target:<13}{verdict}", flush=True)


def _measured(what, above, below, figure):
    times = "" if below is None else f"{above:.3f} s / {below:.3f} s ="
    return f"{what:<52}{times:>24} {figure:6.2f}"
