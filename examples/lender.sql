-- The example lender. To rebuild its database: sqlite3 lender.sqlite < lender.sql
CREATE TABLE teams (id INTEGER PRIMARY KEY, name TEXT, branch TEXT, parent_id INTEGER REFERENCES teams);
CREATE TABLE borrowers (id INTEGER PRIMARY KEY, name TEXT, city TEXT, founded_on DATE, is_verified BOOLEAN);
CREATE TABLE loans (
    id INTEGER PRIMARY KEY,
    loan_no TEXT,
    borrower_id INTEGER REFERENCES borrowers,
    team_id INTEGER REFERENCES teams,
    issued_on DATE,
    closed_on DATE,
    principal REAL,
    fee_cents INTEGER,
    loss REAL,
    days_late INTEGER,
    stat_cd TEXT
);
INSERT INTO teams VALUES
    (1, 'Team Amber', 'North', NULL),
    (2, 'Team Birch', 'North', 1),
    (3, 'Team Cedar', 'South', 1),
    (4, 'Team Dune', 'South', 3);
INSERT INTO borrowers VALUES
    (1, 'Harbour Café', 'Lisbon', '1980-02-04', 1),
    (2, 'O''Neil Books', 'Dublin', '1991-02-05', 1),
    (3, 'North Studio', 'Oslo', '1975-11-30', 0),
    (4, 'Tram Bakery', 'Lisbon', '2000-02-29', 1),
    (5, 'Quay Hostel', 'Dublin', '1968-07-12', 0);
INSERT INTO loans VALUES
    (1, 'LN-1001', 1, 2, '2024-09-03', '2024-12-20', 5000, 4950, 0, 0, 'PD'),
    (2, 'LN-1002', 2, 2, '2024-10-01', NULL, 12000, 9900, 0, 45, 'AC'),
    (3, 'LN-1003', 3, 3, '2024-10-31', '2025-01-28', 8000, 7525, 6000, 90, 'CO'),
    (4, 'LN-1004', 1, 3, '2024-11-15', NULL, 2500, 2500, 0, 0, 'AC'),
    (5, 'LN-1005', 4, 2, '2024-12-02', '2025-01-31', 1500, 1999, 0, 0, 'PD'),
    (6, 'LN-1006', 2, 3, '2024-12-31', NULL, 20000, 15000, 0, 5, 'AC'),
    (7, 'LN-1007', 1, 1, '2025-01-01', NULL, 7000, 6400, 0, 31, 'AC'),
    (8, 'LN-1008', 4, 3, '2025-01-20', '2025-02-03', 4000, 3000, 1500, 14, 'CO');
