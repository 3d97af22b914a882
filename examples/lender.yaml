values:
  loans.stat_cd:
    AC: [active, outstanding]
    PD: [paid off, repaid]
    CO: [charged off, written off]
computed:
  loans.at risk: days_late > 30 AND stat_cd = 'AC'
  loans.recovered: principal - loss
metrics:
  loans.loss rate: 100.0 * sum(loss) / sum(principal)
synonyms:
  client: borrowers
examples:
  - question: What is the median principal of the loans in Lisbon?
    query: |
      WITH sorted AS (
        SELECT principal, row_number() OVER (ORDER BY principal) AS place, count(*) OVER () AS size
        FROM loans JOIN borrowers ON borrowers.id = loans.borrower_id WHERE city = 'Lisbon'
      )
      SELECT avg(principal) FROM sorted WHERE place IN ((size + 1) / 2, (size + 2) / 2)
