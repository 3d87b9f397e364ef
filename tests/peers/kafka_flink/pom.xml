<?xml version="1.0" encoding="UTF-8"?>
<!-- Only fetches the jars of Flink's canal-json format. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <artifactId>kafka_flink</artifactId>
  <packaging>pom</packaging>
  <parent>
    <groupId>millrace.tests</groupId>
    <artifactId>peers</artifactId>
    <version>1</version>
  </parent>

  <dependencies>
    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-json</artifactId>
      <version>2.2.0</version>
    </dependency>
    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-table-common</artifactId>
      <version>2.2.0</version>
    </dependency>
  </dependencies>
</project>
