"""The code of every refusal and warning that is not simply a check's name, with its cause.

Scripts and `[warnings]` rely on these, so a code never changes once it is released.
"""

FILE_REFUSALS = {
    "file_missing": (
        "The path matches nothing, its marker or Delta table is not there, or the database cannot "
        "be reached."
    ),
    "file_unfinished": (
        "The file is empty, half-written or cut off, or its Spark job is still writing."
    ),
    "file_unreadable": (
        "The file is of a kind that is not read, has a password, or lies inside a lakehouse table."
    ),
    "too_large": "The file or query is over a limit, such as `max_rows`.",
    "encoding": "The file's bytes are not text in its `encoding`.",
    "quotation_marks": "A quotation mark does not close, or encloses several rows.",
    "sheet_unclear": "The sheet is not there, or several fit.",
    "column_missing": "No header fits a required column.",
    "column_repeated": "Several headers fit one column.",
    "column_unread": "A column that is not read may change what the figures mean.",
    "period_columns": (
        "One month's column would serve every month, or the months' headers are out of order."
    ),
    "total_beside_months": "The amounts are headed `Total`, beside columns of months.",
    "scale_stated": (
        "A title, a header or a number format gives a scale, or a number of units for a rate."
    ),
    "span_stated": (
        "A title or a header speaks of the year to date or a quarter, against the settings."
    ),
    "title_period": "A title names another period.",
    "end_missing": "The cell of `ends_at` is not there.",
    "source_late": "One of several sources had lines in the period before, and has none now.",
    "calendar_faulty": "The calendar has a gap, an overlap or another fault.",
}
"""Refusals of a whole file."""

ROW_REFUSALS = {
    "row_misaligned": (
        "The row's cells are not under their headers, or it is a second row of the header."
    ),
    "amount_split": "The next column may hold the end of an amount that was split at its comma.",
    "not_a_number": "A figure is not written or stored as a number.",
    "decimal_mark": "A number can be read two ways, or has another mark than the rest.",
    "percentage": "A percentage stands for money, or beside plain numbers.",
    "spreadsheet_error": "The cell holds `#REF!` or the like.",
    "formula_not_calculated": "A formula has no stored result.",
    "bad_cell": (
        "A key has become a date, has lost digits or has a control character; a flag is neither "
        "true nor false; a bound is a dash; a path does not fit `split`."
    ),
    "not_a_period": "A period is no month or date.",
    "period_empty": "The row has no period.",
    "date_order": "A date's day and month could be swapped.",
    "timezone_needed": "A time's month depends on the zone.",
    "other_period": "The row is of another period than its file.",
    "other_pool": "The row is of another pool than its file.",
    "other_constant": "The row has another value than `constants` gives.",
    "other_currency": "A cell, a column or a title names another currency than the pool's.",
    "side_unclear": "The amount has no side where others have, or two that disagree.",
    "credit_sign": "Every credit is negative.",
    "not_actual": "A column marks the row as a budget or a forecast.",
    "not_booked": "A column marks the entry as void, a draft or not yet posted.",
    "heading_unclear": "Text that stands alone in a report may or may not be an account.",
    "total_mismatch": "A total does not equal its rows.",
    "below_total": (
        "A driver's row stands below its grand total, or an account stands both above and below "
        "one."
    ),
    "pattern_needs_column": "A bare pattern of `ignore_rows` could take a real entry.",
    "sum_of_rows": "The row is a sum of others.",
    "named_like_total": "The row has a name such as Company, and is near the sum of the others.",
    "balance_among_entries": "The row is labelled as an opening or closing balance.",
    "keys_differ_by_case": "Two keys differ only in capitals.",
    "misspelt_name": "A name in the project file misses a key by a letter.",
}
"""Refusals of a cell or a row."""

INPUT_REFUSALS = {
    "figures_unstated": "The settings do not say what the extract's figures are.",
    "entries_as_balances": "Rows of several days are given as year-to-date balances.",
    "opening_balance_missing": "The file of the period before is not there.",
    "opening_balance_unusable": (
        "An opening balance is empty, given twice or in another currency."
    ),
    "part_missing": "Only one of the two periods has a file or an entity.",
    "file_copied": "The file has just the figures of the period before.",
    "file_cut_short": (
        "The file lacks the grand total that it had in the period before, or no longer balances."
    ),
    "rows_duplicated": "The same rows are in two files, or twice in one.",
    "entity_copied": "Two entities have the same accounts and balances.",
    "account_empty": "A figure has no account.",
    "balance_empty": "A pool's account has no figure.",
    "float32_amounts": "The balances, or a query's amounts, are 32-bit floats, which lose cents.",
    "pool_mixed": "A pool's accounts have several currencies, sources or entities.",
    "unknown_entity": "A pool's account is of no entity of the project.",
    "centre_empty": "A balance that a pool's pattern matches has no cost centre.",
    "account_in_two_pools": "Two pools' patterns match one account.",
    "account_pooled_and_ignored": (
        "An account matches both a pool and `ignore_accounts`, and neither pattern is the narrower."
    ),
    "account_posted_to": "A pool takes an account that Tieout posts to.",
    "account_under_two_headings": "One name stands under two headings.",
    "pattern_nearly_matches": (
        "A pattern or a source misses a key only by capitals, or by the words beside its code."
    ),
    "driver_missing": "The driver has no rows for the period or before.",
    "driver_too_old": "The driver's latest rows are older than `max_age`.",
    "driver_period_missing": "A period that the driver adds up is missing.",
    "driver_rate_missing": "A driver has balances in a currency that has no rate, or several.",
    "driver_negative": "A computed driver is negative for a unit.",
    "balance_without_unit": "The extract does not say whose a balance of a driver is.",
    "blend_part_zero": "One driver of a blend is zero for every unit.",
    "priced_driver_missing": "A driver with a price has no rows for the period itself.",
    "percentages_not_100": "The driver's percentages do not come to 100.",
    "filters_take_nothing": "`only` and `exclude` leave no row.",
    "lines_and_driver": "A pool has a driver, and lines in the allocations too.",
    "rates_contradict": "A rate and its opposite disagree.",
    "successor_unusable": "A successor is closed, unlisted, in another entity or in a circle.",
    "successor_rows_differ": "A closed unit's row has a bound or an account, and cannot be added.",
    "successor_needed": "A unit that is to be trued up has closed, and has no successor.",
    "true_up_rule_changed": "A pool's name, source or stack has changed between two true-ups.",
    "true_up_period_missing": "A period that a true-up adds up is not posted.",
}
"""Refusals that are particular to a trial balance, a driver, the rates, the units or a true-up."""

