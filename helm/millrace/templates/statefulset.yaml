{{- $id := list . "server" }}
{{- $selector := include "millrace.selector" $id | fromYaml }}
{{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" $selector) }}
{{- $apart := dict "preferredDuringSchedulingIgnoredDuringExecution" (list (dict "weight" 100 "podAffinityTerm" $term)) }}
{{- if eq .Values.antiAffinity "required" }}
{{- $apart = dict "requiredDuringSchedulingIgnoredDuringExecution" (list $term) }}
{{- end }}
{{- $affinity := dict "podAntiAffinity" $apart }}
{{- range $key, $value := .Values.affinity }}{{ $_ := set $affinity $key $value }}{{ end }}
{{- $scheme := include "millrace.httpScheme" . | upper }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "millrace.name" . }}
  labels: {{- include "millrace.labels" $id | nindent 4 }}
spec:
  serviceName: {{ include "millrace.name" . }}
  replicas: {{ .Values.replicas }}
  # Nodes start together. A roll still takes one at a time.
  podManagementPolicy: Parallel
  minReadySeconds: {{ .Values.minReadySeconds }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge (dict) $selector .Values.podLabels | toJson }}
      annotations: {{ merge (dict "checksum/config" (include "millrace.serverProperties" . | sha256sum)) .Values.podAnnotations | toJson }}
    spec:
      {{- include "millrace.podBasics" . | nindent 6 }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      affinity: {{ toJson $affinity }}
      containers:
        - name: millrace
          command: [millrace]
          args: [serve, --conf, /etc/millrace]
          {{- include "millrace.container" . | nindent 10 }}
          ports:
            - {name: client, containerPort: {{ .Values.ports.client }}}
            - {name: http, containerPort: {{ .Values.ports.http }}}
          # Neither path looks at the destinations: a restart cures no block.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 3
            timeoutSeconds: 3
      volumes: {{- include "millrace.volumes" . | nindent 8 }}
