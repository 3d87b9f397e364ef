<?xml version="1.0" encoding="UTF-8"?>
<!-- Only fetches the broker's jars. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <artifactId>kafka</artifactId>
  <packaging>pom</packaging>
  <parent>
    <groupId>millrace.tests</groupId>
    <artifactId>peers</artifactId>
    <version>1</version>
  </parent>

  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>4.1.1</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
