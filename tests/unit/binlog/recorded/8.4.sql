-- 8.4.binlog is the file that MySQL 8.4.2, with GTIDs on, wrote between the two FLUSH statements.
SET SESSION gtid_next = 'AUTOMATIC:earlier';
CREATE DATABASE unused;
SET SESSION gtid_next = 'AUTOMATIC';
FLUSH BINARY LOGS;
CREATE DATABASE d CHARACTER SET utf8mb4;
USE d;
CREATE TABLE t (id INT PRIMARY KEY, v TEXT);
CREATE TABLE m (id INT AUTO_INCREMENT PRIMARY KEY, v TEXT);

SET SESSION gtid_next = 'AUTOMATIC:repair';
INSERT INTO t VALUES (1, 'tagged');
SET SESSION gtid_next = 'aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeee01:_nightly_2:9223372036854775806';
INSERT INTO t VALUES (2, 'largest');
SET SESSION gtid_next = 'aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeee01:_nightly_2:70000';
INSERT INTO t VALUES (3, 'three bytes');
SET SESSION gtid_next = 'AUTOMATIC';

-- MySQL logs the savepoint, but not what is rolled back.
BEGIN;
INSERT INTO t VALUES (4, 'kept');
SAVEPOINT `a``B`;
INSERT INTO t VALUES (5, 'undone');
CREATE TEMPORARY TABLE scratch (a INT);
SET SESSION sql_mode = 'ANSI_QUOTES';
ROLLBACK TO "A`b";
INSERT INTO t VALUES (6, 'kept too');
COMMIT;
DROP TEMPORARY TABLE scratch;

SET SESSION binlog_format = STATEMENT, rand_seed1 = 11, rand_seed2 = 12;
SET @i = -5, @u = 18446744073709551615, @d = -1.50, @r = 0.5e0, @n = NULL, @b = X'00ff';
SET @`a b` = CONVERT('it''s é' USING latin1);
INSERT INTO m (v) VALUES (CONCAT_WS(@i, @u, @d, @r, @n, HEX(@b), @`a b`, RAND()));
FLUSH BINARY LOGS;
