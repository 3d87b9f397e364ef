apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "millrace.name" . }}
  labels: {{- include "millrace.labels" (list . "server") | nindent 4 }}
data: {{- include "millrace.files" . | nindent 2 }}
