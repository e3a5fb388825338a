import pytest

from tieout.conformance import check_site
from tieout_transforms.sites import BUILT_IN
from tieout_transforms.sites.site import Site

WEIGHTS = ("proportional", "equal", "variance", "structural", "history", "mint")
SITES = [
    {"site": "penalty", "strength": 2},
    *({"site": "project", "weights": weights} for weights in WEIGHTS),
    {"site": "project", "non_negative": True},
    {"site": "plug"},
    {"site": "plug", "to": "largest"},
    {"site": "shares"},
    {"site": "softmax"},
    {"site": "null_space"},
    {"site": "tests.support.own_sites:OnFirstLine"},
]


def test_every_built_in_site_is_on_the_list():
    assert set(BUILT_IN) <= {site["site"] for site in SITES}


@pytest.mark.parametrize("site", SITES, ids=lambda site: "-".join(map(str, site.values())))
def test_a_site_keeps_the_guarantee_that_it_claims(site):
    assert check_site(site) == []


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("HalfWay", "a pool does not tie before rounding"),
        ("BlindToSubtotals", "it breaks a subtotal"),
        ("ByFileOrder", "its amounts depend on the order of the rows"),
        ("Inflating", "it makes a miss larger"),
    ],
)
def test_a_faulty_site_fails(name, fault):
    assert fault in check_site({"site": f"tests.support.own_sites:{name}"})


class ByFloats(Site):
    """Shares each gap in proportion to the lines, in floats."""

    guarantee = "algebraic"

    def apply(self, pools, amounts):
        shares = amounts.minor() / pools.spread(pools.sums(amounts.minor()))
        gaps = pools.totals_minor - pools.sums(amounts.minor())
        return amounts.adjusted(shares * pools.spread(gaps))


def test_a_site_may_add_floats():
    assert check_site(ByFloats(site="floats")) == []
