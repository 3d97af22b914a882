import pytest

from tests.support.servers import mariadb_server, postgres_server, program


@pytest.fixture(scope="package")
def postgres():
    if not program("initdb"):
        pytest.skip("needs PostgreSQL")
    with postgres_server() as url:
        yield url


@pytest.fixture(scope="package")
def mariadb():
    if not program("mariadbd"):
        pytest.skip("needs MariaDB")
    with mariadb_server() as server:
        yield server
