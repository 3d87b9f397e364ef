{{/* A value for a properties file. "${:$}" expands to "$", so "${" starts no placeholder. */}}
{{- define "millrace.escape" -}}
{{- if kindIs "string" . -}}
{{- . | replace "\\" "\\\\" | replace "\n" "\\n" | replace "\r" "\\r" | replace "\u00a0" "\\u00a0" | replace "\u3000" "\\u3000" | replace "${" "${:$}{" -}}
{{- else -}}
{{- toJson . -}}
{{- end -}}
{{- end }}

{{/* The variable that carries a secret key. Takes (list DESTINATION KEY); "" is the server. */}}
{{- define "millrace.variable" -}}
SECRET_{{ join "/" . | sha256sum | trunc 12 | upper }}
{{- end }}

{{/* Takes (list DESTINATION PLAIN-KEYS SECRET-KEYS). */}}
{{- define "millrace.properties" -}}
{{- range $key, $value := index . 1 -}}
{{ $key }} = {{ include "millrace.escape" $value }}
{{ end -}}
{{- range $key, $_ := index . 2 -}}
{{ $key }} = {{ printf "${%s}" (include "millrace.variable" (list (first $) $key)) }}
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

{{- define "millrace.serverProperties" -}}
{{- $name := include "millrace.name" . -}}
{{- $domain := include "millrace.domain" . -}}
{{- $keys := dict
  "canal.ip" "0.0.0.0"
  "canal.port" .Values.ports.client
  "canal.metrics.pull.port" .Values.ports.http
  "canal.destinations" (keys .Values.destinations | sortAlpha | join ",")
  "canal.file.data.dir" "/var/lib/millrace"
  "canal.zkServers" (include "millrace.zookeeper" .)
  "canal.instance.tsdb.url" (.Values.tsdb.url | default (printf "jdbc:mysql://%s-tsdb.%s:3306/millrace" $name $domain))
  "canal.instance.tsdb.dbUsername" .Values.tsdb.username
  "millrace.log.format" .Values.logFormat -}}
{{- if .Values.auth.enabled -}}
{{- $_ := set $keys "canal.user" .Values.auth.user -}}
{{- $_ = set $keys "millrace.passwordFile" "/etc/millrace-secrets/client-password" -}}
{{- end -}}
{{- if .Values.tls.keyStore -}}
{{- $_ := set $keys "millrace.tls.keyStore" "/etc/millrace-secrets/key-store" -}}
{{- $_ = set $keys "millrace.tls.ports" (join "," .Values.tls.ports) -}}
{{- end -}}
{{- with (include "millrace.zookeeperLogin" . | fromJson).user }}{{ $_ := set $keys "millrace.zookeeper.user" . }}{{ end -}}
{{- range $key, $value := .Values.properties }}{{ $_ := set $keys $key $value }}{{ end -}}
canal.register.ip = {{ eq .Values.register "podIP" | ternary "${POD_IP}" (printf "${POD_NAME}.%s.%s" $name $domain) }}
millrace.node.name = ${POD_NAME}
{{ include "millrace.properties" (list "" $keys (include "millrace.secretKeys" . | fromJson)) }}
{{- end }}

{{/* Takes (list NAME DESTINATION). */}}
{{- define "millrace.destinationProperties" -}}
{{- $destination := last . -}}
{{- $keys := dict
  "canal.instance.master.address" $destination.address
  "canal.instance.dbUsername" $destination.username
  "millrace.instance.dbPasswordFile" (print "/etc/millrace-secrets/sources/" (first .)) -}}
{{- with $destination.filter }}{{ $_ := set $keys "canal.instance.filter.regex" . }}{{ end -}}
{{- range $key, $value := $destination.properties }}{{ $_ := set $keys $key $value }}{{ end -}}
{{ include "millrace.properties" (list (first .) $keys $destination.secretProperties) }}
{{- end }}

{{/* The data of the ConfigMap. */}}
{{- define "millrace.files" -}}
{{- $files := dict "canal.properties" (include "millrace.serverProperties" .) -}}
{{- range $name, $destination := .Values.destinations -}}
{{- $_ := set $files (print $name ".instance.properties") (include "millrace.destinationProperties" (list $name $destination)) -}}
{{- end -}}
{{- toYaml $files -}}
{{- end }}
