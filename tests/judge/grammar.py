"""The pieces that random DDL is made of.

A rule is a list of alternatives, one to a line or parted by "|". In each, <name> stands for a
rule or a name that the generator supplies, [text] is there half of the time, and ";;" parts
statements that are run in turn. Nothing here knows the server's version: what a server refuses is
left out by that.
"""

TABLES = ("t1", "t2", "Tab", "ÉTÉ", "3rd", "a b", "表", "view")

RULES = {
    "statement": """
        <create> | <create> | <create> | <create>
        <alter> | <alter> | <alter> | <alter> | <alter> | <alter> | <alter> | <alter> | <alter>
        <alter> | <alter> | <alter> | <alter> | <alter> | <alter> | <alter> | <alter> | <alter>
        <copy> | <rename> | <drop> | <index> | <database> | <partitions> | <harmless> | <session>
        <scene>
    """,
    "scene": "<gh_ost> | <pt_osc> | <temporary> | <temporary> | <exchange> | <odd_mode> | <called>",
    "gh_ost": "<ghost_copy> ;; <sentry> ;; DROP TABLE <retired> ;; <cut_over>",
    "pt_osc": "<ghost_copy> ;; <trigger> ;; ANALYZE TABLE <ghost> ;; <cut_over>",
    "ghost_copy": """
        CREATE /* gh-ost */ TABLE <ghost> LIKE <table> ;; ALTER TABLE <ghost> <column_clause>
    """,
    "sentry": "CREATE TABLE <retired> (id INT AUTO_INCREMENT PRIMARY KEY) COMMENT 'sentry'",
    "cut_over": """
        RENAME TABLE <table> TO <retired>, <ghost> TO <table> ;; DROP TABLE IF EXISTS <retired>
        ALTER TABLE <table> RENAME <retired> ;; ALTER TABLE <ghost> RENAME <table>
    """,
    "temporary": """
        <shadow> ;; <in_shadow> ;; DROP [TEMPORARY] TABLE <table>[, <other_table>] ;; <no_shadow>
    """,
    "shadow": "CREATE TEMPORARY TABLE [IF NOT EXISTS] <table> (<elements>) [<options>]",
    "in_shadow": """
        ALTER TABLE <table> ADD <definition> [FIRST] | ALTER TABLE <table> DROP <recent>
        CREATE INDEX k1 ON <table> (<recent>) | TRUNCATE <table> | <copy>
        ALTER TABLE <table> RENAME <ghost> ;; DROP TABLE <ghost>
        ALTER TABLE <other_table> ADD <definition> FIRST
    """,
    "no_shadow": "DROP TEMPORARY TABLE IF EXISTS <table>",
    "exchange": "<twins> ;; ALTER TABLE <ghost> REMOVE PARTITIONING ;; <swap>",
    "twins": "<parted> ;; CREATE TABLE <ghost> LIKE <retired>",
    "parted": "CREATE TABLE <retired> (k INT, <definition>) <partitioning>",
    "swap": """
        ALTER TABLE <retired> EXCHANGE PARTITION p0 WITH TABLE <ghost> [<validation>]
        ALTER TABLE <retired> <upkeep>
    """,
    "validation": "WITH VALIDATION | WITHOUT VALIDATION",
    "odd_mode": "SET sql_mode = '<old_mode>' ;; <create> ;; <alter> ;; SET sql_mode = ''",
    "old_mode": "ANSI | ANSI | TRADITIONAL | MAXDB | ORACLE | MYSQL40 | NO_FIELD_OPTIONS",
    "called": "DROP PROCEDURE IF EXISTS p ;; CREATE PROCEDURE p() BEGIN <alter>; END ;; CALL p",
    "create": """
        CREATE TABLE <new_table> (<elements>) [<options>]
        CREATE TABLE <new_table> (<elements>) [<options>]
        CREATE TABLE <new_table> (<new> <int> PRIMARY KEY, <elements>) [<options>]
        CREATE TABLE <new_table> (k INT, <elements>, PRIMARY KEY (k)) [<options>] [<partitioning>]
        CREATE TABLE IF NOT EXISTS <any_table> (<elements>) [<options>]
        CREATE TABLE <new_table> (<row_id>, <definition>) [<engine>] [PARTITION BY KEY ()]
    """,
    "row_id": """
        my_row_id BIGINT UNSIGNED AUTO_INCREMENT INVISIBLE KEY | MY_ROW_ID SERIAL KEY [INVISIBLE]
        my_row_id BIGINT [ZEROFILL] [AUTO_INCREMENT] INVISIBLE KEY
    """,
    "engine": "ENGINE InnoDB | ENGINE MyISAM",
    "elements": """
        <definition>[, <definition>][, <definition>][, <definition>]
        <definition>, <definition>, <constraint>[, <definition>]
    """,
    "copy": """
        CREATE TABLE [IF NOT EXISTS] <any_table> LIKE <table>
        CREATE TABLE <new_table> (LIKE <table>)
        CREATE TABLE <new_table> [(<definition>)] [<options>] [AS] SELECT *, 1 + 1 FROM <table>
        CREATE TABLE <new_table> [<options>] (SELECT 'text' AS <new>, 1.5)
    """,
    "alter": """
        ALTER TABLE <table> <clause>
        ALTER TABLE <table> <clause>, <clause>
        ALTER TABLE <table> <clause>, <column_clause>[, <column_clause>][, <clause>]
    """,
    "clause": "<column_clause> | <column_clause> | <key_clause> | <table_clause>",
    "column_clause": """
        ADD [COLUMN] <definition> [<place>] | ADD [COLUMN] <definition> [<place>]
        ADD [COLUMN] (<definition>[, <definition>])
        DROP [COLUMN] <old> [<cascade>]
        DROP <old>, ADD <same> <type> [<place>]
        MODIFY [COLUMN] <old> <type> [<place>]
        CHANGE [COLUMN] <old> <definition> [<place>]
        CHANGE <old> <new> <type>, ADD <same> <type> [<place>]
        CHANGE <old> <other> <type> [<place>], CHANGE <other> <same> <type> [<place>]
        RENAME COLUMN <old> TO <new>
        RENAME COLUMN <old> TO <other>, RENAME COLUMN <other> TO <same>
        ALTER [COLUMN] <old> <column_change>
    """,
    "column_change": "SET DEFAULT <literal> | DROP DEFAULT | SET VISIBLE | SET INVISIBLE",
    "cascade": "RESTRICT | CASCADE",
    "place": "FIRST | AFTER <old> | AFTER <old> | AFTER <recent>",
    "key_clause": """
        ADD <constraint> | ADD <constraint> | ADD (<definition>, KEY (<recent>))
        DROP PRIMARY KEY[, ADD PRIMARY KEY (<part>)] | ADD PRIMARY KEY (<part>[, <part>])
        DROP <key> `PRIMARY` | DROP CONSTRAINT `primary` | DROP <key> <key_name>
        DROP CHECK <key_name> | DROP FOREIGN KEY <key_name> | DROP CONSTRAINT <key_name>
        RENAME <key> <key_name> TO <key_name> | ALTER INDEX <key_name> INVISIBLE
        ALTER CHECK <key_name> [NOT] ENFORCED
    """,
    "table_clause": """
        <options> | <charset_option> | RENAME [<to>] <new_table>
        CONVERT TO <charset_word> <charset> | CONVERT TO CHARSET utf8mb4 COLLATE utf8mb4_bin
        ALGORITHM [=] <algorithm> | LOCK [=] DEFAULT | FORCE | DISABLE KEYS | ENABLE KEYS | <engine>
        <validation>
    """,
    "algorithm": "COPY | COPY | INPLACE | INSTANT",
    "to": "TO | AS | =",
    "key": "KEY | INDEX",
    "key_name": "k1 | k2 | type",
    "part": "<recent_or_old> | <recent_or_old> [DESC] | <recent_or_old>(1) [ASC]",
    "recent_or_old": "<recent> | <old>",
    "constraint": """
        [CONSTRAINT [<key_name>]] PRIMARY KEY [USING BTREE] (<part>[, <part>]) [<key_option>]
        [CONSTRAINT [<key_name>]] UNIQUE [<key>] [<key_name>] (<part>) [<key_option>]
        <key> [<key_name> [TYPE BTREE]] (<part>[, <part>]) [<key_option>]
        KEY ((<recent_or_old> IS NULL)) | SPATIAL [<key>] (<recent_or_old>)
        FULLTEXT [<key>] [<key_name>] (<recent_or_old>) [WITH PARSER ngram]
        [CONSTRAINT [<key_name>]] CHECK (<recent_or_old> != ')') [[NOT] ENFORCED]
        [CONSTRAINT <key_name>] FOREIGN KEY (<recent_or_old>) <references>
    """,
    "references": "REFERENCES absent (id) [MATCH FULL] [ON DELETE CASCADE] [ON UPDATE NO ACTION]",
    "key_option": "COMMENT <string> | KEY_BLOCK_SIZE [=] 0 | USING BTREE | VISIBLE",
    "definition": "<new> <type>",
    "type": """
        <int> [<number_attribute>] [<attribute>] | <int> [<attribute>]
        <fraction> [<sign>] [<number_attribute>] [<attribute>]
        <text> [<text_charset>] [<attribute>] | <text> [<text_charset>] [<attribute>]
        <text> [<attribute>] COLLATE <collation> | <fixed_text> [<attribute>]
        VARCHAR(30) [<text_charset>] DEFAULT <string_literal>
        <temporal> [<attribute>] | <other_type> [<attribute>]
        <int> [GENERATED ALWAYS] AS (1 + (2)) [<stored>] [COMMENT <string>]
    """,
    "stored": "VIRTUAL | STORED",
    "int": "<int_name>[(7)] [<sign>]",
    "int_name": """
        TINYINT | SMALLINT | MEDIUMINT | INT | INTEGER | BIGINT | INT1 | INT2 | INT3 | INT4 | INT8
        MIDDLEINT
    """,
    "sign": "UNSIGNED | SIGNED | ZEROFILL | UNSIGNED ZEROFILL | ZEROFILL SIGNED",
    "fraction": """
        DECIMAL[(12[, 3])] | NUMERIC(65,30) | DEC(0) | FIXED[(5)] | FLOAT[(7,3)] | FLOAT(24)
        FLOAT(25) | FLOAT(30,2) | FLOAT4 | FLOAT8 | DOUBLE [PRECISION][(9,2)] | REAL[(8,1)]
    """,
    "text": """
        CHAR[(9)] | CHARACTER(0) | VARCHAR(20) | VARCHAR(20) | CHAR VARYING(300) | VARCHARACTER(4)
        VARCHAR(17000) | VARCHAR(70000) | TINYTEXT | TEXT | MEDIUMTEXT | LONGTEXT | TEXT(<size>)
        LONG [VARCHAR] | ENUM(<string>, 'b', x'63636363') | SET('p', "q)")
    """,
    "size": "0 | 63 | 64 | 85 | 86 | 255 | 256 | 16383 | 16384 | 65535 | 65536 | 4194304",
    "fixed_text": """
        NCHAR[(3)] [BINARY] | NATIONAL CHAR[ VARYING](4) | NVARCHAR(5) | NCHAR VARCHAR(6)
        NATIONAL VARCHAR(7) | BINARY[(8)] | VARBINARY(9) | VARBINARY(70000) | TINYBLOB | BLOB
        BLOB(<size>) | MEDIUMBLOB | LONGBLOB | LONG VARBINARY
    """,
    "text_charset": """
        <charset_word> <charset> [BINARY] | <charset_word> <charset> | BINARY [CHARSET <charset>]
        ASCII [BINARY] | [BINARY] UNICODE | BYTE | CHARSET gbk COLLATE gbk_bin
    """,
    "temporal": """
        DATE [DEFAULT DATE '2020-01-02'] | TIME[(3)] | YEAR[(4)] [UNSIGNED] | DATETIME[(6)]
        TIMESTAMP[(2)] NULL | DATETIME DEFAULT <now> [ON UPDATE <now>]
        TIMESTAMP(3) DEFAULT NOW(3) ON UPDATE CURRENT_TIMESTAMP(3)
    """,
    "now": "CURRENT_TIMESTAMP[()] | NOW() | LOCALTIME | LOCALTIMESTAMP",
    "other_type": """
        BOOL | BOOLEAN | SERIAL | BIT[(13)] [DEFAULT b'1'] | JSON | GEOMETRY [SRID 0] | POINT
        MULTIPOLYGON | GEOMCOLLECTION | GEOMETRYCOLLECTION | LINESTRING | VECTOR[(3)]
    """,
    "attribute": """
        NULL | NOT NULL | NOT NULL | COMMENT <string> | COMMENT <string> | DEFAULT NULL
        [PRIMARY] KEY | UNIQUE [KEY] | COLUMN_FORMAT DYNAMIC | STORAGE DISK | /*!80023 INVISIBLE */
        VISIBLE | [CONSTRAINT [<key_name>]] CHECK (1 = 1) [NOT ENFORCED] | /*!99999 KEY */
        DEFAULT (NULL) | SECONDARY_ENGINE_ATTRIBUTE [=] '{}' | NOT SECONDARY
    """,
    "number_attribute": "DEFAULT <literal> | DEFAULT <literal> | SERIAL DEFAULT VALUE",
    "literal": "0 | +1 | -0 | 1.0 | .1e1 | 10E-1 | 1. | 0x01 | 0b1 | TRUE | '1' | NULL",
    "string_literal": "<string> | 'a' 'b' | N'n' | _latin1 'l' | _binary 0x41414141",
    "string": r"""
        'plain' | 'it''s' | '), KEY -- /* #' | 'two\\' | '' | '"`'
    """,
    "charset_word": "CHARSET | CHARACTER SET | CHAR SET",
    "charset": "latin1 | utf8 | UTF8MB3 | utf8mb4 | 'gbk' | `ascii` | utf16 | ujis | binary",
    "collation": "latin1_bin | utf8_general_ci | 'utf8mb4_unicode_ci' | gbk_bin | `binary`",
    "charset_option": """
        [DEFAULT] <charset_word> [=] <charset> | [DEFAULT] COLLATE [=] <collation>
        CHARSET utf8mb4 COLLATE utf8mb4_bin | COLLATE latin1_bin CHARSET latin1 | CHARSET DEFAULT
    """,
    "options": "<charset_option> | <option> [<option>] | <option>[,] <charset_option>",
    "option": """
        ENGINE [=] InnoDB | ENGINE = 'MyISAM' | COMMENT [=] <string> | AUTO_INCREMENT [=] 7
        ROW_FORMAT = DYNAMIC | MAX_ROWS 9 | MIN_ROWS = 1 | AVG_ROW_LENGTH 10 | CHECKSUM = 1
        PACK_KEYS DEFAULT | STATS_PERSISTENT = 0 | STATS_AUTO_RECALC DEFAULT | STATS_SAMPLE_PAGES 5
        DELAY_KEY_WRITE = 1 | COMPRESSION 'none' | ENCRYPTION = 'N' | KEY_BLOCK_SIZE = 0
        TABLESPACE innodb_file_per_table | AUTOEXTEND_SIZE = 4M | INSERT_METHOD = NO
        CONNECTION = 'c' | PASSWORD 'p' | STORAGE DISK | SECONDARY_ENGINE = NULL | UNION = ()
    """,
    "partitioning": """
        PARTITION BY [LINEAR] HASH (k) [PARTITIONS 2] | PARTITION BY KEY [ALGORITHM = 2] ()
        PARTITION BY RANGE [COLUMNS] (k) (PARTITION p0 VALUES LESS THAN (5))
        PARTITION BY LIST (k) SUBPARTITION BY KEY (k) SUBPARTITIONS 2 (PARTITION p0 VALUES IN (1))
    """,
    "partitions": "ALTER TABLE <table> <upkeep>",
    "upkeep": """
        [<column_clause>] <partitioning> | [<column_clause>] REMOVE PARTITIONING
        ADD PARTITION (PARTITION p1 VALUES LESS THAN MAXVALUE) | ADD PARTITION PARTITIONS 1
        DROP PARTITION p1 | COALESCE PARTITION 1 | TRUNCATE PARTITION ALL | REBUILD PARTITION p0
        REORGANIZE PARTITION p0 INTO (PARTITION p0 VALUES LESS THAN (6)) | ANALYZE PARTITION p0
        OPTIMIZE PARTITION p0 | REPAIR PARTITION ALL [QUICK] | UPGRADE PARTITIONING
        ADD <definition> FIRST [, <engine>] [PARTITION BY KEY ()]
        ADD <definition> FIRST REMOVE PARTITIONING
        [<column_clause>,] ORDER BY <old> [DESC][, <old>]
    """,
    "rename": """
        RENAME TABLE <table> TO <new_table>[, <table> TO <any_table>]
        RENAME TABLE <table> TO spare, <other_table> TO <same_table>, spare TO <other_table>
        RENAME TABLE <view> TO <view>
    """,
    "drop": """
        DROP TABLE <table> [<cascade>] | DROP TABLES IF EXISTS <any_table>, <any_table>
    """,
    "index": """
        CREATE [UNIQUE] INDEX <key_name> [USING BTREE] ON <table> (<old>) [<key_option>]
        CREATE INDEX <key_name> ON <table> (<old> DESC) LOCK SHARED
        DROP INDEX <key_name> ON <table> [ALGORITHM = DEFAULT] | DROP INDEX `PRIMARY` ON <table>
    """,
    "database": """
        CREATE DATABASE [IF NOT EXISTS] <db> [<charset_option>]
        CREATE SCHEMA IF NOT EXISTS <db> [<charset_option>] [DEFAULT ENCRYPTION 'N']
        ALTER DATABASE [<db>] <charset_option> | ALTER SCHEMA [<db>] <charset_option> [READ ONLY 0]
        DROP DATABASE [IF EXISTS] <spare_db> ;; <spare_again>
    """,
    "spare_again": "CREATE DATABASE [IF NOT EXISTS] <spare_db> [<charset_option>]",
    "harmless": """
        CREATE [OR REPLACE] VIEW <view> AS SELECT 1 | DROP VIEW IF EXISTS <view>
        CREATE VIEW <new_table> AS SELECT 1 | DROP VIEW IF EXISTS <any_table>
        CREATE TABLE IF NOT EXISTS <view> (<definition>)
        TRUNCATE [TABLE] <table> | ANALYZE TABLE <table> | OPTIMIZE TABLE <table>
        CREATE PROCEDURE p() DROP TABLE <table> | DROP PROCEDURE IF EXISTS p | <trigger>
        ALTER [ALGORITHM = MERGE] [<definer>] [SQL SECURITY INVOKER] VIEW <view> AS SELECT 2
        <routine> | <account> | <tablespace> | FLUSH <flushed> | REPAIR TABLE <table>
        ANALYZE TABLE <table> UPDATE HISTOGRAM ON <old>
    """,
    "definer": "DEFINER = CURRENT_USER[()] | DEFINER = root@localhost | DEFINER = 'u'@'10.0.0.%'",
    "trigger": """
        CREATE [<definer>] TRIGGER <new> AFTER DELETE ON <table> FOR EACH ROW DELETE FROM <ghost>
    """,
    "routine": """
        <function> ;; ALTER FUNCTION f COMMENT <string> ;; DROP FUNCTION [IF EXISTS] f
        <event> ;; ALTER [<definer>] EVENT e RENAME TO e2 ;; DROP EVENT e2
        DROP TRIGGER IF EXISTS <old>
    """,
    "function": "CREATE [<definer>] FUNCTION f() RETURNS INT DETERMINISTIC RETURN 1",
    "event": "CREATE [<definer>] EVENT e ON SCHEDULE EVERY 1 DAY DISABLE DO DROP TABLE <table>",
    "account": """
        CREATE USER [IF NOT EXISTS] u ;; <account_change> ;; DROP USER IF EXISTS u, w
        CREATE ROLE r ;; SET DEFAULT ROLE NONE TO r ;; DROP ROLE r
    """,
    "account_change": """
        GRANT SELECT ON <table> TO u ;; REVOKE ALL, GRANT OPTION FROM u | RENAME USER u TO w
        ALTER USER u ACCOUNT LOCK | SET PASSWORD FOR u = 'x'
    """,
    "tablespace": """
        CREATE TABLESPACE s ADD DATAFILE 's.ibd' ;; <tablespace_change> ;; DROP TABLESPACE s
    """,
    "tablespace_change": "ALTER TABLESPACE s AUTOEXTEND_SIZE = 0",
    "flushed": "PRIVILEGES | TABLES [<table>] | STATUS | OPTIMIZER_COSTS | BINARY LOGS",
    "session": """
        SET sql_mode = '<mode>' | SET sql_mode = '<mode>' | SET character_set_server = <charset>
        SET sql_generate_invisible_primary_key = <switch> | USE <db>
    """,
    "switch": "ON | OFF | OFF",
    "mode": "STRICT_ALL_TABLES | ANSI_QUOTES | REAL_AS_FLOAT | NO_BACKSLASH_ESCAPES | IGNORE_SPACE",
}
