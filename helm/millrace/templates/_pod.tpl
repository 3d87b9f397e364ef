{{/* What every Pod's spec has. */}}
{{- define "millrace.podBasics" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- end }}

{{- define "millrace.noPrivileges" -}}
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes (list DESTINATION SECRET-KEYS). */}}
{{- define "millrace.secretVariables" -}}
{{- range $key, $secret := last . }}
  - name: {{ include "millrace.variable" (list (first $) $key) }}
    valueFrom: {secretKeyRef: {{ toJson $secret }}}
{{- end }}
{{- end }}

{{/* What the containers of the server and of the test share. */}}
{{- define "millrace.container" -}}
image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  {{- include "millrace.noPrivileges" . | nindent 2 }}
  readOnlyRootFilesystem: true
resources: {{ toJson .Values.resources }}
terminationMessagePolicy: FallbackToLogsOnError
env:
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  - name: POD_IP
    valueFrom: {fieldRef: {fieldPath: status.podIP}}
  {{- include "millrace.secretVariables" (list "" (include "millrace.secretKeys" . | fromJson)) }}
  {{- range $name, $destination := .Values.destinations }}
  {{- include "millrace.secretVariables" (list $name $destination.secretProperties) }}
  {{- end }}
volumeMounts:
  - {name: conf, mountPath: /etc/millrace, readOnly: true}
  - {name: secrets, mountPath: /etc/millrace-secrets, readOnly: true}
  - {name: scratch, mountPath: /var/lib/millrace}
  {{- range .Values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "millrace.volumes" -}}
{{- $files := dict -}}
{{- if .Values.auth.enabled }}{{ $_ := set $files "client-password" (include "millrace.clientPassword" . | fromJson) }}{{ end -}}
{{- with .Values.tls.keyStore }}{{ $_ := set $files "key-store" . }}{{ end -}}
{{- range $name, $destination := .Values.destinations }}{{ $_ := set $files (print "sources/" $name) $destination.password }}{{ end -}}
- name: conf
  configMap:
    name: {{ include "millrace.name" . }}
    items:
      - {key: canal.properties, path: canal.properties}
      {{- range $name, $_ := .Values.destinations }}
      - {key: {{ $name }}.instance.properties, path: {{ $name }}/instance.properties}
      {{- end }}
- name: secrets
  projected:
    defaultMode: 288  # 0440
    sources:
      {{- range $path, $secret := $files }}
      - secret:
          name: {{ quote $secret.name }}
          items: [{key: {{ quote $secret.key }}, path: {{ quote $path }}}]
      {{- else }} []
      {{- end }}
- name: scratch
  emptyDir: {sizeLimit: {{ quote .Values.scratchSize }}}
{{- range .Values.extraVolumes }}
- {{ toJson . }}
{{- end }}
{{- end }}
