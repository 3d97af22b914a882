"""How each dialect spells the functions of dates. `{0}` and `{1}` are operands; a span runs from `{0}` to `{1}`."""

IDIOMS = {
    "sqlite": {
        "day": "date({0})",
        "week": "date({0}, 'weekday 0', '-6 days')",
        "month": "strftime('%Y-%m', {0})",
        "quarter": "(strftime('%Y', {0}) || '-Q' || ((strftime('%m', {0}) + 2) / 3))",
        "year": "strftime('%Y', {0})",
        "weekday": "CAST(strftime('%w', {0}) AS INTEGER)",
        "hour": "CAST(strftime('%H', {0}) AS INTEGER)",
        "month of the year": "CAST(strftime('%m', {0}) AS INTEGER)",
        "days": "(julianday({1}) - julianday({0}))",
        "hours": "((julianday({1}) - julianday({0})) * 24)",
        "minutes": "((julianday({1}) - julianday({0})) * 1440)",
        "years": "((strftime('%Y%m%d', {1}) - strftime('%Y%m%d', {0})) / 10000)",
    },
    "postgres": {
        "day": "CAST({0} AS DATE)",
        "week": "CAST(date_trunc('week', CAST({0} AS TIMESTAMP)) AS DATE)",
        "month": "to_char(CAST({0} AS TIMESTAMP), 'YYYY-MM')",
        "quarter": """to_char(CAST({0} AS TIMESTAMP), 'YYYY-"Q"Q')""",
        "year": "to_char(CAST({0} AS TIMESTAMP), 'YYYY')",
        "weekday": "CAST(extract(DOW FROM CAST({0} AS TIMESTAMP)) AS INT)",
        "hour": "CAST(extract(HOUR FROM CAST({0} AS TIMESTAMP)) AS INT)",
        "month of the year": "CAST(extract(MONTH FROM CAST({0} AS TIMESTAMP)) AS INT)",
        "days": "(extract(EPOCH FROM CAST({1} AS TIMESTAMP) - CAST({0} AS TIMESTAMP)) / 86400)",
        "hours": "(extract(EPOCH FROM CAST({1} AS TIMESTAMP) - CAST({0} AS TIMESTAMP)) / 3600)",
        "minutes": "(extract(EPOCH FROM CAST({1} AS TIMESTAMP) - CAST({0} AS TIMESTAMP)) / 60)",
        "years": "CAST(extract(YEAR FROM age(CAST({1} AS DATE), CAST({0} AS DATE))) AS INT)",
    },
}
