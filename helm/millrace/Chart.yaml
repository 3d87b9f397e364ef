apiVersion: v2
name: millrace
description: A cluster of MySQL binlog servers for Canal's clients
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
keywords: [mysql, binlog, cdc, canal]
