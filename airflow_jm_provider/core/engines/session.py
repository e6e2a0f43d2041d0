"""The first part of `Engine`: its connection, transactions and locks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime
from typing import Any, ClassVar

from airflow_jm_provider.core.engines.lexicon import Lexicon
from airflow_jm_provider.core.engines.waiting import Busy, Result, attempts, retry_while_busy


class Session:
    """Runs statements on a DB-API connection, and takes turns with other sessions."""

    #: Whether several statements commit as one. If not, rows are only added, and a last statement publishes them.
    atomic: ClassVar[bool] = True
    #: Whether an INSERT gives one row, which holds the number of rows that it added.
    insert_gives_count: ClassVar[bool] = False
    #: How the engine reads a script. Without it, `sql` activities refuse values that have quotes or backslashes.
    lexicon: ClassVar[Lexicon | None] = None

    def __init__(self, connection: Any, log: Callable[[str], object], patience: int) -> None:
        self.connection, self.log, self.patience = connection, log, patience

    def start(self) -> None:
        """Sets the connection up. It is called once, before anything else."""

    def prepare_to_write(self) -> None:
        """Raises a `JmError` if the connection cannot keep logical tables. It is called before the first write."""

    def run(self, sql: str, logged: bool = False) -> list[tuple[Any, ...]]:
        """Runs one statement and returns its rows. With `logged`, the task's log shows the statement."""
        if logged:
            self.log(sql)
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(sql)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    @classmethod
    def zone_statement(cls, moment: datetime) -> str | None:
        """A statement that puts the session in the moment's time zone, at least until the transaction ends."""
        return None

    @classmethod
    def run_script(cls, hook: Any, statements: list[str], verbs: set[str], moment: datetime) -> None:
        """Runs an `sql` activity in one transaction and in the moment's zone. `verbs` start its statements."""
        hook.run([*filter(None, [cls.zone_statement(moment)]), *statements])

    def knows_zone(self, moment: datetime) -> bool:
        """Whether `zone_statement` gives all the zone's rules, and not just the moment's offset."""
        return True

    def prepare_to_select(self, own_dialect: bool, joins_ours: bool) -> None:
        """Adjusts the session for a node's query, within the transaction of its write.

        :param own_dialect: The document states a `dialect`.
        :param joins_ours: The query joins tables whose dates may have been written a moment ago.
        """

    def written(self, table: str) -> None:
        """Is called after a new date of the table was committed, for example to update its statistics."""

    # Taking turns

    @contextmanager
    def transaction(self, *locks: str, steady: bool = False) -> Iterator[None]:
        """Commits the block as one, and raises `Busy` unless it gets all the locks.

        :param steady: All its statements must see the same source rows.
        """
        self.begin(steady)
        try:
            if held := next((name for name in locks if not self.try_lock(name)), None):
                raise Busy(f"another task, which holds {held}")
            yield
            self.commit()
        except BaseException:
            self.rollback()
            raise

    def begin(self, steady: bool) -> None:
        """Starts a transaction. With `steady`, all its statements see the same source rows."""
        self.run("BEGIN")

    def commit(self) -> None:
        """Ends the transaction, keeps its changes and releases its locks."""
        self.connection.commit()

    def rollback(self) -> None:
        """Ends the transaction, takes its changes back and releases its locks."""
        self.connection.rollback()

    def try_lock(self, name: str) -> bool:
        """Takes the lock until the transaction ends, if it is free. An engine with one writer at a time needs none."""
        return True

    def try_lock_dates(self, name: str, days: Collection[date]) -> bool:
        """Tries to take the lock of that name on each of the dates. It may take the dates between them too."""
        return all(self.try_lock(f"{name} on {day}") for day in days)

    def lock(self, name: str) -> None:
        """Waits until `try_lock` gets the lock."""
        for _ in attempts(f"the lock on {name}", self.patience):
            if self.try_lock(name):
                return

    def is_busy(self, error: Exception) -> bool:
        """Whether the driver's error only means that another session was in the way."""
        return False

    def is_duplicate(self, error: Exception) -> bool:
        """Whether the driver's error comes from a unique index."""
        return False

    def is_null_key(self, error: Exception) -> bool:
        """Whether the driver's error comes from a NULL in a key that `order_by_key` was given."""
        return False

    def patiently(self, work: Callable[[], Result]) -> Result:
        """Does the work again for as long as someone else is in the way."""
        return retry_while_busy(work, self.is_busy, self.log, self.patience)
