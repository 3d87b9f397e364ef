{{- $login := include "millrace.zookeeperLogin" . | fromJson }}
{{- if $login.generated }}
{{- /* Whoever gives all other passwords may render without a cluster, where this one would change each time. */}}
{{- $givesOthers := and .Values.tsdb.password (or .Values.auth.password (not .Values.auth.enabled)) }}
{{- if and $givesOthers (not (lookup "v1" "Secret" .Release.Namespace "")) }}
{{- fail "Set zookeeper.password to a reference to a Secret. Without access to the cluster, as in `helm template`, a generated password would change each time and lock the nodes out of the bundled ZooKeeper." }}
{{- end }}
{{- $stored := (lookup "v1" "Secret" .Release.Namespace $login.password.name).data | default dict }}
# It is apart from the other passwords, so that a rollback to a revision without it leaves it whole.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $login.password.name }}
  labels: {{- include "millrace.labels" (list . "zookeeper") | nindent 4 }}
  annotations:
    # The bundled ZooKeeper's volume outlasts the release too.
    helm.sh/resource-policy: keep
type: Opaque
data:
  password: {{ $stored.password | default (randAlphaNum 32 | b64enc) | quote }}
{{- end }}
