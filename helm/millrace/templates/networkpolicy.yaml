{{- if .Values.networkPolicy.enabled }}
{{- $clients := .Values.networkPolicy.clients }}
{{- $own := dict "podSelector" (dict "matchLabels" (include "millrace.release" . | fromYaml)) }}
{{- $rules := dict "server" (dict "client" $clients "http" .Values.networkPolicy.monitoring) }}
{{- if not .Values.zookeeper.servers }}{{ $_ := set $rules "zookeeper" (dict "zookeeper" (prepend $clients $own)) }}{{ end }}
{{- if not .Values.tsdb.url }}{{ $_ := set $rules "tsdb" (dict "tsdb" (list $own)) }}{{ end }}
{{- range $component, $ports := $rules }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "millrace.name" $ }}-{{ $component }}
  labels: {{- include "millrace.labels" (list $ $component) | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "millrace.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port, $peers := $ports }}
    - ports: [{port: {{ $port }}}]
      from: {{ toJson $peers }}
    {{- end }}
{{- end }}
{{- end }}
