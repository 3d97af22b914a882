"""Every engine is read alike, changes nothing and stops in time."""

import pickle
import sqlite3
import traceback
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath

import duckdb
import psycopg
import pytest

from latticework import Database
from latticework.structures.database.sources.sqlite_file import uri_of
from tests.support.engines import ENGINES, build

STAFF = """
    CREATE TABLE teams (id INTEGER PRIMARY KEY, title VARCHAR(20));
    CREATE TABLE staff (
        id INTEGER PRIMARY KEY, name VARCHAR(20), salary DECIMAL(9, 2), remote BOOLEAN, hired DATE, unit INTEGER,
        monthly DECIMAL(9, 2) GENERATED ALWAYS AS (salary / 12) {}, FOREIGN KEY (unit) REFERENCES teams (id)
    );
    CREATE VIEW everything AS SELECT * FROM staff;
    CREATE VIEW pay AS SELECT salary AS amount FROM everything;
    CREATE VIEW roster AS SELECT name FROM staff;
    INSERT INTO teams VALUES (7, '50% off');
    INSERT INTO staff (id, name, salary, remote, hired, unit)
    VALUES (1, 'Zoë', 4100.5, true, '2020-02-29', 7), (2, 'Bo', 900, false, NULL, 7)
"""
ENDLESS = "SELECT sum(a.id * z.id) FROM staff a, staff z, " + ", ".join(f"staff t{n}" for n in range(40))
ENDLESS += " WHERE " + " + ".join(f"t{n}.id" for n in range(40)) + " > a.id + z.id"


@pytest.fixture(scope="module", params=ENGINES)
def source(request):
    script = STAFF.format("VIRTUAL" if request.param == "duckdb" else "STORED")
    return build(request.param, "staff", script.split(";"), request)


def types_of(database):
    tables = database.describe()["tables"]
    return {table["name"]: {column["name"]: column["type"] for column in table["columns"]} for table in tables}


def test_types_keys_and_cells_are_read(source):
    database = Database(source)
    types = types_of(database)
    assert set(types) == {"teams", "staff", "everything", "pay", "roster"}
    assert list(types["staff"].values()) == ["number", "text", "number", "flag", "date", "number", "number"]
    assert {"columns": ["staff.unit"], "targets": ["teams.id"]} in database.describe()["keys"]
    assert {column.table.name for column in database.schema.primary_keys} == {"teams", "staff"}
    assert database.cells.spellings(database.schema.find("staff", "name"), "zoe") == ["Zoë"]


def test_nothing_derived_gives_an_excluded_column_away(source):
    types = types_of(Database(source, exclude=["staff.salary"]))
    assert set(types) == {"teams", "staff", "roster"}
    assert list(types["staff"]) == ["id", "name", "remote", "hired", "unit"]


def test_a_pickled_database_gives_plain_and_limited_rows(source):
    database = pickle.loads(pickle.dumps(Database(source)))
    query = "SELECT name, salary, hired FROM staff WHERE name NOT LIKE '%x%' ORDER BY id"
    assert database.source.run(query, 1, 60) == (["name", "salary", "hired"], [["Zoë", 4100.5, "2020-02-29"]], True)
    assert not database.source.run(query, 2, 60).truncated
    assert "s3cr" not in repr(database) + str(database.describe())


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM staff",
        "DROP VIEW roster",
        "SELECT 1; DELETE FROM staff",
        "SELECT * FROM staff INTO OUTFILE '{}'",
        "SELECT * FROM staff /*! INTO OUTFILE '{}' */ WHERE nothing",
        "COPY staff TO '{}'",
    ],
)
def test_nothing_can_be_changed_or_written(source, statement, tmp_path):
    opened = Database(source, index_values=False).source
    with pytest.raises(ValueError, match="could not run"):
        opened.run(statement.format(tmp_path / "out"), 9, 60)
    assert opened.run("SELECT count(*) FROM roster", 9, 60).rows == [[2]]
    assert not list(tmp_path.iterdir())


def test_a_slow_query_is_stopped(source):
    with pytest.raises(TimeoutError, match=r"0\.2 seconds"):
        Database(source, index_values=False).source.run(ENDLESS, 1, 0.2)


def test_mariadb_shows_a_user_what_is_granted(mariadb, request):
    grants = ["CREATE USER guest@'127.0.0.1'", "GRANT SELECT (name) ON staff TO guest@'127.0.0.1'"]
    grants += [f"GRANT SELECT ON {table} TO guest@'127.0.0.1'" for table in ("teams", "pay")]
    url = build(
        "mysql", "granted", [*STAFF.format("").split(";"), "ALTER TABLE teams COMMENT 'squads'", *grants], request
    )
    guest = f"mariadb://guest@{url.partition('@')[2]}"
    database = Database(guest)
    assert {name: list(columns) for name, columns in types_of(database).items()} == {
        "pay": ["amount"],
        "staff": ["name"],
        "teams": ["id", "title"],
    }
    assert database.schema.find("staff") in database.schema.partly_hidden
    assert database.describe()["tables"][-1]["description"] == "teams squads"
    assert "pay" not in types_of(Database(guest, exclude=["staff.name"]))  # what it reads is kept from this user


