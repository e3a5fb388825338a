"""What columns are usually called. Each pattern is for a header as `words_of` gives it.

Where there is a list of patterns, the surest comes first.
"""

import re
import unicodedata

_RUN_TOGETHER = re.compile(r"(?<=[a-z]{4})(cost|name|code|amount|currency|start)\b")
"""The last word of a header such as BILLEDCOST."""


def words_of(header: str) -> str:
    """Returns a header as lower-case words without accents: "GLAccount_No." is "gl account no"."""
    plain = "".join(
        c for c in unicodedata.normalize("NFKD", header) if not unicodedata.combining(c)
    )
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", plain)
    words = " ".join(re.findall(r"[^\W_]+", parted.replace("#", " no ").lower()))
    return _RUN_TOGETHER.sub(r" \g<0>", words).replace("periodend", "period end")


def _anywhere(words: str) -> str:
    return rf"(.* )?({words})( .*)?"


_KEY = r"(no|nr|num|number|code|id|key|string|nummer)"
_ACCOUNT = (
    r"((g ?l|main|natural|ledger|nominal|general ledger) ?)?"
    r"(accounts?|acct|acc|a c|g ?l|nominal|ledger|konto|sachkonto|compte|cuenta|conta|conto)"
)
ACCOUNT_CODE = [rf"{_ACCOUNT} ?{_KEY}", _ACCOUNT, r"code|n c"]
ACCOUNT_NAME = [
    rf"{_ACCOUNT} ?(name|title|description|desc|label|lib|bezeichnung)",
    r"particulars|line item|(expense|cost) (type|category|element)",
]
DESCRIPTION = [r"name|description|title|label|bezeichnung|libelle|item|category"]
POOL = [r"(cost )?pool( name| code| id)?"]

DEBIT = r"\b(debits?|dr|soll|debe|debet|debito)\b"
CREDIT = r"\b(credits?|cr|haben|haber|kredit|credito)\b"
SIDE = rf".*({DEBIT}|{CREDIT}).*|d ?c|dr ?cr|side|sign"
MONEY = _anywhere(
    "amounts?|amt|balances?|totals?|net|actuals?|costs?|value|movement|activity|saldo|betrag|"
    "montant|solde|importe|spend|expenses?|charges?|allocated|allocation|prediction|predicted"
)
NOT_ACTUAL = _anywhere(
    "budget|budgeted|forecast|plan|planned|prior|previous|last|opening|beginning"
)
IDENTIFIER = _anywhere(
    f"{_KEY}|ref|reference|line|row|index|year|fy|period|month|quarter|week|day|voucher|journal|"
    "entry|document|doc|invoice|zip|level|unnamed"
)
SHARE = _anywhere("share|shares|weight|percent|percentage|pct|proportion|fraction")
OF_A_LINE = r"variance|min|max|fixed|account|model version|currency"
"""The further columns that the allocations read under these names."""

DATE = r"(?!.* to date)(.* )?(date|datum|fecha)"
PERIOD = [
    r"((accounting|fiscal|posting|gl|billing|report|reporting) )?(period|month)( start| name)?"
    r"( date)?|year ?month|time period|ds",
    r"(posting|posted|accounting|gl|effective|snapshot|observation) date|as (of|at)( date)?",
    r"date|datum|fecha",
]
END = _anywhere("end|to|until|due")
OF_A_PERSON = _anywhere(
    "hire|hired|hiring|start|started|join|joined|joining|doj|birth|dob|born|review|promotion"
)
LEAVING = _anywhere(
    "termination|terminated|term|exit|leaving|left|leave|end|separation|resignation"
)
TIME = (
    r"((fiscal|financial|calendar|accounting|posting|budget) )?"
    r"(year|yr|quarter|qtr|week|month|period)( no| number| name)?|fy"
)
VERSION = r"scenario|version|book|ledger type|measure|metric|(record|row|balance|amount) type"
COMPANY = rf"(legal )?(entity|company|subsidiary)( name| {_KEY})?"
STATUS = _anywhere("status|active|attrition|terminated|termd|left|leaver|vacant")

UNIT = [
    r"unit|(business|org|organi[sz]ational) unit( name)?|bu|cost cent(er|re)( name| code)?",
    _anywhere("department|dept|division|team|abteilung|kostenstelle|agency"),
    r"function|branch|site|location|office|region|entity|company|segment|store",
]
STAFF = _anywhere("head ?count|hc|heads|ftes?|employees|staff|people|workforce")
MEASURE = _anywhere("area|sq ?(m|ft)|m2|square|users|seats|tickets|hours|count|value|usage")
PERSON = (
    _anywhere(
        "employee|emp|person|staff|worker|(first|last|full) ?name|surname|email|salary|job|position"
    )
    + "|name"
)
PART_OF_A_UNIT = _anywhere(
    "site|location|office|city|country|state|region|building|floor|grade|band|role|job|title|"
    "position|gender|sex|name|id|team|employee|person|email"
)

BILL = _anywhere(
    "(un)?blended cost|billed cost|effective cost|pre ?tax cost|cost in billing currency|"
    "meter (id|category|name)|sku (id|description)|usage type|billing account id"
)
SERVICE = [
    r"service (name|description)|meter category",
    r"(line item )?product code|(product )?product name|service|consumed service",
]
COST = _anywhere("costs?|charges?|amount|total")
PRICE = _anywhere("rate|price|usage amount|quantity")

RATE = _anywhere("rate|fx|obs value")
FROM = [r"from( currency| ccy)?|(base|source)( currency| ccy)?|currency from"]
TO = [r"to( currency| ccy)?|(quote|target|counter)( currency| ccy)?|currency to"]

KNOWN = "|".join(
    [
        *ACCOUNT_CODE,
        *ACCOUNT_NAME,
        *DESCRIPTION,
        *POOL,
        *PERIOD,
        *UNIT,
        f".*{DEBIT}.*|.*{CREDIT}.*",
        *(MONEY, STAFF, PERSON, RATE),
    ]
)
"""Any header that is known here."""
