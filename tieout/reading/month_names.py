"""The months' numbers, by their English names in lower case, in full or cut short."""

_ENGLISH = "january february march april may june july august september october november december"
MONTH_NAMES = {
    name[:length]: number
    for number, name in enumerate(_ENGLISH.split(), 1)
    for length in (3, 4, len(name))
}
