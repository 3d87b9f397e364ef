{{/* A value for a properties file. "${:$}" expands to "$", so "${" starts no placeholder. */}}
{{- define "millrace.escape" -}}
{{- if kindIs "string" . -}}
{{- . | replace "\\" "\\\\" | replace "\n" "\\n" | replace "\r" "\\r" | replace "\u00a0" "\\u00a0" | replace "\u3000" "\\u3000" | replace "${" "${:$}{" -}}
{{- else -}}
{{- toJson . -}}
{{- end -}}
{{- end }}

{{/* The variable that carries a reference to a Secret. */}}
{{- define "millrace.variable" -}}
SECRET_{{ print .name "/" .key | sha256sum | trunc 12 | upper }}
{{- end }}

{{/* The file that holds a destination's password. Takes (list $ REFERENCE). */}}
{{- define "millrace.passwordFile" -}}
{{- $secret := last . -}}
{{- if eq $secret.name (include "millrace.folderSecret" (first .)) -}}
/run/millrace/secrets/{{ $secret.key }}
{{- else -}}
/etc/millrace-secrets/sources/{{ $secret.name }}/{{ $secret.key }}
{{- end -}}
{{- end }}

{{/* Takes (list PLAIN-KEYS SECRET-KEYS FOLDER-SECRET). The server's keys cannot use the folder. */}}
{{- define "millrace.properties" -}}
{{- range $key, $value := first . -}}
{{ $key }} = {{ include "millrace.escape" $value }}
{{ end -}}
{{- range $key, $secret := index . 1 -}}
{{ $key }} = {{ eq $secret.name (last $) | ternary (print "secret:" $secret.key) (include "millrace.variable" $secret) | printf "${%s}" }}
{{ end -}}
{{- end }}

{{/* The server's keys that come from Secrets, as JSON. */}}
{{- define "millrace.secretKeys" -}}
{{- $keys := deepCopy .Values.secretProperties -}}
{{- $_ := set $keys "canal.instance.tsdb.dbPassword" (include "millrace.tsdbPassword" . | fromJson) -}}
{{- with (include "millrace.zookeeperLogin" . | fromJson).password }}{{ $_ = set $keys "millrace.zookeeper.password" . }}{{ end -}}
{{- with .Values.tls.keyStorePassword }}{{ $_ = set $keys "millrace.tls.keyStorePassword" . }}{{ end -}}
{{- toJson $keys -}}
{{- end }}

{{/* What a node reads only when it starts. It names no destination. */}}
{{- define "millrace.serverProperties" -}}
{{- $name := include "millrace.name" . -}}
{{- $domain := include "millrace.domain" . -}}
{{- $keys := dict
  "canal.ip" "0.0.0.0"
  "canal.port" .Values.ports.client
  "canal.metrics.pull.port" .Values.ports.http
  "canal.destinations" ""
  "canal.auto.scan" true
  "millrace.secrets.dir" "/run/millrace/secrets"
  "canal.file.data.dir" "/var/lib/millrace"
  "canal.zkServers" (include "millrace.zookeeper" .)
  "canal.instance.tsdb.url" (.Values.tsdb.url | default (printf "jdbc:mysql://%s-tsdb.%s:3306/millrace" $name $domain))
  "canal.instance.tsdb.dbUsername" .Values.tsdb.username
  "millrace.log.format" .Values.logFormat -}}
{{- if .Values.auth.enabled -}}
{{- $_ := set $keys "canal.user" .Values.auth.user -}}
{{- $_ = set $keys "millrace.passwordFile" "/etc/millrace-secrets/client-password" -}}
{{- end -}}
{{- if (.Values.admin).enabled -}}
{{- $_ := set $keys "millrace.admin.passwordFile" "/etc/millrace-secrets/admin-password" -}}
{{- end -}}
{{- if .Values.tls.keyStore -}}
{{- $_ := set $keys "millrace.tls.keyStore" "/etc/millrace-secrets/key-store" -}}
{{- $_ = set $keys "millrace.tls.ports" (join "," .Values.tls.ports) -}}
{{- end -}}
{{- with (include "millrace.zookeeperLogin" . | fromJson).user }}{{ $_ := set $keys "millrace.zookeeper.user" . }}{{ end -}}
{{- range $key, $value := .Values.properties }}{{ $_ := set $keys $key $value }}{{ end -}}
canal.register.ip = {{ eq .Values.register "podIP" | ternary "${POD_IP}" (printf "${POD_NAME}.%s.%s" $name $domain) }}
{{ include "millrace.properties" (list $keys (include "millrace.secretKeys" . | fromJson) "") }}
{{- end }}

