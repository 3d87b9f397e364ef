{{- if and (.Values.admin).enabled (not .Values.admin.password) }}
{{- $name := (include "millrace.adminPassword" . | fromJson).name }}
{{- $stored := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
# It is apart from the other passwords, so that a rollback to a revision without it leaves it whole.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "millrace.labels" (list . "server") | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
type: Opaque
data:
  password: {{ $stored.password | default (randAlphaNum 32 | b64enc) | quote }}
{{- end }}
