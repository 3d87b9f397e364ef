<?xml version="1.0" encoding="UTF-8"?>
<!-- Only fetches the jars of Debezium's embedded engine, for the benchmark. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <artifactId>debezium</artifactId>
  <packaging>pom</packaging>
  <parent>
    <groupId>millrace.tests</groupId>
    <artifactId>peers</artifactId>
    <version>1</version>
  </parent>

  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-api</artifactId>
      <version>3.7.1.Final</version>
    </dependency>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-embedded</artifactId>
      <version>3.7.1.Final</version>
    </dependency>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-mysql</artifactId>
      <version>3.7.1.Final</version>
    </dependency>
  </dependencies>
</project>