ROW_WARNINGS = {
    "account_unmapped": "A balance is in no pool, and is not ignored.",
    "actual_without_line": "An actual has no line of the model.",
    "file_cut_short": "A file that may be cut short was let through with `--accept`.",
    "file_may_be_copied": "A file has the figures of the period before, where that is usual.",
    "file_missing": (
        "One of several sources has no file yet, in a run that leaves pools for later."
    ),
    "footer": "A line without a figure stands apart below the table, and is read as a footer.",
    "hidden_row": "A hidden row is read.",
    "hidden_sheet": "A hidden sheet has the input's columns, and is not read.",
    "last_figure_short": "The file stops at a number with fewer decimals than those above.",
    "name_like_total": "A name with a total word in it is used as a line.",
    "pattern_matches_nothing": "A pattern of accounts, rows or keys matches nothing.",
    "shares_borrowed": "An adjustment period took the shares of the last ordinary one.",
    "source_without_rows": "One of several sources has no rows, and had none before.",
    "sum_by_chance": "A row is a sum of others, and evidence shows it to be real.",
    "total_unchecked": "A total cannot be checked, since a figure cannot be read.",
}
"""The warnings that reading gives, which the check `all_rows_used` reports."""

LEDGER_WARNINGS = {
    "pool_left_standing": "A posted pool has gone from the inputs, and this run leaves it.",
    "account_joins_pool": (
        "An account first joins a pool, with an opening balance that no pool was charged."
    ),
    "accounts_moved": "A pool opens on another balance only because its accounts are now others.",
    "next_period_stale": "The next period no longer opens on what this one closes on.",
}
"""The warnings that come from comparing a close with the ledger."""

LEDGER_REFUSALS = {
    "already_posted": (
        "A posted pool has changed or gone, or an id that is already posted was to be approved or "
        "rejected."
    ),
    "needs_restatement": "A posted pool has changed, and the run has no `--restate`.",
    "pool_may_be_renamed": (
        "A run of some pools would post a new one while a posted one is missing."
    ),
    "receiver_not_restated": "A posted pool would receive something else, and is not in the run.",
    "opening_balance_differs": (
        "A period does not open on the balance that the one before was posted with."
    ),
    "period_locked": "The period is locked.",
    "before_first_period": "The period is before `first_period`.",
    "booked_too_early": "`--book-in` is before an earlier posting of the same pool.",
    "booked_too_late": "`--book-in` is more than a year ahead.",
    "unit_closed": "The posting would book to a unit that has closed.",
    "calendar_changed": "A posted period now has other days.",
    "period_incomplete": "A lock would take in a period that is not finished.",
    "awaiting_approval": "The posting needs a second person.",
    "not_as_approved": "The posting's id is not the one given with `--approved`.",
    "not_awaiting_approval": "No run is waiting under that id.",
    "approver_is_preparer": "The approver also prepared the posting.",
    "concurrent_run": "Another run changed the period meanwhile.",
    "nothing_posted": "Nothing is posted for the period, or the ledger is empty.",
    "unknown_reference": "The ledger has no such posting or line.",
    "ledger_damaged": "A file or an entry does not match its hash, or is lost.",
    "ledger_elsewhere": "Another folder writes to this catalog.",
    "ledger_too_new": "A later release wrote the ledger.",
    "catalog_unusable": "The catalog's database cannot be used.",
    "store_unsuitable": "The ledger's store does not honour conditional writes.",
}
"""Refusals by the ledger's controls."""

COMMAND_PROBLEMS = {
    "export_due": "A posting has yet to be exported.",
    "export_warning": "Something in an export needs a second look.",
    "nothing_exported": "The export was refused whole.",
    "layout_refuses_line": "The general ledger's layout cannot hold a line.",
    "export_does_not_tie": "The files would not add up to the posting.",
    "export_file_exists": "Another file has the name of one that is to be exported.",
    "export_altered": "A waiting file was changed after its export was recorded.",
    "export_unfinished": "An earlier export stopped part-way.",
    "export_in_doubt": "An exported file either never arrived or has been collected.",
    "export_destination_taken": (
        "The destination has had exports that this ledger does not know of."
    ),
    "backup_destination_taken": "The destination holds something other than an earlier backup.",
    "backup_warning": "An export was under way during the backup.",
    "general_ledger_differs": "`match` found differences.",
    "dimension_missing": "A statement needs a dimension that a period was posted without.",
    "nothing_compared": "`compare` could run no stack.",
    "period_not_posted": "A backfill left a period out.",
    "scheduled_step_failed": "A step of the schedule failed.",
}
"""Problems of exports and other commands."""
