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

{{/* What the containers of the server and of the test share. */}}
{{- define "millrace.container" -}}
{{- $variables := include "millrace.ownSecrets" (list . "secret") | fromJson -}}
{{- range include "millrace.secretKeys" . | fromJson }}{{ $_ := set $variables (include "millrace.variable" .) . }}{{ end -}}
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
  {{- range $name, $secret := $variables }}
  - name: {{ $name }}
    valueFrom: {secretKeyRef: {{ toJson $secret }}}
  {{- end }}
volumeMounts:
  - {name: conf, mountPath: /etc/millrace, readOnly: true}
  - {name: secrets, mountPath: /etc/millrace-secrets, readOnly: true}
  - {name: secrets-folder, mountPath: /run/millrace/secrets, readOnly: true}
  - {name: scratch, mountPath: /var/lib/millrace}
  {{- range .Values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "millrace.volumes" -}}
{{- $files := include "millrace.ownSecrets" (list . "files") | fromJson -}}
{{- if .Values.auth.enabled }}{{ $_ := set $files "client-password" (include "millrace.clientPassword" . | fromJson) }}{{ end -}}
{{- with .Values.tls.keyStore }}{{ $_ := set $files "key-store" . }}{{ end -}}
{{- if (.Values.admin).enabled }}{{ $_ := set $files "admin-password" (include "millrace.adminPassword" . | fromJson) }}{{ end -}}
# These two are mounted whole, so that a new key reaches the Pods that are running.
- name: conf
  configMap:
    name: {{ include "millrace.name" . }}
- name: secrets-folder
  secret:
    secretName: {{ include "millrace.folderSecret" . | quote }}
    optional: true
    defaultMode: 288  # 0440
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
