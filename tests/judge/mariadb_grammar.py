"""MySQL's rules, with the alternatives that only MariaDB has."""

from judge import grammar

# Where a name is encoded for its file, a copying ALTER ... RENAME leaves the old table behind.
TABLES = ("t1", "t2", "Tab", "T_4", "3rd", "t6", "sequence", "view")

_MORE = {
    "statement": "<own> | <own> | <own> | <own> | <own> | <own> | <own> | <own>",
    "own": """
        CREATE OR REPLACE TABLE <any_table> (<elements>) [<options>]
        CREATE OR REPLACE TABLE <any_table> [AS] SELECT 1 AS <new>, UUID()
        CREATE OR REPLACE TABLE <new_table> LIKE <table>
        CREATE OR REPLACE DATABASE <spare_db> [<charset_option>] [COMMENT [=] <string>]
        ALTER [ONLINE] [IGNORE] TABLE [IF EXISTS] <table> [<wait>] <clause>[, <column_clause>]
        ALTER TABLE <table> <conditional>, <conditional>[, <column_clause>]
        ALTER TABLE IF EXISTS <any_table> <conditional>
        SET STATEMENT lock_wait_timeout = 9[, max_statement_time = (4 + 5)] FOR <alter>
        RENAME TABLE IF EXISTS <any_table> [<wait>] TO <new_table>
        DROP TABLE [IF EXISTS] <table> <wait> | TRUNCATE <table> <wait>
        CREATE [OR REPLACE] [UNIQUE] INDEX [IF NOT EXISTS] <key_name> ON <table> (<old>) [<wait>]
        DROP INDEX IF EXISTS <key_name> ON <table> [<wait>]
        <vectors> ;; <vector_index>
        <sequence> | <versioned> | <versioned> | <period> | <partition_move>
        SET system_versioning_alter_history = KEEP | SET binlog_alter_two_phase = <switch>
    """,
    "vectors": "CREATE OR REPLACE TABLE <ghost> (k INT, v VECTOR(2) NOT NULL[, <vector_key>])",
    "vector_key": "VECTOR [<key>] [<key_name>] (v) [M = 8] [DISTANCE = cosine]",
    "vector_index": """
        CREATE VECTOR INDEX <key_name> ON <ghost> (v) [M = 4] | ALTER TABLE <ghost> ADD <vector_key>
    """,
    "wait": "WAIT 5 | NOWAIT",
    "column_clause": "<conditional> | <conditional> | <conditional>",
    "conditional": """
        ADD [COLUMN] IF NOT EXISTS <any_column> <type> [<place>]
        ADD IF NOT EXISTS (<any_column> <type>, <any_column> <type>)
        DROP [COLUMN] IF EXISTS <any_column>
        MODIFY [COLUMN] IF EXISTS <any_column> <type> [<place>]
        CHANGE [COLUMN] IF EXISTS <any_column> <definition> [<place>]
        RENAME COLUMN IF EXISTS <any_column> TO <new>
        ALTER [COLUMN] IF EXISTS <any_column> DROP DEFAULT
    """,
    "any_column": "<old> | <new> | <recent>",
    "key_clause": """
        ADD PRIMARY KEY IF NOT EXISTS (<part>)
        ADD [UNIQUE] <key> IF NOT EXISTS <key_name> (<part>)
        DROP <key> IF EXISTS <key_name> | DROP <key> IF EXISTS `PRIMARY`
        DROP CONSTRAINT IF EXISTS <key_name> | DROP FOREIGN KEY IF EXISTS <key_name>
        ADD CONSTRAINT IF NOT EXISTS <key_name> CHECK (1) | ALTER <key> IF EXISTS k1 [NOT] IGNORED
    """,
    "key_option": "USING HASH | [NOT] IGNORED",
    "table_clause": "ADD SYSTEM VERSIONING | DROP SYSTEM VERSIONING | WITH SYSTEM VERSIONING",
    "versioned": """
        CREATE TABLE <new_table> (<elements>) WITH SYSTEM VERSIONING [<by_time>]
        CREATE TABLE <new_table> (k INT [KEY] WITH SYSTEM VERSIONING, <definition>)
        CREATE TABLE <new_table> (<definition>, <row_times>) WITH SYSTEM VERSIONING
        ALTER TABLE <table> ADD (<row_times>), ADD SYSTEM VERSIONING
    """,
    "row_times": "rs TIMESTAMP(6) AS ROW START, <row_end>, PERIOD FOR SYSTEM_TIME (rs, re)",
    "row_end": "re TIMESTAMP(6) [GENERATED ALWAYS] AS ROW END [INVISIBLE]",
    "by_time": "PARTITION BY SYSTEM_TIME [<rotation>] [PARTITIONS 3]",
    "rotation": "INTERVAL 1 WEEK [AUTO] | LIMIT 100 [AUTO]",
    "period": "CREATE TABLE <new_table> (k INT, s DATE, u DATE, PERIOD FOR p (s, u)[, <overlaps>])",
    "overlaps": "PRIMARY KEY (k, p WITHOUT OVERLAPS) | UNIQUE (k, p WITHOUT OVERLAPS)",
    "partition_move": "<two_parts> ;; <split_off> ;; <absorb> ;; DROP TABLE <retired>",
    "two_parts": """
        CREATE TABLE <retired> (k INT, <definition>) PARTITION BY LIST (k) (<part_0>, <part_1>)
    """,
    "part_0": "PARTITION p0 VALUES IN (0)",
    "part_1": "PARTITION p1 VALUES IN (1)",
    "split_off": "ALTER TABLE <retired> CONVERT PARTITION p1 TO TABLE <ghost>",
    "absorb": "ALTER TABLE <retired> CONVERT TABLE <ghost> TO <part_1>",
    "sequence": """
        CREATE [OR REPLACE] SEQUENCE [IF NOT EXISTS] <any_table> [START WITH 5] [<charset_option>]
        ALTER SEQUENCE [IF EXISTS] <any_table> RESTART | DROP SEQUENCE [IF EXISTS] <any_table>
    """,
    "type": """
        <own_type> [<attribute>] | <int> AS (1) PERSISTENT [INVISIBLE]
        <text> COMPRESSED[=zlib] [<text_charset>] [<attribute>]
        VARCHAR(40) [<text_charset>] DEFAULT <expression>
    """,
    "own_type": "UUID | INET4 | INET6 | JSON | POINT REF_SYSTEM_ID = 4326 | BIT(0) | VECTOR(5)",
    "expression": "UUID() | CONCAT('a', ')') | <old> | CURRENT_USER | DATE(NOW()) | @v",
    "attribute": "/*M! INVISIBLE */ | /*M!999999 KEY */ | /*!100100 UNIQUE */ | /*!50700 KEY */",
    "collation": "uca1400_ai_ci | utf8mb4_uca1400_as_cs | latin1_nopad_bin | DEFAULT",
    "option": "PAGE_CHECKSUM [=] 1 | TRANSACTIONAL = 0 | PAGE_COMPRESSED = 0 | ENGINE = Aria",
    "upkeep": "DROP PARTITION IF EXISTS p1 | ADD PARTITION IF NOT EXISTS (<part_1>)",
}

RULES = {
    name: f"{grammar.RULES.get(name, '')}\n{_MORE.get(name, '')}" for name in grammar.RULES | _MORE
}
