"""Reads files, queries and frames into typed tables, and accounts for every row.

Each folder imports only those below it:

- `inputs`: one module for each input, which lists the steps that it takes;
- `sources`: folders, stores, queries, frames and file formats, as raw tables;
- `doubts`: every question put to a file. A doubt returns problems, and changes nothing;
- `tables`: the header, typed columns, and each row's fate;
- `cells`: one number, date, key or sign.
"""
