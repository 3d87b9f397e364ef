{{- define "millrace.tsdbEnvironment" -}}
- {name: MYSQL_DATABASE, value: millrace}
- {name: MYSQL_USER, value: {{ quote .Values.tsdb.username }}}
- name: MYSQL_PASSWORD
  valueFrom: {secretKeyRef: {{ include "millrace.tsdbPassword" . }}}
- {name: MYSQL_ROOT_HOST, value: localhost}
- name: MYSQL_ROOT_PASSWORD
  valueFrom: {secretKeyRef: {name: {{ include "millrace.name" . }}, key: tsdb-root-password}}
{{- end }}

{{- if not .Values.tsdb.url }}
{{- /* A subfolder, as a new volume may hold lost+found. No name lookups, so that probes do not get a host blocked. */}}
{{ include "millrace.bundled" (dict
  "root" . "component" "tsdb" "port" 3306 "user" 999 "folder" "/var/lib/mysql"
  "args" (list "mysqld" "--datadir=/var/lib/mysql/data" "--skip-name-resolve" "--host-cache-size=0" "--skip-log-bin" "--performance-schema=OFF" "--mysqlx=OFF")
  "env" (include "millrace.tsdbEnvironment" .)) }}
{{- end }}