@pytest.mark.parametrize("change", [("owner", "nobody"), ("/shop", "/absent"), ("/shop", ""), ("%40", "@")])
def test_no_password_reaches_an_error_of_mariadb(mariadb, change):
    with pytest.raises(ValueError) as failure:
        Database(mariadb[0].replace(*change))
    assert "s3cr" not in "".join(traceback.format_exception(failure.value))


def test_duckdb_reads_no_other_file_and_names_a_view_that_would(tmp_path):
    (tmp_path / "other.csv").write_text("x\n1\n")
    with duckdb.connect(tmp_path / "a.duckdb") as connection:
        connection.execute(f"CREATE TABLE t (x INT, y INT); CREATE VIEW v AS FROM '{tmp_path}/other.csv'")
        connection.execute("CREATE VIEW packed AS SELECT to_json(t) AS j FROM t")
    database = Database(f"duckdb:///{tmp_path}/a.duckdb", exclude=["t.y"])
    assert list(types_of(database)) == ["t"]
    assert "The view v is left out" in database.describe()["warnings"][0]
    with pytest.raises(ValueError, match="could not run"):
        database.source.run(f"SELECT * FROM '{tmp_path}/other.csv'", 9, 60)


def test_postgres_returns_what_python_cannot_hold_as_text(postgres, request):
    table = "CREATE TABLE t (day date, at timestamptz, span interval, days date[])"
    rows = "INSERT INTO t VALUES ('infinity', '-infinity', '1 month', '{infinity}'), ('2020-01-02', NULL, NULL, NULL)"
    database = Database(build("postgres", "endless", [table, rows], request))
    assert types_of(database)["t"]["day"] == "date"
    assert database.source.run("SELECT * FROM t", 9, 60).rows == [
        ["infinity", "-infinity", "1 mon", ["infinity"]],
        ["2020-01-02", None, None, None],
    ]


def test_a_sql_ascii_database_gives_text(postgres):
    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute("CREATE DATABASE old ENCODING 'SQL_ASCII' TEMPLATE template0")
    with psycopg.connect(url := postgres.rpartition("/")[0] + "/old", client_encoding="utf8") as connection:
        connection.execute("CREATE TABLE t AS SELECT 'Zoë' AS name")
    assert Database(url).source.run("SELECT name FROM t WHERE name = 'Zoë'", 9, 60).rows == [["Zoë"]]


@pytest.fixture
def writer(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as connection:
        connection.executescript('CREATE TABLE t (x, "unit price"); INSERT INTO t VALUES (1, 2)')
        yield connection


def test_a_lock_is_waited_for_until_the_timeout(writer, tmp_path, monkeypatch):
    source, connect, waits = Database(tmp_path / "a.db").source, sqlite3.connect, []
    writer.execute("BEGIN EXCLUSIVE")
    monkeypatch.setattr(
        sqlite3, "connect", lambda file, *wait, **more: waits.extend(wait) or connect(file, *wait, **more)
    )
    with pytest.raises(TimeoutError, match="locked"):
        source.run("SELECT x FROM t", 9, 0.05)
    assert max(waits) <= 0.05


def test_a_log_is_read_if_there_is_one_and_none_is_left_behind(writer, tmp_path):
    writer.executescript("PRAGMA journal_mode = WAL; INSERT INTO t VALUES (3, 4)")
    assert Database(tmp_path / "a.db").source.run("SELECT x FROM t", 9, 60).rows == [[1], [3]]
    writer.close()
    assert Database(tmp_path / "a.db").source.run("SELECT x FROM t", 9, 60).rows == [[1], [3]]
    assert [path.name for path in tmp_path.iterdir()] == ["a.db"]


def test_a_lost_column_is_an_error_and_not_its_own_name(writer, tmp_path):
    source = Database(tmp_path / "a.db").source
    writer.execute('ALTER TABLE t DROP COLUMN "unit price"')
    assert source.run("SELECT x FROM t", 9, 60).rows == [[1]]
    with pytest.raises(ValueError, match=r"has lost t\.unit price"):
        source.run('SELECT "unit price" FROM t', 9, 60)


def test_a_network_path_has_no_host_in_its_uri(writer, tmp_path):
    assert uri_of(PureWindowsPath(r"\\nas\my share\a.db")) == "file:////nas/my%20share/a.db"
    assert uri_of(PureWindowsPath(r"C:\a.db")) == "file:///C:/a.db"
    if isinstance(tmp_path, PurePosixPath):  # where //tmp/x is /tmp/x, so SQLite can show that it takes the form
        with closing(sqlite3.connect(f"{uri_of(PureWindowsPath(f'/{tmp_path}/a.db'))}?mode=ro", uri=True)) as opened:
            assert opened.execute("SELECT x FROM t").fetchall() == [(1,)]
