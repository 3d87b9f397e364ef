-- kind: indented CREATE TABLE statements under sql_mode=ANSI, which resemble those that the server prints without a character set
-- servers: 5.7 8.0 8.4 9.6
-- right result: the text columns have the database's character set, also after later DDL
SET NAMES utf8mb4;
DROP DATABASE IF EXISTS case_ansi_mode;
CREATE DATABASE case_ansi_mode CHARACTER SET latin1;
USE case_ansi_mode;
SET SESSION sql_mode = 'ANSI';

CREATE TABLE "wine" (
  "id" INT NOT NULL,
  "estate" TEXT,
  PRIMARY KEY ("id")
);
CREATE TABLE region (
  id int primary key,
  title varchar(20)
);
INSERT INTO wine VALUES (1, 'Château');
INSERT INTO region VALUES (1, 'Rhône');
ALTER TABLE wine ADD grape VARCHAR(20) AFTER id;
ALTER TABLE region CHANGE title label VARCHAR(30);
INSERT INTO wine VALUES (2, 'Grüner', 'Nußberg');
INSERT INTO region VALUES (2, 'Dão');
