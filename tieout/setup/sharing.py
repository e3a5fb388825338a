"""Says how each pool is shared: by the model's lines, or by one of the drivers."""

from collections.abc import Sequence

from tieout.reading.text import as_setting
from tieout.setup.draft import Draft
from tieout.setup.kinds import Kind
from tieout.setup.line_files import gives_shares
from tieout.setup.marks import Mark, Settings
from tieout.setup.questions import Ask, Question, choice
from tieout_transforms.problems import join_names


def choose_stacks(draft: Draft, pools: Sequence[str], of_model: Sequence[str], ask: Ask) -> None:
    """Writes the stacks. With one driver there is nothing to ask."""
    model = draft.input("allocations")
    drivers = [each.key.partition(".")[2] for each in draft.of_kind(Kind.DRIVER)]
    driven = [each for each in pools if each not in of_model]
    if model:
        draft.stacks["default"] = {
            "sites": [{"site": "shares" if gives_shares(model) else "project"}]
        }
    if not drivers:
        if not model:
            wanted = "the name of a driver, with its file under [drivers], such as a headcount"
            draft.stacks["default"] = {"driver": Mark(wanted)}
    elif len(drivers) == 1 and not model:
        draft.stacks["default"] = {"driver": drivers[0]}
    elif not pools:
        draft.stacks |= _unchosen(drivers, has_model=model is not None)
    else:
        for pool in driven:
            driver = drivers[0] if len(drivers) == 1 else _ask_driver(pool, drivers, ask)
            mark = Mark(" or ".join(map(as_setting, drivers)), {"driver": drivers[0]})
            name = f"by_{driver}" if driver else f"for_{pool}"
            draft.stacks.setdefault(name, {"pools": [], "driver": driver or mark})
            draft.stacks[name]["pools"].append(pool)


def _ask_driver(pool: str, drivers: Sequence[str], ask: Ask) -> str | None:
    question = Question("driver", f"What is {pool} shared by?")
    return choice(ask, question, [(each, each) for each in drivers])


def _unchosen(drivers: Sequence[str], *, has_model: bool) -> Settings:
    """Returns a stack for each driver, whose pools are left to fill in."""
    others = join_names([*drivers, *(["the model"] if has_model else [])])
    return {
        f"by_{each}": {
            "pools": Mark(f'the pools to share by {each}, as in ["IT"]. There are {others}'),
            "driver": each,
        }
        for each in drivers
    }
