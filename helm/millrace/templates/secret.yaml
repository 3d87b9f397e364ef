{{- $name := include "millrace.name" . }}
{{- $stored := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- $needed := or (and .Values.auth.enabled (not .Values.auth.password)) (not .Values.tsdb.url) }}
{{- /* Once made it stays in the release, so every revision holds the same passwords. */}}
{{- if or $needed (hasKey $stored "tsdb-root-password") }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "millrace.labels" (list . "server") | nindent 4 }}
  annotations:
    # The bundled TSDB's volume outlasts the release too.
    helm.sh/resource-policy: keep
type: Opaque
data:
  {{- range list "client-password" "tsdb-password" "tsdb-root-password" }}
  {{ . }}: {{ get $stored . | default (randAlphaNum 32 | b64enc) | quote }}
  {{- end }}
{{- end }}
