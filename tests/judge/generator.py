"""Makes seeded random DDL for the tables that a server has at the moment."""

import random
import re
from types import ModuleType, SimpleNamespace

from judge.schema_oracle import Tables, quote

DATABASES = ("judge_main", "judge_Été", "judge_spare")
_VIEWS = ("v1", "v2")
_COLUMNS = (
    *("a", "b", "c", "d", "e", "f", "g", "h", "MixedCase", "Ünï", "列", "1st", "x`y", 'q"r'),
    *("first", "after", "comment", "charset", "engine", "text", "serial", "modify", "a b", "key"),
)
_NEEDS_QUOTES = re.compile(r"""[ `"+.]|^key$""", re.IGNORECASE)
_MAX_TABLES = 5
_GAPS = (" /* , DROP a */ ", "\n", " -- KEY\n", " # '\n", "\t")


class Generator:
    def __init__(self, grammar: ModuleType | SimpleNamespace, seed: int, folds_names: bool) -> None:
        self._places = [f"{database}.{table}" for database in DATABASES for table in grammar.TABLES]
        self._alternatives = {
            name: [text.strip() for text in re.split(r"[|\n]", rule) if text.strip()]
            for name, rule in grammar.RULES.items()
        }
        self._random = random.Random(seed)
        self._folds_names = folds_names
        self.database = DATABASES[0]  # The session's; the caller keeps these two up to date.
        self.ansi_quotes = False
        self._pending: list[str] = []

    def statement(self, tables: Tables) -> str:
        """A statement that is likely to be valid."""
        while not self._pending:
            # With a key on such a column, converting it crashes 9.6.0.
            self._pending = [
                text
                for text in self._scene(tables).split(";;")
                if not all(part in text.upper() for part in ("ADD", "VARCHAR(17000)", "CONVERT"))
            ]
        text = self._pending.pop(0)
        return f"/*!50100 {text} */" if "/*" not in text and self._chance(0.03) else text

    def _scene(self, tables: Tables) -> str:
        self._tables = tables
        names = sorted(tables) or [f"{DATABASES[0]}.t1"]
        self._table = self._random.choice(names)
        self._other_table = self._random.choice(names)
        self._old = [column[0] for column in tables.get(self._table, {}).get("columns", [["a"]])]
        self._choose_names()
        rule = "drop" if len(tables) > _MAX_TABLES else "statement" if tables else "create"
        return self._expand(f"<{rule}>")

    def _choose_names(self) -> None:
        self._other = self._random.choice(self._old)
        self._same = self._recent = self._old[0]
        self._fresh = [name for name in _COLUMNS if name not in self._old] or ["z"]
        self._random.shuffle(self._fresh)

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _expand(self, text: str) -> str:
        count = 1
        while count:
            text, count = re.subn(r"\[([^][]*)]", lambda m: m[1] * self._chance(0.5), text)
        if "'" not in text:
            text = re.sub(" ", lambda _: self._gap(), text) if "/*" not in text else text
            text = text.lower() if self._chance(0.2) and "k" not in text else text
        return re.sub(r"<(\w+)>", lambda match: self._fill(match[1]), text)

    def _gap(self) -> str:
        return self._random.choice(_GAPS) if self._chance(0.02) else " "

    def _fill(self, name: str) -> str:
        choice = self._random.choice
        if name in self._alternatives:
            return self._expand(choice(self._alternatives[name]))
        if name == "new":
            self._recent = self._fresh.pop() if self._fresh else "z"
            return self._name(self._recent)
        if name == "old":
            self._same = choice(self._old)
        columns = {"old": self._same, "same": self._same, "other": self._other}
        if column := {**columns, "recent": self._recent}.get(name):
            return self._name(self._any_case(column))
        if name.endswith("db"):
            return self._object(DATABASES[-1] if name == "spare_db" else choice(DATABASES))
        tables = {
            "table": self._table,
            "same_table": self._table,
            "other_table": self._other_table,
            "new_table": choice([table for table in self._places if table not in self._tables]),
            "any_table": choice([self._other_table, choice(self._places)]),
            "ghost": self._table.replace(".", "._") + "_gho",
            "retired": self._table.replace(".", "._") + "_del",
            "view": f"{choice(DATABASES)}.{choice(_VIEWS)}",
        }
        return self._table_name(tables[name])

    def _table_name(self, name: str) -> str:
        database, table = name.split(".")
        if database == self.database and self._chance(0.7):
            return self._object(table)
        return f"{self._object(database)}.{self._object(table)}"

    def _any_case(self, name: str) -> str:
        return name.swapcase() if self._chance(0.2) else name

    def _object(self, name: str) -> str:
        return self._name(self._any_case(name) if self._folds_names else name)

    def _name(self, name: str) -> str:
        if not _NEEDS_QUOTES.search(name) and self._chance(0.6):
            return name
        if self.ansi_quotes and self._chance(0.7):
            return '"' + name.replace('"', '""') + '"'
        return quote(name)
