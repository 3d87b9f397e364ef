{{/* A Service and one Pod with a claim. Takes a dict: root, component, port, user, folder, args, env. */}}
{{- define "millrace.bundled" -}}
{{- $name := print (include "millrace.name" .root) "-" .component -}}
{{- $id := list .root .component -}}
{{- $values := (get .root.Values .component).bundled -}}
# It has a cluster IP, so its address outlasts the Pod.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "millrace.labels" $id | nindent 4 }}
spec:
  selector: {{- include "millrace.selector" $id | nindent 4 }}
  ports:
    - {name: {{ .component }}, port: {{ .port }}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "millrace.labels" $id | nindent 4 }}
spec:
  serviceName: {{ $name }}
  replicas: 1
  selector:
    matchLabels: {{- include "millrace.selector" $id | nindent 6 }}
  template:
    metadata:
      labels: {{- include "millrace.selector" $id | nindent 8 }}
    spec:
      {{- include "millrace.podBasics" .root | nindent 6 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: {{ .user }}
        runAsGroup: {{ .user }}
        fsGroup: {{ .user }}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ .component }}
          image: {{ quote $values.image }}
          args: {{ toJson .args }}
          env: {{- .env | nindent 12 }}
          ports:
            - {name: {{ .component }}, containerPort: {{ .port }}}
          readinessProbe:
            tcpSocket: {port: {{ .component }}}
            periodSeconds: 5
          securityContext: {{- include "millrace.noPrivileges" . | nindent 12 }}
          resources: {{ toJson $values.resources }}
          volumeMounts:
            - {name: data, mountPath: {{ .folder }}}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $values.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $values.storage }}}
{{- end }}
