"""The options that `preview`, `close` and `backfill` share."""

from typing import Annotated

import typer

Restate = Annotated[
    bool, typer.Option("--restate", help="Reverse and rebook the posted pools that have changed.")
]
Only = Annotated[
    list[str] | None,
    typer.Option("--pool", metavar="POOL", help="Only this pool. May be repeated."),
]
Excepted = Annotated[
    list[str] | None, typer.Option("--except", metavar="POOL", help="Leave this pool for later.")
]
Accept = Annotated[
    list[str] | None, typer.Option(metavar="POOL", help="Let this pool past max_adjustment once.")
]
Approved = Annotated[
    str | None, typer.Option(metavar="ID", help="Post only what the preview with this id showed.")
]
AllowClosed = Annotated[
    bool,
    typer.Option("--allow-closed", help="With --book-in: post to units that have closed by then."),
]
