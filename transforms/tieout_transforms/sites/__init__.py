"""The built-in sites, which are the steps that make a pool's lines add up. Each has a module."""

import pkgutil
from typing import Any

from tieout_transforms.options import unknown_name
from tieout_transforms.sites.null_space import NullSpaceHead
from tieout_transforms.sites.penalty import Penalty
from tieout_transforms.sites.plug import Plug
from tieout_transforms.sites.projection import Projection
from tieout_transforms.sites.shares import Shares
from tieout_transforms.sites.site import Site
from tieout_transforms.sites.softmax import Softmax

BUILT_IN: dict[str, type[Site]] = {
    "penalty": Penalty,
    "project": Projection,
    "plug": Plug,
    "shares": Shares,
    "softmax": Softmax,
    "null_space": NullSpaceHead,
}


def site_from(options: Any) -> Site:
    """Returns the site that a table of the project file names, built in or by import path."""
    if isinstance(options, Site):
        return options
    if not isinstance(options, dict) or not isinstance(name := options.get("site"), str):
        raise ValueError('write each site as a table, as in { site = "project" }')
    if name in BUILT_IN:
        return BUILT_IN[name].model_validate(options)
    if "." not in name and ":" not in name:
        raise ValueError(unknown_name("site", name, BUILT_IN))
    try:
        kind = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ValueError(
            f"cannot import the site {name!r} ({error}); put its module beside the project "
            "file, or install it"
        ) from error
    if not (isinstance(kind, type) and issubclass(kind, Site)):
        raise ValueError(f"{name!r} must be a subclass of tieout_transforms.sites.site.Site")
    return kind.model_validate(options)