{{/*
A destination's keys with those of its outputs, as JSON: `plain`, and the references of `secret` and
of `files`, whose keys name a password file. Takes the destination.
*/}}
{{- define "millrace.destinationKeys" -}}
{{- $plain := dict "canal.instance.dbUsername" .username -}}
{{- $secret := deepCopy (.secretProperties | default dict) -}}
{{- $files := dict "millrace.instance.dbPasswordFile" .password -}}
{{- with .filter }}{{ $_ := set $plain "canal.instance.filter.regex" . }}{{ end -}}
{{- range $key, $value := .properties }}{{ $_ := set $plain $key $value }}{{ end -}}
{{- $logins := dict "kafka" "kafka.sasl.password" "rabbitmq" "rabbitmq.password" "pulsar" "pulsarmq.roleToken" -}}
{{- range $name, $output := .outputs -}}
{{- $prefix := printf "millrace.output.%s." $name -}}
{{- range $key, $value := $output.properties }}{{ $_ := set $plain (print $prefix $key) $value }}{{ end -}}
{{- range $key, $value := pick $output "type" "url" "filter" "topic" }}{{ $_ := set $plain (print $prefix $key) $value }}{{ end -}}
{{- range $key, $value := $output.secretProperties }}{{ $_ := set $secret (print $prefix $key) $value }}{{ end -}}
{{- if and $output.password (eq $output.type "mysql") -}}
{{- $_ := set $files (print $prefix "passwordFile") $output.password -}}
{{- else if $output.password -}}
{{- $_ := set $secret (print $prefix (get $logins $output.type)) $output.password -}}
{{- end -}}
{{- end -}}
{{- dict "plain" $plain "secret" $secret "files" $files | toJson -}}
{{- end }}

{{/*
The destinations' references to other Secrets than the folder's, as JSON, by the variable or the path
that carries each. They are part of the Pods' spec. Takes (list $ "secret") or (list $ "files").
*/}}
{{- define "millrace.ownSecrets" -}}
{{- $root := first . -}}
{{- $kind := last . -}}
{{- $found := dict -}}
{{- range $root.Values.destinations -}}
{{- range get (include "millrace.destinationKeys" . | fromJson) $kind -}}
{{- if ne .name (include "millrace.folderSecret" $root) -}}
{{- $_ := set $found (eq $kind "files" | ternary (printf "sources/%s/%s" .name .key) (include "millrace.variable" .)) . -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- toJson $found -}}
{{- end }}

{{/*
The data of the ConfigMap.

A Pod that waits to be replaced sees the new files of the destinations, but has the old server keys.
That mixture could lack a mask or a filter that has moved from one to the other. So each file refers to
an empty key that is named after the server keys, and such a Pod keeps its old settings. The node's
name refers to it too, or it would count as unknown while there is no destination.
*/}}
{{- define "millrace.files" -}}
{{- $server := include "millrace.serverProperties" . -}}
{{- $mark := print "chart.serverKeys." (sha256sum $server | trunc 12) -}}
{{- $files := dict "canal.properties" (printf "%s =\nmillrace.node.name = ${POD_NAME}${%s}\n%s" $mark $mark $server) -}}
{{- range $name, $destination := .Values.destinations -}}
{{- $keys := include "millrace.destinationKeys" $destination | fromJson -}}
{{- range $key, $secret := $keys.files }}{{ $_ := set $keys.plain $key (include "millrace.passwordFile" (list $ $secret)) }}{{ end -}}
{{- $rest := include "millrace.properties" (list $keys.plain $keys.secret (include "millrace.folderSecret" $)) -}}
{{- $_ := set $files (print $name ".instance.properties") (printf "canal.instance.master.address = %s${%s}\n%s" $destination.address $mark $rest) -}}
{{- end -}}
{{- toYaml $files -}}
{{- end }}
