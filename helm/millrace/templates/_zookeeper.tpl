{{/*
The nodes' login to ZooKeeper, as JSON: user, password (a reference to a Secret) and generated.
It is empty if there is none.

A bundled ZooKeeper whose volume is older than its generated password gets no login unasked. What
it holds would stay open to all, and a Pod without the login could not write what is made with it.
*/}}
{{- define "millrace.zookeeperLogin" -}}
{{- $values := .Values.zookeeper -}}
{{- $name := print (include "millrace.name" .) "-zookeeper" -}}
{{- $user := $values.user | default "millrace" -}}
{{- if $values.password -}}
{{- dict "user" $user "password" $values.password | toJson -}}
{{- else if $values.servers -}}
{}
{{- else if or $values.user (lookup "v1" "Secret" .Release.Namespace $name) (not (lookup "v1" "PersistentVolumeClaim" .Release.Namespace (printf "data-%s-0" $name))) -}}
{{- dict "user" $user "password" (dict "name" $name "key" "password") "generated" true | toJson -}}
{{- else -}}
{}
{{- end -}}
{{- end }}
