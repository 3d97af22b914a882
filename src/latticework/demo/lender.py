"""The example database: a made-up lender, with two years of loans up to last month."""

from datetime import date
from random import Random

import pandas as pd

BORROWERS = {
    "Harbour Café": "Lisbon",
    "O'Neil Books": "Dublin",
    "North Studio": "Oslo",
    "Tram Bakery": "Lisbon",
    "Quay Hostel": "Dublin",
    "Fjord Cycles": "Oslo",
    "Canal Florist": "Ghent",
    "Belfry Print": "Ghent",
}
MONTHS, LOANS_A_MONTH = 24, 13
DEFINITIONS = """\
values:
  loans.stat_cd:
    AC: [active]
    PD: [paid off, repaid]
    CO: [written off]
computed:
  loans.at risk: days_late > 30
metrics:
  loans.loss rate: 100.0 * sum(loss) / sum(principal)
synonyms:
  client: borrowers
"""
QUESTIONS = (
    "Total principal by month",
    "How many loans were written off?",
    "What is the loss rate for each city?",
    "Top 3 clients by total principal",
    "How many borrowers are smokers?",
)


def tables() -> dict[str, pd.DataFrame]:
    random = Random(0)
    months = pd.period_range(end=pd.Period(date.today(), "M") - 1, periods=MONTHS)
    loans = []
    for number in range(MONTHS * LOANS_A_MONTH):
        month = number // LOANS_A_MONTH
        principal = 500 * random.randint(4 + month // 2, 16 + month)
        [status] = random.choices(["AC", "PD", "CO"], weights=[2 + month, MONTHS - month, 2])
        loans.append(
            {
                "id": number + 1,
                "borrower_id": random.randint(1, len(BORROWERS)),
                "issued_on": f"{months[month]}-{random.randint(1, 28):02}",
                "principal": principal,
                "loss": principal * random.randint(3, 9) // 10 if status == "CO" else 0,
                "days_late": random.choice([0, 0, 0, 5, 20, 45, 70]) if status == "AC" else 0,
                "stat_cd": status,
            }
        )
    borrowers = {"id": range(1, len(BORROWERS) + 1), "name": list(BORROWERS), "city": list(BORROWERS.values())}
    return {"loans": pd.DataFrame(loans), "borrowers": pd.DataFrame(borrowers)}
