<?xml version="1.0" encoding="UTF-8"?>
<!-- Only fetches the broker's jars. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <artifactId>pulsar</artifactId>
  <packaging>pom</packaging>
  <parent>
    <groupId>millrace.tests</groupId>
    <artifactId>peers</artifactId>
    <version>1</version>
  </parent>

  <dependencies>
    <dependency>
      <groupId>org.apache.pulsar</groupId>
      <artifactId>pulsar-broker</artifactId>
      <version>4.0.7</version>
      <exclusions>
        <exclusion><groupId>io.kubernetes</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>io.grpc</groupId><artifactId>grpc-all</artifactId></exclusion>
        <exclusion><groupId>io.grpc</groupId><artifactId>grpc-xds</artifactId></exclusion>
        <exclusion><groupId>io.grpc</groupId><artifactId>grpc-netty-shaded</artifactId></exclusion>
        <exclusion><groupId>net.bytebuddy</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>org.apache.pulsar</groupId><artifactId>pulsar-client-messagecrypto-bc</artifactId></exclusion>
        <exclusion><groupId>org.apache.bookkeeper</groupId><artifactId>stream-storage-java-client</artifactId></exclusion>
        <exclusion><groupId>org.apache.logging.log4j</groupId><artifactId>log4j-slf4j2-impl</artifactId></exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>2.0.13</version>
    </dependency>
  </dependencies>
</project>
