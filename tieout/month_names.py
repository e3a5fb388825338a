"""The months' English names. The standard library's follow the machine's language."""

_ENGLISH = "January February March April May June July August September October November December"
ENGLISH_MONTHS = _ENGLISH.split()
MONTH_NAMES = {
    name[:length].lower(): number
    for number, name in enumerate(ENGLISH_MONTHS, 1)
    for length in (3, 4, len(name))
}
"""The number of each month by its name in lower case, in full or abbreviated."""
