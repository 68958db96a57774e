apiVersion: v1
kind: ConfigMap
metadata: {{ include "rebut.metadata" (list $ "config") }}
data:
  config.toml: {{ toToml .Values.config | quote }}
{{- if not .Values.credentialsSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (printf "%s-credentials" .Release.Name)).data | default dict }}
{{- $keys := list "nats-route" "nats-relay" "mongodb" "gateway-token" }}
{{- range concat (include "rebut.natsUsers" . | splitList " ") (include "rebut.subscribers" . | fromJsonArray) }}{{ $keys = append $keys (print "nats-" .) }}{{ end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-credentials
  labels: {{ include "rebut.labels" (list $ "credentials") }}
  # The volumes outlive `helm uninstall`, and MongoDB's remembers its password.
  annotations: {helm.sh/resource-policy: keep}
data:
  {{- range $keys }}
  {{- /* Letters only, because NATS would read a leading digit as a number. */}}
  {{ . }}: {{ get $kept . | default (randAlpha 40 | b64enc) }}
  {{- end }}
{{- end }}
