"""The group's legal entities and cost centres, and what each spends."""

from dataclasses import dataclass, field

EXPENSES = {
    "6000": "Salaries",
    "6050": "Employer's contributions",
    "6100": "Rent",
    "6120": "Energy",
    "6140": "Cleaning and security",
    "6200": "Cloud hosting",
    "6220": "Software licences",
    "6300": "Recruitment",
    "6320": "Training",
    "6400": "Audit and advice",
    "6500": "Advertising",
    "6600": "Property insurance",
    "6620": "Liability insurance",
    "6700": "Travel",
    "6800": "Equipment hire",
    "6820": "Calibration",
}
PAY = {"6000": 5_400, "6050": 1_030}
"""A usual month's cost of one head in dollars, by its code in `EXPENSES`."""
DAYS_A_MONTH = 30.4


@dataclass(frozen=True)
class Company:
    code: str
    name: str
    currency: str
    decimals: int
    per_dollar: float
    """About what a dollar buys of its currency."""

    def minor(self, dollars: float) -> int:
        return round(dollars * self.per_dollar * 10.0**self.decimals)


US = Company("US", "Example Group Inc.", "USD", 2, 1)
UK = Company("UK", "Example Valves Ltd", "GBP", 2, 0.79)
JP = Company("JP", "Example Controls K.K.", "JPY", 0, 151)
COMPANIES = [US, UK, JP]


@dataclass(frozen=True)
class Centre:
    code: str
    name: str
    heads: int
    square_metres: int
    bought: dict[str, int] = field(default_factory=dict)
    """A usual month's costs besides pay, in dollars, by their code in `EXPENSES`."""
    company: Company = US

    @property
    def usual_costs(self) -> int:
        """A usual month's pay and other costs, in dollars."""
        return self.heads * sum(PAY.values()) + sum(self.bought.values())

    @property
    def trades(self) -> bool:
        return self.code.startswith("2")


BOARD = Centre("1000", "Board", 7, 180, {"6700": 14_000})
FACILITIES = Centre(
    "1010", "Facilities", 19, 420, {"6100": 412_000, "6120": 87_000, "6140": 64_000}
)
IT = Centre("1020", "IT", 58, 1_150, {"6200": 296_000, "6220": 171_000})
HR = Centre("1030", "Human resources", 23, 390, {"6300": 48_000, "6320": 36_000})
FINANCE = Centre("1040", "Finance", 34, 560, {"6400": 57_000})
MARKETING = Centre("1050", "Marketing", 16, 310, {"6500": 238_000})
INSURANCE = Centre("1060", "Insurance", 0, 0, {"6600": 41_000, "6620": 27_000})
UK_OFFICE = Centre("1070", "Leeds office", 12, 240, {"6100": 118_000, "6120": 29_000}, UK)
JP_OFFICE = Centre("1080", "Osaka office", 8, 150, {"6100": 76_000, "6120": 14_000}, JP)
LABORATORY = Centre("1090", "Test laboratory", 0, 0, {"6800": 52_000, "6820": 19_000})
TRADING = [
    Centre("2010", "Pumps", 412, 11_800, {"6700": 38_000}),
    Centre("2020", "Valves", 287, 8_350, {"6700": 23_000}, UK),
    Centre("2030", "Controls", 164, 3_240, {"6700": 31_000}, JP),
    Centre("2040", "Field service", 351, 1_470, {"6700": 126_000}),
    Centre("2050", "Spare parts", 93, 6_930, {"6700": 7_000}, UK),
    Centre("2060", "Rentals", 68, 2_610, {"6700": 11_000}, JP),
    Centre("2070", "Retrofits", 41, 380, {"6700": 9_000}),
]
MERGER = {"2070": {"until": "2026-P11", "successor_unit": "2040"}}
"""Retrofits joins Field service, although the group's systems go on reporting it."""
SERVICES = {
    "FACILITIES": FACILITIES,
    "IT": IT,
    "HR": HR,
    "FINANCE": FINANCE,
    "MARKETING": MARKETING,
    "INSURANCE": INSURANCE,
    "UK-OFFICE": UK_OFFICE,
    "JP-OFFICE": JP_OFFICE,
    "LAB": LABORATORY,
}
"""The centres that are pools, by the pool's name."""
CENTRES = [BOARD, *SERVICES.values(), *TRADING]
STAFFED = [centre for centre in CENTRES if centre.heads]
