{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "millrace.name" . }}
  labels: {{ merge (include "millrace.labels" (list . "server") | fromYaml) .Values.prometheusRule.labels | toJson }}
spec: {{- .Files.Get "files/alerts.yaml" | required "the chart lacks files/alerts.yaml" | nindent 2 }}
{{- end }}
