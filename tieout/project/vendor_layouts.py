"""The built-in vendor layouts, as they would be written under `[export.layouts]`.

They follow the vendors' import documents. None has been tried on a live system.
"""

from typing import Any

ENTITY_COLUMNS = {"netsuite": "Subsidiary"}
"""By vendor, the column that says whose books a journal is for. The others take the company from
where a file is imported."""

PERIOD_COLUMNS = {"netsuite": "Posting Period"}
"""By vendor, the column without which a journal goes into the ordinary period of its date."""

VENDORS: dict[str, dict[str, Any]] = {
    "dynamics365": {
        "columns": {
            "JOURNALNAME": "GenJrn",
            "LINENUMBER": "{row}",
            "VOUCHER": "{journal}",
            "TRANSDATE": "{date}",
            "ACCOUNTTYPE": "Ledger",
            "ACCOUNTDISPLAYVALUE": "{account}",
            "DESCRIPTION": "Allocations for {period}, posting {posting}",
            "TEXT": "{ref} {description}",
            "CURRENCYCODE": "{currency}",
            "DEBITAMOUNT": "{debit}",
            "CREDITAMOUNT": "{credit}",
        },
        "file_columns": ["JOURNALNAME", "DESCRIPTION"],
        "journal_columns": ["VOUCHER", "TRANSDATE"],
        "date_format": "dd-mmm-yyyy",
        "file_lines": 10_000,
    },
    "intacct": {
        "columns": {
            "JOURNAL": "GJ",
            "DATE": "{date}",
            "DESCRIPTION": "Allocations for {period}",
            "REFERENCE_NO": "{journal}",
            "LINE_NO": "{line}",
            "ACCT_NO": "{account}",
            "LOCATION_ID": "",
            "DEPT_ID": "",
            "MEMO": "{ref} {description}",
            "DEBIT": "{debit}",
            "CREDIT": "{credit}",
        },
        "journal_columns": ["JOURNAL", "DATE", "DESCRIPTION", "REFERENCE_NO"],
        "first_row_only": True,
        "max_length": {"DESCRIPTION": 30},
        "date_format": "mm/dd/yyyy",
    },
    "netsuite": {
        "columns": {
            "External ID": "{journal}",
            "Date": "{date}",
            "Subsidiary": "",
            "Currency": "{currency}",
            "Account": "{account}",
            "Debit": "{debit}",
            "Credit": "{credit}",
            "Memo": "{ref} {description}",
            "Department": "",
        },
        "journal_columns": ["External ID", "Date", "Subsidiary", "Currency"],
        "date_format": "mm/dd/yyyy",
        "journal_lines": 10_000,
        "file_lines": 25_000,
        "digits": 10,
        "decimals": 2,
    },
    "quickbooks": {
        "columns": {
            "Journal No.": "{journal}",
            "Journal Date": "{date}",
            "Account Name": "{account}",
            "Description": "{ref} {description}",
            "Debits": "{debit}",
            "Credits": "{credit}",
            "Class": "",
            "Location": "",
        },
        "journal_columns": ["Journal No.", "Journal Date"],
        "date_format": "mm/dd/yyyy",
        "file_lines": 1_000,
        "decimals": 2,
    },
    "xero": {
        "columns": {
            "*Narration": "{narration}",
            "*Date": "{date}",
            "Description": "{ref} {description}",
            "*AccountCode": "{account}",
            "*TaxRate": "Tax Exempt",
            "*Amount": "{amount}",
            "TrackingName1": "",
            "TrackingOption1": "",
            "TrackingName2": "",
            "TrackingOption2": "",
        },
        "journal_columns": ["*Narration", "*Date"],
        "max_length": {"*AccountCode": 10},
        "date_format": "dd mmm yyyy",
        "file_lines": 300,
        "decimals": 2,
    },
}
