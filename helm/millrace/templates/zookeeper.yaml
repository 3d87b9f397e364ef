{{- define "millrace.zookeeperEnvironment" -}}
- {name: ZOO_DATA_LOG_DIR, value: /data}
- {name: ZOO_ADMINSERVER_ENABLED, value: "false"}
- {name: ZOO_AUTOPURGE_PURGEINTERVAL, value: "1"}
- {name: ZK_SERVER_HEAP, value: "256"}
{{- end }}

{{- if not .Values.zookeeper.servers }}
{{ include "millrace.bundled" (dict
  "root" . "component" "zookeeper" "port" 2181 "user" 1000 "folder" "/data"
  "args" (list "zkServer.sh" "start-foreground")
  "env" (include "millrace.zookeeperEnvironment" .)) }}
{{- end }}
