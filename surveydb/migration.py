"""Bring a survey of format 1 to today's format, for good or only for one reader.

Both go by the same queries, which give each of today's tables from the old ones.
"""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

from surveydb.records import Point, point_key
from surveydb.text import ap_id

_OLD_TABLES = (
    *("points", "visits", "waypoints", "scans", "aps", "readings", "plans", "rooms"),
    *("georeference", "claims", "clocks", "uploads", "edits", "notes"),
)
_SOURCES = {"taps": "claims", "ap_positions": "aps"}
_FILTERS = {"ap_positions": "WHERE x NOT NULL"}
_VALUES = {
    "visits.stated": """(SELECT point_key(name, x, y, floor, building, zone)
        FROM main.{old}points WHERE id = point)""",
    # Format 1 called the later boots of a tapped walk ID+1, ID+2 and so on.
    "visits.tap": """(SELECT tap.uid FROM main.{old}claims AS tap
        WHERE tap.uid = substr(source.uid, 1, instr(source.uid || '+', '+') - 1))""",
    "clocks.owner": "substr(name, 1, max(instr(name, '/') - 1, 0))",
    "clocks.boot": "substr(name, instr(name, '/') + 1)",
    "aps.bssid": "ap_id(bssid)",  # More spellings of a MAC address are known now.
    "ap_positions.bssid": "ap_id(bssid)",
    "scans.stored": "{modified}",
}


def _queries(
    db: sqlite3.Connection, schema: Sequence[str], old: str, modified: float
) -> dict[str, str]:
    """`old` is the prefix of the old tables' names."""
    db.create_function("point_key", 6, lambda *fields: point_key(Point(*fields)))
    db.create_function("ap_id", 1, ap_id)
    with closing(sqlite3.connect(":memory:")) as template:
        template.executescript(";".join(schema))
        tables, old_tables = _columns(template), _columns(db)
    queries = {}
    for table, columns in tables.items():
        source, values = _SOURCES.get(table, table), []
        had = old_tables[old + source] if source in _OLD_TABLES else {}
        for name, default in columns.items():
            value = _VALUES.get(f"{table}.{name}", f'"{name}"' if name in had else default)
            values.append(f'{value or "NULL"} AS "{name}"'.format(old=old, modified=int(modified)))
        origin = f"FROM main.{old}{source} AS source {_FILTERS.get(table, '')}"
        queries[table] = f"SELECT {', '.join(values)} {origin if had else 'WHERE 0'}"
    return queries


def _columns(db: sqlite3.Connection) -> dict[str, dict[str, str | None]]:
    """Each table's columns, with their defaults."""
    sql = """SELECT t.name, c.name, dflt_value FROM sqlite_master t, pragma_table_info(t.name) c
        WHERE t.type = 'table' AND rootpage AND t.name != 'sqlite_sequence'"""
    tables: dict[str, dict[str, str | None]] = {}
    for table, column, default in db.execute(sql):
        tables.setdefault(table, {})[column] = default
    return tables


def migrate(connection: sqlite3.Connection, schema: Sequence[str], modified: float) -> None:
    """Rewrite the file, inside the caller's transaction. What a user added to it stays."""
    from sqlite_utils import Database  # It loads NumPy and pandas, if it finds them.

    db = Database(connection, execute_plugins=False)
    db.execute("PRAGMA legacy_alter_table = ON")  # A user's own views keep naming today's tables.
    db.view("flat_readings").drop(ignore=True)
    for name in _OLD_TABLES:
        for trigger in db.table(name).triggers:
            db.execute(f'DROP TRIGGER "{trigger.name}"')
        db.execute(f"ALTER TABLE {name} RENAME TO old_{name}")
    for statement in schema:
        if statement.startswith("CREATE TABLE"):
            db.execute(statement)
    for name, query in _queries(connection, schema, "old_", modified).items():
        db.execute(f"REPLACE INTO {name} {query}")
    db.execute("DELETE FROM sqlite_sequence WHERE name IN ('scans', 'edits')")
    db.execute("UPDATE sqlite_sequence SET name = substr(name, 5) WHERE name GLOB 'old_*'")
    for name in _OLD_TABLES:
        db.table(f"old_{name}").drop()
    for statement in schema:
        if not statement.startswith("CREATE TABLE"):
            db.execute(statement)


def disguise(db: sqlite3.Connection, schema: Sequence[str], modified: float) -> None:
    """Show this connection today's tables, as temporary views. The file is not touched."""
    for name, query in _queries(db, schema, "", modified).items():
        db.execute(f"CREATE TEMP VIEW {name} AS {query}")
    for statement in schema:
        if statement.startswith("CREATE VIEW"):
            db.execute(statement.replace("VIEW", "TEMP VIEW", 1))
