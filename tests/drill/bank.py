"""Sessions whose transactions conflict in every way that an applier has to respect."""

import contextlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import pymysql
from pymysql.constants import ER

from harness.mysql import MySql, execute

TABLES = ("account", "card", "journal")
_ACCOUNTS = 40
_SESSIONS = 3
_SCHEMA = """
CREATE TABLE account (id INT PRIMARY KEY, balance INT NOT NULL,
  nick VARCHAR(20) COLLATE utf8mb4_0900_ai_ci UNIQUE);
CREATE TABLE card (id INT AUTO_INCREMENT PRIMARY KEY, account INT NOT NULL,
  FOREIGN KEY (account) REFERENCES account (id) ON UPDATE CASCADE);
CREATE TABLE journal (amount INT)
"""
# Each is one value of the unique key.
_NICKS = (("rene", "René", "RENE"), ("zoe", "Zoë", "ZOE"), ("noel", "Noël", "NOEL"))
_RACES = (ER.DUP_ENTRY, ER.LOCK_DEADLOCK, ER.ROW_IS_REFERENCED_2, ER.NO_REFERENCED_ROW_2)


def _transaction(dice: random.Random) -> str:
    one, other = (dice.randrange(_ACCOUNTS) for _ in range(2))
    amount = dice.randrange(1, 4)
    transfer = (
        f"UPDATE account SET balance = balance - {amount} WHERE id = {one};"
        f"UPDATE account SET balance = balance + {amount} WHERE id = {other}"
    )
    nick = dice.choice(dice.choice(_NICKS))
    return dice.choice(
        [
            transfer,
            f"{transfer}; INSERT INTO journal VALUES ({amount})",
            f"DELETE FROM journal WHERE amount = {amount} LIMIT 1",
            f"UPDATE account SET nick = NULL WHERE nick = '{nick}'",
            f"UPDATE account SET nick = '{nick}' WHERE id = {one}",
            f"INSERT INTO card (account) VALUES ({one})",
            f"DELETE FROM card WHERE account = {one}",
            f"DELETE FROM account WHERE id = {one}",
            f"INSERT INTO account VALUES ({one}, 100, NULL)",
            f"UPDATE account SET id = {other} WHERE id = {one}",
        ]
    )


class Bank:
    """Writes from entering to leaving."""

    def __init__(self, mysql: MySql, database: str) -> None:
        self._mysql = mysql
        self._database = database
        self._done = threading.Event()
        self._threads = ThreadPoolExecutor(_SESSIONS)
        with mysql.connect() as session:
            execute(session, f"CREATE DATABASE {database}; USE {database}; {_SCHEMA}")

    def __enter__(self) -> Self:
        self._writers = [self._threads.submit(self._write, seed) for seed in range(_SESSIONS)]
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._threads.shutdown()
        for writer in self._writers:
            writer.result()

    def _write(self, seed: int) -> None:
        dice = random.Random(seed)
        with contextlib.closing(self._mysql.connect(database=self._database)) as session:
            while not self._done.wait(0.002):
                try:
                    execute(session, f"BEGIN; {_transaction(dice)}; COMMIT")
                except pymysql.DatabaseError as error:
                    if error.args[0] not in _RACES:
                        raise
                    session.rollback()
