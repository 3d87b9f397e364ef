{{/* 42 leaves room for "-zookeeper" and a StatefulSet's revision hash. */}}
{{- define "millrace.name" -}}
{{- $own := ternary .Release.Name (print .Release.Name "-millrace") (contains "millrace" .Release.Name) -}}
{{- .Values.fullnameOverride | default $own | trunc 42 | trimSuffix "-" -}}
{{- end }}

{{- define "millrace.domain" -}}
{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{- define "millrace.release" -}}
app.kubernetes.io/name: millrace
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* These two take (list $ COMPONENT). */}}
{{- define "millrace.selector" -}}
{{ include "millrace.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "millrace.labels" -}}
{{- $ := first . -}}
{{ include "millrace.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
helm.sh/chart: {{ print $.Chart.Name "-" $.Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "millrace.zookeeper" -}}
{{- .Values.zookeeper.servers | default (printf "%s-zookeeper.%s:2181" (include "millrace.name" .) (include "millrace.domain" .)) -}}
{{- end }}

{{/* These three give a reference to a Secret, as JSON. */}}
{{- define "millrace.clientPassword" -}}
{{- .Values.auth.password | default (dict "name" (include "millrace.name" .) "key" "client-password") | toJson -}}
{{- end }}

{{- define "millrace.tsdbPassword" -}}
{{- .Values.tsdb.password | default (dict "name" (include "millrace.name" .) "key" "tsdb-password") | toJson -}}
{{- end }}

{{- define "millrace.adminPassword" -}}
{{- .Values.admin.password | default (dict "name" (print (include "millrace.name" .) "-admin") "key" "password") | toJson -}}
{{- end }}

{{/* The Secret whose keys are the files of the secrets folder. */}}
{{- define "millrace.folderSecret" -}}
{{- .Values.secretsFolder | default (print (include "millrace.name" .) "-secrets") -}}
{{- end }}

{{- define "millrace.httpScheme" -}}
{{- if and .Values.tls.keyStore (has "http" .Values.tls.ports) }}https{{ else }}http{{ end -}}
{{- end }}
