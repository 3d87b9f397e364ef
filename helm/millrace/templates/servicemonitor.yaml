{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "millrace.name" . }}
  labels: {{ merge (include "millrace.labels" (list . "server") | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  # Gives job="millrace", whatever the release is called.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "millrace.selector" (list . "server") | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      scheme: {{ include "millrace.httpScheme" . }}
      interval: {{ .Values.serviceMonitor.interval }}
      {{- with .Values.serviceMonitor.tlsConfig }}
      tlsConfig: {{ toJson . }}
      {{- end }}
{{- end }}
