# Headless: only a destination's leader serves it, so a balanced address would be of no use.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "millrace.name" . }}
  labels: {{- include "millrace.labels" (list . "server") | nindent 4 }}
spec:
  clusterIP: None
  # A node may be elected before its first probe, and takes acks while it stops.
  publishNotReadyAddresses: true
  selector: {{- include "millrace.selector" (list . "server") | nindent 4 }}
  ports:
    - {name: client, port: {{ .Values.ports.client }}, targetPort: client}
    - {name: http, port: {{ .Values.ports.http }}, targetPort: http}
