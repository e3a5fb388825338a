"""Closes a period: gathers its inputs, prepares its journal, plans the posting and posts it.

Start reading at `run`.
"""
