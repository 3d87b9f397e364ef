apiVersion: v1
kind: Pod
metadata:
  name: {{ include "millrace.name" . }}-test
  labels: {{ merge (include "millrace.labels" (list . "test") | fromYaml) .Values.podLabels | toJson }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "millrace.podBasics" . | nindent 2 }}
  securityContext: {{ toJson .Values.podSecurityContext }}
  restartPolicy: Never
  containers:
    - name: test
      command: [sh, -c, {{ .Files.Get "scripts/test.sh" | toJson }}, test.sh]
      args: {{ prepend (keys .Values.destinations | sortAlpha) (toString .Values.replicas) | toJson }}
      {{- include "millrace.container" . | nindent 6 }}
  volumes: {{- include "millrace.volumes" . | nindent 4 }}
